"""The Ailment Topic Aspect Model."""
