import os
import subprocess
import sys
from copy import copy

import pytest

import attrilens
from attrilens import InputError
from tests.shop import shop


@pytest.fixture
def path(model, tmp_path):
    copy(model).add_class("first", has="wings").save(tmp_path / "m.attrilens")
    return tmp_path / "m.attrilens"


def retrain(path, each=20):
    known = shop(each=each, seed=4).seen()
    return attrilens.train(known.table, features=known.X, output=path)


def test_commands_with_different_caches_take_turns(path, tmp_path):
    command = [sys.executable, "-m", "attrilens", "add-class", path, "--has", "horn"]
    runs = [
        subprocess.Popen(
            [*command, name], env=os.environ | {"ATTRILENS_CACHE": str(tmp_path / name)}
        )
        for name in "wxyz"
    ]
    assert [run.wait() for run in runs] == [0] * 4
    assert set(attrilens.load(path).added) == {"first", *"wxyz"}
    assert [file.name for file in tmp_path.iterdir()] == ["m.attrilens"]


def test_a_save_keeps_what_others_did_since_the_load(path):
    mine = attrilens.load(path).add_class("mine", has="tail").remove_class("ape")
    attrilens.load(path).add_class("theirs", has="horn").remove_class("first").remove_class(
        "bat"
    ).save(path)
    mine.save(path)
    found = attrilens.load(path)
    assert set(found.added) == {"mine", "theirs"}
    assert {"ape", "bat"}.isdisjoint(found.classes)
    assert not path.with_name("m.attrilens.bak").exists()


def test_a_class_changed_by_one_side_takes_that_change(path):
    stale = attrilens.load(path)
    attrilens.load(path).add_class("first", has="horn").save(path)
    stale.save(path)
    assert attrilens.load(path).signatures.loc["first"].dropna().to_dict() == {"horn": 1}
    stale.remove_class("first").save(path)
    assert not attrilens.load(path).added


def test_a_class_changed_by_both_leaves_the_loser_in_the_previous_file(path):
    mine = attrilens.load(path).add_class("first", has="tail")
    attrilens.load(path).add_class("first", has="horn").save(path)
    mine.save(path)
    said = [attrilens.load(f"{path}{end}").signatures.loc["first"].idxmax() for end in ("", ".bak")]
    assert said == ["tail", "horn"]


def test_saving_over_another_model_keeps_its_classes(model, path):
    model.add_class("second", has="horn").save(path)
    assert set(attrilens.load(path).added) == {"first", "second"}


def test_a_removed_class_stays_removed_until_it_is_asked_back(path):
    attrilens.load(path).remove_class("ape").save(path)
    assert "ape" not in retrain(path).classes
    attrilens.load(path).add_class("APE").save(path)
    assert "ape" in attrilens.load(path).contents.classes.trained
    assert "ape" in retrain(path, 21).classes


def test_training_over_a_model_says_so_and_keeps_that_file(path, capsys):
    before = path.read_bytes()
    retrain(path)
    assert "replaces a model trained on 320 rows" in capsys.readouterr().err
    assert path.with_name("m.attrilens.bak").read_bytes() == before
    retrain(path)  # The same training again replaces nothing.
    assert path.with_name("m.attrilens.bak").read_bytes() == before


def test_a_model_that_cannot_be_read_is_not_trained_over(path):
    path.write_bytes(damaged := path.read_bytes()[:-9])
    with pytest.raises(InputError, match="Will not write over"):
        retrain(path)
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("name", ["absent/m", "x" * 300, "/proc/m", "."])
def test_an_output_that_cannot_be_written_is_refused_before_the_work(tmp_path, fresh, name):
    steps = []
    with pytest.raises(InputError, match="Cannot write"):
        attrilens.train(
            fresh.table,
            features=fresh.X,
            output=tmp_path / name,
            progress=lambda *s: steps.append(s),
        )
    assert not steps
