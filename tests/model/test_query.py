import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attrilens.dataset.kinds import CHOICE, TAGS
from attrilens.dataset.schema import Attribute, Schema
from attrilens.errors import InputError
from attrilens.model.query import MAX_DEPTH, MAX_LENGTH, parse_query

FLAGS = ["Furry", "Furn. Leg", "Salt and pepper", "big (adult)", "or", "Furry or big (adult)"]
SCHEMA = Schema(
    (
        *map(Attribute, FLAGS),
        Attribute("colour", CHOICE, ("red", "light blue", "green")),
        Attribute("trim", TAGS, ("red", "lace")),
    )
)
P = np.array([[0.9, 0.2, 0.3, 0.4, 0.5, 0.6, 0.5, 0.3, 0.2, 0.7, 0.6]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Furry and not "Furn. Leg"', 0.9 * 0.8),
        ("furry AND NOT furn.  leg", 0.9 * 0.8),
        ("furry & !'Furn. Leg'", 0.9 * 0.8),
        ("“Furn. Leg” or furry", 1 - 0.8 * 0.1),
        ("salt and pepper and furry", 0.3 * 0.9),
        ("(big (adult))", 0.4),
        ('"or" or "or"', 0.5),
        ('"Furry" or "big (adult)"', 1 - 0.1 * 0.6),
        ("furry or furn. leg and salt and pepper", 1 - 0.1 * (1 - 0.06)),
        ("(furry or furn. leg) and salt and pepper", 0.92 * 0.3),
        ("colour=red or colour = light blue", 0.8),
        ('colour="light blue" or (furry or "colour=red")', 1 - 0.2 * 0.1),
        ("colour=red and colour=green", 0),
        ("colour!=red and not green", 0.3),
        ("trim=red or trim=lace", 1 - 0.3 * 0.4),
        ("furry=no", 0.1),
        ("furry and not furry", 0),
    ],
)
def test_scores(text, expected):
    scores = parse_query(text, SCHEMA).score(np.vstack([P, P * np.nan]))
    np.testing.assert_allclose(scores, [expected, np.nan])


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("^", "Expected an attribute"),
        ("furry and^", "Expected an attribute"),
        ("furry and ^fury", "Did you mean 'Furry'"),
        ("furry ^furn. leg", "Expected 'and' or 'or'"),
        ("furry ^not furn. leg", "Expected 'and' or 'or'"),
        ("furry and ^(lace", "never closed"),
        ("furry^)", "never opened"),
        ('furry or ^"Furn. Leg', "never closed"),
        ("^colour", "needs a value"),
        ("^colour=gren", "Did you mean 'colour=green'"),
        ("^red", "several attributes"),
        ("^furry or big (adult)", "one name or several"),
    ],
)
def test_errors_point_at_the_place(marked, message):
    with pytest.raises(InputError, match=message) as caught:
        parse_query(marked.replace("^", ""), SCHEMA)
    assert str(caught.value).splitlines()[-1] == "  " + " " * marked.index("^") + "^"


def test_limits():
    deepest = "(lace or furry and " * MAX_DEPTH + "green" + ")" * MAX_DEPTH
    assert 0 < parse_query(deepest, SCHEMA).score(P)[0] < 1
    for text in "(" * 2000, "not " * 900 + "furry", "x" * (MAX_LENGTH + 1):
        with pytest.raises(InputError, match="limit"):
            parse_query(text, SCHEMA)


@given(st.data())
def test_a_score_is_the_chance_that_python_finds_the_query_true(data):
    def expression(names):
        if len(names) == 1:
            text = names[0]
        else:
            cut = data.draw(st.integers(1, len(names) - 1))
            joint = data.draw(st.sampled_from([" and ", " or "]))
            text = expression(names[:cut]) + joint + expression(names[cut:])
        return data.draw(st.sampled_from(["{}", "({})", "not {}", "not ({})"])).format(text)

    text = expression(data.draw(st.permutations("abcde")))
    chances = np.array([0.9, 0.2, 0.35, 0.6, 0.05])
    expected = sum(
        np.where(world, chances, 1 - chances).prod()
        for world in itertools.product([False, True], repeat=5)
        if eval(text, dict(zip("abcde", world, strict=True)))
    )
    query = parse_query(text, Schema(tuple(map(Attribute, "abcde"))))
    assert query.score(chances[None])[0] == pytest.approx(expected)


PIECES = ["furry", "colour", "red", "and", "or", "not", "yes", *"()=\"'!,& \n\x1b é"]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from(["", " "]))
def test_any_text_is_scored_or_refused(pieces, gap):
    try:
        query = parse_query(gap.join(pieces), SCHEMA)
    except InputError as error:
        assert str(error).endswith("^") and "\x1b" not in str(error)
    else:
        assert 0 <= query.score(P)[0] <= 1
