"""Features from arrays and ``.npy`` files. Files are mapped, never read whole."""

import json
import os
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.rows import Rows
from attrilens.dataset.features import Features
from attrilens.errors import InputError, listing
from attrilens.files import atomic
from attrilens.images.backbones.registry import backbone_from

# What follows the array in a file of ours. NumPy stops reading before it, and it cannot be
# parted from the features or outlive them, as a second file could.
_TRAILER = b"\nattrilens features 1\n"


def write_features(path: str | os.PathLike[str], features: Features) -> None:
    """Write a float32 ``.npy`` file that also records the backbone, the failures and the names."""
    backbone, shape = features.backbone, features.rows.shape
    learned = backbone.arrays if backbone else {}
    facts: dict[str, Any] = {
        "recipe": backbone.recipe if backbone else None,
        "arrays": list(learned),
        "problems": features.problems,
    }
    arrays = list(learned.values())
    if features.names:
        facts |= {"pictures": features.names, "boxes": features.boxes}
        arrays.append(np.c_[features.digests, features.hashes])
    with atomic(path) as file:
        npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for block in features.rows.blocks:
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
        shards, trailers = zip(*map(_read_file, paths), strict=True)
    else:
        sharded = isinstance(source, list | tuple) and source and np.ndim(source[0]) == 2
        name = "features"
        shards = tuple(_matrix(shard, name) for shard in (source if sharded else [source]))
        trailers = ({},) * len(shards)
    backbone, *others = {trailer.get("backbone") for trailer in trailers}
    if others or len({shard.shape[1] for shard in shards}) > 1:
        raise InputError(f"The shards of {name} differ in width or in backbone.")
    starts = np.cumsum([0, *(shard.shape[0] for shard in shards)]).tolist()
    if not starts[-1]:
        raise InputError(f"There are no rows in {name}.")
    problems = {
        start + int(row): cause
        for start, trailer in zip(starts, trailers, strict=False)
        for row, cause in trailer.get("problems", {}).items()
    }
    rows = Rows.stacked(shards, mapper, backbone and backbone.layout)
    features = Features(rows, pd.DataFrame(index=range(len(rows))), backbone, problems, source=name)
    if not all("pictures" in trailer for trailer in trailers):
        return features
    digests, hashes = np.hsplit(np.vstack([trailer["hashes"] for trailer in trailers]), [32])
    return replace(
        features,
        names=[picture for trailer in trailers for picture in trailer["pictures"]],
        boxes=[box and tuple(box) for trailer in trailers for box in trailer["boxes"]],
        digests=digests,
        hashes=hashes,
    )


def _read_file(path: Path) -> tuple[Any, dict[str, Any]]:
    try:
        loaded = np.load(path.absolute(), mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.memmap):
            return _matrix(loaded, str(path)), _read_trailer(path, loaded)
        with loaded:
            if "format" in loaded and "shape" in loaded:
                from scipy.sparse import load_npz

                return load_npz(path), {}
            if len(loaded) != 1:
                raise InputError(f"{path} holds the arrays {listing(loaded)}. Save just one.")
            return _matrix(loaded[loaded.files[0]], str(path)), {}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the features {path}: {error.strerror}.") from error
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a whole .npy file of numbers. Write it with numpy.save or "
            "'attrilens embed'."
        ) from error


def _read_trailer(path: Path, X: np.memmap) -> dict[str, Any]:
    """The facts that `write_features` recorded, with the ``backbone`` and the ``hashes``."""
    with path.open("rb") as file:
        file.seek(X.offset + X.nbytes)
        if file.read(len(_TRAILER)) != _TRAILER:
            return {}
        facts = dict(json.loads(file.readline()))
        arrays = {name: npy.read_array(file, allow_pickle=False) for name in facts["arrays"]}
        if "pictures" in facts:
            facts["hashes"] = npy.read_array(file, allow_pickle=False)
    if facts["recipe"]:
        facts["backbone"] = backbone_from(facts["recipe"], arrays)
        if facts["backbone"].width != X.shape[1]:
            raise ValueError("The features are not the backbone's.")
    return facts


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
