"""Search finds the pictures of which `predict` says what the query asks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import attrilens


@pytest.fixture(scope="module")
def unsure():
    """A model of a rare attribute and a choice that it can hardly tell, and new features."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 8))
    noisy = X + rng.normal(size=X.shape)
    table = pd.DataFrame(
        {
            "class": np.array(list("abc"))[noisy[:, 1:4].argmax(1)],
            "leg": noisy[:, 0] > 1.2,
            "shade": np.array(list("pqrstu"))[(noisy + rng.normal(size=X.shape))[:, 2:].argmax(1)],
        }
    )
    return attrilens.train(table[:800], features=X[:800]), X[800:]


def test_the_rows_that_fit_are_those_that_predict_tags(unsure):
    model, X = unsure
    answers = model.predict(features=X)
    leg, shade = answers.tags.str.contains("leg"), answers.tags.str.contains("shade=p")
    assert (leg & (answers.leg < 0.5)).any()
    assert (shade & (answers["shade=p"] < 0.3)).any()
    assert shade.equals(answers.shade == "p")
    for query, expected in {
        "leg": leg,
        "not leg": ~leg,
        "shade=p": shade,
        "class=a": answers["class"] == "a",
        "class=a and not (leg or shade=p)": (answers["class"] == "a") & ~(leg | shade),
    }.items():
        hits = model.search(query, features=X)
        assert hits.attrs["fit"] == expected.sum()
        assert set(hits.index[: expected.sum()]) == set(np.flatnonzero(expected))
        assert hits.fits.sort_index().tolist() == expected.tolist()


def test_an_unfamiliar_picture_fits_no_query_and_is_marked(beetles, stranger):
    model = attrilens.load(beetles / "model.attrilens")
    inputs = [stranger, beetles / "images/beetle_257.jpg"]
    guess = model.predict(inputs, anyway=True)["class"][0]
    for query in f"class={guess}", f"not class={guess}":
        hits = model.search(query, inputs)
        assert hits.index[-1] == 0
        assert hits.loc[0, ["score", "fits", "status"]].tolist() == [0, False, "unfamiliar"]
    assert model.search(f"class={guess}", inputs, anyway=True).fits[0]


def test_a_found_object_fits_the_class_that_the_finder_gave_it(model, fresh):
    collection = model.collect(features=fresh.X)
    proposed = np.where(np.arange(len(fresh.X)) % 2, 0, -1)
    query = f"class={model.classes[0]}"
    alone = collection.search(query, anyway=True).sort_index().fits
    hits = replace(collection, proposed=proposed).search(query, anyway=True).sort_index()
    assert hits.fits.tolist() == (alone | (proposed == 0)).tolist() != alone.tolist()
