import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import compress
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx import TensorProto, helper
from PIL import Image

import attrilens
from attrilens.core.progress import silent
from attrilens.errors import InputError
from attrilens.export.answers import answers_to_features
from attrilens.export.scores import decisions, estimates, scores
from attrilens.export.tensors import Program
from attrilens.images.backbones.graph import Graph
from attrilens.model.exporting import training_checksum
from attrilens.model.job import Job
from attrilens.model.predictions import decide, sure_cuts
from attrilens.model.recall import with_recall
from tests.shop import FLAGS, HIDDEN, shop

MANUAL = Path(__file__).parents[2] / "docs/export.md"


@pytest.mark.parametrize("method", ["auto", "paper", "direct", "prototypes"])
@pytest.mark.parametrize("dropped", [[], ["class"]])
def test_the_graph_scores_as_the_predictor_does(fresh, method, dropped, monkeypatch):
    if method == "prototypes":
        monkeypatch.setattr("attrilens.core.training.MOST_KERNEL_CLASSES", 3)
        method = "auto"
    known = shop().seen()
    table = known.table.drop(columns=dropped).assign(
        parts=known.table[FLAGS].sum(axis=1).clip(1, 4)
    )
    schema = {"mass": "number"} | ({} if dropped else {"horn": {"only_for": ["cow", "ape"]}})
    table = table.assign(mass=np.exp(known.X[:, 0] / 4))
    model = attrilens.train(table, features=known.X, method=method, schema=schema)
    attributes = model.contents.predictor.attributes
    boosts = np.linspace(1, 300, len(attributes.rates))
    attributes = replace(attributes, ordered=attributes.choices[-1:], boosts=boosts)
    predictor = replace(model.contents.predictor, attributes=attributes)
    model.contents = replace(model.contents, predictor=predictor)
    model.add_class(HIDDEN, has="furry,horn", features=fresh.X[fresh.table["class"] == HIDDEN][:3])
    model.add_class("twin", has="furry,colour=blue", lacks="horn", max_cost=0.005)
    predictor, new, g = model.contents.predictor, model.contents.classes.new, Graph("float32")
    P, classes = scores(g, "x", predictor, new)
    winner, applicable = g.add("ArgMax", classes, axis=1, keepdims=0), model.contents.applicable
    decided = decisions(g, P, winner, predictor.attributes, applicable)
    g.output(decided, "decided", TensorProto.BOOL, [1, None])
    g.output(estimates(g, P, predictor.numbers), "estimates", TensorProto.FLOAT, [1, 3])
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, predictor.width])
    session = onnxruntime.InferenceSession(g.serialised("g", [x], {P: None, classes: None}))
    each = (session.run(None, {"x": row[None]}) for row in fresh.X)
    found, expected = [*map(np.vstack, zip(*each, strict=True))], predictor.predict(fresh.X, new)
    np.testing.assert_allclose(found[0], expected.probabilities, atol=1e-3)
    np.testing.assert_allclose(found[1], expected.classes, atol=0.02, rtol=1e-3)
    assert (found[2] == decide(model.contents, found[0], found[1].argmax(1))).all()
    (sizes,) = predictor.numbers.estimates(found[0]).values()
    np.testing.assert_allclose(found[3], sizes, rtol=1e-3)


@pytest.fixture(scope="module")
def exported(beetles, tmp_path_factory):
    model, folder = attrilens.load(beetles / "model.attrilens"), tmp_path_factory.mktemp("exported")
    model.add_classes(beetles / "new_class.csv").remove_class("stag")
    model.export(folder / "model.onnx")
    Image.open(beetles / "images/beetle_265.jpg").save(folder / "photo.jpg", quality=95)
    return model, folder


def test_the_file_answers_as_predict_does(exported, beetles, stranger):
    model, folder = exported
    files = [
        *(beetles / "images" / name for name in pd.read_csv(beetles / "test.csv").image[::2]),
        stranger,
    ]
    session, said = onnxruntime.InferenceSession(folder / "model.onnx"), model.predict(files)
    names = ["probabilities", "class", "unfamiliar", "attributes"]
    each = (session.run([*names, "tags"], {"image": np.asarray(Image.open(f))}) for f in files)
    *arrays, tags = zip(*each, strict=True)
    P, classes, unfamiliar, attributes = map(np.array, arrays)
    np.testing.assert_allclose(P, said[attributes[0]].to_numpy(), atol=1e-3)
    assert classes[:, 0].tolist() == said["class"].fillna("").tolist()
    assert [", ".join(each) for each in tags] == said.tags.tolist()
    assert "unicorn" in classes
    assert "stag" not in classes
    assert unfamiliar[:, 0].tolist() == (said.status == "unfamiliar").tolist()
    assert (unfamiliar[-1], classes[-1]) == (True, "")


def test_the_file_says_what_it_was_made_from(exported, beetles):
    model, folder = exported
    metadata = {p.key: p.value for p in onnx.load(folder / "model.onnx").metadata_props}
    assert metadata["version"] == attrilens.__version__
    assert timedelta(0) <= datetime.now(UTC) - datetime.fromisoformat(metadata["date"])
    assert json.loads(metadata["names"])["classes"] == model.contents.classes.names
    saved = attrilens.load(beetles / "model.attrilens").contents
    assert metadata["training"] == training_checksum(saved)
    retrained = replace(saved, fingerprints=saved.fingerprints[1:])
    assert metadata["training"] != training_checksum(retrained)


@pytest.mark.parametrize(
    "options",
    [{"sure": 0.9}, {"recall": {"cow": 0.9, "horn": 0.9}}, {"recall": {"colour=blue": 0.9}}],
)
def test_the_graph_holds_back_and_flags_as_predict_does(model, fresh, options):
    model.remove_class("ape").add_class("twin", has="furry,colour=blue", max_cost=0.05)
    X = np.float32((fresh.X + fresh.X[::-1]) / 2)  # Rows between two classes, so some are unsure.
    contents = with_recall(model.contents, options.get("recall"), Job(silent))
    cuts = sure_cuts(contents, options["sure"]) if "sure" in options else None
    g = Program("float32")
    rows = answers_to_features(contents, x := g.tensor("x", np.float32), None, cuts)
    g.output(rows["winner"].values.name, "winner", TensorProto.INT64, [1])
    g.output(rows["is_tag"].values.name, "is_tag", TensorProto.BOOL, [1, None])
    session = onnxruntime.InferenceSession(g.serialised("g", [x.declared([1, X.shape[1]])], {}))
    each = (session.run(None, {"x": row[None]}) for row in X)
    winners, is_tag = map(np.concatenate, zip(*each, strict=True))
    tags = [", ".join(compress(contents.schema.columns, row)) for row in is_tag]
    expected, plain = model.predict(features=X, **options), model.predict(features=X)
    assert tags == expected.tags.tolist() != plain.tags.tolist()
    classes = np.array([*contents.classes.columns, ""])[winners]
    assert classes.tolist() == expected["class"].fillna("").tolist()


@pytest.mark.parametrize("language", ["python", "js"])
def test_the_manuals_examples_run(exported, language):
    (code,), folder = re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text(), re.S), exported[1]
    command = [sys.executable, "-c", code]
    if language == "js":
        if not (modules := os.environ.get("ATTRILENS_NODE_MODULES")):
            pytest.skip("set ATTRILENS_NODE_MODULES to a folder with onnxruntime-node and sharp")
        (folder / "node_modules").symlink_to(modules)
        command = ["node", "--input-type=module", "-e", code]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    assert "unicorn" in printed
    assert "glowing" in printed


def test_what_cannot_be_exported_says_why(model, album):
    with pytest.raises(InputError, match=r"must end in \.onnx"):
        model.export(album / "model.attrilens")
    with pytest.raises(InputError, match="features from elsewhere"):
        model.export()
    with pytest.raises(InputError, match="Only the DINOv2 presets"):
        attrilens.load(album / "model.attrilens").export()
