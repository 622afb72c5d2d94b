"""Models: a generative process each, and what it gives the algorithms."""
