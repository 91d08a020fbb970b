"""A picture's class and its attributes agree."""

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.core.class_rules import class_rules
from attrilens.core.targets import Targets
from attrilens.io.tables.labels import read_dataset

SCHEMA = {"sleeves": {"values": ["short", "long"], "only_for": ["shirt", "top"]}}


def inspected(count, seed=0):
    """Half are free of defects. The others' are hard to see."""
    rng = np.random.default_rng(seed)
    y = rng.choice(4, count, p=[0.55, 0.15, 0.15, 0.15])
    X = rng.normal(size=(count, 12)) + 1.5 * np.eye(12)[y] * (y > 0)[:, None]
    names = np.array(["free", "crack", "dent", "stain"])[y]
    return pd.DataFrame({"class": names, "defect": y > 0, "left": X[:, 9] > 0}), X


def test_no_pair_is_given_that_training_never_saw(tmp_path):
    (table, X), (_, Z) = inspected(600), inspected(1000, 1)
    attrilens.train(table, features=X, output=tmp_path / "m")
    model = attrilens.load(tmp_path / "m")
    found = model.predict(features=Z)
    free, tagged = found["class"] == "free", found.tags.str.contains("defect")
    assert (free & (found.defect > 0.45)).sum() > 20
    assert tagged.equals(~free)
    assert found.tags[free].str.contains("left").any()
    assert model.search("defect", features=Z).sort_index().fits.tolist() == tagged.tolist()
    row = found.defect[free].idxmax()
    assert (
        not model.explain(features=Z, row=row).attributes.set_index("attribute").present["defect"]
    )
    assert model.predict(features=Z, has="defect").tags.str.contains("defect").all()


def test_one_row_that_breaks_a_rule_shows_that_it_is_none():
    (table, X), (_, Z) = inspected(600), inspected(1000, 1)
    table.loc[(table["class"] == "free").idxmax(), "defect"] = True
    found = attrilens.train(table, features=X).predict(features=Z)
    assert found.tags[found["class"] == "free"].str.contains("defect").any()


def clothes(count, seed=0):
    rng = np.random.default_rng(seed)
    y, long = rng.integers(3, size=count), rng.random(count) < 0.5
    X = rng.normal(size=(count, 8)) + 5 * np.eye(8)[y] + 4 * np.outer(long, np.eye(8)[7])
    names = np.array(["shirt", "top", "shoe"])[y]
    return pd.DataFrame({"class": names, "sleeves": np.where(long, "long", "short")}), X


def test_an_attribute_is_neither_learned_nor_answered_for_other_classes(tmp_path, capsys):
    table, X = clothes(300)
    attrilens.train(table, features=X, schema=SCHEMA, output=tmp_path / "m")
    assert "rows of other classes are left out" in capsys.readouterr().err
    model, shoes = attrilens.load(tmp_path / "m"), table["class"] == "shoe"
    assert model.summary["validation"]["named"][0]["known"] == (~shoes).sum()
    found = model.predict(features=X, sure=0.8)
    assert (found.sleeves == "").equals(shoes)
    assert found["sleeves=long"].isna().equals(shoes)
    assert not found.unsure.any()
    assert (model.fill(table[["class"]], features=X).sleeves == "").equals(shoes)
    hits = model.search("sleeves=long", features=X).sort_index()
    assert not hits.fits[shoes].any()
    assert not hits.score[shoes].any()
    with pytest.raises(attrilens.InputError, match="no such class"):
        attrilens.train(
            table,
            features=X,
            schema={"sleeves": {"values": ["long", "short"], "only_for": ["hat"]}},
        )


def test_nor_is_it_asked_for_them(tmp_path):
    table, X = clothes(150)
    table[["class"]].reset_index(names="id").to_csv(tmp_path / "l.csv", index=False)
    work = attrilens.label(tmp_path / "l.csv", features=X, schema=SCHEMA)
    work.rename("class", "tee", value="top")
    asked = []
    while page := work.ask():
        work.answer(page, table.sleeves[page.rows])
        asked += page.rows
    assert sorted(asked) == table.index[table["class"] != "shoe"].tolist()


def test_cvats_attributes_are_for_their_labels(tmp_path):
    attribute = "<attribute><name>torn</name><input_type>checkbox</input_type></attribute>"
    box = '<box label="{}" xtl="0" ytl="0" xbr="9" ybr="9">{}</box>'
    boxes = box.format("shirt", '<attribute name="torn">true</attribute>') + box.format("shoe", "")
    (tmp_path / "a.xml").write_text(
        f"<annotations><meta><task><labels><label><name>shirt</name><attributes>{attribute}"
        "</attributes></label><label><name>shoe</name></label></labels></task></meta>"
        f'<image id="0" name="a.png" width="9" height="9">{boxes}</image></annotations>'
    )
    (torn,) = read_dataset(tmp_path / "a.xml", need_images=False).schema.attributes
    assert (torn.name, torn.only_for) == ("torn", ("shirt",))


@pytest.mark.parametrize(("others_with_it", "is_a_rule"), [(3, False), (30, True)])
def test_a_rare_attribute_that_a_class_lacks_by_chance_makes_no_rule(others_with_it, is_a_rule):
    Y, y = np.zeros((100, 1), "f4"), np.repeat([0, 1], 50)
    Y[50 : 50 + others_with_it] = 1
    assert (class_rules(Targets(Y, y, 2, np.ones(100), np.arange(100))) is not None) == is_a_rule
