import numpy as np
from sklearn.metrics import roc_auc_score

from attrilens.core.attention.training import Tokens, first_checkpoint, predict_head, train_head


def test_a_head_finds_a_mark_on_one_patch_that_the_mean_hides():
    rng = np.random.default_rng(0)
    marked, patches = rng.random(600) < 0.5, rng.normal(0, 10, (600, 36, 8))
    patches[np.flatnonzero(marked), rng.integers(36, size=marked.sum()), 0] += 60
    tokens = Tokens(lambda rows, views: patches[rows], 1, 36, np.zeros(8), np.full(8, 10.0))
    train, test = np.arange(400), np.arange(400, 600)
    T = marked[train, None].astype(np.float32)

    *_, last = train_head(tokens, train, T, np.ones_like(T), 20, first_checkpoint(tokens, T, 0))

    assert roc_auc_score(marked[test], patches[test, :, 0].mean(1)) < 0.82
    assert roc_auc_score(marked[test], predict_head(tokens, test, last.head)) > 0.95
