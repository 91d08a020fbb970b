"""Folders of classes and of annotations, and the splits in them."""

import pytest

from attrilens.errors import InputError
from attrilens.io.inputs import read_inputs
from attrilens.io.tables.labels import read_dataset

BOX = "<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>60</xmax><ymax>60</ymax></bndbox>"


def voc(stated, name="cat", more=""):
    return f"<annotation><filename>{stated}</filename>{more}<object><name>{name}</name>{BOX}</object></annotation>"  # noqa: E501


def names_in(labels):
    assert all(picture.source.is_file() for picture in labels.pictures)
    return [picture.source.as_posix().removeprefix("set/") for picture in labels.pictures]


@pytest.mark.parametrize(
    ("training", "held_out"),
    [
        ("train/{}", "dev/{}"),
        ("data/train/{}", "data/eval/{}"),
        ("Training/{}", "Evaluation/{}"),
        ("{}/train", "{}/test"),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("images/train2017/{}/more", "images/val-2017/{}"),
    ],
)
def test_splits_are_never_classes(put, training, held_out):
    for name in "cat", "dog":
        put(f"set/{training.format(name)}/a.png")
        put(f"set/{training.format(name)}/b.png")
        put(f"set/{held_out.format(name)}/c.png")
    for part, count in ("training", 4), ("evaluation", 2):
        labels = read_dataset("set", part=part)
        assert (labels.class_names, len(labels.y)) == (("cat", "dog"), count)


@pytest.mark.parametrize("classes", [("car", "test tube", "train"), ("test kit", "test tube")])
def test_classes_with_the_words_of_splits_are_classes(put, classes):
    for name in classes:
        put(f"set/{name}/a.png")
    assert read_dataset("set", part="training").class_names == classes


def test_every_splits_metadata_is_read(put):
    for split in "train", "eval":
        put(f"set/data/{split}/a.png")
        put(f"set/data/{split}/metadata.jsonl", {"file_name": "a.png", "label": split[0] + "-kind"})
    assert names_in(read_dataset("set", part="evaluation")) == ["data/eval/a.png"]
    assert read_dataset("set", part="training").class_names == ("t-kind",)


def test_roboflows_table_of_classes(put):
    for split in "train", "valid":
        put(f"set/{split}/_classes.csv", "filename, fur, zip\na.png, 1, 0\nb.png, 0, 1\n")
        put(f"set/{split}/a.png")
        put(f"set/{split}/b.png")
    labels = read_dataset("set", part="training")
    assert (labels.schema.columns, labels.Y.tolist()) == (["fur", "zip"], [[1, 0], [0, 1]])
    assert names_in(labels) == ["train/a.png", "train/b.png"]


def test_an_old_export_among_photos_does_not_speak_for_them(put):
    put("set/new.png")
    put("set/old/a.png")
    put("set/old/metadata.csv", "file_name,xmin,ymin,xmax,ymax\na.png,1,1,9,9\n")
    put("set/new.png.json", {"title": "new.png", "geoData": {"latitude": 1}})
    assert [picture.box for picture in read_inputs("set")[0]] == [None, None]


@pytest.mark.parametrize(
    ("other", "content", "name"),
    [("masks/a.png", None, "segmentation masks"), ("train.tfrecord", "", "TFRecord")],
)
def test_a_layout_that_is_not_read_is_refused_by_its_name(put, other, content, name):
    put("set/images/a.png")
    put(f"set/{other}", content)
    with pytest.raises(InputError, match=name):
        read_dataset("set")


def test_a_folder_of_pictures_is_no_class_and_a_table_beside_it_is_named(put):
    put("set/images/a.png")
    put("set/my labels.csv", "image,class\na.png,cat")
    labels = read_dataset("set")
    assert labels.class_names == ()
    assert "my labels.csv" in labels.notes[0]


def test_vocs_subfolders_and_lists_as_cvat_writes_them(put):
    for name in "site 1/a b", "site 2/a b", "site 2/c":
        put(f"set/JPEGImages/{name}.png")
        put(f"set/Annotations/{name}.xml", voc(f"{name}.png"))
    put("set/ImageSets/Main/Train.txt", "site 1/a b\r\nsite 2/c\r\n")
    put("set/ImageSets/Main/Test.txt", "site 2/a b\r\n")
    put("set/ImageSets/Main/cat_Test.txt", "site 2/c 1\r\n")
    expected = ["JPEGImages/site 1/a b.png", "JPEGImages/site 2/c.png"]
    assert names_in(read_dataset("set", part="training")) == expected


@pytest.mark.parametrize("pictures", ["set", "elsewhere"])
def test_renumbered_files_go_with_the_pictures_of_their_own_names(put, pictures):
    for number, name in enumerate(["cat", "dog", "hen"]):
        put(f"{pictures}/{number}.png")
        put(f"set/{number}.xml", voc(f"{(number + 1) % 3}.png", name))
    labels = read_dataset("set", images=pictures)
    assert [picture.source.name for picture in labels.pictures] == ["0.png", "1.png", "2.png"]
    assert "0.xml names 1.png" in labels.notes[0]


def test_a_stated_name_counts_where_no_picture_has_the_files_own(put):
    put("set/images/real.png")
    put("set/annotations/label-1.xml", voc("C:\\photos\\real.png"))
    labels = read_dataset("set")
    assert (names_in(labels), labels.notes) == (["images/real.png"], [])


@pytest.mark.parametrize(
    ("stated", "box", "note"),
    [
        ((100, 80), (10, 20, 60, 60), None),
        ((0, 0), (10, 20, 60, 60), None),
        ((200, 160), (5, 10, 30, 30), "scaled to fit"),
        ((80, 100), (10, 20, 60, 60), "used as they are"),
        ((50, 40), (10, 20, 60, 60), "used as they are"),
    ],
)
def test_a_stated_size_is_checked_against_the_picture(put, stated, box, note):
    put("set/a.png")
    put(
        "set/a.xml",
        voc("a.png", more="<size><width>{}</width><height>{}</height></size>".format(*stated)),
    )
    labels = read_dataset("set")
    assert labels.pictures[0].box == box
    assert [note in each for each in labels.notes] == ([True] if note else [])


def test_a_column_of_folders_tells_files_of_one_name_apart(put):
    put("set/north/day 1/a.png")
    put("set/south/a.png")
    table = put("set/t.csv", "File,Folder,kind\na.png,north\\day 1,hare\na.png,south/,lynx\n")
    labels = read_dataset(table)
    assert names_in(labels) == ["north/day 1/a.png", "south/a.png"]
    assert dict(labels.readings)["Folder"].startswith("passed over")


def test_links_with_one_file_name_are_found_by_id_or_the_message_says_so(put):
    rows = "".join(f"{n},https://example.org/{n + 70}/medium.jpg,cat\n" for n in range(4))
    table = put("t.csv", f"id,image_url,class\n{rows}")
    put("photos/medium.jpg")
    with pytest.raises(InputError, match=r"4 of them end in medium\.jpg"):
        read_dataset(table, images="photos")
    expected = [put(f"photos/{n}.png") for n in range(4)]
    assert [p.source for p in read_dataset(table, images="photos").pictures] == expected


def test_a_folder_without_classes_stands_for_its_one_export(put):
    put("set/images/a.png")
    put("set/settings.json", {"theme": "dark"})
    assert read_dataset("set").class_names == ()
    put("set/settings.json", [{"image": "a.png", "class": "cat"}])
    labels = read_dataset("set")
    assert (labels.class_names, names_in(labels)) == (("cat",), ["images/a.png"])


@pytest.mark.parametrize(
    ("header", "cells", "box"),
    [
        ("width,height,xmin,ymin,xmax,ymax", "400,320,40,80,240,240", (10, 20, 60, 60)),
        ("width,height,xmin,ymin,xmax,ymax", "400,320,0.1,0.25,0.6,0.75", (10, 20, 60, 60)),
        ("width,height,xmin,ymin,xmax,ymax", "50,40,10,20,60,60", (10, 20, 60, 60)),
        ("x,y,width,height", "0,0,50,40", (0, 0, 50, 40)),
    ],
)
def test_a_tables_width_and_height_are_the_pictures_only_if_the_boxes_say_so(
    put, header, cells, box
):
    table = put("t.csv", f"image,{header}\n{put('a.png')},{cells}\n")
    assert read_dataset(table).pictures[0].box == box


def test_a_table_that_gives_one_picture_two_classes_gets_a_note(put):
    rows = "image,class\na.png,plum\nb.png,fig\nb.png,fig\n"
    assert read_dataset(put("t.csv", rows)).notes == []
    (note,) = read_dataset(put("t.csv", rows + "a.png,ripe\n")).notes
    assert "1 in all, the first at t.csv line 5" in note
