"""The finder of a table that is being boxed: trained again as the boxes grow."""

import hashlib
import threading
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from attrilens.core.finding.detections import Detections
from attrilens.core.progress import Progress, silent
from attrilens.dataset.scenes import Scenes
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone
from attrilens.images.cache import cache_folder, keep_file, kept_file
from attrilens.images.finder import Finder
from attrilens.images.token_store import TokenStore
from attrilens.model.job import Job
from attrilens.training.finding import FinderFit, fit_finder

FEWEST_PICTURES = 2
GROWTH = 0.2


class _Receipt(msgspec.Struct):
    """What a finder has `learned`, and what its heads have `left_out`. The cache keeps it, so that
    after a restart a saved finder goes on and is not trained anew.
    """

    learned: frozenset[str]
    left_out: dict[str, int]


class FinderTrainer:
    """One thread trains at a time. Others meanwhile use the last `finder`, if there is one.

    Attributes
    ----------
    growth : the finder is trained again once this share of its pictures are new or changed.
    """

    def __init__(self, backbone: Backbone, saved: Finder | None) -> None:
        self.finder, self._backbone = saved, backbone
        self.growth = GROWTH
        self._fit: FinderFit | None = None
        self._learned = frozenset[str]()
        self._lock = threading.Lock()
        self._tokens: TemporaryDirectory[str] | None = None
        if saved and (content := kept_file(_receipt_path(saved))):
            receipt = msgspec.json.decode(content, type=_Receipt)
            self._learned = receipt.learned
            self._fit = FinderFit(saved, np.empty(0, int), Detections.empty(), receipt.left_out)

    def is_due(self, scenes: Scenes, exactly: bool = False) -> bool:
        """Whether the `scenes` are enough for a finder, and differ enough from what it learned. To
        follow them `exactly`, any difference is enough.
        """
        if len(np.unique(scenes.objects.pictures[scenes.objects.classes >= 0])) < FEWEST_PICTURES:
            return False
        digests = _digests(scenes)
        changed = max(len(digests - self._learned), len(self._learned - digests))
        return changed > (0 if exactly else self.growth * len(self._learned))

    def train(self, scenes: Scenes, progress: Progress, exactly: bool = False) -> bool:
        """Train if that `is_due`, and return whether it was."""
        with self._lock:
            if not self.is_due(scenes, exactly):
                return False
            try:
                fit = fit_finder(
                    scenes, Job(progress), self._fit, backbone=self._backbone, store=self._store()
                )
            except InputError as error:
                progress.note(f"The boxes are safe, but the finder was not trained. {error}")
            else:
                self._fit, self.finder = fit, fit.finder
                receipt = msgspec.json.encode(_Receipt(_digests(scenes), fit.left_out))
                keep_file(_receipt_path(fit.finder), receipt, silent)
            self._learned = _digests(scenes)
            return True

    def _store(self) -> TokenStore:
        """Tokens stay from one training to the next, until the program ends."""
        parent = cache_folder() / "tokens"
        try:
            parent.mkdir(parents=True, exist_ok=True)
            if self._tokens is None or not Path(self._tokens.name).is_dir():
                self._tokens = TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
        except OSError as error:
            raise InputError(
                f"Cannot write in {parent}: {error.strerror}. Set ATTRILENS_CACHE."
            ) from error
        return TokenStore(Path(self._tokens.name))


def _receipt_path(finder: Finder) -> Path:
    return cache_folder() / "finders" / finder.key


@lru_cache(maxsize=1)
def _digests(scenes: Scenes) -> frozenset[str]:
    """For each picture, a hash of all that a finder learns from it."""
    each = zip(scenes.pictures, scenes.objects.by_picture(len(scenes.pictures)), strict=True)
    facts = (
        (getattr(picture.source, "name", ""), objects.boxes.tolist(), objects.classes.tolist())
        for picture, objects in each
    )
    texts = (ascii((scenes.class_names, fact)) for fact in facts)
    return frozenset(hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts)
