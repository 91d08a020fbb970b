import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import attrilens
from attrilens import InputError
from attrilens.core.blocks.rows import Rows
from attrilens.dataset.features import Features
from attrilens.images.backbones.registry import choose_backbone
from attrilens.io.features import write_features
from tests.shop import FLAGS, HIDDEN, shop, signatures


def test_predictions_have_the_promised_columns(model, fresh):
    found = model.predict(features=fresh.X)
    colours = ["colour=blue", "colour=green", "colour=red"]
    own = ["status", "class", "class_probability", "tags"]
    assert list(found.columns) == [*own, *FLAGS, "colour", *colours]
    seen = fresh.table["class"] != HIDDEN
    assert (found["class"] == fresh.table["class"])[seen].mean() > 0.92
    assert (found["colour"] == fresh.table["colour"]).mean() > 0.97
    np.testing.assert_allclose(found[colours].sum(axis=1), 1, atol=1e-5)
    assert found["tags"][found["class"] == "bat"].mode()[0] == "furry, wings, colour=green"


def test_a_row_does_not_depend_on_its_batch(model, fresh):
    model.add_class(HIDDEN, has="furry,horn,wings")
    alone = pd.concat([model.predict(features=x[None]) for x in fresh.X[:9]], ignore_index=True)
    pd.testing.assert_frame_equal(alone, model.predict(features=fresh.X)[:9], atol=2e-4)


def test_the_same_input_gives_the_same_file(tmp_path):
    known = shop()
    for name in "ab":
        attrilens.train(known.table, features=known.X, output=tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_evaluation_equals_scikit_learns_on_the_known_cells():
    known, new = shop(noise=3), shop(noise=3, seed=1)
    model = attrilens.train(known.table, features=known.X)
    new.table.loc[::2, "horn"] = np.nan
    figures, found = model.evaluate(new.table, features=new.X), model.predict(features=new.X)
    horn = figures.attributes.set_index("attribute").loc["horn"]
    assert horn["auc"] == pytest.approx(roc_auc_score(new.table.horn[1::2], found.horn[1::2]), 1e-4)
    assert figures["class_accuracy"] == (found["class"] == new.table["class"]).mean()
    macro = [f1_score(new.table.colour, found.colour, average="macro")]
    for name in FLAGS:
        rows = new.table[name].notna()
        said = found.tags.str.contains(name, regex=False)
        macro.append(f1_score(new.table[name][rows] == 1, said[rows], average="macro"))
    assert figures["macro_f1"] == pytest.approx(np.mean(macro))
    assert figures["training_rows"] == 0


def test_evaluation_says_when_it_is_given_training_rows(model, fresh, capsys):
    known = shop().seen()
    table, X = pd.concat([known.table[:30], fresh.table]), np.r_[known.X[:30], fresh.X]
    assert model.evaluate(table, features=X.astype(float))["training_rows"] == 30
    notes = capsys.readouterr().err
    assert "30 of these 390 rows were among the training rows" in notes
    assert f"not among the candidates: {HIDDEN}" in notes


def test_attributes_that_cannot_be_judged_are_named_and_left_out():
    known = shop()
    table = known.table.assign(never=0, once=1 * (known.table.index == 5))
    model = attrilens.train(table, features=known.X)
    validation = model.summary["validation"]
    notes = {row["attribute"]: row["note"] for row in validation["attributes"] if row["note"]}
    assert notes == {"never": "one value in training", "once": "too few positives"}
    assert validation["mean_auc"] > 0.99
    assert model.predict(features=known.X)["never"].max() < 0.01


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_signatures_lend_attributes_and_add_their_other_classes(method, fresh):
    known = shop().seen()
    model = attrilens.train(
        known.table[["class"]], features=known.X, signatures=signatures(), method=method
    )
    assert list(model.added) == [HIDDEN]
    assert (
        0.5 < model.summary["across_classes"]["mean_auc"] < model.summary["validation"]["mean_auc"]
    )
    figures = model.evaluate(fresh.table[["class"]], features=fresh.X)
    assert figures["per_class_accuracy"] > 0.8
    assert figures["mean_auc"] > 0.93


@pytest.mark.parametrize("columns", [["class"], FLAGS, ["horn"], ["colour"]])
def test_classes_alone_and_attributes_alone(columns, fresh):
    known = shop()
    figures = attrilens.train(known.table[columns], features=known.X).evaluate(
        fresh.table, features=fresh.X
    )
    assert figures["class_accuracy" if columns == ["class"] else "mean_auc"] > 0.9


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_one_class_and_a_class_with_one_row(method):
    known = shop(flips=0)
    model = attrilens.train(known.table.assign(**{"class": "all"}), features=known.X, method=method)
    assert set(model.predict(features=known.X)["class"]) == {"all"}
    lone = known.rows((known.table["class"] != HIDDEN) | ~known.table["class"].duplicated())
    model = attrilens.train(lone.table, features=lone.X, method=method)
    right = model.predict(features=known.X)["class"] == known.table["class"]
    assert right[known.table["class"] != HIDDEN].mean() > 0.97
    assert method == "paper" or right[known.table["class"] == HIDDEN].mean() > 0.5


def test_one_row_for_every_class():
    known = shop(each=1, flips=0, noise=0.1)
    model = attrilens.train(known.table, features=known.X)
    assert list(model.predict(features=known.X)["class"]) == list(known.table["class"])


def test_an_attribute_named_like_an_output_column_keeps_both():
    known = shop()
    table = known.table.rename(columns={"horn": "status", "tail": "tags"})
    found = attrilens.train(table, features=known.X).predict(features=known.X)
    assert set(found["status"]) == {"ok"}
    assert roc_auc_score(table["status"], found["status (attribute)"]) > 0.99


def test_columns_named_in_training_are_found_again(fresh):
    known = shop()
    model = attrilens.train(
        known.table.rename(columns={"class": "kind"}), features=known.X, class_column="kind"
    )
    table = fresh.table.rename(columns={"class": "Kind"})
    assert model.evaluate(table, features=fresh.X)["class_accuracy"] > 0.9


def test_fill_completes_a_partly_labelled_table():
    known = shop()
    table = known.table.astype(object)
    table[120:] = None
    filled = attrilens.train(table, features=known.X).fill(table, features=known.X)
    assert (filled[FLAGS].astype(int) == known.table[FLAGS]).mean(axis=None) > 0.97
    assert list(filled["model_labelled"] != "") == [False] * 120 + [True] * 240


def test_shards_equal_one_array(model, fresh, tmp_path):
    for number, shard in enumerate(np.array_split(fresh.X, 12)):
        np.save(tmp_path / f"part{number}.npy", shard)
    pd.testing.assert_frame_equal(
        model.predict(features=tmp_path), model.predict(features=fresh.X), atol=2e-4
    )


def test_features_keep_their_backbone_and_their_failed_rows(tmp_path):
    known = shop()
    own, other = (choose_backbone(name) for name in ("dinov2-small", "dinov2-small-224"))
    X = known.X @ np.random.default_rng(0).normal(size=(known.X.shape[1], own.width))
    X = X.astype(np.float32)
    X[4] = np.nan
    write_features(tmp_path / "own.npy", Features(Rows.of(X), known.table, own, {4: "missing"}))
    write_features(tmp_path / "other.npy", Features(Rows.of(X), known.table, other, {4: "missing"}))
    np.testing.assert_array_equal(np.load(tmp_path / "own.npy"), X)
    model = attrilens.train(known.table, features=tmp_path / "own.npy")
    found = model.predict(features=tmp_path / "own.npy")
    assert list(found["status"][3:6]) == ["ok", "missing", "ok"]
    assert (found["class"] == known.table["class"]).mean() > 0.9
    with pytest.raises(InputError, match="another backbone"):
        model.predict(features=tmp_path / "other.npy")
    with pytest.raises(InputError, match="NaN or infinity in row 4"):
        model.predict(features=X)


def test_bad_requests_are_named(model, fresh, tmp_path):
    (tmp_path / "text.npy").write_text("1,2,3")
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    for options, message in [
        ({"features": fresh.X[:, :5]}, "5 columns, but the model takes 24"),
        ({"features": fresh.X, "classes": "apes"}, "Did you mean 'ape'"),
        ({"features": tmp_path / "text.npy"}, "not a whole .npy"),
        ({"features": tmp_path / "pickle.npy"}, "not a whole .npy"),
        ({"features": fresh.X, "inputs": fresh.table[:7]}, "7 rows but the features have 360"),
        ({"inputs": "a.jpg"}, "cannot read images"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(**options)


def test_apascal_meets_its_targets(data):
    train, test = (data / f"apascal/{split}" for split in ("train", "test"))
    model = attrilens.train(f"{train}.csv", features=f"{train}_dinov2.npy")
    figures = model.evaluate(f"{test}.csv", features=f"{test}_dinov2.npy").to_dict()
    assert figures["mean_auc"] > 0.965
    assert figures["mean_ap"] > 0.73
    assert figures["class_accuracy"] > 0.93
    assert figures["per_class_accuracy"] > 0.895
