"""Rows as a reader meets them: a name without its folder, and a thumbnail."""

import base64
from dataclasses import dataclass

import numpy as np

from attrilens.core.blocks.threads import cores, thread_pool, threaded
from attrilens.core.metrics import best_rows
from attrilens.errors import InputError
from attrilens.images.decode import thumbnail
from attrilens.images.heat import overlaid
from attrilens.report.results import Results

MOST_EXAMPLES, MOST_MAPPED, PER_KIND, SIDE = 900, 128, 4, 112
KINDS = ("Best hits", "Worst false alarms", "Worst misses")


@dataclass(frozen=True)
class Example:
    row: int
    column: int
    name: str
    line: int
    probability: float


def examples(
    results: Results,
    column: int,
    rows: np.ndarray,
    yes: np.ndarray,
    p: np.ndarray,
    decided: np.ndarray,
) -> dict[str, list[Example]]:
    """The surest right and wrong answers among `rows`; fewer of each as attributes are many.

    An unfamiliar picture has no tags, so it is shown neither as a hit nor as a false alarm.
    """
    if results.rows.unfamiliar is not None:
        decided = decided & ~results.rows.unfamiliar[rows]
    count = np.clip(MOST_EXAMPLES // (len(KINDS) * results.rows.Y.shape[1]), 1, PER_KIND)
    found = {}
    for kind, among, sign in zip(
        KINDS, (yes & decided, ~yes & decided, yes & ~decided), (1, 1, -1), strict=True
    ):
        places = np.flatnonzero(among)
        places = places[best_rows(sign * p[places], int(count))]
        found[kind] = [
            Example(row, column, results.row_name(row), int(results.lines[row]), chance)
            for row, chance in zip(rows[places].tolist(), p[places].tolist(), strict=True)
        ]
    return found


def thumbnails(results: Results, shown: list[Example]) -> dict[int, str]:
    """A data URI for each row among the first `MOST_EXAMPLES` whose picture can still be read."""
    if not (pictures := results.pictures):
        return {}

    def draw(row: int) -> str:
        try:
            jpeg = thumbnail(pictures[row], SIDE, results.levels)
        except InputError:
            return ""
        return jpeg_uri(jpeg)

    rows = list({example.row for example in shown[:MOST_EXAMPLES]})
    with thread_pool(cores()) as mapper:
        return {row: uri for row, uri in zip(rows, mapper(draw, rows), strict=True) if uri}


def heat_maps(results: Results, mistakes: list[list[Example]]) -> dict[tuple[int, int], str]:
    """Thumbnails with the model's evidence on them, by row and column, for the worst of each list
    of `mistakes` and then the next worst, up to `MOST_MAPPED`.
    """
    if not ((pictures := results.pictures) and (evidence := results.evidence)):
        return {}

    worst = [own[rank] for rank in range(PER_KIND) for own in mistakes if rank < len(own)]
    columns: dict[int, list[int]] = {}
    for example in worst[:MOST_MAPPED]:
        columns.setdefault(example.row, []).append(example.column)

    def draw(row: int) -> dict[tuple[int, int], str]:
        try:
            maps = zip(columns[row], evidence(row, columns[row]), strict=True)
            jpeg = thumbnail(pictures[row], SIDE, results.levels)
        except InputError:  # The picture is gone, or the backbone has no patches.
            return {}
        return {
            (row, column): jpeg_uri(overlaid(jpeg, patches, "JPEG")) for column, patches in maps
        }

    with threaded() as mapper:
        return {cell: uri for drawn in mapper(draw, columns) for cell, uri in drawn.items()}


def jpeg_uri(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
