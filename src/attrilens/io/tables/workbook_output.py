"""A DataFrame as an xlsx file in which text stays text."""

import io

import pandas as pd

from attrilens.errors import InputError

MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384


def xlsx_bytes(frame: pd.DataFrame) -> bytes:
    from xlsxwriter import Workbook

    if len(frame) > MOST_ROWS or frame.shape[1] > MOST_COLUMNS:
        raise InputError(
            f"A sheet holds {MOST_ROWS:,} rows of {MOST_COLUMNS:,} columns at most. Write CSV."
        )
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with Workbook(file := io.BytesIO(), options) as book:
        sheet = book.add_worksheet("model-labelled")
        sheet.freeze_panes(1, 1)
        # Even with those options, ``write`` takes text in braces for an array formula.
        sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell) if cell[2] else 0)
        sheet.write_row(0, 0, list(frame.columns))
        for row, cells in enumerate(frame.itertuples(index=False), 1):
            sheet.write_row(row, 0, [None if pd.isna(cell) else cell for cell in cells])
    return file.getvalue()
