"""The order in which pictures are shown, and the work that readies them."""

from collections.abc import Container, Iterator
from pathlib import Path

from attrilens.labelling.boxes.pictures import TablePictures
from attrilens.labelling.boxes.proposer import Proposer

RANDOM_EVERY = 4
"""One picture in so many is drawn at random, and may show what the finder knows nothing of."""
POOL = 200
"""The finder picks among this many pictures."""
READY = 3


class PictureOrder:
    """The unseen pictures that are not `barred`.

    Random ones come from the start of the random order and picks from its end, so that the random
    ones are not just what the finder passed over.
    """

    def __init__(
        self, pictures: TablePictures, proposer: Proposer, barred: Container[Path]
    ) -> None:
        self._pictures, self._proposer = pictures, proposer
        unreadable = proposer.unreadable
        self.paths = [p for p in pictures.unseen if p not in barred and p not in unreadable]

    def in_turn(self, turn: int) -> Iterator[tuple[Path, bool]]:
        """The pictures to try at some turn, each with whether it is drawn at random."""
        if turn % RANDOM_EVERY:
            yield from ((path, False) for path in self._picks())
        yield from ((path, True) for path in self.paths)

    def outdated(self) -> list[Path]:
        """Those of the next few pictures that lack the latest finder's proposals."""
        picks = self._picks()
        upcoming = [*picks[:1], *self.paths[:1], *picks[1:READY], *self.paths[1:2]]
        return [path for path in upcoming if not self._proposer.is_current(path)]

    def unscanned(self) -> list[Path]:
        """The pictures of the pool that no finder has seen."""
        return [path for path in self._pool() if not self._proposer.has_seen(path)]

    def _pool(self) -> list[Path]:
        return self.paths[: -POOL - 1 : -1]

    def _picks(self) -> list[Path]:
        return self._proposer.ranked(self._pool(), self._pictures.scenes)
