import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from attrilens.data.published import read_apascal
from benchmarks.datasets import HELD_OUT_CLASSES
from benchmarks.reproduce import attributes
from benchmarks.reproduce.__main__ import main
from benchmarks.reproduce.classes import random_splits
from benchmarks.reproduce.objects import Objects, Task, held_out_task

FILES = {"train": "apascal_train.txt", "test": "apascal_test.txt", "yahoo": "ayahoo_test.txt"}
NO_AREA = [1525, 2210]
NAMES = ["3D Boxy", "Vert Cyl", "Tail", "Ear", "Snout", "Window", "Wheel", "Headlight", "Metal"]


def draw(row, path):
    """Noise, with a box that shows the row's attributes as nine tiles of their own colours."""
    xmin, ymin, xmax, ymax = row.iloc[2:6]
    palette = np.random.default_rng(0).integers(256, size=(9, 3))
    tiles = (row[NAMES].to_numpy(int)[:, None] * palette).reshape(3, 3, 3).astype(np.uint8)
    noise = np.random.default_rng(row.name).integers(256, size=(9, 9, 3), dtype=np.uint8)
    picture = Image.fromarray(noise).resize((xmax + 5, ymax + 5), Image.Resampling.NEAREST)
    inside = Image.fromarray(tiles).resize((xmax - xmin, ymax - ymin), Image.Resampling.NEAREST)
    picture.paste(inside, (xmin, ymin))
    picture.save(path)


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    """Nine attributes of a few published lines of each class, drawn, less one test picture."""
    folder, source = tmp_path_factory.mktemp("apascal"), data / "apascal" / "attribute_data"
    (target := folder / "attribute_data").mkdir()
    (target / "attribute_names.txt").write_text("\n".join(NAMES))
    for split, each in ("train", 6), ("test", 4), ("yahoo", 6):
        table = read_apascal(data / "apascal", split).table
        alone = table[table.iloc[:, 6:].any(axis=1)].drop_duplicates("image")
        rows = list(alone.groupby("class").head(each).index) + (NO_AREA if split == "yahoo" else [])
        cells = pd.read_csv(source / FILES[split], sep=" ", names=table.columns)
        part = cells.loc[rows, [*table.columns[:6], *NAMES]]
        part.to_csv(target / FILES[split], sep=" ", header=False, index=False)
        images = folder / ("yahoo" if split == "yahoo" else "images")
        images.mkdir(exist_ok=True)
        for i in rows[split == "test" :]:
            draw(table.loc[i], images / table.loc[i, "image"])
    return folder


@pytest.fixture(autouse=True)
def _short_curves(monkeypatch):
    monkeypatch.setattr(attributes, "SIZES", [5, 10])


def run(folder, output, *options):
    arguments = [folder, "-o", output, "--discriminative", 20, *options]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    for number in 3, 4, 5:
        with Image.open(output / f"figure{number}.png") as figure:
            assert np.asarray(figure).std() > 10
    return json.loads((output / "results.json").read_text()), (output / "results.md").read_text()


def test_a_yahoo_is_used_when_its_images_are_given(folder, tmp_path):
    results, page = run(folder, tmp_path, "--yahoo-images", folder / "yahoo")
    assert results["objects"]["yahoo"] == {"used": 74, "listed": 74}
    assert "test 79 of 80" in page and "Held-out" not in page and "25.53 / 23.94" in page
    # The pictures show their attributes, so a row or class out of line would fall to chance.
    assert results["within"]["ours"]["by_task"][0] > 90
    assert results["across"]["ours"]["by_task"][0] > 85
    assert min(results["across"]["zero_shot"]["ours"]) > 3 * 100 / 12
    assert min(overall for overall, _ in results["classes"].values()) > 5 * 100 / 20


def test_folds_stand_in_for_a_yahoo_and_are_labelled_so(folder, tmp_path):
    results, page = run(folder, tmp_path)
    assert "Held-out-class folds, standing in for a-Yahoo" in page
    assert len(results["across"]["zero_shot_by_task"]) == 4
    assert min(results["across"]["zero_shot"]["ours"]) > 2 * 100 / 5


def test_a_folder_without_annotations_is_one_line_of_error(tmp_path):
    result = CliRunner().invoke(main, [str(tmp_path), "-o", str(tmp_path / "out")])
    assert result.exit_code == 1 and "attribute_names.txt" in result.stderr


def test_a_fold_is_described_by_training_rows_and_never_trained_on():
    y = np.repeat(np.ravel(HELD_OUT_CLASSES), 2)
    train, test = (Objects(np.eye(40), np.full((40, 1), v), y, np.arange(40)) for v in (0.25, 1))
    task = held_out_task(train, test, 2)
    assert set(task.test.y) == set(task.frequencies.index) == set(HELD_OUT_CLASSES[2])
    assert len(task.train.classes) == 15 and set(task.train.y).isdisjoint(task.test.y)
    assert (task.frequencies == 0.25).all(axis=None)


def test_an_attribute_needs_five_positives_on_both_sides():
    train, test = (
        Objects(np.eye(10), 1.0 * (np.arange(10)[:, None] < positives), np.zeros(10), np.arange(10))
        for positives in ([5, 4, 5], [5, 5, 4])
    )
    np.testing.assert_equal(Task(train, test).auc(test.Y), [100, np.nan, np.nan])


def test_splits_set_one_to_five_whole_classes_against_others():
    splits = random_splits(np.tile(np.arange(20), 2), 300)
    np.testing.assert_equal(splits[:20], splits[20:])
    assert (
        set((splits[:20] == 1).sum(axis=0)) == set((splits[:20] == 0).sum(axis=0)) == {*range(1, 6)}
    )
