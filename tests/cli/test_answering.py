import io
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

import attrilens
from attrilens.cli import main
from attrilens.core.progress import silent

SCHEMA = {"top": "yes/no", "trim": {"values": ["lace", "=fur"], "several": True}}


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == code, result.output
    return result


def listed(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments).stdout), keep_default_na=False)


@pytest.fixture
def work(album, tmp_path):
    rows = pd.DataFrame({"image": "000.png", "xmin": range(4), "ymin": 0, "xmax": 40, "ymax": 40})
    rows.to_csv(tmp_path / "labels.csv", index=False)
    options = {"schema": SCHEMA, "backbone": str(album / "pixels.onnx"), "progress": silent}
    work = attrilens.label(tmp_path / "labels.csv", album / "images", **options)
    top, trim = (work.ask(name, rows=range(3)) for name in SCHEMA)
    for labeller, tags in ("ana", ["lace", "=fur"]), ("bo", ["lace"]):
        work.answer(top, [True, labeller == "ana", None], labeller=labeller)
        work.answer(trim, [tags, [], ["=fur"]], labeller=labeller)
    return work


def test_disagreements_are_listed_edited_and_settled(work, tmp_path):
    figures = listed("agreement", work.table).query("attribute == 'top'")
    assert figures[["labeller", "agreement", "pictures"]].to_numpy().tolist() == [
        ["ana", 0.5, 2],
        ["bo", 0.5, 2],
    ]
    queue = listed("agreement", work.table, "--disagreements")
    assert queue.votes.tolist() == ["ana: yes | bo: no", "ana: lace; =fur | bo: lace"]
    queue.loc[0, "value"] = "?"
    queue.to_csv(tmp_path / "queue.csv", index=False)
    run("correct", work.table, tmp_path / "queue.csv", "--labeller", "cy")
    assert work.answers(labeller="cy").value.tolist() == [None, ["lace", "=fur"]]
    assert work.disagreements().empty


@pytest.mark.parametrize("name", ["list.csv", "list.xlsx"])
def test_a_list_of_answers_is_read_back_as_it_was_written(work, tmp_path, name):
    work.undo(labeller="bo"), work.undo(labeller="bo")
    assert len(listed("answers", work.table, "--attribute", "top", "--value", "?")) == 1
    run("answers", work.table, "-o", tmp_path / name)
    assert "settled 0 cells" in run("correct", work.table, tmp_path / name).stderr
    assert "columns" in run("correct", work.table, work.table, code=1).stderr


def test_two_peoples_tables_disagree_and_are_not_called_copies(album, tmp_path):
    table = pd.read_csv(album / "labels.csv")[["image", "top"]]
    ana, bo = table[:60], table[30:90].copy()
    bo.loc[30:34, "top"] = bo.top.map({"Y": "N", "N": "Y"})
    paths = [tmp_path / name / "labels.csv" for name in ("ana", "bo")]
    for path, rows in zip(paths, (ana, bo), strict=True):
        shutil.copytree(album / "images", path.parent)
        rows.to_csv(path, index=False)
    figures = listed("agreement", *paths)
    assert figures.agreement.tolist() == pytest.approx([25 / 30] * 2)
    assert listed("agreement", *paths, "--disagreements").key.tolist() == list(table.image[30:35])
    assert "no log of answers" in run("agreement", paths[0], code=1).stderr
    notes = []
    backbone = str(album / "pixels.onnx")
    attrilens.train(paths, backbone=backbone, progress=lambda text, *_: notes.append(text))
    assert f"5 disagreements, as on 030.png: top 5 of 30 (alpha {figures.alpha[0]:.2f})" in str(
        notes
    )
    assert not [note for note in notes if note.startswith("30 of the")]
