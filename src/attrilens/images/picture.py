"""What names one picture, or one object in it."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Box = tuple[int, int, int, int]
"""``xmin, ymin, xmax, ymax`` in pixels of the upright picture: 0-based, the maxima exclusive."""


@dataclass(frozen=True, slots=True)
class Picture:
    """An image file, or its bytes, and the part of it to look at."""

    source: Path | bytes
    box: Box | None = None


def picture_files(pictures: list[Picture] | None) -> set[Path]:
    return {picture.source for picture in pictures or () if isinstance(picture.source, Path)}


def random_order(names: Iterable[str]) -> np.ndarray:
    """The places of `names` in an order that is as good as random. It depends on the names alone,
    so its first rows stay nearly the same when some are added or moved.
    """
    seen: Counter[str] = Counter()
    digests = []
    for name in names:
        text = f"{name} #{seen[name]}" if seen[name] else name
        digests.append(hashlib.sha256(text.encode(errors="replace")).digest()[:8])
        seen[name] += 1
    return np.argsort(np.frombuffer(b"".join(digests), ">u8"), kind="stable")


def shuffled(pictures: Iterable[Picture]) -> np.ndarray:
    """`random_order` by file name and box. Every command then takes the same sample of a folder."""
    return random_order(f"{getattr(p.source, 'name', '')} {p.box}" for p in pictures)
