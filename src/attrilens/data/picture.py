"""What names one picture, or one object in it."""

from dataclasses import dataclass
from pathlib import Path

Box = tuple[int, int, int, int]
"""``xmin, ymin, xmax, ymax`` in pixels of the upright picture: 0-based, the maxima exclusive."""


@dataclass(frozen=True, slots=True)
class Picture:
    """An image file, or its bytes, and the part of it to look at."""

    source: Path | bytes
    box: Box | None = None


def picture_files(pictures: list[Picture] | None) -> set[Path]:
    return {picture.source for picture in pictures or () if isinstance(picture.source, Path)}
