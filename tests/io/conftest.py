import json
from pathlib import Path

import pytest
from PIL import Image


@pytest.fixture
def put(tmp_path, monkeypatch):
    """What writes a file in an empty working folder: text, JSON, or else a picture of 100 x 80."""
    monkeypatch.chdir(tmp_path)

    def write(name, content=None, size=(100, 80)):
        (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", size).save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return write
