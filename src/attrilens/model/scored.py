"""A model's predictions beside a table's labels."""

import numpy as np

from attrilens.dataset.dataset import Dataset
from attrilens.dataset.schema import Names
from attrilens.errors import listing
from attrilens.model.predictions import Predictions
from attrilens.scoring.metrics import ScoredRows, with_numbers
from attrilens.storage.contents import ModelContents

ONE_CLASS = "There is only one class to choose, so there is no class accuracy."


def beside_labels(
    model: ModelContents,
    dataset: Dataset,
    predictions: Predictions,
    scored: np.ndarray,
    classes: Names = None,
) -> tuple[ScoredRows, list[str]]:
    """The rows, with labels only where `scored` (n,) is true; and notes on what is left out."""
    notes, candidates = [], model.classes.candidates(classes)
    names = zip(model.classes.columns, candidates, strict=True)
    y = dataset.class_places(name if competes else None for name, competes in names)
    if candidates.any() and (strays := (y < 0) & (dataset.y >= 0)).any():
        absent = (dataset.class_names[c] for c in np.unique(dataset.y[strays]))
        notes.append(
            f"Class accuracy leaves out {strays.sum():,} rows whose class is not among the "
            f"candidates: {listing(absent)}."
        )
    Y = dataset.Y
    if model.record.per_class_attributes and np.isnan(Y).all():
        new = (item.signature for item in model.classes.new)
        Y = np.vstack([model.predictor.signatures, *new, np.full(Y.shape[1], np.nan)])[y]
    Y, y = np.where(scored[:, None], Y, np.nan), np.where(scored, y, -1)
    if candidates.sum() == 1 and (y >= 0).any():
        notes.append(ONE_CLASS)
        y = np.full(len(y), -1)
    rows = ScoredRows(
        schema=model.schema,
        varies=model.predictor.attributes.varies,
        Y=Y,
        P=predictions.probabilities,
        decided=predictions.decided,
        y=y,
        predicted=predictions.classes,
        groups=np.arange(len(y)) if dataset.groups is None else dataset.groups,
        weight=np.ones(len(y)),
        seen=len(model.classes.trained) if model.classes.added else None,
        unfamiliar=predictions.unfamiliar,
    )
    return with_numbers(rows, Y, model.predictor.numbers.estimates(rows.P)), notes
