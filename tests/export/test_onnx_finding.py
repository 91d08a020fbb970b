from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from onnx import TensorProto
from PIL import Image

from attrilens.core.finding.detections import Detections
from attrilens.core.finding.scan import Scan
from attrilens.core.finding.suppression import suppressed
from attrilens.core.progress import silent
from attrilens.errors import InputError
from attrilens.export import finding
from attrilens.export.tensors import Program
from tests.finding_fixtures import SIZE, tray_model, trays

BOX = ["xmin", "ymin", "xmax", "ymax"]


def as_function(build, dtype, dimensions):
    """Run `build` as a graph from one array to a matrix."""
    g = Program("float32")
    given = g.tensor("given", dtype)
    g.output(build(given).name, "result", TensorProto.DOUBLE, [None, None])
    graph = g.serialised("part", [given.declared([None] * dimensions)], {})
    return lambda array: onnxruntime.InferenceSession(graph).run(None, {"given": array})[0]


@settings(max_examples=12)
@given(st.integers(1, 900), st.integers(1, 900), st.floats(0.1, 3), st.integers(0, 50))
@example(300, 200, 0, 0)
def test_the_views_are_those_of_the_scan(width, height, scale, overlap):
    scan = Scan((140, 112), (scale, scale / 4) if scale else (), overlap)
    tiles = as_function(lambda image: finding._views(scan, image), np.uint8, 3)
    expected = [[*view.window, *view.size, *view.core] for view in scan.views((width, height))]
    expected = np.clip(expected, -finding.FAR, finding.FAR)
    np.testing.assert_allclose(tiles(np.zeros((height, width, 3), np.uint8)), expected)


@settings(max_examples=12)
@given(st.integers(0, 1000), st.integers(0, 80), st.booleans())
def test_suppression_is_the_finders(seed, count, vote):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 10, (count, 2))
    boxes = np.c_[corners, corners + rng.uniform(12, 15, (count, 2))]
    classes, scores = rng.integers(0, 3, count), rng.uniform(0.1, 1, count).round(1)
    graph = as_function(lambda x: finding._suppressed(finding._best_first(x), vote), float, 2)
    winners = suppressed(Detections(0 * classes, boxes, classes, scores), vote)
    expected = np.c_[winners.boxes, winners.classes, winners.scores]
    np.testing.assert_allclose(graph(np.c_[boxes, classes, scores]), expected, rtol=1e-6)


def assert_as_find(model, session, file):
    """Return the file's outputs, which must be what `find` gives."""
    names = [output.name for output in session.get_outputs()]
    given = dict(
        zip(names, session.run(None, {"image": np.asarray(Image.open(file))}), strict=True)
    )
    found = model.find(file, progress=silent).dropna(subset="score")
    assert given["boxes"].tolist() == found[BOX].to_numpy().tolist()
    assert given["class"].tolist() == found["class"].tolist()
    assert given["unfamiliar"].tolist() == (found.status == "unfamiliar").tolist()
    np.testing.assert_allclose(given["scores"], found.score, atol=1e-4)
    expected = found[given["attributes"]].to_numpy(float)
    np.testing.assert_allclose(given["probabilities"], expected, atol=1e-3)
    tags = [", ".join(given["attributes"][row]) for row in given["is_tag"]]
    assert tags == found.tags.tolist()
    return given


@pytest.fixture(scope="module")
def exported():
    """A model that looks in tiles, with a class removed and another added from an example."""
    model, table = tray_model(), pd.read_csv(trays() / "test.csv").dropna()
    finder = model.contents.finder
    scan = replace(finder.scan, scales=(finder.scan.canvas[0] / SIZE[0],), overlap=42)
    model.contents = replace(model.contents, finder=replace(finder, scan=scan))
    found = model.find(trays() / table.image[0], progress=silent)
    crop = Image.open(trays() / table.image[0]).crop(found[BOX].iloc[0].tolist())
    model.add_class("twin", examples=[crop], max_cost=0.5, progress=silent)
    model.remove_class(next(name for name in finder.class_names if name != found["class"][0]))
    return model, onnxruntime.InferenceSession(model.export(progress=silent))


def test_one_view_gives_what_find_does(exported):
    assert "twin" in assert_as_find(*exported, trays() / "tray_1_001.jpg")["class"]


def test_tiles_give_what_find_does(exported, tmp_path):
    picture = Image.new("RGB", (2 * SIZE[0], SIZE[1] - 20))
    for place in range(2):
        picture.paste(Image.open(trays() / f"tray_1_00{2 + place}.jpg"), (place * SIZE[0], 0))
    picture.save(tmp_path / "trays.png")
    assert len(assert_as_find(*exported, tmp_path / "trays.png")["boxes"]) > 1


def test_a_picture_without_objects_gives_no_rows(exported):
    nothing = assert_as_find(*exported, trays() / "tray_0_006.jpg")
    assert nothing["boxes"].shape == (0, 4)
    assert nothing["decisions"].shape == (0, len(nothing["attributes"]))


def test_options_that_find_lacks_are_refused():
    for options in {"batch": True}, {"sure": 0.9}, {"recall": {"stag": 0.9}}:
        with pytest.raises(InputError, match="exported as find answers"):
            tray_model().export(**options)
