"""Synthetic beetles to try attrilens on."""
