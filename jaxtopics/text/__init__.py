"""Strings to tokens: languages, stop words and phrases."""
