from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens import InputError
from attrilens.model.model import changing
from tests.shop import FLAGS, HIDDEN, shop, signatures


def accuracies(model, fresh):
    """On the new class, and on the old ones."""
    right = model.predict(features=fresh.X)["class"] == fresh.table["class"]
    new = fresh.table["class"] == HIDDEN
    return right[new].mean(), right[~new].mean()


def examples(count):
    made = shop(seed=2)
    return made.X[made.table["class"] == HIDDEN][:count]


@pytest.mark.parametrize(
    "known",
    [
        {"signature": signatures().set_index("class").loc[HIDDEN]},
        {"has": "Furry, horn,wings", "lacks": ["tail"]},
        {"features": examples(3)},
        {"has": "spots,colour=red", "features": examples(1)},
    ],
)
def test_a_new_class_wins_its_own_rows_and_leaves_the_others(model, fresh, known):
    new, old = accuracies(model.add_class(HIDDEN, **known), fresh)
    assert new >= 0.8
    assert old > 0.85


@pytest.mark.parametrize("kept", [["ape", "cow"], ["bat", "cow", "desk"]])
def test_a_new_class_wins_among_very_few_classes(kept, fresh):
    known = shop()
    known = known.rows(known.table["class"].isin(kept))
    model = attrilens.train(known.table, features=known.X).add_classes(signatures()[-1:])
    assert min(accuracies(model, fresh.rows(fresh.table["class"].isin([*kept, HIDDEN])))) > 0.75


def test_classes_can_be_described_to_a_model_that_has_none(fresh):
    known = shop()
    model = attrilens.train(known.table.drop(columns="class"), features=known.X)
    assert min(accuracies(model.add_classes(signatures()), fresh)) > 0.85


def test_adapting_helps_a_thin_description(model, fresh):
    before = sum(accuracies(model.add_class(HIDDEN, has="horn,wings"), fresh))
    assert sum(accuracies(model.adapt(features=shop(seed=3).X), fresh)) > before


def test_what_may_not_work_is_pointed_out(model, capsys):
    model.add_class("yak", has="furry,horn,tail")
    assert "cannot be told from 'goat'" in capsys.readouterr().err
    known = shop()
    model = attrilens.train(known.table.assign(fins=0), features=known.X)
    model.add_class("carp", has="fins,spots")
    assert "ignores what never varied in training: fins" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "known", "message"),
    [
        ("imp", {"has": "fury"}, "Did you mean 'furry'"),
        ("imp", {"has": "colour"}, "needs a value"),
        ("imp", {"has": "horn", "lacks": "Horn"}, "both present and absent"),
        ("imp", {"signature": {"horn": 3}}, "from 0 to 1"),
        ("imp", {}, "nothing is said"),
        ("Ape", {"has": "horn"}, "was trained on"),
        (" ", {"has": "horn"}, "needs a name"),
    ],
)
def test_a_bad_description_changes_nothing(model, name, known, message):
    with pytest.raises(InputError, match=message):
        model.add_class(name, **known)
    assert not model.added


def test_removed_classes_no_longer_win(model, fresh):
    model.add_class(HIDDEN, has="furry,horn,wings").remove_class("IMP").remove_class("ape")
    assert set(model.predict(features=fresh.X)["class"]) == set(model.classes)
    assert {"ape", HIDDEN}.isdisjoint(model.classes)


def test_training_over_a_model_keeps_its_added_classes(model, fresh, tmp_path):
    path, known = tmp_path / "shop.attrilens", shop(seed=4).seen()
    model.add_class(HIDDEN, has="furry,horn,wings", features=examples(2)).save(path)
    attrilens.train(known.table[["colour", *FLAGS[::-1], "class"]], features=known.X).save(path)
    kept = attrilens.load(path)
    assert kept.added[HIDDEN].n_examples == 2
    assert accuracies(kept, fresh)[0] > 0.8
    before = path.read_bytes()
    with pytest.raises(InputError, match="would lose its added class 'imp'"):
        attrilens.train(known.table, features=known.X[:, :9], output=path)
    assert path.read_bytes() == before


def test_changes_at_the_same_time_are_all_kept(model, tmp_path):
    model.save(tmp_path / "m")

    def add(name):
        with changing(tmp_path / "m") as loaded:
            loaded.add_class(name, features=np.ones((1, 24)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, "wxyz"))
    assert set(attrilens.load(tmp_path / "m").added) == set("wxyz")


def test_signatures_may_be_any_real_vectors(fresh):
    plain = pd.get_dummies(signatures().set_index("class")).astype(float)
    mixing = np.random.default_rng(0).normal(size=(plain.shape[1], 30))
    vectors, known = (plain @ mixing).add_prefix("v").reset_index(), shop().seen()
    model = attrilens.train(known.table[["class"]], features=known.X, signatures=vectors)
    assert min(accuracies(model, fresh)) > 0.75
