import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("ATTRILENS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set ATTRILENS_DATA to the folder of real data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ATTRILENS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
