"""YOLO: a text file for each picture, with a class number and fractions on each line."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from posixpath import dirname
from urllib.parse import unquote

from attrilens.io.formats.imported import Imported, refuse_layout
from attrilens.io.formats.parsing import MalformedError, expecting, number, read_bytes
from attrilens.io.formats.shapes import extent
from attrilens.io.formats.sidecars import LABEL_FOLDERS, PICTURE_FOLDERS, stem_of
from attrilens.io.formats.splits import is_plain, split_cells
from attrilens.io.formats.yolo_lines import (
    Line,
    is_comment,
    looks_like_a_label,
    parse_line,
    reading_of,
)
from attrilens.io.paths import as_uploaded, walk_images
from attrilens.io.tables.declared import SETTINGS

LAYOUT = "YOLO"
MAX_YAML_BYTES = 2**19
MOST_BACKGROUND = 1 / 3
_NAME_FILES = (
    "obj.names", "classes.txt", "labels/classes.txt", "classes.names", "labels.txt",
    "_darknet.labels", "train/_darknet.labels",
)  # fmt: skip
_NEUTRAL_FOLDERS = LABEL_FOLDERS | set(map(str.lower, PICTURE_FOLDERS))
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)")


@dataclass(frozen=True)
class LabelFiles:
    """The text file of each picture, by its name from the folder; then the text files that have no
    picture, and the pictures that have no text file.
    """

    by_picture: dict[str, Path]
    without_picture: list[Path]
    unlabelled: list[str]


def label_files(folder: Path, texts: Sequence[Path]) -> LabelFiles:
    """Pair the `texts` in a folder with its pictures. Where those are elsewhere, each has its text
    file's name, without an extension.
    """
    texts = [file for file in texts if not _is_about_the_folder(file)]
    pictures = [path.relative_to(folder) for path in walk_images(folder)] if texts else []
    if not pictures:
        paths = (file.relative_to(folder).with_suffix("").parts for file in texts)
        stems = ("/".join("images" if p == "labels" else p for p in path) for path in paths)
        return LabelFiles(dict(zip(stems, texts, strict=True)), [], [])

    by_key: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for picture in pictures:
        for key in {*_keys(picture.parent.parts, picture.stem)}:
            by_key[key].append(picture.as_posix())
    found: dict[str, Path] = {}
    waiting = list(texts)
    for closeness in range(3):
        for file in waiting:
            names = by_key.get(_keys_of_text(file.relative_to(folder))[closeness], [])
            if len(names) == 1 or closeness == 0:
                found |= {name: file for name in names if name not in found}
        paired = set(found.values())
        waiting = [file for file in waiting if file not in paired]
    homes = {file.parent for file in paired}
    strays = [f for f in waiting if f.parent in homes or "labels" in f.relative_to(folder).parts]
    names = [picture.as_posix() for picture in pictures]
    by_picture = {name: found[name] for name in names if name in found}
    return LabelFiles(by_picture, strays, [name for name in names if name not in found])


def _is_about_the_folder(file: Path) -> bool:
    return is_plain(file.stem) or file.name in _NAME_FILES or file.name.startswith("README")


def _keys(folders: Sequence[str], stem: str) -> list[tuple[str, ...]]:
    """A file's place and name, ever more loosely."""
    place = [name for name in folders if name.lower() not in _NEUTRAL_FOLDERS]
    loose = as_uploaded(stem).casefold()
    return [("exact", *place, stem), ("loose", *place, loose), ("anywhere", loose)]


def _keys_of_text(file: Path) -> list[tuple[str, ...]]:
    exact = _keys(file.parent.parts, file.stem)[0]
    stem = stem_of(unquote(file.name))
    if prefix := _UPLOAD_PREFIX.match(stem):
        stem = stem[prefix.end() :]
    return [exact, *_keys(file.parent.parts, stem)[1:]]


def is_yolo(files: LabelFiles) -> bool:
    """Whether the text files hold numbers, unlike captions."""
    every = [*files.by_picture.values(), *files.without_picture]
    sample = [_lines(file) for file in every[:: 1 + len(every) // 50]]
    # Empty files are pictures without objects, and may be most of them.
    sample = [lines for lines in sample if lines] or [next(filter(None, map(_lines, every)), [])]
    labels = [looks_like_a_label(lines[0]) for lines in sample if lines]
    return 2 * sum(labels) > len(labels)


def _lines(file: Path) -> list[str]:
    lines = read_bytes(file).decode("utf-8-sig", errors="replace").splitlines()
    return [line for line in lines if not is_comment(line)]


def read_yolo(folder: Path, files: LabelFiles) -> Imported:
    """A row for each line of the `label_files`."""
    root, pictures = _root_and_pictures(folder)
    settings = _settings(folder) or _settings(root) or _settings_above(root)
    names = _names(settings, [folder, root])
    imported = Imported(LAYOUT, folders=[pictures])
    for file in files.without_picture:
        imported.leave_out("label files without a picture", file.name)
    for image in files.unlabelled:
        imported.leave_out("pictures without a label file", image)
    lines: list[tuple[str, Line]] = []
    empty = _backgrounds(files)
    for image, file in files.by_picture.items():
        with expecting(file.name, LAYOUT):
            own = [(image, parse_line(text)) for text in _lines(file)]
        lines += own
        imported.leave_out("label files without objects", file.name, int(not own))
        if not own:
            empty.append(image)

    with expecting(str(folder), LAYOUT):
        task = "pose" if "kpt_shape" in settings else str(settings.get("task"))
        reading = reading_of([line for _, line in lines], task)
    images = [image for image, _ in lines] + empty
    splits = split_cells([image.split("/")[:-1] for image in images])
    for image, split in zip(empty, splits[len(lines) :], strict=True):
        imported.empty.append({"image": image} | split)
    for (image, line), split in zip(lines, splits, strict=False):
        label = line.label
        name = label if isinstance(label, str) else names.get(label, f"class {label}")
        imported.rows.append({"image": image, "class": name} | extent(reading.points(line)) | split)
    if any(len(line.numbers) > max(4, 2 * len(reading.points(line))) for _, line in lines):
        imported.leave_unread(["keypoints, flags, confidences or ids after each shape"])

    in_pixels = [line.in_pixels for _, line in lines]
    beyond = sum(max(row["xmax"], row["ymax"]) > 2 for row in imported.rows)
    if not all(in_pixels) and (any(in_pixels) or 2 * beyond > len(lines)):
        raise refuse_layout(folder, "text files of boxes in pixels, such as KITTI's")
    imported.declares = {SETTINGS: {"box_unit": "pixels" if any(in_pixels) else "fractions"}}
    return imported


def _backgrounds(files: LabelFiles) -> list[str]:
    """The pictures without a label file, in folders where those are few. Many are work to do."""
    labelled, unlabelled = (
        Counter(map(dirname, images)) for images in (list(files.by_picture), files.unlabelled)
    )
    finished = {
        folder
        for folder, count in unlabelled.items()
        if count <= MOST_BACKGROUND * (count + labelled[folder])
    }
    return [image for image in files.unlabelled if dirname(image) in finished]


def _root_and_pictures(folder: Path) -> tuple[Path, Path]:
    """The data set's folder and its pictures', if `folder` is its ``labels`` or lies in that."""
    root, pictures = folder, folder
    if folder.name == "labels":
        root, pictures = folder.parent, folder.parent / "images"
    elif folder.parent.name == "labels":
        root, pictures = folder.parent.parent, folder.parent.parent / "images" / folder.name
    has_own = next(walk_images(folder), None) or not pictures.is_dir()
    return root, folder if has_own else pictures


def _settings(folder: Path) -> dict[str, object]:
    import yaml

    for path in sorted(folder.glob("*.y*ml")):
        content = read_bytes(path, MAX_YAML_BYTES)
        try:
            settings = yaml.safe_load(content)
        except (yaml.YAMLError, ValueError) as error:  # An impossible date raises the latter.
            raise MalformedError(f"{path.name} is not YAML") from error
        if isinstance(settings, dict) and {"names", "kpt_shape", "task"} & settings.keys():
            return settings
    return {}


def _settings_above(folder: Path) -> dict[str, object]:
    """One split's folder has the settings of the whole set."""
    return _settings(folder.absolute().parent) if is_plain(folder.absolute().name) else {}


def _names(settings: dict[str, object], folders: list[Path]) -> dict[int, str]:
    names = settings.get("names")
    for path in (folder / name for folder in folders for name in _NAME_FILES):
        if names is None and path.is_file():
            names = read_bytes(path).decode("utf-8-sig").splitlines()
    pairs = (
        names.items()
        if isinstance(names, dict)
        else enumerate(names if isinstance(names, list) else ())
    )
    return {int(number(str(key))): str(name) for key, name in pairs if isinstance(name, str | int)}
