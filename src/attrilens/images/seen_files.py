"""What each picture's file held when it was last read, so that it need not be read again.

As in git's index, a file counts as unchanged while its path, size, inode and both times are.
"""

import hashlib
import os
import struct
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from attrilens.core.progress import silent
from attrilens.errors import InputError
from attrilens.files import Stamp, stamp_of
from attrilens.images.cache_table import CacheTable, Row
from attrilens.images.decode import Size, header_facts
from attrilens.images.depth import Levels
from attrilens.images.picture import Box
from attrilens.images.sources import read_source

# A file that was changed this lately could change again within the same tick of its disk's clock,
# and keep its times. So it is not remembered yet. FAT's tick is the longest, at two seconds.
SETTLING_SECONDS = 3
_ROW = struct.Struct("<32s?II")


class Content(NamedTuple):
    """A file's SHA-256, whether its pixels depend on a backbone's levels, and its upright size."""

    digest: str
    deep: bool
    size: Size

    def name(self, box: Box | None, levels: Levels) -> str:
        """What the cache calls a box of this picture."""
        return cache_name(self.digest, box, levels if self.deep else None)


def cache_name(digest: str, box: Box | None, levels: Levels) -> str:
    """What the cache calls a box of a file. Only a deep picture is given its `levels`."""
    corners = f" {','.join(str(int(edge)) for edge in box)}" if box else ""
    return digest + corners + ("" if levels is None else f" {levels}")


def read_content(source: Path | bytes) -> tuple[bytes, Content]:
    """What `read_source` gives, and its `Content`."""
    data = read_source(source)
    return data, Content(hashlib.sha256(data).hexdigest(), *header_facts(data))


class Sighting(NamedTuple):
    """A file's content, and its stamp if that can be trusted to change with the content."""

    content: Content
    stamp: Stamp


def read_file(path: Path) -> tuple[bytes, Sighting]:
    """Do `read_content`, for `SeenFiles.remember`."""
    stamp, now = stamp_of(path), time.time()
    data, content = read_content(path)
    settled = stamp and all(abs(now - own / 1e9) > SETTLING_SECONDS for own in stamp[2:])
    return data, Sighting(content, stamp if settled else None)


class SeenFiles:
    """For use from one thread. If its table cannot be used, files are read as if they were new."""

    def __init__(self) -> None:
        self._table, self._new = CacheTable("files", _ROW.size, silent), list[tuple[str, Row]]()
        self._here = cache(os.getcwd)

    def recall(self, sources: Sequence[Path | bytes]) -> list[Content | None]:
        """The content of each file that is unchanged since it was read."""
        paths = [self._absolute(s) if isinstance(s, Path) else "" for s in sources]
        names = list(map(ascii, paths))
        kept, found = self._table.get(names), list[Content | None]()
        for path, name in zip(paths, names, strict=True):
            if (row := kept.get(name)) and row[1] == _packed(stamp_of(path)):
                digest, deep, width, height = _ROW.unpack(row[0])
                found.append(Content(digest.hex(), deep, (width, height)))
            else:
                found.append(None)
        return found

    def read(self, source: Path | bytes) -> tuple[bytes, Content]:
        """Do `read_content`. The next `save` remembers the file."""
        if isinstance(source, bytes):
            return read_content(source)
        data, sighting = read_file(source)
        self.remember(source, sighting)
        return data, sighting.content

    def remember(self, path: Path, sighting: Sighting) -> None:
        """Note a file for the next `save`."""
        content, stamp = sighting
        if stamp:
            facts = _ROW.pack(bytes.fromhex(content.digest), content.deep, *content.size)
            self._new.append((ascii(self._absolute(path)), (facts, _packed(stamp))))

    def save(self) -> None:
        if self._new:
            self._table.put(self._new)
        self._new = []

    def close(self) -> None:
        self.save()
        self._table.close()

    def _absolute(self, path: Path) -> str:
        return str(path) if path.anchor else f"{self._here()}{os.sep}{path}"


def upright_sizes(sources: Sequence[Path | bytes]) -> list[Size]:
    """Each picture's width and height, or (0, 0) if it cannot be read. Only new files are read."""
    distinct, sizes = list(dict.fromkeys(sources)), dict[Path | bytes, Size]()
    with closing(SeenFiles()) as seen:
        for source, known in zip(distinct, seen.recall(distinct), strict=True):
            with suppress(InputError):
                sizes[source] = (known or seen.read(source)[1]).size
    return [sizes.get(source, (0, 0)) for source in sources]


def _packed(stamp: Stamp) -> bytes:
    return b"%d %d %d %d" % stamp if stamp else b""
