"""A map of evidence, laid over its picture."""

import io

import numpy as np
from PIL import Image

# Log-odds of evidence for, summed over the patches, under which a map is drawn fainter.
FAINT = 1.0


def heat(patches: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """An RGBA layer that dims the picture, and glows where the evidence speaks for an attribute."""
    strength = min(patches.clip(0).sum() / FAINT, 1) / max(patches.max(), 1e-9)
    level = np.asarray(Image.fromarray(patches * strength).resize(size, Image.Resampling.BICUBIC))
    stops = (
        [0.1, 0.4, 0.7, 1],
        [[0, 230, 255, 255], [0, 60, 160, 240], [0, 20, 0, 90], [110, 90, 130, 160]],
    )
    channels = [np.interp(level, stops[0], channel) for channel in stops[1]]
    return Image.fromarray(np.dstack(channels).astype(np.uint8))


def layer(patches: np.ndarray) -> bytes:
    """The map alone as a small PNG file, to be stretched over its picture."""
    heat(patches, (96, 96)).save(out := io.BytesIO(), "PNG", compress_level=1)
    return out.getvalue()


def overlaid(jpeg: bytes, patches: np.ndarray, form: str) -> bytes:
    """A picture with its map, as a file of the given format."""
    picture = Image.open(io.BytesIO(jpeg)).convert("RGBA")
    Image.alpha_composite(picture, heat(patches, picture.size)).convert("RGB").save(
        out := io.BytesIO(), form
    )
    return out.getvalue()
