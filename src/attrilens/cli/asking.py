"""The commands that take pictures."""

from pathlib import Path
from typing import Any

import click

import attrilens
from attrilens.cli import options, outputs, tables


@click.command()
@options.model
@options.inputs
@options.images
@options.features
@options.classes
@options.sure
@options.recall
@options.anyway
@click.option("--fill", is_flag=True, help="Copy a TABLE, with its blanks filled in and marked.")
@click.option("--group", metavar="COLUMN", help="Give one answer for each value of this column.")
@options.has
@options.lacks
@click.option("--known", is_flag=True, help="Take a TABLE's own attribute labels as true.")
@options.annotation_format
@options.device
@options.scheduler
@options.formatted_output
def predict(
    model_file: Path,
    inputs: tuple[str, ...],
    fill: bool,
    format: str | None,
    device: str | None,
    output: Path | None,
    force: bool,
    **how: Any,
) -> None:
    """Describe images, and say which class they are."""
    given = options.named_inputs(inputs, how)
    if (fill or how["known"]) and len(inputs) != 1:
        raise click.UsageError("--fill and --known take one table.")
    if fill or format:
        own = [*["features"] * bool(format), "group", "has", "lacks", "known"]
        if clashes := [name for name in own if how.pop(name)] + ["format"] * bool(fill and format):
            raise click.UsageError(f"--{'fill' if fill else 'format'} takes no --{clashes[0]}.")
    options.check_format(format, output)
    with outputs.replacing(output, force, [model_file, *inputs]):
        model = attrilens.load(model_file, device=device)
        if format and output:
            outputs.write(output, force, [model.annotate(given, format, **how)])
            click.echo(f"Wrote {str(output)!r}.", err=True)
            return
        if fill:
            filled = model.filled(inputs[0], **how)
            tables.emit(filled.frame(), output, force, content=filled.content)
            return
        frame = model.predict(inputs[0] if how["known"] else given, **how)
        tables.emit(frame, output, force, tables.brief_columns(model.contents, frame))


@click.command()
@options.model
@click.argument("image", required=False, type=options.PATH)
@click.option("--box", metavar="XMIN,YMIN,XMAX,YMAX", help="The part of the image to look at.")
@options.features
@click.option("--row", type=click.IntRange(0), metavar="N", help="The row of --features, from 0.")
@options.has
@options.lacks
@click.option("--against", metavar="CLASS", help="Compare with this class, not the runner-up.")
@options.classes
@options.anyway
@options.device
@options.as_json
@click.option("--where", metavar="ATTRIBUTE", help="Draw where the image speaks for it, to -o.")
@options.output(".png", "Where to write that picture.")
def explain(
    model_file: Path,
    image: Path | None,
    box: str | None,
    as_json: bool,
    where: str | None,
    device: str | None,
    output: Path | None,
    force: bool,
    **how: Any,
) -> None:
    """Say why an image gets its class. Correct its attributes with --has and --lacks."""
    from attrilens.cli import display

    corners: Any = None
    if box is not None:
        if len(corners := box.split(",")) != 4:
            raise click.BadParameter("give four numbers with commas.", param_hint="--box")
        corners = tuple(click.INT(corner) for corner in corners)
    if (where is None) != (output is None) or (where and image is None):
        raise click.UsageError("--where takes an IMAGE and -o FILE.png, and -o takes --where.")
    with outputs.replacing(output, force, [model_file, image]):
        model = attrilens.load(model_file, device=device)
        why = model.explain(image, box=corners, **how)
        if where and output:
            from attrilens.model.inputs import one_picture
            from attrilens.model.where import drawn

            outputs.write(
                output, force, [drawn(model.contents, one_picture(image, corners), where)]
            )
            click.echo(f"Wrote {str(output)!r}.", err=True)
    if as_json:
        display.show_json(why.to_dict())
    else:
        display.show_explanation(why)


@click.command()
@options.model
@click.argument("query")
@options.inputs
@options.images
@options.features
@click.option("--like", type=options.PATH, metavar="IMAGE", help="Rank by likeness to it too.")
@click.option("--whole", is_flag=True, help="Rank whole pictures, even if the model finds objects.")
@options.anyway
@options.top
@options.device
@options.scheduler
@options.table_output
def search(
    model_file: Path,
    query: str,
    inputs: tuple[str, ...],
    device: str | None,
    output: Path | None,
    force: bool,
    **how: Any,
) -> None:
    """Rank images, or the objects that the model finds in them, by their attributes.

    QUERY is like 'Furry and not (Horn or colour=red)' or 'class=dog'. With --like it may be ''.
    """
    given = options.named_inputs(inputs, how)
    with outputs.replacing(output, force, [model_file, *inputs]):
        found = attrilens.load(model_file, device=device).search(query, given, **how)
        tables.emit_ranked(found, output, force)
    if (fit := found.attrs["fit"]) is not None:
        click.echo(f"{fit:,} of {found.attrs['rows']:,} fit the query.", err=True)


@click.command()
@options.model
@options.inputs
@options.images
@options.features
@options.top
@options.device
@options.table_output
def odd(
    model_file: Path,
    inputs: tuple[str, ...],
    device: str | None,
    output: Path | None,
    force: bool,
    **how: Any,
) -> None:
    """Rank images by how unlike the training images they are."""
    given = options.named_inputs(inputs, how)
    with outputs.replacing(output, force, [model_file, *inputs]):
        model = attrilens.load(model_file, device=device)
        tables.emit_ranked(model.oddness(given, **how), output, force)


@click.command()
@options.inputs
@options.images
@click.option("--backbone", metavar="NAME", help="A backbone, or a model file to take its own.")
@options.device
@options.scheduler
@options.output(".npy", "Where to write the features.", required=True)
def embed(inputs: tuple[str, ...], backbone: str | None, force: bool, **how: Any) -> None:
    """Turn images into features."""
    given = options.named_inputs(inputs, how) or []
    with outputs.replacing(how["output"], force, inputs):
        X = attrilens.embed(given, backbone=_backbone(backbone), **how)
    click.echo(f"Wrote {len(X):,} rows of {X.shape[1]:,} to {str(how['output'])!r}.", err=True)


@click.command()
@options.model
@click.option("--portable", is_flag=True, help="For OpenVINO, browsers and other runtimes. Larger.")
@click.option("--batch", is_flag=True, help="Take several pictures of one size at once.")
@options.sure
@options.recall
@options.output(".onnx", "Where to write it.", required=True)
def export(model_file: Path, output: Path, force: bool, **how: Any) -> None:
    """Write the model as one ONNX file, from pixels to answers."""
    with outputs.replacing(output, force, [model_file]):
        outputs.write(output, force, [content := attrilens.load(model_file).export(**how)])
    click.echo(f"Wrote {len(content) / 1e6:.0f} MB to {str(output)!r}.", err=True)


def _backbone(name: str | None) -> Any:
    if name and Path(name).is_file() and not name.lower().endswith(".onnx"):
        return attrilens.load(name).contents.own_backbone()
    return name
