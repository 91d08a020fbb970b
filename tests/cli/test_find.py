import io
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import attrilens
from attrilens.cli import main
from attrilens.cli.drawn_copies import copy_names
from attrilens.dataset.scenes import scenes_of
from attrilens.demo import trays as demo_trays
from attrilens.errors import InputError
from attrilens.io.tables.labels import read_dataset
from tests.cvat import Task
from tests.finding_fixtures import SIZE, quick_finder, tray_model, trays

BOX = ["xmin", "ymin", "xmax", "ymax"]
NAMES = ["a/tray.jpg", "b/empty.jpg", "b/tray.jpg"]
FILES = [
    f"/{folder}{name}"
    for folder in ("", "d/", "D/", "d/e/")
    for name in ("a.jpg", "A.jpg", "a_.jpg", "a.tif", "a.tif.jpg")
]


def run(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def frame(line):
    return pd.read_csv(io.StringIO(run(line).stdout))


@pytest.fixture
def objects(tmp_path, monkeypatch):
    """What Python finds in ``photos``, which has two trays of one name and an empty one."""
    monkeypatch.chdir(tmp_path)
    for name, number in zip(NAMES, (1, 6, 2), strict=True):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(trays() / f"tray_1_00{number}.jpg", Path("photos", name))
    tray_model().save("m.attrilens")
    found = tray_model().find("photos").dropna(subset="xmin")
    assert found.image.nunique() == 2
    return found


def test_the_command_finds_and_counts_what_python_does(objects):
    rows = frame("find m.attrilens photos").dropna(subset="xmin")
    assert rows[[*BOX, "class"]].to_numpy().tolist() == objects[[*BOX, "class"]].to_numpy().tolist()
    counts = frame("find m.attrilens photos --count").set_index("image")
    assert counts.sum().loc[lambda c: c > 0].to_dict() == objects["class"].value_counts().to_dict()
    assert frame("find m.attrilens photos --threshold 1").xmin.isna().tolist() == [True] * 3
    name = objects["class"].iloc[0]
    assert list(frame(f"find m.attrilens photos --count --classes {name}")) == ["image", name]


def test_a_folder_that_is_partly_annotated_is_counted_whole(objects):
    box = "<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>50</xmax><ymax>60</ymax></bndbox>"
    shutil.copy("photos/a/tray.jpg", "photos/b/new.jpg")
    Path("photos/b/tray.xml").write_text(f"<annotation><object>{box}</object></annotation>")
    Path("photos/b/empty.xml").write_text("<annotation/>")
    result = run("find m.attrilens photos/b --count --draw out")
    assert re.findall(r"\w+(?=\.jpg)", result.stdout) == ["tray", "empty", "new"]
    assert len(list(Path("out").iterdir())) == 3
    assert "Passed over" not in result.stderr


def test_a_model_without_a_finder_says_how_to_get_one(objects, model):
    model.save("plain.attrilens")
    assert "--find" in run("find plain.attrilens photos --draw out", code=1).stderr
    assert not Path("out").exists()


def test_copies_are_upright_and_have_the_boxes(objects):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    original = Image.open("photos/a/tray.jpg")
    original.transpose(Image.Transpose.ROTATE_90).save("photos/turned.png", exif=exif)
    Path("photos/broken.jpg").write_text("no picture")
    run("find m.attrilens photos --count --draw out")
    copies = sorted(path.relative_to("out").as_posix() for path in Path("out").rglob("*.*"))
    assert copies == [*NAMES, "turned.png"]
    copy = Image.open("out/turned.png")
    assert (copy.size, dict(copy.getexif())) == (SIZE, {})
    changed = (np.asarray(copy) != np.asarray(original)).any(axis=2)
    assert changed.mean() < 0.3
    for left, _, right, bottom in objects[objects.image.str.contains("a/")][BOX].to_numpy(int):
        assert changed[bottom - 1, left:right].all()


def test_copies_replace_earlier_ones_but_no_file_of_the_users(objects):
    for _ in range(2):
        run("find m.attrilens photos --count --draw out")
    Path("out/a/tray.jpg").unlink()
    Path("out/b/tray.jpg").write_text("mine")
    assert "is there already" in run("find m.attrilens photos --draw out", code=1).stderr
    assert Path("out/b/tray.jpg").read_text() == "mine"
    assert not Path("out/a/tray.jpg").exists()
    for line, cause in {
        "photos/a/tray.jpg --draw photos/a --force": "overwrite the input",
        "photos --draw photos/drawn": "counted too",
        "photos --draw m.attrilens/drawn": "no folder",
    }.items():
        assert cause in run(f"find m.attrilens {line}", code=1).stderr


@given(st.sets(st.sampled_from(FILES)))
def test_each_file_has_a_copy_of_its_own_inside_the_folder(files):
    names = copy_names(sorted(map(Path, files))).values()
    assert len({str(name).casefold() for name in names}) == len(files)
    assert not any(name.is_absolute() or ".." in name.parts for name in names)


@pytest.mark.parametrize(("out", "back"), [("cvat", "xml"), ("coco", "coco")])
def test_boxes_come_back_from_cvat_as_a_models_until_they_are_checked(objects, tmp_path, out, back):
    output = Path("found.xml" if out == "cvat" else "found.json")
    run(f"find m.attrilens photos --format {out} -o {output}")
    assert output.read_bytes() == tray_model().annotate("photos", out, find=True)
    labels = json.loads(tray_model().annotate("photos", "cvat-labels", find=True))
    task = Task(NAMES, labels, SIZE)
    task.upload(output.read_bytes())
    export = task.export(back, tmp_path / "export")

    unchecked = read_dataset(export, images=Path("photos"))
    assert np.isnan(unchecked.Y).all()
    assert scenes_of(unchecked).pictures == []
    schema = {"_table": {"imports_checked": True}}
    scenes = scenes_of(read_dataset(export, images=Path("photos"), declared=schema))
    assert len(scenes.pictures) == 3
    assert np.abs(scenes.objects.boxes - objects[BOX].to_numpy(int)).max() <= 1
    assert [scenes.class_names[c] for c in scenes.objects.classes] == objects["class"].tolist()


def test_label_studio_tasks_teach_once_they_are_submitted(objects):
    run("find m.attrilens photos --format label-studio -o tasks.json")
    assert scenes_of(read_dataset(Path("tasks.json"), images=Path("photos"))).pictures == []
    tasks = json.loads(Path("tasks.json").read_text())
    submitted = [task | {"annotations": task["predictions"]} for task in tasks]
    Path("export.json").write_text(json.dumps(submitted))
    scenes = scenes_of(read_dataset(Path("export.json"), images=Path("photos")))
    assert len(scenes.pictures) == 3
    assert scenes.objects.boxes.tolist() == objects[BOX].to_numpy(int).tolist()
    interface = tray_model().annotate("photos", "label-studio-interface", find=True, threshold=1)
    assert b"RectangleLabels" in interface


def test_the_table_of_found_objects_is_no_table_of_labels(objects):
    run("find m.attrilens photos -o found.csv")
    with pytest.raises(InputError, match="objects that a model found"):
        attrilens.train("found.csv", find=True)


def test_search_ranks_the_objects_that_find_gives(objects):
    name = objects["class"].iloc[0]
    hits = frame(f"search m.attrilens class={name} photos")
    assert len(hits) == len(objects)
    fitting = objects[objects["class"] == name][BOX].to_numpy().tolist()
    assert sorted(hits[hits.fits][BOX].to_numpy().tolist()) == sorted(fitting)
    assert len(frame("search m.attrilens horn photos --whole")) == 3
    assert frame("search m.attrilens horn photos/b/empty.jpg").empty

    model, box = tray_model(), objects[BOX].to_numpy(int)[1].tolist()
    like = Image.open(objects.image.iloc[1]).crop(box)
    assert model.search("", "photos", like=like)[BOX].iloc[0].tolist() == box
    assert len(model.search("horn", objects[["image", *BOX]][:2])) == 2


def test_the_demo_of_trays_shows_commands_that_can_be_run(tmp_path, monkeypatch):
    quick_finder(monkeypatch, steps=40)
    monkeypatch.setattr(demo_trays, "TRAINING_TRAYS", 3)
    monkeypatch.setattr(demo_trays, "TEST_TRAYS", 1)
    shown = CliRunner().invoke(main, ["demo", "--find", str(tmp_path)], env={"COLUMNS": "200"})
    assert shown.exit_code == 0, shown.output
    assert (tmp_path / "drawn/tray_1_001.jpg").is_file()
    monkeypatch.chdir(tmp_path)
    _train, *commands = re.findall(r"^\$ attrilens (.*)", shown.output, re.MULTILINE)
    assert [run(command).stdout[:6] for command in commands] == ["image,"] * 3
