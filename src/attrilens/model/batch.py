"""The rows that a call is about, as features: embedded from pictures, or given."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.rows import Rows, hash_rows
from attrilens.core.work import Progress
from attrilens.data.features import Features, Origin, read_features, write_features
from attrilens.data.inputs import read_inputs
from attrilens.data.output import refuse_overwrite
from attrilens.data.picture import Picture
from attrilens.errors import InputError, listing
from attrilens.images.backbone import Backbone, choose_backbone
from attrilens.images.embed import embed as embed_pictures
from attrilens.model.job import Job, start

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Batch:
    """n rows, of which `X` holds those that are `ok`.

    Attributes
    ----------
    problems : why each other row has no features.
    carried : (n, ...) the image, box and id columns as the user wrote them.
    pictures, digests : each row's picture and the hash of its file, if there are pictures.
    """

    X: Rows
    ok: np.ndarray
    problems: dict[int, str]
    backbone: Backbone | None
    carried: pd.DataFrame
    pictures: list[Picture] | None = None
    digests: list[str] | None = None

    def __len__(self) -> int:
        return len(self.ok)

    def spread(self, values: np.ndarray, blank: float = np.nan) -> np.ndarray:
        """The values of the rows that are `ok` in their places among all rows."""
        if not self.problems:
            return values
        full = np.full((len(self), *values.shape[1:]), blank, values.dtype)
        full[self.ok] = values
        return full

    def fingerprints(self) -> np.ndarray:
        """Hashes (k, rows that are ok) of the features, and of the file and box if there is one.

        The second kind holds on another processor, where the features' last digits may differ.
        """
        kinds = [self.X.stack(_hash_as_float32)]
        if self.pictures and self.digests:
            rows = zip(self.digests, self.pictures, self.ok, strict=True)
            texts = [f"{digest} {picture.box}".encode() for digest, picture, ok in rows if ok]
            joined = b"".join(hashlib.sha256(text).digest()[:8] for text in texts)
            kinds.append(np.frombuffer(joined, "<u8"))
        return np.array(kinds)


def folder(images: Folder) -> Path | None:
    """The folder of images, which must be there if it is named."""
    if images is not None and not Path(images).expanduser().is_dir():
        raise InputError(f"There is no folder {images}.")
    return None if images is None else Path(images).expanduser()


def from_pictures(
    pictures: list[Picture], carried: pd.DataFrame, backbone: Backbone, job: Job
) -> Batch:
    """Embed pictures, and name those that cannot be read."""
    if not pictures:
        raise InputError("Give at least one image, folder or table.")
    found = embed_pictures(pictures, backbone, progress=job.progress, mapper=job.mapper)
    problems = {row: cause for row, cause in enumerate(found.problems) if cause}
    rows = Rows.of(found.features, job.mapper or map)
    batch = _batch(rows, problems, backbone, carried, job)
    return replace(batch, pictures=pictures, digests=found.digests)


def open_features(features: Any, job: Job) -> Features:
    return read_features(features, job.mapper or map)


def from_features(features: Features, carried: pd.DataFrame | None, job: Job) -> Batch:
    """Take features as they are. NaN is refused, unless their file says that a picture failed."""
    origin, rows = features.origin, features.rows
    backbone = None if origin.recipe is None else Backbone(origin.recipe, origin.arrays)
    carried = pd.DataFrame(index=range(len(rows))) if carried is None else carried
    batch = _batch(rows, origin.problems, backbone, carried, job)
    batch.X.check_finite(features.name)
    return batch


def embed(
    inputs: Any,
    *,
    images: Folder = None,
    backbone: str | Backbone | None = None,
    output: Folder = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> np.ndarray:
    """Turn pictures into features.

    Parameters
    ----------
    inputs : path, DataFrame, PIL image, bytes, or a list of them
        Image files, folders and tables.
    images : path, optional
        The folder that a table's image names start from.
    backbone : str or Backbone, optional
        A name, or a model's ``backbone``.
    output : path, optional
        A ``.npy`` file to write, which also records the backbone and the rows that failed.
    scheduler, progress
        As in `train`.

    Returns
    -------
    ndarray of shape (n, d), with NaN in the rows of pictures that cannot be read.
    """
    with start(progress, scheduler) as job:
        pictures, carried = read_inputs(inputs, images=folder(images), progress=job.progress)
        if output is not None:
            refuse_overwrite(output, picture_files(pictures))
        if not isinstance(backbone, Backbone):
            backbone = choose_backbone(backbone, pictures, job.progress)
        batch = from_pictures(pictures, carried, backbone, job)
    X = batch.spread(batch.X.load())
    if output is not None:
        write_features(output, X, Origin(backbone.recipe, backbone.arrays, batch.problems))
    return X


def picture_files(pictures: list[Picture] | None) -> set[Path]:
    return {picture.source for picture in pictures or () if isinstance(picture.source, Path)}


def _batch(
    rows: Rows, problems: dict[int, str], backbone: Backbone | None, carried: pd.DataFrame, job: Job
) -> Batch:
    ok = np.ones(len(rows), bool)
    ok[list(problems)] = False
    if problems:
        names = carried["image"].to_numpy() if "image" in carried else None
        causes = listing(
            (f"{f'row {i}' if names is None else names[i]} ({why})" for i, why in problems.items()),
            20,
        )
        if not ok.any():
            raise InputError(f"No picture could be read: {causes}.")
        job.note(f"{len(problems):,} of {len(ok):,} pictures could not be read: {causes}.")
    return Batch(rows.select(ok), ok, problems, backbone, carried.reset_index(drop=True))


def _hash_as_float32(X: np.ndarray) -> np.ndarray:
    return hash_rows(X.astype(np.float32, copy=False))
