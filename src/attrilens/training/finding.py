"""From pictures with boxes to a finder, with what it finds in pictures that it has not seen."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np

from attrilens.core.adamw import Checkpoint
from attrilens.core.blocks.threads import cores, one_blas_thread, thread_pool
from attrilens.core.finding.augmenting import shown_in, training_view
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.head import DetectionHead
from attrilens.core.finding.planning import choose_layers, choose_scan
from attrilens.core.finding.scan import Scan
from attrilens.core.finding.standardising import Standardiser
from attrilens.core.finding.suppression import objects_in_view
from attrilens.core.finding.thresholds import unbiased_thresholds
from attrilens.core.finding.training import Example, epochs_for, first_head, train_head
from attrilens.dataset.scenes import Scenes
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.registry import choose_backbone
from attrilens.images.backbones.tokeniser import Tokeniser
from attrilens.images.finder import Finder, merged
from attrilens.images.token_store import STEPS, TokenStore, token_store
from attrilens.images.view_tokens import PictureView, ViewTokens
from attrilens.model.job import Job
from attrilens.training.finding_scenes import HEADS, Scene, left_out_by, readable, refuse_unfit

STAGE = "Training the finder"
# Few pictures get several views each: `VIEWS` times the square root of their number, in all.
VIEWS, MOST_VIEWS = 18, 6000
MOST_TILED_PICTURES = 600
"""Tiled pictures count as one for each tile or two for each object, whichever is less, to this."""
EMPTY_SHARE = 0.5
"""At most this share of the views are of empty pictures."""
CONTINUING_SHARE = 0.4
"""A training that goes on from an earlier one takes this share of the steps."""
STANDARDISING_VIEWS = 24


@dataclass(frozen=True, eq=False)
class FinderFit:
    """A `finder`, and what it `found` in the pictures that were `held_out`.

    Attributes
    ----------
    held_out : their places among the scenes. Each was left out by one head, which is asked alone.
    found : the weak objects too.
    left_out : by digest, the head that each picture was kept from, or -1.
    """

    finder: Finder
    held_out: np.ndarray
    found: Detections
    left_out: dict[str, int]


def fit_finder(
    scenes: Scenes,
    job: Job,
    earlier: FinderFit | None = None,
    *,
    backbone: Backbone | None = None,
    store: TokenStore | None = None,
    groups: np.ndarray | None = None,
) -> FinderFit:
    """Train a finder.

    Parameters
    ----------
    earlier : a fit to go on from, in fewer steps. It is passed over if its classes were others, or
        if the new boxes call for another scale.
    backbone : a DINOv2 preset; by default the default one.
    store : where tokens and checkpoints stay, for later trainings; by default only for this one.
    groups : (pictures,) those that share a number are held out together.
    """
    refuse_unfit(scenes, "the table")
    usable = readable(scenes, job)
    scan, layers = _plan(usable)
    if earlier and _can_continue(earlier.finder, scenes.class_names, scan, layers):
        scan = earlier.finder.scan
    else:
        earlier = None
    _refuse_too_many_tiles(usable, scan)
    backbone = backbone or choose_backbone(None, scenes.pictures, job.progress)
    tokeniser = Tokeniser.of(backbone, scan.grid, layers)
    left_out = left_out_by(usable, groups, scan, earlier.left_out if earlier else {})

    with ExitStack() as stack:
        store = store or stack.enter_context(store_for(scenes))
        tokens = ViewTokens(store, tokeniser, scan.canvas)
        taught = _training_views(usable, scan)
        asked = [
            [PictureView(scene.source, scene.digest, view) for view in scan.views(scene.size)]
            if head >= 0
            else []
            for scene, head in zip(usable, left_out, strict=True)
        ]
        every = [view for pair in zip(taught, asked, strict=True) for part in pair for view in part]
        tokens.fill(every, job.progress, job.mapper)

        stack.enter_context(one_blas_thread())
        training = _Training(usable, taught, left_out, scan, tokens, len(scenes.class_names))
        heads = training.heads(earlier.finder.heads if earlier else None, job)
        held_out = np.flatnonzero(left_out >= 0)
        with thread_pool(cores()) as mapper:
            tasks = ((heads[left_out[place]], asked[place]) for place in held_out)
            each = zip(held_out, mapper(partial(_found_by, tokens, scan), tasks), strict=True)
            found = Detections.joined([objects.in_picture(usable[i].place) for i, objects in each])

    labelled = Detections.joined([usable[place].objects for place in held_out])
    thresholds = unbiased_thresholds(labelled, found, len(scenes.class_names))
    return FinderFit(
        Finder(tokeniser, scan, heads, scenes.class_names, thresholds),
        np.array([usable[place].place for place in held_out], int),
        found,
        {scene.digest: int(head) for scene, head in zip(usable, left_out, strict=True)},
    )


def store_for(scenes: Scenes) -> AbstractContextManager[TokenStore]:
    """The token store that a training on these pictures finds again after an interruption."""
    return token_store(repr([picture.source for picture in scenes.pictures]).encode())


def _plan(scenes: list[Scene]) -> tuple[Scan, tuple[int, ...]]:
    sizes = np.array([scene.size for scene in scenes])
    objects = Detections.joined([scene.objects.in_picture(i) for i, scene in enumerate(scenes)])
    scan = choose_scan(sizes, objects)
    return scan, choose_layers(scan, sizes, objects)


def _can_continue(
    finder: Finder, class_names: tuple[str, ...], scan: Scan, layers: tuple[int, ...]
) -> bool:
    """Whether a finder is of these classes and layers, and sees objects at about this scale."""
    alike = (finder.class_names, finder.tokeniser.layers) == (class_names, layers)
    if not alike or len(finder.scan.scales) != len(scan.scales):
        return False
    ratios = np.divide([*finder.scan.canvas, *finder.scan.scales], [*scan.canvas, *scan.scales])
    return bool(np.abs(np.log(ratios)).max() < math.log(1.3))


def _refuse_too_many_tiles(scenes: list[Scene], scan: Scan) -> None:
    largest = max(scenes, key=lambda scene: scan.count(scene.size))
    try:
        scan.views(largest.size)
    except InputError as error:
        raise InputError(f"{largest.source!s:.200} is {error}.") from error


def _training_views(scenes: list[Scene], scan: Scan) -> list[list[PictureView]]:
    """Each scene's views. They stay the same while scenes are added, but grow fewer."""
    worth = np.array([min(scan.count(s.size), 2 * len(s.objects)) or 1 for s in scenes], float)
    empty = np.array([not len(scene.objects) for scene in scenes])
    if empty.any():
        allowed = worth[~empty].sum() * EMPTY_SHARE / (1 - EMPTY_SHARE)
        worth[empty] *= min(1, allowed / empty.sum())
    pictures = min(worth.sum(), max(MOST_TILED_PICTURES, len(scenes)))
    total = min(max(pictures, VIEWS * math.sqrt(pictures)), MOST_VIEWS)
    counts = np.diff(np.rint(np.r_[0, worth.cumsum()] * total / worth.sum())).astype(int)
    return [
        [
            PictureView(
                scene.source,
                scene.digest,
                training_view(scan, scene.size, scene.objects, number, int(scene.digest[:8], 16)),
            )
            for number in range(count)
        ]
        for scene, count in zip(scenes, counts, strict=True)
    ]


@dataclass(frozen=True)
class _Training:
    """The `views` of each of the `scenes`, and the head that each scene is `left_out` by."""

    scenes: list[Scene]
    views: list[list[PictureView]]
    left_out: np.ndarray
    scan: Scan
    tokens: ViewTokens
    n_classes: int

    def heads(
        self, earlier: tuple[DetectionHead, ...] | None, job: Job
    ) -> tuple[DetectionHead, ...]:
        """Train the heads, each on a core of its own, an epoch at a time."""
        every = [view for of_scene in self.views for view in of_scene]
        sample = every[:: math.ceil(len(every) / STANDARDISING_VIEWS)]
        standardiser = Standardiser.of(map(self.tokens.read, sample), STEPS)
        epochs = math.ceil(epochs_for(len(every)) * (CONTINUING_SHARE if earlier else 1))

        def training(number: int) -> Iterator[Checkpoint[DetectionHead]]:
            names, examples = self._examples(number)
            if earlier:
                head = standardiser.released(earlier[number])
            else:
                head = first_head(examples, self.tokens.tokeniser.width, self.n_classes, number)
            name = _name_of(names, examples, head, epochs)
            point = self.tokens.store.checkpoint(name, head)
            for _ in range(point.epochs):
                yield point
            for reached in train_head(examples, standardiser, epochs, point, number):
                self.tokens.store.keep_checkpoint(name, reached, job.progress)
                yield reached

        trainings = [training(number) for number in range(HEADS)]
        job.progress(STAGE, 0, epochs)
        with thread_pool(cores()) as mapper:
            for epoch in range(epochs):
                points = list(mapper(next, trainings))
                job.progress(STAGE, epoch + 1, epochs)
        return tuple(standardiser.absorbed(point.head) for point in points)

    def _examples(self, head: int) -> tuple[list[str], list[Example]]:
        """What one head learns from, and the names of those views."""
        names, examples = [], []
        for place in np.flatnonzero(self.left_out != head):
            for item in self.views[place]:
                boxes, classes = shown_in(self.scan, item.view, self.scenes[place].objects)
                read = partial(self.tokens.read, item)
                examples.append(Example(read, item.view.mirror, boxes, classes))
                names.append(self.tokens.name(item))
        return names, examples


def _name_of(views: list[str], examples: list[Example], first: DetectionHead, epochs: int) -> str:
    """A hash of all that decides a training, so that no other goes on from its checkpoint."""
    digest = hashlib.sha256(repr((views, epochs)).encode())
    labels = (array for example in examples for array in (example.boxes, example.classes))
    for array in (*labels, *first.arrays().values()):
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def _found_by(
    tokens: ViewTokens, scan: Scan, task: tuple[DetectionHead, list[PictureView]]
) -> Detections:
    head, views = task
    outputs = (head(tokens.read(item) / np.float32(STEPS)) for item in views)
    pairs = zip(outputs, views, strict=True)
    return merged(objects_in_view(each, scan.grid, item.view) for each, item in pairs)
