"""Each labeller gets their own pages, and a tenth of the pictures are asked twice."""

import time

import pytest

from attrilens.labelling import loans

FURRY = {"furry": "yes/no"}


@pytest.fixture
def team(desk):
    return [desk.open(FURRY, labeller=name) for name in ("ana", "bo", "cy")]


def test_a_page_is_its_labellers_until_it_is_left(desk, team, monkeypatch):
    ana, bo, cy = team
    first, second = ana.ask(), bo.ask()
    assert not set(first.rows) & set(second.rows)
    assert desk.open(FURRY, labeller="Ana").ask().rows == first.rows
    ana.hold(None)
    assert cy.ask().rows == first.rows
    assert ana.ask().rows != first.rows
    later = time.time() + loans.LOAN_SECONDS + 1
    monkeypatch.setattr(loans.time, "time", lambda: later)
    assert ana.ask().rows == first.rows


def test_the_last_rows_are_lent_to_two_people_at_most(team):
    ana, bo, cy = team
    pages = [each.ask("furry", rows=[1, 2]) for each in (ana, bo, cy)]
    assert [page and page.rows for page in pages] == [[1, 2], [1, 2], None]


def test_a_tenth_is_asked_twice_without_a_hint(desk, team):
    ana, bo, _ = team
    first_by = {}
    for work in [ana, bo] * 6:
        page = work.ask()
        for row, guess in zip(page.rows, page.guesses, strict=True):
            if row in first_by:
                assert (guess, page.random) == (None, True)
                assert first_by[row] is not work
            first_by[row] = work
        work.answer(page, desk.right(page))
    answers = ana.answers()
    assert len(answers) == 12 * 24
    assert 0.07 < (answers.asked == "repeated").sum() / len(first_by) < 0.13
    assert answers.validation[answers.index.duplicated(keep="last")].all()
    assert not [note for note in desk.notes if "meanwhile" in note]
    assert ana.progress(train=False)[["agreement", "alpha", "disputed"]].to_numpy().tolist() == [
        [1, 1, 0]
    ]


def test_everybody_is_compared_with_the_others_about_as_often(desk, team):
    for work in team * 6:
        desk.answer(work)
    compared = work.agreement().pictures
    assert len(compared) == 3
    assert compared.max() <= 2 * compared.min()


def test_a_newcomer_is_not_given_only_repeats_until_nothing_else_is_left(desk, team):
    ana, bo, _ = team
    ana.answer(page := ana.ask("furry", rows=range(500), size=500), desk.right(page))
    desk.answer(bo, 3)
    assert (bo.answers().asked == "repeated").sum() == 24
    while page := bo.ask(size=100):
        bo.answer(page, desk.right(page))
    assert bo.progress(train=False).twice[0] == len(desk.X) // 10


def test_one_person_is_never_asked_twice(desk):
    desk.answer(desk.open(FURRY), 3)
    desk.answer(work := desk.open(FURRY, labeller="ana"), 3)
    assert work.answers().index.is_unique
    assert work.agreement().empty
