"""A table that a spreadsheet has changed is merged from the revision that it was loaded at."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import attrilens
from tests.labelling.conftest import spreadsheet


def counts(work, column="answers"):
    return work.progress(train=False).set_index("attribute")[column].to_dict()


def said(work):
    return (
        work.answers()
        .astype({"id": int})
        .set_index(["id", "attribute"])
        .value.sort_index()
        .to_dict()
    )


@pytest.mark.parametrize("between", ["nothing", "fill", "rename", "restart"])
def test_a_stale_save_loses_no_answer_and_says_so(desk, between):
    work = desk.open()
    desk.answer(work, attribute="furry")
    loaded = desk.read()
    desk.answer(work, 4, "furry")
    if between == "fill":
        work.fill()
    elif between == "rename":
        work.rename("horn", "antler")
    desk.answer(work, 2, "furry")
    before = said(work)
    desk.save(loaded)
    assert desk.train().summary["rows"] == 168
    assert desk.read().equals(loaded)  # Training writes nothing.
    work = desk.open(None) if between == "restart" else work
    assert said(work) == before
    assert any("lacked your last 144 answers" in note for note in desk.notes)


def test_evaluate_sees_the_answers_of_the_log(desk, model):
    work, empty = desk.open(), desk.read()
    desk.answer(work, 2, "furry")
    expected = model.evaluate(desk.path, features=desk.X).to_dict()
    desk.save(empty)
    assert model.evaluate(desk.path, features=desk.X).to_dict() == expected


@pytest.mark.parametrize("content", [None, "", "id,furry\n"], ids=["deleted", "empty", "header"])
def test_an_emptied_table_is_made_again_from_its_log(desk, content):
    desk.answer(work := desk.open(), 5)
    before = said(work)
    desk.path.unlink()
    if content is not None:
        desk.path.write_text(content)
    assert said(desk.open(None)) == before
    assert any("made again from its log" in note for note in desk.notes)


def test_a_column_that_was_cleared_stays_clear(desk):
    desk.answer(work := desk.open(), 3, "furry")
    desk.save(desk.read().assign(furry=""))
    assert counts(work)["furry"] == counts(desk.open())["furry"] == 0


def test_of_two_answers_for_one_cell_the_typed_one_stands_and_is_named(desk):
    work, loaded = desk.open(), desk.read()
    page = work.ask("colour")
    work.answer(page, ["red"] * 24)
    loaded.loc[page.rows[0], "colour"] = "blue"
    desk.save(loaded)
    assert list(said(work).values()).count("red") == 23
    assert "1 cells that were edited" in desk.notes[-1]


def test_a_stale_copy_neither_clears_nor_accepts_over_an_unseen_answer(desk):
    desk.answer(work := desk.open({"colour": ["blue", "green", "red"]}), 2)
    work.fill()
    loaded, page = desk.read(), work.ask(size=2)
    work.answer(page, given := ["red" if guess != "red" else "blue" for guess in page.guesses])
    loaded.loc[page.rows[0], "colour"], loaded.loc[page.rows[1], "row_checked"] = "", "x"
    desk.save(loaded)
    assert work.answers().value[page.rows].tolist() == given


def test_a_filled_copy_from_before_a_page_does_not_replace_its_answers(desk):
    desk.answer(work := desk.open({"colour": ["blue", "green", "red"]}), 2)
    filled = work.model().fill(desk.path, features=desk.X)
    work.answer(page := work.ask(), [None] * 24)
    desk.save(filled)
    assert work.answers().value[page.rows].tolist() == [None] * 24
    assert counts(work) == {"colour": 72}


def test_a_copy_that_is_saved_twice_does_not_undo_a_later_correction(desk):
    work, loaded = desk.open(), desk.read()
    loaded.loc[5, "colour"] = "blue"
    desk.save(loaded)
    page = work.ask("colour", rows=[6])
    work.answer(replace(page, keys=["5"]), ["red"], overwrite=True)
    desk.save(loaded)
    assert list(said(work).values()) == ["red"]


def test_deleted_rows_stay_deleted_and_come_back_with_their_answers(photos):
    work = photos(schema={"top": "yes/no"})
    work.answer(page := work.ask(), [True] * 24)
    table = spreadsheet(work.table)
    table[table.image != page.keys[0]].to_csv(work.table, index=False)
    assert counts(photos()) == {"top": 23}
    with work.table.open("a") as file:
        file.write(f"{page.keys[0]},\n")
    assert counts(work) == {"top": 24}


def test_a_value_that_was_typed_is_kept_and_offered(desk):
    desk.answer(work := desk.open(), attribute="colour")
    table = desk.read()
    table.loc[[3, 4], ["colour", "class"]] = [["Mauve", "yeti"], ["mauve", "ape"]]
    desk.save(table)
    assert desk.train().summary["rows"] >= 24
    work = desk.open()
    offered = work.new_values()
    assert offered["class"] == ["yeti"]
    assert [value.lower() for value in offered["colour"]] == ["mauve"]
    for name, values in offered.items():
        work.add(name, values)
    assert not work.new_values()
    assert said(work)[3, "class"] == "yeti"
    assert "colour=mauve" in map(str.lower, work.model().attributes)


def test_find_and_replace_renames_a_value(desk):
    desk.answer(work := desk.open(), 2, "colour")
    desk.save(desk.read().replace("red", "crimson"))
    assert work.ask("colour").values == ["blue", "green", "crimson"]
    assert counts(work, "random")["colour"] == 24


@pytest.mark.parametrize("with_log", [True, False])
def test_a_renamed_column_does_not_make_the_models_cells_a_persons(desk, with_log):
    desk.answer(work := desk.open(), 2, "furry")
    work.fill()
    desk.save(desk.read().rename(columns={"furry": "hairy"}))
    if not with_log:
        desk.path.with_suffix(".answers.jsonl").unlink()
    assert desk.train().summary["rows"] == 48
    progress = desk.open(None).progress(train=False).set_index("attribute").loc["hairy"]
    assert (progress.answers, progress.random, progress.verdict) == (48, 24, "more")


def test_tidied_headers_do_not_either(desk):
    desk.answer(work := desk.open(), 2, "furry")
    work.fill()
    desk.save(desk.read().rename(columns=lambda name: name.replace("_", " ").title()))
    assert attrilens.train(desk.read(), features=desk.X).summary["rows"] == 48
    assert counts(desk.open(None)) == {"class": 0, "furry": 48, "horn": 0, "colour": 0}


def test_a_declared_question_mark_does_not(desk):
    desk.truth = desk.truth.replace({"colour": {"red": "?"}})
    desk.answer(work := desk.open({"colour": ["blue", "green", "?"]}), 2)
    work.fill()
    assert (desk.read().colour == "?").sum() > 100
    assert counts(desk.open(None)) == {"colour": 48}
    assert desk.train().summary["rows"] == 48


def test_nor_does_a_value_that_became_a_date(desk):
    desk.truth = desk.truth.replace({"colour": {"red": "3/4"}})
    desk.answer(work := desk.open({"colour": ["blue", "green", "3/4"]}), 2)
    work.fill()
    before = said(work)
    desk.save(desk.read().replace({"colour": {"3/4": "04-Mar"}}))
    assert attrilens.train(desk.read(), features=desk.X).summary["rows"] == 48
    assert said(work) == before
    assert "04-Mar" not in desk.path.read_text()


def test_nor_does_undo_after_a_second_fill(desk):
    desk.answer(work := desk.open(), 2, "furry")
    work.fill()
    desk.answer(work, attribute="furry")
    desk.answer(work, 2, "horn")
    work.fill()
    for _ in range(3):
        work.undo()
    assert sum(counts(work).values()) == 48
    assert attrilens.train(desk.read(), features=desk.X).summary["rows"] == 48


def test_a_checked_row_is_a_persons_but_does_not_measure_the_model(desk):
    desk.answer(work := desk.open({"furry": "yes/no"}), 2)
    work.fill()
    desk.save(desk.read().assign(row_checked="x"))
    assert (counts(work), counts(work, "random")) == ({"furry": 540}, {"furry": 24})
    assert work.answers().asked.value_counts()["checked"] == 540 - 48


@pytest.mark.parametrize("command", ["train", "evaluate", "label"])
def test_plain_predictions_are_refused_as_labels(desk, model, command):
    desk.save(model.predict(features=desk.X))
    calls = {"train": attrilens.train, "evaluate": model.evaluate, "label": attrilens.label}
    with pytest.raises(attrilens.InputError, match="--fill"):
        calls[command](desk.path, features=desk.X)


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on PATH")
def test_a_round_trip_through_libreoffice_changes_no_answer(desk, tmp_path):
    def convert(source, form, folder, *options):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", *options, "--convert-to", form]
        subprocess.run([*command, "--outdir", folder, source], check=True, capture_output=True)

    sizes = {"blue": "3/4", "green": "007", "red": "1.50"}
    desk.truth = desk.truth.replace({"colour": sizes})
    work = desk.open({"furry": "yes/no", "colour": list(sizes.values())})
    desk.answer(work, 4)
    work.fill()
    # As Calc opens a file when it is told to detect dates and numbers.
    convert(desk.path, "ods", tmp_path, "--infilter=CSV:44,34,76,1,,1033,false,true")
    desk.answer(work, 2)
    before = work.answers()
    convert(tmp_path / "labels.ods", "csv:Text - txt - csv (StarCalc):59,34,76", tmp_path)
    saved = pd.read_csv(desk.path, sep=";", dtype=str)
    assert not np.isin(list(sizes.values()), saved.colour).any()  # Calc has respelled them all.
    pd.testing.assert_frame_equal(work.answers(), before)
    assert desk.train().summary["rows"] == before.index.nunique()
