"""The hidden Markov model. Its kernels are public, in `jaxtopics.kernels`."""
