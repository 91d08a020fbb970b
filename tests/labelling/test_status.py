"""Verdicts mean what they say."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens.labelling.accuracy import Accuracy
from attrilens.labelling.goal import Promise
from attrilens.labelling.learning_curve import Learning
from attrilens.labelling.measurement import Measurement, RareValue
from attrilens.labelling.status import Answers, status_of

STEADY = Answers(300, 48, 90, 500, 100, False, [], Learning(pages=0), None)
GOOD, POOR = Accuracy(0.95, 0.9, 0.98, 0.6), Accuracy(0.72, 0.6, 0.8, 0.7)
NEARLY_ALL_NO = Accuracy(1, 0.93, 1, 1)


def rare(examples, recall, precision):
    return Measurement(48, NEARLY_ALL_NO, (RareValue("yes", examples, recall, precision),))


@pytest.mark.parametrize(
    ("changes", "model", "verdict", "advice"),
    [
        ({}, Measurement(48, GOOD), "done", ""),
        ({"left": 0, "learning": Learning(3)}, Measurement(48, GOOD), "done", ""),
        ({"learning": Learning(3)}, Measurement(48, GOOD), "more", ""),
        ({}, Measurement(48, POOR), "weak", "72%, and always giving the commonest answer for 70%"),
        ({}, Measurement(48, Accuracy(0.85, 0.7, 0.9, 0.8)), "weak", "85%"),
        ({}, Measurement(48, Accuracy(0.7, 0.6, 0.8, 0.1)), "weak", "70%"),
        ({"left": 0}, Measurement(48, POOR), "out of pictures", "Look over"),
        ({"left": 0, "learning": Learning(3)}, Measurement(48, POOR), "out of pictures", "Add"),
        ({"learning": Learning(0, at_chance=True)}, Measurement(48, POOR), "not learnable", ""),
        ({"unseen": ["yeti"]}, Measurement(48, GOOD), "weak", "No picture has yeti"),
        ({}, rare(2, 1, 1), "weak", 'Only 2 pictures have "yes"'),
        ({"left": 0}, rare(2, 1, 1), "out of pictures", "Add such pictures."),
        ({}, rare(30, 0.63, 0.9), "weak", "finds 63%"),
        ({}, rare(30, 0.9, 0.4), "weak", "right for 40%"),
        ({}, rare(30, 0.9, 0.9), "done", ""),
        ({}, Measurement(48, error=1, usual_error=3), "done", ""),
        ({}, Measurement(48, error=2, usual_error=3), "weak", "off by 2"),
        ({"left": 0}, Measurement(5), "out of pictures", "Too few"),
        ({"learning": Learning(0, varies=False)}, None, "not learnable", "do not differ"),
        ({"left": 0, "learning": Learning(2, varies=False)}, None, "out of pictures", ""),
    ],
)
def test_each_state_has_its_verdict(changes, model, verdict, advice):
    status = status_of(replace(STEADY, **changes), model, True, None)
    assert status.verdict == verdict
    assert advice in status.advice
    assert bool(status.advice) == (verdict not in ("done", "more"))
    assert bool(status.pages) == (verdict == "more")


@pytest.mark.parametrize(
    ("promise", "drawable", "expected"),
    [
        (Promise(0.95, 0, 96, 1), 100, ("more", 2, 48)),
        (Promise(0.95, 0, 96, 1), 10, ("more", 1, 10)),
        (Promise(0.95, 0, 96, 1), 0, ("out of pictures", 0, 0)),
        (Promise(0.95, 0.2, 48, 0.3), 100, ("weak", 0, 0)),
        (Promise(0.95, 0.8, 48, 1), 100, ("done", 0, 0)),
    ],
)
def test_a_goal_is_done_only_once_it_can_be_promised(promise, drawable, expected):
    status = status_of(replace(STEADY, drawable=drawable), Measurement(48, GOOD), True, promise)
    assert (status.verdict, status.pages, status.draws) == expected


@pytest.fixture
def plain(desk):
    """2,000 rows, with attributes that are easy, hopeless, and rare and hard."""
    rng = np.random.default_rng(0)
    desk.X = rng.normal(size=(6000, 12)).astype("f4")
    rates = {"easy": 0.4, "coin": 0.5, "rare": 0.02}
    truth = pd.DataFrame({name: rng.random(6000) < rate for name, rate in rates.items()})
    desk.X[truth.easy, :3] += 5
    desk.X[truth.rare, 3:6] += 1.8
    desk.unseen = desk.X[2000:], truth[2000:]
    desk.X, desk.truth = desk.X[:2000], truth[:2000]
    return desk


def test_the_easy_and_the_hopeless_are_told_by_the_saved_model(plain):
    output = plain.path.with_name("m.attrilens")
    work = plain.open({"easy": "yes/no", "coin": ["False", "True"]}, output=output)
    plain.truth = plain.truth.assign(coin=plain.truth.coin[::-1].astype(str).to_numpy())
    assert work.progress().accuracy.isna().all()
    plain.answer(work, 2, "easy")
    early = work.progress(train=False).iloc[0]
    assert (early.verdict, early.pages > 0, early.saved) == ("more", True, False)
    for name in "easy", "coin":
        plain.answer(work, 9, name)
    assert work.progress(train=False).verdict.tolist() == ["measuring"] * 2
    easy, coin = (row for _, row in work.progress().iterrows())
    assert (easy.verdict, easy.pages, coin.verdict) == ("done", 0, "not learnable")
    assert (easy.answers, easy.random, easy.curve[-1][0], easy.low > 0.85) == (264, 48, 264, True)
    [saved] = attrilens.load(output).summary["validation"]["named"]
    assert (coin.accuracy, coin.commonest) == pytest.approx((saved["accuracy"], saved["commonest"]))
    plain.answer(work, 1, "easy")
    assert work.progress(train=False).verdict.tolist() == ["measuring", "not learnable"]


def test_a_rare_attribute_is_searched_for_and_has_its_recall(plain):
    work = plain.open({"rare": "yes/no"})
    for _ in range(40):
        plain.answer(work)
        if not work.progress(train=False).pages[0]:
            break
    shown = work.progress().iloc[0]
    on_new = work.model().evaluate(plain.unseen[1][["rare"]], features=plain.unseen[0])
    [true] = on_new["attributes"]
    assert shown.examples >= 0.7 * plain.truth.rare.sum()
    assert shown.accuracy > 0.95
    assert (shown.recall, shown.precision) == pytest.approx(
        (true["recall"], true["precision"]), abs=0.2
    )
    assert (shown.rare, shown.verdict) == ("yes", "weak")


def test_a_goal_leads_to_answers_at_that_accuracy(plain):
    work = plain.open({"easy": "yes/no"})
    plain.answer(work, 6)
    assert work.progress().verdict[0] == "done"
    assert work.model().predict(features=plain.X, sure=0.95).unsure.eq("easy").all()
    work.aim(0.95)
    work = plain.open(None)
    while (shown := work.progress().iloc[0]).verdict == "more":
        for _ in range(shown.pages):
            assert plain.answer(work).random
    answered = work.model().predict(features=plain.unseen[0], sure=0.95).unsure.ne("easy").mean()
    assert (shown.verdict, shown.random <= 240) == ("done", True)
    assert shown.answered == pytest.approx(answered, abs=0.06) and answered > 0.85
    work.aim(None)
    assert np.isnan(work.progress().answered[0])
    with pytest.raises(attrilens.InputError, match="a share from"):
        work.aim(95)


@pytest.mark.parametrize("honest", [True, False])
def test_a_labeller_who_keeps_every_guess_is_told_so(plain, honest):
    plain.truth = pd.DataFrame({"a": plain.X[:, 6] + plain.X[:, 7] * plain.X[:, 8] > 0.5})
    work = plain.open({"a": "yes/no"}, labeller="bo")
    for _ in range(5):
        page = work.ask()
        work.answer(page, plain.right(page) if honest or page.random else page.guesses)
    shown = work.progress(train=False).iloc[0]
    assert shown.verdict == ("more" if honest else "unchecked guesses")
    assert ("bo kept 96 of 96 guesses" in shown.advice) != honest
