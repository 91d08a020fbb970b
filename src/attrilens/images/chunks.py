"""The part of a job that one worker decodes."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from attrilens.errors import InputError
from attrilens.images.decode import Crop, square_crops
from attrilens.images.depth import Levels
from attrilens.images.picture import Box
from attrilens.images.seen_files import Content
from attrilens.images.sources import read_source


class KnownFile(NamedTuple):
    """A file for the worker to read, and what it must still hold by then."""

    path: Path
    content: Content

    def read(self) -> bytes:
        if hashlib.sha256(data := read_source(self.path)).hexdigest() != self.content.digest:
            raise InputError("unreadable: it changed while it was being read")
        return data


Chunk = list[tuple[bytes | KnownFile, list[Box | None]]]
"""Image files, each with the boxes that are wanted from it."""


def decode_chunk(chunk: Chunk, side: int, levels: Levels) -> list[Crop | str]:
    """Each box of `chunk`, or the cause of its failure."""
    crops: list[Crop | str] = []
    for file, boxes in chunk:
        try:
            data = file if isinstance(file, bytes) else file.read()
        except InputError as error:
            crops += [str(error)] * len(boxes)
        else:
            crops += square_crops(data, boxes, side, levels)
    return crops
