"""The commands that take pictures."""

from pathlib import Path
from typing import Any

import click

import attrilens
from attrilens.cli import options, tables
from attrilens.errors import require


@click.command()
@options.model
@options.inputs
@options.images
@options.features
@options.classes
@click.option("--fill", is_flag=True, help="Copy a TABLE, with its blanks filled in and marked.")
@options.scheduler
@options.csv_output
def predict(
    model_file: Path, inputs: tuple[str, ...], fill: bool, output: Path | None, **how: Any
) -> None:
    """Describe images, and say which class they are."""
    given = options.named_inputs(inputs, how)
    if fill and len(inputs) != 1:
        raise click.UsageError("--fill takes one table.")
    model = attrilens.load(model_file)
    tables.check_output(output, [model_file, *inputs], model)
    if fill:
        tables.emit(model.fill(inputs[0], **how), output)
        return
    frame = model.predict(given, **how)
    brief = list(frame.columns[: list(frame.columns).index("tags") + 1])
    idle = ["status"] * bool((frame["status"] == "ok").all())
    idle += [] if model.classes else ["class", "class_probability"]
    tables.emit(frame, output, [name for name in brief if name not in idle])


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
@options.as_json
def explain(
    model_file: Path, image: Path | None, box: str | None, as_json: bool, **how: Any
) -> None:
    """Say why an image gets its class. Correct its attributes with --has and --lacks."""
    from attrilens.cli import display

    corners: Any = None
    if box is not None:
        if len(corners := box.split(",")) != 4:
            raise click.BadParameter("give four numbers with commas.", param_hint="--box")
        corners = tuple(click.INT(corner) for corner in corners)
    why = attrilens.load(model_file).explain(image, box=corners, **how)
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
@options.top
@options.scheduler
@options.csv_output
def search(
    model_file: Path, query: str, inputs: tuple[str, ...], output: Path | None, **how: Any
) -> None:
    """Rank images by their attributes.

    QUERY is like 'Furry and not (Horn or colour=red)'.
    """
    given = options.named_inputs(inputs, how)
    model = attrilens.load(model_file)
    tables.check_output(output, [model_file, *inputs], model)
    found = model.search(query, given, **how)
    tables.emit(found if "image" in found else found.reset_index(allow_duplicates=True), output)


@click.command()
@options.inputs
@options.images
@click.option("--backbone", metavar="NAME", help="A backbone, or a model file to take its own.")
@options.scheduler
@options.output(".npy", "Where to write the features.", required=True)
def embed(inputs: tuple[str, ...], backbone: str | None, **how: Any) -> None:
    """Turn images into features."""
    X = attrilens.embed(
        options.named_inputs(inputs, how) or [], backbone=_backbone(backbone), **how
    )
    click.echo(f"Wrote {len(X):,} rows of {X.shape[1]:,} to {str(how['output'])!r}.", err=True)


def _backbone(name: str | None) -> Any:
    if name and Path(name).is_file() and not name.lower().endswith(".onnx"):
        return attrilens.load(name).own_backbone()
    return name


@click.command()
@options.model
@click.option("--images", type=options.PATH, metavar="DIR", help="A folder to browse and search.")
@click.option("--labels", type=options.PATH, metavar="TABLE", help="A table to audit.")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True)
def serve(model_file: Path, **how: Any) -> None:
    """Open the model in a local web app."""
    for module in ("fastapi", "uvicorn"):
        require(module, "The app", "attrilens with the 'web' extra")
    from attrilens.web import serve

    serve(model_file, **how)
