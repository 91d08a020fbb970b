"""The features of a data set's items, and what is known of the pictures behind them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from attrilens.core.blocks.rows import Rows, hash_rows
from attrilens.dataset.texts import text_of
from attrilens.images.backbones.base import Backbone
from attrilens.images.embed import Embedding
from attrilens.images.picture import Box, Picture


@dataclass(frozen=True, eq=False)
class Features:
    """The features of n items: embedded from pictures, read from a file, or given.

    Attributes
    ----------
    rows : (n, d) with NaN for the items in `problems`. Its layout names the blocks of columns.
    carried : (n, ...) the image, box and id columns as the user wrote them.
    backbone : None for features of unknown origin.
    problems : why each of some items has no features.
    names, boxes : each item's picture as it was named, and the box in it.
    digests, hashes : uint8 (n, 32) and (n, 64); its file's SHA-256, and its perceptual hash.
        These four are None unless the features are known to be of pictures.
    pictures : the pictures themselves, if they are at hand.
    source : what to call the features in a message.
    """

    rows: Rows
    carried: pd.DataFrame
    backbone: Backbone | None = None
    problems: dict[int, str] = field(default_factory=dict)
    names: list[str] | None = None
    boxes: list[Box | None] | None = None
    digests: np.ndarray | None = None
    hashes: np.ndarray | None = None
    pictures: list[Picture] | None = None
    source: str = "features"

    @classmethod
    def of(cls, embedding: Embedding, carried: pd.DataFrame, at: np.ndarray | None = None) -> Self:
        """An embedding's rows, or those `at` some places in it. `carried` has a row for each."""
        at = np.arange(len(carried)) if at is None else at
        places = at.tolist()
        pictures = [embedding.pictures[place] for place in places]
        causes = (embedding.problems[place] for place in places)
        digests = b"".join(bytes.fromhex(embedding.digests[place]) or bytes(32) for place in places)
        return cls(
            rows=embedding.rows.take(at),
            carried=carried.reset_index(drop=True),
            backbone=embedding.backbone,
            problems={row: cause for row, cause in enumerate(causes) if cause},
            names=[text_of(name) for name in carried["image"]],
            boxes=[picture.box for picture in pictures],
            digests=np.frombuffer(digests, np.uint8).reshape(-1, 32),
            hashes=embedding.hashes[at],
            pictures=pictures,
        )

    def __len__(self) -> int:
        return len(self.carried)

    @cached_property
    def ok(self) -> np.ndarray:
        """Which items (n,) have features."""
        ok = np.ones(len(self), bool)
        ok[list(self.problems)] = False
        return ok

    @cached_property
    def X(self) -> Rows:
        """The rows that are `ok`."""
        return self.rows.select(self.ok)

    @property
    def picture_hashes(self) -> np.ndarray | None:
        """The `hashes` of the items that are `ok`."""
        return None if self.hashes is None else self.hashes[self.ok]

    @property
    def hex_digests(self) -> list[str]:
        """The `digests` as an `Embedding` has them."""
        return [] if self.digests is None else [row.tobytes().hex() for row in self.digests]

    @property
    def boxed(self) -> np.ndarray:
        """Which items (n,) are known to be boxes in their pictures."""
        return np.array([box is not None for box in self.boxes or [None] * len(self)], bool)

    def spread(self, values: np.ndarray, blank: float = np.nan) -> np.ndarray:
        """The values of the items that are `ok` in their places among all items."""
        if not self.problems:
            return values
        full = np.full((len(self), *values.shape[1:]), blank, values.dtype)
        full[self.ok] = values
        return full

    def take(self, items: np.ndarray) -> Self:
        """The items where a mask is true, or those with some numbers, in that order."""
        is_mask = items.dtype == bool
        at = np.flatnonzero(items) if is_mask else items
        failed = np.flatnonzero(~self.ok[at]).tolist()
        return replace(
            self,
            rows=self.rows.select(items) if is_mask else self.rows.take(at),
            carried=self.carried.iloc[at].reset_index(drop=True),
            problems={place: self.problems[int(at[place])] for place in failed},
            names=_picked(self.names, at),
            boxes=_picked(self.boxes, at),
            digests=None if self.digests is None else self.digests[at],
            hashes=None if self.hashes is None else self.hashes[at],
            pictures=_picked(self.pictures, at),
        )

    def without_head(self) -> Self:
        """The same without the log-odds of a default model's head, which are that model's own."""
        if self.backbone is None or self.backbone.without_head is self.backbone:
            return self
        return replace(self, rows=self.rows.without_probe(), backbone=self.backbone.without_head)

    def fingerprints(self) -> np.ndarray:
        """Hashes (k, items that are ok) of the features, and of the file and box if there is one.

        The second kind holds on another processor, where the features' last digits may differ.
        """
        kinds = [self.X.without_probe().stack(_hash_as_float32)]
        if self.digests is not None and self.boxes is not None:
            items = zip(self.digests, self.boxes, self.ok, strict=True)
            texts = (f"{digest.tobytes().hex()} {box}" for digest, box, ok in items if ok)
            joined = b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in texts)
            kinds.append(np.frombuffer(joined, "<u8"))
        return np.array(kinds)


def _picked[T](values: Sequence[T] | None, at: np.ndarray) -> list[T] | None:
    return None if values is None else [values[place] for place in at.tolist()]


def _hash_as_float32(X: np.ndarray) -> np.ndarray:
    return hash_rows(X.astype(np.float32, copy=False))
