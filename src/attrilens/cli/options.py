"""The arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)

model = click.argument("model_file", metavar="MODEL", type=PATH)
table = click.argument("table", type=PATH)
inputs = click.argument("inputs", metavar="[IMAGE | DIR | TABLE]...", nargs=-1)
images = click.option(
    "--images", type=PATH, metavar="DIR", help="Where a table's images are. Default: beside it."
)
features = click.option(
    "--features",
    type=PATH,
    metavar="FILE",
    help="In place of images: a .npy file, or a folder of them.",
)
classes = click.option("--classes", metavar="A,B", help="The only classes that may be predicted.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on a Dask cluster.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
has = click.option("--has", multiple=True, metavar="A,B", help="Attributes that are present.")
lacks = click.option("--lacks", multiple=True, metavar="A,B", help="Attributes that are absent.")
top = click.option("--top", type=click.IntRange(1), metavar="N", help="List only the first N.")
new_model = click.option(
    "-o", "--output", type=PATH, metavar="MODEL", help="Write here, and leave MODEL as it is."
)


def output(suffix: str, text: str, *names: str, required: bool = False) -> Callable[[Any], Any]:
    """An option for a file to write. Its suffix keeps a slip from hitting a picture or a model."""

    def check(ctx: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if path is not None and path.suffix.lower() != suffix:
            raise click.BadParameter(f"the name must end in {suffix}.")
        if path is not None and not path.parent.is_dir():
            raise click.BadParameter(f"there is no folder {str(path.parent)!r}.")
        return path

    return click.option(
        *(names or ("-o", "--output")),
        type=PATH,
        metavar=f"FILE{suffix}",
        help=text,
        callback=check,
        required=required,
    )


csv_output = output(".csv", "Write a CSV file.")


def one_source(images: Path | None, features: Path | None) -> None:
    if images and features:
        raise click.UsageError("Give --images or --features, not both.")


def named_inputs(inputs: tuple[str, ...], how: dict[str, Any]) -> list[Any] | None:
    """What was named; failing that, the whole folder of ``--images``."""
    one_source(how["images"], how.get("features"))
    if not inputs and how["images"]:
        return [how["images"].absolute()]
    return list(inputs) or None
