"""A tour of attrilens on pictures that it draws itself."""

from pathlib import Path

import click

import attrilens
from attrilens.cli import options, outputs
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

    step("1. Label a bare folder", "label begun.csv --images images")
    _label(folder)

    step(
        "2. Or train on a table that you have",
        "train labels.csv --images images -o beetles.attrilens",
    )
    model = attrilens.train(folder / "labels.csv", images, output=output)
    display.show_training(model.summary, output)

    step("3. Describe new pictures", "predict beetles.attrilens test.csv --images images")
    described = model.predict(test, images=images)[["image", "class", "tags"]]
    display.grid(list(described.columns), described.head(4).to_numpy())

    step(
        "4. Learn a class from a description",
        "add-class beetles.attrilens --signatures new_class.csv",
    )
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
    step("5. Ask why", f"explain beetles.attrilens images/{picture}")
    display.show_explanation(model.explain(images / picture))

    step("6. Report", "evaluate beetles.attrilens test.csv --images images --report report.html")
    report = folder / "report.html"
    with outputs.replacing(report, force=False, inputs=[]):  # That command may then replace it.
        evaluation.save_report(report)
    display.say(f"Open {report.absolute().as_uri()}")
    display.say(f"To label some beetles yourself, in {folder}, run the command of step 1.")


def _label(folder: Path) -> None:
    """Answer some pages in a person's place, from what the drawing program wrote down."""
    import pandas as pd

    from attrilens.cli import display

    truth = pd.concat(pd.read_csv(folder / name) for name in ("labels.csv", "test.csv"))
    truth = truth.set_index("image")
    schema = {"horn": "yes/no", "pattern": sorted(set(truth["pattern"]))}
    work = attrilens.label(folder / "begun.csv", folder / "images", schema=schema)
    display.say("The app shows pages of 24 pictures. Here a program gives the answers.")
    for name in [name for name in schema for _ in range(3)]:
        if page := work.ask(name):
            work.answer(page, truth[name][page.keys].tolist())
    rows = (
        (name, count, f"{right:.0%}", f"{low:.0%} to {high:.0%}", pages)
        for name, count, right, low, high, pages in work.progress()[
            ["attribute", "answers", "accuracy", "low", "high", "pages"]
        ].to_numpy()
    )
    display.grid(["attribute", "answers", "right", "95% interval", "pages to go"], rows, [1, 2, 4])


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
