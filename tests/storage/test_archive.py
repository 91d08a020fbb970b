import io
import json
import zipfile
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from attrilens.errors import InputError
from attrilens.storage.archive import HEADER, MAX_BYTES, read_archive, write_archive

MODEL = {"names": ["é", "b"], "rate": 0.1}
ARRAYS = {"head/weights": np.arange(12, dtype=np.float32).reshape(3, 4).T, "bias": np.array(2.0)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.attrilens"
    write_archive(path, MODEL, ARRAYS)
    return path


def repack(saved, path, bias=None, sign=False, **fields):
    """Copy a model as a zip tool would, with another array or other header fields."""
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    envelope = json.loads(members[HEADER]) | fields
    members["bias.npy"] = bias or members["bias.npy"]
    if sign:
        envelope["arrays"]["bias"] = zlib.crc32(bias)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {HEADER: json.dumps(envelope)}).items():
            archive.writestr(name, content)
    return path


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@given(
    hnp.arrays(
        st.sampled_from(["f2", "f4", "f8", "i8", "u1", "?", "U3"]),
        hnp.array_shapes(min_dims=0, min_side=0),
    )
)
def test_any_array_comes_back(saved, array):
    write_archive(path := saved.with_name("any"), MODEL, {"a": array.T})
    _, header, arrays = read_archive(path)
    assert header == MODEL
    np.testing.assert_array_equal(arrays["a"], array.T, strict=True)
    assert arrays["a"].flags.writeable


def test_the_bytes_depend_on_the_values_alone(saved, tmp_path):
    write_archive(tmp_path / "m", MODEL, {name: ARRAYS[name].copy() for name in reversed(ARRAYS)})
    assert (tmp_path / "m").read_bytes() == saved.read_bytes()
    np.testing.assert_array_equal(np.load(saved)["head/weights"], ARRAYS["head/weights"])


def test_every_cut_and_flipped_bit_is_refused_or_harmless(saved, tmp_path):
    whole, path, rng = saved.read_bytes(), tmp_path / "m", np.random.default_rng(0)
    for i in range(len(whole)):
        path.write_bytes(whole[:i])
        with pytest.raises(InputError, match=r"^[^\n]*$"):
            read_archive(path)
        path.write_bytes(whole[:i] + bytes([whole[i] ^ 1 << int(rng.integers(8))]) + whole[i + 1 :])
        try:
            _, header, arrays = read_archive(path)
        except InputError:
            continue
        np.testing.assert_equal((header, arrays), (MODEL, ARRAYS))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 4}, "newer attrilens"),
        ({"version": "1"}, "damaged"),
        ({"format": "other"}, "not an attrilens model"),
        ({"model": MODEL | {"rate": 0.2}}, "altered"),
        ({"bias": npy(np.array(3.0))}, "altered"),
        ({"bias": npy(np.array([{}], object)), "sign": True}, "damaged"),
    ],
)
def test_edited_files(saved, tmp_path, change, message):
    assert read_archive(repack(saved, tmp_path / "m"))[1] == MODEL
    with pytest.raises(InputError, match=message):
        read_archive(repack(saved, tmp_path / "m", **change))


def test_other_files(tmp_path):
    np.savez(tmp_path / "a.npz", a=[1])
    (tmp_path / "a.csv").write_text("image,class\n")
    for name, message in ("a.npz", "not an"), ("a.csv", "not an"), ("absent", "Cannot read"):
        with pytest.raises(InputError, match=message):
            read_archive(tmp_path / name)


def test_vast_files_are_refused_under_a_memory_cap(saved, tmp_path, refusals):
    lying = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**26,)}
    np.lib.format.write_array_header_1_0(lying, header)
    repack(saved, tmp_path / "lying", lying.getvalue(), sign=True)
    repack(saved, tmp_path / "header", model=" " * 2**25)
    with zipfile.ZipFile(tmp_path / "packed", "w") as archive:
        archive.writestr(HEADER, "{}")
        archive.writestr("a.npy", b"")
        archive.filelist[1].file_size = MAX_BYTES
    with (tmp_path / "long").open("wb") as file:
        file.write(b"PK")
        file.truncate(MAX_BYTES + 1)
    output = refusals(read_archive, tmp_path, 2**24)
    assert (output.count("the limit is"), output.count("is damaged")) == (3, 1), output
