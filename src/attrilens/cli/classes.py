"""The commands that list and change a model's classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import attrilens
from attrilens.cli import options, outputs
from attrilens.errors import listing


@contextmanager
def _changing(
    model_file: Path, output: Path | None, device: str | None = None
) -> Iterator[attrilens.Model]:
    """Lend the model, then save it in place or to `output`."""
    from attrilens.cli.display import say
    from attrilens.model.model import changing

    with changing(model_file, output, device) as model:
        yield model
    say(f"Saved {output or model_file}. Added classes: {listing(model.added, 20) or 'none'}.")


@click.command()
@options.model
@click.argument("name", required=False)
@options.has
@options.lacks
@click.option("--examples", type=options.PATH, metavar="DIR", help="Images of the class.")
@click.option("--features", type=options.PATH, metavar="FILE", help="Or their features.")
@click.option("--words", metavar="TEXT", help="What it is, to pick examples from --pool.")
@click.option("--pool", type=options.PATH, metavar="DIR", help="Unsorted images, or a table.")
@click.option(
    "--without", multiple=True, metavar="A,B", help="Files among those picks to strike out."
)
@options.images
@click.option("--signatures", type=options.PATH, metavar="TABLE", help="Add a table of classes.")
@options.max_cost
@options.device
@options.new_model
def add_class(
    model_file: Path,
    name: str | None,
    signatures: Path | None,
    output: Path | None,
    max_cost: float | None,
    device: str | None,
    **known: Any,
) -> None:
    """Teach a model a class from a description, examples or words."""
    if (name is None) == (signatures is None) or (signatures and any(known.values())):
        raise click.UsageError("Give a NAME with what is known of it, or --signatures alone.")
    limit: Any = {} if max_cost is None else {"max_cost": max_cost}
    with _changing(model_file, output, device) as model:
        if signatures is not None:
            model.add_classes(signatures, **limit)
        elif name is not None:
            model.add_class(name, **known, **limit)


@click.command("classes")
@options.model
@options.table_output
def list_classes(model_file: Path, output: Path | None, force: bool) -> None:
    """List a model's classes. With -o, write their signatures."""
    from attrilens.cli.display import grid
    from attrilens.cli.tables import emit
    from attrilens.model.descriptions import usual_answers

    model = attrilens.load(model_file)
    signatures = model.signatures
    if output:
        with outputs.replacing(output, force, [model_file]):
            shares = signatures.columns.difference(list(model.contents.schema.numbers.values()))
            rounded = signatures.round(dict.fromkeys(shares, 4))
            emit(rounded.reset_index(allow_duplicates=True), output, force)
        return
    rows = []
    for name, values in signatures.iterrows():
        source = "trained"
        if item := model.added.get(str(name)):
            source = f"added, with {item.n_examples} examples" if item.n_examples else "added"
            source += f", model-labelled from {item.words!r}" if item.words else ""
        rows.append(
            (name, source, listing(usual_answers(model.contents.schema, values.to_numpy())))
        )
    grid(["class", "source", "usually has"], rows)


@click.command()
@options.model
@click.argument("name")
@options.new_model
def remove_class(model_file: Path, name: str, output: Path | None) -> None:
    """Stop a model from predicting a class."""
    with _changing(model_file, output) as model:
        model.remove_class(name)


@click.command()
@options.model
@click.argument("name")
@click.argument("new_name")
@options.new_model
def rename_class(model_file: Path, name: str, new_name: str, output: Path | None) -> None:
    """Give an added class another name."""
    with _changing(model_file, output) as model:
        model.rename_class(name, new_name)


@click.command()
@options.model
@options.inputs
@options.images
@options.features
@options.classes
@options.max_cost
@options.device
@options.new_model
def adapt(
    model_file: Path, inputs: tuple[str, ...], device: str | None, output: Path | None, **how: Any
) -> None:
    """Tune the added classes on unlabelled images."""
    with _changing(model_file, output, device) as model:
        model.adapt(options.named_inputs(inputs, how), **how)
