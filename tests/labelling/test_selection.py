import numpy as np
import pytest

from attrilens.core.kernel.fit import ALPHA
from attrilens.core.projection import rbf
from attrilens.labelling.selection import MARGIN_SCALE, likeliest_values, most_informative


@pytest.mark.parametrize("answers", [0, 9])
@pytest.mark.parametrize("seed", range(3))
def test_each_pick_leaves_the_least_doubt_weighted_variance(seed, answers):
    rng = np.random.default_rng(seed)
    Z, known = (rng.normal(0, 0.5, (count, 3)).astype("f4") for count in (30, answers))
    margin = rng.uniform(0, 0.5, 30)

    def variance_left(row):
        seen = np.vstack([known, Z[row]])
        K = rbf(seen, Z).astype(float)
        explained = K * np.linalg.solve(rbf(seen, seen) + ALPHA * np.eye(len(seen)), K)
        return (1 - explained.sum(0)) @ np.exp(-margin / MARGIN_SCALE)

    left = list(range(30))
    for pick in most_informative(Z, margin, known, 5):
        assert pick == min(left, key=variance_left)
        left.remove(pick)
        known = np.vstack([known, Z[pick]])


def test_a_row_without_a_guess_has_no_likeliest_values():
    scores = np.array([[0.1, 0.7, 0.2], [np.nan] * 3])
    assert likeliest_values("abc", scores) == [["b", "c", "a"], []]
