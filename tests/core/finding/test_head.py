import numpy as np
import pytest

from attrilens.core.finding.head import DetectionHead, points_of
from attrilens.core.finding.loss import BOX_WEIGHT, CLASS_WEIGHT, assign, output_gradient
from attrilens.core.finding.standardising import Standardiser

ROWS, COLUMNS, CHANNELS, HIDDEN, CLASSES = 6, 9, 5, 4, 3
BOXES = np.array([[10, 8, 70, 60], [50, 20, 120, 80], [100, 2, 104, 7], [0, 60, 30, 84]], float)
LABELS = np.array([0, 2, 1, -1])


def drawn_head(rng):
    outputs = 4 * (CLASSES + 5)
    shapes = (CHANNELS, HIDDEN), (4, HIDDEN), (3, 3, 3, HIDDEN, HIDDEN), (3, HIDDEN)
    return DetectionHead(*(0.2 * rng.normal(size=s) for s in (*shapes, (HIDDEN, outputs), outputs)))


def torch_loss(torch, weights, tokens, mirror, targets):
    """The network and the loss as papers write them, on boxes' corners."""
    functional = torch.nn.functional
    hidden = (tokens @ weights["inward"] + weights["inward_bias"][mirror]).relu().permute(2, 0, 1)
    for layer, dilation in enumerate((1, 2, 4)):
        kernel, bias = (
            weights["kernels"][layer].permute(3, 2, 0, 1),
            weights["kernel_biases"][layer],
        )
        hidden = hidden + functional.conv2d(hidden, kernel, bias, 1, dilation, dilation).relu()
    outputs = hidden.permute(1, 2, 0) @ weights["outward"] + weights["outward_bias"]
    classes, logits, logarithms = outputs.reshape(-1, CLASSES + 5).split([CLASSES, 1, 4], 1)

    signs = torch.tensor([-1, -1, 1, 1])
    ours = 14 * logarithms[targets.positives].exp() * signs
    theirs = torch.tensor(targets.distances).double() * signs

    def area(first, last):
        return (last - first).clamp(min=0).prod(1)

    shared = area(ours[:, :2].maximum(theirs[:, :2]), ours[:, 2:].minimum(theirs[:, 2:]))
    hull = area(ours[:, :2].minimum(theirs[:, :2]), ours[:, 2:].maximum(theirs[:, 2:]))
    union = area(ours[:, :2], ours[:, 2:]) + area(theirs[:, :2], theirs[:, 2:]) - shared
    giou = shared / union - (hull - union) / hull

    cells, each = (targets.positives, 0), torch.tensor(targets.weights).double()
    quality, weight = torch.zeros_like(logits), torch.ones_like(logits)
    quality[cells], weight[cells], weight[targets.ignored] = (shared / union).detach(), each, 0
    log_loss = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focal = log_loss * (logits.sigmoid() - quality) ** 2
    labels = torch.tensor(targets.classes)
    naming = functional.cross_entropy(classes[targets.positives], labels, reduction="none")
    return (weight * focal).sum() + each @ (BOX_WEIGHT * (1 - giou) + CLASS_WEIGHT * naming)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_is_torchs(seed):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(seed)
    head, tokens = drawn_head(rng), rng.normal(size=(ROWS, COLUMNS, CHANNELS))
    targets = assign(points_of((ROWS, COLUMNS)), BOXES, LABELS)
    outputs, seen = head.forward(tokens, mirror=seed)
    ours = head.gradient(seen, output_gradient(outputs, targets))

    weights = {name: torch.tensor(a, requires_grad=True) for name, a in head.arrays().items()}
    torch_loss(torch, weights, torch.tensor(tokens), seed, targets).backward()
    for name, gradient in ours.arrays().items():
        np.testing.assert_allclose(gradient, weights[name].grad, rtol=1e-5, atol=1e-7, err_msg=name)


def test_every_box_has_points_near_its_centre_however_small_it_is():
    points = points_of((ROWS, COLUMNS))
    targets = assign(points, BOXES, LABELS)
    rebuilt = np.tile(points[targets.positives], 2) + targets.distances * [-1, -1, 1, 1]
    for box, label in zip(BOXES[:3], LABELS, strict=False):
        of_box = targets.classes == label
        assert of_box.any()
        np.testing.assert_allclose(rebuilt[of_box], np.tile(box, (of_box.sum(), 1)))
        off_centre = np.abs(points[targets.positives[of_box]] - (box[:2] + box[2:]) / 2)
        assert (off_centre <= np.maximum((box[2:] - box[:2]) / 4, 7)).all()
    assert len(targets.ignored)
    assert (points[targets.ignored] > [0, 60]).all()


def test_a_head_answers_for_the_backbones_tokens_as_it_did_for_standardised_ones():
    rng = np.random.default_rng(0)
    head, stored = drawn_head(rng), rng.integers(-20, 90, (ROWS, COLUMNS, CHANNELS), np.int8)
    standardiser = Standardiser.of([stored], steps=28.0)
    absorbed = standardiser.absorbed(head)
    np.testing.assert_allclose(absorbed(stored / 28.0), head(standardiser(stored)), atol=1e-5)
    for name, array in standardiser.released(absorbed).arrays().items():
        np.testing.assert_allclose(array, getattr(head, name), atol=1e-6)
