"""Pictures of over 8 bits a channel, and the scale that brings them to 8.

A 16-bit file may hold 10, 12 or 14 bits of data, and a float file any range, without saying which.
So one black and one white level are taken from the training pictures, and the backbone keeps them.
"""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

Levels = Mapping[Any, tuple[float, float]] | None
"""Black and white for ``integer`` and for ``float`` pictures. A kind that training did not have is
scaled picture by picture. None is format 1's rule, which goes by each picture's extremes."""

DEEP_SIGNATURES = (b"\x89PNG", b"II", b"MM", b"P", b"\0\0\0\x0cjP", b"\xff\x4f")
# The share of a picture's values, and of the training pictures, that may lie beyond either level.
STRAY_VALUES, STRAY_PICTURES = 0.005, 0.1
_TOPS = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_PPM = re.compile(rb"P[36](?:(?:\s|#.*\n)+(\d+)){3}")


class DeepTiff(ImageFile.ImageFile):
    """The header of a colour TIFF whose samples Pillow does not know, such as floats."""

    format = "TIFF"

    def _open(self) -> None:
        page = _first_page(self.fp)
        if page.bitspersample <= 8 or page.samplesperpixel not in (3, 4):
            raise SyntaxError("not a deep colour TIFF")
        size, turned = (
            (page.imagewidth, page.imagelength),
            page.tags.valueof(Tag.Orientation, 1) > 4,
        )
        self._mode, self._size = "RGB", size[::-1] if turned else size


def is_deep(image: Image.Image, data: bytes, levels: Levels) -> bool:
    """Whether the file `data`, opened as `image`, is to be scaled by `levels`."""
    if isinstance(image, DeepTiff) or image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return True
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(Tag.BitsPerSample, 8)) == 16)
    if image.format == "PPM" and levels is not None:
        return bool((header := _PPM.match(data)) and int(header[1]) > 255)
    if image.format == "JPEG2000" and levels is not None:
        # The first component's bits, less one, lie 42 bytes into the code stream.
        return data[data.find(b"\xff\x4f\xff\x51") + 42] & 0x7F > 7
    return image.format == "PNG" and data[24] == 16


def deep_values(image: Image.Image, data: bytes) -> np.ndarray:
    """The samples, as (h, w) or (h, w, 3 or 4). Of colour, Pillow would keep the high bytes."""
    if image.mode not in ("RGB", "RGBA"):
        values = np.asarray(image)
    elif image.format == "TIFF" and _beyond_opencv(page := _first_page(io.BytesIO(data))):
        values = _upright_samples(page)
    else:
        import cv2

        decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if decoded is None or decoded.ndim != 3:
            raise OSError("its samples cannot be decoded")
        values = decoded[..., [2, 1, 0, 3][: decoded.shape[2]]]
    return np.nan_to_num(values, posinf=0, neginf=0) if values.dtype.kind == "f" else values


def eight_bits(values: np.ndarray, levels: Levels) -> Image.Image:
    """Scale `deep_values` by `levels`. Opacity has its own scale."""
    colour, opacity = (values[..., :3], values[..., 3:]) if values.ndim == 3 else (values, None)
    if levels is None:
        low, high = _by_extremes(colour)
    else:
        low, high = levels.get(kind_of(values)) or common_levels(kind_of(values), [bulk(values)])
    planes = _scaled(colour, low, high)
    if opacity is not None and opacity.size:
        planes = np.dstack([planes, _scaled(opacity, *_by_extremes(opacity))])
    return Image.fromarray(planes)


def kind_of(values: np.ndarray) -> str:
    return "float" if values.dtype.kind == "f" else "integer"


def bulk(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest of a picture's values, but for dead and hot pixels."""
    step = max(1, int((values.shape[0] * values.shape[1] / 2**18) ** 0.5))
    sample = np.atleast_3d(values[::step, ::step])[..., :3]
    low = np.quantile(sample, STRAY_VALUES, method="higher")
    return float(low), float(np.quantile(sample, 1 - STRAY_VALUES, method="lower"))


def common_levels(kind: str, ranges: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The narrowest usual range that holds most of the pictures' `ranges`, or else their own."""
    lows, highs = np.transpose(ranges)
    low = float(np.quantile(lows, STRAY_PICTURES, method="lower"))
    high = float(np.quantile(highs, 1 - STRAY_PICTURES, method="higher"))
    tops = [1, *_TOPS] if kind == "float" else _TOPS
    # Resampling and noise carry floats a little past their range.
    top = next((top for top in tops if high <= top * (1.1 if kind == "float" else 1)), None)
    if top and low >= -0.1 * high and (kind == "integer" or high > top / 8 or high <= 0):
        return 0.0, float(top)
    return float(f"{min(low, 0):.2g}"), float(f"{high:.2g}")


def _by_extremes(values: np.ndarray) -> tuple[float, float]:
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    tops = [1, *_TOPS] if values.dtype.kind == "f" else _TOPS
    return low, next((top for top in tops if high <= top), high) if low == 0 else high


def _scaled(values: np.ndarray, low: float, high: float) -> np.ndarray:
    scaled = np.subtract(values, low, dtype=np.float32)
    scaled *= 255 / (high - low or 1)
    return np.asarray(np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8))


def _first_page(file: Any) -> Any:
    import tifffile

    return tifffile.TiffFile(file).pages.first


def _beyond_opencv(page: Any) -> bool:
    """OpenCV knows more compressions than tifffile, but not separate planes or half floats."""
    return bool(page.axes.startswith("S") or page.dtype == np.float16)


def _upright_samples(page: Any) -> np.ndarray:
    values = np.moveaxis(page.asarray(), page.axes.index("S"), 2)
    turn = int(page.tags.valueof(Tag.Orientation, 1))
    values = values.swapaxes(0, 1) if turn > 4 else values
    return values[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]
