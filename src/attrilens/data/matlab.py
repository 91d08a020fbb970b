"""Variables of a MATLAB file, in either of its formats."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError, matfile_version

from attrilens.errors import InputError, listing, require


def read_matlab(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Read numeric arrays in MATLAB's own shape, and cell arrays of text as flat arrays of str."""
    try:
        is_hdf5 = matfile_version(path)[0] == 2
        found = _from_hdf5(path, names) if is_hdf5 else _from_level_5(path, names)
    except (MatReadError, IndexError) as error:
        raise InputError(f"{path} is not a whole MATLAB file. Download it again.") from error
    if missing := [name for name in names if name not in found]:
        raise InputError(f"{path} lacks {listing(missing)}. Use a copy that has it.")
    return found


def _from_level_5(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        name: np.array([cell.item() for cell in array.flat]) if array.dtype == object else array
        for name, array in loadmat(path, variable_names=names).items()
        if name in names
    }


def _from_hdf5(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    """MATLAB 7.3 stores arrays transposed, and a cell as a reference to UTF-16 code units."""
    h5py = require("h5py", f"Reading {path.name}, a MATLAB 7.3 file,", "h5py")
    found = {}
    with h5py.File(path, "r") as file:
        for name in set(names) & set(file):
            array = file[name][()].T
            if array.dtype == object:
                array = np.array(
                    [file[cell][()].tobytes().decode("utf-16le") for cell in array.flat]
                )
            found[name] = array
    return found
