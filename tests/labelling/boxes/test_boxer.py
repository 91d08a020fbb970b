import shutil
from dataclasses import replace

import pandas as pd
import pytest

import attrilens
from attrilens.errors import InputError
from attrilens.labelling.boxes.scene import BoxedObject
from tests.squares import BOX, COLOURS, EMPTY, RARE, SIZE, squares_in

SCHEMA = {"class": COLOURS, "big": "yes/no"}


def as_tuples(objects):
    return [(*each.box, each.label) for each in objects]


def answer_sizes(work):
    page = work.ask("big")
    boxes = pd.read_csv(work.table).loc[page.rows]
    work.answer(page, (boxes.xmax - boxes.xmin > 35).tolist())


def test_boxes_are_drawn_then_proposed_and_the_model_finds(squares, tmp_path):
    work = squares.open(output=tmp_path / "m.attrilens")
    first = work.boxes.ask()
    assert (first.objects, first.proposed, first.random, first.size) == ([], False, True, SIZE)
    assert work.boxes.box_at(first, 30, 30) is None
    squares.box(work, "00.png", RARE)
    assert squares.rows(RARE) == squares_in(RARE)

    scene = work.boxes.ask("05.png")
    assert scene.proposed and as_tuples(scene.objects) == squares_in("05.png")
    assert work.boxes.box_at(scene, 30, 30) == scene.objects[0]
    assert squares.rows("05.png") == [("",) * 5]
    work.boxes.answer(scene, scene.objects[:1])
    assert squares.rows("05.png") == squares_in("05.png")[:1]
    answers = work.answers().set_index("image")
    assert answers.guess_shown["05.png"] and not answers.validation["05.png"]
    assert work.boxes.progress().agreement == pytest.approx(2 / 3)

    work.model()
    assert len(squares.lessons[-1].pictures) == 3
    saved = attrilens.load(tmp_path / "m.attrilens").contents.finder
    assert saved.key == work.boxes.trainer.finder.key

    trainings = len(squares.lessons)
    again = squares.open(find=False, output=tmp_path / "m.attrilens")
    assert again.model().contents.finder.key == saved.key and len(squares.lessons) == trainings


def test_bare_boxes_give_a_model_and_can_get_classes_later(squares):
    work = squares.open({})
    for name in "00.png", "01.png":
        work.boxes.answer(work.boxes.ask(name), [box[:4] for box in squares_in(name)])
    assert work.model().contents.finder.class_names == ("object",)
    assert {each.label for each in work.boxes.ask("02.png").objects} == {None}
    assert "class" not in squares.read()
    work.add("class", COLOURS)
    assert len(work.ask("class").rows) == 4


def test_a_rare_class_comes_first_and_each_fourth_picture_is_random(squares):
    work = squares.open()
    squares.box(work, "00.png")
    work.boxes.answer(work.boxes.ask("01.png"), [(*squares_in("01.png")[0][:4], "red")])
    for _ in range(4):
        scene = work.boxes.ask()
    assert (scene.image, scene.random) == (RARE, False)
    squares.box(work, "02.png", "04.png")
    scene = work.boxes.ask()
    assert scene.random and scene.proposed
    # Accepted guesses would flatter the model, even on a random picture.
    work.boxes.answer(scene, [*scene.objects, (0, 140, 9, 149, "red")])
    assert not work.answers().validation.any()


def test_classes_given_unaided_on_random_pictures_measure_the_model(squares):
    work = squares.open()
    work.boxes.answer(work.boxes.ask(), [(0, 0, 9, 9, "red")])
    assert work.answers().validation.tolist() == [True]


def test_pages_ask_about_objects_alone_and_a_moved_box_keeps_its_answers(squares):
    work = squares.open(SCHEMA)
    assert work.ask() is None
    squares.box(work, "00.png", "01.png", EMPTY)
    answer_sizes(work)
    assert work.ask("big") is None and work.fill() == 0

    scene = work.boxes.ask("00.png")
    moved = replace(scene.objects[0], box=(100, 0, 150, 30), label="blue")
    work.boxes.answer(scene, [moved, (111, 71, 140, 100)])
    columns = *BOX, "class", "big"
    expected = [(100, 0, 150, 30, "blue", "yes"), (111, 71, 140, 100, "red", "no")]
    assert squares.rows("00.png", columns) == expected
    assert not [note for note in squares.notes if "could not be read" in note]


def test_undo_brings_back_what_was_there(squares):
    work = squares.open(SCHEMA)
    squares.box(work, "00.png", "01.png")
    answer_sizes(work)
    before = squares.rows("00.png", [*BOX, "class", "big"])
    scene = work.boxes.ask("00.png")
    work.boxes.answer(scene, [replace(scene.objects[0], box=(1, 1, 9, 9), label="blue")])
    work.boxes.answer(work.boxes.ask("00.png"), [])
    assert work.boxes.ask("00.png").state == "empty"

    work = squares.open(SCHEMA)
    assert as_tuples(work.boxes.undo().objects) == [(1, 1, 9, 9, "blue")]
    assert as_tuples(work.boxes.undo().objects) == squares_in("00.png")
    assert squares.rows("00.png", [*BOX, "class", "big"]) == before

    undone = work.boxes.undo()
    assert (undone.image, undone.state, undone.undone) == ("01.png", "unseen", True)
    assert squares.rows("01.png") == [("",) * 5] and work.boxes.ask() == undone
    work.boxes.answer(undone, undone.objects)
    assert squares.rows("01.png", ["class", "big"]) == [("red", "yes"), ("red", "no")]
    assert work.boxes.ask().image != "01.png"


def test_two_labellers_get_different_pictures_and_undo_their_own(squares):
    ana, bo = squares.open(labeller="Ana"), squares.open(labeller="Bo")
    hers, his = ana.boxes.ask(), bo.boxes.ask()
    assert hers.image != his.image
    ana.boxes.answer(hers, [(0, 0, 9, 9, "red")])
    bo.boxes.answer(his, [(0, 0, 9, 9, "blue")])
    assert ana.boxes.undo().image == hers.image and ana.boxes.undo() is None
    assert squares.rows(his.image) == [(0, 0, 9, 9, "blue")]
    assert bo.answers().labeller.tolist() == ["Bo"]


def test_two_answers_for_one_picture_are_merged(squares):
    work = squares.open()
    first, second = squares_in("00.png")
    late = work.boxes.ask("00.png")
    work.boxes.answer(work.boxes.ask("00.png"), [first])
    work.boxes.answer(late, [(11, 21, 50, 60, "red"), second])
    assert squares.rows("00.png") == [first, second] and "boxed meanwhile" in squares.notes[-1]
    assert work.boxes.answer(late, []) is None

    late = work.boxes.ask("00.png")
    work.boxes.answer(late, [replace(late.objects[0], box=(1, 1, 9, 9))])
    work.rename("class", "navy", value="blue")
    work.boxes.answer(late, [replace(late.objects[0], label="blue"), late.objects[1]])
    assert squares.rows("00.png") == [(1, 1, 9, 9, "navy")]


def test_skipped_broken_and_moved_pictures(squares):
    work = squares.open()
    squares.box(work, "00.png")
    (squares.images / "01.png").write_bytes((squares.images / "01.png").read_bytes()[:80])
    (squares.images / "02.png").unlink()
    shown = []
    while scene := work.boxes.ask():
        shown.append(scene.image)
        work.boxes.skip(scene)
    assert sorted(shown) == [f"{number:02}.png" for number in range(3, 12)]
    assert work.boxes.ask(session="another tab") is not None

    shutil.move(squares.images / "00.png", squares.images / "moved.png")
    assert as_tuples(squares.open().boxes.ask("moved.png").objects) == squares_in("00.png")


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([(5, 5, 5, 9)], "no area"),
        ([(300, 0, 400, 9)], "200 x 150"),
        ([(0, 0, float("nan"), 9)], "no area"),
        ([BoxedObject(("a", 0, 9, 9))], "no area"),
        ([(0, 0, 9)], "An object is"),
        (None, "Give a list"),
        ([(0, 0, 9, 9, "green")], "no class 'green'"),
        ([(0, 0, 9, 9)] * 5001, "at most 5,000"),
    ],
)
def test_bad_boxes_are_refused_and_change_nothing(squares, objects, message):
    work = squares.open()
    before = squares.path.read_bytes()
    with pytest.raises(InputError, match=message):
        work.boxes.answer(work.boxes.ask(), objects)
    assert squares.path.read_bytes() == before and work.boxes.progress().unseen == 12


def test_what_cannot_be_boxed_is_refused(squares, monkeypatch):
    with pytest.raises(InputError, match="no picture 'x'"):
        squares.open().boxes.ask("x")
    with pytest.raises(InputError, match="takes no features"):
        attrilens.label(squares.path, features=[[1], [2]], find=True)
    monkeypatch.undo()
    squares.path = squares.path.with_name("other.csv")
    with pytest.raises(InputError, match="DINOv2"):
        squares.open()
    assert not squares.path.exists()
