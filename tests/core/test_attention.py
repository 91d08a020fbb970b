from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from attrilens.core.adamw import starting_at
from attrilens.core.attention.gain import gain_of, has_room
from attrilens.core.attention.join import join, with_probe
from attrilens.core.attention.packing import CHANNELS_EACH, LAYERS, MEAN_SHARE, PATCHES, unpack
from attrilens.core.attention.training import (
    Tokens,
    first_head,
    predict_head,
    train_head,
)
from attrilens.core.blocks.rows import Rows
from attrilens.core.targets import Targets
from attrilens.core.training import Classified, Settings, fit_predictor
from attrilens.images.backbones.attention_graph import packed, rounded_tokens, unpacked
from attrilens.images.backbones.graph import Graph
from attrilens.images.backbones.runtime import open_session
from attrilens.training.thorough import SCHEDULE


def test_a_head_finds_a_mark_on_one_patch_that_the_mean_hides():
    rng = np.random.default_rng(0)
    marked, patches = rng.random(600) < 0.5, rng.normal(0, 10, (600, 36, 8))
    patches[np.flatnonzero(marked), rng.integers(36, size=marked.sum()), 0] += 60
    tokens = Tokens(lambda rows, views: patches[rows], 1, 36, np.zeros(8), np.full(8, 10.0))
    train, test = np.arange(400), np.arange(400, 600)
    T = marked[train, None].astype(np.float32)

    start = starting_at(first_head(tokens, T, 0, SCHEDULE))
    *_, last = train_head(tokens, train, T, np.ones_like(T), 20, start, SCHEDULE)

    assert roc_auc_score(marked[test], patches[test, :, 0].mean(1)) < 0.82
    assert roc_auc_score(marked[test], predict_head(tokens, test, last.head)) > 0.95


def fit_of(Y, logits, groups=None):
    """The parts of a fit that a gain is measured on, for one attribute and no class."""
    n, Y = len(Y), np.asarray(Y, float)[:, None]
    targets = Targets(Y, np.full(n, -1), 0, np.ones(n), np.arange(n) if groups is None else groups)
    varies, logits = np.array([True]), np.asarray(logits)[:, None]
    model = SimpleNamespace(varies=varies, guessed=~varies, head_targets=np.copy)
    model.decide = lambda P: P > 0.5
    held = SimpleNamespace(targets=targets, model=model, logits=logits, probabilities=expit(logits))
    return Classified(held, None, np.empty((n, 0)))


def test_a_gain_is_the_share_of_the_loss_that_could_be_taken_away():
    Y = np.tile([0.25, 0.75], 50)
    blank, exact = fit_of(Y, 0 * Y), fit_of(Y, np.log(Y / (1 - Y)))
    assert gain_of(exact, blank).share == pytest.approx(1)
    assert has_room(blank)
    assert not has_room(exact)


def test_a_gain_in_one_group_is_not_clear():
    Y, lucky = np.ones(200), np.arange(200) < 40
    logits = np.where(lucky, 3, -0.05)
    apart, together = np.arange(200), np.where(lucky, 0, np.arange(200))
    gains = [gain_of(fit_of(Y, logits, g), fit_of(Y, 0 * Y, g)) for g in (apart, together)]
    assert gains[0].share == pytest.approx(gains[1].share)
    assert [gain.is_clear for gain in gains] == [True, False]


@pytest.mark.parametrize(
    ("surer", "lost", "clear"), [(0.2, 0, True), (0.2, 2, False), (2, 2, True)]
)
def test_a_small_gain_does_not_make_up_for_worse_decisions(surer, lost, clear):
    Y = np.tile([1.0, 0.0], 200)
    before = (2 * Y - 1) * np.where(np.arange(400) < 4, 0.01, 0.1)
    after = before + (2 * Y - 1) * surer / 2
    after[:lost] = -before[:lost]
    assert gain_of(fit_of(Y, after), fit_of(Y, before)).is_clear == clear


def test_packed_tokens_keep_signs_sizes_and_the_mean():
    rng, graph = np.random.default_rng(0), Graph("float32")
    layers = rng.normal(size=(11, 1, 1 + PATCHES, 384)) * rng.uniform(0.5, 1.2, (1 + PATCHES, 1))
    layers = (layers + rng.normal(size=(11, 1, 1, 384)) / 2).astype("f4")
    rounded = rounded_tokens(graph, [graph.add("Identity", layer) for layer in layers])
    outputs = {packed(graph, rounded): None, graph.add("Flatten", unpacked(graph, rounded)): None}
    as_bytes, in_graph = open_session(graph.serialised("packing", [], outputs)).run(None, {})

    tokens = np.stack([layers[layer - 1, 0, 1:, :CHANNELS_EACH] for layer in LAYERS], axis=1)
    rest = tokens - tokens.mean(0)
    expected = np.sign(rest) * np.abs(rest).mean(2, keepdims=True) + MEAN_SHARE * tokens.mean(0)
    for found in unpack(as_bytes[0].astype(np.uint8)), in_graph:
        np.testing.assert_allclose(found.ravel(), expected.ravel(), atol=0.01)


def test_a_head_that_knows_nothing_of_a_rare_attribute_leaves_it_alone():
    rng, n = np.random.default_rng(0), 600
    X, hidden = rng.normal(size=(n, 6)), rng.normal(size=(n, 4))
    Y = np.c_[X[:, :4] + 2 * hidden > 0, X[:, 4] + 0.3 * rng.normal(size=n) > 2].astype("f4")
    y = (Y[:, 0] + Y[:, 1] + (X[:, 5] > 0)).astype(int)
    targets = Targets(Y, y, 4, np.ones(n), np.arange(n))
    fit = fit_predictor(Rows.of(X), targets, np.empty((0, 2), int), Settings())
    head = np.c_[3 * hidden, np.full(n, np.log(Y[:, 4].mean())), np.zeros((n, 4))].astype("f4")

    joined = join(fit, np.arange(n), head)

    before, after = (own.attributes.probabilities[Y[:, 4] == 1, 4].mean() for own in (fit, joined))
    assert after > 0.9 * before
    # The predictor follows the held-out rows' rule, also from the attributes to the classes.
    scores = with_probe(fit.predictor, joined).predict(np.c_[X, head])
    assert np.abs(scores.probabilities - joined.attributes.probabilities).mean() < 0.02
    assert (scores.classes.argmax(1) == joined.class_scores.argmax(1)).mean() > 0.9
