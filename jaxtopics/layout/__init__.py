"""A corpus as the fixed shapes that compiled programs need."""
