import io

import pandas as pd
import pytest

import attrilens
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
    corrected = text_table(io.BytesIO(export(client, corrections).content))
    expected = form(clean).astype(str).replace("=all", "'=all").replace("top, any", "any, top")
    pd.testing.assert_frame_equal(corrected.replace("top, any", "any, top"), expected)
    changes = text_table(io.BytesIO(export(client, corrections, "changes").content))
    assert changes["image"].tolist() == ["004.png", "004.png", "005.png", "008.png"]
    assert path.read_bytes() == before


def test_wrong_and_stale_corrections_are_refused(client, own, settled):
    suspect = settled(client, "/api/suspects", "audit")["suspects"][0]
    assert "Give one of" in export(client, {suspect["id"]: "maybe"}).json()["detail"]
    text_table(own / "labels.csv")[::-1].to_csv(own / "labels.csv", index=False)
    for _ in ("during the new audit", "after it"):
        assert export(client, {suspect["id"]: suspect["suggestion"]}).status_code == 409
        settled(client, "/api/suspects", "audit")


def test_a_table_that_cannot_be_read_says_why(start, own, settled):
    (own / "labels.csv").write_text("")
    audit = settled(start(), "/api/suspects", "audit")["audit"]
    assert audit["state"] == "failed"
    assert "labels.csv is empty" in audit["error"]
