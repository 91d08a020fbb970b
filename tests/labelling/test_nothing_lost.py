"""Answers and edits survive whatever happens to the table meanwhile."""

import errno
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import attrilens
from tests.browser import MARKS
from tests.labelling.conftest import spreadsheet


def test_rows_that_were_sorted_and_inserted_get_their_own_answers(photos, tmp_path):
    work = photos(schema={"top": "yes/no"})
    page = work.ask()
    shutil.copy(tmp_path / "images/000.png", tmp_path / "images/new.png")
    table = spreadsheet(work.table).assign(remark=lambda t: "seen " + t.image)[::-1]
    pd.concat([pd.DataFrame({"image": ["new.png"]}), table]).to_csv(work.table, index=False)
    work.answer(page, [row % 2 == 0 for row in page.rows])
    table = spreadsheet(work.table).set_index("image")
    expected = {f"{row:03}.png": "no" if row % 2 else "yes" for row in page.rows}
    assert table.top[table.top != ""].to_dict() == expected
    assert list(table.index[:2]) == ["new.png", "119.png"]
    assert table.remark["005.png"] == "seen 005.png"
    assert work.ask("top", rows=[0]).keys == ["new.png"]


def test_a_spreadsheet_that_saves_an_old_copy_loses_neither_side(desk):
    work = desk.open()
    desk.answer(work, attribute="furry")
    loaded = desk.read()
    desk.answer(work, 2, "furry")
    answers = desk.answered("furry")
    loaded.loc[7, "colour"] = "red"
    loaded.to_csv(desk.path, index=False)
    work.progress(train=False)
    assert desk.answered("furry").equals(answers)
    assert desk.answered("colour").to_dict() == {7: "red"}
    assert "lacked your last 48 answers" in desk.notes[-1]


def test_a_cell_that_was_cleared_or_corrected_by_hand_stays_so(desk):
    page = desk.answer(desk.open(), attribute="colour")
    table = desk.read()
    table.loc[page.rows[:2], "colour"] = ["", "?"]
    table.to_csv(desk.path, index=False)
    desk.open().progress(train=False)
    assert desk.read()["colour"][page.rows[:2]].tolist() == ["", "?"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES], ids=["full", "held open"])
def test_answers_wait_for_a_table_that_cannot_be_replaced(desk, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    work, before = desk.open(), desk.path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        with pytest.raises(attrilens.InputError, match="Your answers are kept"):
            desk.answer(work, attribute="furry")
    assert desk.path.read_bytes() == before
    assert desk.open().progress(train=False).answers.sum() == 24
    assert len(desk.answered("furry")) == 24


def test_a_kill_loses_no_page_that_was_acknowledged(desk):
    np.save(features := desk.path.with_name("X.npy"), desk.X)
    script = f"""
import attrilens
work = attrilens.label({str(desk.path)!r}, features={str(features)!r}, schema={{"a": "yes/no"}})
while page := work.ask(size=2):
    work.answer(page, [True, False])
    print(*page.rows, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        lines = [child.stdout.readline() for _ in range(5)]
        time.sleep(0.013)
        child.kill()
        rows = [int(row) for row in b"".join([*lines, child.stdout.read()]).split()]
    assert desk.open(None).ask()
    assert desk.read()["a"][rows].tolist() == ["yes", "no"] * (len(rows) // 2)


def test_two_windows_keep_each_others_answers(desk):
    one, two = desk.open(), desk.open()
    page, same = one.ask("furry"), two.ask("furry")
    one.answer(page, [True] * 24)
    two.answer(same, [False] * 24)
    assert one.answers().value.tolist() == [True, False] * 24
    assert set(desk.answered("furry")) == {"yes"}
    assert "answered otherwise meanwhile" in desk.notes[-1]
    with ThreadPoolExecutor() as pool:
        list(pool.map(desk.answer, [one, two], [4, 4], ["horn", "colour"]))
    assert [len(desk.answered(name)) for name in ("horn", "colour")] == [96, 96]


def test_undo_takes_back_one_page_even_after_a_restart(desk):
    work = desk.open()
    desk.answer(work, attribute="colour")
    before = desk.answered("colour")
    page = desk.answer(work, attribute="colour")
    back = desk.open().undo()
    assert (back.rows, back.guesses) == (page.rows, desk.right(page))
    assert work.ask("colour") == page
    assert desk.answered("colour").equals(before)
    assert work.undo().random
    assert work.undo() is None
    assert desk.answered("colour").empty


def test_a_table_keeps_its_own_form(photos, tmp_path):
    rows = [f"{i:03}.png;0;0;40;64;{'Y' if i < 3 else 'N' if i < 6 else ''}" for i in range(120)]
    text = "\r\n".join(["Größen", "image;xmin;ymin;xmax;ymax;glänzt", *rows, ""])
    (tmp_path / "labels.csv").write_bytes(text.encode("cp1252"))
    work = photos()
    work.answer(work.ask("glänzt", rows=[0, 9, 8]), [True, False])
    lines = work.table.read_bytes().decode("cp1252").split("\r\n")
    assert lines[0] == "Größen"
    assert lines[10].startswith("008.png;0;0;40;64;N")
    assert lines[11].startswith("009.png;0;0;40;64;Y")
    assert work.progress(train=False).answers[0] == 8


def test_an_answer_in_a_sheet_of_ticks_does_not_say_no_to_the_rest(photos, album, tmp_path):
    table = pd.read_csv(album / "labels.csv")[["image", *MARKS[:2]]].replace({"Y": "x", "N": ""})
    table.loc[60:, MARKS[:2]] = ""
    table.to_csv(tmp_path / "labels.csv", index=False)
    work = photos()
    before = work.progress(train=False).answers
    work.answer(work.ask("top", rows=[100, 101]), [True, False])
    assert (photos().progress(train=False).answers - before).tolist() == [2, 0]


def test_a_workbook_stays_as_it_is(photos, album, tmp_path, capsys):
    pd.read_csv(album / "labels.csv").assign(new="").to_excel(tmp_path / "book.xlsx", index=False)
    before = (tmp_path / "book.xlsx").read_bytes()
    work = photos("book.xlsx", {"new": "yes/no"})
    work.answer(work.ask("new"), [True] * 24)
    assert "The answers go to book.labelled.csv" in capsys.readouterr().err
    assert (tmp_path / "book.xlsx").read_bytes() == before
    assert photos("book.xlsx").progress(train=False).set_index("attribute").answers["new"] == 24


def test_a_table_that_was_made_from_a_folder_follows_it(photos, tmp_path):
    photos(schema={"top": "yes/no"})
    shutil.copy(tmp_path / "images/000.png", tmp_path / "images/=new, one.png")
    (tmp_path / "images/001.png").write_bytes(b"broken")
    keys = photos().ask("top", rows=range(121), size=200).keys
    assert keys[-1].endswith("=new, one.png")
    assert len(keys) == 120
    assert "\n=" not in (tmp_path / "labels.csv").read_text()
