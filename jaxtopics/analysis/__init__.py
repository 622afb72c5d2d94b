"""What a fitted model says of a corpus, as numbers with their uncertainty."""
