"""The packed tokens of pictures that were embedded before, and what a head says of them."""

from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import batched

import numpy as np

from attrilens.core.progress import Progress
from attrilens.images.backbones.base import Backbone
from attrilens.images.cache_table import NAMES_AT_ONCE
from attrilens.images.describing import Outcome, describe
from attrilens.images.feature_cache import FeatureCache
from attrilens.images.picture import Picture
from attrilens.images.seen_files import cache_name

STAGE = "Embedding patches"


def packed_tokens(
    pictures: Sequence[Picture], digests: Sequence[str], backbone: Backbone, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Uint8 (n, bytes) of pictures whose files had these `digests`, and which (n,) could be had."""
    tokens = np.zeros((len(pictures), backbone.token_bytes), np.uint8)
    part = slice(4 * backbone.width, None)
    return tokens, _fill(tokens, pictures, digests, backbone, progress, FeatureCache.tokens, part)


def head_logits(
    pictures: Sequence[Picture], digests: Sequence[str], backbone: Backbone, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The features (n, t) that a backbone's head adds, and which (n,) could be had.

    Where a picture and its tokens are both gone, they are zeros.
    """
    start, stop = backbone.without_head.width, backbone.width
    logits, part = np.zeros((len(pictures), stop - start), "<f4"), slice(4 * start, 4 * stop)
    return logits, _fill(logits, pictures, digests, backbone, progress, FeatureCache.logits, part)


def _fill(
    out: np.ndarray,
    pictures: Sequence[Picture],
    digests: Sequence[str],
    backbone: Backbone,
    progress: Progress,
    look_up: Callable[[FeatureCache, Sequence[str]], dict[str, bytes]],
    part: slice,
) -> np.ndarray:
    """Fill `out` from the cache, which needs no file; or else with a `part` of the vectors of the
    pictures that are unchanged. Return which rows were filled.
    """
    filled = np.zeros(len(out), bool)

    def store(row: int, vector: bytes) -> None:
        out[row], filled[row] = np.frombuffer(vector, out.dtype), True

    with closing(FeatureCache(backbone, progress)) as cache:
        for levels in backbone.levels, None:  # Only a deep picture is kept under the first name.
            lacking = np.flatnonzero(~filled).tolist()
            for rows in batched(lacking, NAMES_AT_ONCE, strict=False):
                names = {row: cache_name(digests[row], pictures[row].box, levels) for row in rows}
                kept = look_up(cache, list(names.values()))
                for row in (row for row, name in names.items() if name in kept):
                    store(row, kept[names[row]])

    lacking, done = np.flatnonzero(~filled).tolist(), 0

    def receive(outcomes: list[Outcome]) -> None:
        nonlocal done
        for place, digest, result in outcomes:
            if not isinstance(result, str) and digest == digests[lacking[place]]:
                store(lacking[place], result[0][part])
        progress(STAGE, done := done + len(outcomes), len(lacking))

    if lacking:
        others = [pictures[row] for row in lacking]
        describe(others, backbone, receive, progress, None, cache=True, with_tokens=True)
    return filled
