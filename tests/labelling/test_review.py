"""Correcting labels from Python, in plain tables and in those that are being labelled."""

import pytest

import attrilens


@pytest.fixture
def spoilt(desk):
    """Work whose last page has its clearest answers wrong."""
    desk.answer(work := desk.open(output=desk.path.with_suffix(".attrilens")), 5, "colour")
    desk.answer(work, 5, "class")
    page = work.ask("colour", rows=range(100, 140), size=6)
    work.answer(page, ["red" if value != "red" else "blue" for value in desk.right(page)])
    return work, page


def reviewing(desk, model, rows, attribute="colour"):
    review = attrilens.review(model, desk.path, features=desk.X)
    suspects = review.suspects()
    return review, suspects[suspects.row.isin(rows) & (suspects.attribute == attribute)]


def test_corrections_go_through_the_log_and_stay(desk, spoilt):
    work, page = spoilt
    review, suspects = reviewing(desk, work.model(), page.rows)
    stale, original = desk.read(), desk.path.read_bytes()
    for ids in suspects.index[:2], suspects.index[2:]:
        review.decide(suspects.suggestion[ids])
        assert review.apply() == len(ids) > 0
    assert desk.path.with_name("labels.csv.bak").read_bytes() == original
    assert desk.path.with_name("labels.csv.2.bak").read_bytes() != original
    desk.save(stale)
    corrected = desk.open().answers().query("asked == 'corrected'")
    assert corrected.value.to_dict() == suspects.set_index("row").suggestion.to_dict()
    assert review.apply() == 0


def test_decisions_follow_a_renamed_attribute_and_value(desk, spoilt):
    work, page = spoilt
    review, suspects = reviewing(desk, work.model(), page.rows)
    review.decide(suspects.suggestion)
    work.rename("colour", "hue")
    work.rename("hue", "crimson", value="red")
    review, again = reviewing(desk, work.model(), page.rows, "hue")
    assert again.decision.tolist() == suspects.suggestion.replace("red", "crimson").tolist()
    assert review.apply() == len(suspects)


@pytest.mark.parametrize("table", ["labelled here", "plain, with a schema"])
def test_a_label_can_be_corrected_to_an_added_class(desk, spoilt, table):
    work, _ = spoilt
    model = work.model().add_class("yeti", has="colour=red")
    if table != "labelled here":
        desk.path.with_suffix(".answers.jsonl").unlink()
        desk.save(desk.read()[["id", "class", "colour"]])
    review, suspects = reviewing(desk, model, range(540), "class")
    review.decide({suspects.index[0]: "yeti"})
    assert review.apply() == 1
    assert "yeti" in desk.train().classes
    assert ("attrilens_row" in desk.read()) == (table == "labelled here")
    assert desk.open(None).answers().value.tolist().count("yeti") == 1


def test_a_table_that_changed_since_the_audit_is_corrected_as_it_is_now(desk, spoilt):
    work, page = spoilt
    review, suspects = reviewing(desk, work.model(), page.rows)
    review.decide(suspects.suggestion)
    desk.answer(work, attribute="furry")
    table = desk.read()
    table.loc[suspects.row.iloc[0], "colour"] = "?"
    desk.save(table[::-1])
    assert review.apply() == len(suspects) - 1
    assert desk.answered("colour")[suspects.row].tolist() == ["?", *suspects.suggestion[1:]]
    assert len(desk.answered("furry")) == 24


def test_correcting_every_row_of_a_value_to_a_new_one_does_not_rename_it(desk):
    desk.answer(work := desk.open(), 8, "class")
    work.add("class", ["stray"])
    work.answer(page := work.ask("class", rows=range(200, 260), size=3), ["stray"] * 3)
    model = work.model().add_class("yeti", features=desk.X[:3])
    review, suspects = reviewing(desk, model, page.rows, "class")
    review.decide(dict.fromkeys(suspects.index, "yeti"))
    assert review.apply() == 3
    assert work.ask("class").values[-2:] == ["stray", "yeti"]
