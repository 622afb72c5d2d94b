"""Documents as counts of words. Nothing here reads a file."""
