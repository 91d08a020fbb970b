import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from attrilens.errors import InputError
from attrilens.io.inputs import read_inputs
from attrilens.io.paths import resolve


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("written", "on_disk"),
    [
        ("cats\\a.jpg", "cats/a.jpg"),
        ("C:\\Users\\me\\cats\\a.jpg", "cats/a.jpg"),
        ("/another/machine/a.jpg", "a.jpg"),
        ("photos/cats/a.jpg", "cats/a.jpg"),
        ("été/café.jpg", "e\u0301te\u0301/cafe\u0301.jpg"),
        ("cafe\u0301.jpg", "café.jpg"),
        ("Cats/A.JPG", "cats/a.jpg"),
        (" two  spaces.jpg ", "two  spaces.jpg"),
        ("007", "007.png"),
        ("'-a.jpg", "-a.jpg"),
        ("a.jpg", "cats/a.jpg"),
    ],
)
def test_names_find_their_files(tmp_path, written, on_disk):
    touch(tmp_path / "photos", on_disk)
    assert resolve([written], tmp_path / "photos", True)[0].samefile(tmp_path / "photos" / on_disk)


@pytest.mark.parametrize(
    "written", [["dogs/1.jpg"], ["C:\\a\\1.jpg", "C:\\b\\1.jpg"], ["2"], ["3.jpg"], ["cats/1.jpg"]]
)
def test_a_missing_file_is_not_replaced_by_a_namesake(tmp_path, written):
    touch(tmp_path, "1.jpg", "2.jpg", "2.png", "cats/3.jpg", "birds/3.jpg")
    assert not any(path.exists() for path in resolve(written, tmp_path, True))


def test_each_kind_of_input_in_order(tmp_path):
    touch(tmp_path, "f/b.jpg", "f/a/c.png", "f/.hidden/d.jpg", "f/._b.jpg", "f/notes.txt")
    (tmp_path / "f/loop").symlink_to(tmp_path / "f")
    (tmp_path / "t.csv").write_text(
        "SKU,path,XMin,ymin,xmax,ymax,a,a\n007,f\\b.jpg,1,2,3,4,-1,x\n008,,,,,,0,\n"
    )
    inputs = [
        "gone.jpg",
        tmp_path / "f",
        tmp_path / "t.csv",
        b"raw",
        pd.DataFrame({"img": ["e.jpg"]}),
    ]
    pictures, carried = read_inputs(inputs)
    names = [getattr(picture.source, "name", picture.source) for picture in pictures]
    assert names == ["gone.jpg", "c.png", "b.jpg", "b.jpg", b"", b"raw", "e.jpg"]
    assert [picture.box for picture in pictures[3:5]] == [(1, 2, 3, 4), None]
    assert list(carried) == ["image", "SKU", "XMin", "ymin", "xmax", "ymax"]
    assert carried.loc[3, ["image", "SKU"]].tolist() == ["f\\b.jpg", "007"]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "CMYK", "F"])
def test_a_pil_image_keeps_its_pixels(mode):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
    image = Image.fromarray(pixels).convert(mode)
    (picture,), _ = read_inputs([image])
    assert Image.open(io.BytesIO(picture.source)).tobytes() == image.tobytes()


def test_inputs_that_hold_no_picture(tmp_path):
    with pytest.raises(InputError, match="no images"):
        read_inputs([tmp_path])
    with pytest.raises(InputError, match="of type int"):
        read_inputs([3])
