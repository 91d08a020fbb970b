import shutil
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat, savemat

from attrilens.data.published import read_apascal, read_awa, read_awa_signatures, read_xlsa17
from attrilens.errors import InputError
from attrilens.io.tables.labels import read_dataset
from attrilens.io.tables.signatures import read_signatures


@pytest.mark.parametrize(("split", "count"), [("train", 6340), ("test", 6355)])
def test_apascal_equals_the_converted_tables(data, split, count):
    found = read_apascal(data / "apascal", split)
    present = [(found.images / name).exists() for name in found.table["image"]]
    assert len(found.table) == count
    expected = pd.read_csv(data / "apascal" / f"{split}.csv")
    pd.testing.assert_frame_equal(found.table[present].reset_index(drop=True), expected)


def test_ayahoo_keeps_every_class_attribute_and_box(data):
    found = read_apascal(data / "apascal", "yahoo")
    assert found.signatures.shape == (12, 64) and (found.signatures.max() == 0).sum() == 17
    labels = read_dataset(found.table, images=data)
    assert labels.schema.columns == list(found.signatures.columns) and len(labels.Y) == 2644
    assert [labels.pictures[i].box for i in (1525, 2210)] == [
        (30, 21, 31, 22),
        (332, 445, 333, 500),
    ]


@pytest.mark.parametrize(
    "row", ["a.jpg cat 1 1 9 9 0", "a.jpg cat 1 1 9 x 0 1", "a cat 1 1 9 9 0 2"]
)
def test_a_bad_apascal_line_is_named(tmp_path, row):
    (folder := tmp_path / "attribute_data").mkdir()
    (folder / "attribute_names.txt").write_text("Furn. Leg\r\nFoot/Shoe\r\n")
    (folder / "apascal_train.txt").write_text(f"b.jpg dog 1 1 9 9 0 1\n\n{row}\n")
    with pytest.raises(InputError, match=r"apascal_train\.txt line 3"):
        read_apascal(tmp_path)


@pytest.mark.parametrize("read", [read_apascal, read_awa, read_xlsa17])
def test_a_wrong_folder_or_split_is_refused(tmp_path, read):
    with pytest.raises(InputError, match="There is no file"):
        read(tmp_path)
    with pytest.raises(InputError, match="no split 'dev'"):
        read(tmp_path, "dev")


def test_awa_signatures(data):
    binary = read_awa_signatures(data / "awa")
    strengths = read_awa_signatures(data / "awa", continuous=True)
    assert binary.shape == strengths.shape == (50, 85)
    assert binary.loc[["zebra", "polar+bear"], "stripes"].tolist() == [1, 0]
    assert strengths.loc["grizzly+bear", "brown"] == pytest.approx(0.7414)
    assert strengths.isna().sum().sum() == 4 and strengths.loc["antelope"].iloc[:4].isna().all()
    read = read_signatures(strengths)
    assert read.class_names == tuple(strengths.index)
    np.testing.assert_allclose(read.values, strengths, atol=1e-6)


@pytest.fixture
def awa(tmp_path):
    """Three classes, listed out of alphabetical order."""
    files = {
        "classes.txt": "     1\tzebra\n     2\tgrizzly+bear\n     3\tantelope\n",
        "predicates.txt": "     1\tstripes\n     2\tbrown\n",
        "predicate-matrix-binary.txt": "1 0\n0 1\n1 1\n",
        "trainclasses.txt": "antelope\nzebra\n",
        "testclasses.txt": "grizzly+bear\n",
        "Features/ResNet101/AwA2-labels.txt": "3\n2\n1\n1\n",
        "Features/ResNet101/AwA2-features.txt": "3 0\n2 0\n1 0\n1 1\n",
        **{f"JPEGImages/{c}/{c}_1.jpg": "" for c in ("zebra", "grizzly+bear", "antelope")},
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_awa_images_and_features_join_their_classes_by_name(awa):
    train = read_awa(awa)
    assert train.table["image"].tolist() == ["antelope/antelope_1.jpg", "zebra/zebra_1.jpg"]
    assert train.signatures.loc[train.table["class"]].to_numpy().tolist() == [[1, 1], [1, 0]]
    assert len(read_awa(awa, "all").table) == 3
    test = read_awa(awa, "test", features=True)
    assert test.table["class"].tolist() == ["grizzly+bear"] and test.features.tolist() == [[2, 0]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("trainclasses.txt", "zebras\n", "Did you mean 'zebra'"),
        ("classes.txt", "zebra\n", "classes.txt cannot be read"),
        ("predicate-matrix-binary.txt", "1 0\n0 1\n", "describes 2 classes"),
        ("predicate-matrix-binary.txt", "1 0\n0 1\n7 1\n", "value 7"),
        ("Features/ResNet101/AwA2-labels.txt", "2\n1\n0\n0\n", "from 1 to 3, but one is 0"),
        ("Features/ResNet101/AwA2-labels.txt", "3\n2\n", "4 images, but there are 2 labels"),
    ],
)
def test_damaged_awa_files_are_refused(awa, name, text, message):
    (awa / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_awa(awa, features=True)


def save_73(path, variables):
    """As MATLAB 7.3 does: HDF5 behind a header, arrays transposed, cells by reference."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            if array.dtype == object:
                units = [
                    np.frombuffer(text.encode("utf-16le"), "<u2")[:, None] for text in array.flat
                ]
                cells = [
                    file.create_dataset(f"#refs#/{i}", data=u).ref for i, u in enumerate(units)
                ]
                array = np.array(cells, h5py.ref_dtype)[:, None]
            file[name] = array.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_xlsa17(folder, save=savemat, **changes):
    """Six images whose first feature is their row, counted from 1. None leaves a variable out."""
    lists = {"trainval": [5, 1, 2], "train": [1, 3, 5], "val": [2, 4], "test_unseen": [6]}
    meta = {
        "original_att": np.array([[100.0, 0, 50], [-1, 25, 0]]),
        "allclasses_names": np.array([["zèbre"], ["ant"], ["killer+whale"]], object),
        **{f"{name}_loc": np.array(rows, np.uint16)[:, None] for name, rows in lists.items()},
        **changes,
    }
    save(folder / "att_splits.mat", {k: v for k, v in meta.items() if v is not None})
    labels = np.array([[1], [2], [1], [2], [1], [3]], np.uint8)
    save(folder / "res101.mat", {"features": np.arange(1.0, 13).reshape(2, 6), "labels": labels})
    return folder


@pytest.mark.parametrize("save", [savemat, save_73])
def test_xlsa17_in_both_formats(tmp_path, save):
    found = read_xlsa17(write_xlsa17(tmp_path, save), attributes=["big", "wet"])
    assert found.features.tolist() == [[5, 11], [1, 7], [2, 8]]
    assert found.table["class"].tolist() == ["zèbre", "zèbre", "ant"]
    assert found.signatures.loc["killer+whale"].to_dict() == {"big": 0.5, "wet": 0}
    assert np.isnan(found.signatures.loc["zèbre", "wet"])
    assert read_xlsa17(tmp_path, "test_unseen").table["class"].tolist() == ["killer+whale"]


@settings(max_examples=15)
@given(*[st.lists(st.integers(1, 6), min_size=1, unique=True)] * 2)
def test_xlsa17_validation_rows_are_never_test_rows(tmp_path_factory, val, trainval):
    lists = {"val_loc": np.uint16(val), "trainval_loc": np.uint16(trainval)}
    found = read_xlsa17(write_xlsa17(tmp_path_factory.mktemp("xlsa"), **lists), "val")
    assert found.features[:, 0].tolist() == [row for row in val if row in trainval]


def test_xlsa17_says_what_is_wrong(tmp_path, monkeypatch):
    write_xlsa17(tmp_path, train_loc=None, val_loc=None, test_unseen_loc=np.uint16([0, 2]))
    assert len(read_xlsa17(tmp_path).table) == 3
    with pytest.raises(InputError, match="lacks val_loc"):
        read_xlsa17(tmp_path, "val")
    with pytest.raises(InputError, match="from 1 to 6, but one is 0"):
        read_xlsa17(tmp_path, "test_unseen")
    write_xlsa17(tmp_path, save_73)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match="Install h5py"):
        read_xlsa17(tmp_path)


@pytest.mark.parametrize("save", [savemat, save_73])
@pytest.mark.parametrize("share", [0, 0.02, 0.1, 0.4, 0.5, 0.9])
def test_a_truncated_matlab_file_is_refused(tmp_path, save, share):
    path = write_xlsa17(tmp_path, save) / "res101.mat"
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"res101\.mat"):
        read_xlsa17(tmp_path)


def published_xlsa17(data, folder, name, split):
    """The real splits, with each image's number as its one feature."""
    shutil.copy(data / "xlsa17" / name / "att_splits.mat", folder)
    rows = np.arange(1.0, 40_000)[None]
    savemat(folder / "res101.mat", {"features": rows, "labels": np.ones_like(rows).T})
    return read_xlsa17(folder, split)


@pytest.mark.parametrize(
    ("name", "shape"), [("AWA2", (50, 85)), ("CUB", (200, 312)), ("APY", (32, 64))]
)
def test_published_xlsa17_splits(data, tmp_path, name, shape):
    train, val = (published_xlsa17(data, tmp_path, name, split) for split in ("train", "val"))
    meta = loadmat(tmp_path / "att_splits.mat")
    assert sorted(np.r_[train.features, val.features].flat) == sorted(meta["trainval_loc"].flat)
    read = read_signatures(train.signatures)
    assert read.values.shape == shape and np.nanmax(read.values) == 1
    np.testing.assert_allclose(read.values, train.signatures, atol=1e-6)


def test_xlsa17_signatures_match_their_sources_by_name(data, tmp_path):
    awa = read_awa_signatures(data / "awa", continuous=True)
    found = published_xlsa17(data, tmp_path, "AWA2", "trainval").signatures
    np.testing.assert_allclose(found.loc[awa.index], awa)
    yahoo = read_apascal(data / "apascal", "yahoo").signatures
    found = published_xlsa17(data, tmp_path, "APY", "trainval").signatures
    np.testing.assert_allclose(found.loc[yahoo.index], yahoo, atol=0.01)
