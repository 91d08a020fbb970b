"""Looking over the answers, and changing many at once."""

import pytest

import attrilens


@pytest.fixture
def work(desk):
    work = desk.open({"colour": ["red", "green", "blue"], "furry": "yes/no"}, labeller="ana")
    work.answer(page := work.ask("colour", size=100), desk.right(page))
    return work


def test_wrong_answers_are_the_most_doubted_and_are_mended_together(desk, work):
    right = desk.answered("colour")
    red = work.answers("colour", value="red")
    assert set(red.index) == set(right.index[right == "red"])
    (id,) = work.correct(red[:3].assign(value="blue"), labeller="bo")
    blue = work.answers("colour", value="blue", doubt=True)
    doubted = blue.nlargest(3, "doubt")
    assert set(doubted.key) == set(work.answers(labeller="BO").key) == set(red.key[:3])
    assert doubted.validation.all()
    desk.save(desk.read()[::-1])
    work.correct(doubted.assign(value=doubted.guess))
    assert desk.answered("colour").equals(right)
    assert work.undo(id, labeller="bo") is None
    assert work.correct(work.answers()) == []


def test_an_accepted_answer_of_the_model_is_a_persons_but_does_not_measure_it(desk, work):
    work.fill()
    filled = work.answers("colour", source="model")
    assert len(filled) == len(desk.X) - 100
    work.correct(filled)
    assert work.answers(source="model").empty
    accepted = work.answers().query("asked == 'checked'")
    assert (len(accepted), accepted.validation.sum()) == (len(filled), 0)
    work.answer(page := work.undo(), page.guesses)
    assert work.answers().validation.sum() == 100


def test_an_old_list_follows_renames_but_does_not_undo_a_colleagues_answer(work):
    red = work.answers("colour", value="red")
    work.rename("colour", "navy", value="blue")
    work.correct(red[:1].assign(value="blue"), labeller="bo")
    with pytest.raises(attrilens.InputError, match="bo has answered"):
        work.correct(red)
    assert work.answers(labeller="bo").value.tolist() == ["navy"]


def test_a_correction_that_is_undone_can_be_given_anew(work):
    first = work.answers()[:1]
    work.correct(first.assign(value=None))
    assert work.answers("colour", value=None).key.tolist() == first.key.tolist()
    other = "red" if first.value.item() != "red" else "blue"
    work.answer(work.undo(), [other])
    assert (work.answers().value.iloc[0], len(work.answers())) == (other, 100)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"value": ["red", "mauve"]}, "has no value 'mauve'"),
        ({"key": ["1", "nowhere"]}, "no row for 'nowhere'"),
        ({"key": "1", "value": ["red", "blue"]}, "two values"),
        ({"attribute": ["furry", "hue"], "value": True}, "no attribute 'hue'"),
    ],
)
def test_a_list_with_a_mistake_changes_nothing(desk, work, change, message):
    before = desk.path.read_bytes()
    with pytest.raises(attrilens.InputError, match=message):
        work.correct(work.answers()[:2].assign(**change))
    assert desk.path.read_bytes() == before
