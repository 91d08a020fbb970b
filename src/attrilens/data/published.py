"""Published attribute data sets, read as their authors ship them."""

from pathlib import Path

import numpy as np
import pandas as pd


def read_awa_signatures(folder: str | Path, continuous: bool = False) -> pd.DataFrame:
    """Read the class x attribute matrix of Animals with Attributes."""
    folder = Path(folder)
    classes, names = (
        (folder / name).read_text().split()[1::2] for name in ("classes.txt", "predicates.txt")
    )
    kind = "continuous" if continuous else "binary"
    values = np.loadtxt(folder / f"predicate-matrix-{kind}.txt")
    values = np.where(values < 0, np.nan, values / (100 if continuous else 1))
    return pd.DataFrame(values, pd.Index(classes, name="class"), names)
