"""The rows that a call is about, as features: embedded from pictures, or given."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.blocks.rows import Rows, hash_rows
from attrilens.dataset.texts import text_of
from attrilens.errors import InputError, listing
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.registry import backbone_from
from attrilens.images.embed import Embedding
from attrilens.images.embed import embed as embed_pictures
from attrilens.images.picture import Picture
from attrilens.io.feature_rows import match_rows
from attrilens.io.features import Features, PictureRecord, read_features
from attrilens.io.tables.labels import Labels
from attrilens.model.job import Job

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Batch:
    """n rows, of which `X` holds those that are `ok`.

    Attributes
    ----------
    problems : why each other row has no features.
    carried : (n, ...) the image, box and id columns as the user wrote them.
    pictures : each row's picture, if they are at hand.
    record : each row's name, box and hashes, if the features are known to be of pictures.
    """

    X: Rows
    ok: np.ndarray
    problems: dict[int, str]
    backbone: Backbone | None
    carried: pd.DataFrame
    pictures: list[Picture] | None = None
    record: PictureRecord | None = None

    def __len__(self) -> int:
        return len(self.ok)

    def spread(self, values: np.ndarray, blank: float = np.nan) -> np.ndarray:
        """The values of the rows that are `ok` in their places among all rows."""
        if not self.problems:
            return values
        full = np.full((len(self), *values.shape[1:]), blank, values.dtype)
        full[self.ok] = values
        return full

    @property
    def picture_hashes(self) -> np.ndarray | None:
        """The perceptual hashes (rows that are ok, 64), if there are any."""
        return None if self.record is None else self.record.hashes[self.ok, 32:]

    def fingerprints(self) -> np.ndarray:
        """Hashes (k, rows that are ok) of the features, and of the file and box if there is one.

        The second kind holds on another processor, where the features' last digits may differ.
        """
        kinds = [self.X.stack(_hash_as_float32)]
        if self.record:
            rows = zip(self.record.hashes, self.record.boxes, self.ok, strict=True)
            texts = [f"{own[:32].tobytes().hex()} {box}".encode() for own, box, ok in rows if ok]
            joined = b"".join(hashlib.sha256(text).digest()[:8] for text in texts)
            kinds.append(np.frombuffer(joined, "<u8"))
        return np.array(kinds)

    def take(self, mask: np.ndarray) -> "Batch":
        """The rows where `mask` is true."""
        rows = np.flatnonzero(mask)
        return Batch(
            self.X.select(mask[self.ok]),
            self.ok[mask],
            _problems_at(self.problems, rows),
            self.backbone,
            self.carried[mask].reset_index(drop=True),
            self.pictures and [self.pictures[row] for row in rows],
            self.record and self.record.take(rows),
        )


def folder(images: Folder) -> Path | None:
    """The folder of images, which must be there if it is named."""
    if images is not None and not Path(images).expanduser().is_dir():
        raise InputError(f"There is no folder {images}.")
    return None if images is None else Path(images).expanduser()


def from_pictures(
    pictures: list[Picture], carried: pd.DataFrame, backbone: Backbone, job: Job
) -> Batch:
    """Embed pictures, and name those that cannot be read."""
    found = embed_pictures(pictures, backbone, progress=job.progress, mapper=job.mapper)
    return from_embedding(found, pictures, carried, backbone, job)


def from_embedding(
    found: Embedding, pictures: list[Picture], carried: pd.DataFrame, backbone: Backbone, job: Job
) -> Batch:
    if not pictures:
        raise InputError("Give at least one image, folder or table.")
    problems = {row: cause for row, cause in enumerate(found.problems) if cause}
    batch = _batch(Rows.of(found.features, job.mapper or map), problems, backbone, carried, job)
    digests = b"".join(bytes.fromhex(digest) or bytes(32) for digest in found.digests)
    hashes = np.c_[np.frombuffer(digests, np.uint8).reshape(-1, 32), found.hashes]
    names = [text_of(name) for name in carried["image"]]
    record = PictureRecord(names, [picture.box for picture in pictures], hashes)
    return replace(batch, pictures=pictures, record=record)


def open_features(features: Any, job: Job) -> Features:
    return read_features(features, job.mapper or map)


def from_features(features: Features, labels: Labels | None, job: Job) -> Batch:
    """The features of each row of `labels`, or all of them as they are.

    A file that names its pictures is matched by them, and any other by position. NaN is refused,
    unless the file says that a picture failed.
    """
    origin, rows = features.origin, features.rows
    backbone = None if origin.recipe is None else backbone_from(origin.recipe, origin.arrays)
    carried = pd.DataFrame(index=range(len(rows))) if labels is None else labels.carried
    problems, record = origin.problems, origin.pictures
    if labels is not None and record and "image" in carried:
        names = [text_of(name) for name in carried["image"]]
        order = match_rows(record, names, labels.boxes, features.name)
        rows, problems, record = rows.take(order), _problems_at(problems, order), record.take(order)
    batch = replace(_batch(rows, problems, backbone, carried, job), record=record)
    batch.X.check_finite(features.name)
    return batch


def _problems_at(problems: dict[int, str], rows: np.ndarray) -> dict[int, str]:
    places = np.flatnonzero(np.isin(rows, list(problems))).tolist()
    return {place: problems[int(rows[place])] for place in places}


def _batch(
    rows: Rows, problems: dict[int, str], backbone: Backbone | None, carried: pd.DataFrame, job: Job
) -> Batch:
    note_problems(problems, carried, job)
    rows = replace(rows, layout=backbone.layout) if backbone else rows
    ok = np.ones(len(rows), bool)
    ok[list(problems)] = False
    return Batch(rows.select(ok), ok, problems, backbone, carried.reset_index(drop=True))


def note_problems(problems: dict[int, str], carried: pd.DataFrame, job: Job) -> None:
    """Name the rows that have no features, and stop if that is all of them."""
    if problems:
        names = carried["image"].to_numpy() if "image" in carried else None
        causes = listing(
            (f"{f'row {i}' if names is None else names[i]} ({why})" for i, why in problems.items()),
            20,
        )
        if len(problems) == len(carried):
            raise InputError(f"No picture could be read: {causes}.")
        job.note(f"{len(problems):,} of {len(carried):,} pictures could not be read: {causes}.")


def _hash_as_float32(X: np.ndarray) -> np.ndarray:
    return hash_rows(X.astype(np.float32, copy=False))
