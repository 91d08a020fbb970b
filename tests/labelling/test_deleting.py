import pytest

from attrilens.errors import InputError

TRIM = {"trim": {"values": ["fur", "lace", "zip"], "several": True}}


def give(work, attribute, answers):
    work.answer(work.ask(attribute, rows=list(answers)), list(answers.values()))


@pytest.mark.parametrize(("attribute", "value"), [("colour", "green"), ("class", "bat")])
def test_a_deleted_value_is_restored_as_it_was_after_a_restart(desk, attribute, value):
    work = desk.open(labeller="ana")
    values = desk.answer(work, 2, attribute).values
    answers, cells = work.answers(), desk.answered(attribute)
    work.delete_value(attribute, value.upper())
    assert desk.answered(attribute).equals(cells[cells != value]) and value in set(cells)
    assert work.answers().equals(answers[answers.value != value])
    model = work.model()
    assert value not in model.classes and f"colour={value}" not in model.attributes

    work = desk.open(labeller="ana")  # Its schema still lists the value.
    page = work.ask(attribute, rows=cells.index[cells == value])
    assert len(page.rows) == (cells == value).sum() and value not in page.values
    assert (work.deleted_values(), work.new_values()) == ({attribute: [value]}, {})
    work.restore_value(attribute, value)
    assert work.answers().equals(answers) and desk.answered(attribute).equals(cells)
    assert work.ask(attribute).values == values and not work.deleted_values()
    assert len(work.undo().rows) == 24


def test_restoring_keeps_later_answers_and_brings_merged_values_too(desk):
    work = desk.open()
    give(work, "colour", {0: "red", 1: "red", 2: "blue", 3: "green"})
    work.rename("colour", "red", value="blue")
    work.delete_value("colour", "red")
    assert work.deleted_values() == {"colour": ["red"]}
    give(work, "colour", {1: "green"})
    work.add("colour", ["Red"])
    work.restore_value("colour", "red")
    assert desk.answered("colour").to_dict() == {0: "Red", 1: "green", 2: "Red", 3: "green"}


def test_tags_keep_their_others_and_are_unknown_where_they_were_not_offered(desk):
    work = desk.open(TRIM)
    give(work, "trim", {0: ["fur", "zip"], 1: ["fur"], 2: ["lace"], 3: [], 4: None})
    answers, cells = work.answers(), desk.answered("trim")
    work.delete_value("trim", "fur")
    assert desk.answered("trim").tolist() == ["zip", cells[3], "lace", cells[3], "?"]
    work.delete_value("trim", "lace")
    give(work, "trim", {5: ["zip"]})
    for value in "fur", "lace":
        work.restore_value("trim", value)
    assert work.answers()[:5].to_dict() == answers.to_dict()
    assert desk.answered("trim")[:5].equals(cells)
    page = work.ask("trim", rows=range(6))
    assert (page.rows, page.values) == ([5], ["fur", "lace", "zip"])


def test_an_older_copy_does_not_bring_it_back_but_keeps_what_was_typed(desk):
    work = desk.open({"colour": ["red", "green"]} | TRIM)
    give(work, "colour", {0: "red", 1: "red", 2: "green"})
    give(work, "trim", {0: ["fur", "zip"], 1: ["fur"]})
    stale = desk.read()
    work.delete_value("colour", "red")
    work.delete_value("trim", "fur")
    stale.loc[[1, 2, 3], "colour"] = "green", "red", "red"
    stale.loc[1, "trim"] = "fur, lace"
    desk.save(stale)
    assert work.new_values() == {"colour": ["red"]}
    assert desk.answered("colour").to_dict() == {1: "green", 2: "red", 3: "red"}
    assert desk.answered("trim").to_dict() == {0: "zip", 1: "lace"}


def test_a_page_that_is_redone_leaves_its_deleted_values_open(desk):
    work = desk.open()
    give(work, "colour", {0: "red", 1: "green"})
    work.undo()
    work.delete_value("colour", "red")
    work.redo()
    assert desk.answered("colour").to_dict() == {1: "green"}


def test_the_models_cells_go_and_come_back_as_the_models(desk):
    work = desk.open({"colour": ["blue", "green", "red"]})
    desk.answer(work, 2)
    work.fill()
    cells = desk.answered("colour")
    work.delete_value("colour", "red")
    assert desk.answered("colour").equals(cells[cells != "red"])
    work.restore_value("colour", "red")
    assert desk.answered("colour").equals(cells) and len(work.answers()) == 48


def test_what_cannot_be_deleted_is_refused(desk):
    horn = {"values": ["long"], "only_for": ["ape"]}
    work = desk.open({"class": ["ape", "bat"], "furry": "yes/no", "horn": horn})
    before = desk.path.read_bytes()
    for act, attribute, value, message in [
        (work.delete_value, "furry", "yes", "has no value"),
        (work.delete_value, "horn", "long", "last value"),
        (work.delete_value, "class", "ape", "only_for of horn"),
        (work.restore_value, "class", "bat", "no deleted value"),
    ]:
        with pytest.raises(InputError, match=message):
            act(attribute, value)
    assert desk.path.read_bytes() == before
