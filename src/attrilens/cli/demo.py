"""A tour of attrilens on pictures that it draws itself."""

from pathlib import Path

import click

import attrilens
from attrilens.cli import options
from attrilens.errors import InputError


@click.command()
@click.argument("folder", metavar="[DIR]", default="attrilens-demo", type=options.PATH)
def demo(folder: Path) -> None:
    """Try attrilens on synthetic beetles that it draws."""
    from attrilens.cli import display
    from attrilens.demo.data_set import draw_demo

    def step(title: str, command: str = "") -> None:
        display.say(f"\n{title}", "bold cyan")
        display.say(f"$ attrilens {command}\n", "dim")

    folder = _unused(folder)
    display.say(f"Drawing synthetic beetles in {folder}. Real photographs are harder than these.")
    draw_demo(folder)
    images, test, output = folder / "images", folder / "test.csv", folder / "beetles.attrilens"

    step("1. Train", "train labels.csv --images images -o beetles.attrilens")
    model = attrilens.train(folder / "labels.csv", images, output=output)
    display.show_training(model.summary, output)

    step("2. Describe new pictures", "predict beetles.attrilens test.csv --images images")
    described = model.predict(test, images=images)[["image", "class", "tags"]]
    display.grid(list(described.columns), described.head(4).to_numpy())

    step("3. Learn a class from words", "add-class beetles.attrilens --signatures new_class.csv")
    model.add_classes(folder / "new_class.csv").save(output)
    evaluation = model.evaluate(test, images)
    ((name, signature),) = model.signatures.loc[list(model.added)].iterrows()
    column = model.classes.index(str(name))
    members, found = evaluation.rows.y == column, evaluation.rows.predicted == column
    display.say(
        f"It has seen no {name}. It is told: {', '.join(signature.index[signature > 0.5])}."
    )
    display.say(
        f"It finds {(found & members).sum()} of the {members.sum()} in the test pictures, and "
        f"takes {(found & ~members).sum()} of the other {(~members).sum()} for one."
    )

    picture = described["image"][members].iloc[0]
    step("4. Ask why", f"explain beetles.attrilens images/{picture}")
    display.show_explanation(model.explain(images / picture))

    step("5. Report", "evaluate beetles.attrilens test.csv --images images --report report.html")
    evaluation.save_report(folder / "report.html")
    display.say(f"Open {(folder / 'report.html').absolute().as_uri()}")
    display.say(f"For your own pictures, lay out a folder like {folder}.")


def _unused(folder: Path) -> Path:
    """`folder` if it is new or empty. An earlier demo may hold the user's work, so it is kept."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a new folder for the demo.")
    base, number = folder, 1
    if folder.is_dir() and any(folder.iterdir()) and not (folder / "beetles.attrilens").exists():
        base = folder = folder / "attrilens-demo"
    while folder.exists() and (folder.is_file() or any(folder.iterdir())):
        number += 1
        folder = base.absolute().with_name(f"{base.absolute().name}-{number}")
    return folder
