"""The files of version 0.2 open whole. That version wrote the fixtures, on the album's pictures.

The table has been filled, and lacks the journal's last page. ``expected.csv`` has each cell with
that page in, and whether 0.2 took it for a random answer, another answer or the model's.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import attrilens
from tests.labelling.conftest import spreadsheet

FIXTURES = Path(__file__).parent / "format1"
EXPECTED = spreadsheet(FIXTURES / "expected.csv").set_index(["image", "attribute"]).sort_index()


@pytest.fixture(autouse=True)
def files(tmp_path):
    for file in FIXTURES.glob("labels.*"):
        shutil.copy(file, tmp_path)


def assert_as_expected(work):
    answers = work.answers().set_index(["image", "attribute"]).sort_index()
    sources = answers.validation.map({True: "random", False: "other"})
    assert sources.reindex(EXPECTED.index, fill_value="model").tolist() == EXPECTED.source.tolist()
    cells = spreadsheet(work.table).set_index("image").stack()
    assert cells[EXPECTED.index].tolist() == EXPECTED.cell.tolist()


def test_answers_random_rows_and_marks_stay_the_same(photos, tmp_path):
    for _ in range(2):
        assert_as_expected(photos())
    kept = tmp_path / "labels.answers.jsonl.format1"
    assert kept.read_bytes() == (FIXTURES / "labels.answers.jsonl").read_bytes()


def test_training_reads_the_journal_and_changes_no_file(album, tmp_path):
    before = {file: file.read_bytes() for file in tmp_path.glob("labels.*")}
    how = {"images": album / "images", "backbone": str(album / "pixels.onnx")}
    model = attrilens.train(tmp_path / "labels.csv", **how)
    known = EXPECTED.query("source != 'model' and cell != '?'")
    assert model.summary["rows"] == known.reset_index().image.nunique()
    assert {file: file.read_bytes() for file in tmp_path.glob("labels.*")} == before


def test_the_journals_pages_can_be_undone_and_redone(photos):
    work = photos()
    assert [work.undo().attribute for _ in range(3)] == ["top", "top", "trim"]
    assert len(work.answers()) == (EXPECTED.source != "model").sum() - 36
    while work.redo():
        pass
    assert_as_expected(work)


def test_a_deeply_nested_journal_line_is_passed_over(photos, tmp_path):
    with (tmp_path / "labels.answers.jsonl").open("ab") as file:
        file.write(b'\n{"kind":"answers","x":' + b"[" * 100_000 + b"]" * 100_000 + b"}\n")
    assert_as_expected(photos())


@pytest.mark.parametrize("labelled_first", [True, False])
def test_the_corrections_file_is_applied_once(photos, album, tmp_path, labelled_first):
    name = "top"
    if labelled_first:
        photos().rename("top", name := "high")
    table, images = tmp_path / "labels.csv", album / "images"
    model = attrilens.train(table, images, backbone=str(album / "pixels.onnx"))
    review = attrilens.review(model, table, images)
    assert review.changes().iloc[:, 1:].to_numpy().tolist() == [["002.png", name, "no", "yes"]]
    assert review.apply() == 1
    assert pd.read_csv(table, index_col="image")[name]["002.png"] == "yes"
    spreadsheet(table).assign(**{name: "no"}).to_csv(table, index=False)
    assert review.changes().empty


def test_picks_from_before_a_renaming_do_not_measure_a_full_column(photos, tmp_path):
    table = spreadsheet(tmp_path / "labels.csv")[["image", "top", "random_order"]]
    table.to_csv(tmp_path / "labels.csv", index=False)
    (tmp_path / "labels.schema.toml").unlink()
    sampled = photos().answers().query("attribute == 'top'").set_index("image").validation
    assert not sampled[EXPECTED.xs("top", level="attribute").source == "other"].any()
