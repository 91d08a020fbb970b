"""The features and tokens of thorough training's pictures, in each of their views."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.feature_layout import size_of
from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.backbones.thorough import Thorough, View, seen
from attrilens.images.decode import Crop, square_crops
from attrilens.images.picture import Picture
from attrilens.images.sources import read_source
from attrilens.images.token_store import TokenStore, as_int8

PART = 32


class ThoroughTokens:
    """Each view has a part of the `store` for each `PART` pictures: their features, then their
    int8 tokens.
    """

    def __init__(self, store: TokenStore, pictures: Sequence[Picture], backbone: Thorough) -> None:
        self.store, self._pictures, self._backbone = store, pictures, backbone
        self._size = size_of(backbone.layout.tokens)
        self._width = backbone.layout.with_probe(0).width

    def features(self, view: View, progress: Progress) -> np.ndarray:
        """The pictures' features (n, d) in one view. Their tokens are then kept."""
        count, parts = len(self._pictures), []
        starts = range(0, count, PART)
        self._backbone.start(progress)
        names = [f"{view}-{start}" for start in starts]
        self.store.require_room(names, PART * (self._size + 4 * self._width))
        with thread_pool(cores()) as mapper:
            for part in mapper(partial(self._features_from, view), starts):
                parts.append(part)
                progress(f"Embedding patches ({view} view)", min(len(parts) * PART, count), count)
        return np.vstack(parts)[:count]

    def tokens(self, rows: np.ndarray, views: Sequence[View]) -> np.ndarray:
        """Int8 (rows, patches, channels), each in its own view."""
        tokens = np.empty((len(rows), self._size), np.int8)
        for out, row, view in zip(tokens, rows.tolist(), views, strict=True):
            offset = 4 * PART * self._width + row % PART * self._size
            self.store.read_into(out, f"{view}-{row - row % PART}", offset)
        return tokens.reshape(len(rows), *self._backbone.token_shape)

    def _features_from(self, view: View, start: int) -> np.ndarray:
        content = self.store.part(f"{view}-{start}", partial(self._embedded, view, start))
        return np.frombuffer(content, np.float32, PART * self._width).reshape(PART, -1).copy()

    def _embedded(self, view: View, start: int) -> bytes:
        backbone, crops = self._backbone, []
        for picture in self._pictures[start : start + PART]:
            data = read_source(picture.source)
            (crop,) = square_crops(data, [picture.box], backbone.size, backbone.levels)
            if not isinstance(crop, Crop):
                raise InputError(f"{picture.source!r} changed during the training: {crop}.")
            crops.append(crop.pixels)

        token_columns = backbone.layout.tokens
        assert token_columns is not None
        features, tokens = np.zeros((PART, self._width), np.float32), []
        for row, x in enumerate(backbone.features(seen(np.stack(crops), view))):
            features[row] = np.delete(x, token_columns)
            tokens.append(as_int8(x[token_columns]))
        return b"".join([features.data, *(each.data for each in tokens)])
