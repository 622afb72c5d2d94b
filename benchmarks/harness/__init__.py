"""What the benchmark programs share. Only `scoring` imports JAX at once, so that a peer's process holds none."""
