import io

import pandas as pd
import pytest

import attrilens
from attrilens.labelling import review
from attrilens.web.pictures import short_hash
from tests.browser import MARKS


def text_table(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def export(client, corrections, form="table"):
    return client.post("/api/corrections", json={"corrections": corrections, "form": form})


def in_ticks(table):
    return table.assign(**{name: table[name].map({"Y": "x", "N": ""}) for name in MARKS})


def one_column_a_value(table):
    values = {f"colour={v}": (table["colour"] == v).astype(int) for v in ("green", "red")}
    return table.drop(columns="colour").assign(**values)


def as_tags(table):
    tags = ["top, " * (top == "Y") + "any" for top in table["top"]]
    return table.drop(columns="top").assign(tags=tags)


@pytest.mark.parametrize("form", [lambda table: table, in_ticks, one_column_a_value, as_tags])
def test_corrections_restore_the_clean_table_in_its_own_spelling(start, own, settled, form):
    clean = text_table(own / "labels.csv").assign(note=[f"n° {i}" for i in range(120)])
    spoilt = clean.copy()
    spoilt.loc[[4, 5], "top"] = spoilt.loc[[4, 5], "top"].map({"Y": "N", "N": "Y"})
    spoilt.loc[4, "colour"] = {"red": "green", "green": "red"}[spoilt.loc[4, "colour"]]
    spoilt.loc[8, "class"] = "bar"
    path = own / "labels.csv"
    if form is as_tags:
        how = {"backbone": str(own / "pixels.onnx"), "output": own / "model.attrilens"}
        attrilens.train(form(clean), own / "images", **how)
    # A title and a blank line part a row's number from its line.
    path.write_text("Labels\n\n" + form(spoilt).to_csv(index=False), "utf-8")
    before, client = path.read_bytes(), start()

    found = settled(client, "/api/suspects", "audit")["suspects"]
    wrong = {(8, "top"), (9, "top"), (8, "colour"), (12, "class")}
    mine = [s for s in found if (s["line"], s["attribute"].removeprefix("tags=")) in wrong]
    corrections = {suspect["id"]: suspect["suggestion"] for suspect in mine}
    assert len(corrections) == 4
    content = export(client, corrections).content
    assert content.startswith(b"Labels\n\n")
    corrected = text_table(io.BytesIO(content.removeprefix(b"Labels")))
    expected = form(clean).astype(str).replace("top, any", "any, top")
    pd.testing.assert_frame_equal(corrected.replace("top, any", "any, top"), expected)
    changes = text_table(io.BytesIO(export(client, corrections, "changes").content))
    assert changes["image"].tolist() == ["004.png", "004.png", "005.png", "008.png"]
    assert path.read_bytes() == before


def decide(client, decisions):
    return client.post("/api/decisions", json={"decisions": decisions})


@pytest.fixture
def spoilt(own):
    """The table with `top` wrong in its first three rows, and the right values."""
    table = text_table(own / "labels.csv")
    right = table.top[:3].tolist()
    table.loc[:2, "top"] = table.top[:3].map({"Y": "N", "N": "Y"})
    table.to_csv(own / "labels.csv", index=False)
    return table, right


def first_three(found):
    return [s for s in found["suspects"] if s["attribute"] == "top" and s["name"] < "003.png"]


def test_wrong_corrections_are_refused(client, settled):
    suspect = settled(client, "/api/suspects", "audit")["suspects"][0]
    assert "Give one of" in decide(client, {suspect["id"]: "maybe"}).json()["detail"]
    assert decide(client, {"other": "yes"}).status_code == 409


def test_corrections_outlast_tabs_moved_rows_and_a_model_that_agrees(
    start, own, settled, spoilt, monkeypatch
):
    (table, right), client = spoilt, start()
    mine = first_three(settled(client, "/api/suspects", "audit"))
    for _ in ("one tab", "another"):
        assert decide(client, {s["id"]: s["suggestion"] for s in mine}).status_code == 204

    pd.concat([table[-1:], table[:-1]]).to_csv(own / "labels.csv", index=False)
    monkeypatch.setattr(review, "MOST_SUSPECTS", 1)
    later = start()
    again = first_three(settled(later, "/api/suspects", "audit"))
    assert {s["id"]: s["decision"] for s in again} == {s["id"]: s["suggestion"] for s in mine}
    assert text_table(io.BytesIO(export(later, {}).content)).top[1:4].tolist() == right
    decide(later, {mine[0]["id"]: None})
    assert len(text_table(io.BytesIO(export(later, {}, "changes").content))) == 2


def test_what_a_browser_holds_is_taken_over(start, settled, spoilt):
    client = start()
    (first, *_) = first_three(settled(client, "/api/suspects", "audit"))
    class_ = spoilt[0]["class"][40]
    held = {
        short_hash(repr(facts).encode()): value
        for facts, value in [
            ((first["name"], first["line"] + 2, "top", first["label"]), first["suggestion"]),
            (("040.png", 42, "class", class_), "bar"),
            (("of another table.png", 2, "top", "no"), "yes"),
        ]
    }
    taken = client.post("/api/decisions/from-browser", json={"decisions": held}).json()
    assert sorted(taken) == sorted(list(held)[:2])
    changes = text_table(io.BytesIO(export(client, {}, "changes").content))
    assert changes.correction.tolist() == [first["suggestion"], "bar"]


def test_a_table_that_cannot_be_read_says_why(start, own, settled):
    (own / "labels.csv").write_text("")
    audit = settled(start(), "/api/suspects", "audit")["audit"]
    assert audit["state"] == "failed"
    assert "labels.csv is empty" in audit["error"]
