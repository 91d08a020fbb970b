"""Recognise images by named attributes."""

__version__ = "0.1.0"
