"""The head that turns a view's tokens into a score and a box at each point, and its gradient."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from attrilens.core.finding.scan import PATCH
from attrilens.core.predictor import softmax

POINTS_A_SIDE = 2
"""Each patch answers for this many points across and down."""
STRIDE = PATCH / POINTS_A_SIDE
LOG_DISTANCES = -5, 5
# The columns of a point's outputs.
BESIDE_CLASSES = 5
CLASSES, OBJECTNESS, DISTANCES = slice(-5), -5, slice(-4, None)


def points_of(grid: tuple[int, int]) -> np.ndarray:
    """The x and y (points, 2) that a head answers for, in a view's pixels and in its order."""
    rows, columns, down, across = np.indices((*grid, POINTS_A_SIDE, POINTS_A_SIDE)).reshape(4, -1)
    cells = np.c_[columns * POINTS_A_SIDE + across, rows * POINTS_A_SIDE + down]
    return np.asarray((cells + 0.5) * STRIDE, np.float32)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def scores_of(outputs: np.ndarray) -> np.ndarray:
    """Each point's score (points, c) for each class, from a head's `outputs`."""
    return np.asarray(sigmoid(outputs[:, [OBJECTNESS]]) * softmax(outputs[:, CLASSES]))


def distances_of(outputs: np.ndarray) -> np.ndarray:
    """How far (points, 4) a head's `outputs` put each point's box's edges, in the view's pixels."""
    return np.asarray(PATCH * np.exp(outputs[:, DISTANCES].clip(*LOG_DISTANCES)))


def boxes_of(outputs: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The boxes (k, 4) that a head's `outputs` give at some `points` (k, 2) of a view."""
    return np.asarray(np.tile(points, 2) + distances_of(outputs) * [-1, -1, 1, 1])


def dilation_of(layer: int) -> int:
    return int(2**layer)


@dataclass(frozen=True)
class Activations:
    """What `DetectionHead.gradient` needs of a forward pass: each layer's input (rows, columns, h)
    followed by the last one's output, and what each layer added.
    """

    tokens: np.ndarray
    mirror: int
    hidden: list[np.ndarray]
    changes: list[np.ndarray]


@dataclass(frozen=True)
class DetectionHead:
    """From tokens (rows, columns, d) through h hidden units to outputs (points, c + 5).

    A point's outputs are each class's logit; the log-odds of its objectness, which is how well its
    box fits an object of any class; and the logarithms of its distances to the box's left, top,
    right and bottom, in patches. With one objectness, all classes teach where objects are.

    Attributes
    ----------
    inward, inward_bias : (d, h) and (mirrors, h). The hidden units start as the ReLU of their sum.
        Each mirror has its own bias, so the head can still tell a left hand from a right.
    kernels, kernel_biases : (layers, 3, 3, h, h) and (layers, h). Each layer adds the ReLU of a
        convolution, with twice the dilation of the one before.
    outward, outward_bias : (h, o) and (o,), for all the points of a patch.
    """

    inward: np.ndarray
    inward_bias: np.ndarray
    kernels: np.ndarray
    kernel_biases: np.ndarray
    outward: np.ndarray
    outward_bias: np.ndarray

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def n_classes(self) -> int:
        return int(len(self.outward_bias) // POINTS_A_SIDE**2 - BESIDE_CLASSES)

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        return self.forward(tokens, 0)[0]

    def forward(self, tokens: np.ndarray, mirror: int) -> tuple[np.ndarray, Activations]:
        shape = (*tokens.shape[:2], -1)
        first = _flat(tokens) @ self.inward + self.inward_bias[mirror]
        hidden, changes = [np.maximum(first, 0).reshape(shape)], []
        for layer, (kernel, bias) in enumerate(zip(self.kernels, self.kernel_biases, strict=True)):
            change = _neighbourhoods(hidden[-1], dilation_of(layer)) @ _flat(kernel) + bias
            changes.append(np.maximum(change, 0).reshape(shape))
            hidden.append(hidden[-1] + changes[-1])
        outputs = _flat(hidden[-1]) @ self.outward + self.outward_bias
        seen = Activations(tokens, mirror, hidden, changes)
        return outputs.reshape(-1, self.n_classes + BESIDE_CLASSES), seen

    def gradient(self, seen: Activations, error: np.ndarray) -> DetectionHead:
        """The gradient of a loss, given its gradient `error` at the outputs."""
        error = error.reshape(-1, len(self.outward_bias))
        outward = _flat(seen.hidden[-1]).T @ error
        back = (error @ self.outward.T).reshape(seen.hidden[-1].shape)

        kernels, kernel_biases = np.empty_like(self.kernels), np.empty_like(self.kernel_biases)
        width = back.shape[2]
        for layer in reversed(range(len(self.kernels))):
            at_change = back * (seen.changes[layer] > 0)
            kernel_biases[layer] = _flat(at_change).sum(axis=0)
            # An input reaches the outputs around it through the opposite taps.
            around = _neighbourhoods(at_change, dilation_of(layer))
            products = (around.T @ _flat(seen.hidden[layer])).reshape(3, 3, width, width)
            kernels[layer] = _reversed(products)
            back += (around @ _flat(_reversed(self.kernels[layer]))).reshape(back.shape)

        at_first = _flat(back * (seen.hidden[0] > 0))
        inward_bias = np.zeros_like(self.inward_bias)
        inward_bias[seen.mirror] = at_first.sum(axis=0)
        inward = _flat(seen.tokens).T @ at_first
        return DetectionHead(
            inward, inward_bias, kernels, kernel_biases, outward, error.sum(axis=0)
        )


def _flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, array.shape[-1])


def _reversed(kernel: np.ndarray) -> np.ndarray:
    """The kernel (3, 3, h, h) of the transposed convolution."""
    return kernel[::-1, ::-1].swapaxes(2, 3)


def _neighbourhoods(hidden: np.ndarray, dilation: int) -> np.ndarray:
    """Each patch's 3 x 3 neighbours side by side (patches, 9 h), with zeros beyond the edge."""
    rows, columns, width = hidden.shape
    padded = np.zeros((rows + 2 * dilation, columns + 2 * dilation, width), hidden.dtype)
    padded[dilation:-dilation, dilation:-dilation] = hidden
    windows = sliding_window_view(padded, (2 * dilation + 1,) * 2, axis=(0, 1))
    taps = windows[..., ::dilation, ::dilation].transpose(0, 1, 3, 4, 2)
    return taps.reshape(rows * columns, 9 * width)
