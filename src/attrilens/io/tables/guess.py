"""Which columns are attributes, and of what kind, where no schema says."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from attrilens.dataset.kinds import CHOICE, GRADES, NUMBER, TAGS
from attrilens.dataset.schema import Attribute
from attrilens.dataset.texts import (
    SEPARATORS,
    TICKS,
    fold,
    is_list,
    key_of,
    numeral,
    spellings,
    split_values,
)
from attrilens.io.paths import is_image_name
from attrilens.io.tables.cells import Column

MAX_VALUES = 200
MAX_GRADES = 12
MEASUREMENT = "a measurement; to learn it, name it in --attributes"
EMPTY = "it is empty"
NAMELESS = "it has no name"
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
    r"|lead time|(created|updated) at|is (train|training|val|valid|test)( .*)?"
    r"|date ?time|observed on( .*)?|time observed at|delete flag|root folder|relative path"
)
_PERSON = re.compile(
    r"(user|worker|volunteer|observer|rater|annotator|labell?er|reviewer|contributor|uploader) "
    r"?(name|login|ip|language|agent|group)|user|volunteer|observer|rater|contributor|uploader"
    r"|(.* )?(login|e ?mail|ip address|time ?zone|approval rate)|assignment status"
)
_MEASURE = re.compile(
    r"\b(price|cost|msrp|rrp|amount|weight|mass|width|height|depth|length|area|volume|diameter"
    r"|stock|qty|quantity|year|score|confidence|probability|discount|latitude|longitude|lat|lon"
    r"|kg|cm|mm|px|eur|usd|gbp|bbox|[xy] ?(\d|min|max)?)\b|^[wh]$"
)
_SPLITS = frozenset(
    [
        "train",
        "training",
        "val",
        "valid",
        "validation",
        "trainval",
        "dev",
        "test",
        "testing",
        "eval",
    ]
)
_DATE = re.compile(r"\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}([ T].*)?")
_QUANTITY = re.compile(r"([$€£¥]|[A-Z]{3} )? ?[+-]?\d[\d., ']*([^\W\d]{0,4}|[$€£¥%])")
_ADDRESS = re.compile(r"[^@ ]+@[^@ ]+\.\w+|\d{1,3}(\.\d{1,3}){3}")
_NUMBER_LIST = re.compile(r"\[[-+\d.eE]+(,? +[-+\d.eE]+|,[-+\d.eE]+)+ ?\]")
_CODE = re.compile(r"[A-Za-z]{0,8}[-_ #]?\d{2,}[-\w]*")


def words(column: Column) -> str:
    """A column's name as plain words: ``productID`` and ``Product_id`` give ``product id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)
    return " ".join(re.findall(r"[^\W_]+|#", fold(spaced)))


def called(columns: Sequence[Column], names: Sequence[str]) -> list[Column]:
    """The columns with one of `names`, whatever their case and punctuation, in that order."""
    plain = [(words(column).replace(" ", ""), column) for column in columns]
    return [column for name in names for own, column in plain if own == name]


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
        return NAMELESS
    if is_id(column):
        shared = 1 < column.known.sum() < 0.9 * column.count(column.known)
        return "an id that rows share; --group keeps them in one fold" if shared else "an id"
    if _RECORD.fullmatch(name) and not (is_yes_no(column) and name.endswith((" fold", "date"))):
        return "a record of how the data was kept"
    if _PERSON.fullmatch(name) and not is_yes_no(column):
        return "a record of who answered"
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
        if is_fractions(column):
            return FRACTIONS
        grades = len(np.unique(column.numbers[~np.isnan(column.numbers)]))
        repeated = not repeats or 2 * grades <= column.count(column.known)
        return force(column) if grades > 1 and repeated and _is_graded(column) else MEASUREMENT
    if len(column.cells) > 20_000 and not _mostly(column, re.compile(r".*[,;| ].*"), 0.2):
        return "an id or free text"
    return _reason_by_text(column, repeats) or force(column)


def force(column: Column) -> Attribute:
    """The attribute that a column holds, given that it holds one."""
    if is_yes_no(column) or not column.known.any() or is_fractions(column):
        return Attribute(column.name)
    if _is_measured(column):
        return Attribute(column.name, NUMBER)
    if _is_number(column):
        numbers = np.unique(column.numbers[~np.isnan(column.numbers)])
        # Below grades that start from 0 or 1, a -1 marks a picture that could not be graded.
        unknown = ("-1",) * bool(
            numbers[0] == -1 and len(numbers) > 2 and numbers[1] >= 0 and numbers[-1] > 1
        )
        values = tuple(map(numeral, numbers[len(unknown) :].tolist()))
        return Attribute(
            column.name, GRADES if len(values) > 2 else CHOICE, values, unknown=unknown
        )
    if tags := _spaced_tags(column):
        return Attribute(column.name, TAGS, tuple(spellings(tags).values()), separator=" ")
    if separator := _unusual_separator(column):
        parts = [(p, n) for text, n in column.counted() for p in split_values(text, separator)]
        return Attribute(column.name, TAGS, tuple(spellings(parts).values()), separator=separator)
    counted, several = _values(column)
    return Attribute(column.name, TAGS if several else CHOICE, tuple(spellings(counted).values()))


def is_fractions(column: Column) -> bool:
    """Whether a column holds only numbers from 0 to 1."""
    numbers = column.numbers[column.known]
    return bool(((numbers >= 0) & (numbers <= 1)).all())


def _is_graded(column: Column) -> bool:
    """Whether a column of numbers holds a few small whole or half ones."""
    numbers = np.unique(column.numbers[~np.isnan(column.numbers)])
    return len(numbers) <= MAX_GRADES and not (numbers * 2 % 1).any() and max(abs(numbers)) < 1000


def _is_measured(column: Column) -> bool:
    """Whether a column holds amounts, and neither grades nor the codes of things."""
    if _ID.fullmatch(words(column)):
        return False
    if _is_number(column):
        return not _is_graded(column)
    return column.known.sum() > MAX_GRADES and _mostly(column, _QUANTITY)


def _is_number(column: Column) -> bool:
    return column.count(~np.isnan(column.numbers)) > 0.9 * column.count(column.known)


def _mostly(column: Column, pattern: re.Pattern[str], share: float = 0.8) -> bool:
    """Whether `pattern` fits most of a column's distinct values, judged on some thousands."""
    cells = np.flatnonzero(column.known)
    texts = [column.texts[i] for i in cells[:: 1 + len(cells) // 5000]]
    return sum(bool(pattern.fullmatch(text)) for text in texts) > share * len(texts)


def _values(column: Column) -> tuple[list[tuple[str, int]], bool]:
    """A column's values with their counts, and whether a cell may hold several.

    Commas separate values only if some part turns up in different cells.
    """
    whole = column.counted()
    parts: Counter[str] = Counter()
    for text, count in whole:
        for part in split_values(text):
            parts[part] += count
    if whole and all(is_list(text) for text, _ in whole):
        return list(parts.items()), any(len(split_values(text)) != 1 for text, _ in whole)
    homes = Counter(
        part for key in {key_of(text) for text, _ in whole} for part in {*split_values(key)}
    )
    several = max(homes.values(), default=0) > 1 and parts.total() > sum(n for _, n in whole)
    return (list(parts.items()), True) if several else (whole, False)


def _unusual_separator(column: Column) -> str | None:
    """A mark that parts tags, if several cells have it, and all that it parts also stands alone."""
    keys = {key_of(text) for text, _ in column.counted()}
    for separator in "/+&":
        combined = [split_values(key, separator) for key in keys if separator in key]
        if len(combined) > 1 and all(len(p) > 1 and keys.issuperset(p) for p in combined):
            return separator
    return None


def _is_vector(column: Column) -> bool:
    """Whether cells are lists of numbers of one length, as one-hot codes are, and not of tags."""
    lists = [split_values(text.replace(" ", ",")) for text, _ in column.counted()]
    has_repeats = any(len(set(numbers)) < len(numbers) for numbers in lists)
    is_flags = {key_of(number) for numbers in lists for number in numbers} <= {"0", "1"}
    return len(set(map(len, lists))) == 1 and (has_repeats or is_flags)


def _spaced_tags(column: Column) -> list[tuple[str, int]]:
    """The tags with their counts, if spaces part them; else none.

    Tags turn up in many combinations, and mostly alone too. A word that always comes before the
    same other, as in ``navy blue``, belongs to it.
    """
    whole = column.counted()
    if not sum(" " in text for text, _ in whole) >= 3 or any(
        SEPARATORS.search(text) or is_list(text) for text, _ in whole
    ):
        return []
    following = defaultdict(set)
    for text, _ in whole:
        for word, after in pairwise([*key_of(text).split(), ""]):
            following[word].add(after)
    bound = {word for word, after in following.items() if len(after) == 1 and "" not in after}
    tags: Counter[str] = Counter()
    alone, sizes = set(), []
    for text, count in whole:
        parts = "".join(w + (" " if key_of(w) in bound else "\n") for w in text.split()).split(
            "\n"
        )[:-1]
        tags.update(dict.fromkeys(parts, count))
        alone |= set(map(key_of, parts)) if len(parts) == 1 else set()
        sizes.append(len(parts))
    kinds, combined = len(set(map(key_of, tags))), sum(size > 1 for size in sizes)
    many = len(whole) >= 1.5 * kinds and sum(size > 2 for size in sizes) >= 2
    named = words(column) in ("tags", "labels") and len(whole) > kinds
    return list(tags.items()) if combined >= 3 and (many or named or len(alone) == kinds) else []


def _reason_by_text(column: Column, repeats: bool) -> str | None:
    counts: Counter[str] = Counter()
    for text, count in _spaced_tags(column) or _values(column)[0]:
        counts[key_of(text)] += count
    if len(counts) > 1 and set(counts) <= _SPLITS:
        return "a split into training and test rows"
    if _mostly(column, _NUMBER_LIST) and _is_vector(column):
        return "lists of numbers"
    if _mostly(column, _ADDRESS):
        return "people's addresses"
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
    # In a column that is only begun, values have had no chance to repeat.
    begun = len(counts) <= MAX_GRADES and 2 * column.count(column.known) <= len(column.codes)
    if repeats and not begun and 2 * sum(count == 1 for count in counts.values()) > counts.total():
        return "an id or free text, as few values repeat"
    if len(counts) > MAX_VALUES:
        return f"{len(counts):,} different values, over the {MAX_VALUES} learned unasked"
    return None


def says_no(column: Column) -> bool:
    """Whether a yes/no column ever says anything less than yes."""
    return bool((column.answers == 0).any() or (np.abs(column.numbers) < 1).any())


def has_ticks(column: Column) -> bool:
    """Whether a column holds marks, such as ``x``, and no word for no."""
    return not says_no(column) and bool(column.among(TICKS).any())


def guess_attributes(
    columns: Sequence[Column], forced: Sequence[Column]
) -> dict[Column, Attribute | str]:
    """Each column's attribute, or the reason why it holds none. The `forced` ones hold one."""
    found = {c: force(c) if c in forced else infer(c) for c in columns}
    fractions = [column for column, kind in found.items() if kind == FRACTIONS]
    learned = {column: kind for column, kind in found.items() if isinstance(kind, Attribute)}
    flags = [column for column, attribute in learned.items() if not attribute.kind.has_values]
    # A lone column of fractions is a score or a ratio; soft labels are often sure, or come in sets.
    for column in fractions:
        sure = column.count(~np.isnan(column.answers))
        if len(fractions) >= min(3, len(learned) + 1) or 4 * sure >= column.count(column.known):
            found[column] = Attribute(column.name)
    if _all_ticks(flags):
        found |= {c: Attribute(c.name) for c, kind in found.items() if kind == EMPTY}
    return found


def _all_ticks(flags: Sequence[Column]) -> bool:
    """Whether a sheet is kept in ticks, so that an empty column is one that was never ticked."""
    return any(c.known.any() and c.blank.any() for c in flags) and not any(map(says_no, flags))


def guess_ticks(flags: Sequence[Column], marked: np.ndarray) -> dict[Column, np.ndarray]:
    """The columns of ticks, each with the rows where its blank says no.

    A column of ``1`` or ``yes`` and blanks could also be partly labelled. It counts as ticks only
    if the columns that do say no leave no stray blanks, and then only in the rows that they label.
    """
    explicit = [column for column in flags if says_no(column)]
    answered = np.zeros(len(marked), np.int32)
    if any(column.blank.any() for column in flags if column not in explicit):
        for column in explicit:
            answered += (column.known | ~np.isnan(column.answers))[column.codes]
    tidy = np.isin(answered, (0, len(explicit))).all()
    # Where -1 is for the uncertain cells, a blank is one that nobody saw cause to mention.
    uncertain = any(
        (c.numbers == -1).any() and (c.numbers == 0).any() for c in explicit if len(c.cells) < 50
    )
    all_ticks, ticks = _all_ticks(flags), {}
    for column in flags:
        if column in explicit or not column.blank.any():
            continue
        if all_ticks or has_ticks(column):
            ticks[column] = column.blank[column.codes] & marked
        elif tidy and column.known.any():
            ticks[column] = column.blank[column.codes] & (answered > 0)
        elif uncertain and column.known.any():
            ticks[column] = column.blank[column.codes]
    return {column: rows for column, rows in ticks.items() if rows.any()}
