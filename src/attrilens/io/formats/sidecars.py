"""Which picture a label file is about, in formats that have one file for each."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from attrilens.io.formats.imported import Imported, Row
from attrilens.io.formats.splits import split_cells
from attrilens.io.paths import Folder, is_image_name, with_slashes

LABEL_FOLDERS = frozenset(["annotations", "annotation", "ann", "labels", "labeltxt", "xml", "json"])
PICTURE_FOLDERS = ("JPEGImages", "images", "img", "imgs", "pictures", "photos")


def stem_of(name: str) -> str:
    """``a`` for each of ``a.jpg``, ``a.xml`` and ``a.jpg.json``."""
    stem = name.rpartition(".")[0] or name
    return stem.rpartition(".")[0] if is_image_name(stem) else stem


def pictures_for(
    files: Sequence[Path], stated: Sequence[str | None], root: Path, imported: Imported
) -> list[Row]:
    """The ``image`` and any ``split`` of each file, which may state a picture's name.

    A picture with the file's own name comes first, since the stated one goes stale when both are
    renamed. This sets the folder of `imported`.
    """
    base = Path(os.path.commonpath([file.parent for file in files]))
    listed, places = cache(Folder), cache(lambda folder: list(_places(folder, base, root)))
    stems = {stem_of(file.name) for file in files}
    found: list[Path | str] = []
    for file, name in zip(files, stated, strict=True):
        own, given = stem_of(file.name), PurePosixPath(with_slashes(name or ""))
        names = [own, given.name] if stem_of(given.name) != own else [given.name, own]
        folders = (
            listed(f) for place in places(file.parent) for f in (place, place / given.parent)
        )
        candidates = (f.path / hit for f in folders for each in names if (hit := f.get(each)))
        if picture := next((path for path in candidates if is_image_name(path.name)), None):
            found.append(Path(os.path.normpath(picture)))
        else:
            is_stale = not name or own != stem_of(given.name) in stems
            found.append(
                (file.parent.relative_to(base) / (own if is_stale else given.name)).as_posix()
            )
    parents = {os.path.abspath(path.parent) for path in found if isinstance(path, Path)}  # noqa: PTH100
    home = Path(os.path.commonpath(parents)) if parents else root
    if parents and not root.is_absolute():
        home = Path(os.path.relpath(home))
    imported.folders = [home]
    images = [
        Path(os.path.relpath(path, home)).as_posix() if isinstance(path, Path) else path
        for path in found
    ]
    _note_stale_names(files, stated, images, imported)
    splits = split_cells([file.parent.relative_to(base).parts for file in files])
    return [{"image": image} | split for image, split in zip(images, splits, strict=True)]


def _places(folder: Path, base: Path, root: Path) -> Iterator[Path]:
    """Where tools keep the pictures for the label files in a `folder`, likeliest first."""
    yield folder
    for above in folder, *folder.parents:
        if above.name.lower() in LABEL_FOLDERS:
            below = folder.relative_to(above)
            yield from (above.parent / name / below for name in PICTURE_FOLDERS)
            yield from (above.parent / name for name in (*PICTURE_FOLDERS, "."))
        if above == root:
            break
    yield from (root / name / folder.relative_to(base) for name in (*PICTURE_FOLDERS, "."))


def _note_stale_names(
    files: Sequence[Path], stated: Sequence[str | None], images: list[str], imported: Imported
) -> None:
    stale = [
        (file.name, name)
        for file, name, image in zip(files, stated, images, strict=True)
        if name and _plain_stem(name) != _plain_stem(image)
    ]
    if stale:
        imported.notes.append(
            f"Some label files name another picture than their own, {len(stale):,} in all: "
            f"{stale[0][0]} names {stale[0][1]}. Each is taken for the picture with its own name."
        )


def _plain_stem(path: str) -> str:
    name = PurePosixPath(with_slashes(path)).name
    return (stem_of(name) if is_image_name(name) else name).casefold()
