"""Which columns are attributes, and what their cells mean."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from attrilens.data.cells import TICKS, Column, key_of, spellings
from attrilens.data.paths import is_image_name
from attrilens.data.schema import Attribute, fold
from attrilens.data.table import Table
from attrilens.errors import InputError

MAX_VALUES = 200
MAX_GRADES = 12
MEASUREMENT = "a measurement"
EMPTY = "it is empty"
FRACTIONS = "fractions that may be measurements"

# These match a column's name as lower-case words with a space between them.
_ID = re.compile(
    r"(.* )?(ids?|uuid|guid|uid|sku|ean|upc|gtin|isbn|asin|barcode|serial|accession)|id .*"
    r"|(item|product|article|catalog(ue)?|serial|specimen|sample|part|order|ref|row|accession) "
    r"(no|nr|num|number|code)|(image|img|photo|item|product|object|patient)id|ref|reference"
    r"|patient|subject|specimen|name|product name|#|nr"
)
_TEXT = re.compile(r"(.* )?(notes?|comments?|remarks?|description|caption|title|url|link)")
_RECORD = re.compile(
    r"(.* )?(fold|date|timestamp|annotator|labell?er|photographer|reviewer|licen[cs]e|by)"
    r"|(data ?(set)? )?split|subset|partition|batch|index|idx|level 0|row"
    r"|is (train|training|val|valid|test)( .*)?"
)
_MEASURE = re.compile(
    r"\b(price|cost|msrp|rrp|amount|weight|mass|width|height|depth|length|area|volume|diameter"
    r"|stock|qty|quantity|year|score|confidence|probability|discount|latitude|longitude|lat|lon"
    r"|kg|cm|mm|px|eur|usd|gbp|bbox|[xy] ?(\d|min|max)?)\b|^[wh]$"
)
_SPLITS = frozenset(
    ["train", "training", "val", "valid", "validation", "trainval", "dev", "test", "testing"]
)
_DATE = re.compile(r"\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}([ T].*)?")
_QUANTITY = re.compile(r"([$€£¥]|[A-Z]{3} )? ?[+-]?\d[\d., ']*([^\W\d]{0,4}|[$€£¥%])")
_CODE = re.compile(r"[A-Za-z]{0,8}[-_ #]?\d{2,}[-\w]*")


def words(column: Column) -> str:
    """A column's name as plain words: ``productID`` and ``Product_id`` give ``product id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)
    return " ".join(re.findall(r"[^\W_]+|#", fold(spaced)))


def is_yes_no(column: Column) -> bool:
    """Whether a column says yes or no, apart from a slip or two."""
    if len(column.cells) > 40 + len(column.codes) // 50:
        return False
    if column.among(["x"]).any() and column.among(["y"]).any() and not says_no(column):
        return False
    answered = ~np.isnan(column.answers)
    answers, others = column.count(answered), column.count(column.known & ~answered)
    # A 2 among a few zeros and ones is a count; a word among them is a slip.
    margin = 10 if (np.abs(column.numbers) > 1).any() else 2
    return answers > margin * others and others <= 1 + answers // 50


def is_id(column: Column) -> bool:
    """Whether a column names its rows, by its own name or by holding a new code in each."""
    if _ID.fullmatch(words(column)):
        return not is_yes_no(column) or len(column.cells) == len(column.codes)
    distinct = len(column.cells) == len(column.codes) >= 8 and not column.numeric
    return distinct and bool(column.name) and _mostly(column, _CODE) and not _is_number(column)


def reason_by_name(column: Column) -> str | None:
    """Why a column's name rules it out, if it does."""
    name = words(column)
    if not column.name:
        return "it has no name"
    if is_id(column):
        shared = 1 < column.known.sum() < 0.9 * column.count(column.known)
        return "an id that rows share; --group keeps them in one fold" if shared else "an id"
    if _RECORD.fullmatch(name) and not (is_yes_no(column) and name.endswith((" fold", "date"))):
        return "a record of how the data was kept"
    if _TEXT.fullmatch(name) and not is_yes_no(column):
        return "free text"
    if _MEASURE.search(name) and not is_yes_no(column):
        return MEASUREMENT if column.numeric or _mostly(column, _QUANTITY) else None
    return None


def infer(column: Column, repeats: bool = True) -> Attribute | str:
    """The attribute that a column holds, or the reason why it holds none.

    With `repeats`, values that are mostly seen once are taken for ids or free text.
    """
    if reason := reason_by_name(column):
        return reason
    if is_yes_no(column):
        return Attribute(column.name)
    if not column.known.any():
        return EMPTY
    if _is_number(column):
        numbers = column.numbers[~np.isnan(column.numbers)]
        if is_fractions(column):
            return FRACTIONS
        grades = len(np.unique(numbers))
        few = 1 < grades <= MAX_GRADES and (not repeats or 2 * grades <= column.count(column.known))
        if not few or (numbers * 2 % 1).any() or np.abs(numbers).max() >= 1000:
            return MEASUREMENT
        return force(column)
    if len(column.cells) > 20_000 and not _mostly(column, re.compile(r".*[,;|].*"), 0.2):
        return "an id or free text"
    return _reason_by_text(column, repeats) or force(column)


def force(column: Column) -> Attribute:
    """The attribute that a column holds, given that it holds one."""
    if is_yes_no(column) or not column.known.any() or is_fractions(column):
        return Attribute(column.name)
    if _is_number(column):
        numbers = np.unique(column.numbers[~np.isnan(column.numbers)])
        return Attribute(column.name, "choice", tuple(map(_numeral, numbers.tolist())))
    counted, several = _values(column)
    return Attribute(
        column.name, "tags" if several else "choice", tuple(spellings(counted).values())
    )


def is_fractions(column: Column) -> bool:
    """Whether a column holds only numbers from 0 to 1."""
    numbers = column.numbers[column.known]
    return bool(((numbers >= 0) & (numbers <= 1)).all())


def _is_number(column: Column) -> bool:
    return column.count(~np.isnan(column.numbers)) > 0.9 * column.count(column.known)


def _numeral(number: float) -> str:
    return f"{number + 0:.12g}"


def _mostly(column: Column, pattern: re.Pattern[str], share: float = 0.8) -> bool:
    """Whether `pattern` fits most of a column's distinct values, judged on some thousands."""
    cells = np.flatnonzero(column.known)
    texts = [column.texts[i] for i in cells[:: 1 + len(cells) // 5000]]
    return sum(bool(pattern.fullmatch(text)) for text in texts) > share * len(texts)


def _parts(text: str) -> list[str]:
    """The values in ``red, blue``, or in ``['red', 'blue']`` as pandas saves a list."""
    if text.startswith("[") and text.endswith("]"):
        text = re.sub(r"""['"] ['"]|['"]""", ",", text[1:-1])
    return [part for piece in re.split("[,;|]", text) if (part := piece.strip())]


def _values(column: Column) -> tuple[list[tuple[str, int]], bool]:
    """A column's values with their counts, and whether a cell may hold several.

    Commas separate values only if some part turns up in different cells.
    """
    whole = column.counted()
    parts: Counter[str] = Counter()
    for text, count in whole:
        for part in _parts(text):
            parts[part] += count
    homes = Counter(part for key in {key_of(text) for text, _ in whole} for part in {*_parts(key)})
    several = max(homes.values(), default=0) > 1 and parts.total() > sum(n for _, n in whole)
    return (list(parts.items()), True) if several else (whole, False)


def _reason_by_text(column: Column, repeats: bool) -> str | None:
    counts: Counter[str] = Counter()
    for text, count in _values(column)[0]:
        counts[key_of(text)] += count
    if len(counts) > 1 and set(counts) <= _SPLITS:
        return "a split into training and test rows"
    if _mostly(column, _DATE):
        return "dates"
    if 2 * sum(is_image_name(key) or "://" in key for key in counts) > len(counts):
        return "file names or links"
    if sum(len(key.split()) for key in counts) > 5 * len(counts):
        return "free text"
    if len(counts) > MAX_GRADES and _mostly(column, _QUANTITY):
        return MEASUREMENT
    if len(counts) > MAX_GRADES and _mostly(column, _CODE):
        return "an id"
    if repeats and 2 * sum(count == 1 for count in counts.values()) > counts.total():
        return "an id or free text, as few values repeat"
    if len(counts) > MAX_VALUES:
        return f"{len(counts):,} different values, over the {MAX_VALUES} learned unasked"
    return None


def encode(table: Table, column: Column, attribute: Attribute) -> tuple[np.ndarray, np.ndarray]:
    """The row of ``Y`` for each distinct cell, and a mask of the cells that made no sense."""
    if attribute.kind == "flag":
        meanings = _yes_no(table, column)
        return meanings[:, None], column.known & np.isnan(meanings)
    index = {key_of(value): j for j, value in enumerate(attribute.values)}
    rows = np.full((len(column.cells), len(index)), np.nan, np.float32)
    strays = np.zeros(len(column.cells), bool)
    for i in np.flatnonzero(column.known):
        key = key_of(column.texts[i])
        whole = index.get(key, index.get(_numeral(column.numbers[i])))
        found = {whole} if whole is not None else {index.get(key_of(p)) for p in _parts(key)}
        strays[i] = None in found
        present = [j for j in found if j is not None]
        if attribute.kind == "tags" or (present and not strays[i]):
            rows[i] = 0
            rows[i, present] = 1 if attribute.kind == "tags" else 1 / len(present)
    return rows, strays


def _yes_no(table: Table, column: Column) -> np.ndarray:
    numbers = column.numbers
    if (numbers == -1).any() and (numbers == 0).any():
        row, _ = column.first(numbers == -1)
        raise InputError(
            f"{table.where(row)} has -1 in column {column.name!r}, which also holds 0, so either "
            "could mean no or unknown. Write 1 for yes and 0 for no, and leave unknown cells blank."
        )
    return np.where((numbers > 0) & (numbers < 1), numbers, column.answers).astype(np.float32)


def says_no(column: Column) -> bool:
    """Whether a yes/no column ever says anything less than yes."""
    return bool((column.answers == 0).any() or (np.abs(column.numbers) < 1).any())


def has_ticks(column: Column) -> bool:
    """Whether a column holds marks, such as ``x``, and no word for no."""
    return not says_no(column) and bool(column.among(TICKS).any())


def complete_choices(Y: np.ndarray, choices: Sequence[slice]) -> None:
    """Where one value of a choice is certain, set its unknown values to no."""
    for span in choices:
        part = Y[:, span]
        part[np.isnan(part) & (part == 1).any(axis=1, keepdims=True)] = 0
