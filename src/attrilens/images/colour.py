"""Every 8-bit pixel format and colour space to sRGB."""

import functools
import io

from PIL import Image, ImageCms


def plain_colours(image: Image.Image) -> Image.Image:
    """Decode an 8-bit image to grey, RGB or CMYK, with anything transparent laid on white."""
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
    except OSError, ImageCms.PyCMSError:
        return None
