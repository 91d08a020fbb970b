"""The default method's latent space: kernel ridge regression."""
