"""Supervised LDA."""
