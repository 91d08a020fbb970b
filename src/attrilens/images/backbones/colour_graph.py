"""A histogram of a picture's colours, which a network's features hold only faintly."""

import numpy as np
from onnx import TensorProto

from attrilens.images.backbones.graph import Graph

BINS, SAMPLES_A_SIDE = 6, 51
# These were chosen on the training pictures of a shop's catalogue. Hues are stretched near grey,
# where beige, olive and navy lie, and pixels count by a bell curve about the centre.
NEAR_GREY, CENTRE_SPREAD = 0.15, 0.2
# From RGB to lightness, red against green, and yellow against blue.
_OPPONENT = np.array([[0.3, 1, 0.5], [0.59, -1, 0.5], [0.11, 0, -1]]) / 255


def colour_histogram(graph: Graph, pixels: str, size: int) -> str:
    """The square roots (n, 216) of each colour's share. A pixel is split between nearby bins."""
    step = max(size // SAMPLES_A_SIDE, 1)
    x = graph.part(graph.part(pixels, 1, step // 2, step=step), 2, step // 2, step=step)
    x = graph.add(
        "MatMul", graph.add("Cast", graph.reshape(x, 0, -1, 3), to=TensorProto.FLOAT), _OPPONENT
    )
    x, hue = graph.add("Transpose", x, perm=[0, 2, 1]), np.array([[0.0], [1], [1]])
    below = graph.add(
        "Add", graph.add("Mul", graph.add("Abs", x), hue), np.where(hue, NEAR_GREY, 1)
    )
    place = graph.add("Mul", graph.add("Div", x, below), (BINS - 1) / (1 + hue))
    centres = np.arange(BINS) - hue * (BINS - 1) / 2
    apart = graph.add("Sub", graph.reshape(place, 0, 3, 1, -1), centres[..., None])
    shares = graph.add("Relu", graph.add("Sub", np.ones(1), graph.add("Abs", apart)))
    light, red, yellow = (graph.part(shares, 1, i, i + 1) for i in range(3))
    offsets = (np.arange(step // 2, size, step) + 0.5) / size - 0.5
    bell = np.exp(-0.5 * (offsets / CENTRE_SPREAD) ** 2)
    light = graph.add("Mul", light, np.outer(bell, bell).ravel() / bell.sum() ** 2)
    pairs = graph.add("Mul", graph.reshape(light, 0, BINS, 1, -1), red)
    yellow = graph.add("Transpose", graph.reshape(yellow, 0, BINS, -1), perm=[0, 2, 1])
    counts = graph.add("MatMul", graph.reshape(pairs, 0, BINS**2, -1), yellow)
    return graph.reshape(graph.add("Sqrt", counts), 0, -1)
