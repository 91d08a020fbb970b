import io
import struct
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from attrilens.errors import InputError
from attrilens.images import decode
from attrilens.images.decode import square_crops, thumbnail, upright_size
from attrilens.images.picture import Picture

pillow_heif.register_heif_opener()
SIDE = 24
BOX = (10, 5, 70, 40)


def crop(data, box=None, side=SIDE):
    (result,) = square_crops(data, [box], side, {})
    return result if isinstance(result, str) else result.pixels


def distance(data, clean, box=None):
    """The mean difference in levels from the clean picture, cropped and squashed by hand."""
    expected = clean.convert("RGB").crop(box).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return np.abs(crop(data, box) - np.asarray(expected, float)).mean()


def turned(upright, orientation):
    """The pixels and the EXIF tags with which a camera would store `upright`."""
    tagged = upright.copy()
    tagged.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    exif = Image.Exif()
    exif[0x0112] = orientation
    return Image.fromarray(np.asarray(ImageOps.exif_transpose(tagged))), exif


@pytest.mark.parametrize(
    "kind", ["PNG", "BMP", "TIFF", "PPM", "JPEG2000", "JPEG", "WEBP", "HEIF", "AVIF", "GIF"]
)
def test_formats(scene, saved, kind):
    assert distance(saved(scene(), kind, quality=95), scene(), BOX) < 4


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
def test_rotation_comes_before_the_box(scene, saved, kind, orientation):
    stored, exif = turned(scene(), orientation)
    data = saved(stored, kind, exif=exif.tobytes(), quality=95)
    assert upright_size(Picture(data, BOX)) == (96, 64)
    assert distance(data, scene(), BOX) < 4


def test_damaged_exif_is_ignored(scene, saved):
    assert distance(saved(scene(), "JPEG", exif=b"Exif\0\0nonsense", quality=95), scene()) < 2


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("L", "PNG"), ("LA", "PNG"), ("1", "PNG"), ("P", "PNG"), ("RGBA", "PNG"), ("CMYK", "TIFF")],
)
def test_pixel_modes(scene, saved, mode, kind):
    image = scene().convert(mode)
    assert distance(saved(image, kind), image) < 1


def test_cmyk_jpeg(scene, saved):
    assert distance(saved(scene().convert("CMYK"), "JPEG", quality=95), scene()) < 2


@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_what_is_transparent_is_white(scene, saved, mode):
    hidden, clean = scene().convert("RGBA"), scene()
    hidden.paste((0, 0, 0, 0), BOX)
    clean.paste("white", BOX)
    assert distance(saved(hidden.quantize() if mode == "P" else hidden), clean) < 4


def test_a_colour_profile_is_applied(scene, saved):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"swap").replace(b"bXYZ", b"rXYZ").replace(b"swap", b"bXYZ")
    backwards = Image.merge("RGB", scene().split()[::-1])
    assert distance(saved(backwards, icc_profile=swapped), scene()) < 1
    assert distance(saved(scene(), icc_profile=b"nonsense"), scene()) == 0


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("suffix", [".png", ".tiff"])
def test_sixteen_bit_files(scene, suffix, mode, bits):
    clean = scene().convert(mode)
    values = np.rint(np.asarray(clean) / 255 * (2**bits - 1)).astype(np.uint16)
    values = values if mode == "L" else values[..., [2, 1, 0, 3][: len(mode)]]
    assert distance(cv2.imencode(suffix, values)[1].tobytes(), clean, BOX) < 0.5


@pytest.mark.parametrize("orientation", [3, 6])
def test_sixteen_bit_colour_is_turned_once(scene, orientation):
    stored, _ = turned(scene(), orientation)
    values = (np.asarray(stored).astype("<u2") * 16).tobytes()
    tags = {256: stored.width, 257: stored.height, 258: 16, 259: 1, 262: 2, 273: 200}
    tags |= {274: orientation, 277: 3, 278: stored.height, 279: len(values)}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    tiff = (b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries).ljust(200, b"\0") + values
    assert distance(tiff, scene(), BOX) < 1


def test_float_tiff(scene, saved):
    grey = scene().convert("L")
    assert distance(saved(Image.fromarray(np.asarray(grey, "f4") / 255), "TIFF"), grey) == 0


def test_boxes_are_clipped_and_may_be_tiny(scene, saved):
    data = saved(scene())
    assert np.array_equal(crop(data, (-20, 30, 50, 900)), crop(data, (0, 30, 50, 64)))
    assert (crop(data, (7, 9, 8, 10)) == scene().getpixel((7, 9))).all()
    for box in (96, 0, 120, 10), (5, 5, 5, 20), (30, 30, 10, 10):
        assert crop(data, box).startswith("empty box")


@pytest.mark.parametrize("orientation", [1, 6])
def test_reduced_decoding_is_faithful_and_each_box_s_own(scene, saved, orientation):
    clean = scene(size=(1203, 901))
    stored, exif = turned(clean, orientation)
    data = saved(stored, "JPEG", exif=exif, quality=95)
    boxes = [None, (500, 300, 720, 520), (100, 700, 200, 800), (40, 40, 60, 70)]
    for box, together in zip(boxes, square_crops(data, boxes, SIDE, {}), strict=True):
        assert distance(data, clean, box) < 1.5
        assert np.array_equal(together.pixels, crop(data, box))


def test_a_heic_s_own_preview_serves_when_it_is_large_enough(scene, saved):
    clean = scene(size=(512, 384))
    stored, exif = turned(clean, 6)
    data, bare = (saved(stored, "HEIF", exif=exif.tobytes(), thumbnails=t) for t in ([64], []))
    assert distance(data, clean) < 6
    assert not np.array_equal(crop(data), crop(bare))
    assert np.array_equal(crop(data, (100, 100, 200, 200)), crop(bare, (100, 100, 200, 200)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "GIF", "BMP"])
def test_a_truncated_file_is_a_failure(scene, saved, kind):
    data = saved(scene(), kind)
    assert crop(data[: len(data) * 3 // 4]).startswith(("damaged", "not an image"))


def test_what_is_not_a_picture(scene, saved):
    assert crop(b"") == "empty file"
    assert crop(b"name,colour\n").startswith("not an image")
    assert crop(saved(scene(), "EPS")).startswith("not an image")


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(["JPEG", "PNG", "TIFF", "GIF", "WEBP", "BMP"]),
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_damage_gives_pixels_or_a_cause(scene, saved, kind, changes):
    data = bytearray(saved(scene(), kind))
    for place, value in changes:
        data[place] = value
    result = crop(bytes(data))
    assert isinstance(result, str) or result.shape == (SIDE, SIDE, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_under_a_memory_cap(saved, side):
    png = bytearray(saved(Image.new("RGB", (1, 1))))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    script = """
import resource, sys
from attrilens.images.decode import square_crops
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 50 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(square_crops(sys.stdin.buffer.read(), [None], 8, {})[0])
"""
    run = subprocess.run([sys.executable, "-c", script], input=png, capture_output=True, check=True)
    assert run.stdout.startswith(b"too large: over 160,000,000 pixels")
    assert not run.stderr


def test_thumbnails_are_upright_and_keep_their_shape(scene, saved, tmp_path):
    stored, exif = turned(scene(size=(900, 600)), 6)
    (path := tmp_path / "photo.png").write_bytes(saved(stored, "JPEG", exif=exif))
    sizes = {
        None: (60, 40),
        (0, 0, 100, 400): (15, 60),
        (0, 0, 20, 10): (20, 10),
        (0, 0, 900, 1): (60, 1),
    }
    for box, size in sizes.items():
        small = Image.open(io.BytesIO(thumbnail(Picture(path, box), 60)))
        assert (small.format, small.size, dict(small.getexif())) == ("JPEG", size, {})
    assert distance(thumbnail(Picture(path), 60), scene()) < 5
    with pytest.raises(InputError, match="missing"):
        thumbnail(Picture(tmp_path / "absent.png"), 60)


def test_threads_together_decode_no_more_than_the_limit(scene, saved, monkeypatch):
    monkeypatch.setattr(decode, "PIXELS_IN_FLIGHT", 2 * 96 * 64)
    monkeypatch.setattr(decode, "_room", 2 * 96 * 64)
    inside, most, plain = [], [], decode.plain_colours

    def slowly(image):
        inside.append(1)
        time.sleep(0.02)
        most.append(len(inside))
        inside.pop()
        return plain(image)

    monkeypatch.setattr(decode, "plain_colours", slowly)
    files = [saved(scene())] * 12 + [saved(scene(size=(400, 400)))]
    with ThreadPoolExecutor(13) as pool:
        assert [pixels.shape for pixels in pool.map(crop, files)] == [(SIDE, SIDE, 3)] * 13
    assert max(most) <= 2
