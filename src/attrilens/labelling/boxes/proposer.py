"""What the finder has proposed for each picture, and which picture that makes worth most."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from attrilens.core.finding.detections import Detections
from attrilens.dataset.scenes import Scenes
from attrilens.errors import InputError
from attrilens.files import Stamp, stamp_of
from attrilens.images.finder import Finder
from attrilens.images.sources import read_source
from attrilens.labelling.boxes.training import FinderTrainer

# Objects that are too weak to be proposed still hint at a rare class.
WEAKEST_HINT = 0.1


@dataclass(frozen=True)
class Proposals:
    """The `objects` that a `finder` proposes for a file with some `stamp`.

    Attributes
    ----------
    expected : about how many objects of each class the picture has.
    seconds : how long it took.
    """

    finder: Finder
    stamp: Stamp
    objects: Detections
    expected: dict[str, float]
    seconds: float


class Proposer:
    """Threads may share it.

    Attributes
    ----------
    unreadable : the pictures that have failed.
    """

    def __init__(self, trainer: FinderTrainer) -> None:
        self.unreadable: set[Path] = set()
        self._trainer, self._proposals = trainer, dict[Path, Proposals]()

    def has_seen(self, path: Path) -> bool:
        return path in self._proposals

    def is_current(self, path: Path) -> bool:
        """Whether a picture has proposals of the latest finder."""
        return self.has_seen(path) and self._proposals[path].finder is self._trainer.finder

    def propose(self, path: Path, patience: float = np.inf) -> Proposals | None:
        """The proposals for a picture; None if there is no finder, or it cannot read the file.

        An earlier finder's will do if they took more than `patience` seconds.
        """
        finder, known, stamp = self._trainer.finder, self._proposals.get(path), stamp_of(path)
        if finder is None:
            return None
        if known and known.stamp == stamp and (known.finder is finder or known.seconds > patience):
            return known
        began = time.monotonic()
        try:
            objects = finder.find(read_source(path), min(WEAKEST_HINT, finder.thresholds.min()))
        except InputError:
            self.unreadable.add(path)
            return None
        counts = np.bincount(objects.classes, objects.scores, len(finder.class_names))
        expected = dict(zip(finder.class_names, counts.tolist(), strict=True))
        passing = objects.take(finder.passing(objects))
        self._proposals[path] = Proposals(
            finder, stamp, passing, expected, time.monotonic() - began
        )
        return self._proposals[path]

    def ranked(self, paths: list[Path], scenes: Scenes) -> list[Path]:
        """Those of some pictures that have proposals, by the shares that they would add to each
        class's boxes. So a rare class comes first.
        """
        known = scenes.objects.classes[scenes.objects.classes >= 0]
        counts = np.bincount(known, minlength=len(scenes.class_names)) + 1

        def worth(path: Path) -> float:
            expected = [self._proposals[path].expected.get(name, 0) for name in scenes.class_names]
            return float(np.log1p(np.array(expected) / counts).sum())

        return sorted(filter(self.has_seen, paths), key=worth, reverse=True)
