"""The teacher's look at a sample of the pictures, and its scores of them for some words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.progress import Progress
from attrilens.core.projection import unit
from attrilens.dataset.schema import Attribute
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.siglip import TEACHER
from attrilens.images.embed import embed
from attrilens.images.picture import Picture
from attrilens.words.phrases import phrases_of
from attrilens.words.vocabulary import QUALITIES

SAMPLE = 2000
FEWEST = 10
# These two were chosen on a-Pascal's training rows.
TEMPLATES = ("{}", "an object that has {}", "a close-up of the {}", "{} visible")
SHARPNESS = 0.5


@dataclass(frozen=True)
class Sample:
    """Some `rows` of a pool, with our features `X` (p, d) and the teacher's unit `vectors`."""

    rows: np.ndarray
    X: np.ndarray
    vectors: np.ndarray


def look_at(
    pictures: Sequence[Picture],
    rows: np.ndarray,
    backbone: Backbone,
    progress: Progress,
    mapper: Mapper | None = None,
) -> Sample:
    """Embed some rows of a pool both ways. Pictures that cannot be read are left out."""
    chosen = [pictures[row] for row in rows]
    X = embed(chosen, backbone, progress=progress, mapper=mapper).features[:]
    teacher = TEACHER.with_levels(backbone.levels or {}).on(backbone.device)
    vectors = embed(chosen, teacher, progress=_Renamed(progress), mapper=mapper).features[:]
    ok = ~np.isnan(X[:, 0] + vectors[:, 0])
    if not ok.any():
        raise InputError("None of the pictures for the teacher of words could be read.")
    return Sample(rows[ok], X[ok], unit(vectors[ok]))


def text_vectors(
    phrases: Sequence[Sequence[str]], templates: Sequence[str], progress: Progress
) -> np.ndarray:
    """A unit vector for each set of `phrases`: the mean over them and the `templates`."""
    texts = [[t.replace("{}", phrase) for phrase in own for t in templates] for own in phrases]
    vectors = unit(TEACHER.text_vectors([text for own in texts for text in own], progress))
    return unit(np.add.reduceat(vectors, np.cumsum([0, *map(len, texts[:-1])])))


def teacher_scores(
    sample: Sample, attributes: Sequence[Attribute], classes: Attribute | None, progress: Progress
) -> np.ndarray:
    """Standardised scores (p, columns) of the attributes' columns, and then of the classes."""
    if len(sample.rows) < FEWEST:
        raise InputError(f"Words need {FEWEST} pictures or more, with or without labels.")
    asked = [*attributes, *([classes] if classes and classes.values else [])]
    phrases = [own for a in asked for own in phrases_of(a, a is classes)]
    vectors = text_vectors([*phrases, *([word] for word in QUALITIES)], TEMPLATES, progress)
    scores, usual = np.split(_standardised(sample.vectors @ vectors.T), [len(phrases)], axis=1)
    scores -= usual.mean(1, keepdims=True)
    ends = np.cumsum([len(attribute.columns) for attribute in asked])
    for attribute, run in zip(asked, np.split(scores, ends, axis=1), strict=False):
        if attribute.kind.exclusive and run.shape[1] > 1:
            run -= run.mean(1, keepdims=True)
    # Among the pictures without an attribute, the differences in score are mostly noise.
    return _standardised(np.exp(SHARPNESS * _standardised(scores).clip(max=5)))


def _standardised(scores: np.ndarray) -> np.ndarray:
    return np.asarray((scores - scores.mean(0)) / np.maximum(scores.std(0), 1e-4))


class _Renamed(Progress):
    def __init__(self, whole: Progress) -> None:
        self._whole = whole

    def __call__(self, stage: str, done: int, total: int) -> None:
        self._whole("Showing pictures to the teacher of words", done, total)

    def note(self, text: str) -> None:
        self._whole.note(text)
