"""Rows as a reader meets them: a name without its folder, and a thumbnail."""

import base64
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np

from attrilens.errors import InputError
from attrilens.images.decode import thumbnail
from attrilens.model.evaluation import Evaluation
from attrilens.model.search import best_rows

MOST_EXAMPLES, PER_KIND, SIDE = 900, 4, 112
KINDS = ("Best hits", "Worst false alarms", "Worst misses")


@dataclass(frozen=True)
class Example:
    row: int
    name: str
    line: int
    probability: float


def last_part(path: object) -> str:
    """A file's own name, whichever slashes its path has. A report is passed on to others."""
    return PureWindowsPath(str(path)).name


def row_name(evaluation: Evaluation, row: int) -> str:
    carried = evaluation.batch.carried
    if "image" in carried:
        return last_part(carried["image"].iat[row])
    return f"line {evaluation.labels.lines[row]}"


def examples(
    evaluation: Evaluation, rows: np.ndarray, yes: np.ndarray, p: np.ndarray, decided: np.ndarray
) -> dict[str, list[Example]]:
    """The surest right and wrong answers among `rows`; fewer of each as attributes are many."""
    count = np.clip(MOST_EXAMPLES // (len(KINDS) * evaluation.Y.shape[1]), 1, PER_KIND)
    found = {}
    for kind, among, sign in zip(
        KINDS, (yes & decided, ~yes & decided, yes & ~decided), (1, 1, -1), strict=True
    ):
        places = np.flatnonzero(among)
        places = places[best_rows(sign * p[places], int(count))]
        found[kind] = [
            Example(row, row_name(evaluation, row), int(evaluation.labels.lines[row]), chance)
            for row, chance in zip(rows[places].tolist(), p[places].tolist(), strict=True)
        ]
    return found


def thumbnails(evaluation: Evaluation, shown: list[Example]) -> dict[int, str]:
    """A data URI for each row among the first `MOST_EXAMPLES` whose picture can still be read."""
    if not (pictures := evaluation.batch.pictures):
        return {}

    def draw(row: int) -> str:
        try:
            jpeg = thumbnail(pictures[row], SIDE)
        except InputError:
            return ""
        return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()

    rows = list({example.row for example in shown[:MOST_EXAMPLES]})
    with ThreadPoolExecutor(4) as pool:
        return {row: uri for row, uri in zip(rows, pool.map(draw, rows), strict=True) if uri}
