"""Every answer to a cell counts, whoever comes second."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.core.progress import silent
from attrilens.labelling.pages import blank_page
from attrilens.sync.current import open_current
from attrilens.sync.view import Sources

SCHEMA = {
    "furry": "yes/no",
    "colour": ["red", "green", "blue"],
    "size": {"grades": ["S", "M", "L"]},
    "weight": "number",
    "trim": {"values": ["lace", "fur"], "several": True},
}


@pytest.fixture
def work(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 3))
    return attrilens.label(tmp_path / "labels.csv", features=X, schema=SCHEMA, progress=silent)


def say(work, labeller, attribute, *values):
    """Answer the first rows, unseen."""
    page = blank_page(attribute, [str(row) for row in range(len(values))])
    return work.answer(page, values, labeller=labeller)


def cell(work, attribute, row=0):
    return pd.read_csv(work.table, dtype=str, keep_default_na=False)[attribute][row]


def trained_on(work, *columns):
    dataset = open_current(work.table, Sources(pictures=False), silent).dataset(part="training")
    return dataset.Y[0, [dataset.schema.find(column) for column in columns]]


@pytest.mark.parametrize(
    ("attribute", "votes", "leader", "disputed"),
    [
        ("furry", [True, False], "yes", True),
        ("furry", [True, False, False], "no", True),
        ("furry", [None, False], "no", False),
        ("colour", ["red", "blue", "green", "blue"], "blue", True),
        ("size", ["S", "L", "M"], "M", True),
        ("weight", [1, 9, 2], "2", True),
        ("trim", [["lace"], ["fur"], ["lace", "fur"]], "lace; fur", True),
        ("trim", [["lace"], ["lace"]], "lace", False),
    ],
)
def test_the_vote_nearest_to_the_others_is_in_the_table(work, attribute, votes, leader, disputed):
    for labeller, vote in zip("abcd", votes, strict=False):
        say(work, labeller, attribute, vote)
    assert cell(work, attribute).replace(",", ";") == leader
    answers = work.answers().sort_values("labeller")
    assert answers.value.tolist() == votes
    assert answers.in_table.sum() == 1
    assert (
        work.disagreements().votes.tolist() == [list(zip("abcd", votes, strict=False))] * disputed
    )


def test_numbers_that_are_close_for_their_spread_agree(work):
    say(work, "ana", "weight", 100, 500, 900)
    say(work, "bo", "weight", 101, 600, 900)
    assert work.disagreements().key.tolist() == ["1"]


def test_a_model_learns_from_the_votes_until_they_are_settled(work):
    for labeller, colour in zip("abc", ["red", "blue", "blue"], strict=True):
        say(work, labeller, "colour", colour, "green")
    columns = "colour=red", "colour=blue"
    assert trained_on(work, *columns) == pytest.approx([1 / 3, 2 / 3], abs=0.01)
    work.correct(work.disagreements().assign(value="red"))
    assert trained_on(work, *columns).tolist() == [1, 0]
    assert work.disagreements().empty
    assert work.agreement().agreement.tolist() == [0.5, 0.75, 0.75]
    say(work, "d", "colour", "blue")
    assert cell(work, "colour") == "red"
    work.undo()
    assert len(work.disagreements()) == 1


def test_an_outvoted_labeller_still_sways_the_labellings_model(work):
    row = np.random.default_rng(0).normal(size=(1, 3))
    say(work, "ana", "weight", *range(30))
    before = work.model().predict(features=row).weight[0]
    say(work, "bo", "weight", *range(40, 70))
    assert cell(work, "weight") == "0"
    assert work.model().predict(features=row).weight[0] == pytest.approx(before + 20, abs=3)


def test_an_edit_of_the_table_settles_a_cell_and_a_stale_save_does_not(work):
    stale = work.table.read_bytes()
    say(work, "ana", "colour", "red", "red")
    say(work, "bo", "colour", "blue", "blue")
    work.table.write_bytes(stale)
    assert len(work.disagreements()) == 2
    table = pd.read_csv(work.table, dtype=str)
    table.loc[0, "colour"] = "green"
    table.to_csv(work.table, index=False)
    assert work.disagreements().key.tolist() == ["1"]


def test_votes_follow_their_values_and_their_attribute(work):
    say(work, "ana", "colour", "red", "green")
    say(work, "bo", "colour", "blue", "blue")
    work.delete_value("colour", "red")
    assert (cell(work, "colour"), len(work.disagreements())) == ("blue", 1)
    work.restore_value("colour", "red")
    assert len(work.disagreements()) == 2
    work.rename("colour", "blue", value="green")
    work.add("hue", ["blue"])
    work.rename("colour", "hue")
    assert work.disagreements().votes.tolist() == [[("ana", "red"), ("bo", "blue")]]


def test_a_page_that_is_sent_twice_counts_once(work):
    say(work, "ana", "furry", True)
    assert say(work, "bo", "furry", False)
    assert say(work, "Bo ", "furry", False) is None
    assert say(work, "ana", "furry", True) is None


def test_undoing_a_vote_and_a_correction_brings_back_the_first_answer(work):
    say(work, "ana", "colour", "red")
    work.correct(work.answers().assign(value="blue"), labeller="bo")
    say(work, "cy", "colour", "green")
    work.undo(labeller="cy")
    work.undo(labeller="bo")
    assert work.answers()[["labeller", "value"]].to_numpy().tolist() == [["ana", "red"]]


def test_nobody_undoes_another_labellers_page(work):
    id = say(work, "ana", "furry", True)
    assert work.undo(labeller="bo") is None
    with pytest.raises(attrilens.InputError, match="another labeller's"):
        work.undo(id, labeller="bo")


def test_any_order_of_answers_and_undoing_keeps_each_labellers_own(work):
    rng, pages, colours = np.random.default_rng(0), {}, SCHEMA["colour"]
    for _ in range(60):
        labeller = str(rng.choice(list("abcd")))
        values, is_live = pages.get(labeller, (None, False))
        if is_live:
            assert work.undo(labeller=labeller).guesses == values
        elif values and rng.random() < 0.5 and len(work.undone(labeller=labeller)) == 1:
            values = work.redo(labeller=labeller).guesses
        else:
            values = rng.choice(colours, 3).tolist()
            say(work, labeller, "colour", *values)
        pages[labeller] = values, not is_live
        live = {(n, *pair) for n, (v, on) in pages.items() if on for pair in enumerate(v)}
        answers = work.answers()
        assert set(zip(answers.labeller, answers.index, answers.value, strict=True)) == live
        for row, votes in answers.groupby(level=0).value:
            counts = Counter(votes)
            assert counts[cell(work, "colour", row)] == max(counts.values())
            assert answers.disputed[[row]].all() == (len(counts) > 1)
