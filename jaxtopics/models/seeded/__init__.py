"""LDA with seeded topics."""
