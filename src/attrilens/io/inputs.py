"""Whatever a user asks about (files, folders, tables, images in memory) as a list of pictures."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from attrilens.core.progress import Progress, silent
from attrilens.errors import InputError
from attrilens.images.picture import Picture, picture_files
from attrilens.io.formats.opening import is_folder, open_table, stands_for_its_annotations
from attrilens.io.formats.tabulating import PASSED_OVER
from attrilens.io.paths import images_in, walk_images
from attrilens.io.tables.declared import read_schema
from attrilens.io.tables.roles import Subjects
from attrilens.io.tables.table import TABLE_SUFFIXES


def read_inputs(
    inputs: Iterable[Any],
    *,
    images: Path | None = None,
    usual: Mapping[str, str] | None = None,
    group: str | None = None,
    every_picture: bool = False,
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
    group : str, optional
        A column to carry, beside the ids.
    every_picture : bool
        Whether an export also stands for its pictures that have no row.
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
        if isinstance(item, pd.DataFrame) or _is_table(item, progress):
            table = open_table(item).records()
            declared = read_schema(None, None if is_folder(item) else item).over(table.declares)
            named = {**(usual or {}), **declared.columns}
            columns = [c for c in table.columns if c.name not in declared.ignored]
            subjects = Subjects.find(table, columns, table.present(named.get("image")), needed=True)
            pictures += (in_rows := subjects.pictures(images, declared))
            together = group or table.present(named.get("group"))
            parts.append(
                subjects.carried(table.columns, table.column(together) if together else None)
            )
            if every_picture and (others := _without_rows(subjects, in_rows, images)):
                parts.append(list(others))
                pictures += others.values()
            for note in table.notes:
                if not (every_picture and note.startswith(PASSED_OVER)):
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


def _without_rows(
    subjects: Subjects, in_rows: list[Picture], images: Path | None
) -> dict[str, Picture]:
    """By name, an export's empty pictures, and those of its folder that nobody has annotated."""
    table = subjects.table
    names = list(table.empty_pictures)
    if table.origin == "annotation folder":
        names += [path.relative_to(table.folder).as_posix() for path in walk_images(table.folder)]
    if not names:
        return {}
    listed = picture_files(in_rows)
    pairs = zip(names, subjects.pictures_without_rows(names, images), strict=True)
    first_names: dict[Picture, str] = {}
    for name, picture in pairs:
        if picture.source not in listed:
            first_names.setdefault(picture, name)
    return {name: picture for picture, name in first_names.items()}


def _is_table(item: object, progress: Progress) -> bool:
    if not isinstance(item, str | os.PathLike):
        return False
    if not is_folder(path := Path(item).expanduser()):
        return path.suffix.lower() in TABLE_SUFFIXES
    try:
        return stands_for_its_annotations(path)
    except InputError as error:
        progress.note(f"{error} The pictures in {path} are taken whole.")
        return False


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
