"""Files past the limits are refused before they are worked through."""

import json

import pytest

from attrilens.errors import InputError
from attrilens.io.formats.opening import open_table
from attrilens.io.tables.declared import read_schema
from attrilens.io.tables.labels import read_dataset


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = [" + '"value",' * 400_000 + "]", "over 2 MB"),
        ("a = [" + "1," * 400_000 + "]", "60,000 lines and values"),
        ("".join(f"a.k{i} = 1\n" for i in range(70_000)), "60,000 lines and values"),
        ("a = " + "[" * 5000 + "]" * 5000, "not TOML"),
    ],
    ids=["bytes", "values", "keys", "depth"],
)
def test_a_vast_schema(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_schema(tmp_path / "s.toml")


def many(prefix, count):
    return {f"{prefix}{number}": 1 for number in range(count)}


def vast_exports(count):
    """Small files whose tables would be vast, or that are nested `count` deep, by name."""
    lines = "\n".join(json.dumps({"image": f"{i}.jpg", f"key{i}": 1}) for i in range(count))
    attributes = (
        f'<tag label="a"><attribute name="key{i}">1</attribute></tag>' for i in range(count)
    )
    images = "".join(f'<image name="a.jpg">{tag}</image>' for tag in attributes)
    coco = {
        "images": [{"id": 0, "file_name": "a.jpg"}],
        "annotations": [{"image_id": 0, "attributes": {f"key{i}": 1}} for i in range(count)],
    }
    objects = {"objects": {"bbox": [[0, 0, 1, 1]] * count}}
    via = {"filename": "a.jpg", "file_attributes": many("key", count), "regions": [{}] * count}
    return {
        "keys.jsonl": lines,
        "keys.xml": f"<annotations>{images}</annotations>",
        "keys.json": json.dumps(coco),
        "cells.csv": "image,more\n" + "".join(f'a.jpg,"{{""key{i}"": 1}}"\n' for i in range(count)),
        "long.csv": "image,attribute,value\n"
        + "".join(f"{i // 2}.jpg,key{i},1\n" for i in range(count)),
        "wide.json": json.dumps(many("key", 2 * count)),
        "regions.json": json.dumps(many("key", count) | objects),
        "via.json": json.dumps({"a": via}),
        "deep.json": '{"a":' * count + "1" + "}" * count,
        "deep.jsonl": '{"image": "a.jpg"}\n' + '{"a":' * count + "1" + "}" * count,
        "deep.xml": "<annotations>" + "<a>" * count + "</a>" * count + "</annotations>",
    }


def test_vast_exports_are_refused_in_little_memory(tmp_path, refusals):
    for name, text in vast_exports(19_000).items():
        (tmp_path / name).write_text(text)
    messages = refusals(open_table, tmp_path, 200 * 2**20).splitlines()
    causes = {message.split()[0]: message for message in messages}
    assert causes.keys() == vast_exports(1).keys()
    assert "19,001 different keys over 19,000 rows" in causes["keys.jsonl"]
    assert "nested too deeply" in causes["deep.json"]


def test_a_sparse_export_of_a_usual_size_is_read(tmp_path):
    rows = [{"image": f"{i}.jpg", f"key{i}": 1} for i in range(1100)]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    assert len(open_table(tmp_path / "rows.json").columns) == 1101


def test_thousands_of_tags_are_passed_over_as_in_a_csv(tmp_path):
    rows = [{"image": f"{i}.jpg", "furry": i % 2, "tags": [f"a{i}", f"b{i}"]} for i in range(2600)]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    labels = read_dataset(tmp_path / "rows.json", need_images=False)
    assert [attribute.name for attribute in labels.schema.attributes] == ["furry"]
    assert dict(labels.readings)["tags"].startswith("passed over")


@pytest.mark.parametrize(
    ("text", "message"),
    [("names: " + "[" * 600, "nested too deeply"), ("a: 1\n" * 200_000, "over 524,288 bytes")],
    ids=["depth", "bytes"],
)
def test_yolos_settings(tmp_path, text, message):
    (tmp_path / "a.txt").write_text("0 0.5 0.5 0.1 0.1")
    (tmp_path / "data.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        open_table(tmp_path)
