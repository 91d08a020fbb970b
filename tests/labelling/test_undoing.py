"""Undo and redo are in the log, so they outlast tabs, restarts and renames."""

import pytest


@pytest.mark.parametrize("between", ["restart", "rename", "rename value", "other page", "sort"])
def test_undone_pages_come_back(desk, between):
    desk.answer(work := desk.open(), 4, "colour")
    before = desk.answered("colour")
    for _ in range(4):
        work.undo()
    assert desk.answered("colour").empty
    name = "colour"
    if between == "restart":
        work = desk.open()
    elif between == "rename":
        work.rename("colour", name := "hue")
    elif between == "rename value":
        work.rename("colour", "crimson", value="red")
        before = before.replace("red", "crimson")
    elif between == "other page":
        desk.answer(work, attribute="furry")
    else:
        desk.save(desk.read()[::-1])
    assert [page.random for page in work.undone()] == [True, False, False, False]
    while work.redo():
        pass
    assert desk.answered(name).tolist() == before.tolist()
    assert work.progress(train=False).set_index("attribute").random[name] == 24


def test_a_tab_undoes_only_its_own_pages(desk):
    work = desk.open()
    for session, attribute in ("one", "furry"), ("two", "horn"):
        work.answer(page := work.ask(attribute), desk.right(page), session=session)
    assert work.undo(session="new") is None
    assert work.undo(session="one").attribute == "furry"
    assert work.undo(session="one") is None
    assert work.redo(session="new").attribute == "furry"


def test_after_a_restart_a_labeller_undoes_only_their_own_pages(desk):
    desk.answer(desk.open(labeller="Ann"), attribute="furry")
    desk.answer(desk.open(labeller="Bo"), attribute="horn")
    work = desk.open(labeller="Ann")
    assert set(work.answers().labeller) == {"Ann", "Bo"}
    assert work.undo().attribute == "furry"
    assert work.undo() is None


def test_undo_passes_over_a_dropped_attribute_and_goes_through_a_rename(desk):
    work = desk.open()
    desk.answer(work, attribute="furry")
    desk.answer(work, attribute="horn")
    work.drop("horn")
    work.rename("furry", "hairy")
    assert work.undo().attribute == "hairy"
    assert len(desk.answered("horn")) == 24


def test_undo_leaves_a_cell_that_was_corrected_since(desk):
    work = desk.open()
    work.answer(page := work.ask("colour"), ["red"] * 24)
    table = desk.read()
    table.loc[page.rows[0], "colour"] = "blue"
    desk.save(table)
    assert len(work.undo().rows) == 23
    assert desk.answered("colour").tolist() == ["blue"]
