"""Exports with several people's answers, or with answers in cells."""

import json

import numpy as np
import pandas as pd
import pytest

from attrilens.errors import InputError
from attrilens.io.tables.labels import read_dataset

SIZE = {"original_width": 100, "original_height": 80}
RECTANGLE = SIZE | {"x": 10, "y": 25, "width": 50, "height": 50}


def table_of(labels):
    return pd.DataFrame(labels.Y, columns=labels.schema.columns).fillna(-1).to_dict("list")


def as_csv(rows):
    def cell(value):
        return json.dumps(value) if isinstance(value, dict | list) else value

    return pd.DataFrame([{k: cell(v) for k, v in row.items()} for row in rows]).to_csv(index=False)


@pytest.fixture(params=["CSV", "JSON-MIN"])
def read_rows(request, put):
    """What reads Label Studio's rows, each given as a task's number, a day and the answers."""

    def read(*rows):
        records = [
            {
                "image": f"{task}.png",
                "id": task,
                "annotator": place,
                "annotation_id": day and place + 1,
            }
            | {"updated_at": day and f"2024-03-{day:02}T10:00:00Z"}
            | answers
            for place, (task, day, answers) in enumerate(rows)
        ]
        is_csv = request.param == "CSV"
        return read_dataset(put("a.csv", as_csv(records)) if is_csv else put("a.json", records))

    return read


def test_the_latest_annotation_of_a_task_counts(read_rows):
    red, blue = {"colour": "red"}, {"colour": "blue"}
    labels = read_rows(
        (1, 9, red), (1, 2, blue), (2, 1, red), (2, 3, blue), (3, 1, red), (4, 1, blue)
    )
    assert table_of(labels)["colour=red"] == [1, 0, 1, 0]
    assert "2 in all" in labels.notes[0]


def test_nothing_ticked_is_no_but_nothing_submitted_is_unknown(read_rows):
    both, one = {"marks": {"choices": ["fur", "zip"]}, "torn": "yes"}, {"marks": "zip"}
    labels = read_rows((1, 1, both), (2, 1, one), (3, 1, {}), (4, None, {}))
    expected = {"marks=fur": [1, 0, 0, -1], "marks=zip": [1, 1, 0, -1], "torn": [1, 0, 0, -1]}
    assert table_of(labels) == expected


def test_a_single_choice_that_is_left_open_stays_unknown(read_rows):
    rows = [(n, 1, {"colour": ("red", "blue")[n % 2]}) for n in range(4)]
    assert table_of(read_rows(*rows, (9, 1, {})))["colour=red"] == [1, 0, 1, 0, -1]


def test_a_choice_left_open_in_our_own_tasks_stays_unknown(read_rows):
    ours = {"made_by": "attrilens"}
    answers = [{"marks": {"choices": ["fur", "zip"]}}, {"marks": "(no tags)"}, {}]
    labels = read_rows(*((n, 1, ours | each) for n, each in enumerate(answers)))
    assert table_of(labels) == {"marks=fur": [1, 0, -1], "marks=zip": [1, 0, -1]}


def test_ratings_taxonomies_and_two_controls_on_a_region(read_rows):
    def answers(n):
        return {
            "boat": [RECTANGLE | {"rectanglelabels": [("ketch", "sloop")[n % 2]]}],
            "hull": [RECTANGLE | {"rectanglelabels": [("teal", "white")[n // 2]]}],
            "stars": [{"rating": 2 + n % 2}],
            "cargo": [{"taxonomy": [[("Fruit", "Root")[n % 2], "Other"]]}],
        }

    labels = read_rows(*((n, 1, answers(n)) for n in range(4)))
    assert [
        (labels.class_names[y], p.box) for y, p in zip(labels.y, labels.pictures, strict=True)
    ] == [(name, (10, 20, 60, 60)) for name in ("ketch", "sloop") * 2]
    found = table_of(labels)
    assert (found["hull=teal"], found["stars=3"]) == ([1, 1, 0, 0], [0, 1, 0, 1])
    assert found["cargo=Root/Other"] == [0, 1, 0, 1]


def brush(left, top, right, bottom, with_runs):
    """The code for a painted box, as Label Studio's ``encode_rle`` lays it out."""
    mask = np.zeros((80, 100, 4), int)
    mask[top:bottom, left:right] = 255
    bits = f"{mask.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for run in np.split(mask.ravel(), np.flatnonzero(np.diff(mask.ravel())) + 1):
        repeats = with_runs or not run[0]
        bits += f"{repeats:d}11{len(run) - 1:016b}" + f"{run[0]:08b}" * (1 if repeats else len(run))
    bits += "0" * (-len(bits) % 8)
    return SIZE | {"format": "rle", "rle": list(int(bits, 2).to_bytes(len(bits) // 8))}


def test_each_brush_region_is_a_row(read_rows):
    boxes = [(10, 20, 60, 60), (70, 0, 73, 5), (0, 70, 100, 80)]
    regions = [brush(*box, n != 1) | {"brushlabels": [f"kind {n}"]} for n, box in enumerate(boxes)]
    labels = read_rows((1, 1, {"tag": regions}))
    assert ([picture.box for picture in labels.pictures], labels.y.tolist()) == (boxes, [0, 1, 2])


def test_workers_vote_and_nothing_about_them_is_learned(put):
    votes = {"a": "cat cat dog", "b": "dog dog", "c": "cat dog", "d": "cat -dog -dog"}
    rows = [
        {
            "HITId": name,
            "WorkerId": f"W{n}",
            "WorkTimeInSeconds": n,
            "Input.image_url": f"{name}.png",
        }
        | {"AssignmentStatus": "Rejected" if vote[0] == "-" else "Approved"}
        | {"Answer.category.label": vote.lstrip("-"), "Answer.furry.on": name < "c"}
        for name, own in votes.items()
        for n, vote in enumerate(own.split())
    ]
    labels = read_dataset(put("a.csv", as_csv(rows)))
    assert (labels.class_names, labels.y.tolist()) == (("cat", "dog"), [0, 1, -1, 0])
    assert table_of(labels) == {"furry": [1, 1, 0, 0]}
    assert {"WorkerId", "WorkTimeInSeconds"} <= set(labels.unread)
    with pytest.raises(InputError, match="Mechanical Turk"):
        read_dataset(put("b.csv", as_csv([row | {"Input.other": "x.png"} for row in rows])))


def test_volunteers_questions_are_read_by_their_wording(put):
    def row(n, wet, marks):
        tasks = [
            {"task": "T0", "task_label": "Is it wet?", "value": wet},
            {"task": "T1", "value": marks},
        ]
        subject = {str(n): {"retired": None, "Filename": f"{n}.png"}}
        return {"user_name": wet, "annotations": tasks, "subject_data": subject}

    rows = [
        row(1, "Yes", ["a", "b"]),
        row(1, "Yes", ["a"]),
        row(1, "No", ["a"]),
        row(2, "No", ["b"]),
    ]
    rows += [row(3, "No", [])]
    expected = {"Is it wet?": [1, 0, 0], "T1=a": [1, 0, 0], "T1=b": [0, 1, 0]}
    assert table_of(read_dataset(put("a.csv", as_csv(rows)))) == expected


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("user_login", ["ana", "bo"]),
        ("Time Zone", ["Oslo", "Lima"]),
        ("workerName", ["ana", "bo"]),
        ("who", ["ana@example.org", "bo@example.org"]),
        ("target", ["[1, 0, 0]", "[0, 1, 0]"]),
        ("target", ["[1. 0.]", "[0. 1.]"]),
    ],
)
def test_bookkeeping_in_a_plain_table_is_passed_over(name, cells):
    labels = read_dataset(pd.DataFrame({name: cells * 6, "worker": [0, 1] * 6}), need_images=False)
    assert labels.schema.columns == ["worker"]


@pytest.mark.parametrize(
    "mark", ["\N{FULLWIDTH COMMA}", "\N{IDEOGRAPHIC COMMA}", "\N{FULLWIDTH SEMICOLON}", " / ", "+"]
)
def test_tags_with_other_marks_between(mark):
    cells = ["leaf curl", "rust", "mildew", f"rust{mark}leaf curl", f"mildew{mark}rust"]
    labels = read_dataset(pd.DataFrame({"a": cells * 3}), need_images=False)
    assert labels.Y[:5].tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 1], [0, 1, 1]]


def test_lists_of_one_item_are_that_item():
    cells = ["['P']", '["Q"]'] * 4
    labels = read_dataset(pd.DataFrame({"label": cells, "kind": cells}), need_images=False)
    assert (labels.class_names, labels.y[:2].tolist()) == (("P", "Q"), [0, 1])
    assert table_of(labels)["kind=Q"] == [0, 1] * 4
