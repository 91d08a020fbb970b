"""Made-up files in the layouts of real tools, each with its right reading."""

import pytest

from attrilens.errors import InputError
from attrilens.io.tables.labels import read_dataset

BOX, MIDDLE = (10, 20, 60, 60), (30, 20, 70, 60)


def values(name, *names):
    return [f"{name}={each}" for each in names]


# The count of rows, the first one's box, the classes and the columns.
READINGS = {
    "yolo-extra-columns": (24, MIDDLE, "egret heron", []),
    "ls-several-labels-on-a-region/export.json": (
        *(24, BOX, "ketch sloop"),
        values("hull", "ochre", "teal", "white"),
    ),
    "ls-taxonomy-same-leaf/export.json": (
        *(24, None, ""),
        values("produce", "Fruit/Other", "Quince", "Root/Other", "Swede"),
    ),
    "one-box-several-classes": (24, MIDDLE, "", values("labels", "fig", "plum", "ripe", "unripe")),
    "yolo-label-files-without-picture": (24, MIDDLE, "kettle teapot", []),
    "voc-renamed-files": (24, BOX, "jug vase", []),
    "stated-size-differs": (24, (100, 80, 180, 140), "gnat moth", []),
    "coco-attributes-elsewhere/cct.json": (
        *(24, None, "empty stoat vole"),
        values("sex", "female", "male"),
    ),
    "objects-in-a-list/frames.json": (
        *(48, (5, 10, 45, 70), "cart tram"),
        [*values("sky", "blue", "grey"), "hidden"],
    ),
    "volunteers-answers-in-json/classifications.csv": (12, None, "HARE LYNX", ["YOUNG"]),
    "crowd-batch-boxes/batch.csv": (12, BOX, "box delta", []),
    "list-as-text/eyes.csv": (24, None, "", values("labels", *"PQR")),
    "other-separators/l.csv": (
        *(24, None, ""),
        values("findings", "healthy", "leaf curl", "mildew", "rust spots"),
    ),
    "people-and-dates-learned/obs.csv": (48, None, "", values("life_stage", "adult", "larva")),
    "annotations-beside-pictures": (24, BOX, "barrel crate", ["open"]),
    "detector-output/md.json": (24, BOX, "animal person", []),
    "links-with-one-file-name/obs.csv": (
        *(24, None, ""),
        values("common_name", "Dune Tiger", "Sand Wasp"),
    ),
    "folder-and-file-columns/data.csv": (24, None, "", values("Species", "badger", "marten")),
    "ls-upload-name-with-spaces/export.json": (24, None, "", values("glaze", "gloss", "matt")),
    "ls-local-file-with-plus/export.json": (24, None, "", values("lid", "loose", "tight")),
    "coco-numbers-as-text/boxes.json": (24, BOX, "buoy raft", []),
}


@pytest.fixture
def layouts(data):
    if not (folder := data.parent / "inputs/layouts").is_dir():
        pytest.skip("the sample layouts are not beside the data sets")
    return folder


@pytest.mark.parametrize("name", READINGS)
def test_each_is_read_right(layouts, name):
    photos = (layouts / name).parent / "photos"
    labels = read_dataset(layouts / name, images=photos if photos.is_dir() else None)
    found = len(labels.y), labels.pictures[0].box, " ".join(labels.class_names)
    assert (*found, labels.schema.columns) == READINGS[name]
    assert all(picture.source.is_file() for picture in labels.pictures)
    assert len(set(labels.pictures)) == len(labels.y)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("coco-image-ids-twice/merged.json", "image id 1 is given to both"),
        ("coco-box-not-a-number/boxes.json", "of annotation 3 is not four numbers"),
    ],
)
def test_the_others_are_refused_for_their_real_fault(layouts, name, message):
    with pytest.raises(InputError, match=message):
        read_dataset(layouts / name)
