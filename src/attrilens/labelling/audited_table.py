"""A table's labels as a review has them: a text for the class, each choice and each yes/no."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from attrilens.dataset.dataset import Dataset
from attrilens.dataset.events import Proposal
from attrilens.dataset.texts import key_of, number_of
from attrilens.io.tables.editing import Edit, EditedTable
from attrilens.io.tables.spelling import Spelling
from attrilens.io.tables.table import Table
from attrilens.model.audit import audited_labels, numerals
from attrilens.sync.corrections import CLASS_BESIDE


class AuditedTable:
    """A whole `table`, which was read as `dataset` for a model with some `classes`.

    Attributes
    ----------
    items : what proposals call each row.
    class_name : what they call the class.
    values : what each attribute, or the class, can be; for a number, nothing is listed.
    """

    def __init__(self, table: Table, dataset: Dataset, classes: Sequence[str]) -> None:
        self.table, self.dataset = table, dataset
        places = range(len(dataset.y)) if dataset.feature_rows is None else dataset.feature_rows
        pairs = zip(dataset.item_names, places, strict=True)
        self.items = [name or f"row {place}" for name, place in pairs]
        self._rows = defaultdict(list)
        for row, item in enumerate(self.items):
            self._rows[item].append(row)

        taken = any(attribute.name == "class" for attribute in dataset.schema.attributes)
        self.class_name = CLASS_BESIDE if taken else "class"
        names = sorted({key_of(name): name for name in (*classes, *dataset.class_names)}.values())
        self.values = {self.class_name: names}
        self._given = {self.class_name: dataset.class_places(names)}
        for name, values, given, _ in audited_labels(dataset):
            self.values[name], self._given[name] = values, given
        self._numbers = {name: dataset.Y[:, j] for j, name in dataset.schema.numbers.items()}
        self.values |= {name: [] for name in self._numbers}

    def label(self, row: int, attribute: str) -> str:
        """Empty if the row has none."""
        if attribute in self._numbers:
            return str(numerals(self._numbers[attribute][[row]])[0])
        place = self._given[attribute][row]
        return self.values[attribute][place] if place >= 0 else ""

    def labelled_cells(self) -> list[tuple[int, str]]:
        """Each row and attribute that has a label."""
        return [
            (row, attribute)
            for attribute, given in self._given.items()
            for row in np.flatnonzero(given >= 0).tolist()
        ]

    def spelled(self, attribute: str, value: str) -> str | None:
        """The one of an attribute's `values` that is meant, if any."""
        if attribute in self._numbers:
            return str(numerals(np.array([number_of(value)]))[0]) or None
        values = self.values.get(attribute, ())
        return next((each for each in values if key_of(each) == key_of(value)), None)

    def rows_of(self, proposal: Proposal) -> list[int]:
        """The rows that still have the label which a proposal is about."""
        if (label := self.spelled(proposal.attribute, proposal.label)) is None:
            return []
        rows = self._rows.get(proposal.item, ())
        return [row for row in rows if self.label(row, proposal.attribute) == label]

    def corrected(self, proposals: Sequence[Proposal]) -> EditedTable:
        """The table with some proposals carried out, each in its column's own spelling."""
        dataset, table = self.dataset, self.table
        spelling, Y, edits = Spelling(table, dataset), dataset.Y.copy(), []
        for proposal in proposals:
            rows = self.rows_of(proposal)
            if part := dataset.schema.part(proposal.attribute):
                attribute, span = part
                Y[rows, span] = attribute.encode([proposal.value])
            else:
                texts = spelling.class_texts([str(proposal.value)] * len(rows))
                edits.append(Edit(dataset.class_origin, dataset.lines[rows], texts))

        places, changed = np.searchsorted(table.lines, dataset.lines), np.abs(Y - dataset.Y) > 0
        for attribute in dataset.schema.attributes:
            for column in spelling.parts(attribute):
                if rows := np.flatnonzero(changed[:, column.span].any(axis=1)).tolist():
                    present = (
                        Y[:, column.span] if attribute.kind.numeric else Y[:, column.span] == 1
                    )
                    cells = [spelling.retagged(column, places[row], present[row]) for row in rows]
                    edits.append(
                        Edit(column.position, dataset.lines[rows], np.array(cells, object))
                    )
        return EditedTable(table, edits)
