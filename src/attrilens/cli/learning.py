"""The commands that take a labelled table."""

from pathlib import Path
from typing import Any

import click

import attrilens
from attrilens.cli import options, tables


@click.command()
@options.table
@options.images
@options.features
@click.option("--signatures", type=options.PATH, metavar="TABLE", help="Each class's attributes.")
@click.option(
    "--method", type=click.Choice(["auto", "paper", "direct"]), default="auto", show_default=True
)
@click.option("--backbone", metavar="NAME", help="What turns images into features.")
@click.option("--group", metavar="COLUMN", help="Keep rows with one value of it in one fold.")
@click.option("--image-column", metavar="COLUMN", help="If it has none of the usual names.")
@click.option("--class-column", metavar="COLUMN", help="If it has none of the usual names.")
@click.option("--ignore", multiple=True, metavar="A,B", help="Columns to pass over.")
@click.option("--attributes", multiple=True, metavar="A,B", help="Columns to learn in any case.")
@click.option("--components", type=click.IntRange(1), metavar="N", help="The latent space's size.")
@click.option(
    "--selection",
    type=click.Choice(["split", "folds", "classes"]),
    help="How the paper's method chooses that size.",
)
@options.scheduler
@click.option("-o", "--output", type=options.PATH, metavar="MODEL", required=True)
def train(table: Path, components: int | None, **settings: Any) -> None:
    """Train a model on a table of labels.

    TABLE may also be a folder with a subfolder for each class.
    """
    from attrilens.cli.display import show_training

    options.one_source(settings["images"], settings["features"])
    model = attrilens.train(table, n_components=components or "auto", **settings)
    show_training(model.summary, settings["output"])


@click.command()
@options.model
@options.table
@options.images
@options.features
@options.classes
@options.as_json
@options.output(".html", "Write a report with charts and pictures.", "--report")
@options.scheduler
def evaluate(model_file: Path, table: Path, as_json: bool, report: Path | None, **how: Any) -> None:
    """Measure a model on a labelled table."""
    from attrilens.cli import display
    from attrilens.data.output import refuse_overwrite

    options.one_source(how["images"], how["features"])
    if report:
        refuse_overwrite(report, [model_file, table])
    evaluation = attrilens.load(model_file).evaluate(table, **how)
    figures = evaluation.to_dict()
    if as_json:
        display.show_json(figures)
    else:
        display.show_scores(f"On {figures['rows']:,} rows of {table}", figures, each=True)
    if report:
        evaluation.save_report(report)
        click.echo(f"Wrote {str(report)!r}.", err=True)


@click.command()
@options.model
@options.table
@options.images
@options.features
@options.top
@options.csv_output
def audit(model_file: Path, table: Path, output: Path | None, **how: Any) -> None:
    """List the labels that are most likely wrong."""
    options.one_source(how["images"], how["features"])
    model = attrilens.load(model_file)
    tables.check_output(output, [model_file, table], model)
    tables.emit(model.audit(table, **how), output)
