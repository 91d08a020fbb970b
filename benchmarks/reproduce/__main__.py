"""The command ``python -m benchmarks.reproduce``."""

import json
from pathlib import Path

import click

from attrilens.errors import InputError
from benchmarks.reproduce.experiment import reproduce
from benchmarks.reproduce.figures import save_figures
from benchmarks.reproduce.tables import markdown

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--images", type=FOLDER, help="a-Pascal's images, if they are not in FOLDER.")
@click.option(
    "--yahoo-images",
    type=FOLDER,
    help="a-Yahoo's images. Without them, folds of held-out a-Pascal classes stand in.",
)
@click.option("--backbone", default="classic", show_default=True, help="The features.")
@click.option(
    "--discriminative",
    type=click.IntRange(1, 10_000),
    default=1000,
    show_default=True,
    help="The number of random class splits in Table 1.",
)
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True)
def main(
    folder: Path,
    images: Path | None,
    yahoo_images: Path | None,
    backbone: str,
    discriminative: int,
    output: Path,
) -> None:
    """Write the paper's figures and tables beside ours. FOLDER holds a-Pascal's attribute_data."""
    output.mkdir(parents=True, exist_ok=True)
    try:
        results, spaces = reproduce(folder, images, yahoo_images, backbone, discriminative)
    except InputError as error:
        raise click.ClickException(str(error)) from error
    (output / "results.json").write_text(json.dumps(results, indent=1), "utf-8")
    (output / "results.md").write_text(page := markdown(results), "utf-8")
    save_figures(results, spaces, output)
    click.echo(page)


if __name__ == "__main__":
    main()
