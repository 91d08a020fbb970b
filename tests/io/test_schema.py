import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import attrilens
from attrilens import InputError
from attrilens.io.tables.labels import read_dataset
from attrilens.io.tables.schema_file import schema_text

nan = np.nan
BEGUN = """\
image,class,furry,colour,horn,price
a.jpg,cat,yes,red,,1.5
b.jpg,cat,yes,blue,,2.5
c.jpg,dog,yes,green,,3.7
d.jpg,dog,,,,4.1
"""
SCHEMA = {"furry": "yes/no", "colour": ["red", "blue", "green"], "horn": "yes/no"}


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "t.csv").write_text(BEGUN)
    return tmp_path / "t.csv"


def test_a_begun_sheet_is_read_as_declared(sheet):
    labels = read_dataset(sheet, declared=SCHEMA | {"wet": {"words": "a wet coat"}})
    assert labels.schema.columns[:4] == ["furry", "colour=red", "colour=blue", "colour=green"]
    assert_array_equal(labels.Y[[0, 3]], [[1, 1, 0, 0, nan, nan], [nan] * 6])
    assert labels.schema.attributes[-1].words == "a wet coat"


def test_the_file_beside_a_table_is_read_unasked_and_the_rest_is_guessed(sheet):
    sheet.with_name("t.schema.toml").write_text('\ufefffurry = "yes/no"\ncolour = "ignore"\n')
    labels = read_dataset(sheet)
    assert_array_equal(labels.Y, [[1], [1], [1], [nan]])
    assert labels.class_names == ("cat", "dog")


def test_a_few_values_in_a_begun_column_are_not_taken_for_ids(sheet):
    sheet.write_text(BEGUN + "".join(f"{i}.jpg,cat,,,,\n" for i in range(9)))
    assert "colour=red" in read_dataset(sheet).schema.columns


@pytest.mark.parametrize(
    ("cells", "entry", "expected"),
    [
        (["1", "", "1"], {"blank": "no"}, [[1], [0], [1]]),
        (["1", "0", "-1"], {"unknown": [-1]}, [[1], [0], [nan]]),
        ([1, 0, -1], {"unknown": [-1]}, [[1], [0], [nan]]),
        (["yes", "-", "x"], "yes/no", [[1], [nan], [1]]),
        (["M", "F", "-"], {"yes": ["m"], "no": ["f"]}, [[1], [0], [nan]]),
        (["NA", "EU", "?"], ["EU", "NA"], [[0, 1], [1, 0], [nan, nan]]),
        ([3, -1, 4], {"values": [3, 4], "unknown": [-1]}, [[1, 0], [nan, nan], [0, 1]]),
        (
            ["a b", "none", ""],
            {"values": [*"ab"], "several": True, "separator": " "},
            [[1, 1], [0, 0], [nan] * 2],
        ),
    ],
)
def test_what_is_declared_is_not_guessed(cells, entry, expected):
    table = pd.DataFrame({"image": ["a.jpg", "b.jpg", "c.jpg"], "a": cells})
    assert_array_equal(read_dataset(table, declared={"a": entry}).Y, expected)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"colour": ["red", "blue", "greem"]}, "t.csv line 4 has 'green'.*Did you mean 'greem'"),
        ({"colour": "yes/no"}, "line 2 has 'red'.*2 more"),
        ({"class": ["cat"]}, "line 4 has 'dog'"),
        ({"furry": "boolean"}, "has 'boolean' for 'furry'"),
        ({"furry": {"blanks": "no"}}, "unknown field `blanks`"),
        ({"colour": []}, "no values"),
        ({"colour": ["red", "Red"]}, "comes twice"),
        ({"furry": "yes/no", "Furry ": "yes/no"}, "twice"),
        ({"_table": {"class": "kind"}}, "no column 'kind'"),
        ("absent.toml", "Cannot read the schema"),
        (["furry"], "a dict or a TOML file"),
    ],
)
def test_what_does_not_fit_is_named(sheet, schema, message):
    with pytest.raises(InputError, match=message):
        read_dataset(sheet, declared=schema)


def test_a_model_reads_later_tables_by_its_schema(fresh, tmp_path):
    table = fresh.table.assign(horn=fresh.table.horn.map({1: "has", 0: "lacks"}))
    schema = {"horn": {"yes": ["has"], "no": ["lacks"]}}
    attrilens.train(table, features=fresh.X, schema=schema, output=tmp_path / "m")
    figures = attrilens.load(tmp_path / "m").evaluate(table[["horn"]], features=fresh.X)
    assert figures["mean_auc"] > 0.99


CELLS = [
    ["yes", "no", ""],
    ["x", ""],
    ["1", "", "?"],
    ["red", "blue", ""],
    ["y", "-"],
    ["a, b", "b", "a"],
]


@given(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), st.integers(0, 99))
def test_a_written_guess_reads_as_the_guess_did(kinds, seed):
    rng = np.random.default_rng(seed)
    columns = {
        f"Furn. {i}": np.resize(cells, 30)[rng.permutation(30)] for i, cells in enumerate(kinds)
    }
    table = pd.DataFrame({"image": [f"{i}.jpg" for i in range(30)], "id": range(30)} | columns)
    schema = tomllib.loads(schema_text(table))
    guessed, declared = read_dataset(table), read_dataset(table, declared=schema)
    assert (schema["id"], declared.schema.columns) == ("ignore", guessed.schema.columns)
    # Among ticks, a guess may leave more rows unknown than a rule can.
    known = ~np.isnan(guessed.Y)
    assert_array_equal(declared.Y[known], guessed.Y[known])
    assert not np.nansum(declared.Y[~known])
