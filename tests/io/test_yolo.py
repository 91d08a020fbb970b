"""YOLO's lines do not say whether they hold a box, keypoints or a polygon."""

import numpy as np
import pytest

from attrilens.errors import InputError
from attrilens.io.inputs import read_inputs
from attrilens.io.tables.labels import read_dataset

SIDE = 200


def drawn_boxes(seed):
    rng = np.random.default_rng(seed)
    starts = rng.integers(5, 110, (12, 2))
    return np.c_[starts, starts + rng.integers(20, 80, (12, 2))] / SIDE


def box(corners):
    return [*(corners[:2] + corners[2:]) / 2, *(corners[2:] - corners[:2])]


def keypoints(corners, rng, count, third=None):
    points = rng.uniform(corners[:2], corners[2:], (count, 2))
    points[rng.random(count) < 0.1] = 0
    return (points if third is None else np.c_[points, third(count)]).ravel().tolist()


def polygon(corners, rng, more):
    left, top, right, bottom = corners
    x, y = rng.uniform(corners[:2], corners[2:])
    inside = rng.uniform(corners[:2], corners[2:], (more, 2)).ravel()
    return [left, y, x, top, right, (y + top) / 2, *inside, (x + left) / 2, bottom]


def rectangle(corners):
    left, top, right, bottom = corners
    return [left, top, right, top, right, bottom, left, bottom]


LINES = {
    "box": lambda c, rng: box(c),
    "confidence": lambda c, rng: [*box(c), rng.random()],
    "track": lambda c, rng: [*box(c), rng.integers(1, 9)],
    "confidence and track": lambda c, rng: [*box(c), rng.random(), rng.integers(1, 9)],
    "flags": lambda c, rng: [*box(c), *rng.integers(0, 2, 4)],
    "pose": lambda c, rng: box(c) + keypoints(c, rng, 4, lambda k: rng.integers(0, 3, k)),
    "pose without visibility": lambda c, rng: box(c) + keypoints(c, rng, 5),
    "predicted pose": lambda c, rng: [*box(c), *keypoints(c, rng, 17, rng.random), rng.random()],
    "polygons": lambda c, rng: polygon(c, rng, rng.integers(5)),
    "polygons of one length": lambda c, rng: polygon(c, rng, 2),
    "tracked polygons": lambda c, rng: [*polygon(c, rng, rng.integers(5)), rng.random(), 7],
    "polygons among boxes": lambda c, rng: (
        polygon(c, rng, rng.integers(3)) if c[0] < 0.3 else box(c)
    ),
    "turned boxes": lambda c, rng: rectangle(c),
    "predicted turned boxes": lambda c, rng: [*rectangle(c), rng.random()],
}


def folder_of(put, lines):
    for number, line in enumerate(lines):
        put(f"set/images/{number:02}.png", size=(SIDE, SIDE))
        put(f"set/labels/{number:02}.txt", line)
    return "set"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", LINES)
def test_every_kind_of_line_gives_its_box(put, kind, seed):
    rng, boxes = np.random.default_rng(seed), drawn_boxes(seed)
    lines = [" ".join(f"{x:.6g}" for x in [0, *LINES[kind](each, rng)]) for each in boxes]
    labels = read_dataset(folder_of(put, lines))
    np.testing.assert_allclose([picture.box for picture in labels.pictures], boxes * SIDE)
    assert bool(labels.unread) == (kind != "box" and not kind.startswith(("polygons", "turned")))


@pytest.mark.parametrize(
    "line",
    [
        "0 .5 .5 .2 .2",
        "\N{ZERO WIDTH NO-BREAK SPACE}0\t0.5\t0.5\t0.2\t0.2\r\n",
        "\n# from Monday\n0.0 5e-1 +0.5 0.2 0.2 \n\n",
        "0,0.5,0.5,0.2,0.2",
        "0, 0.5, 0.5, 0.2, 0.2",
        "0 0,5 0,5 0,2 0,2",
        "tabby cat 0.5 0.5 0.2 0.2",
        "imagesource:a\ngsd:0.1\n80 80 120 80 120 120 80 120 tabby cat 0",
    ],
)
def test_lines_as_people_and_programs_spell_them(put, line):
    put("set/classes.txt", "tabby cat")
    labels = read_dataset(folder_of(put, [line] * 3))
    assert labels.class_names == ("tabby cat",)
    assert [picture.box for picture in labels.pictures] == [(80, 80, 120, 120)] * 3


def test_lines_that_could_be_either_are_refused_until_the_settings_say(put):
    folder = folder_of(put, ["0 .5 .45 .55 .5 .55 .6 .45 .6 .4 .5"] * 3)
    with pytest.raises(InputError, match="task: segment"):
        read_dataset(folder)
    notes = []
    read_inputs(folder, progress=type("Notes", (), {"note": notes.append}))
    assert "taken whole" in notes[0]
    for task, expected in ("segment", (80, 90, 110, 120)), ("pose", (45, 40, 155, 140)):
        put("set/data.yaml", f"task: {task}")
        assert read_dataset(folder).pictures[0].box == expected


def test_one_splits_folder_has_the_names_of_the_set(put):
    put("set/data.yaml", "names: [cat]")
    put("set/valid/images/a.png")
    put("set/valid/labelTxt/a.txt", "0 .5 .5 .2 .2")
    assert read_dataset("set/valid").class_names == ("cat",)


def test_files_are_paired_however_an_upload_renamed_them_and_the_rest_are_counted(put):
    renamed = {"a b.png": "0a1b2c3d-a_b", "é.png": "%C3%A9", "C.PNG": "c", "d.png": "d.png"}
    for picture, label in renamed.items():
        put(f"set/images/{picture}")
        put(f"set/labels/{label}.txt", "0 .5 .5 .2 .2")
    put("set/labels/lost.txt", "0 .5 .5 .2 .2")
    put("set/labels/empty.txt", "")
    put("set/images/empty.png")
    put("set/images/new.png")
    labels = read_dataset("set")
    assert {picture.source.name for picture in labels.pictures} == renamed.keys()
    assert labels.notes == [
        "Passed over in set: label files without a picture, 1 in all, such as lost.txt.",
        "Passed over in set: pictures without a label file, 1 in all, such as images/new.png.",
        "Passed over in set: label files without objects, 1 in all, such as empty.txt.",
    ]


def test_boxes_in_pixels_are_refused_by_name(put):
    line = "Car 0.00 0 -1.58 58.01 17.33 61.12 20.12 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59"
    with pytest.raises(InputError, match="KITTI"):
        read_dataset(folder_of(put, [line] * 3))


def test_captions_are_no_labels(put):
    for name in "cat/a", "dog/b":
        put(f"set/{name}.png")
        put(f"set/{name}.txt", "2 cats sit on 1 mat in 2020")
    labels = read_dataset("set")
    assert labels.class_names == ("cat", "dog")
    assert "read by its subfolders alone" in labels.notes[0]
