"""Algorithms: frozen pytrees with `init` and `step`."""
