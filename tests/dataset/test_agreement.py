import numpy as np
import pytest

from attrilens.dataset.agreement import Opinions
from attrilens.dataset.kinds import CHOICE, GRADES, NUMBER, TAGS, YES_NO

# The four observers of Krippendorff's "Computing Krippendorff's Alpha-Reliability"; 0 is missing.
RATINGS = np.array(
    [
        [1, 2, 3, 3, 2, 1, 4, 1, 2, 0, 0, 0],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, 0, 3],
        [0, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, 0],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, 0],
    ]
)


@pytest.mark.parametrize(
    ("kind", "alpha"), [(CHOICE, 0.743), (TAGS, 0.743), (GRADES, 0.815), (NUMBER, 0.849)]
)
def test_alpha_is_the_published_one(kind, alpha):
    labellers, cells = np.nonzero(RATINGS)
    values = RATINGS[labellers, cells]
    Y = values[:, None].astype(float) if kind.numeric else np.eye(5)[values - 1]
    assert Opinions(kind, cells, labellers, Y).alpha == pytest.approx(alpha, abs=1e-3)


def test_there_is_no_alpha_without_two_people_and_two_values():
    cells, Y = np.array([0, 0, 1, 1]), np.array([[1.0], [1], [0], [0]])
    assert Opinions(YES_NO, cells, np.array([0, 1, 0, 1]), Y).alpha == 1
    assert np.isnan(Opinions(YES_NO, cells, np.array([0, 1, 0, 1]), 0 * Y).alpha)
    assert np.isnan(Opinions(YES_NO, cells, np.zeros(4), Y).alpha)
