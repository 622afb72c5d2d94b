"""Files to documents and corpora, and tables of results to files."""
