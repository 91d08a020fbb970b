"""All that a report says, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from attrilens.io.paths import last_part
from attrilens.report import maps
from attrilens.report.examples import KINDS, Example, examples, heat_maps, thumbnails
from attrilens.report.finding import FindingSummary, summarise_finding
from attrilens.report.number_plots import NumberPlot, number_plots
from attrilens.report.results import Results
from attrilens.scoring import trust
from attrilens.scoring.bootstrap import Figure, Resampled
from attrilens.scoring.intervals import by_column

MOST_FAILURES = 20


@dataclass(frozen=True)
class AttributeSummary:
    """One probability column. `resampled` is None if it has no figures."""

    name: str
    positives: int
    known: int
    figures: dict[str, Figure]
    verdict: str
    reason: str
    lacks: str
    resampled: Resampled | None
    examples: dict[str, list[Example]]


@dataclass(frozen=True)
class Summary:
    """A report's content. No path in it reaches past a file's own name.

    Attributes
    ----------
    headline : the figures that could be measured, under the names that `Metrics` gives them.
    failures : the name and cause of the first rows that could not be read, of `failed_rows`.
    thumbnails : data URIs, by row. `heat_maps` are the same with evidence, by row and column.
    """

    table: str
    source: str
    method: str
    rows: int
    groups: int
    classes: int
    notes: list[str]
    failed_rows: int
    failures: list[tuple[str, str]]
    headline: dict[str, Figure]
    attributes: list[AttributeSummary]
    thumbnails: dict[int, str]
    heat_maps: dict[tuple[int, int], str]
    sure: dict[str, Any] | None
    named: list[dict[str, Any]]
    numbers: list[NumberPlot]
    confusion: maps.Grid | None
    mixups: list[maps.Mixup]
    class_map: maps.Grid | None
    latent: maps.Latent | None
    finding: FindingSummary | None


def summarise(results: Results) -> Summary:
    attributes, table = list(_attributes(results)), last_part(results.table)
    # A table with classes alone says nothing of the attributes.
    attributes = attributes if any(own.known for own in attributes) else []
    shown = [example for a in attributes for kind in a.examples.values() for example in kind]
    return Summary(
        table,
        last_part(results.source),
        results.method,
        results.metrics.headline["rows"],
        results.intervals.groups,
        len(results.signatures),
        [note.replace(results.table, table) for note in results.notes],
        len(results.problems),
        [
            (results.row_name(row), cause.partition(":")[0])  # The rest may name a path.
            for row, cause in islice(results.problems.items(), MOST_FAILURES)
        ],
        results.intervals.headline,
        attributes,
        thumbnails(results, shown),
        heat_maps(results, [a.examples.get(kind, []) for kind in KINDS[1:] for a in attributes]),
        results.sure,
        results.metrics.named,
        number_plots(results),
        *maps.confusion(results),
        maps.class_map(results),
        maps.latent(results),
        summarise_finding(results.finding, results.levels) if results.finding else None,
    )


def _attributes(results: Results) -> Iterator[AttributeSummary]:
    rows = results.rows
    for j, own, column, in_training, varies, guessed, (known, truth, p, decided) in zip(
        range(len(rows.varies)),
        results.metrics.attributes.to_dict("records"),
        results.intervals.columns,
        results.training_labels,
        rows.varies,
        results.guessed,
        by_column(rows.truth, rows.P, rows.decided),
        strict=True,
    ):
        if j in rows.schema.numbers:
            continue
        here = own["positives"], own["known"] - own["positives"]
        yield AttributeSummary(
            own["attribute"],
            own["positives"],
            own["known"],
            column.figures,
            *(
                trust.GUESSED
                if guessed
                else trust.verdict_on(column.figures, here, in_training, varies)
            ),
            trust.lacks(here, in_training),
            column.resampled,
            examples(results, j, known, truth == 1, p, decided) if len(known) else {},
        )
