from tests.squares import squares

__all__ = ["squares"]
