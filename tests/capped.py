import subprocess
import sys

import pytest

CAPPED = """
import pathlib, resource, sys
from attrilens.errors import InputError
from {reader.__module__} import {reader.__name__} as read
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {spare},) * 2)
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        read(path)
    except InputError as error:
        print(error)
"""


@pytest.fixture
def refusals():
    """What a reader says of each file in a folder, given only `spare` bytes of memory."""
    if sys.platform != "linux":
        pytest.skip("needs a memory cap")

    def run(reader, folder, spare):
        script = CAPPED.format(reader=reader, spare=spare)
        return subprocess.check_output([sys.executable, "-c", script, folder], text=True)

    return run
