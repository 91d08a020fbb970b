"""Pictures are known by their content, and a table follows its folder."""

import shutil
import sys

import pytest

import attrilens
from tests.labelling.conftest import spreadsheet


@pytest.fixture
def answered(photos):
    """Work with two pages answered, and the answers by picture."""
    work = photos(schema={"top": "yes/no"})
    for _ in range(2):
        work.answer(page := work.ask(), [row % 2 == 0 for row in page.rows])
    return work, answers(work)


def answers(work):
    return work.answers().set_index("image").value.to_dict()


def test_moved_pictures_keep_their_rows_and_their_labels(photos, answered, album):
    work, before = answered
    (work.images / "sub").mkdir()
    moved = {f"{i:03}.png": f"sub/new {i}.png" for i in range(50)}
    for old, new in moved.items():
        (work.images / old).rename(work.images / new)
    trained = attrilens.train(work.table, work.images, backbone=str(album / "pixels.onnx"))
    assert (trained.summary["rows"], trained.summary["failed_rows"]) == (48, 0)
    assert answers(photos()) == {moved.get(name, name): value for name, value in before.items()}
    assert len(spreadsheet(work.table)) == 120


def test_pictures_that_move_while_a_table_is_open_are_found(answered):
    work, _ = answered
    shutil.move(work.images, away := work.images.with_name("away"))
    work.images.mkdir()
    shutil.move(away, work.images / "sub")
    assert all(key.startswith("sub/") for key in work.ask().keys)
    assert work.model().summary["rows"] == 48


def test_swapped_file_names_swap_their_answers(photos, answered, capsys):
    work, before = answered
    one, other = (next(name for name in before if before[name] is value) for value in (True, False))
    for old, new in (one, "x"), (other, one), ("x", other):
        (work.images / old).rename(work.images / new)
    assert answers(photos()) == before | {one: False, other: True}
    assert "2 pictures were moved or renamed" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="There a backslash parts folders")
def test_a_name_with_a_backslash_gets_one_row(photos, tmp_path):
    (tmp_path / "images/000.png").rename(tmp_path / "images/a\\b.png")
    for _ in range(3):
        work = photos(schema={"top": "yes/no"})
    assert len(spreadsheet(work.table)) == len(work.ask(size=200).keys) == 120


def test_new_pictures_get_rows_without_the_log_too(photos, answered):
    work, before = answered
    work.table.with_suffix(".answers.jsonl").unlink()
    shutil.copy(work.images / "000.png", work.images / "new.png")
    work = photos()
    assert spreadsheet(work.table).image.iloc[-1] == "new.png"
    assert answers(work) == before
    assert work.progress().random[0] == 24


def test_a_table_of_some_pictures_does_not_take_the_others(photos, tmp_path, capsys):
    (tmp_path / "labels.csv").write_text("image,top\n000.png,yes\n001.png,no\n")
    assert len(spreadsheet(photos().table)) == 2
    assert "follow_folder = true" in capsys.readouterr().err
    assert len(spreadsheet(photos(schema={"_table": {"follow_folder": True}}).table)) == 120


@pytest.mark.parametrize("restart", [False, True])
def test_a_deleted_picture_does_not_make_every_page_random(photos, restart):
    work = photos(schema={"top": "yes/no"})
    (work.images / work.ask().keys[3]).unlink()
    work, kinds = photos() if restart else work, []
    for _ in range(3):
        work.answer(page := work.ask(), [row % 2 == 0 for row in page.rows])
        kinds.append(page.random)
    assert kinds == [True, False, False]
    assert work.progress().random[0] == 24
