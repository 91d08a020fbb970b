"""The commands that measure predictions against a labelled table."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import attrilens
from attrilens.cli import options, outputs, tables

if TYPE_CHECKING:
    from attrilens.report.evaluation import Evaluation

_report = options.output(".html", "Write a report with charts and pictures.", "--report")
_against = click.option(
    "--against", type=options.PATH, metavar="OTHER", help="Show the gain over another such file."
)
_changed = click.option(
    "--changed", type=options.PATH, metavar="FILE.csv", help="List the answers that differ from it."
)


@click.command()
@options.model
@options.table
@options.images
@options.features
@options.classes
@options.sure
@options.recall
@_against
@_changed
@options.as_json
@_report
@options.device
@options.scheduler
def evaluate(model_file: Path, table: Path, device: str | None, **how: Any) -> None:
    """Measure a model on a labelled table."""
    options.one_source(how["images"], how["features"])
    load = partial(attrilens.load, device=device)
    _measure(lambda path, **own: load(path).evaluate(table, **own), model_file, table, **how)


@click.command()
@click.argument("predictions", type=options.PATH)
@options.table
@options.images
@options.schema
@_against
@_changed
@options.as_json
@_report
def score(predictions: Path, table: Path, **how: Any) -> None:
    """Measure any tool's table of predictions."""
    _measure(lambda path, **own: attrilens.score(path, table, **own), predictions, table, **how)


def _names(this: Path, other: Path) -> tuple[str, str]:
    """The two files' names, or their paths if the names are the same."""
    return (str(this), str(other)) if this.name == other.name else (this.name, other.name)


def _measure(
    measured: Callable[..., Evaluation],
    subject: Path,
    table: Path,
    against: Path | None,
    changed: Path | None,
    as_json: bool,
    report: Path | None,
    force: bool,
    **how: Any,
) -> None:
    from attrilens.cli import display

    if changed and not (against and changed.suffix.lower() == ".csv"):
        raise click.UsageError("--changed takes --against, and a name that ends in .csv.")
    # The files come first, since whoever reads the figures may stop halfway.
    inputs = [subject, table, against]
    with outputs.replacing(report, force, inputs), outputs.replacing(changed, force, inputs):
        evaluation = measured(subject, **how)
        comparison = evaluation.against(measured(against, **how)) if against else None
        if report:
            outputs.refuse_others_work(report, force)
            if against:
                evaluation.save_report(report, comparison, _names(subject, against))
            else:
                evaluation.save_report(report)
            click.echo(f"Wrote {str(report)!r}.", err=True)
        if changed and comparison:
            tables.emit(comparison.changed, changed, force)
    figures = evaluation.to_dict() | ({"against": comparison.to_dict()} if comparison else {})
    if as_json:
        display.show_json(figures)
    elif against:
        display.show_comparison(f"{subject.name} against {against.name}", figures["against"])
    else:
        if figures["rows"] or "finding" not in figures:
            display.show_scores(f"On {figures['rows']:,} rows of {table}", figures, each=True)
        display.show_finding(figures)
