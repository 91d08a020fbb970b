"""The real pipeline, from pictures on."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

import attrilens
from attrilens.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "attrilens-demo"
    result = CliRunner().invoke(main, ["demo", str(folder)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder, result.output


@pytest.fixture
def folder(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(demo[0], "attrilens-demo"))


def test_the_demo_recognises_a_class_that_it_was_only_told_about(demo):
    folder, text = demo
    found, members, mistaken = map(
        int, re.search(r"finds (\d+) of the (\d+).* takes (\d+)", text).groups()
    )
    assert found >= 0.8 * members
    assert mistaken <= 2
    assert "synthetic" in text
    assert (folder / "report.html").stat().st_size > 10_000


def test_the_commands_that_the_demo_shows_can_be_run_in_its_folder(tmp_path, monkeypatch):
    shown = CliRunner().invoke(main, ["demo", str(tmp_path)], env={"COLUMNS": "200"}).output
    monkeypatch.chdir(tmp_path)
    _label, *commands = re.findall(r"^\$ attrilens (.*)", shown, re.MULTILINE)
    assert "--report report.html" in commands[-1]
    for command in commands:
        result = CliRunner().invoke(main, shlex.split(command))
        assert result.exit_code == 0, result.output


def test_bad_pictures_keep_their_rows(folder):
    model, names = (
        attrilens.load(folder / "beetles.attrilens"),
        pd.read_csv(folder / "test.csv").image,
    )
    clean = model.predict(folder / "test.csv", images=folder / "images")
    (folder / "images" / names[1]).unlink()
    (folder / "images" / names[2]).write_bytes(b"")
    found = model.predict(folder / "test.csv", images=folder / "images")
    assert list(found.status[:4] == "ok") == [True, False, False, True]
    assert found["class"][1:3].isna().all()
    pd.testing.assert_frame_equal(found[3:], clean[3:], atol=1e-4, check_dtype=False)


def test_embedded_features_stand_in_for_the_pictures(folder):
    labels, images = folder / "labels.csv", folder / "images"
    attrilens.embed(labels, images=images, output="X.npy")
    model = attrilens.train(labels, features="X.npy")
    assert model.evaluate(labels, images)["training_rows"] == len(np.load("X.npy"))
    picture = images / pd.read_csv(labels).image[0]
    found = model.predict([picture, Image.open(picture), picture.read_bytes()])
    assert set(found["class"]) == {pd.read_csv(labels)["class"][0]}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_the_examples_run(folder, script, capsys):
    runpy.run_path(script, run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{name}.md" for name in ("labelling", "python", "new-classes"))]
)
def test_the_python_in_the_docs_runs(folder, page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
