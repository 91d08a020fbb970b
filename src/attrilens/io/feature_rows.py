"""Which row of a feature file belongs to each row of a table."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from attrilens.dataset.features import Features
from attrilens.dataset.texts import fold
from attrilens.errors import InputError
from attrilens.images.picture import Box
from attrilens.io.paths import is_image_name, with_slashes


def match_rows(
    features: Features, names: Sequence[str], boxes: Sequence[Box | None] | None
) -> np.ndarray:
    """The row (n,) of `features` with each name and box.

    A name may lack the other's leading folders or its extension, where only one picture fits.
    Without `boxes`, a name must have one row, unless all the names are in the recorded order.
    """
    assert features.names and features.boxes
    if list(names) == features.names and boxes in (None, features.boxes):
        return np.arange(len(names))
    by_name, by_stem = defaultdict(list), defaultdict(set)
    for row, name in enumerate(features.names):
        by_name[name].append(row)
        by_stem[_parts(name)[-1]].add(name)

    @cache
    def rows_of(name: str) -> list[int]:
        if name in by_name:
            return by_name[name]
        fitting = sorted(n for n in by_stem[_parts(name)[-1]] if _end_alike(n, name))
        suffix = fold(name.rpartition(".")[2])
        fitting = [n for n in fitting if fold(n).endswith(f".{suffix}")] or fitting
        return [row for other in fitting for row in by_name[other]]

    contents, matched = np.c_[features.digests, features.hashes], np.empty(len(names), int)
    for i, name in enumerate(names):
        rows = [row for row in rows_of(name) if boxes is None or features.boxes[row] == boxes[i]]
        if len(rows) != 1 and len({contents[row].tobytes() for row in rows}) != 1:
            box = f" with the box {boxes[i]}" if boxes and boxes[i] else ""
            count = "several pictures or boxes that may be" if rows else "no row for"
            raise InputError(
                f"{features.source} has {count} {name!r}{box}. Embed this table again."
            )
        matched[i] = rows[0]
    return matched


def _end_alike(name: str, other: str) -> bool:
    pairs = zip(reversed(_parts(name)), reversed(_parts(other)), strict=False)
    return all(a == b for a, b in pairs)


def _parts(name: str) -> list[str]:
    name = with_slashes(name)
    return fold(name.rpartition(".")[0] if is_image_name(name) else name).split("/")
