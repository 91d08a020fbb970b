"""Pictures that are scored once and searched many times."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.metrics import best_rows
from attrilens.core.predictor import TrainedScores, softmax
from attrilens.dataset.kinds import CHOICE
from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import fold
from attrilens.model.batch import Batch, Folder, from_pictures
from attrilens.model.inputs import load_batch, load_pictures
from attrilens.model.job import Job
from attrilens.model.kept_scores import FEWEST_PICTURES, MOST_COLUMNS, kept_scores
from attrilens.model.predictions import rounded, with_carried
from attrilens.model.query import parse_query
from attrilens.storage.contents import ModelContents


@dataclass(frozen=True, eq=False)
class Collection:
    """Rows with the `probabilities` (n, m) of a schema's columns. Results are indexed by row."""

    schema: Schema
    carried: pd.DataFrame
    probabilities: np.ndarray

    @cached_property
    def _by_column(self) -> np.ndarray:
        return np.asfortranarray(self.probabilities)

    def search(
        self, query: str, top: int | None = None, likeness: np.ndarray | None = None
    ) -> pd.DataFrame:
        """The rows by their ``score``, the probability that they fit `query`, the best first.

        ``attrs["fit"]`` counts those over 0.5 among all ``attrs["rows"]``. With each row's
        `likeness` to a picture, the score is multiplied by that, and the query may be empty.
        """
        score, columns = np.ones(len(self.carried)), tuple[int, ...]()
        if likeness is None or query.strip():
            parsed = parse_query(query, self.schema)
            score, columns = parsed.score(self._by_column), parsed.columns
        counts = {"fit": int((score > 0.5).sum()) if columns else None, "rows": len(score)}
        score = score if likeness is None else score * likeness
        rows = best_rows(score, top)
        named = [(self.schema.columns[j], rounded(self._by_column[rows, j])) for j in columns]
        table = with_carried(self.carried.iloc[rows], {"score": rounded(score[rows])}, named)
        table = table.set_index(pd.Index(rows, name="row"))
        table.attrs.update(counts)
        return table


def searchable(model: ModelContents) -> Schema:
    """The model's attributes, and its classes as the values of one more."""
    schema, names = model.schema, tuple(model.classes.names)
    if not names or any(fold(attribute.name) == "class" for attribute in schema.attributes):
        return schema
    return Schema((*schema.attributes, Attribute("class", CHOICE, names)))


def searched(model: ModelContents, rows: TrainedScores) -> np.ndarray:
    """The probabilities of the columns of `searchable`."""
    parts = [rows.probabilities]
    if searchable(model) is not model.schema:
        candidates = model.classes.candidates()
        scores = model.predictor.score_new(rows, model.classes.new, candidates).classes
        parts.append(softmax(scores[:, candidates]))
    return np.hstack(parts, dtype=np.float32)


def likeness(rows: TrainedScores, picture: TrainedScores) -> np.ndarray:
    """From 0 to 1 (n,), by the cosine between centred features."""
    return (
        np.asarray(rows.compatibility.directions[1] @ picture.compatibility.directions[1][0] + 1)
        / 2
    )


def collect(
    model: ModelContents, inputs: Any, images: Folder, features: Any, job: Job
) -> Collection:
    """Score inputs. The scores of many pictures are kept for the next time."""
    schema, score = searchable(model), partial(_scored, model, None)
    if features is not None:
        batch = load_batch(model, inputs, images, features, job)
    else:
        pictures, carried = load_pictures(model, inputs, images, job)
        if len(pictures) >= FEWEST_PICTURES and (width := len(schema.columns)) <= MOST_COLUMNS:
            P = kept_scores(model, score, width, pictures, carried, job)
            return Collection(schema, carried.reset_index(drop=True), P)
        batch = from_pictures(pictures, carried, model.own_backbone(), job)
    return Collection(schema, batch.carried, batch.spread(batch.X.stack(score)))


def collect_like(
    model: ModelContents, batch: Batch, x: np.ndarray
) -> tuple[Collection, np.ndarray]:
    """A batch's collection, and each row's `likeness` to the features `x` (1, d)."""
    P = batch.spread(batch.X.stack(partial(_scored, model, model.predictor.score_trained(x))))
    return Collection(searchable(model), batch.carried, P[:, :-1]), P[:, -1]


def _scored(model: ModelContents, like: TrainedScores | None, X: np.ndarray) -> np.ndarray:
    P = searched(model, rows := model.predictor.score_trained(X))
    return P if like is None else np.c_[P, likeness(rows, like)]
