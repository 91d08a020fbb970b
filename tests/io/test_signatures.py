import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from attrilens.dataset.kinds import CHOICE
from attrilens.dataset.schema import Attribute, Schema
from attrilens.errors import InputError
from attrilens.io.tables.signatures import read_signatures

nan = np.nan
SCHEMA = Schema(
    (Attribute("furry"), Attribute("tail"), Attribute("colour", CHOICE, ("black", "brown")))
)
CLEAN = "class,furry,tail,colour\nzebra,0.25,1,black\ndog,0.9,0,brown\ncow,0,,brown\n"
VALUES = [[0.25, 1, 1, 0], [0.9, 0, 0, 1], [0, nan, 0, 1]]
ACROSS = ",zebra,dog,cow\nfurry,0.25,0.9,0\ntail,1,0,\ncolour,black,brown,brown\n"


@pytest.fixture
def read(tmp_path):
    def read(text, *args, **options):
        (tmp_path / "s.csv").write_text(text)
        return read_signatures(tmp_path / "s.csv", *args, **options)

    return read


@pytest.mark.parametrize("schema", [None, SCHEMA])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("0.25,1", "25,100").replace("0.9", "90"),
        CLEAN.replace("0.25,1", "25%,yes").replace("0.9", "90 %"),
        CLEAN.replace("class", "animal"),
        "Animals\n\n" + CLEAN.replace("class", ""),
        pd.read_csv(io.StringIO(CLEAN)).assign(id=[11, 12, 13], notes="seen").to_csv(),
        CLEAN.replace("colour", "colour=black,colour=brown")
        .replace(",black", ",1,0")
        .replace(",brown", ",0,1"),
        "attribute" + ACROSS,
    ],
)
def test_forms_of_one_table(read, text, schema):
    signatures = read(text, schema)
    assert signatures.class_names == ("zebra", "dog", "cow")
    assert signatures.schema == SCHEMA
    assert_allclose(signatures.values, VALUES)


@pytest.mark.parametrize("corner", ["", "class"])
def test_known_names_show_that_classes_run_across(read, corner):
    assert_allclose(read(corner + ACROSS, SCHEMA).values, VALUES)
    assert_allclose(read(corner + ACROSS, classes=["Dog"]).values, VALUES)


def test_blank_is_unknown_in_a_description_but_no_among_ticks(read):
    text = "class,furry,tail\nzebra,1,\ndog,,1\n"
    assert_array_equal(read(text, SCHEMA).values[:, :2], [[1, nan], [nan, 1]])
    assert_array_equal(read(text.replace("1", "x"), SCHEMA).values[:, :2], [[1, 0], [0, 1]])
    assert_array_equal(read(text).values, [[1, 0], [0, 1]])


@pytest.mark.parametrize("rows", ["cat,0.2,0.5,400\nhen,0.4,1,2", "cat,20,50,400\nhen,40,100,2"])
def test_a_name_like_a_measurement_counts_on_the_tables_own_scale(read, rows):
    signatures = read("class,furry,short bill length,weight\n" + rows)
    assert_allclose(signatures.values, [[0.2, 0.5], [0.4, 1]])
    assert "weight" in signatures.notes[-1]


def test_a_count_has_named_values(read):
    assert read("class,legs,a\ncat,4,1\nhen,2,0\n").schema.columns == ["legs=2", "legs=4", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("furry", "fury"), "line 1 has 'fury'.*Did you mean 'furry'"),
        (CLEAN.replace("black", "blakc"), "line 2 has 'blakc'.*Did you mean 'black'"),
        (CLEAN.replace("0.9", "1.9"), "line 3 has '1.9'"),
        (CLEAN.replace("0.9", "90"), "line 2 has 1 for 'tail' in a table of per cent"),
        (CLEAN.replace("cow", "Dog"), "line 4 describes 'Dog' again"),
        (CLEAN.replace("cow", ""), "line 4 names no class"),
        (CLEAN.replace(",,", ",-1,"), "line 4 has -1"),
        (ACROSS.replace("0.9", "often"), "column 3 has 'often'"),
        ("furry,tail\n1,0\n", "no column of class names"),
        ("class\nzebra\n", "no attributes"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, SCHEMA)


def test_animals_with_attributes(data):
    classes, names = (
        (data / "awa" / name).read_text().split()[1::2]
        for name in ("classes.txt", "predicates.txt")
    )
    matrix = np.loadtxt(data / "awa/predicate-matrix-continuous.txt")
    frame = pd.DataFrame(matrix, classes, names)
    for signatures in read_signatures(frame), read_signatures(frame.T, classes=classes[:40]):
        assert signatures.schema.columns == names
        assert_allclose(signatures.values, np.where(matrix < 0, nan, matrix / 100), rtol=1e-6)
