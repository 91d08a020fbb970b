"""YOLO: a text file for each picture, with a class number and fractions on each line."""

from pathlib import Path

from attrilens.io.formats.imported import Imported
from attrilens.io.formats.parsing import MalformedError, expecting, number, read_bytes
from attrilens.io.paths import walk_images
from attrilens.io.tables.boxes import BOX_NAMES
from attrilens.io.tables.declared import SETTINGS

LAYOUT = "YOLO"
MAX_YAML_BYTES = 2**19
_NAME_FILES = ("obj.names", "classes.txt", "labels/classes.txt", "classes.names")
_OTHER_TEXT_FILES = ("classes.txt", "train.txt", "val.txt", "valid.txt", "test.txt")


def label_files(folder: Path) -> dict[str, Path]:
    """The text file of each picture that has one, by the picture's name from `folder`.

    Where the pictures are elsewhere, each has its text file's name, without an extension.
    """
    if images := list(walk_images(folder)):
        files = {image.relative_to(folder): _label_file(image, folder) for image in images}
        return {name.as_posix(): file for name, file in files.items() if file.is_file()}
    by_name = {}
    for file in sorted(folder.rglob("*.txt")):
        if file.name not in _OTHER_TEXT_FILES and not file.name.startswith((".", "README")):
            parts = file.relative_to(folder).with_suffix("").parts
            by_name["/".join("images" if part == "labels" else part for part in parts)] = file
    return by_name


def _label_file(image: Path, folder: Path) -> Path:
    """Beside the picture, or where ``labels`` takes the place of ``images`` in its path."""
    parts = ("labels" if part == "images" else part for part in image.relative_to(folder).parts)
    apart = Path(folder, *parts).with_suffix(".txt")
    return apart if apart.is_file() else image.with_suffix(".txt")


def is_yolo(files: dict[str, Path]) -> bool:
    """Whether some pictures have text files, and those hold numbers alone, unlike captions."""
    sample = list(files.values())[:: 1 + len(files) // 50]
    lines = [read_bytes(file).partition(b"\n")[0].split() for file in sample]
    numeric = (len(c) >= 5 and c[0].isdigit() and c[1][:1] in b"-01" for c in lines if c)
    return any(lines) and all(numeric)


def read_yolo(folder: Path, files: dict[str, Path]) -> Imported:
    """A row for each line of the `label_files`."""
    root, pictures = folder, folder
    if folder.name == "labels":
        root, pictures = folder.parent, folder.parent / "images"
    elif folder.parent.name == "labels":
        root, pictures = folder.parent.parent, folder.parent.parent / "images" / folder.name
    if next(walk_images(folder), None) or not pictures.is_dir():
        pictures = folder
    names = _names(folder) or _names(root)
    keypoints = "kpt_shape" in (_settings(folder) or _settings(root))
    rows = []
    for image, file in files.items():
        with expecting(file.name, LAYOUT):
            for line in filter(str.strip, read_bytes(file).decode("utf-8-sig").splitlines()):
                class_id, *edges = map(number, line.split())
                if len(edges) < 4:
                    raise MalformedError(f"the line {line!r} is not a class and a box")
                if len(edges) < 6 or keypoints:
                    x, y, width, height = edges[:4]
                    edges = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
                xs, ys = edges[:-1:2], edges[1::2]
                box = zip(BOX_NAMES, (min(xs), min(ys), max(xs), max(ys)), strict=True)
                name = names.get(int(class_id), f"class {class_id:.0f}")
                rows.append({"image": image, "class": name, **dict(box)})
    return Imported(LAYOUT, rows, {SETTINGS: {"box_unit": "fractions"}}, [pictures])


def _settings(folder: Path) -> dict[str, object]:
    import yaml

    for path in sorted(folder.glob("*.y*ml")):
        content = read_bytes(path, MAX_YAML_BYTES)
        try:
            if isinstance(settings := yaml.safe_load(content), dict) and "names" in settings:
                return settings
        except (yaml.YAMLError, ValueError) as error:  # An impossible date raises the latter.
            raise MalformedError(f"{path.name} is not YAML") from error
    return {}


def _names(folder: Path) -> dict[int, str]:
    names = _settings(folder).get("names")
    for path in (folder / name for name in _NAME_FILES):
        if names is None and path.is_file():
            names = read_bytes(path).decode("utf-8-sig").splitlines()
    pairs = (
        names.items()
        if isinstance(names, dict)
        else enumerate(names if isinstance(names, list) else ())
    )
    return {int(number(str(key))): str(name) for key, name in pairs if isinstance(name, str | int)}
