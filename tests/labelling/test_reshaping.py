import numpy as np
import pytest

import attrilens
from attrilens.io.tables.labels import read_dataset


def test_a_renamed_attribute_keeps_its_answers_and_its_added_classes(desk, tmp_path):
    work = desk.open(output=tmp_path / "m.attrilens")
    desk.answer(work, 8)
    work.model()
    attrilens.load(work.output).add_class("yeti", has="furry, colour=red").save(work.output)
    before = desk.answered("furry")
    work.rename("furry", "hairy")
    work.rename("colour", "crimson", value="red")
    assert desk.answered("hairy").equals(before.rename("hairy"))
    assert "furry" not in desk.read()
    said = work.model().signatures.loc["yeti"]
    assert (said["hairy"], said["colour=crimson"]) == (1, 1)
    assert "hairy" in desk.open(None).progress(train=False).attribute.tolist()


def test_two_values_or_classes_of_one_name_are_merged(desk):
    work = desk.open()
    desk.answer(work, 2, "class")
    expected = desk.answered("class").replace("ape", "bat")
    work.rename("class", "BAT", value="ape")
    assert desk.answered("class").equals(expected)
    assert "ape" not in work.ask("class").values


def test_a_yes_under_either_name_is_a_yes_of_the_merged_attribute(desk):
    work = desk.open()
    work.answer(work.ask("furry", rows=[0, 1, 2]), [True, False, False])
    work.answer(work.ask("horn", rows=[1, 2, 3]), [True, False, False])
    work.rename("horn", "furry")
    assert desk.answered("furry").to_dict() == {0: "yes", 1: "yes", 2: "no", 3: "no"}
    assert "horn" not in work.progress(train=False).attribute.tolist()


def test_a_dropped_attribute_comes_back_with_its_answers(desk):
    work = desk.open()
    desk.answer(work, attribute="horn")
    work.drop("horn")
    assert work.progress(train=False).answers.sum() == 0
    work.add("horn")
    work.add("colour", ["mauve"])
    assert work.progress(train=False).answers.sum() == 24
    assert work.ask("colour").values == ["blue", "green", "red", "mauve"]


@pytest.mark.parametrize("name", ["id", "random_order", "FURRY", "a=b", " "])
def test_a_name_that_is_taken_or_unusable_is_refused(desk, name):
    work = desk.open()
    before = work.progress(train=False).attribute.tolist()
    with pytest.raises(attrilens.InputError):
        work.add(name)
    assert desk.open(None).progress(train=False).attribute.tolist() == before


@pytest.mark.parametrize("name", ["=1+1", "a, b; c", 'say "hi"', "größe", "-x", "[t]", "1.5"])
def test_any_text_can_be_a_name_or_a_value(desk, name):
    work = desk.open({"kind": [name, "plain"]} | ({} if "=" in name else {name: "yes/no"}))
    work.answer(work.ask("kind", size=2), [name, "plain"])
    if "=" not in name:
        work.answer(work.ask(name, size=2), [True, False])
    assert set(desk.open(None).progress(train=False).answers) == {2}
    assert f"kind={name}" in attrilens.train(desk.path, features=desk.X).attributes
    assert not [cell for cell in desk.read().stack() if cell.startswith("=")]


def test_a_page_in_hand_is_answered_under_its_old_names(desk):
    work = desk.open()
    page = work.ask("colour")
    work.rename("colour", "hue")
    work.rename("hue", "crimson", value="red")
    work.add("colour", ["red"])
    work.answer(page, ["red"] * 24)
    assert desk.answered("hue").tolist() == ["crimson"] * 24
    assert desk.answered("colour").empty


def test_an_attribute_called_label_is_not_the_class(desk):
    work = desk.open()
    work.add("label", ["round", "square"])
    work.answer(work.ask("label"), ["round", "square"] * 12)
    desk.answer(work, attribute="class")
    for model in desk.open(None).model(), desk.train():
        assert "label=round" in model.attributes
        assert "round" not in model.classes


def test_a_new_tag_is_unknown_on_earlier_answers_and_is_asked_about(desk):
    work = desk.open({"trim": {"values": ["fur"], "several": True}})
    for _ in range(2):
        work.answer(work.ask(), [["fur"], []] * 12)
    work.add("trim", {"values": ["lace"], "several": True})
    assert np.isnan(read_dataset(desk.path, need_images=False).Y[:, 1]).all()
    assert set(work.answers().asked) == {"random", "picked"}
    for random in True, False:
        page = work.ask()
        assert page.random == random
        assert sum("fur" in tags for tags in page.guesses) == 12
        work.answer(page, [[*tags, "lace"] for tags in page.guesses])
    Y = read_dataset(desk.path, need_images=False).Y
    assert np.nansum(Y, axis=0).tolist() == [24, 48]


def test_an_added_class_outlasts_its_first_rows_and_their_undoing(desk, tmp_path):
    work = desk.open(output=tmp_path / "m.attrilens")
    desk.answer(work, 8)
    work.model().add_class("yeti", has="furry", features=desk.X[:4]).save(work.output)
    work.add("class", ["yeti"])

    def examples():
        work.model()
        model = attrilens.load(work.output)
        assert model.classes.count(name) == 1
        return model.added[name].n_examples if name in model.added else None

    name = "yeti"
    work.answer(work.ask("class", rows=range(100, 200), size=1), [name])
    assert examples() == 4
    work.rename("class", name := "bigfoot", value="yeti")
    work.answer(work.ask("class", rows=range(100, 200), size=1), [name])
    assert examples() == 4
    work.answer(work.ask("class", rows=range(100, 200), size=8), [name] * 8)
    assert examples() is None
    desk.answer(work, attribute="furry")
    assert examples() is None
    for _ in range(4):
        work.undo()
        work.model()
    assert examples() == 4
    assert work.model().signatures.loc[name, "furry"] == 1
