"""Features from arrays and ``.npy`` files. Files are mapped, never read whole."""

import json
import os
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.rows import Rows
from attrilens.errors import InputError, listing
from attrilens.files import atomic
from attrilens.images.picture import Box

# What follows the array in a file of ours. NumPy stops reading before it, and it cannot be
# parted from the features or outlive them, as a second file could.
_TRAILER = b"\nattrilens features 1\n"


@dataclass(frozen=True)
class PictureRecord:
    """Each row's picture: its name as it was given, its box, and uint8 `hashes` (n, 96), which are
    the SHA-256 of its file and then its perceptual hash.
    """

    names: list[str]
    boxes: list[Box | None]
    hashes: np.ndarray

    def take(self, rows: np.ndarray) -> "PictureRecord":
        names, boxes = ([own[row] for row in rows.tolist()] for own in (self.names, self.boxes))
        return PictureRecord(names, boxes, self.hashes[rows])


@dataclass(frozen=True)
class Origin:
    """The backbone that made some features, the cause of each row that it left as NaN, and the
    pictures if they were files.
    """

    recipe: dict[str, Any] | None = None
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)
    pictures: PictureRecord | None = None


@dataclass(frozen=True)
class Features:
    """Rows of features, what to call them in a message, and where they came from."""

    name: str
    rows: Rows
    origin: Origin


def write_features(path: str | os.PathLike[str], X: Rows, origin: Origin) -> None:
    """Write a float32 ``.npy`` file that also records its `origin`."""
    facts: dict[str, Any] = {
        "recipe": origin.recipe,
        "arrays": list(origin.arrays),
        "problems": origin.problems,
    }
    arrays = list(origin.arrays.values())
    if origin.pictures:
        facts |= {"pictures": origin.pictures.names, "boxes": origin.pictures.boxes}
        arrays.append(origin.pictures.hashes)
    with atomic(path) as file:
        npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": X.shape})
        for block in X.blocks:
            file.write(block.load(np.dtype("<f4")).data)
        file.write(_TRAILER + json.dumps(facts).encode() + b"\n")
        for array in arrays:
            npy.write_array(file, array, allow_pickle=False)


def feature_files(source: Any) -> list[Path]:
    """The files that `source` names: one, a list, or a folder's in natural order (2 before 10)."""
    if isinstance(source, list | tuple):
        paths = [item for item in source if isinstance(item, str | os.PathLike)]
        return [Path(path).expanduser() for path in paths]
    if not isinstance(source, str | os.PathLike):
        return []
    if not (path := Path(source).expanduser()).is_dir():
        return [path]
    if not (shards := list(path.glob("[!.]*.npy"))):
        raise InputError(f"There are no .npy files in {path}.")
    return sorted(shards, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.name))


def read_features(source: Any, mapper: Mapper = map) -> Features:
    """Read an array, DataFrame or sparse matrix; a ``.npy`` or ``.npz`` file; or shards of them."""
    if paths := feature_files(source):
        name = listing(paths, 1) if isinstance(source, list | tuple) else str(source)
        shards, origins = zip(*map(_read_file, paths), strict=True)
    else:
        sharded = isinstance(source, list | tuple) and source and np.ndim(source[0]) == 2
        name = "features"
        shards = tuple(_matrix(shard, name) for shard in (source if sharded else [source]))
        origins = (Origin(),) * len(shards)
    recipes = [{k: v for k, v in (o.recipe or {}).items() if v} for o in origins]
    makers = {
        (json.dumps(r, sort_keys=True), *(array.tobytes() for array in o.arrays.values()))
        for r, o in zip(recipes, origins, strict=True)
    }
    if len(makers) > 1 or len({shard.shape[1] for shard in shards}) > 1:
        raise InputError(f"The shards of {name} differ in width or in backbone.")
    starts = np.cumsum([0, *(shard.shape[0] for shard in shards)]).tolist()
    if not starts[-1]:
        raise InputError(f"There are no rows in {name}.")
    problems = {
        start + row: cause
        for start, origin in zip(starts, origins, strict=False)
        for row, cause in origin.problems.items()
    }
    pictures = None
    if len(records := [o.pictures for o in origins if o.pictures]) == len(origins):
        pictures = PictureRecord(
            [name for record in records for name in record.names],
            [box for record in records for box in record.boxes],
            np.vstack([record.hashes for record in records]),
        )
    origin = Origin(origins[0].recipe, origins[0].arrays, problems, pictures)
    return Features(name, Rows.stacked(shards, mapper), origin)


def _read_file(path: Path) -> tuple[Any, Origin]:
    try:
        loaded = np.load(path.absolute(), mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.memmap):
            return _matrix(loaded, str(path)), _origin(path, loaded)
        with loaded:
            if "format" in loaded and "shape" in loaded:
                from scipy.sparse import load_npz

                return load_npz(path), Origin()
            if len(loaded) != 1:
                raise InputError(f"{path} holds the arrays {listing(loaded)}. Save just one.")
            return _matrix(loaded[loaded.files[0]], str(path)), Origin()
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the features {path}: {error.strerror}.") from error
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a whole .npy file of numbers. Write it with numpy.save or "
            "'attrilens embed'."
        ) from error


def _origin(path: Path, X: np.memmap) -> Origin:
    with path.open("rb") as file:
        file.seek(X.offset + X.nbytes)
        if file.read(len(_TRAILER)) != _TRAILER:
            return Origin()
        facts = json.loads(file.readline())
        arrays = {name: npy.read_array(file, allow_pickle=False) for name in facts["arrays"]}
        pictures = None
        if "pictures" in facts:
            boxes = [box and tuple(box) for box in facts["boxes"]]
            pictures = PictureRecord(facts["pictures"], boxes, npy.read_array(file))
    problems = {int(row): text for row, text in facts["problems"].items()}
    return Origin(facts["recipe"], arrays, problems, pictures)


def _matrix(X: Any, name: str) -> Any:
    if not (isinstance(X, np.memmap) or hasattr(X, "tocsr")):
        try:
            X = np.asarray(X)
            X = X.astype(float) if X.dtype.kind == "O" else X
        except (ValueError, TypeError) as error:
            raise InputError(f"{name} must hold numbers alone: {error}.") from error
    if X.ndim != 2 or not X.shape[1] or X.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be numbers with a row for each item, but is {X.dtype} of shape {X.shape}."
        )
    return X
