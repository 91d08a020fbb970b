"""The commands that take a labelled table."""

from pathlib import Path
from typing import Any

import click

import attrilens
from attrilens.cli import options, outputs, tables


@click.command()
@click.argument("table", metavar="TABLE...", nargs=-1, required=True, type=options.PATH)
@options.images
@options.features
@options.schema
@options.words
@click.option(
    "--thorough", is_flag=True, help="Use 224 px and a second view. Several times as slow."
)
@click.option("--find", is_flag=True, help="Learn to find the boxed objects too.")
@click.option("--signatures", type=options.PATH, metavar="TABLE", help="Each class's attributes.")
@click.option(
    "--method", type=click.Choice(["auto", "paper", "direct"]), default="auto", show_default=True
)
@options.backbone
@options.column_roles
@click.option("--components", type=click.IntRange(1), metavar="N", help="The latent space's size.")
@click.option(
    "--selection",
    type=click.Choice(["split", "folds", "classes"]),
    help="How the paper's method chooses that size.",
)
@options.device
@options.scheduler
@click.option("-o", "--output", type=options.PATH, metavar="MODEL", required=True)
def train(table: tuple[Path, ...], components: int | None, **settings: Any) -> None:
    """Train a model on a table of labels.

    TABLE may also be another tool's export, or a folder with a subfolder for each class.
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
@options.top
@options.device
@options.table_output
def audit(
    model_file: Path, table: Path, device: str | None, output: Path | None, force: bool, **how: Any
) -> None:
    """List the labels that are most likely wrong."""
    options.one_source(how["images"], how["features"])
    with outputs.replacing(output, force, [model_file, table]):
        tables.emit(attrilens.load(model_file, device=device).audit(table, **how), output, force)


@click.command("next-rows")
@options.table
@options.images
@options.features
@options.schema
@options.backbone
@options.device
@click.option("--top", type=click.IntRange(1), metavar="N", default=50, show_default=True)
@options.table_output
def next_rows(table: Path, top: int, output: Path | None, force: bool, **how: Any) -> None:
    """List the rows to label next in a spreadsheet.

    TABLE is made if it is not there.
    """
    options.one_source(how["images"], how["features"])
    with outputs.replacing(output, force, [table]):
        tables.emit(attrilens.label(table, **how).next_rows(top), output, force)


@click.command()
@options.table
@options.column_roles
@options.output(".toml", "Write it here. TABLE's name with .schema.toml is read unasked.")
def schema(table: Path, output: Path | None, force: bool, **roles: Any) -> None:
    """Write out how a table is read, as a schema to edit."""
    from attrilens.io.tables.schema_file import schema_text

    with outputs.replacing(output, force, [table]):
        content = schema_text(table, **roles).encode()
        if output:
            outputs.write(output, force, [content])
            click.echo(f"Wrote {str(output)!r}.", err=True)
        else:
            click.echo(content, nl=False)
