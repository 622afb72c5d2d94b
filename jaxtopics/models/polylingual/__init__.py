"""Polylingual LDA."""
