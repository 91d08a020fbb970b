"""Where a command's table goes: to a file, down a pipe as CSV, or to a terminal in brief."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from attrilens.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from attrilens import Model

MOST_SHOWN = 40
# Columns by which an earlier output is known.
_OURS = ({"status", "class_probability", "tags"}, {"suggestion", "probability"})


def check_output(output: Path | None, inputs: Iterable[object], model: "Model") -> None:
    """Refuse to write over an input, or over any table of labels that is not an output of ours."""
    if output is None or not output.exists():
        return
    from attrilens.data import marks
    from attrilens.data.output import refuse_overwrite
    from attrilens.data.schema import fold
    from attrilens.data.table import read_table

    refuse_overwrite(output, [Path(str(path)) for path in inputs if path])
    with output.open(encoding="utf-8-sig", errors="replace") as file:
        header = set(file.readline(2**22).strip().split(","))
    if any(ours <= header for ours in (*_OURS, {marks.MARKS})):
        return
    columns = {}
    with suppress(InputError):
        columns = {fold(column.name): column for column in read_table(output).columns}
    if score := columns.get("score"):  # A search's output, if it falls from 1 toward 0.
        values = [1, *score.numbers[score.codes], 0]
        if all(a >= b for a, b in pairwise(values)) and "class" not in columns:
            return
    if columns.keys() & {"class", "label", *(fold(a.name) for a in model.schema.attributes)}:
        raise InputError(f"{output} is a table of labels, not an earlier output. Use another name.")


def emit(frame: "pd.DataFrame", output: Path | None, brief: Iterable[str] | None = None) -> None:
    """Write `frame`. A terminal gets its first rows, and only the `brief` columns if given."""
    from attrilens.data.output import csv_blocks, write_csv
    from attrilens.model.terminal import printable

    if output is not None:
        write_csv(frame, output)
        print(printable(f"Wrote {len(frame):,} rows to {output}."), file=sys.stderr)
    elif not sys.stdout.isatty():
        sys.stdout.buffer.writelines(b.encode(errors="backslashreplace") for b in csv_blocks(frame))
    else:
        from attrilens.cli.display import grid, say

        shown = (frame if brief is None else frame[list(brief)]).head(MOST_SHOWN)
        numbers = [i for i, kind in enumerate(shown.dtypes) if kind.kind in "if"]
        grid(
            list(map(str, shown.columns)),
            shown.round(3).astype(object).fillna("").to_numpy(),
            numbers,
        )
        if shown.shape != frame.shape:
            say(
                f"For all {len(frame):,} rows and {frame.shape[1]} columns, add -o FILE.csv.", "dim"
            )
