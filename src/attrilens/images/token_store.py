"""The patch tokens of a training set, on disk for as long as a head is being trained."""

import hashlib
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.feature_layout import size_of
from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.files import locked
from attrilens.images.backbones.thorough import Thorough, View, seen
from attrilens.images.cache import cache_folder, keep_file, kept_file
from attrilens.images.decode import Crop, square_crops
from attrilens.images.picture import Picture
from attrilens.images.sources import read_source

STEPS = 127 / 4.5
"""Tokens have a deviation of 1, and are stored as whole multiples of one over this."""
PART = 32
ABANDONED_AFTER_SECONDS = 3 * 24 * 3600


class TokenStore:
    """Each view has a file for each `PART` pictures: their features, then their int8 tokens.

    A file counts once its checksum is there, so a run that was interrupted goes on from those.
    """

    def __init__(self, folder: Path, pictures: Sequence[Picture], backbone: Thorough) -> None:
        self.folder, self._pictures, self._backbone = folder, pictures, backbone
        self._size = size_of(backbone.layout.tokens)
        self._width = backbone.layout.with_probe(0).width

    def features(self, view: View, count: int, progress: Progress) -> np.ndarray:
        """The features (count, d) of the first pictures in one view. Their tokens are then kept."""
        starts, parts = range(0, count, PART), []
        self._backbone.start(progress)
        self._refuse_full_disk(sum(not self._path(view, start).exists() for start in starts))
        with thread_pool(cores()) as mapper:
            for part in mapper(lambda start: self._part(view, start), starts):
                parts.append(part)
                progress(f"Embedding patches ({view} view)", min(len(parts) * PART, count), count)
        return np.vstack(parts)[:count]

    def tokens(self, rows: np.ndarray, views: Sequence[View]) -> np.ndarray:
        """Int8 (rows, patches, channels), each in its own view."""
        tokens = np.empty((len(rows), self._size), np.int8)
        for out, row, view in zip(tokens, rows.tolist(), views, strict=True):
            with self._path(view, row - row % PART).open("rb", buffering=0) as file:
                file.seek(4 * PART * self._width + row % PART * self._size)
                file.readinto(out.data)
        return tokens.reshape(len(rows), *self._backbone.token_shape)

    def _path(self, view: View, start: int) -> Path:
        return self.folder / f"{view}-{start}.tokens"

    def _part(self, view: View, start: int) -> np.ndarray:
        features = np.zeros((PART, self._width), np.float32)
        if kept := kept_file(self._path(view, start)):
            return np.frombuffer(kept, np.float32, features.size).reshape(features.shape).copy()
        tokens, backbone = [], self._backbone
        token_columns = backbone.layout.tokens
        assert token_columns is not None
        crops = []
        for picture in self._pictures[start : start + PART]:
            data = read_source(picture.source)
            (crop,) = square_crops(data, [picture.box], backbone.size, backbone.levels)
            if not isinstance(crop, Crop):
                raise InputError(f"{picture.source!r} changed during the training: {crop}.")
            crops.append(crop.pixels)
        for row, x in enumerate(backbone.features(seen(np.stack(crops), view))):
            features[row] = np.delete(x, token_columns)
            tokens.append(np.rint(x[token_columns] * STEPS).clip(-127, 127).astype(np.int8))
        keep_file(
            self._path(view, start), b"".join([features.data, *(t.data for t in tokens)]), _Fatal()
        )
        return features

    def _refuse_full_disk(self, parts: int) -> None:
        if (needed := parts * PART * (self._size + 4 * self._width)) > shutil.disk_usage(
            self.folder
        ).free:
            raise InputError(
                f"Thorough training needs {needed / 1e9:.1f} GB more in {self.folder.parent} while "
                "it runs. Free some space, or set ATTRILENS_CACHE to another folder."
            )


class _Fatal(Progress):
    def note(self, text: str) -> None:
        raise InputError(text)


@contextmanager
def token_store(
    pictures: Sequence[Picture], digests: bytes, backbone: Thorough
) -> Iterator[TokenStore]:
    """Lend the store for pictures whose files have these `digests`. It is deleted unless the work
    fails; what other runs left is deleted after three days.
    """
    facts = (
        repr((backbone.recipe, backbone.key, [picture.box for picture in pictures])).encode()
        + digests
    )
    folder = cache_folder() / "tokens" / hashlib.sha256(facts).hexdigest()[:32]
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make {folder.parent}: {error.strerror}. Set ATTRILENS_CACHE."
        ) from error
    for other in folder.parent.glob("[!.]*"):
        with suppress(OSError):
            if other != folder and time.time() - other.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                shutil.rmtree(other)
    with locked(folder):
        folder.mkdir(exist_ok=True)
        yield TokenStore(folder, pictures, backbone)
        shutil.rmtree(folder, ignore_errors=True)
