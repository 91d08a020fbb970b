"""Taking a table into its record. Whatever the user has changed in it becomes events."""

import time
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from attrilens.core.progress import Progress
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.events import Annotations, Draw
from attrilens.dataset.history import Cells
from attrilens.dataset.record import DRAWN, NOT_DRAWN, Record
from attrilens.dataset.schema import Schema
from attrilens.dataset.texts import fold
from attrilens.io.tables import marks
from attrilens.io.tables.declared import Declared
from attrilens.io.tables.labels import read_dataset
from attrilens.io.tables.stamps import read_stamps
from attrilens.io.tables.table import Table
from attrilens.sync.cells import Changes, name_in, place_in, read_changes, replaced_values
from attrilens.sync.columns import as_written, follow_renamed_columns, match_columns
from attrilens.sync.edits import Edits, TableSays
from attrilens.sync.guesses import adopt_guesses
from attrilens.sync.rows import match_rows, stamped_items
from attrilens.sync.schemas import adopt_schema
from attrilens.sync.view import Outdated, Sources, View
from attrilens.sync.writer import facts_of


@dataclass(frozen=True)
class MergeOptions:
    """Who edited the table, and how.

    Attributes
    ----------
    opening : whether labelling is being started, so that empty columns are attributes to ask about.
    correcting : whether the edits answer a model's doubts.
    """

    sources: Sources
    progress: Progress
    labeller: str = ""
    opening: bool = False
    correcting: bool = False


def merge(
    record: Record, table: Table, declared: Declared, options: MergeOptions
) -> tuple[View, Outdated]:
    """Record how `table` and its schema differ from the revision that they were written at.

    Returns where the record is in the table, and what of it the table lacks.
    """
    return _Merge(record, table, declared, options).run()


class _Merge:
    def __init__(
        self, record: Record, table: Table, declared: Declared, options: MergeOptions
    ) -> None:
        self._record, self._whole, self._declared = record, table, declared
        self._options, self._note = options, options.progress.note
        self._first = not record.items
        # At first, an empty row may stand for a row of features. After that it has a stamp.
        self._table = table if self._first else table.records()
        self._stamps = read_stamps(self._table)
        items, revisions = stamped_items(record, self._stamps, len(self._table))
        self._base = int(revisions.max(initial=0))
        self._renamed = follow_renamed_columns(
            record, self._table, items, revisions, declared.ignored, options.progress
        )

    def run(self) -> tuple[View, Outdated]:
        record, options = self._record, self._options
        adopt_schema(record, self._declared)
        self._read()
        if guessed := adopt_guesses(
            record, self._table, self._dataset, self._columns, options.opening, options.progress
        ):
            self._renamed |= guessed
            self._read()
        if len(self._dataset.lines) != len(self._table):
            self._table = self._table.take(np.searchsorted(self._table.lines, self._dataset.lines))
            self._stamps = read_stamps(self._table)
        found = marks.found_rows(self._table)
        self._rows = match_rows(
            record, self._dataset, self._stamps, self._base, options.progress, found
        )
        if self._first and self._stamps and self._stamps.follows_folder:
            record.add("follow", follows_folder=True)
        self._drop_deleted_columns()

        changes = self._changes()
        if not options.correcting and self._follow_replaced_values(changes):
            self._read()
            changes = self._changes()
        outdated = self._take_edits(changes)
        rows = self._rows
        view = View(
            self._whole, self._dataset, rows.items, rows.names, rows.revisions, self._columns
        )
        behind = outdated.rows | self._wrongly_stamped(view)
        return view, replace(outdated, rows=np.flatnonzero(behind))

    def _read(self) -> None:
        """Read the table under its own names, with the model's cells and the dropped columns."""
        record, table, declared = self._record, self._table, self._declared
        self._columns = match_columns(record, table, self._base, self._renamed)
        attributes, classes, roles = [], None, dict(declared.columns)
        if record.class_definition:
            roles.pop("class", None)
        for id, columns in self._columns.items():
            name = name_in(table, record.definitions[id], columns)
            attribute = as_written(record, id, name, self._base)[0]
            if record.definitions[id].kind == "class":
                classes, roles["class"] = attribute, name
            else:
                attributes.append(attribute)
        tracked = {fold(table.columns[p].name) for c in self._columns.values() for p in c.values()}
        declared = replace(
            declared,
            schema=Schema(tuple(attributes)),
            classes=classes,
            ignored=tuple(name for name in declared.ignored if fold(name) not in tracked),
            columns=roles,
            strict=self._first and not self._stamps,
        )
        sources = self._options.sources
        rows = len(sources.features.rows) if sources.features and self._first else None
        self._dataset: Dataset = read_dataset(
            table, declared=declared, n_rows=rows, with_model_cells=True, **sources.options()
        )

    def _drop_deleted_columns(self) -> None:
        record, dropped = self._record, []
        for id, was in record.definitions_at(self._base).items():
            if was.asked and record.definitions[id].asked and id not in self._columns:
                dropped.append(structs.replace(record.definitions[id], asked=False))
                self._note(
                    f"Column {was.name!r} was deleted from {self._table.name}, so it is no longer "
                    "asked about or learned. Add the attribute again to get its answers back."
                )
        if dropped:
            record.add("edit", definitions=dropped)

    def _changes(self) -> dict[int, tuple[Cells, Changes]]:
        """For each attribute, what its cells were loaded with, and how they have changed."""
        record, rows, found = self._record, self._rows, {}
        # Without a base, a row is compared with what stands now.
        revisions = np.full(len(record.items), record.revision)
        revisions[rows.items] = np.where(rows.revisions > 0, rows.revisions, record.revision)
        for id, columns in self._columns.items():
            loaded = record.histories[id].until(revisions)[rows.items]
            changes = read_changes(
                record, id, self._table, self._dataset, columns, loaded, self._base
            )
            found[id] = loaded, changes
        return found

    def _follow_replaced_values(self, changes: dict[int, tuple[Cells, Changes]]) -> bool:
        record, changed = self._record, []
        for id, was in record.definitions_at(self._base).items():
            definition = record.definitions[id]
            replaced = (
                replaced_values(definition, changes[id][1], was.scope) if id in changes else {}
            )
            for value, name in replaced.items():
                old = definition.value_name(value)
                self._note(f"The value {old!r} of {definition.name!r} is now {name!r}.")
                definition = definition.with_value_renamed(value, name)
            if replaced:
                changed.append(definition)
        if changed:
            record.add("edit", definitions=changed)
        return bool(changed)

    def _take_edits(self, changes: dict[int, tuple[Cells, Changes]]) -> Outdated:
        """Record the edits. The result's `rows` are a mask."""
        record, options, now = self._record, self._options, time.time()
        model_cells, checked = marks.model_cells(self._table), marks.checked_rows(self._table)
        annotations: list[Annotations] = []
        draws: list[Draw] = []
        cells, behind, overruling = {}, np.zeros(len(self._table), bool), 0
        lost = self._lacking_answers()
        for id, (loaded, own_changes) in changes.items():
            says = self._table_says(id, model_cells, checked)
            edits = Edits(record, id, self._rows, loaded, own_changes, says, self._base)
            if edits.taken.any():
                annotations += edits.annotations(options.labeller, now, options.correcting)
                draws += edits.draws()
            cells[id], behind = np.flatnonzero(edits.outdated), behind | edits.behind
            lost, overruling = lost + edits.lost.sum(), overruling + edits.overruling.sum()
        if annotations:
            base = record.id_of(self._base)
            record.add("edit", base=base, annotations=annotations, draws=draws)
            self._draw_unaided_labels({group.attribute for group in annotations})
        if lost:
            self._note(
                f"{self._table.name} lacked your last {lost:,} answers, so they were put back from "
                "its log. If a spreadsheet has it open, load it again there."
            )
        if overruling:
            self._note(
                f"{overruling:,} cells that were edited in {self._table.name} had been answered "
                "otherwise since it was loaded. The edits stand, and the log keeps both."
            )
        return Outdated(cells, behind)

    def _lacking_answers(self) -> int:
        """How many of people's answers have no cell, for want of a row or a column."""
        record, count = self._record, 0
        listed = np.array([item.listed for item in record.items])
        rowless = listed.copy()
        rowless[self._rows.items] = False
        for id, definition in record.definitions.items():
            if definition.asked:
                without_cell = rowless if id in self._columns else listed
                count += int((record.standing(id).by_person & without_cell).sum())
        return count

    def _table_says(self, id: int, model_cells: marks.ModelCells, checked: np.ndarray) -> TableSays:
        record, dataset, rows, columns = self._record, self._dataset, self._rows, self._columns[id]
        nowhere = np.zeros(len(self._table), bool)

        def in_any_column(masks: dict[int, np.ndarray]) -> np.ndarray:
            return np.any([masks.get(position, nowhere) for position in columns.values()], axis=0)

        definition = record.definitions[id]
        place = place_in(dataset, name_in(self._table, definition, columns), definition)
        reviewed = in_any_column(model_cells.reviewed)
        sampled = ~nowhere if dataset.validation is None else dataset.validation[:, place]
        new_column = id not in record.definitions_at(self._base) and not record.histories[id]
        if self._base and self._stamps:
            # Labels that join with a typed row or column came with the table, as the first did.
            sampled = np.where((self._stamps.items < 0) | new_column, ~reviewed, sampled)
        numbered = nowhere if dataset.order is None or self._base else ~np.isnan(dataset.order)
        return TableSays(
            by_model=in_any_column(model_cells.unchanged),
            reviewed=reviewed,
            checked=checked,
            imported=rows.new | rows.foreign | new_column,
            sampled=sampled,
            numbered=numbered,
        )

    def _draw_unaided_labels(self, attributes: set[int]) -> None:
        """Typed labels count as having come with the table, until a model or a draw has had a say
        in which rows get them. After that, those of a batch that is labelled whole still do.
        """
        record, items, draws = self._record, self._rows.items, []
        batches = np.array([item.batch for item in record.items])[items]
        for id in sorted(attributes):
            eligible, past = record.standing(id).eligible[items], record.histories[id].all
            strata = record.strata(id)[items]
            if (
                record.picked
                or (strata == DRAWN).any()
                or ((past.codes > 0) & ~past.eligible).any()
            ):
                eligible = ~np.isin(batches, batches[~eligible])
            if (undrawn := eligible & (strata == NOT_DRAWN)).any():
                draws.append(Draw(id, "came with the table", items[undrawn].tolist()))
        if draws:
            record.add("draw", draws=draws)

    def _wrongly_stamped(self, view: View) -> np.ndarray:
        if (stamps := self._stamps) is None:
            return np.ones(len(view.items), bool)
        facts = facts_of(self._record, list(view.columns), view.items)
        return np.asarray((stamps.items != view.items) | (stamps.facts != facts))
