"""Texts, tables and count files in; a `Corpus` and its fixed-shape blocks out."""
