"""The paper's method: whitened SIMPLS, then linear SVMs."""
