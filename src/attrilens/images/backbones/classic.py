"""The paper's features as a backbone, whose codebooks are learned once for a training set."""

import hashlib
import io
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.backbones.base import Backbone, unusable
from attrilens.images.backbones.devices import Network
from attrilens.images.backbones.networks import explained
from attrilens.images.cache import cache_folder, keep_file, kept_file
from attrilens.images.decode import square_crops
from attrilens.images.depth import Levels
from attrilens.images.picture import Picture
from attrilens.images.sources import read_source, refuse_mostly_missing

_MAX_SIDE = 2048


class Classic(Backbone, tag="classic", frozen=True, kw_only=True):
    """Bags of visual words. The `arrays` are its codebooks."""

    settings: dict[str, Any]

    uses_blas: ClassVar[bool] = True

    @classmethod
    def learned(cls, pictures: Sequence[Picture], levels: Levels, progress: Progress) -> Self:
        """Learn from a seeded sample of `pictures`, or recall what the same sample gave before.

        Clustering can differ in its last bits from one BLAS to the next, which would make a new
        backbone and embed every picture again.
        """
        from attrilens.images.backbones import classic_features as classic

        bare = cls(
            name="classic",
            version=1,
            size=classic.SIZE,
            width=classic.WIDTH,
            settings=classic.RECIPE,
        )
        sample = _sample(pictures, levels, classic.SIZE, classic.SAMPLE)
        digest = hashlib.sha256(msgspec.json.encode(bare) + sample.tobytes())
        path = cache_folder() / "backbones" / f"{digest.hexdigest()[:32]}.npz"
        if (content := kept_file(path)) is None:
            progress("Learning codebooks", 0, 1)
            with threadpool_limits(1, "blas"):
                codebooks: Any = classic.learn_codebooks(sample)
                np.savez(out := io.BytesIO(), **codebooks)
            progress("Learning codebooks", 1, 1)
            keep_file(path, content := out.getvalue(), progress)
        return msgspec.structs.replace(bare, arrays=dict(np.load(io.BytesIO(content))))

    def _refuse_device(self, device: str) -> None:
        raise InputError(f"The classic backbone has no network to run on {device}. Use cpu.")

    def load(self, progress: Progress) -> Network:
        from attrilens.images.backbones import classic_features as classic

        if (self.size, self.width, self.settings) != (classic.SIZE, classic.WIDTH, classic.RECIPE):
            raise unusable("its `settings` are not those of this version")
        if any(max(array.shape, default=0) > _MAX_SIDE for array in self.arrays.values()):
            raise unusable("its codebooks are too large")
        network = partial(classic.describe, codebooks=self.arrays)
        with explained("This set of codebooks", "The model is damaged: train it again."):
            network(np.zeros((1, self.size, self.size, 3), np.uint8))
        return network


def _sample(pictures: Sequence[Picture], levels: Levels, side: int, count: int) -> np.ndarray:
    refuse_mostly_missing({picture.source: None for picture in pictures})
    crops = []
    for row in np.random.default_rng(0).permutation(len(pictures)):
        with suppress(InputError):
            picture = pictures[row]
            (crop,) = square_crops(read_source(picture.source), [picture.box], side, levels)
            crops += [] if isinstance(crop, str) else [crop.pixels]
        if len(crops) == count:
            break
    if not crops:
        raise InputError(
            "The classic backbone learns its codebooks from pictures, and none could be read. "
            "Give it the training pictures."
        )
    return np.stack(crops)
