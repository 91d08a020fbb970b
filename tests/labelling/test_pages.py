"""What is asked, and what is claimed."""

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.core.progress import silent
from attrilens.labelling import features, planner
from attrilens.labelling.planner import Planner
from attrilens.labelling.start import open_labelling
from attrilens.words.teacher import Sample
from tests.shop import COLOURS


def test_a_random_page_without_guesses_comes_first_and_then_the_hard_cases(desk):
    work = desk.open()
    first = desk.answer(work, attribute="furry")
    assert (first.random, first.guesses, len(first.rows)) == (True, [None] * 24, 24)
    desk.answer(work, 2, "furry")
    page = work.ask("furry")
    assert not page.random
    assert set(page.guesses) == {True, False}
    assert not set(page.rows) & set(desk.answered("furry").index)
    P = work.model().predict(features=desk.X)["furry"].to_numpy()
    assert np.abs(P[page.rows] - 0.5).mean() < 0.8 * np.abs(P - 0.5).mean()
    assert work.ask("furry") == page


def test_a_rare_attribute_gets_its_positives(desk):
    rng = np.random.default_rng(0)
    desk.X = rng.normal(size=(3000, 16)).astype("f4")
    desk.truth = pd.DataFrame({"rare": rng.random(3000) < 0.015})
    desk.X[desk.truth.rare, :4] += 3
    work = desk.open({"rare": "yes/no"})
    desk.answer(work, 8)
    # As many random rows would hold three.
    assert (desk.answered("rare") == "yes").sum() >= 12


def test_a_hurried_planner_keeps_a_learner_for_some_moments(desk, monkeypatch):
    work = desk.open()
    desk.answer(work, 2, "furry")

    def taught(seconds):
        monkeypatch.setattr(planner, "HURRIED_SECONDS", seconds)
        with work.reading() as in_a_hurry:
            in_a_hurry.hurried, furry = True, work.synced.record.find("furry")
            return in_a_hurry.status(furry).answers, len(in_a_hurry._fit(furry).learner)

    assert [taught(1e9), taught(0)] == [(48, 24), (48, 48)]


def test_a_later_training_on_the_table_is_as_honest(desk):
    rng = np.random.default_rng(0)
    desk.X = rng.normal(size=(4000, 6)).astype("f4")
    desk.truth = pd.DataFrame(desk.X[:, :3] + rng.normal(0, 0.4, (4000, 3)) > 1.2, None, [*"abc"])
    work = desk.open(dict.fromkeys("abc", "yes/no"))
    desk.answer(work, 54)
    honest = attrilens.train(desk.path, features=desk.X)
    naive = attrilens.train(
        desk.read().drop(columns=["random_order", "attrilens_row"]), features=desk.X
    )
    true = honest.evaluate(desk.truth, features=desk.X)["mean_auc"]
    assert abs(honest.summary["validation"]["mean_auc"] - true) < 0.03
    assert naive.summary["validation"]["mean_auc"] < true - 0.06
    P = honest.predict(features=desk.X)[[*"abc"]].to_numpy()
    assert P.mean() == pytest.approx(desk.truth.to_numpy().mean(), rel=0.15)
    assert np.allclose(work.model().predict(features=desk.X)[[*"abc"]], P, atol=0.02)


def test_given_rows_show_no_guess_where_they_may_yet_measure_the_model(desk):
    work = desk.open()
    desk.answer(work, 2, "furry")
    page = work.ask("furry", rows=range(540), size=540)
    assert len(page.rows) == 540 - 48
    blind = {row for row, guess in zip(page.rows, page.guesses, strict=True) if guess is None}
    assert len(blind) < 100
    desk.answer(work, 3, "furry")
    assert (drawn := work.ask("furry")).random
    assert set(drawn.rows) <= blind


def test_every_kind_of_answer_reaches_the_table(desk):
    work = desk.open({"trim": {"values": ["fur", "zip"], "several": True}, "class": ["a", "b"]})
    work.add("shiny")
    for name, values, cells in [
        ("trim", [["zip", "fur"], [], None], ["fur, zip", "none", "?"]),
        ("class", ["B", "a", None], ["b", "a", "?"]),
        ("shiny", [np.True_, 0, np.nan], ["yes", "no", "?"]),
    ]:
        work.answer(page := work.ask(name, size=3), values)
        assert desk.read()[name][page.rows].tolist() == cells
        assert not set(work.ask(name).rows) & set(page.rows)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("furry", [True], "has 2 rows"),
        ("furry", [True, "perhaps"], "takes True, False or None"),
        ("colour", ["red", "gren"], "Did you mean 'green'"),
    ],
)
def test_a_bad_answer_changes_nothing(desk, name, values, message):
    work = desk.open()
    before = desk.path.read_bytes()
    with pytest.raises(attrilens.InputError, match=message):
        work.answer(work.ask(name, size=2), values)
    assert desk.path.read_bytes() == before


def test_a_small_table_is_labelled_to_its_end(desk):
    desk.X, desk.truth = desk.X[:30], desk.truth[:30]
    work = desk.open()
    with pytest.raises(attrilens.InputError, match="too few answers"):
        work.model()
    while page := work.ask():
        work.answer(page, desk.right(page))
    assert desk.read()["colour"].tolist() == desk.truth["colour"].tolist()
    assert work.progress().random.tolist() == [24] * 4  # The last page showed guesses.


def test_filling_marks_its_cells_and_teaches_nothing(desk):
    work = desk.open()
    desk.answer(work, 12)
    before, own = work.progress(), desk.answered("furry")
    assert work.fill() == 4 * 540 - 12 * 24
    table = desk.read()
    assert (table["colour"] == desk.truth["colour"]).mean() > 0.8
    assert table.model_labelled.str.contains("furry=").sum() == 540 - len(own)
    pd.testing.assert_frame_equal(work.progress(), before)
    page = desk.answer(work, attribute="furry")
    assert not desk.read().model_labelled[page.rows].str.contains("furry=").any()


def test_words_find_a_rare_attribute_before_any_answer_has(desk, monkeypatch):
    rng = np.random.default_rng(0)
    desk.X = rng.normal(size=(3000, 16)).astype("f4")
    desk.truth = pd.DataFrame({"rare": desk.X[:, 0] > 2.2})
    scores = np.exp(desk.X[:500, :1])
    monkeypatch.setattr(
        features, "teacher_scores", lambda *_: (scores - scores.mean()) / scores.std()
    )
    work = desk.open({"rare": "yes/no"})
    desk.answer(work)
    assert work.progress().rarest[0] == 0
    without = sum(desk.right(work.ask()))
    work.features.sample = Sample(np.arange(500), desk.X[:500], desk.X[:500])
    assert sum(desk.right(work.ask())) >= max(8, 4 * without)


def test_with_words_the_first_page_has_guesses_and_the_second_measures_them(desk, monkeypatch):
    colours = pd.get_dummies(desk.truth.colour)[COLOURS].to_numpy("f4")[:300]
    monkeypatch.setattr(features, "teacher_scores", lambda *_: colours - colours.mean(0))
    work = desk.open({"colour": COLOURS})
    assert work.ask().random
    work.features.sample = Sample(np.arange(300), desk.X[:300], desk.X[:300])
    first, second = desk.answer(work), desk.answer(work)
    assert np.mean(np.array(first.guesses) == desk.right(first)) > 0.6
    assert (first.random, second.random, set(second.guesses)) == (False, True, {None})
    shown = work.progress(train=False).iloc[0]
    assert shown.words_alone > 0.7
    assert shown.random == 24


def test_progress_is_given_at_any_moment_of_reading_the_pictures(beetles, tmp_path, monkeypatch):
    """Another thread rescales the features between any two steps of a request."""
    how = tmp_path / "labels.csv", beetles / "images", {"a": "yes/no"}, None, None, None, "", silent
    work = open_labelling(*how)
    work.in_background = True
    assert work.progress(train=False).answers[0] == 0
    work.features.pool.fill(silent)
    work.features._scale(30)
    work.answer(work.ask(), [True, False] * 12)
    planned, sizes = Planner.status, iter([60, 120])

    def interrupted(planner, definition):
        work.features._scale(next(sizes))
        return planned(planner, definition)

    monkeypatch.setattr(Planner, "status", interrupted)
    assert [work.progress(train=False).answers[0] for _ in range(2)] == [24, 24]
