"""Training, validation and test splits, by the names that Hugging Face's `datasets` knows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from attrilens.errors import listing
from attrilens.io.tables.declared import IGNORE
from attrilens.io.tables.table import Table

Part = Literal["training", "evaluation"] | None
_KINDS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["validation", "valid", "dev", "val"], "validation"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation"], "test"),
}
_PLAIN = re.compile(rf"(?:obj_)?(?:{'|'.join(_KINDS)})(?:[-_. ]?(?:\d+|set|data))?", re.IGNORECASE)


def kind_of(name: str) -> str | None:
    """Which split a name has a word for, as ``seg_train`` and ``val2017`` do."""
    words = (re.sub("(set|data)$", "", word) for word in re.split(r"[-._ 0-9]+", name.lower()))
    return next((_KINDS[word] for word in words if word in _KINDS), None)


def is_plain(name: str) -> bool:
    """Whether a name says a split and nothing else, unlike ``test tube``."""
    return bool(_PLAIN.fullmatch(name))


def kinds_among(names: Iterable[str]) -> int:
    return len(set(map(kind_of, names)) - {None})


def split_cells(paths: Sequence[Sequence[str]]) -> list[dict[str, str]]:
    """The split that each path of folders names, as a cell. A name that is not plain counts only
    beside another kind of split.
    """
    names = {name for path in paths for name in path}
    splits = set(filter(kind_of if kinds_among(names) > 1 else is_plain, names))
    found = (next((name for name in path if name in splits), None) for path in paths)
    return [{"split": name} if name else {} for name in found]


def part_of(table: Table, part: Part) -> Table:
    """The labelled test split, or else the validation split; or for training, the rest."""
    if not table.present("split"):
        return table
    column, labelled = table.column("split"), np.zeros(len(table), bool)
    passed_over = {**table.passed_over, column.name: "the split of each row"}
    table = replace(table, declares={"split": IGNORE, **table.declares}, passed_over=passed_over)
    for other in table.columns:
        if other.name not in passed_over and other.name not in ("image", "file_name"):
            labelled |= other.known[other.codes]
    for kind in ("test", "validation") if part else ():
        held = np.array([kind_of(text) == kind for text in column.texts])[column.codes]
        if (held & labelled).any() and (~held & labelled).any():
            table = table.take(np.flatnonzero(held == (part == "evaluation")))
            empty = {
                image: split
                for image, split in table.empty_pictures.items()
                if (kind_of(split) == kind) == (part == "evaluation")
            }
            table = replace(table, empty_pictures=empty)
            used = listing(text or "the rest" for text in table.column("split").texts)
            table.notes.append(f"{table.name} has splits. For {part}, these are used: {used}.")
            break
    return table
