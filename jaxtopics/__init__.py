"""Fast topic models on JAX."""
