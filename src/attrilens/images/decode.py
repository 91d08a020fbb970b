"""Image files to upright sRGB pixels, decoded no larger than they are needed."""

import functools
import io
import os
import stat
import struct
import threading
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from attrilens.data.picture import Box, Picture
from attrilens.errors import InputError
from attrilens.images.colour import plain_colours, to_srgb

MAX_PIXELS = 160_000_000
MAX_BYTES = 2**30
# Leaves out the formats that Pillow reads by running another program, such as EPS.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "JPEG2000", "AVIF")

_TOO_LARGE = f"too large: over {MAX_PIXELS:,} pixels; scale the picture down"
# The formats that can be decoded small: JPEG at a half to an eighth, HEIF from its own preview.
# They are decoded this many times larger than needed, which hides their cruder filters.
_MARGINS = {"JPEG": 2, "MPO": 2, "HEIF": 1.5}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DECODER_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError)
# Very large pictures take turns, so that memory does not grow with the number of threads.
_LARGE_PIXELS = 30_000_000
_one_large_picture = threading.Lock()

# Pillow warns from 89 megapixels, which phones exceed; MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_source(source: Path | bytes) -> bytes:
    """The content of a picture's file, or an `InputError` with a short cause."""
    if isinstance(source, bytes):
        return source
    try:
        facts = source.stat()
        if not stat.S_ISREG(facts.st_mode):
            raise InputError(f"not a file: {source}")
        if facts.st_size > MAX_BYTES:
            raise InputError(f"too large: over {MAX_BYTES:,} bytes; scale the picture down")
        return source.read_bytes()
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise InputError(f"missing: {source}") from error
    except OSError as error:
        raise InputError(f"unreadable: {source}: {error.strerror}") from error


def refuse_mostly_missing(sources: Collection[Path | bytes]) -> None:
    """Stop if more than half of the files are not there, which means that the folder is wrong."""
    # Unlike Path.exists, this takes a name that is too long or unreachable for a missing one.
    missing = [s for s in sources if isinstance(s, Path) and not os.path.exists(s)]  # noqa: PTH110
    if 2 * len(missing) <= len(sources):
        return
    if len(sources) == 1:
        raise InputError(f"There is no picture at {missing[0].absolute()}. Check the path.")
    raise InputError(
        f"{len(missing):,} of the {len(sources):,} image files are missing. The first path tried "
        f"was {missing[0].absolute()}. Name the folder that holds them with --images."
    )


def square_crops(data: bytes, boxes: Sequence[Box | None], side: int) -> list[np.ndarray | str]:
    """Each box of an image, squashed to uint8 (side, side, 3), or the cause of its failure."""
    try:
        parts = _cut(data, boxes, side, squash=True)
    except InputError as error:
        return [str(error)] * len(boxes)
    return [part if isinstance(part, str) else np.asarray(part) for part in parts]


def thumbnail(picture: Picture, side: int) -> bytes:
    """A JPEG of the upright picture or its box, at most `side` pixels wide and high.

    Raises `InputError`, with a short cause, if the picture cannot be read.
    """
    (part,) = _cut(read_source(picture.source), [picture.box], side, squash=False)
    if isinstance(part, str):
        raise InputError(part)
    out = io.BytesIO()
    part.save(out, "JPEG", quality=82)
    return out.getvalue()


def upright_size(picture: Picture) -> tuple[int, int]:
    """The width and height of the whole picture once it is upright: the frame of its boxes."""
    with _opened(read_source(picture.source)) as image:
        return _upright_size(image)


def _cut(
    data: bytes, boxes: Sequence[Box | None], side: int, *, squash: bool
) -> list[Image.Image | str]:
    """Cut out and resize each box, decoding once for all that need the same resolution."""
    with _opened(data) as image:
        width, height = _upright_size(image)
        margin = _MARGINS.get(image.format or "")
    parts: list[Image.Image | str] = []
    wanted: dict[tuple[int, int] | None, list[tuple[int, Box, tuple[int, int]]]] = {}
    for i, box in enumerate(boxes):
        left, top, right, bottom = box or (0, 0, width, height)
        inside = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
        w, h = inside[2] - inside[0], inside[3] - inside[1]
        parts.append(f"empty box: {box} covers none of the {width} x {height} picture")
        if w > 0 and h > 0:
            fit = min(1, side / max(w, h))
            size = (side, side) if squash else (max(1, round(w * fit)), max(1, round(h * fit)))
            # Each box picks its own resolution, so that its pixels do not depend on the others.
            reduction = int(min(w / size[0], h / size[1]) / margin) if margin else 1
            wanted.setdefault(_draft(data, reduction), []).append((i, inside, size))
    for draft, requests in wanted.items():
        with _decoded(data, draft) as (pixels, profile):
            zoom = np.tile([pixels.width / width, pixels.height / height], 2)
            for i, inside, size in requests:
                part = pixels.crop(tuple(np.rint(zoom * inside)))
                part = part.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
                parts[i] = to_srgb(part, profile)
    return parts


def _draft(data: bytes, reduction: int) -> tuple[int, int] | None:
    """The size to ask for to get the file's smallest form within `reduction`; None for the full."""
    if reduction < 2:
        return None
    with _opened(data) as image:
        full = image.size
        image.draft(None, (image.width // reduction, image.height // reduction))
        # JPEG's reduced sizes are rounded up, and asking for one exactly would get the next.
        return None if image.size == full else (max(image.width - 1, 1), max(image.height - 1, 1))


@contextmanager
def _decoded(
    data: bytes, draft: tuple[int, int] | None
) -> Iterator[tuple[Image.Image, bytes | None]]:
    """The upright pixels, of at least the size `draft`, and their colour profile."""
    with _opened(data) as image:
        # A progressive JPEG is held at full size, whatever size it is decoded to.
        large = image.width * image.height > _LARGE_PIXELS
        large = large and (draft is None or "progressive" in image.info)
        if draft:
            image.draft(None, draft)
        with _one_large_picture if large else nullcontext():
            turn = _TURNS.get(_orientation(image))
            pixels = plain_colours(image, data)
            yield pixels if turn is None else pixels.transpose(turn), image.info.get("icc_profile")


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    """Open an image by its content, and turn what its decoder raises into an `InputError`."""
    if not data:
        raise InputError("empty file")
    formats = FORMATS + _heif() if data[4:8] == b"ftyp" else FORMATS
    try:
        with Image.open(io.BytesIO(data), formats=formats) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(_TOO_LARGE)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(_TOO_LARGE) from error
    except MemoryError as error:
        raise InputError("too large for this machine's memory; scale the picture down") from error
    except UnidentifiedImageError as error:
        raise InputError("not an image, or its header is damaged") from error
    except (*_DECODER_ERRORS, struct.error) as error:
        raise InputError(f"damaged: {' '.join(str(error).split())[:120]}") from error


@functools.cache
def _heif() -> tuple[str]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    return ("HEIF",)


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation still to be applied; the TIFF and HEIF decoders apply their own."""
    if image.format in ("TIFF", "HEIF"):
        return 1
    try:
        # PNG's own getexif would decode all the pixels, to look for tags behind them.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except (*_DECODER_ERRORS, struct.error):
        return 1


def _upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if 5 <= _orientation(image) <= 8 else image.size
