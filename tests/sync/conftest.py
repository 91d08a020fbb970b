from tests.labelling.conftest import desk, photos

__all__ = ["desk", "photos"]
