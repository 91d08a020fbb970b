"""Published attribute data sets, read as their authors ship them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.data.matlab import read_matlab
from attrilens.errors import InputError, listing, suggestion
from attrilens.io.paths import walk_images

__all__ = ["Dataset", "read_apascal", "read_awa", "read_awa_signatures", "read_xlsa17"]

_PASCAL_IMAGES = ("images", "apascal_images", "VOCdevkit/VOC2008/JPEGImages", "JPEGImages")
_APASCAL_SPLITS = {
    "train": ("apascal_train.txt", _PASCAL_IMAGES),
    "test": ("apascal_test.txt", _PASCAL_IMAGES),
    "yahoo": ("ayahoo_test.txt", ("ayahoo_test_images",)),
}
_XLSA17_SPLITS = ("trainval", "train", "val", "test_seen", "test_unseen")
_BOX = ["xmin", "ymin", "xmax", "ymax"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """One split of a data set, in the forms that `attrilens.train` takes.

    Attributes
    ----------
    table : DataFrame
        A row for each image or object, with its ``class``.
    signatures : DataFrame
        Class x attribute, from 0 to 1 and NaN for unknown, indexed by the classes' names.
    images : Path or None
        The folder that the table's ``image`` column starts from, if it was found.
    features : float32 ndarray of shape (n, d), or None
    """

    table: pd.DataFrame
    signatures: pd.DataFrame
    images: Path | None = None
    features: np.ndarray | None = None


def read_apascal(folder: str | Path, split: str = "train") -> Dataset:
    """Read a-Pascal or a-Yahoo (Farhadi et al., 2009).

    Parameters
    ----------
    folder : path
        Holds ``attribute_data``. Images are looked for beside it.
    split : {"train", "test", "yahoo"}

    Returns
    -------
    Dataset
        Every published row, with its box made 0-based and its maxima exclusive. A signature is
        the mean of the class's rows in this split.
    """
    folder = Path(folder).expanduser()
    _check_split(split, _APASCAL_SPLITS)
    file, places = _APASCAL_SPLITS[split]
    names = _lines(folder / "attribute_data" / "attribute_names.txt")
    path, rows = folder / "attribute_data" / file, []
    with _reading(path):
        lines = path.read_text("utf-8-sig").splitlines()
    for number, cells in enumerate(map(str.split, lines), 1):
        if not cells:
            continue
        box, flags = cells[2:6], cells[6:]
        if len(flags) != len(names) or not "".join(box).isdecimal() or set(flags) - {"0", "1"}:
            raise InputError(
                f"{path} line {number} should have an image, a class, four box numbers and "
                f"{len(names)} attributes of 0 or 1. Restore the published file."
            )
        rows.append([*cells[:2], *map(int, cells[2:])])
    table = pd.DataFrame(rows, columns=["image", "class", *_BOX, *names])
    # Published boxes include both ends, so the two a-Yahoo boxes with equal ends keep one pixel.
    table[_BOX[:2]] -= 1
    images = next((folder / place for place in places if (folder / place).is_dir()), None)
    return Dataset(table, table.groupby("class")[names].mean(), images)


def read_awa_signatures(folder: str | Path, *, continuous: bool = False) -> pd.DataFrame:
    """Read the class x attribute matrix of Animals with Attributes (Lampert et al., 2009).

    Parameters
    ----------
    folder : path
        Holds ``classes.txt``, ``predicates.txt`` and the predicate matrices.
    continuous : bool
        Whether to read the strengths, as fractions with NaN for unknown, or the 0/1 matrix.
    """
    folder = Path(folder).expanduser()
    classes, names = _numbered(folder / "classes.txt"), _numbered(folder / "predicates.txt")
    path = folder / f"predicate-matrix-{'continuous' if continuous else 'binary'}.txt"
    with _reading(path):
        values = np.loadtxt(path, ndmin=2)
    return _signatures(path, values, 100 if continuous else 1, classes, names)


def read_awa(
    folder: str | Path, split: str = "train", *, continuous: bool = False, features: bool = False
) -> Dataset:
    """Read Animals with Attributes, with the signatures of all its classes.

    Parameters
    ----------
    folder : path
        As for `read_awa_signatures`, with ``JPEGImages`` and the lists ``trainclasses.txt`` and
        ``testclasses.txt``.
    split : {"train", "test", "all"}
    continuous : bool
    features : bool
        Whether to read the second edition's ``Features/ResNet101`` in place of the images.
    """
    folder = Path(folder).expanduser()
    _check_split(split, ("train", "test", "all"))
    signatures = read_awa_signatures(folder, continuous=continuous)
    classes = list(signatures.index)
    wanted = classes if split == "all" else _lines(folder / f"{split}classes.txt")
    if strangers := [name for name in wanted if name not in classes]:
        raise InputError(
            f"{folder / f'{split}classes.txt'} has {strangers[0]!r}, which is not in classes.txt."
            f"{suggestion(strangers[0], classes) or ' Restore the published files.'}"
        )
    if features:
        path = folder / "Features" / "ResNet101" / "AwA2-labels.txt"
        with _reading(path):
            y = _named(path, np.loadtxt(path), classes)
        with _reading(path := path.with_name("AwA2-features.txt")):
            X = np.loadtxt(path, np.float32, ndmin=2)
        _check_rows(path, X, y)
        keep = np.isin(y, wanted)
        return Dataset(pd.DataFrame({"class": y[keep]}), signatures, features=X[keep])
    images, rows = folder / "JPEGImages", []
    for name in wanted:
        if not (images / name).is_dir():
            raise InputError(f"There is no folder {images / name}. Unpack the images there.")
        rows += [(path.relative_to(images).as_posix(), name) for path in walk_images(images / name)]
    return Dataset(pd.DataFrame(rows, columns=["image", "class"]), signatures, images)


def read_xlsa17(
    folder: str | Path, split: str = "trainval", *, attributes: Sequence[str] | None = None
) -> Dataset:
    """Read a zero-shot benchmark of Xian et al. (2017), with the signatures of all its classes.

    Parameters
    ----------
    folder : path
        Holds ``res101.mat`` and ``att_splits.mat``. Files of MATLAB 7.3 need h5py.
    split : {"trainval", "train", "val", "test_seen", "test_unseen"}
        The published ``train`` and ``val`` can hold test images, which are left out.
    attributes : sequence of str, optional
        The attributes' names, which the files lack. By default ``attribute 1`` and so on.
    """
    folder = Path(folder).expanduser()
    _check_split(split, _XLSA17_SPLITS)
    path, source = folder / "att_splits.mat", folder / "res101.mat"
    lists = [f"{split}_loc", *(["trainval_loc"] if split in ("train", "val") else [])]
    with _reading(path):
        # Not `att`, in which each class is scaled to unit length and unknowns are negative.
        meta = read_matlab(path, ["original_att", "allclasses_names", *lists])
        values = meta["original_att"].T.astype(float)
    classes = meta["allclasses_names"].ravel().tolist()
    if attributes is None:
        attributes = [f"attribute {j + 1}" for j in range(values.shape[1])]
    signatures = _signatures(path, values, 100 if values.max() > 1 else 1, classes, attributes)
    with _reading(source):
        arrays = read_matlab(source, ["features", "labels"])
    X, y = arrays["features"].T, _named(source, arrays["labels"], classes)
    _check_rows(source, X, y)
    rows, *allowed = (_from_one(f"{name} in {path}", meta[name], len(y)) for name in lists)
    if allowed:
        rows = rows[np.isin(rows, allowed[0])]
    return Dataset(pd.DataFrame({"class": y[rows]}), signatures, features=X[rows].astype("f4"))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn a missing or malformed file into an error that names it."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Name the folder that the data set unpacks to.")
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}. Restore the published file.") from error


def _check_split(split: str, known: Collection[str]) -> None:
    if split not in known:
        raise InputError(f"There is no split {split!r}. Name one of {listing(known)}.")


def _check_rows(path: Path, X: np.ndarray, y: np.ndarray) -> None:
    if len(X) != len(y):
        raise InputError(
            f"{path} has features for {len(X):,} images, but there are {len(y):,} labels. "
            "Restore the published files."
        )


def _lines(path: Path) -> list[str]:
    with _reading(path):
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def _numbered(path: Path) -> list[str]:
    """The names of a list such as ``2  grizzly+bear``, in the order of their numbers."""
    with _reading(path):
        pairs = sorted((int(n), name) for n, name in (row.split(None, 1) for row in _lines(path)))
    return [name for _, name in pairs]


def _from_one(where: str, numbers: np.ndarray, count: int) -> np.ndarray:
    """Turn numbers from 1 to `count` into indices. They come as uint16, where 0 - 1 would wrap."""
    if (strays := ~np.isin(numbers, np.arange(1, count + 1))).any():
        raise InputError(
            f"{where} should run from 1 to {count:,}, but one is {numbers[strays][0]:g}. "
            "Use files from one release of one data set."
        )
    return numbers.ravel().astype(np.intp) - 1


def _named(path: Path, labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    return np.array(classes)[_from_one(f"The labels in {path}", labels, len(classes))]


def _signatures(
    path: Path, values: np.ndarray, top: int, classes: Sequence[str], names: Sequence[str]
) -> pd.DataFrame:
    """Name a matrix that runs from 0 to `top`, with -1 for unknown."""
    if values.shape != (len(classes), len(names)):
        raise InputError(
            f"{path} describes {len(values)} classes by {values.shape[1]} attributes, but there "
            f"are names for {len(classes)} and {len(names)}. Give each one name."
        )
    values = np.where(values == -1, np.nan, values)
    if (strays := (values < 0) | (values > top)).any():
        raise InputError(
            f"{path} has the attribute value {values[strays][0]:g}, outside 0 to {top}. "
            "Restore the published file."
        )
    return pd.DataFrame(values / top, pd.Index(classes, name="class"), list(names))
