"""Each layout gives the same labels as the clean table."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import attrilens
from attrilens.errors import InputError
from attrilens.io.tables.labels import read_dataset

WIDTH, HEIGHT = 200, 80
ROWS = [
    (f"{i}.png", ("cat", "dog")[i % 2], 10 + 10 * i, 8, 40 + 4 * i, 32, i % 3 == 0, ("red", ("navy "
    "blue"))[i // 2 % 2])
    for i in range(12)
]  # fmt: skip
TRUTH = pd.DataFrame(ROWS, columns=["image", "class", "x", "y", "w", "h", "furry", "colour"])


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    for name in TRUTH.image:
        Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "images" / name)


def check(source, boxes=True, classes=True, attributes=True, images="images"):
    labels = read_dataset(source, images=images)
    order = np.argsort([int(picture.source.stem) for picture in labels.pictures])
    assert all(picture.source.is_file() for picture in labels.pictures)
    expected = [(x, y, x + w, y + h) if boxes else None for _, _, x, y, w, h, *_ in ROWS]
    assert [labels.pictures[row].box for row in order] == expected
    if classes:
        assert [labels.class_names[c] for c in labels.y[order]] == TRUTH["class"].tolist()
    if attributes:
        assert sorted(labels.schema.columns) == ["colour=navy blue", "colour=red", "furry"]
        found = labels.Y[order][:, [labels.schema.find("furry"), labels.schema.find("colour=red")]]
        assert found.tolist() == np.c_[TRUTH.furry, TRUTH.colour == "red"].tolist()


def written(tmp_path, name, text):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return path


def test_coco_with_a_polygon_in_place_of_a_box(tmp_path):
    annotations = [
        {"id": i, "image_id": i, "category_id": ["cat", "dog"].index(kind)}
        | ({"bbox": [x, y, w, h]} if i else {"segmentation": [[x, y, x + w, y + 3, x + 5, y + h]]})
        | {"attributes": {"furry": furry, "colour": colour}}
        for i, (_, kind, x, y, w, h, furry, colour) in enumerate(ROWS)
    ]
    images = [{"id": i, "file_name": name} for i, name in enumerate(TRUTH.image)]
    categories = [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    check(written(tmp_path, "any.txt", document), images=None)


def coco_with(*annotations):
    return {
        "images": [{"id": 0, "file_name": "0.png"}],
        "categories": [{"id": 0, "name": "cat"}],
        "annotations": [{"image_id": 0, "category_id": 0} | more for more in annotations],
    }


@pytest.mark.parametrize("number", [int, float, bool, str])
def test_cocos_crowds_are_passed_over_with_a_note(tmp_path, number):
    document = coco_with(
        {"bbox": [0, 0, 90, 70], "iscrowd": number(1)}, {"bbox": [5, 5, 9, 9], "iscrowd": number(0)}
    )
    labels = read_dataset(written(tmp_path, "coco.json", document))
    assert [picture.box for picture in labels.pictures] == [(5, 5, 14, 14)]
    assert "Passed over in coco.json: crowds, 1 in all." in labels.notes


def label_studio_region(**value):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    result = size | {"id": "r", "from_name": "kind", "value": value}
    return [{"data": {"image": "0.png"}, "annotations": [{"result": [result]}]}]


def via_region(**shape):
    return {"0": {"filename": "0.png", "regions": [{"shape_attributes": shape}]}}


TURNED_CVAT = """<annotations><image name="0.png">
<box label="cat" xtl="80" ytl="30" xbr="120" ybr="40" rotation="{}"/></image></annotations>"""


# Each shape is 40 wide and 10 high. Label Studio turns it about its corner, the rest its centre.
@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (coco_with({"bbox": [80, 30, 40, 10], "attributes": {"rotation": 90}}), (95, 15, 105, 55)),
        (TURNED_CVAT.format(90), (95, 15, 105, 55)),
        (TURNED_CVAT.format(36.8699), (81, 19, 119, 51)),  # The angle of a 3-4-5 triangle.
        (label_studio_region(x=40, y=37.5, width=20, height=12.5, rotation=90), (70, 30, 80, 70)),
        (via_region(cx=100, cy=35, rx=20, ry=5, theta=np.pi / 2), (95, 15, 105, 55)),
    ],
    ids=["coco", "cvat", "cvat at a slant", "label studio", "via"],
)
def test_a_turned_box_gives_the_upright_box_round_it(tmp_path, document, expected):
    labels = read_dataset(written(tmp_path, "export.txt", document), images="images")
    assert [picture.box for picture in labels.pictures] == [expected]


def test_cvat_and_its_entities(tmp_path):
    body = "".join(
        f'<image name="{name}"><box label="{kind}" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}">'
        f'<attribute name="furry">{furry}</attribute><attribute name="colour">{colour}</attribute>'
        "</box></image>"
        for name, kind, x, y, w, h, furry, colour in ROWS
    )
    check(written(tmp_path, "a.xml", f"<annotations>{body}</annotations>"))
    with pytest.raises(InputError, match="entities"):
        check(
            written(
                tmp_path, "b.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotations>&e;</annotations>'
            )
        )
    with pytest.raises(InputError, match="not whole XML"):
        check(written(tmp_path, "c.xml", f"<annotations>{body}"))


def test_a_yolo_folder(tmp_path):
    written(tmp_path, "data.yaml", "names: [cat, dog]")
    for i, (_, _, x, y, w, h, *_) in enumerate(ROWS):
        shares = (x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT
        written(tmp_path, f"labels/{i}.txt", " ".join(map(str, (i % 2, *shares))))
    check(tmp_path, attributes=False, images=None)


def test_json_lines_with_links(tmp_path):
    table = TRUTH.assign(image="https://example.com/a/" + TRUTH.image + "?v=1")
    check(written(tmp_path, "metadata.jsonl", table.to_json(orient="records", lines=True)))


@pytest.mark.parametrize(
    "columns",
    [
        lambda x, y, w, h: {"x": x, "y": y, "width": w, "height": h},
        lambda x, y, w, h: {"x1": x, "y1": y, "x2": x + w, "y2": y + h},
        lambda x, y, w, h: {"left": x, "top": y, "right": x + w, "bottom": y + h},
        lambda x, y, w, h: {"cx": x + w / 2, "cy": y + h / 2, "w": w, "h": h},
        lambda x, y, w, h: {"x": x / WIDTH, "y": y / HEIGHT, "w": w / WIDTH, "h": h / HEIGHT},
    ],
)
def test_boxes_however_they_are_written(columns):
    table = TRUTH.drop(columns=list("xywh"))
    check(table.assign(**columns(*(TRUTH[name] for name in "xywh"))))


def test_one_cell_of_four_numbers_is_settled_by_a_schema():
    table = TRUTH.drop(columns=list("xywh")).assign(bbox=[f"[{i}, 2, 40, 30]" for i in range(12)])
    with pytest.raises(InputError, match="boxes = "):
        read_dataset(table, images="images")
    labels = read_dataset(table, images="images", declared={"_table": {"boxes": "corner and size"}})
    assert labels.pictures[3].box == (3, 2, 43, 32)


def test_long_form():
    table = TRUTH[["image", "furry", "colour"]].melt("image", var_name="attribute")
    check(table, boxes=False, classes=False)


def test_an_attribute_that_rows_spell_differently_is_one_attribute(tmp_path):
    table = TRUTH[["image", "furry", "colour"]].melt("image", var_name="attribute")
    table.loc[[3, len(table) - 1], "attribute"] = "Furry", "colour."
    check(table, boxes=False, classes=False)
    rows = TRUTH[["image", "furry", "colour"]].to_dict("records")
    rows[3]["Colour "] = rows[3].pop("colour")
    check(written(tmp_path, "rows.json", rows), boxes=False, classes=False)
    rows[3]["colour"] = "green"
    with pytest.raises(InputError, match="duplicate columns"):
        read_dataset(written(tmp_path, "rows.json", rows))


@pytest.mark.parametrize("first_line", ["// exported on Monday", "```json"])
def test_json_after_another_line_is_refused_as_json(tmp_path, first_line):
    with pytest.raises(InputError, match=r"looks like JSON.* line 1 column 1"):
        read_dataset(written(tmp_path, "rows.json", first_line + '\n[{"image": "0.png"}]'))


def test_a_shops_option_takes_its_name():
    names = {"Handle": TRUTH.index.astype(str) + "-toy", "Image Src": TRUTH["image"]}
    table = pd.DataFrame(names | {"Option1 Name": "Colour", "Option1 Value": TRUTH["colour"]})
    assert [a.name for a in read_dataset(table, need_images=False).schema.attributes] == ["Colour"]


def test_train_and_test_folders_are_splits(tmp_path):
    for i, (name, kind, *_) in enumerate(ROWS):
        (folder := tmp_path / "set" / ("train", "test")[i >= 8] / kind).mkdir(
            parents=True, exist_ok=True
        )
        (tmp_path / "images" / name).rename(folder / name)
    for part, count in ("training", 8), ("evaluation", 4):
        labels = read_dataset(tmp_path / "set", part=part)
        assert (len(labels.y), labels.class_names) == (count, ("cat", "dog"))


def test_several_tables_train_the_model_of_the_whole(album):
    table, how = pd.read_csv(album / "labels.csv"), {"backbone": str(album / "pixels.onnx")}
    parts = [table[:60], table[60:][table.columns[::-1]]]
    whole, joined = (attrilens.train(own, album / "images", **how) for own in (table, parts))
    said = [own.predict(album / "images")[whole.attributes] for own in (whole, joined)]
    np.testing.assert_allclose(*said, atol=0.05)


@pytest.mark.parametrize(
    ("path", "classes"),
    [
        ("coco_dataset/coco_instances", 2),
        ("cvat_dataset/for_images/export_task/train.xml", 2),
        ("voc_dataset/voc_dataset1", 2),
    ],
)
def test_files_that_datumaro_wrote(data, path, classes):
    if not (source := data.parent / "inputs/published" / path).exists():
        pytest.skip("Datumaro's test files are not beside the data sets")
    labels = read_dataset(source)
    assert len(labels.class_names) == classes
    assert any(picture.box for picture in labels.pictures)


def test_a_tools_own_flag_gives_way_to_the_users_attribute(tmp_path):
    rows = [{"image": r.image, "occluded": False, "Occluded": r.furry} for r in TRUTH.itertuples()]
    labels = read_dataset(written(tmp_path, "rows.json", rows), images="images")
    assert labels.Y.T.tolist() == [TRUTH.furry.tolist()]


POTS = ["chipped", "glazed", "has_lid", "painted"]


@pytest.mark.parametrize(
    ("path", "columns"),
    [
        ("space-separated-tags/labels.csv", [f"tags={tag}" for tag in POTS]),
        ("space-separated-table/attributes.txt", POTS),
        ("label-studio-choices/export.csv", [f"choice={tag}" for tag in POTS]),
        ("minus-one-in-scale/labels.csv", [f"gloss_scale={grade}" for grade in (1, 2, 3, 5, 6)]),
        ("via-regions/regions.csv", ["kind=disc", "kind=tile", "worn"]),
    ],
)
def test_layouts_that_people_use(data, path, columns):
    if not (source := data.parent / "inputs" / path).exists():
        pytest.skip("the sample layouts are not beside the data sets")
    assert read_dataset(source).schema.columns == columns


def test_navy_blue_stays_whole_among_tags_with_spaces_between():
    tags = ["navy blue", "zip", "fur", "navy blue zip", "fur navy blue", "zip fur"] * 4
    labels = read_dataset(pd.DataFrame({"tags": tags}), need_images=False)
    assert labels.schema.columns == ["tags=fur", "tags=navy blue", "tags=zip"]


def test_a_products_tags_hold_for_all_of_its_rows():
    table = pd.DataFrame({"Handle": np.repeat([*"abcdef"], 2), "Image Src": TRUTH.image})
    labels = read_dataset(table.assign(Tags=["zip, fur", "", "zip", ""] * 3), images="images")
    assert labels.Y[:, labels.schema.find("Tags=fur")].tolist() == [1, 1, 0, 0] * 3


def test_minus_one_is_unknown_and_yeses_alone_teach_nothing():
    X = np.random.default_rng(0).normal(size=(40, 3))
    table = pd.DataFrame({"crack": [1, 0, -1, None] * 10})
    assert np.isnan(read_dataset(table, need_images=False).Y[:, 0]).tolist() == [0, 0, 1, 1] * 10
    table = pd.DataFrame({"crack": [1, 0, 1, None] * 10, "flawless": [None, 1, None, None] * 10})
    assert (
        attrilens.train(table, features=X).predict(features=X).tags.str.contains("flawless").mean()
        < 0.5
    )


def test_a_few_rows_take_their_kinds_from_the_other_table(album):
    table = pd.read_csv(album / "labels.csv")[["image"]]
    table = table.assign(wear=table.index % 4, area=table.index / 8)
    few = table[:4].assign(wear=[0, 1, 1, 0], area=[2, 3, 2, 3])
    how = {"attributes": "area", "backbone": str(album / "pixels.onnx")}
    model = attrilens.train([few, table[4:]], album / "images", **how)
    assert model.attributes == [*(f"wear={grade}" for grade in range(4)), "area"]
