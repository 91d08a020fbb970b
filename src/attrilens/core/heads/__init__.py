"""Latent scores to calibrated attributes and trained classes."""
