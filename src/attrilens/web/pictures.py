"""The pictures that the app may show. Clients name them by id, and never by path."""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Hashable
from pathlib import Path

import numpy as np
from fastapi import HTTPException

from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import embed
from attrilens.images.picture import Box, Picture
from attrilens.images.sources import read_source

KEPT_UPLOAD_BYTES = 256 * 2**20
KEPT_FEATURE_BYTES = 16 * 2**20


def legible(text: str) -> str:
    """`text` in a form that JSON can carry: a file's name need not be valid Unicode."""
    return text.encode(errors="replace").decode()


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class Pictures:
    """The files inside `root` that have been admitted, and the latest uploads."""

    def __init__(self, root: Path | None) -> None:
        self._root = root and Path(os.path.realpath(root))
        self._files: dict[str, Path] = {}
        self._uploads = _Recent(KEPT_UPLOAD_BYTES)
        self._features = _Recent(KEPT_FEATURE_BYTES)

    def admit(self, path: Path) -> str | None:
        """The id of a file; None if it is outside the folder, or a link leads out of it."""
        if self._inside(path) is None:
            return None
        self._files[key := short_hash(os.fsencode(path))] = path
        return key

    def upload(self, content: bytes) -> str:
        self._uploads.put(key := short_hash(b"upload " + content), content)
        return key

    def content(self, key: str) -> bytes:
        if (upload := self._uploads.get(key)) is not None:
            return upload
        # The file may have been swapped for a link since it was admitted.
        if key not in self._files or (path := self._inside(self._files[key])) is None:
            raise HTTPException(404, "That picture is not here any more. Choose it again.")
        return read_source(path)

    def features(self, content: bytes, box: Box | None, backbone: Backbone) -> np.ndarray:
        """The features (d,) of a picture, kept so that a correction is answered at once."""
        key = short_hash(content), box, backbone.key
        if (x := self._features.get(key)) is None:
            embedding = embed([Picture(content, box)], backbone, cache=False)
            if cause := embedding.problems[0]:
                raise InputError(f"The picture cannot be used: {cause}.")
            self._features.put(key, x := embedding.features[0].tobytes())
        return np.frombuffer(x, np.float32)

    def _inside(self, path: Path) -> Path | None:
        try:
            real = Path(os.path.realpath(path, strict=True))
        except OSError, ValueError:
            return None
        return real if self._root and real.is_relative_to(self._root) else None


class _Recent:
    """The values that were used last, up to a number of bytes."""

    def __init__(self, most_bytes: int) -> None:
        self._values: OrderedDict[Hashable, bytes] = OrderedDict()
        self._room, self._lock = most_bytes, threading.Lock()

    def get(self, key: Hashable) -> bytes | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def put(self, key: Hashable, value: bytes) -> None:
        with self._lock:
            if key not in self._values:
                self._values[key] = value
                self._room -= len(value)
            self._values.move_to_end(key)
            while self._room < 0:
                self._room += len(self._values.popitem(last=False)[1])
