"""Whatever a user asks about (files, folders, tables, images in memory) as a list of pictures."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from attrilens.core.progress import Progress, silent
from attrilens.data.paths import walk_images
from attrilens.data.picture import Picture
from attrilens.data.tables.roles import Subjects
from attrilens.data.tables.table import TABLE_SUFFIXES, read_table
from attrilens.errors import InputError


def read_inputs(
    inputs: Iterable[Any],
    *,
    images: Path | None = None,
    usual: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> tuple[list[Picture], pd.DataFrame]:
    """List the pictures in `inputs`, in order.

    Parameters
    ----------
    inputs : sequence
        Image files, folders, tables (paths or DataFrames), encoded bytes or PIL images.
    images : path, optional
        The folder that relative image names start from.
    usual : dict, optional
        Under ``image``, what the image column was called in training.
    progress : callable
        Takes the notes on how the tables were read.

    Returns
    -------
    pictures : list of Picture
    carried : DataFrame
        A row for each picture: ``image``, and a table's box and id columns.
    """
    if isinstance(inputs, str | bytes | pd.DataFrame) or not isinstance(inputs, Iterable):
        inputs = [inputs]
    pictures: list[Picture] = []
    parts: list[pd.DataFrame | list[str]] = []
    for item in inputs:
        if isinstance(item, pd.DataFrame) or _is_table(item):
            table = read_table(item).records()
            image_column = table.present((usual or {}).get("image"))
            subjects = Subjects.find(table, table.columns, image_column, needed=True)
            pictures += subjects.pictures(images)
            parts.append(subjects.carried(table.columns))
            for note in table.notes:
                progress.note(note)
            continue
        if not parts or not isinstance(parts[-1], list):
            parts.append([])
        for name, picture in _named(item, images, len(pictures)):
            parts[-1].append(name)  # type: ignore[operator]
            pictures.append(picture)
    frames = [pd.DataFrame({"image": p}) if isinstance(p, list) else p for p in parts or [[]]]
    if len(frames) == 1:
        return pictures, frames[0]
    # As objects, whole numbers stay whole beside the gaps that other inputs leave.
    return pictures, pd.concat([frame.astype(object) for frame in frames], ignore_index=True)


def images_in(folder: Path) -> list[Path]:
    """The image files under a folder, of which there must be some."""
    try:
        paths = list(walk_images(folder))
    except OSError as error:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from error
    if not paths:
        raise InputError(f"There are no images in {folder} or its subfolders.")
    return paths


def _is_table(item: object) -> bool:
    if not isinstance(item, str | os.PathLike):
        return False
    return Path(item).suffix.lower() in TABLE_SUFFIXES and not Path(item).is_dir()


def _named(item: Any, images: Path | None, place: int) -> list[tuple[str, Picture]]:
    if isinstance(item, Picture):
        return [(str(item.source) if isinstance(item.source, Path) else f"#{place}", item)]
    if isinstance(item, bytes | bytearray | memoryview):
        return [(f"#{place}", Picture(bytes(item)))]
    if isinstance(item, str | os.PathLike):
        path = Path(item).expanduser()
        if images is not None and (os.path.lexists(Path(images) / path) or not path.exists()):
            path = Path(images) / path
        if os.path.isdir(path):  # noqa: PTH112 - false, not an error, for an overlong name
            return [(str(file), Picture(file)) for file in images_in(path)]
        return [(str(item), Picture(path))]
    from PIL import Image, ImageOps

    if not isinstance(item, Image.Image):
        raise InputError(
            f"Input {place} is of type {type(item).__name__}. Give an image file, a folder, a "
            "table, encoded bytes or a PIL image."
        )
    lossless = io.BytesIO()
    ImageOps.exif_transpose(item).save(lossless, _format(item.mode), compress_level=0)
    return [(getattr(item, "filename", "") or f"#{place}", Picture(lossless.getvalue()))]


def _format(mode: str) -> str:
    """A format that keeps every pixel of an image in `mode`, and its transparency."""
    return "PNG" if mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16") else "TIFF"
