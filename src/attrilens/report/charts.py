"""Numbers to SVG coordinates. The templates draw with them."""

import numpy as np

from attrilens.report.maps import Grid

SHADES = 10
MOST_NUMBERED = 26
_LETTER, _LONGEST_LABEL = 6.6, 26


def steps(curve: np.ndarray) -> str:
    """A path through recall and precision (k, 2) in a square of side 100, as AP sums them."""
    moves = [f"V{100 - 100 * precision:.3g}H{100 * recall:.3g}" for recall, precision in curve]
    return f"M0 {100 - 100 * curve[0, 1]:.3g}" + "".join(moves)


def dots(reliability: np.ndarray) -> list[tuple[str, ...]]:
    """The x, y and radius of each bin of a reliability diagram in a square of side 100."""
    x, y, count = reliability.T
    radius = 1.2 + 2.6 * np.log1p(count) / np.log1p(count.max())
    return [tuple(f"{v:.1f}" for v in dot) for dot in np.c_[100 * x, 100 - 100 * y, radius]]


def shades(grid: Grid) -> list[tuple[float | None, str]]:
    """One path of unit cells for each opacity, or None for unknown: far smaller than rectangles."""
    # A single mistake has to show in a confusion matrix, so its shares are rounded up.
    levels = (np.round if grid.counts is None else np.ceil)(grid.shares * SHADES)
    levels, paths = np.nan_to_num(levels, nan=-1), []
    for level in np.unique(levels[levels != 0]):
        cells = "".join(f"M{x} {y}h1" for y, x in np.argwhere(levels == level).tolist())
        paths.append((None if level < 0 else float(level / SHADES), cells))
    return paths


def numbers(grid: Grid) -> list[tuple[int, int, str, bool]]:
    """The column, row, text and darkness of each count, in a matrix that is small enough."""
    if grid.counts is None or len(grid.columns) > MOST_NUMBERED:
        return []
    return [
        (x, y, _short(grid.counts[y, x]), grid.shares[y, x] > 0.6)
        for y, x in np.argwhere(grid.counts).tolist()
    ]


def cell_size(grid: Grid) -> int:
    if grid.counts is not None and len(grid.columns) <= MOST_NUMBERED:
        return int(np.clip(360 // len(grid.columns), 29, 40))
    return int(np.clip(980 // len(grid.columns), 15, 36))


def cell_values(grid: Grid) -> dict[str, object]:
    """What the script reads out: names, whole per cents with -1 for unknown, and counts."""
    percents = np.nan_to_num(grid.shares * 100, nan=-1).round().astype(int)
    counts = None if grid.counts is None else grid.counts.tolist()
    return {
        "rows": grid.rows,
        "columns": grid.columns,
        "percents": percents.tolist(),
        "counts": counts,
    }


def label(name: str) -> str:
    """`name`, shortened in the middle: both ends of ``attribute=value`` matter."""
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"


def margin(names: list[str]) -> int:
    """The room that the labels of `names` take."""
    return round(16 + _LETTER * max(len(label(name)) for name in names))


def scatter(points: np.ndarray, width: int, height: int) -> list[list[int]]:
    """Points (n, 2) stretched to fill a frame."""
    low, span = points.min(0), np.ptp(points, axis=0)
    unit = np.where(span > 0, (points - low) / np.where(span > 0, span, 1), 0.5)
    return list((16 + unit * [width - 32, height - 32]).round().astype(int).tolist())


def _short(count: int) -> str:
    return str(count) if count < 10_000 else f"{count / 1000:.0f}k"
