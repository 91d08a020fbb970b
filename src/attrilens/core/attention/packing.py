"""A picture's patch tokens in 16 kB, in a form that belongs to no model.

Each token is split into the picture's mean token and the rest. Of the rest, only each channel's
sign is kept, and one size for each layer. On held-out rows that keeps about four fifths of what
the whole tokens gain, in a fiftieth of their bytes.

The network's tokens are rotated, so its first channels tell as much as any others.

The bytes are the signs (patches, channels / 8), the sizes (patches, layers) and the mean
(channels,). The cache and model files rely on every number here.
"""

import numpy as np

LAYERS, CHANNELS_EACH, PATCHES = (4, 6, 9, 11), 240, 121
CHANNELS = len(LAYERS) * CHANNELS_EACH
# Tokens have a deviation of 1. Sizes and means are whole multiples of one over these.
SIZE_STEPS, MEAN_STEPS, MEAN_ZERO = 200, 32, 128
# The pooled features tell of the whole picture already, so a head should see what stands out in it.
MEAN_SHARE = 0.25

_SIGNS_END = PATCHES * CHANNELS // 8
_SIZES_END = _SIGNS_END + PATCHES * len(LAYERS)
PACKED_BYTES = _SIZES_END + CHANNELS
_SIGNS_OF_BYTE = 2 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1).astype("f4") - 1


def unpack(packed: np.ndarray) -> np.ndarray:
    """Float32 tokens (`PATCHES`, `CHANNELS`) from one picture's uint8 (`PACKED_BYTES`,)."""
    signs, sizes, mean = packed[:_SIGNS_END], packed[_SIGNS_END:_SIZES_END], packed[_SIZES_END:]
    by_layer = _SIGNS_OF_BYTE.take(signs, axis=0).reshape(len(sizes), CHANNELS_EACH)
    by_layer *= sizes[:, None] / np.float32(SIZE_STEPS)
    tokens = by_layer.reshape(PATCHES, CHANNELS)
    tokens += (mean - np.float32(MEAN_ZERO)) * np.float32(MEAN_SHARE / MEAN_STEPS)
    return np.asarray(tokens)
