"""Every pixel format and colour space to 8-bit sRGB."""

import functools
import io

import numpy as np
from PIL import ExifTags, Image, ImageCms


def plain_colours(image: Image.Image, data: bytes) -> Image.Image:
    """Decode to 8-bit grey, RGB or CMYK, with anything transparent laid on white.

    `image` is the file `data`, opened but not yet loaded.
    """
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return Image.fromarray(_eight_bits(np.asarray(image)))
    if _has_deep_colour(image, data):
        image = _deep_colour(data) or image
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    image.load()
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Convert the result of `plain_colours` to RGB, through its ICC `profile` if that is usable."""
    transform = _transform(profile, image.mode) if profile and image.mode != "L" else None
    image = transform.apply(image) if transform else image.convert("RGB")
    image.info = {}
    return image


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        # Without its cache of the last pixel, a transform can be shared between threads.
        return ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,
        )
    except (OSError, ImageCms.PyCMSError):
        return None


def _has_deep_colour(image: Image.Image, data: bytes) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 8)) == 16)
    return image.format == "PNG" and data[24] == 16


def _deep_colour(data: bytes) -> Image.Image | None:
    """Read 16-bit colour with OpenCV: Pillow keeps the high bytes, near black for 12-bit data."""
    import cv2

    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None or values.ndim != 3:
        return None
    planes = _eight_bits(values[..., 2::-1]), _eight_bits(values[..., 3:])
    return Image.fromarray(np.concatenate(planes, axis=2))


def _eight_bits(values: np.ndarray) -> np.ndarray:
    """Scale by the narrowest usual range that holds the values, or else by their own range."""
    tops = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
    if values.dtype.kind == "f":
        values, tops = np.nan_to_num(values, posinf=0, neginf=0), [1, *tops]
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if low == 0:
        high = next((top for top in tops if high <= top), high)
    scaled = np.subtract(values, low, dtype=np.float32)
    scaled *= 255 / (high - low)
    return np.asarray(np.rint(scaled, out=scaled).astype(np.uint8))
