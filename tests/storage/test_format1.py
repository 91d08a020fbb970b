"""The files in format1/ were written by commit 43db2c8. Never make them again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import attrilens

RELEASED = Path(__file__).parent / "format1"
FACTS = json.loads((RELEASED / "facts.json").read_text())


@pytest.fixture(params=["as released", "saved again"])
def released(request, tmp_path):
    def load(name):
        model = attrilens.load(RELEASED / f"{name}.attrilens")
        if request.param == "saved again":
            model.save(tmp_path / "again.attrilens")
            model = attrilens.load(tmp_path / "again.attrilens")
        return model

    return load


@pytest.mark.parametrize("name", FACTS)
def test_it_predicts_as_it_did(released, name):
    model, expected = released(name), pd.read_csv(RELEASED / f"{name}.csv")
    if name == "onnx":
        attrilens.embed(RELEASED / "stag.jpg", backbone=str(RELEASED / "pixels.onnx"))
    if "image" in expected:
        # Integer products round differently from one kind of processor to another.
        found, leeway = model.predict(list(expected["image"]), images=RELEASED), 0.02
    else:
        found, leeway = model.predict(features=RELEASED / "features.npy"), 1e-3
    found, expected = (frame.astype(object).fillna("") for frame in (found, expected))
    pd.testing.assert_frame_equal(found, expected, atol=leeway)


@pytest.mark.parametrize("name", FACTS)
def test_it_opens_whole(released, name):
    model, facts = released(name), FACTS[name]
    assert model.summary == facts["summary"]
    assert model.classes == facts["classes"]
    assert (model.backbone and model.backbone.key) == facts.get("backbone_key")
    np.testing.assert_allclose(model.signatures.fillna(-1), facts["signatures"], atol=1e-3)
    for old in facts.get("explanations", []):
        why = model.explain(
            features=RELEASED / "features.npy", row=old["row"], has="spots", lacks="wings"
        )
        parts = why.attributes.set_index("attribute").contribution[model.attributes]
        assert (why.predicted, why.margin) == (
            old["predicted"],
            pytest.approx(old["margin"], abs=0.01),
        )
        np.testing.assert_allclose(parts, old["contributions"], atol=0.01)


def test_examples_and_removed_classes_are_kept(released):
    model = released("auto")
    assert (model.added["imp"].n_examples, model.contents.classes.removed) == (2, ("desk",))
