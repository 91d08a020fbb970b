"""A tour of attrilens on pictures that it draws itself."""

from pathlib import Path

import click

import attrilens
from attrilens.cli import options, outputs
from attrilens.errors import InputError


@click.command()
@click.argument("folder", metavar="[DIR]", default="attrilens-demo", type=options.PATH)
@click.option("--find", is_flag=True, help="Find, count and describe the beetles on trays.")
def demo(folder: Path, find: bool) -> None:
    """Try attrilens on synthetic beetles that it draws."""
    from attrilens.cli import display

    folder = _unused(folder)
    display.say(f"Drawing synthetic beetles in {folder}. Real photographs are harder than these.")
    if find:
        _tour_of_trays(folder)
    else:
        _tour(folder)


def _step(title: str, command: str) -> None:
    from attrilens.cli import display

    display.say(f"\n{title}", "bold cyan")
    display.say(f"$ attrilens {command}\n", "dim")


def _tour(folder: Path) -> None:
    from attrilens.cli import display
    from attrilens.demo.data_set import draw_demo

    draw_demo(folder)
    images, test, output = folder / "images", folder / "test.csv", folder / "beetles.attrilens"

    _step("1. Label a bare folder", "label begun.csv --images images")
    _label(folder)

    _step(
        "2. Or train on a table that you have",
        "train labels.csv --images images -o beetles.attrilens",
    )
    model = attrilens.train(folder / "labels.csv", images, output=output)
    display.show_training(model.summary, output)

    _step("3. Describe new pictures", "predict beetles.attrilens test.csv --images images")
    described = model.predict(test, images=images)[["image", "class", "tags"]]
    display.grid(list(described.columns), described.head(4).to_numpy())

    _step(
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
    _step("5. Ask why", f"explain beetles.attrilens images/{picture}")
    display.show_explanation(model.explain(images / picture))

    _step("6. Report", "evaluate beetles.attrilens test.csv --images images --report report.html")
    report = folder / "report.html"
    with outputs.replacing(report, force=False, inputs=[]):  # That command may then replace it.
        evaluation.save_report(report)
    display.say(f"Open {report.absolute().as_uri()}")
    display.say(f"To label some beetles yourself, in {folder}, run the command of step 1.")
    display.say("To find and count beetles on trays, run: attrilens demo --find")


def _tour_of_trays(folder: Path) -> None:
    import pandas as pd

    from attrilens.cli import display
    from attrilens.cli.drawn_copies import copy_paths, write_copies
    from attrilens.demo.trays import draw_tray_demo
    from attrilens.model import finding
    from attrilens.model.job import start

    def show(table: pd.DataFrame) -> None:
        table = table.assign(image=[Path(image).name for image in table["image"]])
        numbers = [place for place, kind in enumerate(table.dtypes) if kind.kind in "if"]
        display.grid(list(table.columns), table.round(2).astype(object).to_numpy(), numbers)

    draw_tray_demo(folder)
    new, drawn, output = folder / "new", folder / "drawn", folder / "beetles.attrilens"

    _step("1. Train on boxes", "train labels.csv --images images --find -o beetles.attrilens")
    model = attrilens.train(folder / "labels.csv", folder / "images", find=True, output=output)
    display.show_training(model.summary, output)

    _step(
        "2. Find and describe the beetles on new trays", "find beetles.attrilens new --draw drawn"
    )
    with start() as job:
        found = finding.find_objects(model.contents, new, None, None, job)
        copies = copy_paths(model.contents, [new], None, drawn, force=False)
        write_copies(model.contents, found, copies, False, job)
    objects = finding.object_table(model.contents, found)
    show(objects[["image", *finding.BOX_COLUMNS, "class", "tags"]].head(4))
    display.say(f"Open {next(iter(copies.values())).absolute().as_uri()}")

    _step("3. Count them", "find beetles.attrilens new --count")
    show(finding.count_table(found))
    true_count = pd.read_csv(folder / "test.csv")["xmin"].count()
    display.say(f"It counts {len(found.objects)} beetles. The trays hold {true_count}.")

    query = "horn and glowing"
    _step("4. Search among them", f"search beetles.attrilens '{query}' new --top 3")
    show(model.search(query, new, top=3)[["image", *finding.BOX_COLUMNS, "score"]])
    display.say(
        f"To click on them, in {folder}, run: attrilens serve beetles.attrilens --images new"
    )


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
