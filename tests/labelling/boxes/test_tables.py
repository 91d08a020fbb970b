"""Boxes in the table: what it says alone, how it spells them, and what a spreadsheet does to it."""

from dataclasses import replace

import pandas as pd
import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from attrilens.dataset.scenes import scenes_of
from attrilens.errors import InputError
from attrilens.io.tables.labels import read_dataset
from attrilens.labelling.boxes.scene import BoxedObject
from attrilens.sync.synced_table import SyncedTable
from tests.squares import BOX, EMPTY, squares_in


def read_alone(squares):
    """Each picture's count of objects, as `train --find` reads a copy of the table alone."""
    scenes = scenes_of(read_dataset(squares.read(), images=squares.images))
    objects = scenes.objects.by_picture(len(scenes.pictures))
    return {p.source.name: len(each) for p, each in zip(scenes.pictures, objects, strict=True)}


def write_boxes(squares, boxed, blank=(), **columns):
    rows = [(name, *each) for name in boxed for each in squares_in(name)] + [
        (name, *[None] * 5) for name in blank
    ]
    squares.save(
        pd.DataFrame(rows, columns=["image", *BOX, "class"], dtype=object).assign(**columns)
    )


def test_only_a_picture_that_was_marked_is_empty(squares):
    work = squares.open()
    squares.box(work, "00.png", "01.png", EMPTY)
    assert read_alone(squares) == {"00.png": 2, "01.png": 2, EMPTY: 0}
    work.boxes.ask()
    assert len(squares.lessons[-1].pictures) == 3

    squares.path.with_suffix(".answers.jsonl").unlink()
    squares.path.with_suffix(".schema.toml").unlink()
    work = squares.open()
    assert work.boxes.ask(EMPTY).state == "empty" and work.boxes.progress().unseen == 9
    squares.box(work, "02.png")
    work.boxes.answer(work.boxes.ask("02.png"), [])
    assert read_alone(squares)["02.png"] == 0
    work.boxes.undo(), work.boxes.undo()
    assert "02.png" not in read_alone(squares)


def test_a_table_from_plain_labelling_has_no_empty_pictures_and_keeps_its_answers(squares):
    plain = squares.open({"dark": "yes/no"}, find=False)
    page = plain.ask("dark", rows=[0, 3])
    plain.answer(page, [True, False])
    stale = squares.read()
    work = squares.open()
    squares.box(work, "00.png", "01.png", EMPTY)
    squares.save(stale)
    assert work.boxes.progress().unseen == 9
    assert squares.rows("00.png", ["xmin", "dark"]) == [("", "yes"), (10, ""), (110, "")]
    assert read_alone(squares) == {"00.png": 2, "01.png": 2, EMPTY: 0}


@pytest.mark.parametrize("find", [False, True])
def test_blank_rows_that_came_with_boxes_stay_empty(squares, find):
    write_boxes(squares, ["00.png", "01.png"], [EMPTY])
    squares.open(find=find)
    assert len(squares.read()) == (14 if find else 5)
    assert read_alone(squares) == {"00.png": 2, "01.png": 2, EMPTY: 0}


def test_a_list_of_the_folder_with_a_few_boxes_is_not_mostly_empty(squares):
    write_boxes(squares, ["00.png"], ["01.png", "02.png", EMPTY])
    squares.box(squares.open(), EMPTY)
    assert read_alone(squares) == {"00.png": 2, EMPTY: 0}
    assert any("imports_checked" in note for note in squares.notes)
    schema = squares.path.with_suffix(".schema.toml")
    document = tomlkit.parse(schema.read_text())
    document["_table"]["imports_checked"] = True
    schema.write_text(tomlkit.dumps(document))
    assert squares.open().boxes.progress().empty == 3


def test_a_models_boxes_stay_marked_until_they_are_accepted(squares):
    write_boxes(squares, ["00.png", "01.png"], model_labelled="(found); class=red")
    work = squares.open()
    assert read_alone(squares) == {} and work.boxes.progress().boxed == 0
    scene = work.boxes.ask("00.png")
    assert scene.proposed and all(each.score for each in scene.objects)
    work.boxes.answer(scene, scene.objects)
    assert read_alone(squares) == {"00.png": 2} and len(work.answers()) == 2
    work.boxes.undo()
    assert read_alone(squares) == {} and not len(work.answers())


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [
        ("x,y,w,h", "10,20,140,40", "20,30,41,60"),
        ("cx,cy,w,h", "0.15,0.2,0.2,0.2", "0.2025,0.4,0.205,0.4"),
        ("x1 %,y1 %,x2 %,y2 %", "5,20,25,40", "10,20,30.5,60"),
        ("bbox", '"[110, 70, 30, 30]"', '"[20, 30, 41, 60]"'),
    ],
)
def test_new_boxes_are_spelled_like_the_tables_own(squares, header, old, new):
    squares.path.write_text(f"image,{header}\n00.png,{old}\n")
    work = squares.open({})
    before = work.boxes.ask("00.png").objects
    work.boxes.answer(work.boxes.ask("01.png"), [(20, 30, 61, 90)])
    assert f"01.png,{new}," in squares.path.read_text()
    work = squares.open({})
    assert work.boxes.ask("01.png").objects[0].box == (20, 30, 61, 90)
    assert work.boxes.ask("00.png").objects == before


def test_boxes_of_resized_pictures_are_refused(squares):
    write_boxes(squares, ["00.png"], image_width=400, image_height=300)
    with pytest.raises(InputError, match="another size"):
        squares.open()


def test_the_users_own_cells_go_with_the_rows(squares):
    squares.path.write_text('image,patient,note\n00.png,p1,"two\nlines"\n01.png,p2,\n')
    work = squares.open({"_table": {"group": "patient"}, "note": "ignore", "class": ["red"]})
    squares.box(work, "00.png")
    expected = [("p1", "two\nlines")] * 2
    assert squares.rows("00.png", ["patient", "note"]) == expected
    table = squares.read()
    table.loc[table.xmin == "110", "note"] = "mine"
    squares.save(table)
    scene = work.boxes.ask("00.png")
    work.boxes.answer(scene, [scene.objects[0], (0, 100, 9, 109)])
    assert squares.rows("00.png", ["patient", "note"]) == [expected[0], ("p1", "")]
    work.boxes.undo()
    assert squares.rows("00.png", ["patient", "note"]) == [expected[0], ("p1", "mine")]


def test_a_stale_save_keeps_its_edits_and_loses_no_box(squares):
    work = squares.open()
    squares.box(work, "00.png", "01.png")
    stale = squares.read()
    scene = work.boxes.ask("00.png")
    work.boxes.answer(scene, [replace(scene.objects[0], box=(1, 1, 9, 9))])
    squares.box(work, "02.png", EMPTY)
    stale.loc[stale.xmin == "11", ["xmax", "class"]] = "55", "blue"
    squares.save(stale)

    assert squares.open().boxes.progress().boxed == 3
    assert squares.rows("00.png") == [(1, 1, 9, 9, "red")]
    assert squares.rows("01.png")[0] == (11, 20, 55, 60, "blue")
    assert squares.rows("02.png") == squares_in("02.png") and read_alone(squares)[EMPTY] == 0


def test_boxes_outlast_a_table_that_is_held_open_or_deleted(squares, monkeypatch):
    def refuse(*_):
        raise InputError("It is held open.")

    work = squares.open()
    with monkeypatch.context() as patch:
        patch.setattr(SyncedTable, "_replace", refuse)
        squares.box(work, "00.png", "01.png", EMPTY)
        assert work.boxes.progress().boxed == 2 and "held open" in squares.notes[-1]
    squares.path.unlink()
    squares.open()
    assert read_alone(squares) == {"00.png": 2, "01.png": 2, EMPTY: 0}
    assert squares.rows("01.png") == squares_in("01.png")


ACTIONS = ["add", "add", "move", "delete", "empty", "undo", "load", "save", "restart"]
NAMES = ["00.png", "01.png"]


@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.randoms(use_true_random=True))
def test_any_order_of_changes_matches_a_plain_dict(squares, tmp_path_factory, random):
    squares.path = tmp_path_factory.mktemp("boxes") / "labels.csv"
    work, states = squares.open(), [{}]
    copy = squares.path.read_bytes()
    for step in range(14):
        action, name = random.choice(ACTIONS), random.choice(NAMES)
        scene = work.boxes.saved(name)
        objects = {
            "add": [*scene.objects, BoxedObject((10 * step, 0, 10 * step + 9, 9), "red")],
            "move": [replace(o, box=(o.box[0], 10 * step, o.box[2], 150)) for o in scene.objects],
            "delete": scene.objects[1:],
            "empty": [],
        }.get(action)
        if objects is not None and work.boxes.answer(scene, objects):
            states.append(states[-1] | {name: sorted((*o.box, o.label) for o in objects)})
        elif action == "undo" and work.boxes.undo():
            states.pop()
        elif action == "load":
            copy = squares.path.read_bytes()
        elif action == "save":
            squares.path.write_bytes(copy)
        elif action == "restart":
            work = squares.open()
        work.boxes.progress()
        assert read_alone(squares) == {name: len(rows) for name, rows in states[-1].items()}
        for name in NAMES:
            assert sorted(squares.rows(name)) == (states[-1].get(name) or [("",) * 5])
