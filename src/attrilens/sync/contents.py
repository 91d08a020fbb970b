"""Items by content: a moved picture keeps its answers, and a sorted row its features."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from attrilens.core.blocks.rows import hash_rows
from attrilens.core.progress import Progress
from attrilens.dataset.events import Item
from attrilens.dataset.features import Features
from attrilens.dataset.record import Record
from attrilens.dataset.texts import clean
from attrilens.errors import InputError
from attrilens.images.picture import Picture, shuffled
from attrilens.images.seen_files import SeenFiles
from attrilens.io.paths import walk_images
from attrilens.sync.rows import next_batch
from attrilens.sync.view import View

DIGEST_LENGTH = 16


def record_digests(record: Record, items: Iterable[int], digests: Iterable[str]) -> None:
    """Record those of some items' digests that are new. An empty one is not known."""
    short = (digest[:DIGEST_LENGTH] for digest in digests)
    pairs = zip(items, short, strict=True)
    if new := [(id, digest) for id, digest in pairs if digest and digest != record.digests.get(id)]:
        record.add("follow", digests=new)


def feature_rows(record: Record, view: View, features: Features) -> np.ndarray:
    """The row of `features` (n,) for each row of the table: the one that it had when they were
    first given together, or else the one at its position.
    """
    hashes = features.rows.stack(lambda X: hash_rows(X.astype(np.float32, copy=False)))
    digests, items = [f"{number:016x}" for number in hashes.tolist()], view.items.tolist()
    rows_by_digest = {digest: row for row, digest in enumerate(digests)}
    rows = np.array([rows_by_digest.get(record.digests.get(id, ""), -1) for id in items])
    if (rows >= 0).all():
        return rows
    if len(digests) != len(items):
        raise InputError(
            f"{view.table.name} has {len(items):,} rows but the features have {len(digests):,}. "
            "Rows match by position, so give one row of features for each row of the table."
        )
    record_digests(record, items, digests)
    return np.arange(len(items))


class FolderChanges:
    """How a folder's pictures differ from those that a table's rows were answered for."""

    def __init__(self, record: Record, view: View, folder: Path, progress: Progress) -> None:
        self._record, self._view, self._folder, self._note = record, view, folder, progress.note
        self._items: defaultdict[Path, list[int]] = defaultdict(list)
        for item, picture in zip(view.items.tolist(), view.dataset.pictures or (), strict=True):
            if isinstance(picture.source, Path):
                self._items[picture.source].append(item)
        self._missing = {path for path in self._items if not os.path.exists(path)}  # noqa: PTH110
        self._unlisted: list[Path] | None = None

    def follow_moves(self) -> None:
        """Record the new names of the pictures that were moved, renamed or swapped."""
        record = self._record
        known = {path: record.digests.get(items[0], "") for path, items in self._items.items()}
        answered = np.zeros(len(record.items), bool)
        for id in record.definitions:
            answered |= record.standing(id).codes > 0
        watched = [p for p, items in self._items.items() if known[p] and answered[items].any()]
        now = _digests([path for path in watched if path not in self._missing])
        changed = [path for path, digest in now.items() if digest != known[path]]
        if not (displaced := [*sorted(self._missing), *changed]):
            return
        moves = _matched(displaced, known, [*self.unlisted(), *changed])
        names = {path: self._name_of(target) for path, target in moves.items()}
        targets = set(moves.values())
        for path in (path for path in changed if path in targets and path not in moves):
            # Another row's picture has taken its place, and its own is nowhere.
            names[path] = f"{self._name_of(path)} (replaced)"
        self._missing -= moves.keys()
        self._unlisted = [path for path in self.unlisted() if path not in targets]
        if names:
            self._rename({id: name for path, name in names.items() for id in self._items[path]})
            self._note(f"{len(moves):,} pictures were moved or renamed, and keep their answers.")

    def add_new(self) -> None:
        """Record an item for each picture that has never had a row."""
        record = self._record
        if 2 * len(self._missing) >= len(self._items):  # This is another folder.
            return
        had_rows = {clean(item.cells.get("image", "")) for item in record.items}
        paths = [path for path in self.unlisted() if clean(self._name_of(path)) not in had_rows]
        if not paths:
            return
        first, batch = len(record.items), next_batch(record)
        ranks = first + np.argsort(shuffled(map(Picture, paths)))
        names = [self._name_of(path) for path in paths]
        copies = record.copy_numbers([clean(name) for name in names])
        items = [
            Item(first + i, clean(name), copies[i], {"image": name}, batch, int(ranks[i]))
            for i, name in enumerate(names)
        ]
        record.add("follow", items=items)
        self._note(f"Added a row for each of {len(items):,} new pictures.")

    def unlisted(self) -> list[Path]:
        """The folder's pictures that no row names."""
        if self._unlisted is None:
            self._unlisted = []
            with suppress(OSError):
                self._unlisted = [p for p in walk_images(self._folder) if p not in self._items]
        return self._unlisted

    def _name_of(self, path: Path) -> str:
        return name_in_table(path, self._folder)

    def _rename(self, images: dict[int, str]) -> None:
        items = [self._record.items[id] for id in images]
        boxes = [item.name.removeprefix(clean(item.cells["image"])) for item in items]
        names = [clean(image) + box for image, box in zip(images.values(), boxes, strict=True)]
        copies = self._record.copy_numbers(names, leaving=set(images))
        renamed = [
            replace(item, name=name, copy=copy, cells=item.cells | {"image": images[item.id]})
            for item, name, copy in zip(items, names, copies, strict=True)
        ]
        self._record.add("follow", items=renamed)


def name_in_table(path: Path, folder: Path) -> str:
    name = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    return name.encode(errors="backslashreplace").decode()


def _matched(displaced: list[Path], known: dict[Path, str], places: list[Path]) -> dict[Path, Path]:
    """Where each picture is now among some `places`: by its digest, or if that is not `known`, by
    its file's name.
    """
    by_file_name, by_digest = defaultdict(list), defaultdict(list)
    for place in places:
        by_file_name[place.name].append(place)
    for place, digest in _digests(places if any(map(known.get, displaced)) else []).items():
        by_digest[digest].append(place)
    moves, taken = {}, set[Path]()
    for path in sorted(displaced, key=lambda path: not known[path]):
        same = by_digest[known[path]] if known[path] else by_file_name[path.name]
        free = [place for place in same if place not in taken]
        if free and (known[path] or len(same) == 1):
            moves[path] = min(free, key=lambda place: place.name != path.name)
            taken.add(moves[path])
    return moves


def _digests(paths: list[Path]) -> dict[Path, str]:
    """The digest of each file that can be read. Only files that have changed are."""
    digests = {}
    with closing(SeenFiles()) as seen:
        for path, content in zip(paths, seen.recall(paths), strict=True):
            with suppress(InputError):
                digests[path] = (content or seen.read(path)[1]).digest[:DIGEST_LENGTH]
    return digests
