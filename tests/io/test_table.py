"""Every way of saving one table gives the same labels."""

import codecs
import csv
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attrilens.errors import InputError
from attrilens.io.tables import sheets, table
from attrilens.io.tables.labels import read_dataset
from attrilens.io.tables.table import read_table

CLEAN = """\
image,class,xmin,ymin,xmax,ymax,furry,colour
a.jpg,café,0,0,10,12,1,red
b.jpg,dog,1,0,1200,12,0,light blue
c.jpg,dog,0,2,10,12,,red
d.jpg,café,0,0,10,12,1,light blue
"""
HEADER, *BODY = CLEAN.splitlines()


def frame():
    return pd.read_csv(io.StringIO(CLEAN))


def assert_clean(labels):
    assert labels.schema.columns == ["furry", "colour=light blue", "colour=red"]
    np.testing.assert_array_equal(labels.Y, [[1, 0, 1], [0, 1, 0], [np.nan, 0, 1], [1, 1, 0]])
    assert [labels.class_names[code] for code in labels.y] == ["café", "dog", "dog", "café"]
    assert [p.source.name for p in labels.pictures] == ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
    assert labels.pictures[1].box == (1, 0, 1200, 12)


TEXTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(";1;", ";1,0;").replace(";12;", ";12,2;"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Our shop, spring\n\n" + CLEAN,
    "padded title": "Our shop,,,,,,,\nExported,2024-01-02,,,,,,\n,,,,,,,\n" + CLEAN,
    "group names": "what,,box,,,,looks,\n" + CLEAN,
    "fence": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nc.jpg", "\n\n  \n,,,,,,,\nc.jpg") + ",,,,,,,\n" * 300,
    "empty columns": "".join(f",,{line},\n" for line in CLEAN.splitlines()),
    "separator after each row": HEADER + "\n" + "".join(f"{line},\n" for line in BODY),
    "separator after the header": CLEAN.replace("colour", "colour,"),
    "pandas index": frame().to_csv(),
    "pandas index twice": pd.read_csv(io.StringIO(frame().to_csv())).to_csv(),
    "joined files": CLEAN.replace("c.jpg", HEADER + "\nc.jpg"),
    "totals": CLEAN + "Total,,1,2,1230,48,2,\n",
    "decomposed accent": CLEAN.replace("café", "cafe\u0301", 1),
    "unknown as NA": CLEAN.replace(",,", ",NA,"),
    "unknown as ?": CLEAN.replace(",,", ",?,"),
    "windows paths": CLEAN.replace("a.jpg", "C:\\photos\\a.jpg").replace("b.jpg", ".\\b.jpg"),
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_layouts(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert_clean(read_dataset(tmp_path / "t.csv"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    (tmp_path / "t.CSV").write_bytes(CLEAN.encode(encoding))
    assert_clean(read_dataset(tmp_path / "t.CSV"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes(("class\n" + "dog\n" * 20_000 + "café\n").encode(encoding))
    assert read_dataset(tmp_path / "t.csv", need_images=False).class_names == ("café", "dog")


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f,
        lambda f: f.convert_dtypes(),
        lambda f: f.astype(object),
        lambda f: f.astype("category"),
        lambda f: f.astype({"furry": "boolean"}),
        lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.set_index("image"),
        lambda f: f.set_index("image").rename_axis(None),
        lambda f: f.set_axis([7, 3, 3, 1]).reset_index(),
    ],
)
def test_frames(change):
    assert_clean(read_dataset(change(frame())))


def test_a_few_chinese_words_are_not_taken_for_cp1252(tmp_path):
    (tmp_path / "t.csv").write_bytes(CLEAN.replace("dog", "玻炒订尺").encode())
    assert read_dataset(tmp_path / "t.csv").class_names == ("café", "玻炒订尺")


def test_a_merged_cell_speaks_for_each_of_its_rows(tmp_path):
    frame().to_excel(tmp_path / "t.xlsx", index=False, startrow=1)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    book.active["A1"] = "A title"
    book.active.merge_cells("A1:H1")
    book.active.merge_cells("B4:B5")
    book.save(tmp_path / "t.xlsx")
    assert_clean(read_dataset(tmp_path / "t.xlsx"))


def test_parquet(tmp_path):
    frame().set_index("image").to_parquet(tmp_path / "t.parquet")
    assert_clean(read_dataset(tmp_path / "t.parquet"))


def test_workbook_with_a_cover_and_an_offset(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["first"]}).to_excel(book, sheet_name="Cover", index=False)
        frame().to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    labels = read_dataset(tmp_path / "t.xlsx")
    assert_clean(labels)
    assert labels.lines.tolist() == [4, 5, 6, 7]
    assert "'Data'" in labels.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv is empty"),
        (HEADER, "no rows"),
        ("\n".join(BODY), "line 1 names an image"),
        (CLEAN.replace("0,light blue", "0,light, blue"), "line 3 has 9 cells but the header has 8"),
        (CLEAN.replace("0,light blue", "0,blue,"), "line 3 has 9 cells"),
        (CLEAN.replace(",,red", ",red"), "line 4 has 7 cells"),
        (CLEAN.replace("1,red", '1,"red\n"').replace(",,red", ",red"), "line 5 has 7 cells"),
        (CLEAN.replace(",,red", ',,"red'), "line 4 has a quote"),
        (CLEAN.replace("colour", "Furry"), "line 1 has duplicate columns: 7 and 8"),
        (CLEAN.replace("colour", "class"), "line 1 has duplicate columns: 2 and 8"),
        (CLEAN.replace(",,red", ",-1,red"), "line 4 has -1 in column 'furry'"),
        (CLEAN.replace("1200", '"1,200"'), "line 3 has '1,200' in column 'xmax'"),
        (CLEAN.replace("1200", ""), "line 3 has '' in column 'xmax'"),
        (CLEAN.replace("1200", "inf"), "line 3 has 'inf'"),
        (CLEAN.replace("ymax", "bottom"), "a box needs each"),
        ("class,furry\ncat,1\n", "no image column"),
    ],
)
def test_refusals_name_the_place(tmp_path, text, message):
    (tmp_path / "t.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "t.csv")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv", "absent.csv"])
def test_files_that_are_not_tables(tmp_path, name):
    if name != "absent.csv":
        (tmp_path / name).write_bytes(bytes(range(256)) * 3)
    with pytest.raises(InputError, match=name):
        read_dataset(tmp_path / name)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_DISTINCT"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(table, limit, 3)
    (tmp_path / "t.csv").write_bytes(CLEAN.encode())
    with pytest.raises(InputError, match="over 3 "):
        read_table(tmp_path / "t.csv")


def test_vast_tables_are_refused_under_a_memory_cap(tmp_path, refusals):
    with (tmp_path / "long.csv").open("wb") as file:
        file.truncate(sheets.MAX_BYTES + 1)
    (tmp_path / "wide.csv").write_bytes(b"ab," * 5_000_000)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "image", "stray"
    book.save(tmp_path / "corner.xlsx")
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", b"")
        archive.filelist[0].file_size = sheets.MAX_BYTES + 1
    output = refusals(read_table, tmp_path, 2**28)
    assert output.count("limit") == 4, output


CELLS = st.text('abé漢 ,;\t"\n01', max_size=5).map(lambda text: text.lstrip(" "))


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "A title\n", "A title\n\n"]),
)
def test_cells_survive_any_dialect(tmp_path_factory, rows, separator, end, encoding, title):
    rows = [(f"{i}.jpg", *row) for i, row in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(
        [("image", "a", "b"), *rows]
    )
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(codecs.encode(title + text.getvalue(), encoding))
    columns = read_table(path).columns
    assert [column.name for column in columns] == ["image", "a", "b"]
    assert list(zip(*(column.cells[column.codes] for column in columns), strict=True)) == rows


PIECES = ["image", "class", "a.jpg", "xmin", "1", "0", "-1", "x", "0.5", "1e999", "red", "NA", "é"]
PIECES += ["total", "model_labelled", "a=b", "[", "]", '"', " ", "\0", *",,,,,,;\n\n\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=40), st.booleans())
def test_any_text_is_read_or_refused(tmp_path_factory, pieces, need_images):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        labels = read_dataset(path, need_images=need_images)
    except InputError as error:
        assert "any.csv" in str(error)
    else:
        assert labels.Y.shape == (len(labels.y), len(labels.schema.columns))
        assert not ((labels.Y < 0) | (labels.Y > 1)).any()


@pytest.mark.parametrize(("ascii_rows", "newline"), [(0, "\n"), (9000, "\r\n"), (9000, "\r")])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "красный синий зелёный куртка"),
        ("cp1250", "červená modrá žlutá růžová"),
        ("cp1250", "żółty różowy płaszcz brązowy"),
        ("gbk", "红色 蓝色 绿色 夹克"),
        ("cp932", "赤い 青い ジャケット コート"),
        ("cp949", "빨강 파랑 초록 재킷"),
        ("cp1252", "grün weiß Mäntel"),
        ("cp1252", "marrón niño añil"),
        ("cp1252", "été écru foncé"),
    ],
)
def test_a_regional_encoding_is_read(tmp_path, encoding, words, ascii_rows, newline):
    cells = ["plain"] * ascii_rows + words.split() * 3
    rows = (f"https://shop.example/item-{i}.png,{cell}" for i, cell in enumerate(cells))
    text = newline.join(["image,colour", *rows])
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    found = table.read_table(tmp_path / "t.csv")
    assert set(found.columns[1].cells) == set(cells)
    assert "is not in Unicode" in found.notes[0]


def test_too_many_lines_are_refused_without_reading_them(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_bytes(b"a,b\n" + b"1,0\n" * (table.MAX_ROWS + 1))
    monkeypatch.delattr(sheets, "delimited_rows")
    with pytest.raises(InputError, match="over 10,000,000 rows"):
        table.read_table(tmp_path / "t.csv")
