"""Where a command's table goes: to a file, down a pipe as CSV, or to a terminal in brief."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from attrilens.cli import outputs

if TYPE_CHECKING:
    import pandas as pd

    from attrilens.storage.contents import ModelContents

MOST_SHOWN = 40


def emit(
    frame: pd.DataFrame,
    output: Path | None,
    force: bool,
    brief: Iterable[str] | None = None,
    content: Callable[[], bytes] | None = None,
) -> None:
    """Write `frame`, or its own `content`. A terminal gets the top of the `brief` columns."""
    from attrilens.io.tables.csv_output import csv_blocks, csv_bytes
    from attrilens.model.terminal import printable

    if output is not None:
        if (kind := output.suffix.lower()) == ".xlsx":
            from attrilens.io.tables.workbook_output import xlsx_bytes

            outputs.write(output, force, [xlsx_bytes(frame)])
        elif kind == ".json":
            outputs.write(output, force, [frame.to_json(orient="records").encode()])
        else:
            outputs.write(output, force, [content()] if content else csv_bytes(frame))
        print(printable(f"Wrote {len(frame):,} rows to {output}."), file=sys.stderr)
    elif not sys.stdout.isatty():
        blocks = (block.encode(errors="backslashreplace") for block in csv_blocks(frame))
        sys.stdout.buffer.writelines([content()] if content else blocks)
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


def brief_columns(model: ModelContents, answers: pd.DataFrame) -> list[str]:
    """Those of a model's `answers` that say most: all up to the tags, and the numbers."""
    columns = list(answers.columns)
    brief = columns[: columns.index("tags") + 1]
    brief += ["unsure"] if columns[len(brief) :][:1] == ["unsure"] else []
    for name in model.schema.numbers.values():
        brief += [name + end for end in ("", "_low", "_high") if name + end in columns]
    idle = ["status"] if (answers["status"] == "ok").all() else []
    idle += [] if model.classes.names else ["class", "class_probability"]
    return [name for name in brief if name not in idle]


def emit_ranked(frame: pd.DataFrame, output: Path | None, force: bool) -> None:
    """Do `emit`. Rows that name no image are told by their numbers."""
    emit(frame if "image" in frame else frame.reset_index(allow_duplicates=True), output, force)
