import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

import attrilens
from attrilens.core.finding import planning
from attrilens.core.finding.boxes import iou
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.scan import Scan
from attrilens.core.progress import Notes, silent
from attrilens.dataset.scenes import scenes_of
from attrilens.errors import InputError
from attrilens.images.cache import cache_folder
from attrilens.io.tables.joining import joined
from attrilens.model.job import Job
from attrilens.sync.current import open_current
from attrilens.sync.view import Sources
from attrilens.training.finding import fit_finder
from attrilens.training.finding_scenes import Scene, left_out_by, readable
from tests.finding_fixtures import quick_finder, trays

BOX = ["xmin", "ymin", "xmax", "ymax"]


@pytest.fixture
def table():
    return pd.read_csv(trays() / "train.csv")[["image", *BOX, "class"]]


def scenes_in(table, folder=None):
    return scenes_of(open_current(table, Sources(folder or trays(), None), silent).dataset())


def of_pictures(table, count):
    return table[table.image.isin(table.image.unique()[:count])]


def test_a_blank_row_marks_an_empty_picture_unless_it_has_a_label(table):
    empty = table[table.xmin.isna()]
    assert len(empty) == 2
    assert len(scenes_in(table).pictures) == 14
    table.loc[empty.index[0], "class"] = "stag"
    names = [picture.source.name for picture in scenes_in(table).pictures]
    assert [name in names for name in empty.image] == [False, True]


def test_a_labelled_row_without_a_box_marks_nothing_in_joined_tables_either(table):
    empty = table[table.xmin.isna()]
    table.loc[empty.index[0], "class"] = "stag"
    is_early = table.image <= empty.image.iloc[0]
    parts = [
        open_current(part, Sources(trays(), None), silent).dataset()
        for part in (table[is_early], table[~is_early])
    ]
    names = [picture.source.name for picture in scenes_of(joined(parts)).pictures]
    assert [name in names for name in empty.image] == [False, True]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.drop(columns=BOX), {}, "learned from boxes, and .* has none"),
        (lambda table: of_pictures(table, 1), {}, "2 pictures or more.* has them in 1"),
        (lambda table: table, {"features": np.zeros((3, 2))}, "pictures, not features"),
    ],
)
def test_what_cannot_teach_a_finder_is_refused(table, change, options, message):
    with pytest.raises(InputError, match=message):
        attrilens.train(change(table), trays(), find=True, **options)


def test_one_readable_picture_is_refused_with_the_cause(table, tmp_path):
    first, second = table.image.unique()[:2]
    shutil.copy(trays() / first, tmp_path)
    (tmp_path / second).write_bytes((trays() / second).read_bytes()[:900])
    with pytest.raises(InputError, match=rf"2 different pictures.*{second} \(damaged"):
        fit_finder(scenes_in(of_pictures(table, 2), tmp_path), Job(silent))


def test_a_plain_training_on_boxes_says_that_it_could_find_them(table):
    model = attrilens.train(of_pictures(table, 2), trays(), progress=(notes := Notes()))
    assert any("--find" in text for text in notes.texts)
    with pytest.raises(InputError, match="--find"):
        model.find(trays() / table.image[0])


def test_an_interrupted_training_goes_on_and_ends_as_an_unbroken_one(table, monkeypatch):
    quick_finder(monkeypatch, steps=6)
    monkeypatch.setattr("attrilens.core.finding.training.EPOCH_STEPS", 2)
    monkeypatch.setattr("attrilens.training.finding.VIEWS", 1)
    scenes, stages = scenes_in(of_pictures(table, 3)), []

    class Interrupting(Notes):
        def __call__(self, stage, done, total):
            if (stage, done) == ("Training the finder", 2):
                raise KeyboardInterrupt

    class Listening(Notes):
        def __call__(self, stage, done, total):
            stages.append(stage)

    unbroken = fit_finder(scenes, Job(silent)).finder
    with pytest.raises(KeyboardInterrupt):
        fit_finder(scenes, Job(Interrupting()))
    steps, step = [], attrilens.core.adamw.Checkpoint.step
    monkeypatch.setattr(
        "attrilens.core.adamw.Checkpoint.step", lambda *a: (steps.append(a[2]), step(*a))
    )
    assert fit_finder(scenes, Job(Listening())).finder.key == unbroken.key
    assert sorted(steps) == [5, 5, 6, 6]
    assert set(stages) == {"Training the finder"}
    assert not list((cache_folder() / "tokens").rglob("*.tokens"))


def test_small_unnamed_objects_are_found_once_each_across_tiles(tmp_path, monkeypatch):
    quick_finder(monkeypatch, steps=150)
    monkeypatch.setattr(planning, "TILE", 140)
    rng, rows = np.random.default_rng(0), []
    for number in range(4):
        picture = Image.fromarray(rng.integers(90, 130, (270, 360, 3), np.uint8))
        for cell in rng.choice(48, 14, replace=False).tolist():
            x, y = 45 * np.array([cell % 8, cell // 8]) + rng.integers(0, 20, 2)
            ImageDraw.Draw(picture).ellipse((x, y, x + 19, y + 19), "red")
            rows.append((f"{number}.png", x, y, x + 20, y + 20))
        picture.save(tmp_path / f"{number}.png")
    table = pd.DataFrame(rows, columns=["image", *BOX])
    model = attrilens.train(table[table.image != "3.png"], tmp_path, find=True, progress=silent)
    assert model.contents.finder.scan.count((360, 270)) > 6

    found = model.find(tmp_path / "3.png", progress=silent)
    overlap = iou(table[table.image == "3.png"][BOX].to_numpy(float), found[BOX].to_numpy(float))
    assert ((overlap > 0.5).sum(axis=1) == 1).all()
    assert model.count(tmp_path / "3.png", progress=silent)["object"].tolist() == [14]


def scene(number, classes, digest=None):
    count = len(classes)
    objects = Detections(
        np.full(count, number), np.ones((count, 4)), np.array(classes, int), np.ones(count)
    )
    picture_hash = np.random.default_rng(number).bytes(64)
    return Scene(number, b"", digest or f"{number:064x}", picture_hash, (100, 100), objects)


def test_held_out_pictures_keep_copies_together_and_leave_a_lone_class_to_both_heads():
    scenes = [scene(n, [0], f"{n // 2:064x}") for n in range(24)] + [
        scene(24, [0, 1]),
        scene(25, []),
    ]
    heads = left_out_by(scenes, None, Scan((140, 140)), {})
    assert (heads[0:24:2] == heads[1:24:2]).all()
    assert [(heads[:24] == head).sum() for head in (0, 1)] == [4, 4]
    assert heads[24] == -1


def test_a_mirrored_copy_of_a_scene_is_held_out_with_it(table, tmp_path):
    table = table.dropna()
    for name in table.image.unique():
        with Image.open(shutil.copy(trays() / name, tmp_path)) as picture:
            picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / f"copy-{name}")
    both = pd.concat([table, table.assign(image="copy-" + table.image)])
    scenes = readable(scenes_in(both, tmp_path), Job(silent))
    heads, of_copies = left_out_by(scenes, None, Scan((140, 140)), {}).reshape(2, -1)
    assert heads.tolist() == of_copies.tolist()
    assert set(heads) == {-1, 0, 1}


def test_a_picture_that_a_head_has_seen_is_never_held_out_from_it_later():
    scenes, earlier = [scene(n, [0]) for n in range(18)], {}
    for count in range(2, 19):
        heads = left_out_by(scenes[:count][::-1], None, Scan((140, 140)), earlier)[::-1]
        assert heads[: len(earlier)].tolist() == list(earlier.values())
        earlier = dict(zip((each.digest for each in scenes), heads.tolist(), strict=False))
    assert np.bincount(heads + 1).tolist() == [12, 3, 3]
