"""Pictures that are scored once and searched many times."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from attrilens.core.familiar import allowing_boxes
from attrilens.core.metrics import best_rows
from attrilens.core.predictor import TrainedScores, softmax
from attrilens.dataset.features import Features
from attrilens.dataset.kinds import CHOICE
from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import fold
from attrilens.images.picture import Picture
from attrilens.model.batch import Folder, from_pictures
from attrilens.model.finding import described, locate
from attrilens.model.inputs import load_batch, load_pictures
from attrilens.model.job import Job
from attrilens.model.kept_scores import FEWEST_PICTURES, MOST_COLUMNS, kept_scores
from attrilens.model.predictions import decide, rounded, with_carried, with_estimates
from attrilens.model.query import parse_query
from attrilens.storage.contents import ModelContents


@dataclass(frozen=True, eq=False)
class Collection:
    """Rows as a model scored them. Results are indexed by row.

    Attributes
    ----------
    scores : (n, k + 1) what `searched` gives; NaN for a row that could not be read.
    boxed : (n,) which rows are boxes in their pictures.
    proposed : (n,) the classes that a finder gave the rows, as columns of the scores, or -1.
    """

    model: ModelContents
    carried: pd.DataFrame
    scores: np.ndarray
    boxed: np.ndarray
    proposed: np.ndarray | None = None

    @cached_property
    def schema(self) -> Schema:
        return searchable(self.model)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(n, k), for the columns of the `schema`."""
        P, m = np.array(self.scores[:, :-1], order="F"), len(self.model.schema.columns)
        if not self.model.applicable.all():
            flags = ~np.isin(np.arange(m), list(self.schema.numbers))
            P[:, :m][~self.model.applicable[self._winners] & flags] *= 0
        return P

    @cached_property
    def reasons(self) -> np.ndarray:
        """Why each row is unfamiliar, if it is."""
        return allowing_boxes(np.nan_to_num(self.scores[:, -1]), self.boxed)

    @cached_property
    def _winners(self) -> np.ndarray:
        """Each row's class as a column of the scores, or -1."""
        classes = self.scores[:, len(self.model.schema.columns) : -1]
        if not classes.shape[1]:
            return np.full(len(classes), -1)
        winners = np.flatnonzero(self.model.classes.candidates())[classes.argmax(1)]
        if self.proposed is None:
            return np.asarray(winners)
        is_added = winners >= len(self.model.classes.trained)
        return np.where(is_added | (self.proposed < 0), winners, self.proposed)

    @cached_property
    def _decided(self) -> np.ndarray:
        """The attributes and the class (n, k) that `predict` gives each row."""
        attributes, classes = np.hsplit(self.probabilities, [len(self.model.schema.columns)])
        decided = decide(self.model, attributes, self._winners)
        if self.schema.numbers:
            decided = with_estimates(self.model, attributes, decided)
            numbers = list(self.schema.numbers)
            applies = self.model.applicable[:, numbers][self._winners]
            decided[:, numbers] = np.where(applies, decided[:, numbers], np.nan)
        if classes.shape[1]:
            candidates = np.flatnonzero(self.model.classes.candidates())
            decided = np.c_[decided, self._winners[:, None] == candidates]
        return np.asfortranarray(decided)

    def search(
        self,
        query: str,
        top: int | None = None,
        likeness: np.ndarray | None = None,
        anyway: bool = False,
    ) -> pd.DataFrame:
        """The rows that fit `query`, then the others, each by ``score``: the probability of that.

        A row ``fits`` if the query is true of what `predict` says of it. An unfamiliar row fits
        nothing and scores 0, unless `anyway`. ``attrs["fit"]`` counts the rows that fit among all
        ``attrs["rows"]``. With each row's `likeness` to a picture, the score is multiplied by that,
        and the query may be empty.
        """
        unfamiliar = (self.reasons > 0) & (not anyway)
        score = np.ones(len(self.carried)) if likeness is None else likeness.astype(float)
        if likeness is not None and not query.strip():
            rows = best_rows(score, top)
            return self._table(rows, {"score": rounded(score[rows])}, unfamiliar, (), fit=None)

        parsed = parse_query(query, self.schema)
        score = score * parsed.score(self.probabilities, self.model.predictor.numbers.chance_from)
        fits = (parsed.score(self._decided) == 1) & ~unfamiliar & ~np.isnan(score)
        rows = best_rows(score + 2.0 * fits - 2.0 * unfamiliar, top)
        results = {"score": rounded(np.where(unfamiliar, 0, score)[rows]), "fits": fits[rows]}
        return self._table(rows, results, unfamiliar, parsed.columns, fit=int(fits.sum()))

    def _table(
        self,
        rows: np.ndarray,
        results: dict[str, np.ndarray],
        unfamiliar: np.ndarray,
        columns: tuple[int, ...],
        fit: int | None,
    ) -> pd.DataFrame:
        status = np.where(unfamiliar[rows], "unfamiliar", "ok").astype(object)
        shown = with_estimates(self.model, rounded(self.probabilities[rows])) if columns else None
        named = [(self.schema.columns[j], shown[:, j]) for j in columns if shown is not None]
        table = with_carried(self.carried.iloc[rows], results | {"status": status}, named)
        table = table.set_index(pd.Index(rows, name="row"))
        table.attrs.update(fit=fit, rows=len(self.carried))
        return table


def searchable(model: ModelContents) -> Schema:
    """The model's attributes, and its classes as the values of one more."""
    schema, names = model.schema, tuple(model.classes.names)
    if not names or any(fold(attribute.name) == "class" for attribute in schema.attributes):
        return schema
    return Schema((*schema.attributes, Attribute("class", CHOICE, names)))


def searched(model: ModelContents, rows: TrainedScores) -> np.ndarray:
    """The probabilities of the columns of `searchable`, then why each row is unfamiliar."""
    predictor, new, candidates = model.predictor, model.classes.new, model.classes.candidates()
    classes = predictor.score_new(rows, new, candidates).classes
    parts = [rows.probabilities]
    if searchable(model) is not model.schema:
        parts.append(softmax(classes[:, candidates]))
    _, reasons = predictor.judge(rows, new, classes)
    return np.hstack([*parts, reasons[:, None]], dtype=np.float32)


def likeness(rows: TrainedScores, picture: TrainedScores) -> np.ndarray:
    """From 0 to 1 (n,), by the cosine between centred features."""
    return (
        np.asarray(rows.compatibility.directions[1] @ picture.compatibility.directions[1][0] + 1)
        / 2
    )


def collect(
    model: ModelContents,
    inputs: Any,
    images: Folder,
    features: Any,
    job: Job,
    whole: bool,
    x: np.ndarray | None = None,
) -> tuple[Collection, np.ndarray | None]:
    """Score inputs, and give each row's `likeness` to the features `x` (1, d), if there are any.

    If the model has a finder and no input has a box, the rows are the objects that it finds,
    unless the pictures are to stay `whole`. The scores of many pictures are kept for next time.
    """
    score = partial(_scored, model, None if x is None else model.predictor.score_trained(x))
    width, proposed = len(searchable(model).columns), None
    if features is not None:
        batch = load_batch(model, inputs, images, features, job)
    else:
        pictures, carried = load_pictures(model, inputs, images, job)
        boxed = np.array([picture.box is not None for picture in pictures], bool)
        if model.finder and not whole and not boxed.any():
            batch, proposed = _objects_in(model, pictures, carried, job)
        elif x is None and len(pictures) >= FEWEST_PICTURES and width <= MOST_COLUMNS:
            scores = kept_scores(model, score, width + 1, pictures, carried, job)
            return Collection(model, carried.reset_index(drop=True), scores, boxed), None
        else:
            batch = from_pictures(pictures, carried, model.own_backbone(), job)
    P = batch.spread(batch.X.stack(score)) if len(batch) else np.empty((0, width + 2), np.float32)
    collection = Collection(model, batch.carried, P[:, : width + 1], batch.boxed, proposed)
    return collection, None if x is None else P[:, -1]


def _objects_in(
    model: ModelContents, pictures: list[Picture], carried: pd.DataFrame, job: Job
) -> tuple[Features, np.ndarray]:
    """The features of the objects in whole pictures, and the classes that `find` gives them."""
    found = described(model, locate(model, pictures, carried, None, job), job)
    assert found.batch is not None
    assert found.predictions is not None
    job.note(
        f"The rows are the {len(found.objects):,} objects that were found in {len(pictures):,} "
        "pictures. To rank the pictures themselves, add --whole, or whole=True."
    )
    return found.batch, found.predictions.classes


def _scored(model: ModelContents, like: TrainedScores | None, X: np.ndarray) -> np.ndarray:
    P = searched(model, rows := model.predictor.score_trained(X))
    return P if like is None else np.c_[P, likeness(rows, like)]
