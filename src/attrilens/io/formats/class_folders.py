"""A subfolder for each class, perhaps inside or round those of the splits."""

from collections.abc import Sequence
from pathlib import Path

from attrilens.errors import listing
from attrilens.io.formats.imported import Imported, refuse_layout
from attrilens.io.formats.sidecars import LABEL_FOLDERS, PICTURE_FOLDERS
from attrilens.io.formats.splits import is_plain, kind_of, kinds_among
from attrilens.io.paths import images_in
from attrilens.io.tables.declared import SETTINGS

_NOT_CLASSES = frozenset(map(str.lower, PICTURE_FOLDERS))
_MASK_FOLDERS = LABEL_FOLDERS | {"masks", "mask", "segmentationclass", "gtfine", "gt"}

type Folders = tuple[str, ...]


def read_class_folders(folder: Path, label_files: Sequence[Path]) -> Imported:
    """A row for each picture. The folder's `label_files` are of no layout that is known."""
    names = [path.relative_to(folder) for path in images_in(folder)]
    paths = {name.parts[:-1] for name in names}
    split_levels, class_level = _levels(paths)
    cells = {}
    for path in paths:
        has_class = class_level is not None and class_level < len(path)
        cells[path] = {"class": path[class_level or 0] if has_class else ""}
        if splits := [path[level] for level in split_levels if level < len(path)]:
            cells[path]["split"] = splits[0]
    classes = {own["class"].lower() for own in cells.values()}
    if classes & _NOT_CLASSES and classes & _MASK_FOLDERS:
        raise refuse_layout(folder, "pictures with segmentation masks")

    rows = [{"image": name.as_posix()} | cells[name.parts[:-1]] for name in names]
    imported = Imported("a folder of classes", rows, {SETTINGS: {"class": "class"}}, [folder])
    others = [f.relative_to(folder) for f in label_files if not f.name.lower().startswith("readme")]
    if others:
        imported.notes.append(
            f"{folder} is read by its subfolders alone. If {listing(others, 3)} holds labels, "
            "give that file."
        )
    return imported


def _levels(paths: set[Folders]) -> tuple[list[int], int | None]:
    """The depths at which folders are splits, and the depth of the classes."""
    splits, classes = [], None
    depth = max(map(len, paths))
    for level in range(depth):
        deep = [path for path in paths if len(path) > level]
        names = {path[level] for path in deep}
        # A class may have subfolders of any name, so below it only plain names are splits.
        if all(map(is_plain, names)) or (classes is None and _are_splits(names, deep, level)):
            splits.append(level)
        elif classes is None and not _is_wrapper(names, level < depth - 1):
            classes = level
    return splits, classes


def _are_splits(names: set[str], paths: list[Folders], level: int) -> bool:
    """Whether folders are splits, though some have other words in their names, or none for one."""
    if kinds_among(names) < 2:
        return False
    holds_folders = any(kind_of(path[level]) == "train" and path[level + 1 :] for path in paths)
    return all(map(kind_of, names)) or holds_folders or kinds_among(filter(is_plain, names)) > 1


def _is_wrapper(names: set[str], has_deeper: bool) -> bool:
    """Whether one folder holds everything, as ``data`` and ``images`` do."""
    return len(names) == 1 and (has_deeper or next(iter(names)).lower() in _NOT_CLASSES)
