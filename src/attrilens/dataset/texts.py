"""What a typed name or cell says, however it is spelled."""

import datetime
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable

import numpy as np
import pandas as pd

OPPOSITES = {
    "yes": "no", "y": "n", "true": "false", "t": "f", "1": "0", "+1": "-1", "+": "-",
    "present": "absent", "ja": "nein", "oui": "non", "si": "no", "sí": "no", "sì": "no",
    "sim": "não", "wahr": "falsch", "vrai": "faux", "verdadero": "falso", "да": "нет", "是": "否",
}  # fmt: skip
CHECKS = frozenset("✓✔☑✅√")
CROSSES = frozenset("x\N{MULTIPLICATION SIGN}✗✘❌")
TICKS = CHECKS | CROSSES | frozenset("*•●☒+")
DASHES = frozenset(["-", "--", "\N{EN DASH}", "\N{EM DASH}"])
YES = frozenset(OPPOSITES) | TICKS
NO = frozenset(OPPOSITES.values()) - DASHES | {"☐", "nee"}
UNKNOWN = DASHES | {
    "", "?", "??", "???", "na", "n/a", "n.a", "nan", "<na>", "null", "\\n", "unknown",
    "#n/a", "#nv", "#value!", "#ref!", "#div/0!", "#name?", "#num!",
}  # fmt: skip
NO_TAGS = "none"
DOUBTS = ("?", "??", "???")
"""Ways to write "cannot tell". The first that is not one of an attribute's values is used."""

SEPARATORS = re.compile(
    r"[,;|\N{FULLWIDTH COMMA}\N{FULLWIDTH SEMICOLON}\N{FULLWIDTH VERTICAL LINE}"
    r"\N{IDEOGRAPHIC COMMA}\N{ARABIC COMMA}\N{ARABIC SEMICOLON}]"
)

_ONE_ITEM = re.compile(r"""\[\s*(['"])([^'"]+)\1\s*\]""")
_INVISIBLE = dict.fromkeys([0, 0x200B, 0xFEFF, 0xFE0F])
_GUARD = re.compile(r"^'+\s*(?=[=+\-@])")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(\d{1,4})[-/.](\d{1,4})")
_DATE = re.compile(r"(\w+)[-/., ]+(\w+)\.?(?:[-/., ]+(\d+))?(?: 00:00(?::00)?)?")
_WHOLE = re.compile(r"^(-?\d+)[.,]00?$")


def fold(text: str) -> str:
    """The form in which names are compared: without case, stray spaces or composed accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def text_of(cell: object) -> str:
    """A cell of any type as a spreadsheet would show it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, list | tuple | set | np.ndarray):
        return ", ".join(sorted(map(text_of, cell)))
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def clean(text: str) -> str:
    """`text` without stray spaces, or the apostrophe that keeps it from being a formula."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    elif " " not in text and not text.startswith("'"):
        return text
    return _GUARD.sub("", " ".join(text.split()))


def key_of(text: str) -> str:
    """The form in which values are compared: ``Red.`` is ``red``, and ``2.0`` is ``2``."""
    return _WHOLE.sub(r"\1", fold(text).removesuffix("."))


def number_of(text: str) -> float:
    """The number in `text`, with a decimal point or comma; NaN if it is not one."""
    if not text.isascii():
        text = fold(text).replace("\N{MINUS SIGN}", "-")
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return math.nan if math.isinf(number) else number


def numeral(number: float) -> str:
    """A number as the name of a value."""
    return f"{number + 0:.12g}"


def rounded_numeral(number: float) -> str:
    """An estimate in four digits, or in all those before its point."""
    return numeral(float(round(number) if abs(number) >= 1000 else f"{number:.4g}"))


def stored_number(label: float) -> float:
    """The shortest decimal that gives a label, which is kept as a float32."""
    return float(str(np.float32(label)))


def split_values(text: str, separator: str = "", known: Container[str] = ()) -> list[str]:
    """The values in ``red, blue``, or in ``['red', 'blue']`` as pandas saves a list.

    Where spaces part them, the keys of `known` values with a space stay whole.
    """
    if separator == " ":
        words, found = text.split(), []
        while words:
            size = next((k for k in (4, 3, 2) if key_of(" ".join(words[:k])) in known), 1)
            found.append(" ".join(words[:size]))
            del words[:size]
        return found
    if separator:
        return [part for piece in text.split(separator) if (part := piece.strip())]
    if is_list(text):
        text = re.sub(r"""['"] ['"]|['"]""", ",", text[1:-1])
    return [part for piece in SEPARATORS.split(text) if (part := piece.strip())]


def is_list(text: str) -> bool:
    """Whether a cell is a list as Python or JSON writes one."""
    return text.startswith("[") and text.endswith("]")


def only_item(text: str) -> str:
    """``cat`` for ``['cat']``. Any other text stays as it is."""
    return match[2] if (match := _ONE_ITEM.fullmatch(text)) else text


def spellings(counted: Iterable[tuple[str, int]]) -> dict[str, str]:
    """Each value's key and its commonest spelling, in an order that the rows' does not change."""
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, count in counted:
        variants[key_of(text)][text] += count
    if all(key.isdecimal() for key in variants):
        return {key: key for key in sorted(variants, key=lambda key: (len(key), key))}
    return {
        key: max((n, text.isascii(), text) for text, n in variants[key].items())[2]
        for key in sorted(variants)
    }


def same_cell(written: str, found: str) -> bool:
    """Whether `found` is the text that was `written`, as a spreadsheet may have saved it."""
    return _gist(written) == _gist(found) or _became_date(written, found)


def _gist(text: str) -> str:
    key = key_of(re.sub("[;|¦]", ",", text))
    if key in YES or key in NO or not key:
        return "yes" if key in YES else "no"
    number = number_of(key.removesuffix("%"))
    return key if math.isnan(number) else numeral(number / 100 if key.endswith("%") else number)


def _became_date(written: str, found: str) -> bool:
    """Whether `found` is a date of the two numbers in `written`, as ``04-Mar`` is of ``3/4``."""
    numbers, date = _DAY_AND_MONTH.fullmatch(written), _DATE.fullmatch(found)
    if not (numbers and date):
        return False
    parts = [part for part in date.groups() if part]
    digits = Counter(int(part) % 100 for part in parts if part.isdecimal())
    unmatched = Counter(int(number) % 100 for number in numbers.groups()) - digits
    if digits.total() == len(parts):
        return len(parts) == 3 and not unmatched
    # One number became the name of a month, in any language.
    return digits.total() == len(parts) - 1 and unmatched.total() <= 1
