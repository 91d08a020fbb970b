import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from attrilens.core.paper.whitening import whitening_matrix


@given(st.integers(0, 1000), st.integers(1, 8))
def test_whitened_attributes_are_uncorrelated_within_the_rank(seed, rank):
    random = np.random.default_rng(seed)
    free = random.normal(size=(50, rank))
    Y = np.c_[free, free[:, 0], free.sum(axis=1), np.zeros(50)]
    Y *= 10.0 ** random.integers(-6, 7, Y.shape[1])
    whitened = Y @ whitening_matrix(np.cov(Y.T))
    np.testing.assert_allclose(np.atleast_2d(np.cov(whitened.T)), np.eye(rank), atol=1e-9)


def test_constant_attributes_leave_nothing():
    assert whitening_matrix(np.zeros((3, 3))).shape == (3, 0)
