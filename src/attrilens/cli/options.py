"""The arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
FORMATS = {
    "coco": ".json",
    "cvat": ".xml",
    "cvat-labels": ".json",
    "label-studio": ".json",
    "label-studio-interface": ".xml",
}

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
device = click.option(
    "--device", metavar="NAME", help="Where the backbone runs: cpu, cuda, openvino or a provider."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
has = click.option("--has", multiple=True, metavar="A,B", help="Attributes that are present.")
lacks = click.option("--lacks", multiple=True, metavar="A,B", help="Attributes that are absent.")
top = click.option("--top", type=click.IntRange(1), metavar="N", help="List only the first N.")
new_model = click.option(
    "-o", "--output", type=PATH, metavar="MODEL", help="Write here, and leave MODEL as it is."
)
force = click.option("--force", is_flag=True, help="Replace an output file whatever it holds.")
backbone = click.option("--backbone", metavar="NAME", help="What turns images into features.")
words = click.option(
    "--words", is_flag=True, help="Learn from the names too. It downloads 813 MB once."
)


def _shares_by_name(context: object, option: object, pairs: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(share) for name, share in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError:
        raise click.BadParameter("Give a name and a share, as in defect=0.98.") from None


recall = click.option(
    "--recall",
    multiple=True,
    callback=_shares_by_name,
    metavar="NAME=SHARE",
    help="Find at least this share of it, as in defect=0.98.",
)
sure = click.option(
    "--sure",
    type=click.FloatRange(0.5, 1, max_open=True),
    metavar="SHARE",
    help="Answer only where this often right, such as 0.95.",
)
anyway = click.option("--anyway", is_flag=True, help="Answer for unfamiliar pictures too.")
schema = click.option("--schema", type=PATH, metavar="FILE", help="What the table's columns hold.")
max_cost = click.option(
    "--max-cost",
    type=click.FloatRange(0, 100),
    metavar="POINTS",
    callback=lambda ctx, parameter, points: None if points is None else points / 100,
    help="The accuracy that a class may take from the trained ones. Default: 3.",
)


def column_roles(command: Any) -> Any:
    """The options that say what some columns of a table are."""
    unusual = "If it has none of the usual names."
    for option in (
        click.option(
            "--attributes", multiple=True, metavar="A,B", help="Columns to learn in any case."
        ),
        click.option("--ignore", multiple=True, metavar="A,B", help="Columns to pass over."),
        click.option("--class-column", metavar="COLUMN", help=unusual),
        click.option("--image-column", metavar="COLUMN", help=unusual),
        click.option(
            "--group", metavar="COLUMN", help="Keep rows with one value of it in one fold."
        ),
    ):
        command = option(command)
    return command


def output(suffixes: str, text: str, *names: str, required: bool = False) -> Callable[[Any], Any]:
    """An option for a file to write. Its suffix keeps a slip from hitting a picture or a model."""

    def check(ctx: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if path is not None and path.suffix.lower() not in suffixes.split():
            raise click.BadParameter(f"the name must end in {' or '.join(suffixes.split())}.")
        return path

    option = click.option(
        *(names or ("-o", "--output")),
        type=PATH,
        metavar=f"FILE{suffixes.split()[0]}",
        help=text,
        callback=check,
        required=required,
    )
    return lambda command: option(force(command))


table_output = output(".csv .json .xlsx", "Write a CSV, JSON or xlsx file.")
formatted_output = output(
    ".csv .json .xlsx .xml", "Write a CSV, JSON or xlsx file, or that of --format."
)
annotation_format = click.option(
    "--format", type=click.Choice(list(FORMATS)), help="Write pre-annotations to -o."
)


def check_format(format: str | None, output: Path | None) -> None:
    suffix = output.suffix.lower() if output else None
    if format and suffix != FORMATS[format]:
        raise click.UsageError(f"--format {format} takes -o FILE{FORMATS[format]}.")
    if suffix == ".xml" and not format:
        raise click.UsageError("Say which XML to write, such as --format cvat.")


def one_source(images: Path | None, features: Path | None) -> None:
    if images and features:
        raise click.UsageError("Give --images or --features, not both.")


def named_inputs(inputs: tuple[str, ...], how: dict[str, Any]) -> list[Any] | None:
    """What was named; failing that, the whole folder of ``--images``."""
    one_source(how["images"], how.get("features"))
    if not inputs and how["images"]:
        return [how["images"].absolute()]
    return list(inputs) or None
