"""The labels that are most likely wrong."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from attrilens.core.metrics import best_rows
from attrilens.core.numbers import Numbers
from attrilens.core.numbers_fit import fit_numbers
from attrilens.core.predictor import softmax
from attrilens.core.targets import labelled_rows
from attrilens.core.training import Settings, classify, fit_attributes
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.dataset.texts import fold, numeral, stored_number
from attrilens.model.attention import helpful_attention
from attrilens.model.inputs import trained_on
from attrilens.model.job import Job
from attrilens.model.predictions import rounded, significant, with_carried
from attrilens.model.targets import number_scale, targets_of
from attrilens.storage.contents import ModelContents

UNLIKELY_NUMBER = 0.01


def audit(
    model: ModelContents, dataset: Dataset, batch: Features, top: int | None, job: Job
) -> pd.DataFrame:
    """List labels by how little a model that never saw their rows believes them."""
    own_names = {fold(name): name for name in (*dataset.class_names, *model.classes.names)}
    names, seen = list(own_names.values()), trained_on(model, batch)
    P, chances = np.full(dataset.Y.shape, np.nan), np.full((len(batch), len(names)), np.nan)
    estimates = np.full(dataset.Y.shape, np.nan)
    # Rows that are new to the model take its predictions. Its training rows need a new fit.
    for rows, beliefs_of in (batch.ok & ~seen, _predicted), (seen, _held_out):
        if rows.any() and (believed := beliefs_of(model, dataset, batch, rows, job)):
            P[rows], scores, scored, numbers = believed
            for column, answers in numbers.estimates(P[rows]).items():
                estimates[rows, column] = significant(answers[:, 1], 4)
                P[rows, column] = _chance_of(numbers, P[rows], column, dataset.Y[rows, column])
            places = pd.Index(list(own_names)).get_indexer(pd.Index([*map(fold, scored)]))
            chances[np.ix_(rows, places)] = softmax(scores) if scored else scores
    P[:, model.predictor.attributes.guessed] = np.nan  # A guess is no ground to doubt a label.
    cells = []  # for each column of the table: its name, its values, the labels, the beliefs
    if dataset.class_names:
        cells.append(("class", names, dataset.class_places(names), chances))
    for name, values, given, span in audited_labels(dataset):
        p = P[:, span]
        cells.append((name, values, given, p if len(values) == p.shape[1] else np.c_[1 - p, p]))

    found = []
    for name, values, given, beliefs in cells:
        belief = beliefs[np.arange(len(given)), given]
        beliefs = np.nan_to_num(beliefs)  # A class that was not scored is never suggested.
        rows = np.flatnonzero((given >= 0) & (belief < beliefs.max(1)))
        texts = np.array(values, object)
        own = {"row": rows, "attribute": name, "label": texts[given[rows]]}
        own |= {"suggestion": texts[beliefs[rows].argmax(1)], "probability": rounded(belief[rows])}
        found.append(pd.DataFrame(own))
    for column, name in dataset.schema.numbers.items():
        rows = np.flatnonzero(P[:, column] < UNLIKELY_NUMBER)
        label, suggestion = (numerals(A[rows, column]) for A in (dataset.Y, estimates))
        own = {"row": rows, "attribute": name, "label": label, "suggestion": suggestion}
        found.append(pd.DataFrame(own | {"probability": rounded(P[rows, column])}))
    table = pd.concat(found, ignore_index=True)
    table = table.iloc[best_rows(-table["probability"].to_numpy(), top)]
    rows = table.pop("row").to_numpy()
    own = {"line": dataset.lines[rows]} | {
        str(name): cells.to_numpy() for name, cells in table.items()
    }
    return with_carried(batch.carried.iloc[rows], own).set_index(pd.Index(rows, name="row"))


def audited_labels(dataset: Dataset) -> Iterator[tuple[str, list[str], np.ndarray, slice]]:
    """Each choice and each yes/no column: its name, its values, each row's place among those or -1,
    and its columns of ``Y``.
    """
    for attribute, span in zip(dataset.schema.attributes, dataset.schema.spans, strict=True):
        Y = dataset.Y[:, span]
        if attribute.kind.numeric:
            continue
        if attribute.kind.exclusive:
            given = np.where((Y == 1).any(1), (Y == 1).argmax(1), -1)
            yield attribute.name, list(attribute.values), given, span
            continue
        for j, (name, y) in enumerate(zip(attribute.columns, Y.T, strict=True), span.start):
            yield name, ["no", "yes"], np.select([y == 0, y == 1], [0, 1], -1), slice(j, j + 1)


Beliefs = tuple[np.ndarray, np.ndarray, list[str], Numbers]
"""Some rows' attribute probabilities and class scores, those classes, and the numbers' curves."""


def numerals(labels: np.ndarray) -> np.ndarray:
    """Some numbers as the audit writes them; empty for unknown."""
    return np.array(["" if np.isnan(x) else numeral(stored_number(x)) for x in labels], object)


def _chance_of(numbers: Numbers, P: np.ndarray, column: int, labels: np.ndarray) -> np.ndarray:
    """The probability of a number that is as far from its estimate as its label, or further."""
    labels = labels.astype(float)
    at_least = numbers.chance_from(P, column, labels)
    at_most = 1 - numbers.chance_from(P, column, np.nextafter(labels, np.inf))
    return np.asarray(np.minimum(2 * np.minimum(at_least, at_most), 1))


def _predicted(
    model: ModelContents, dataset: Dataset, batch: Features, rows: np.ndarray, job: Job
) -> Beliefs | None:
    candidates = model.classes.candidates()
    found = model.predictor.predict(batch.take(rows).X.load(), model.classes.new, candidates)
    scores = found.classes[:, candidates]
    return found.probabilities, scores, model.classes.names, model.predictor.numbers


def _held_out(
    model: ModelContents, dataset: Dataset, batch: Features, rows: np.ndarray, job: Job
) -> Beliefs | None:
    """From the default method, fitted to the whole table, without each row's own group."""
    targets, names = targets_of(dataset, batch, None, job)
    if labelled_rows(targets.Y, targets.y).sum() < 2:
        return None
    fit = fit_attributes(
        batch.X.without_probe(),
        targets,
        model.schema.choice_runs,
        Settings(grades=model.schema.grade_runs),
        job.progress,
        head_rows=len(targets),
        picture_hashes=batch.picture_hashes,
    )
    classified = classify(fit)
    if model.predictor.fallback:  # Without its head, it would doubt every label of a small thing.
        attention = helpful_attention(classified, batch.without_head(), job)
        classified = attention.joined if attention else classified
    fit = classified.attributes
    places = np.flatnonzero(batch.ok)[fit.rows]
    P, scores = np.full(dataset.Y.shape, np.nan), np.full((len(batch), len(names)), np.nan)
    P[places] = fit.probabilities
    scores[places[fit.targets.y >= 0]] = classified.class_scores[fit.targets.y >= 0]
    numbers = fit_numbers(number_scale(dataset), dataset.Y[places], fit.probabilities, fit.targets)
    return P[rows], scores[rows], list(names), numbers
