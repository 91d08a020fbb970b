"""A table's answers for the command line, which needs neither its pictures nor a model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.core.progress import Progress
from attrilens.dataset.kinds import Value
from attrilens.dataset.overlap import overlaps
from attrilens.dataset.texts import NO_TAGS, numeral
from attrilens.errors import InputError
from attrilens.io.tables.joining import joined
from attrilens.io.tables.table import read_table
from attrilens.labelling import agreeing, mending
from attrilens.labelling.answer_list import Filter, answer_list, disagreement_list
from attrilens.labelling.labellers import Labeller, known_as
from attrilens.labelling.pages import asked_or_one
from attrilens.sync.current import open_current
from attrilens.sync.synced_table import SyncedTable
from attrilens.sync.view import Sources

CANNOT_TELL = "?"
_LABELS_ONLY = Sources(pictures=False)


def answers_in(
    table: Path, attribute: str | None, value: str | None, labeller: str | None, progress: Progress
) -> pd.DataFrame:
    """`Labelling.answers`, with its values as text."""
    synced = _opened(table, progress)
    wanted = Filter(... if value is None else None if value == CANNOT_TELL else value, labeller)
    definitions = asked_or_one(synced.record, attribute)
    answers = answer_list(synced.record, synced.view, definitions, wanted)
    times = answers["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return answers.assign(value=[_text(value) for value in answers["value"]], time=times)


def agreement_in(tables: Sequence[Path], progress: Progress) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`Labelling.agreement` and `Labelling.disagreements`. Each of several tables is a person."""
    if len(tables) > 1:
        compared, disputes = _between(tables, progress)
    else:
        synced = _opened(tables[0], progress)
        compared = agreeing.comparisons(synced.record, synced.view)
        disputes = disagreement_list(synced.record, synced.view, synced.record.asked)
        disputes["value"] = [_text(value) for value in disputes["value"]]
    disputes["votes"] = [
        " | ".join(f"{labeller or 'unnamed'}: {_text(value)}" for labeller, value in votes)
        for votes in disputes["votes"]
    ]
    return agreeing.by_labeller(compared), disputes


def correct_from(table: Path, listed: Path, labeller: str, progress: Progress) -> int:
    """Do `Labelling.correct` with the rows of a file that have a value. Returns how many cells."""
    columns = read_table(listed).records().columns
    corrections = pd.DataFrame({c.name: np.array(c.texts, object)[c.codes] for c in columns})
    if "value" in corrections:
        corrections = corrections[corrections["value"] != ""]
        corrections["value"] = corrections["value"].mask(corrections["value"] == CANNOT_TELL)
    synced = _opened(table, progress, read_only=False)
    with synced.changing():
        record = synced.record
        ids = mending.correct(synced, corrections, Labeller(known_as(record, labeller), "", ""))
        return sum(len(record.pages[id].order) for id in ids)


def _opened(table: Path, progress: Progress, read_only: bool = True) -> SyncedTable:
    synced = SyncedTable(table, _LABELS_ONLY, progress, read_only=read_only)
    if not synced.is_tracked():
        if not table.exists():
            raise InputError(f"There is no table {table}.")
        raise InputError(
            f"{table} has no log of answers beside it. That is made by 'attrilens label'. To "
            "compare plain tables, give 'attrilens agreement' two or more."
        )
    with synced.reading():
        return synced


def _between(
    tables: Sequence[Path], progress: Progress
) -> tuple[list[agreeing.Comparison], pd.DataFrame]:
    """Compare the rows of some tables that have one picture's name and box."""
    parts = [open_current(table, _LABELS_ONLY, progress).dataset() for table in tables]
    if unnamed := [part.name for part in parts if part.carried.columns.empty]:
        raise InputError(f"{unnamed[0]} has no image or id column to match its rows by.")
    pictures, names = pd.factorize(np.array([n for part in parts for n in part.item_names], object))
    labellers = np.repeat(np.array(list(map(str, tables)), object), [len(p.y) for p in parts])
    compared, disputes = [], []
    for overlap in overlaps(joined(parts), pictures, labellers):
        attribute, opinions, disputed = overlap.attribute, overlap.opinions, overlap.disputed
        compared.append(
            agreeing.Comparison(attribute.name, opinions, overlap.differing, len(disputed))
        )
        votes: dict[int, list[tuple[str, Value]]] = {picture: [] for picture in disputed.tolist()}
        cast = zip(opinions.cells, opinions.labellers, attribute.decode(opinions.Y), strict=True)
        for picture, labeller, value in cast:
            votes.get(picture, []).append((labeller, value))
        disputes += [(names[picture], attribute.name, each) for picture, each in votes.items()]
    return compared, pd.DataFrame(disputes, columns=["key", "attribute", "votes"])


def _text(value: Value) -> str:
    """A value as a cell of the table would have it."""
    if value is None or isinstance(value, bool):
        return {None: CANNOT_TELL, True: "yes", False: "no"}[value]
    if isinstance(value, list):
        return "; ".join(value) or NO_TAGS
    return value if isinstance(value, str) else numeral(value)
