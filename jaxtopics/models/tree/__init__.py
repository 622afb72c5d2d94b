"""A tree of topics."""
