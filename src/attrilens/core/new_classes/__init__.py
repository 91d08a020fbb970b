"""Classes that had no training rows."""
