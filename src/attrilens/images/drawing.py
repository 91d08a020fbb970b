"""Named boxes, drawn on their picture."""

import colorsys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont

from attrilens.images.decode import resized_parts, upright_size
from attrilens.images.depth import Levels
from attrilens.images.picture import Box, Picture
from attrilens.images.sources import read_source

# Pillow's own font has few letters. It finds these by name wherever a system keeps its fonts.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf", "NotoSansCJK-Regular.ttc", "msyh.ttc",
    "malgun.ttf", "Nirmala.ttf",
)  # fmt: skip
_IN_NO_FONT = "\U0010fffe"
_GOLDEN_SECTION = 0.382

type Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


@dataclass(frozen=True)
class NamedBox:
    """Boxes with one `colour`, which is any whole number, look alike."""

    box: Box
    name: str
    colour: int


def upright_picture(picture: Picture, levels: Levels) -> Image.Image:
    """The whole picture at its own size, as a model sees it."""
    data = read_source(picture.source)
    size = upright_size(Picture(data))
    (pixels,) = resized_parts(data, [(0, 0, *size)], [size], levels)
    return Image.fromarray(pixels)


def draw_boxes(picture: Image.Image, boxes: Sequence[NamedBox]) -> Image.Image:
    """An RGB copy of `picture` with the boxes' outlines, and over those their names."""
    copy = picture.convert("RGB")
    if not boxes:
        return copy
    pen = ImageDraw.Draw(copy)
    widths = sorted(named.box[2] - named.box[0] for named in boxes)
    text_size = max(10, min(max(copy.size) // 42, widths[len(widths) // 2] // 4))
    line_width = max(1, round(text_size / 7))
    for named in boxes:
        left, top, right, bottom = named.box
        corners = left, top, max(left, right - 1), max(top, bottom - 1)
        pen.rectangle(corners, outline=_colour(named.colour), width=line_width)
    for named in boxes:
        text = "".join(letter if letter.isprintable() else " " for letter in named.name)
        font = _font_for(frozenset(text), text_size)
        width, height = pen.textlength(text, font) + text_size / 2, 1.3 * text_size
        x = max(0, min(named.box[0], copy.width - width))
        y = max(0, named.box[1] - height)
        pen.rectangle((x, y, x + width, y + height), _colour(named.colour))
        pen.text((x + width / 2, y + height / 2), text, "white", font, anchor="mm")
    return copy


def _colour(number: int) -> tuple[int, ...]:
    """Dark enough for white text, with neighbouring numbers far apart in hue."""
    hue = (0.58 + _GOLDEN_SECTION * number) % 1
    return tuple(round(255 * share) for share in colorsys.hsv_to_rgb(hue, 0.9, 0.52))


@lru_cache(maxsize=1024)
def _font_for(letters: frozenset[str], size: int) -> Font:
    """The first font that has all the `letters`; failing that, Pillow's own."""
    own = ImageFont.load_default(size)
    if _has_all(own, letters):
        return own
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            if _has_all(font := ImageFont.truetype(name, size), letters):
                return font
    return own


def _has_all(font: Font, letters: frozenset[str]) -> bool:
    missing = bytes(font.getmask(_IN_NO_FONT))
    return all(letter == " " or bytes(font.getmask(letter)) != missing for letter in letters)
