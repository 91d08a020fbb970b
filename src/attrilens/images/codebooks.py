"""The classic features as a backbone, whose codebooks are learned once for a training set."""

import hashlib
import io
import json
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from attrilens.core.work import Progress
from attrilens.data.picture import Picture
from attrilens.errors import InputError
from attrilens.images import classic
from attrilens.images.cache import cache_folder, keep_file
from attrilens.images.decode import read_source, refuse_mostly_missing, square_crops
from attrilens.images.networks import explained
from attrilens.images.recipes import Encoder, Recipe, new_recipe, unusable

_SETTINGS = json.loads(json.dumps(classic.RECIPE))
CLASSIC = new_recipe("classic", "classic", classic.SIZE, classic.WIDTH, settings=_SETTINGS)
_MAX_SIDE = 2048


def classic_encoder(recipe: Recipe, codebooks: dict[str, np.ndarray]) -> Encoder:
    """Check a recipe and codebooks that may come from a model file, and describe with them."""
    for name, value in CLASSIC.items():
        if recipe[name] != value:
            raise unusable(name, recipe[name])
    if any(max(array.shape, default=0) > _MAX_SIDE for array in codebooks.values()):
        raise unusable("codebooks", "so large")
    encode = partial(classic.describe, codebooks=codebooks)
    with explained("This set of codebooks", "The model file is damaged: train the model again."):
        encode(np.zeros((1, classic.SIZE, classic.SIZE, 3), np.uint8))
    return encode


def codebooks_for(pictures: Sequence[Picture], progress: Progress) -> dict[str, np.ndarray]:
    """Learn from a seeded sample of `pictures`, or recall what the same sample gave before.

    Clustering can differ in its last bits from one BLAS to the next, which would make a new
    backbone and embed every picture again.
    """
    refuse_mostly_missing({picture.source: None for picture in pictures})
    crops = []
    for row in np.random.default_rng(0).permutation(len(pictures)):
        with suppress(InputError):
            picture = pictures[row]
            (crop,) = square_crops(read_source(picture.source), [picture.box], classic.SIZE)
            crops += [] if isinstance(crop, str) else [crop]
        if len(crops) == classic.SAMPLE:
            break
    if not crops:
        raise InputError(
            "The classic backbone learns its codebooks from pictures, and none could be read. "
            "Give it the training pictures."
        )
    sample = np.stack(crops)
    digest = hashlib.sha256(json.dumps(CLASSIC, sort_keys=True).encode())
    digest.update(sample.data)
    path = cache_folder() / "backbones" / f"{digest.hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as kept:
        return dict(kept)
    progress("Learning codebooks", 0, 1)
    with threadpool_limits(1, "blas"):
        codebooks = classic.learn_codebooks(sample)
    progress("Learning codebooks", 1, 1)
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **codebooks)
    keep_file(path, content.getvalue(), progress)
    return codebooks
