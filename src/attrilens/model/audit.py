"""The labels that are most likely wrong."""

import numpy as np
import pandas as pd

from attrilens.core.recogniser import softmax
from attrilens.core.training import Settings, fit_attributes, fit_classes
from attrilens.data.labels import Labels
from attrilens.model.batch import Batch
from attrilens.model.job import Job
from attrilens.model.predictions import rounded, with_carried
from attrilens.model.search import best_rows
from attrilens.model.state import State, class_places
from attrilens.model.train import choice_runs, targets_of


def audit(model: State, labels: Labels, batch: Batch, top: int | None, job: Job) -> pd.DataFrame:
    """List labels by how little a model that never saw their rows believes them."""
    P, chances, names = _unbiased(model, labels, batch, job)
    cells = []  # for each column of the table: its name, its values, the labels, the beliefs
    if labels.class_names and chances.shape[1]:
        cells.append(("class", names, class_places(labels, names), chances))
    for attribute, span in zip(model.schema.attributes, model.schema.spans, strict=True):
        Y = labels.Y[:, span]
        if attribute.kind == "choice":
            given = np.where((Y == 1).any(1), (Y == 1).argmax(1), -1)
            cells.append((attribute.name, list(attribute.values), given, P[:, span]))
            continue
        for name, y, p in zip(attribute.columns, Y.T, P[:, span].T, strict=True):
            cells.append(
                (name, ["no", "yes"], np.select([y == 0, y == 1], [0, 1], -1), np.c_[1 - p, p])
            )

    found = []
    for name, values, given, beliefs in cells:
        belief = beliefs[np.arange(len(given)), given]
        rows = np.flatnonzero((given >= 0) & (belief < beliefs.max(1)))
        texts = np.array(values, object)
        own = {"row": rows, "attribute": name, "label": texts[given[rows]]}
        own |= {"suggestion": texts[beliefs[rows].argmax(1)], "probability": rounded(belief[rows])}
        found.append(pd.DataFrame(own))
    table = pd.concat(found, ignore_index=True)
    table = table.iloc[best_rows(-table["probability"].to_numpy(), top)]
    rows = table.pop("row").to_numpy()
    own = {"line": labels.lines[rows]} | {
        str(name): cells.to_numpy() for name, cells in table.items()
    }
    return with_carried(batch.carried.iloc[rows], own).set_index(pd.Index(rows, name="row"))


def _unbiased(
    model: State, labels: Labels, batch: Batch, job: Job
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Attribute (n, m) and class (n, c) probabilities that owe nothing to the rows' own labels.

    Rows that are new to the model take its predictions. Its training rows need a new fit.
    """
    if not model.trained_on(batch).any():
        verdict = model.recogniser.judge(batch.X.load(), [*model.added.values()])
        scores = verdict.scores[:, model.candidates()]
        chances = softmax(scores) if model.classes else scores
        return batch.spread(verdict.probabilities), batch.spread(chances), model.classes
    targets, names = targets_of(labels, batch, None, job)
    settings, runs = Settings(), choice_runs(model.schema)
    fit = fit_attributes(batch.X, targets, runs, settings, job.progress, head_rows=len(targets))
    rows = np.flatnonzero(batch.ok)[fit.rows]
    P, chances = np.full(labels.Y.shape, np.nan), np.full((len(batch), len(names)), np.nan)
    P[rows] = fit.probabilities
    if names:
        chances[rows[fit.targets.y >= 0]] = softmax(fit_classes(fit, settings).held_out)
    return P, chances, list(names)
