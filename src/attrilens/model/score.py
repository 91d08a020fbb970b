"""Anyone's table of predictions, measured like a model's."""

import numpy as np
import pandas as pd

from attrilens.core.progress import Callback, silent
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.kinds import TAGS
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import NO, YES, fold, key_of, text_of
from attrilens.errors import InputError, listing
from attrilens.io.paths import last_part
from attrilens.io.tables.cells import Column
from attrilens.io.tables.declared import SchemaSource
from attrilens.io.tables.measurements import measurements
from attrilens.io.tables.table import Source, Table, read_table
from attrilens.model.batch import Folder, folder
from attrilens.model.job import start
from attrilens.report.evaluation import Evaluation
from attrilens.report.results import Results
from attrilens.scoring.metrics import ScoredRows, measure, with_numbers
from attrilens.scoring.trust import FEW_IN_TRAINING
from attrilens.sync.current import open_current
from attrilens.sync.view import Sources


def score(
    predictions: Source,
    table: Source,
    images: Folder = None,
    *,
    schema: SchemaSource = None,
    progress: Callback | None = None,
) -> Evaluation:
    """Measure `predictions` on the known cells of a labelled `table`.

    Parameters
    ----------
    predictions : path or DataFrame
        A column for each attribute: probabilities under ``name`` or ``name=value``, or answers
        under ``name``; and perhaps a ``class``. A number's interval is under ``name_low`` and
        ``name_high``. Rows are matched by the image, box and id columns
        that both tables have, or else by position. Yes is a probability over 0.5.
    images : path, optional
        Where the pictures are, for the report to show them.

    Examples
    --------
    >>> truth = pd.DataFrame({"furry": ["yes", "no"] * 3})
    >>> score(pd.DataFrame({"furry": [0.9, 0.2, 0.8, 0.4, 0.3, 0.1]}), truth)["mean_auc"] < 1
    True
    """
    said = read_table(predictions).records()
    sources = Sources(folder(images), pictures=bool(images))
    current = open_current(table, sources, silent, "evaluation")
    dataset = current.dataset(schema, part="evaluation", by_name=False)
    places, columns = _matched(said, dataset), {fold(own.name): own for own in said.columns}
    P = np.hstack(
        [np.empty((len(said), 0)), *(_chances(said, columns, a) for a in dataset.schema.attributes)]
    )
    P, found = np.r_[P, np.full((1, P.shape[1]), np.nan)][places], places >= 0
    decided, Y = P > 0.5, np.where(np.isnan(P), np.nan, dataset.Y)
    for span in dataset.schema.choices:
        decided[:, span] = P[:, span].argmax(1)[:, None] == range(span.stop - span.start)
    for attribute, span in zip(dataset.schema.attributes, dataset.schema.spans, strict=True):
        # The answer that was given need not be the likeliest value: a grade's is the median.
        if attribute.kind.exclusive and (answers := columns.get(fold(attribute.name))):
            named = _chances(said, {fold(attribute.name): answers}, attribute)[places] == 1
            decided[named.any(1) & found, span] = named[named.any(1) & found]
    names, y, predicted = list(dataset.class_names), np.full(len(P), -1), np.full(len(P), -1)
    if names and (
        own := columns.get("class") or columns.get(fold(dataset.columns.get("class", "")))
    ):
        numbers = {key_of(name): number for number, name in enumerate(names)}
        codes = np.array([numbers.get(key_of(text), len(names)) for text in own.texts])[own.codes]
        y, predicted = np.where(found, dataset.y, -1), np.where(found, codes[places], -1)
        names += ["(another class, or none)"] * bool((predicted == len(names)).any())
    estimates = {
        column: np.r_[_estimates(said, columns, name), np.full((1, 3), np.nan)][places]
        for column, name in dataset.schema.numbers.items()
    }
    if np.isnan(Y).all() and (y < 0).all():
        wanted = listing([*dataset.schema.columns, *["class"] * bool(names)])
        raise InputError(
            f"{said.name} predicts nothing that {dataset.name} has labels for: {wanted}."
        )
    notes = list(dataset.notes)
    if lacking := int((np.isnan(P) & ~np.isnan(dataset.Y))[found].sum()):
        notes.append(f"{lacking:,} labelled cells have no prediction, and are left out.")
    if not found.all():
        notes.append(
            f"{(~found).sum():,} rows of {dataset.name} have no prediction, and are left out."
        )
    with start(progress) as job:
        job.note(*notes)
    groups = np.arange(len(y)) if dataset.groups is None else dataset.groups
    P, everywhere = np.nan_to_num(P), np.ones(P.shape[1], bool)
    rows = ScoredRows(
        dataset.schema, everywhere, Y, P, decided, y, predicted, groups, np.ones(len(y))
    )
    rows = with_numbers(rows, Y, estimates)
    shown = np.c_[P, np.zeros(len(P))]
    return Evaluation(
        Results(
            rows,
            measure(rows),
            dataset.name,
            said.name,
            "unknown",
            notes,
            dict.fromkeys(np.flatnonzero(~found).tolist(), "no prediction"),
            dataset.carried,
            dataset.lines,
            dataset.pictures if images else None,
            None,
            np.array(names, object),
            {name: P[predicted == c].mean(0) for c, name in enumerate(names) if c in predicted},
            [(FEW_IN_TRAINING, FEW_IN_TRAINING)] * P.shape[1],  # No verdict can blame training.
            ~everywhere,
            shown.__getitem__,
            None,
            None,
        )
    )


def _matched(said: Table, dataset: Dataset) -> np.ndarray:
    """Each labelled row's place among the predictions, or -1."""
    names = {fold(own.name): own for own in said.columns}
    if image := names.get(fold(dataset.columns.get("image", ""))):
        names.setdefault("image", image)
    if not (shared := [name for name in dataset.carried if fold(str(name)) in names]):
        if len(said) != len(dataset.y):
            raise InputError(
                f"{said.name} has {len(said):,} rows and {dataset.name} has {len(dataset.y):,}, "
                "and they share no image column to be matched by."
            )
        return np.arange(len(said))

    def keys(columns: list[np.ndarray]) -> pd.MultiIndex:
        frame = pd.DataFrame(
            {i: [key_of(text_of(c)) for c in own] for i, own in enumerate(columns)}
        )
        return pd.MultiIndex.from_frame(frame.assign(turn=frame.groupby(list(frame)).cumcount()))

    theirs = [np.array((own := names[fold(str(name))]).texts, object)[own.codes] for name in shared]
    ours = [dataset.carried[name].to_numpy() for name in shared]
    places = keys(theirs).get_indexer(keys(ours))
    if (places < 0).all() and shared[0] == "image":
        # The names may start from different folders. A file's own name will do, if no other has it.
        short = [np.array(list(map(last_part, own[0]))) for own in (theirs, ours)]
        if [len(set(own)) for own in short] == [len(set(own[0])) for own in (theirs, ours)]:
            places = keys([short[0], *theirs[1:]]).get_indexer(keys([short[1], *ours[1:]]))
    if (places < 0).all():
        raise InputError(
            f"No row of {said.name} has the {listing(shared)} of one in {dataset.name}."
        )
    return np.asarray(places)


def _chances(said: Table, columns: dict[str, Column], attribute: Attribute) -> np.ndarray:
    """Probabilities (n, the attribute's columns), with NaN where nothing is said."""
    if attribute.kind.numeric:  # Its estimates are scored apart.
        return 0 * _estimates(said, columns, attribute.name)[:, [1]]
    each = [columns.get(fold(name)) for name in attribute.columns]
    if any(each):
        P = np.column_stack([_numbers(said, c) if c else np.zeros(len(said)) for c in each])
        return np.where(np.isnan(P).any(1, keepdims=True), np.nan, P)
    if (own := columns.get(fold(attribute.name))) is None:
        return np.full((len(said), len(each)), np.nan)
    several = attribute.kind == TAGS
    named = [{key_of(t) for t in (text.split(",") if several else [text])} for text in own.texts]
    P = np.array([[key_of(value) in keys for value in attribute.values] for keys in named], float)
    return np.asarray(np.where(own.known[:, None] | several, P, np.nan)[own.codes])


def _estimates(said: Table, columns: dict[str, Column], name: str) -> np.ndarray:
    """A number's low end, estimate and high end (n, 3), with NaN where nothing is said."""
    answers = np.full((len(said), 3), np.nan)
    for place, suffix in enumerate(("_low", "", "_high")):
        if column := columns.get(fold(name + suffix)):
            answers[:, place] = measurements(said, column, column.known)[column.codes]
    return answers


def _numbers(said: Table, column: Column) -> np.ndarray:
    numbers = pd.to_numeric(pd.Series(column.texts).str.replace(",", "."), errors="coerce")
    values = np.select([column.among(YES), column.among(NO)], [1.0, 0.0], numbers)
    if (odd := column.known & ~((values >= 0) & (values <= 1))).any():
        raise InputError(
            f"{column.name!r} of {said.name} holds {column.texts[odd.argmax()]!r}. Give "
            "probabilities from 0 to 1, or yes and no. A sigmoid turns scores into those."
        )
    return np.asarray(np.where(column.known, values, np.nan)[column.codes])
