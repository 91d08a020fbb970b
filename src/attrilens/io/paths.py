"""From the names in a table to files on this disk."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import parse_qs, unquote, urlsplit

from attrilens.errors import InputError

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif",
    ".heic", ".heif", ".avif", ".jp2", ".ppm", ".pgm",
)  # fmt: skip
_CLUTTER = frozenset(["__MACOSX", "@eaDir", "$RECYCLE.BIN"])
_LINK = re.compile(r"([a-z][a-z0-9+]+:)?//", re.IGNORECASE)
# Label Studio serves local files at the first, and puts the second before the name of an upload.
LOCAL_FILES, _UPLOAD = (
    "/data/local-files/?",
    re.compile(r"(.*/upload/(\d+/)?)[0-9a-f]{8}-(?=[^/]+$)"),
)
_FORMS = 5
"""How many `_local_names` a link has."""
_ABSOLUTE = re.compile(r"/|[A-Za-z]:(/|$)")


def is_image_name(name: str) -> bool:
    name = name.partition("?")[0] if is_link(name) else name
    return name.rstrip().lower().endswith(IMAGE_SUFFIXES)


def walk_images(folder: Path) -> Iterator[Path]:
    return walk_files(folder, is_image_name)


def walk_files(
    folder: Path, wanted: Callable[[str], bool], above: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """The files with `wanted` names under `folder`, in sorted order, without hidden ones.

    Links are followed, except to a folder `above` this one.
    """
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _CLUTTER:
            continue
        if entry.is_dir():
            yield from walk_files(folder / entry.name, wanted, above | {real})
        elif wanted(entry.name):
            yield folder / entry.name


def images_in(folder: Path) -> list[Path]:
    """The image files under a folder, of which there must be some."""
    try:
        paths = list(walk_images(folder))
    except OSError as error:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from error
    if not paths:
        raise InputError(f"There are no images in {folder} or its subfolders.")
    return paths


def with_slashes(name: str) -> str:
    """A path from any system, with forward slashes and without padding or quotes."""
    return name.strip(' \t\r\n\0"\xa0').replace("\\", "/").removeprefix("./")


def last_part(path: object) -> str:
    """A file's own name, whichever slashes its path has."""
    return PureWindowsPath(str(path)).name


def is_link(name: str) -> bool:
    return bool(_LINK.match(name.strip()))


def resolve(names: Sequence[str], root: Path, search: bool = False) -> list[Path]:
    """The file that each name means, or else the path where it should have been.

    Accents, letter case and a missing extension are forgiven where one file fits. A folder that is
    not on this disk loses its leading parts until it is found under `root`. With `search`, bare
    names of which none is in `root` are looked for in its subfolders. A link or an upload is found
    by its file's name, and nothing is fetched.
    """
    paths = _resolved(names, root, search)
    remote = [
        i
        for i, name in enumerate(names)
        if is_link(name) or name.startswith(LOCAL_FILES) or _UPLOAD.match(name)
    ]
    for form in range(_FORMS) if remote else ():
        if lost := [i for i in remote if not os.path.exists(paths[i])]:  # noqa: PTH110
            local = {names[i]: _local_names(names[i]) for i in remote}
            # Two different links must not come to mean one file.
            claims = Counter(own[form] for own in set(local.values()))
            lost = [i for i in lost if claims[local[names[i]][form]] == 1]
            found = _resolved([local[names[i]][form] for i in lost], root, search)
            for i, path in zip(lost, found, strict=True):
                paths[i] = path if path.is_file() else paths[i]
    if lost := [i for i in remote if _UPLOAD.match(names[i]) and not os.path.exists(paths[i])]:  # noqa: PTH110
        renamed = defaultdict(list)
        for path in walk_images(root):
            renamed[as_uploaded(path.name)].append(path)
        for i in lost:
            found = renamed[as_uploaded(_local_names(names[i])[-1])]
            paths[i] = found[0] if len(found) == 1 else paths[i]
    return paths


def as_uploaded(name: str) -> str:
    """A file's name as a web server keeps it, with underscores for spaces and without symbols."""
    return re.sub(r"[^-\w.]", "", unicodedata.normalize("NFC", name).strip().replace(" ", "_"))


def resolve_moved(names: Sequence[str], root: Path) -> list[Path]:
    """The files under `root` for names that start from a folder of annotations.

    Leading folders are dropped until files are found, as long as the names stay distinct.
    """
    parts = [PurePosixPath(with_slashes(name)).parts for name in names]
    for start in range(max(map(len, parts), default=0)):
        shortened = ["/".join(path[start:] or path[-1:]) for path in parts] if start else names
        if len(set(shortened)) < len(set(parts)):
            break
        paths = resolve(shortened, root, search=True)
        if any(map(os.path.isfile, paths)):
            return paths
    return resolve(names, root)


def _local_names(name: str) -> tuple[str, ...]:
    """A link's whole path, its file's name, and that without the prefix of an upload. In a query, a
    plus may stand for a space or for itself, so the first two come in both readings.
    """
    try:
        parts = urlsplit(name.strip())
    except ValueError:
        return (name,) * _FORMS
    readings = [unquote(parts.path)] * 2
    if "local-files" in parts.path:
        whole = name.strip().partition("?d=")[2]
        readings = [unquote(whole), parse_qs(parts.query).get("d", [""])[0]]
    paths = [
        "/".join(part for part in with_slashes(path).split("/") if part not in ("", ".", ".."))
        for path in readings
    ]
    return (
        *(f"/{parts.netloc or 'data'}/{path}" for path in paths),
        *(path.rpartition("/")[2] for path in paths),
        _UPLOAD.sub("", f"/{paths[0]}").rpartition("/")[2],
    )


def _resolved(names: Sequence[str], root: Path, search: bool) -> list[Path]:
    slashed = list(map(with_slashes, names))
    folders = _folders({name[: name.rfind("/") + 1] for name in slashed}, Folder(root))
    if search and set(folders) == {""} and not any(map(folders[""].get, slashed)):
        folders[""].add_subfolders()
    paths = []
    for name, path in zip(names, slashed, strict=True):
        head, slash, tail = path.rpartition("/")
        folder = folders[head + slash]
        if "\\" in name and os.path.isfile(root / name):  # noqa: PTH113 - it never raises
            paths.append(root / name)  # Outside Windows, a file's own name may hold a backslash.
            continue
        exact = not slash and name in folder.names
        paths.append(folder.path / (name if exact else folder.get(tail) or tail))
    return paths


class Folder:
    """A folder that is listed once, however many names are looked up in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._children: dict[str, Folder] = {}

    @cached_property
    def names(self) -> set[str]:
        try:
            return set(os.listdir(self.path))  # noqa: PTH208 - a Path per file is slow
        except OSError, ValueError:
            return set()

    @cached_property
    def alike(self) -> dict[str, set[str]]:
        return _index(self.names)

    def add_subfolders(self) -> None:
        if self.names:
            self.alike = _index({str(p.relative_to(self.path)) for p in walk_images(self.path)})

    def get(self, name: str) -> str | None:
        if name in self.names:
            return name
        composed = unicodedata.normalize("NFC", name.removeprefix("'"))
        found = self.alike.get(composed) or self.alike.get(composed.casefold(), set())
        return next(iter(found)) if len(found) == 1 else None

    def below(self, parts: Sequence[str]) -> Folder:
        folder = self
        for part in parts:
            if part not in folder._children:
                folder._children[part] = Folder(folder.path / (folder.get(part) or part))
            folder = folder._children[part]
        return folder


def _index(names: set[str]) -> dict[str, set[str]]:
    alike = defaultdict(set)
    for name in names:
        composed = unicodedata.normalize("NFC", name.rpartition(os.sep)[2])
        stem = composed.rpartition(".")[0] if is_image_name(name) else composed
        for form in {composed, composed.casefold(), stem, stem.casefold()}:
            alike[form].add(name)
    return alike


def _folders(heads: set[str], root: Folder) -> dict[str, Folder]:
    """The folder on this disk for each folder named in a table."""
    named, moved = {}, {}
    for head in heads:
        parts = [part for part in head.split("/") if part not in ("", ".")]
        absolute = _ABSOLUTE.match(head)
        named[head] = Folder(Path(head)) if absolute else root.below(parts)
        if parts and not named[head].names:
            # Only a name of the root itself may be dropped from a relative path: the rest of
            # it may tell apart two files of one name.
            above = [part.casefold() for part in root.path.resolve().parts]
            starts = [
                k for k in range(1, len(parts) + 1) if absolute or parts[k - 1].casefold() in above
            ]
            if found := [f for k in starts if (f := root.below(parts[k:])).names]:
                moved[head] = found[0]
    claims = Counter(path for path, _ in {(f.path, head.casefold()) for head, f in moved.items()})
    return named | {head: folder for head, folder in moved.items() if claims[folder.path] == 1}
