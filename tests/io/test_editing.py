import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attrilens.io.tables.editing import Edit, EditedTable
from attrilens.io.tables.table import read_table

SHEET = (
    'Bestand März\r\n\r\nimage;"Größe";note;price\r\n'
    'b.jpg;"groß";"two\r\nlines; ""quoted""";1,50\r\n'
    ";;;\r\n"
    "a.jpg; klein;;007"
)


def edit(position, line, text, name=""):
    return Edit(position, np.array([line]), np.array([text], object), name)


def edited(path, *edits, rows=()):
    return EditedTable(read_table(path), edits, rows).content()


@pytest.mark.parametrize(
    ("encoding", "mark"),
    [
        ("utf-8", ""),
        ("utf-8", "\ufeff"),
        ("cp1252", ""),
        ("utf-16-le", "\ufeff"),
        ("utf-16-be", "\ufeff"),
    ],
)
def test_nothing_changes_but_the_cells(tmp_path, encoding, mark):
    (path := tmp_path / "t.csv").write_bytes((mark + SHEET).encode(encoding))
    assert edited(path) == path.read_bytes()
    expected = SHEET.replace('"groß"', '"süß"').replace(" klein", " '=1")
    assert edited(path, edit(1, 4, "süß"), edit(1, 7, "=1")) == (mark + expected).encode(encoding)


def test_columns_and_rows_are_added_and_renamed(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(SHEET.encode())
    nothing = np.empty(0, int), np.empty(0, object)
    edits = Edit(None, np.array([7]), np.array([0.25]), "sure"), Edit(1, *nothing, "size")
    assert edited(path, *edits, rows=[{0: "c;.jpg"}]).decode() == (
        'Bestand März\r\n\r\nimage;"size";note;price;sure\r\n'
        'b.jpg;"groß";"two\r\nlines; ""quoted""";1,50;\r\n'
        ";;;;\r\n"
        "a.jpg; klein;;007;0,25\r\n"
        '"c;.jpg";;;;\r\n'
    )


def test_letters_that_the_encoding_lacks_are_not_lost(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(SHEET.encode("cp1252"))
    assert edited(path, edit(1, 4, "红")).decode("utf-8-sig") == SHEET.replace("groß", "红")


TEXT = st.text('ab ,;"\n\t|', max_size=4).map(lambda text: f"a{text}b")


@given(
    st.lists(st.tuples(TEXT, TEXT), min_size=3, max_size=5),
    st.tuples(st.integers(0, 2), st.integers(1, 2), TEXT),
    st.sampled_from(",;\t"),
)
def test_the_csv_module_reads_back_just_the_change(tmp_path_factory, cells, change, separator):
    rows = [["image", "one", "two"], *([f"{i}.jpg", *pair] for i, pair in enumerate(cells))]
    csv.writer(out := io.StringIO(), delimiter=separator).writerows(rows)
    (path := tmp_path_factory.mktemp("edit") / "t.csv").write_bytes(out.getvalue().encode())
    (row, position, text), table = change, read_table(path)
    result = EditedTable(table, [edit(position, table.lines[row], text)])
    rows[row + 1][position] = text
    found = io.StringIO(result.content().decode(), newline="")
    assert list(csv.reader(found, delimiter=separator)) == rows
    column = result.applied().columns[position]
    assert list(column.cells[column.codes]) == [cells[position] for cells in rows[1:]]


@pytest.mark.parametrize("mark", "\v\f\x1c\x85\u2028")
def test_a_mark_that_ends_a_line_elsewhere_stays_in_its_cell(tmp_path, mark):
    (path := tmp_path / "t.csv").write_text(f"image,note\na.jpg,x{mark}y\nb.jpg,z\n", "utf-8")
    assert edited(path, edit(1, 3, "new")) == path.read_bytes().replace(b"z", b"new")
