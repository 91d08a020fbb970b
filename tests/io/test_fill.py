import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from attrilens.dataset.kinds import CHOICE
from attrilens.dataset.schema import Attribute, Schema
from attrilens.io.formats.opening import open_table
from attrilens.io.tables.fill import fill_blanks
from attrilens.io.tables.labels import read_dataset

SHEET = """\
sku,image,class,furry,tail,horn,colour,price
001,a.jpg,Cat,Yes,x,FALSE,red,1.50
002,b.jpg,Cat,No,,,blue,2.00
,,,,,,,
003,c.jpg,,,,,,
004,d.jpg,,?,,,,
005,e.jpg,,,,,,
"""
SCHEMA = Schema(
    (*map(Attribute, ["furry", "tail", "horn"]), Attribute("colour", CHOICE, ("blue", "red")))
)
P = np.array([[0.9] * 3 + [0.2, 0.8]] * 3 + [[0.3] * 3 + [0.6, 0.4], [np.nan] * 5])


def fill(source):
    labels = read_dataset(source, schema=SCHEMA)
    return labels, edited(source, labels).frame()


def edited(source, labels):
    classes = np.array(["cat"] * 4 + [None])
    return fill_blanks(open_table(source), labels, P, P > 0.5, classes, np.full(5, 0.75))


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "t.csv").write_text(SHEET)
    return tmp_path / "t.csv"


def test_blanks_are_filled_in_the_columns_own_spelling(sheet):
    _, filled = fill(sheet)
    assert [",".join(row) for row in filled.iloc[:, :8].to_numpy()] == [
        "001,a.jpg,Cat,Yes,x,FALSE,red,1.50",
        "002,b.jpg,Cat,No,,TRUE,blue,2.00",
        ",,,,,,,",
        "003,c.jpg,Cat,Yes,x,TRUE,red,",
        "004,d.jpg,Cat,No,,FALSE,blue,",
        "005,e.jpg,,,,,,",
    ]
    assert filled["model_labelled"].tolist()[:3] == ["", "horn=TRUE", ""]
    assert_array_equal(filled["model_confidence"], [np.nan, 0.9, np.nan, 0.75, 0.6, np.nan])


def test_the_models_cells_are_not_truth_until_the_user_makes_them_so(sheet):
    before, filled = fill(sheet)
    sheet.write_bytes(edited(sheet, before).content())
    after, again = fill(sheet)
    assert_array_equal(after.Y, before.Y)
    assert_array_equal(after.y, before.y)
    assert "11 cells" in after.notes[0]
    assert read_dataset(sheet).schema.columns[:3] == ["furry", "tail", "horn"]
    assert not any("model" in name for name in read_dataset(sheet).schema.columns)
    pd.testing.assert_frame_equal(again.iloc[:, :9], filled.iloc[:, :9])

    filled.loc[3, "furry"], filled.loc[4, "model_labelled"] = "No", ""
    corrected = read_dataset(filled, schema=SCHEMA)
    assert_array_equal(corrected.Y[2:4], [[0, *[np.nan] * 4], [0, 0, 0, 1, 0]])
    assert corrected.y.tolist() == [0, 0, -1, 0, -1]


def test_a_frame_keeps_its_types_and_gains_the_absent_columns():
    frame = pd.DataFrame(
        {
            "image": [f"{i}.jpg" for i in range(5)],
            "furry": [0, 1, np.nan, np.nan, np.nan],
            "tail": pd.array([True, False, None, None, None]),
        },
        index=[9, 8, 7, 6, 5],
    )
    original = frame.copy()
    _, filled = fill(frame)
    pd.testing.assert_frame_equal(frame, original)
    original.loc[[7, 6], "furry"], original.loc[[7, 6], "tail"] = [1, 0], [True, False]
    pd.testing.assert_frame_equal(filled.iloc[:, :3], original)
    assert filled["colour"].tolist() == ["red", "red", "red", "blue", ""]
    assert filled["class"].tolist() == ["cat"] * 4 + [""]
    assert np.isnan(read_dataset(filled, schema=SCHEMA).Y[:, 2:]).all()


def test_a_cell_that_was_not_understood_is_left(sheet):
    sheet.write_text(SHEET.replace("blue", "green"))
    assert fill(sheet)[1].loc[1, "colour"] == "green"
