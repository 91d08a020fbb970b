import pytest

import attrilens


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
    assert "hairy" in desk.open(None).progress().attribute.tolist()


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
    assert "horn" not in work.progress().attribute.tolist()


def test_a_dropped_attribute_comes_back_with_its_answers(desk):
    work = desk.open()
    desk.answer(work, attribute="horn")
    work.drop("horn")
    assert work.progress().answers.sum() == 0
    work.add("horn")
    work.add("colour", ["mauve"])
    assert work.progress().answers.sum() == 24
    assert work.ask("colour").values == ["blue", "green", "red", "mauve"]


@pytest.mark.parametrize("name", ["id", "random_order", "FURRY", "a=b", " "])
def test_a_name_that_is_taken_or_unusable_is_refused(desk, name):
    work = desk.open()
    before = work.progress().attribute.tolist()
    with pytest.raises(attrilens.InputError):
        work.add(name)
    assert desk.open(None).progress().attribute.tolist() == before


@pytest.mark.parametrize("name", ["=1+1", "a, b; c", 'say "hi"', "größe", "-x", "[t]", "1.5"])
def test_any_text_can_be_a_name_or_a_value(desk, name):
    work = desk.open({"kind": [name, "plain"]} | ({} if "=" in name else {name: "yes/no"}))
    work.answer(work.ask("kind", size=2), [name, "plain"])
    if "=" not in name:
        work.answer(work.ask(name, size=2), [True, False])
    assert set(desk.open(None).progress().answers) == {2}
    assert f"kind={name}" in attrilens.train(desk.path, features=desk.X).attributes
    assert not [cell for cell in desk.read().stack() if cell.startswith("=")]
