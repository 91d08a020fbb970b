"""What the columns of a labels table mean."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from attrilens.dataset.kinds import CHOICE, GRADES, TAGS
from attrilens.dataset.schema import Attribute, Schema
from attrilens.errors import InputError
from attrilens.io.tables.labels import read_dataset

nan = np.nan


def read(columns, **options):
    return read_dataset(pd.DataFrame(columns), need_images=False, **options)


def read_text(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return read_dataset(tmp_path / "t.csv", need_images=False, **options)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "0", ""],
        [1.0, 0.0, nan],
        [True, False, None],
        [" Yes", "NO.", "n/a"],
        ["y", "n", "?"],
        ["TRUE", "FALSE", "#N/A"],
        ["+1", "-1", "NA"],
        ["1.000000e+00", "0.000000e+00", "nan"],
        ["WAHR", "FALSCH", "-"],
        ["✔️", "✗", ""],
        ["+", "-", ""],
    ],
)
def test_spellings_of_yes_no_and_unknown(cells):
    assert_array_equal(read({"a": cells}).Y[:, 0], [1, 0, nan])


def test_a_blank_among_ticks_is_no_unless_the_row_is_unlabelled():
    labels = read(
        {
            "class": ["cat", "cat", "", "", "cat"],
            "furry": ["x", "", "", "", "?"],
            "tail": ["", "", "✓", "", ""],
            "horn": [""] * 5,
            "notes": [""] * 5,
        }
    )
    assert labels.schema.columns == ["furry", "tail", "horn"]
    assert_array_equal(labels.Y, [[1, 0, 0], [0, 0, 0], [0, 1, 0], [nan] * 3, [nan, 0, 0]])


def test_ones_and_blanks_are_ticks_only_where_the_sheet_has_no_stray_blanks():
    tidy = {"class": list("aabb"), "a": [1, 0, 1, nan], "b": [0, 1, 1, nan], "c": [1, nan, 1, nan]}
    assert_array_equal(read(tidy).Y[:, 2], [1, 0, 1, nan])
    assert_array_equal(read(tidy | {"b": [nan, 1, 0, 0]}).Y[:, 2], [1, nan, 1, nan])


def test_a_typo_in_a_yes_no_column_is_unknown_and_named(tmp_path):
    labels = read_text(tmp_path, "furry\n" + "yes\nno\n" * 10 + "yse\n")
    assert labels.schema.attributes == (Attribute("furry"),)
    assert np.isnan(labels.Y[-1, 0])
    assert "line 22 has 'yse'" in labels.notes[0]


@pytest.mark.parametrize("n", [50, 30_000])
def test_attributes_are_told_from_other_columns(n):
    rng = np.random.default_rng(0)

    def draw(*values):
        return np.resize(np.array(values, object), n)

    learned = {
        "rating": rng.integers(1, 6, n),
        "size": draw("38", "40", "42.0"),
        "legs": draw(0, 1, 2, 4),
        "colour name": draw("red", "none", "nil"),
        "sex": draw("F", "M"),
        "axis": draw("x", "y"),
        "ripe": draw("yes", "no", "maybe"),
        "sleeve length": draw("short", "long"),
        "Text": draw(0, 1),
        "Label": draw(0, 1),
        "never": draw(0),
        "votes": draw(0, 1 / 3, 1, 0),
        "tags": draw("red, blue", "red", "green; red"),
    }
    passed = {
        "productID": rng.integers(0, 3, n),
        "code": [f"AB-{i:05}" for i in range(n)],
        "hash": [rng.bytes(6).hex() for _ in range(n)],
        "donor": draw(*(f"P{i:03}" for i in range(20))),
        "price": draw(10, 20, 30),
        "retail": draw(9.99, 19.99),
        "tag price": draw("$5", "$10"),
        "count": np.arange(n) * 3,
        "ratio": rng.random(n),
        "split": draw(0, 1),
        "set": draw("train", "test"),
        "taken": draw("2024-01-02", "2024-01-03"),
        "notes": draw("", "", "blurry"),
        "blurb": draw("a fine coat for the cold days", "the one that we sold most of"),
        "mask": draw("m1.png", "m2.png"),
        "empty": draw(""),
    }
    labels = read({"image": [f"{i}.jpg" for i in range(n)]} | passed | learned)
    attributes = {attribute.name: attribute for attribute in labels.schema.attributes}
    assert list(attributes) == list(learned)
    assert [name for name, how in labels.readings if how.startswith("passed over")] == list(passed)
    assert attributes["size"] == Attribute("size", GRADES, ("38", "40", "42"))
    assert attributes["colour name"].values == ("nil", "none", "red")
    assert attributes["axis"].values == ("x", "y")
    assert attributes["tags"] == Attribute("tags", TAGS, ("blue", "green", "red"))
    assert_array_equal(labels.Y[:3, -3:], [[1, 0, 1], [0, 0, 1], [0, 1, 1]])
    assert labels.Y[1, labels.schema.find("votes")] == np.float32(1 / 3)
    assert list(labels.carried) == ["image", "productID", "code"]
    assert labels.class_names == ()


def test_options_override_the_guess():
    columns = {"price": [10, 20] * 3, "furry": [0, 1] * 3, "sick": [0, 1, 1] * 2}
    labels = read(columns, attributes=["Price"], ignore=["furry"], class_column="sick")
    assert labels.schema.columns == ["price=10", "price=20"]
    assert labels.class_names == ("0", "1")
    with pytest.raises(InputError, match="Did you mean 'furry'"):
        read(columns, ignore=["fury"])


@pytest.mark.parametrize("cells", [[["a", "b"], ["b"]], ["['a', 'b']", "['b']"], ["a|b", "B"]])
def test_lists_are_tags(cells):
    assert_array_equal(read({"tags": cells * 2}).Y[:2], [[1, 1], [0, 1]])


def test_a_comma_inside_a_value_does_not_split_it():
    assert read({"maker": ["Acme, Inc", "Bolt"] * 2}).schema.attributes[0].kind.exclusive


def test_classes_keep_their_commonest_spelling():
    labels = read(
        {"label": ["Cat", "cat ", "Cat", "007", "7", "", "NA"], "Label": [0, 1] * 3 + [0]}
    )
    assert labels.class_names == ("007", "7", "Cat")
    assert labels.y.tolist() == [2, 2, 2, 0, 1, -1, -1]
    assert labels.schema.columns == ["Label"]
    assert read({"class": ["10.0", "2.0", ""]}).class_names == ("2", "10")


def test_groups_join_images_and_values_but_not_blanks():
    images = ["a.jpg", "./a.jpg", "b.jpg", "c.jpg", "d.jpg"]
    labels = read({"image": images, "shoot": ["", "p", "P", "", ""]}, group="shoot")
    assert pd.factorize(labels.groups)[0].tolist() == [0, 0, 0, 1, 2]
    assert labels.schema.columns == []
    assert read({"class": ["a", "b"]}).groups is None


SCHEMA = Schema((Attribute("Furry"), Attribute("colour", CHOICE, ("blue", "red")), Attribute("t")))


def test_columns_are_matched_to_a_schema_by_name():
    labels = read({"COLOUR": ["Red", "rde"], "extra": [0, 1], "furry": [1, 0]}, schema=SCHEMA)
    assert_array_equal(labels.Y, [[1, 0, 1, nan], [0, nan, nan, nan]])
    assert labels.schema is SCHEMA
    assert "no column for t" in labels.notes[0]
    assert "'rde'" in labels.notes[1]
    labels = read({"colour = red": [1, 0], "class": [0, 1]}, schema=SCHEMA)
    assert_array_equal(labels.Y[:, 1:3], [[0, 1], [nan, 0]])
    assert labels.class_names == ("0", "1")
    assert np.isnan(read({"image": ["a.jpg"]}, schema=SCHEMA).Y).all()
    with pytest.raises(InputError, match="two columns that give 'colour=red'"):
        read({"colour": ["red"], "colour=red": [1]}, schema=SCHEMA)


def test_empty_rows_against_a_feature_file(tmp_path):
    text = "class,a\ncat,1\n,\ndog,0\n,\n\n"
    assert read_text(tmp_path, text).y.tolist() == [0, -1, 1]
    assert read_text(tmp_path, text, n_rows=2).y.tolist() == [0, 1]
    assert read_text(tmp_path, text, n_rows=4).y.tolist() == [0, -1, 1, -1]
    with pytest.raises(InputError, match="has 2 rows and 2 empty ones but the features have 5"):
        read_text(tmp_path, text, n_rows=5)
    assert read_text(tmp_path, "class\ncat\n\ndog\n").lines.tolist() == [2, 3, 4]
    assert read_text(tmp_path, "image,a\na.jpg,1\n,\nb.jpg,0\n").lines.tolist() == [2, 4]


def test_export_details_as_wide_as_the_table(tmp_path):
    labels = read_text(tmp_path, "Exported,today\nRows,2\nimage,class\na.jpg,cat\nb.jpg,dog\n")
    assert labels.class_names == ("cat", "dog")
    labels = read_text(tmp_path, "kind,a\nbox,1\nlabel,0\nlabel,1\n")
    assert labels.schema.columns == ["kind=box", "kind=label", "a"]


def test_columns_that_may_have_been_meant_otherwise_get_a_note():
    frame = pd.DataFrame({"image": ["a.jpg", "b.jpg"], "class": [0, 1], "x1": [5, 90]})
    second, first = read_dataset(frame).notes
    assert "--class-column" in first
    assert "xmin, ymin" in second


def test_a_row_without_an_image_is_passed_over():
    labels = read_dataset(pd.DataFrame({"image": ["a.jpg", None], "class": ["cat", "dog"]}))
    assert labels.class_names == ("cat",)
    assert "name no image" in labels.notes[0]


def test_a_folder_of_classes(tmp_path):
    for name in "1/b.JPG", "1/more/c.png", "0/a.jpg", "0/.a.jpg", "0/a.txt", "loose.jpg":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    labels = read_dataset(tmp_path)
    assert labels.carried["image"].tolist() == ["0/a.jpg", "1/b.JPG", "1/more/c.png", "loose.jpg"]
    assert (labels.class_names, labels.y.tolist()) == (("0", "1"), [0, 1, 1, -1])
    assert all(picture.source.is_file() for picture in labels.pictures)


VALUES = ["red", "Red", "blue", "red, blue", "1", "0", "yes", "x", "", "?", "2", "0.5"]


@given(st.lists(st.tuples(*[st.sampled_from(VALUES)] * 3), min_size=1, max_size=20), st.randoms())
def test_row_order_changes_nothing(rows, random):
    frame = pd.DataFrame(rows, columns=["class", "a", "b"])
    order = random.sample(range(len(rows)), len(rows))
    first, second = read(frame), read(frame.iloc[order])
    assert (first.schema, first.class_names) == (second.schema, second.class_names)
    assert_array_equal(first.Y[order], second.Y)
    assert_array_equal(first.y[order], second.y)


def test_real_tables(data):
    labels = read_dataset(data / "apascal/train.csv", images=data / "apascal/images")
    plain = pd.read_csv(data / "apascal/train.csv")
    assert labels.schema.columns == list(plain.columns[6:])
    assert_array_equal(labels.Y, plain.iloc[:, 6:])
    assert_array_equal([picture.box for picture in labels.pictures], plain.iloc[:, 2:6])
    assert len(set(labels.groups)) == plain["image"].nunique()

    labels = read_dataset(data / "wbcatt/train.csv", images=data / "wbcatt/images")
    plain = pd.read_csv(data / "wbcatt/train.csv")
    assert [attribute.name for attribute in labels.schema.attributes] == list(plain.columns[2:])
    nil = labels.Y[:, labels.schema.find("granule_type=nil")]
    assert_array_equal(nil, plain["granule_type"] == "nil")
    assert_array_equal(np.array(labels.class_names)[labels.y], plain["label"])
