"""A hash of 512 bits that a picture keeps when it is re-saved, resized, mirrored or turned.

The picture is sampled on rings about its centre. Turning it shifts every ring's Fourier phases
alike, and mirroring it negates them. Each bit says whether one harmonic is in phase on two rings,
which neither changes. Model files keep these hashes, so the numbers here belong to the format.
"""

import hashlib

import numpy as np
from PIL import Image

SIDE = 64
_DIRECTIONS = np.exp(2j * np.pi * np.arange(96) / 96)
_RINGS = np.linspace(0.2, 0.96, 18)[:, None] * _DIRECTIONS
_HARMONICS, _RING_GAPS = slice(1, 17), (3, 7)
# In grey levels: what compression does to a plain area.
_NOISE = 8


def perceptual_hash(image: Image.Image) -> bytes:
    """The 64 bytes of an 8-bit image."""
    side = min(image.size)
    size = [min(round(length * SIDE / side), 4 * SIDE) for length in image.size]
    small = image.resize((size[0], size[1]), Image.Resampling.BILINEAR, reducing_gap=2)
    grey = np.asarray(small.convert("L"), np.float32)
    points = _RINGS * _radius(grey) + complex(size[0] - 1, size[1] - 1) / 2
    (right, x), (down, y) = np.modf(points.real), np.modf(points.imag)
    x, y = x.astype(int), y.astype(int)
    above, below = (grey[row, x] * (1 - right) + grey[row, x + 1] * right for row in (y, y + 1))
    rings = above * (1 - down) + below * down
    if np.ptp(rings) < _NOISE:  # Plain pictures have no structure to share.
        return hashlib.sha512(small.tobytes()).digest()
    edges = np.fft.rfft(rings[2:] - rings[:-2])[:, _HARMONICS]
    return np.packbits(
        [(edges * np.roll(edges, gap, 0).conj()).real > 0 for gap in _RING_GAPS]
    ).tobytes()


def _radius(grey: np.ndarray) -> float:
    """Of the largest circle in the picture, less the plain corners that a turn may have added."""
    (height, width), corners = grey.shape, grey[[0, 0, -1, -1], [0, -1, 0, -1]]
    whole = min(height, width) / 2
    if np.ptp(corners) > _NOISE:
        return whole
    content = np.abs(grey - corners.mean()) > 1.5 * _NOISE
    if not all(side.any() for side in (content[:3], content[-3:], content[:, :3], content[:, -3:])):
        return whole
    rows = np.flatnonzero(content.any(1))
    ends = content[rows].argmax(1), width - 1 - content[rows, ::-1].argmax(1)
    outline = np.r_[ends] + 1j * np.r_[rows, rows] - complex(width - 1, height - 1) / 2
    radius = float(np.outer(outline, _DIRECTIONS).real.max(0).min()) - 0.9  # for the blur
    return radius if 0.5 * whole < radius < 0.92 * whole else whole
