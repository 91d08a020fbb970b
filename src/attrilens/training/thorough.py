"""Thorough training: more pixels, a second view, and attention heads over the patches."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from attrilens.core.attention import views as second_view
from attrilens.core.attention.head import stacked
from attrilens.core.attention.join import join
from attrilens.core.attention.training import (
    BATCH,
    Schedule,
    Tokens,
    first_head,
    head_labels,
    predict_head,
    train_head,
)
from attrilens.core.blocks.rows import Rows
from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.folds import assign_folds
from attrilens.core.kernel.fit import fit_latent, usual_kernel
from attrilens.core.progress import silent
from attrilens.core.targets import labelled_rows
from attrilens.core.training import Classified
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.features import Features
from attrilens.errors import InputError
from attrilens.images.backbones.dinov2 import Dinov2
from attrilens.images.backbones.thorough import Thorough, View, seen
from attrilens.images.decode import Crop, square_crops, upright_size
from attrilens.images.sources import read_source
from attrilens.images.thorough_tokens import ThoroughTokens
from attrilens.images.token_store import STEPS, token_store
from attrilens.model.job import Job
from attrilens.model.targets import targets_of
from attrilens.storage.contents import ModelContents

FEWEST_ROWS, MOST_ROWS, MOST_OUTPUTS = 50, 30_000, 1000
VIEW_ROWS = 400
# A head is trained without each of as many folds as this many passes over a picture allow.
FOLDS, PASSES = 6, 95_000
EPOCHS, FEWEST_STEPS = 18, 150
# These were chosen on held-out training rows of WBCAtt and a-Pascal.
SCHEDULE = Schedule(hidden=256, rate=2e-3, decay=0.1, dropout=0.2, patch_share=0.5, parts=4)
WORTH_IT_FROM_GAIN, WORTH_IT_FROM_ROWS, SECONDS_A_ROW = 0.1, 5000, 0.04


@dataclass(frozen=True)
class AttentionProbe:
    """A `batch` with the features of a thorough `backbone` that has no head yet, and its tokens."""

    batch: Features
    backbone: Thorough
    tokens: ThoroughTokens

    def with_heads(self, fit: Classified, job: Job) -> tuple[Classified, Thorough]:
        """Train the heads, each without one fold, and join them with `fit` on those folds."""
        held, tokens = fit.attributes, self._tokens()
        T, weight = head_labels(held)
        folds = assign_folds(held.targets.groups, FOLDS, held.targets.y)
        size = len(T) * (1 - 1 / FOLDS)
        epochs = max(min(EPOCHS, round(PASSES / size)), math.ceil(FEWEST_STEPS * BATCH / size))
        count = int(np.clip(PASSES // (epochs * size), 1, folds.max() + 1))
        logits, heads = np.zeros_like(T), []
        for fold in range(count):
            inside = folds != fold
            facts = zlib.crc32(b"".join(a.tobytes() for a in (T, weight, inside, held.rows)))
            name, store = f"{facts}-{'-'.join(self.backbone.views)}", self.tokens.store
            point = store.checkpoint(name, first_head(tokens, T[inside], fold, SCHEDULE))
            known = held.rows[inside], np.nan_to_num(T[inside]), weight[inside]
            for reached in train_head(tokens, *known, epochs, point, SCHEDULE):
                store.keep_checkpoint(name, reached, job.progress)
                job.progress(
                    "Training the attention head", fold * epochs + reached.epochs, count * epochs
                )
            logits[~inside] = predict_head(tokens, held.rows[~inside], point.head)
            heads.append(tokens.absorbed(point.head, STEPS))
        places = np.flatnonzero(folds < count)
        return join(fit, places, logits[places]), self.backbone.changed(
            outputs=T.shape[1], arrays=stacked(heads)
        )

    def _tokens(self) -> Tokens:
        def read(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
            return self.tokens.tokens(rows, [views[place] for place in places])

        views, count = self.backbone.views, len(self.batch.X)
        rows = np.arange(0, count, 1 + count // 100)
        sample = read(rows, 0 * rows).astype(np.float32)
        return Tokens(
            read, len(views), sample.shape[1], sample.mean((0, 1)), sample.std((0, 1)) + 1
        )


@contextmanager
def attention_probe(dataset: Dataset, batch: Features, job: Job) -> Iterator[AttentionProbe]:
    """Embed a batch's pictures again, at 224 px. The tokens stay on disk until the work is done."""
    assert batch.backbone and batch.pictures and batch.digests is not None
    backbone, rows = Thorough.of(batch.backbone), np.flatnonzero(batch.ok)
    pictures = [batch.pictures[row] for row in rows]
    facts = backbone.recipe, backbone.key, [picture.box for picture in pictures]
    with token_store(repr(facts).encode() + batch.digests[rows].tobytes()) as store:
        tokens = ThoroughTokens(store, pictures, backbone)
        views = _views(dataset, batch, job)
        X = np.mean([tokens.features(view, job.progress) for view in views], axis=0)
        embedded = Rows.of(batch.spread(X), layout=backbone.layout.with_probe(0))
        yield AttentionProbe(replace(batch, rows=embedded), backbone.changed(views=views), tokens)


def refuse_unfit_for_heads(dataset: Dataset) -> None:
    rows = int(labelled_rows(dataset.Y, dataset.y).sum())
    if not FEWEST_ROWS <= rows <= MOST_ROWS:
        raise InputError(
            f"Thorough training takes {FEWEST_ROWS} to {MOST_ROWS:,} labelled rows, and "
            f"{dataset.name} has {rows:,}. Train without it."
        )
    if dataset.Y.shape[1] + len(dataset.class_names) > MOST_OUTPUTS:
        raise InputError(f"Thorough training takes {MOST_OUTPUTS:,} values and classes at most.")


def advice(model: ModelContents, batch: Features) -> list[str]:
    """Say what the default's head gained. Suggest thorough training where it was measured to pay:
    if that gain is large or the rows are many, and the pictures have the pixels for it.
    """
    record, backbone, gain = model.record, model.without_head.backbone, model.record.attention_gain
    notes = []
    if gain is not None:
        notes.append(f"The model has an attention head, which takes {gain:.0%} off the log loss.")
    figures = record.validation.macro_f1, record.validation.class_accuracy
    room = any(figure is not None and figure < 0.95 for figure in figures)
    details_matter = (gain or 0) >= WORTH_IT_FROM_GAIN
    many = WORTH_IT_FROM_ROWS <= record.rows <= MOST_ROWS
    if room and (details_matter or many) and type(backbone) is Dinov2 and _has_pixels(batch):
        why = "Small details matter here" if details_matter else "With so many rows, detail pays"
        minutes = math.ceil(2 + record.rows * SECONDS_A_ROW / 60)
        notes.append(
            f"{why}. --thorough looks with more pixels, and is likely to gain a point or more, in "
            f"about {minutes} minutes on two cores."
        )
    return notes


def _has_pixels(batch: Features) -> bool:
    """Whether most of a sample of the pictures have more pixels than their backbone sees."""
    if not (batch.pictures and batch.backbone):
        return False
    rows = np.flatnonzero(batch.ok)
    pictures = [batch.pictures[row] for row in rows[:: len(rows) // 25]]
    sizes = [np.subtract(p.box[2:], p.box[:2]) if p.box else upright_size(p) for p in pictures]
    return bool(np.median(np.max(sizes, axis=1)) > batch.backbone.size)


def _views(dataset: Dataset, batch: Features, job: Job) -> tuple[View, ...]:
    """The plain view, and the other that helps most among those that keep every label."""
    assert batch.backbone and batch.pictures
    backbone, targets = batch.backbone, targets_of(dataset, batch, None, Job(silent))[0]
    pictures = [picture for picture, ok in zip(batch.pictures, batch.ok, strict=True) if ok]
    folds = assign_folds(targets.groups, max(3, len(targets) // VIEW_ROWS), targets.y)
    asked = folds < (3 if len(targets) < 2 * VIEW_ROWS else 1)
    others: tuple[View, View] = "mirror", "diagonal"
    job.progress("Choosing a second view", 0, 1)

    def turned(row: int) -> np.ndarray:
        picture = pictures[row]
        (crop,) = square_crops(
            read_source(picture.source), [picture.box], backbone.size, backbone.levels
        )
        assert isinstance(crop, Crop)
        return backbone.features(np.vstack([seen(crop.pixels[None], view) for view in others]))

    X = batch.X.select(asked).load()
    with thread_pool(cores()) as mapper:
        X = np.concatenate([X[:, None], list(mapper(turned, np.flatnonzero(asked)))], axis=1)
    kernel = usual_kernel(X[:, 0, backbone.layout.pooled])
    scores = np.empty((3, len(X), targets.width))
    for fold in np.unique(folds[asked]):
        rest, inside = folds != fold, folds[asked] == fold
        projection = fit_latent(
            batch.X.select(rest), targets[rest], np.zeros(rest.sum(), bool), kernel
        )[0]
        scores[:, inside] = [projection(X[inside, view]) for view in range(3)]
    T = targets[asked].matrix()
    errors = {
        view: second_view.mean_error(T, scores[0], in_view)
        for view, in_view in zip(others, scores[1:], strict=True)
        if second_view.keeps_labels(T, scores[0], in_view)
    }
    job.progress("Choosing a second view", 1, 1)
    if not errors:
        job.note("Mirroring would change some labels, so each picture is seen in one view only.")
    return "plain", *sorted(errors, key=errors.__getitem__)[:1]
