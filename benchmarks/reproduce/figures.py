"""Figures 3, 4 and 5, laid out as in the paper."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmarks.reproduce.attributes import SHOWN, WhitenedRidge
from benchmarks.reproduce.experiment import Results

BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
MOST_POINTS = 200
STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def save_figures(results: Results, spaces: dict[str, WhitenedRidge], folder: Path) -> None:
    """Write ``figure3.png``, ``figure4.png`` and ``figure5.png``."""
    with rc_context(STYLE):
        figures = {3: _sizes(results), 4: _spaces(spaces), 5: _gains(results)}
        for number, figure in figures.items():
            figure.savefig(folder / f"figure{number}.png", dpi=100)


def _sides(results: Results) -> list[tuple[str, Results]]:
    return [
        (f"{key.title()} category: {results[key]['name']}", results[key])
        for key in ("within", "across")
    ]


def _sizes(results: Results) -> Figure:
    figure = Figure((9, 3.4))
    for axes, (title, side) in zip(figure.subplots(1, 2), _sides(results), strict=True):
        for (name, curve), colour in zip(side["curves"].items(), (ORANGE, BLUE), strict=True):
            axes.plot(results["sizes"], curve, "o-", color=colour, markersize=4, label=name)
        axes.axhline(np.mean(side["direct"]["by_task"]), color="0.4", ls="--", lw=1, label="Direct")
        if side is results["within"]:
            axes.plot(35, 85.35, "k*", markersize=9, label="wPLS in the paper")
        axes.set(
            title=title, xlabel="Latent attributes", ylabel="Mean AUC", xticks=results["sizes"]
        )
        axes.legend(loc="lower right")
    return figure


def _spaces(spaces: dict[str, WhitenedRidge]) -> Figure:
    figure = Figure((8, 7))
    for place, (name, space) in enumerate(spaces.items(), 1):
        # As many of each attribute, shuffled, so that none hides the others.
        drawn = pd.Series(space.labels).sample(frac=1, random_state=0)
        order = drawn.groupby(drawn).head(MOST_POINTS).sample(frac=1, random_state=0).index
        points = space.points[order] / space.points.std(axis=0)
        colours = np.array([ORANGE, GREEN, BLUE])[space.labels[order]]
        flat = figure.add_subplot(2, 2, place)
        solid = figure.add_subplot(2, 2, place + 2, projection="3d", zlabel="t3")
        solid.set_box_aspect(None, zoom=0.9)
        solid.locator_params(nbins=4)
        for k, axes in (2, flat), (3, solid):
            axes.scatter(*points[:, :k].T, c=colours, s=9, linewidths=0, alpha=0.8)
            title = f"{name}, {k} dimensions: LDA accuracy {space.accuracy[k]:.0f}%"
            axes.set(title=title, xlabel="t1", ylabel="t2")
    keys = [Patch(color=c, label=n) for c, n in zip((ORANGE, GREEN, BLUE), SHOWN, strict=True)]
    figure.legend(handles=keys, loc="outside upper center", ncols=3)
    return figure


def _gains(results: Results) -> Figure:
    figure = Figure((9.5, 6.2))
    rows = figure.subplots(2, 1, sharex=True)
    for axes, (title, side) in zip(rows, _sides(results), strict=True):
        ours, direct = (np.array(side[m]["by_attribute"], float) for m in ("ours", "direct"))
        at, colours = np.arange(len(ours)), np.where(ours > direct, BLUE, ORANGE)
        low = min(50, np.nanmin([ours, direct]) - 2)
        axes.bar(at, np.minimum(ours, direct), color="0.87")
        axes.bar(at, np.abs(ours - direct), bottom=np.minimum(ours, direct), color=colours)
        axes.set(title=title, ylabel="AUC", ylim=(low, 100), xlim=(-1, len(at)))
    rows[1].set_xticks(at, results["attributes"], rotation=90, fontsize=7.5)
    keys = [
        Patch(color=BLUE, label="Latent is better"),
        Patch(color=ORANGE, label="Direct is better"),
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=2)
    return figure
