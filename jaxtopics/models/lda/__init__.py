"""Latent Dirichlet allocation, which the other admixture models extend."""
