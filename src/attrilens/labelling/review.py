"""Going through the labels that a model doubts, and correcting them."""

import hashlib
import os
from collections.abc import Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from msgspec.structs import replace

from attrilens.core.progress import Callback, silent
from attrilens.dataset.events import Proposal
from attrilens.dataset.texts import text_of
from attrilens.errors import InputError, listing
from attrilens.files import Stamp, stamp_of
from attrilens.io.tables.editing import EditedTable
from attrilens.labelling.audited_table import AuditedTable
from attrilens.model.audit import audit
from attrilens.model.batch import Folder
from attrilens.model.inputs import for_features, open_labelled, read_labelled
from attrilens.model.job import Job, start
from attrilens.model.model import Model
from attrilens.model.predictions import with_carried
from attrilens.storage.contents import ModelContents
from attrilens.sync.corrections import Corrected, Corrections
from attrilens.sync.current import CurrentTable, open_current

MOST_SUSPECTS = 2000
# How far a suspect's line may have moved since a browser stored a decision about it.
LINE_DRIFT = 100
SUSPECT_COLUMNS = ["line", "attribute", "label", "suggestion", "probability", "decision"]


class UnknownSuspectError(InputError):
    """An id is not among the table's suspects, perhaps since its label has changed."""


def review(
    model: Model,
    table: str | os.PathLike[str],
    images: Folder = None,
    *,
    features: Any = None,
    labeller: str = "",
    progress: Callback | None = None,
) -> Review:
    """Find the labels of a table that are most likely wrong, to decide about and correct.

    Parameters
    ----------
    model : Model
    table : path
    images, features, progress
        As in `Model.audit`.
    labeller : str, optional
        The name to record with each correction.

    Examples
    --------
    >>> import tempfile
    >>> import attrilens, numpy as np
    >>> X, folder = np.random.default_rng(0).normal(size=(200, 4)), tempfile.TemporaryDirectory()
    >>> X[0, 0], table = 1.5, f"{folder.name}/labels.csv"
    >>> pd.DataFrame({"big": np.r_[False, X[1:, 0] > 0]}).to_csv(table, index=False)
    >>> work = review(attrilens.train(table, features=X), table, features=X)
    >>> work.decide(work.suspects().suggestion[:1])
    >>> work.apply(), pd.read_csv(table).big[0].item()
    (1, True)
    >>> folder.cleanup()
    """
    if not isinstance(table, str | os.PathLike):
        raise InputError("Corrections go to a file, so give a path. For a DataFrame, use audit.")
    with start(progress) as job:
        return Review(model.contents, Path(table).expanduser(), images, features, labeller, job)


class Review:
    """One audit of a table, and the decisions about its labels. Made by `review`.

    Decisions are kept in the table's log, so the app and other programs share them. They follow
    their rows through sorting, and their attributes through renaming.
    """

    def __init__(
        self,
        model: ModelContents,
        path: Path,
        images: Folder,
        features: Any,
        labeller: str,
        job: Job,
    ) -> None:
        model, features = for_features(model, features, job)
        self._model, self._path, stamp = model, path, stamp_of(path)
        current = open_labelled(model, path, images, features, job)
        self._reopen = partial(open_current, path, current.sources, silent)
        self._corrections = Corrections(path, current.sources, labeller, silent)
        dataset, batch = read_labelled(model, current, job)
        table = AuditedTable(current.table, dataset, model.classes.names)
        self._read: tuple[Stamp, AuditedTable] = stamp, table

        self._doubts: list[tuple[Proposal, float]] = []
        doubts = audit(model, dataset, batch, MOST_SUSPECTS, job)
        columns = doubts[["attribute", "label", "suggestion", "probability"]]
        for row, name, label, suggestion, probability in columns.itertuples():
            # The audit calls the class "class", even beside an attribute of that name.
            name = name if table.spelled(name, label) else table.class_name
            value = table.spelled(name, suggestion)
            doubt = Proposal(table.items[row], name, table.label(row, name), value)
            self._doubts.append((doubt, probability))

    def suspects(self) -> pd.DataFrame:
        """The model's doubts, the gravest first; then corrections that it no longer asks for.

        The index is each suspect's ``id``. After the picture's own columns come its ``row`` and
        ``line``, the ``attribute``, its ``label``, the model's ``suggestion``, the ``probability``
        that the label is right, and your ``decision``.
        """
        return self.suspects_in(self.table())

    def suspects_in(self, table: AuditedTable) -> pd.DataFrame:
        """`suspects`, with the rows of one state of the table."""
        decided, listed = self._decided(table), {}
        corrections = [(each, None) for each in decided.values() if each.value != each.label]
        for proposal, probability in (*self._doubts, *corrections):
            if (rows := table.rows_of(proposal)) and (id := _id(proposal)) not in listed:
                decision = decided[id].value if id in decided else None
                facts = proposal.attribute, proposal.label, proposal.value, probability, decision
                listed[id] = rows[0], int(table.dataset.lines[rows[0]]), *facts
        columns = pd.DataFrame(list(listed.values()), None, ["row", *SUSPECT_COLUMNS], object)
        columns = columns.astype({"row": int, "line": int, "probability": float})
        carried = table.dataset.carried.iloc[columns["row"].to_numpy()]
        suspects = with_carried(carried, dict(columns))
        return suspects.set_index(pd.Index(list(listed), name="id"))

    def decide(self, values: Mapping[str, str | None] | pd.Series) -> None:
        """Keep the right value for each suspect id. That may be the label; None takes it back."""
        self._corrections.propose(list(self._checked(self.table(), values).values()))

    def changes(self, more: Mapping[str, str] | None = None) -> pd.DataFrame:
        """A row for each correction that is decided, or among `more`, in the table's order."""
        table = self.table()
        images = table.dataset.carried.get("image", pd.Series(table.items)).tolist()
        changes = sorted(
            (table.dataset.lines[row], images[row], each.attribute, each.label, each.value)
            for each in self._wanted(table, more)
            for row in table.rows_of(each)
        )
        return pd.DataFrame(changes, columns=["line", "image", "attribute", "label", "correction"])

    def edited(self, more: Mapping[str, str] | None = None) -> EditedTable:
        """A copy of the table with those corrections."""
        table = self.table()
        return table.corrected(self._wanted(table, more))

    def apply(self) -> int:
        """Write the decided corrections into the table, and return how many there were.

        The table as it was is kept beside it, as ``.bak``, or ``.2.bak`` if that is taken.
        """

        def correct(current: CurrentTable) -> Corrected:
            table = self._audited(current)
            proposals = self._wanted(table, None)
            return Corrected(table.corrected(proposals), proposals)

        return self._corrections.apply(correct)

    def take_over(self, values: Mapping[str, str]) -> list[str]:
        """Keep the decisions that a browser stored under version 0.1's ids; return those found."""
        table = self.table()
        images, lines = table.dataset.carried["image"].tolist(), table.dataset.lines.tolist()
        doubted = [(row, each.attribute) for each, _ in self._doubts for row in table.rows_of(each)]
        places = [
            *product(doubted, range(-LINE_DRIFT, LINE_DRIFT + 1)),
            *product(table.labelled_cells(), [0]),
        ]
        proposals = {}
        for (row, name), drift in places:
            label = table.label(row, name)
            id = _hash((str(images[row]), lines[row] + drift, name, label))
            if values.get(id) in table.values[name]:
                proposals[id] = Proposal(table.items[row], name, label, values[id])
        decided = self._decided(table)
        if new := [each for each in proposals.values() if _id(each) not in decided]:
            self._corrections.propose(new)
        return list(proposals)

    def table(self) -> AuditedTable:
        """The table as it is now."""
        if (stamp := stamp_of(self._path)) != self._read[0]:
            self._read = stamp, self._audited(self._reopen())
        return self._read[1]

    def _audited(self, current: CurrentTable) -> AuditedTable:
        dataset = current.dataset(schema=self._model.schema, usual=self._model.record.columns)
        return AuditedTable(current.table, dataset, self._model.classes.names)

    def _decided(self, table: AuditedTable) -> dict[str, Proposal]:
        """By id, the decisions about labels that are still what they were."""
        decided = {}
        for proposal in self._corrections.pending():
            value = table.spelled(proposal.attribute, str(proposal.value))
            if value and (rows := table.rows_of(proposal)):
                label = table.label(rows[0], proposal.attribute)
                spelled = replace(proposal, label=label, value=value)
                decided[_id(spelled)] = spelled
        return decided

    def _checked(
        self, table: AuditedTable, values: Mapping[str, str | None] | pd.Series
    ) -> dict[str, Proposal]:
        known = {_id(each): each for each, _ in self._doubts} | self._decided(table)
        checked = {}
        for id, value in dict(values).items():
            if id not in known or not table.rows_of(known[id]):
                raise UnknownSuspectError("These are not the table's suspects. Load them again.")
            name, value = known[id].attribute, None if pd.isna(value) else value
            spelled = None if value is None else table.spelled(name, text_of(value))
            if value is not None and spelled is None:
                wanted = (
                    f"one of {listing(table.values[name])}" if table.values[name] else "a number"
                )
                raise InputError(f"{name!r} cannot be {value!r}. Give {wanted}.")
            checked[id] = replace(known[id], value=spelled)
        return checked

    def _wanted(self, table: AuditedTable, more: Mapping[str, str] | None) -> list[Proposal]:
        decided = self._decided(table) | self._checked(table, more or {})
        return [each for each in decided.values() if each.value not in (None, each.label)]


def _id(proposal: Proposal) -> str:
    return _hash((proposal.item, proposal.attribute, proposal.label))


def _hash(facts: tuple[object, ...]) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
