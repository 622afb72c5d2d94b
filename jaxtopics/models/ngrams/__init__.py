"""Topical n-grams."""
