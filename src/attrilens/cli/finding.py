"""The command that finds objects."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import attrilens
from attrilens.cli import options, outputs, tables

if TYPE_CHECKING:
    import pandas as pd

    from attrilens.storage.contents import ModelContents


@click.command()
@options.model
@options.inputs
@options.images
@click.option("--count", is_flag=True, help="Give a row for each picture, with a count by class.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="The least score. Default: that at which held-out pictures were counted without bias.",
)
@click.option("--classes", metavar="A,B", help="Give only the objects of these classes.")
@click.option("--anyway", is_flag=True, help="Describe unfamiliar objects too.")
@click.option(
    "--draw", type=options.PATH, metavar="DIR", help="Put copies with named boxes in this folder."
)
@options.annotation_format
@options.device
@options.scheduler
@options.formatted_output
def find(
    model_file: Path,
    inputs: tuple[str, ...],
    count: bool,
    draw: Path | None,
    format: str | None,
    device: str | None,
    scheduler: str | None,
    output: Path | None,
    force: bool,
    **how: Any,
) -> None:
    """Find the objects in pictures, and describe or count them.

    MODEL must have been trained with --find.
    """
    from attrilens.cli.drawn_copies import copy_paths, write_copies
    from attrilens.model import finding
    from attrilens.model.annotations import annotated_objects
    from attrilens.model.job import start

    given = options.named_inputs(inputs, how)
    if given is None:
        raise click.UsageError("Give at least one image, folder or table.")
    if count and format:
        raise click.UsageError("--count takes no --format.")
    options.check_format(format, output)
    with outputs.replacing(output, force, [model_file, *inputs]):
        model = attrilens.load(model_file, device=device).contents
        finding.finder_of(model)
        copies = copy_paths(model, given, how["images"], draw, force) if draw else {}
        with start(None, scheduler) as job:
            found = finding.find_objects(model, given, job=job, describe=not count, **how)
            content = annotated_objects(model, found, format, how["images"], job) if format else b""
            drawn = write_copies(model, found, copies, force, job)
        if draw:
            click.echo(f"Drew {drawn:,} pictures in {str(draw)!r}.", err=True)
        if format and output:
            outputs.write(output, force, [content])
            click.echo(f"Wrote {str(output)!r}.", err=True)
        elif count:
            tables.emit(finding.count_table(found), output, force)
        else:
            frame = finding.object_table(model, found)
            tables.emit(frame, output, force, _brief(model, frame))


def _brief(model: ModelContents, frame: pd.DataFrame) -> list[str]:
    """The columns that a terminal shows. The score stands for the class's probability."""
    columns = tables.brief_columns(model, frame)
    return [name for name in columns if name != "class_probability"]
