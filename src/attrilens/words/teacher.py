"""The teacher's look at a sample of the pictures, and its scores of them for some words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.progress import Progress
from attrilens.core.projection import unit
from attrilens.dataset.schema import Attribute
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.siglip import TEACHER
from attrilens.images.embed import STAGE, embed
from attrilens.images.picture import Picture, shuffled
from attrilens.words.phrases import phrases_of
from attrilens.words.vocabulary import QUALITIES

SHOWING = "Showing pictures to the teacher of words"
SAMPLE = 2000
FEWEST = 10
# Labelling starts from the teacher's look at these many pictures, and then at these.
EARLY_SAMPLES = 100, 500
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
    part: slice = slice(0, None),
) -> Sample:
    """Embed a `part` of some rows of a pool both ways. Unreadable pictures are left out."""
    ours, teachers = (_Counting(progress, each, part.start, len(rows)) for each in (STAGE, SHOWING))
    rows = rows[part]
    chosen = [pictures[row] for row in rows]
    X = embed(chosen, backbone, progress=ours, mapper=mapper).features[:]
    teacher = TEACHER.with_levels(backbone.levels or {}).on(backbone.device)
    vectors = embed(chosen, teacher, progress=teachers, mapper=mapper).features[:]
    ok = ~np.isnan(X[:, 0] + vectors[:, 0])
    if not ok.any():
        raise InputError("None of the pictures for the teacher of words could be read.")
    return Sample(rows[ok], X[ok], unit(vectors[ok]))


def growing_samples(
    pictures: Sequence[Picture], backbone: Backbone, progress: Progress
) -> Iterator[Sample]:
    """Look at a pool's sample in parts, and give all that has been seen after each."""
    order = shuffled(pictures)
    # A row that waits for its boxes has no picture to describe.
    rows = order[[bool(pictures[row].source) for row in order]][:SAMPLE]
    if not len(rows):
        raise InputError("Words need some objects to look at. Box a few pictures first.")
    parts, start = list[Sample](), 0
    for stop in [*(size for size in EARLY_SAMPLES if 2 * size <= len(rows)), len(rows)]:
        parts.append(look_at(pictures, rows, backbone, progress, part=slice(start, stop)))
        yield Sample(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.X for part in parts]),
            np.concatenate([part.vectors for part in parts]),
        )
        start = stop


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


class _Counting(Progress):
    """Reports the embedding of a part under a `stage`, counting from `start` toward `total`."""

    def __init__(self, whole: Progress, stage: str, start: int, total: int) -> None:
        self._whole, self._stage, self._start, self._total = whole, stage, start, total

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage == STAGE:
            self._whole(self._stage, self._start + done, self._total)
        else:
            self._whole(stage, done, total)

    def note(self, text: str) -> None:
        self._whole.note(text)
