"""The model file and its formats."""
