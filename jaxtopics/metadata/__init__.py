"""What is known of each document besides its words: cells, dates, categories, labels and covariates."""
