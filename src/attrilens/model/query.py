"""Queries such as ``Furry and not "Furn. Leg"``, scored on attribute probabilities."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from attrilens.dataset.comparisons import SIGNS, comparison_in
from attrilens.dataset.schema import Schema
from attrilens.dataset.texts import NO, YES, fold
from attrilens.errors import InputError, listing

MAX_LENGTH = 4000
MAX_DEPTH = 50
_KEYWORDS = {
    "and": "and", "&": "and", "&&": "and", ",": "and", "or": "or", "|": "or", "||": "or",
    "not": "not", "!": "not", "~": "not", "(": "(", ")": ")", "=": "=", "==": "=", "!=": "!=",
}  # fmt: skip
_TOKEN = re.compile(
    r"""(?P<quoted>"(?:[^"]|"")*"|'(?:[^']|'')*'|[“„][^“”]*[”“])|(?P<open>["'“„])"""
    r"""|[!=]=|&&|\|\||[()=&|,!~]|(?:[^\s()=&|,"!]|!(?!=))+"""
)


@dataclass(frozen=True)
class Term:
    """That one of `columns` is true. They are values of one choice, or a single column."""

    variable: int
    columns: frozenset[int]
    negated: bool = False


@dataclass(frozen=True)
class Range:
    """That the number in the column `variable` is `low` or more, and under `high`."""

    variable: int
    low: float
    high: float
    negated: bool = False


@dataclass(frozen=True)
class Every:
    """That all of `parts` hold. ``a or b`` is kept as ``not (not a and not b)``."""

    parts: tuple[Term | Range | Every, ...]
    negated: bool = False


Node = Term | Range | Every
ChanceFrom = Callable[[np.ndarray, int, float], np.ndarray]
"""The probability (n,) that the number in a column of the rows is some bound or more."""


def _reaches(numbers: np.ndarray, column: int, bound: float) -> np.ndarray:
    return np.asarray(1.0 * (numbers[:, column] >= bound))


@dataclass(frozen=True)
class Query:
    """A parsed query, and the `columns` of ``Y`` that it names, in order."""

    root: Node
    columns: tuple[int, ...]

    def score(self, probabilities: np.ndarray, chance_from: ChanceFrom = _reaches) -> np.ndarray:
        """The probability, of shape (n,), that each row of `probabilities` (n, m) fits.

        Attributes count as independent, while the values of one choice exclude each other.
        Without `chance_from`, the numbers' columns hold the numbers themselves.
        """
        return _score(self.root, np.asarray(probabilities), chance_from)


def parse_query(text: str, schema: Schema) -> Query:
    """Parse attribute names and ``name=value`` joined by ``and``, ``or``, ``not`` and brackets.

    Grades and numbers can be compared, as in ``severity>=3``.

    Examples
    --------
    >>> from attrilens.dataset.schema import Attribute
    >>> query = parse_query("furry and not horn", Schema((Attribute("Furry"), Attribute("Horn"))))
    >>> query.score(np.array([[0.5, 0.25]]))
    array([0.375])
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"The query has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    parser = _Parser(text, schema)
    root = parser.either(0)
    if parser.next.kind == ")":
        raise parser.error("This bracket was never opened.")
    parser.expect("end", "Expected 'and' or 'or' here.")
    return Query(root, tuple(parser.named))


def _score(node: Node, probabilities: np.ndarray, chance_from: ChanceFrom) -> np.ndarray:
    dtype = np.result_type(probabilities.dtype, np.float32)
    if isinstance(node, Term):
        score = np.zeros(len(probabilities), dtype)
        score[np.isnan(probabilities[:, node.variable])] = np.nan
        for column in sorted(node.columns):
            score += probabilities[:, column]
        np.minimum(score, 1, out=score)
    elif isinstance(node, Range):
        low, high = (chance_from(probabilities, node.variable, x) for x in (node.low, node.high))
        score = np.maximum(low - high, 0)
    else:
        score = np.ones(len(probabilities), dtype)
        for part in node.parts:
            score *= _score(part, probabilities, chance_from)
    return 1 - score if node.negated else score


def _not(node: Node) -> Node:
    if isinstance(node, Range) and not node.negated and node.low == -math.inf:
        return Range(node.variable, node.high, math.inf)
    if isinstance(node, Range) and not node.negated and node.high == math.inf:
        return Range(node.variable, -math.inf, node.low)
    return replace(node, negated=not node.negated)


def _every(nodes: list[Node]) -> Node:
    """Join nodes by ``and``, working out exactly the terms that concern one attribute."""
    terms: defaultdict[int, list[Term]] = defaultdict(list)
    ranges: dict[int, Range] = {}
    parts: list[Node] = []
    for node in nodes:
        for part in node.parts if isinstance(node, Every) and not node.negated else [node]:
            if isinstance(part, Term):
                terms[part.variable].append(part)
            elif isinstance(part, Range) and not part.negated:
                other = ranges.get(part.variable, part)
                low, high = max(part.low, other.low), min(part.high, other.high)
                ranges[part.variable] = Range(part.variable, low, high)
            elif part not in parts:
                parts.append(part)
    parts += ranges.values()
    for variable, same in terms.items():
        barred = frozenset().union(*(term.columns for term in same if term.negated))
        if wanted := [term.columns for term in same if not term.negated]:
            parts.append(Term(variable, frozenset.intersection(*wanted) - barred))
        else:
            parts.append(Term(variable, barred, negated=True))
    return parts[0] if len(parts) == 1 else Every(tuple(parts))


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    start: int
    stop: int


class _Parser:
    """Recursive descent, in which ``not`` binds tightest and ``or`` loosest."""

    def __init__(self, text: str, schema: Schema) -> None:
        self.text, self.schema, self.at = text, schema, 0
        self.named: dict[int, None] = {}
        self.variables = {j: s.start for s in schema.choices for j in range(s.start, s.stop)}
        self.reach = 2 * max(map(len, schema.columns), default=0) + 40
        self.values = defaultdict(list)
        for attribute, span in zip(schema.attributes, schema.spans, strict=True):
            for j, value in enumerate(attribute.values, span.start):
                self.values[fold(value)].append(j)
        self.tokens = [self._token(match) for match in _TOKEN.finditer(text)]
        self.tokens.append(_Token("end", "", len(text.rstrip()), len(text)))

    def _token(self, match: re.Match[str]) -> _Token:
        text = match.group()
        if match["open"]:
            raise self.error("This quote is never closed.", match.start())
        if match["quoted"]:
            return _Token("name", text[1:-1].replace(2 * text[0], text[0]), *match.span())
        return _Token(_KEYWORDS.get(text.lower(), "name"), text, *match.span())

    @property
    def next(self) -> _Token:
        return self.tokens[self.at]

    def error(self, message: str, place: int | None = None) -> InputError:
        """`message`, over the query with a caret at `place` or at the next token."""
        place = self.next.start if place is None else place
        start = max(0, place - 60)
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : place + 40])
        return InputError(f"{message}\n  {shown}\n  {' ' * (place - start)}^")

    def accept(self, kind: str) -> bool:
        found = self.next.kind == kind
        self.at += found
        return found

    def expect(self, kind: str, message: str, place: int | None = None) -> None:
        if not self.accept(kind):
            raise self.error(message, place)

    def either(self, depth: int) -> Node:
        nodes = [self.both(depth)]
        while self.accept("or"):
            nodes.append(self.both(depth))
        return _not(_every([_not(node) for node in nodes]))

    def both(self, depth: int) -> Node:
        nodes = [self.operand(depth)]
        while self.accept("and"):
            nodes.append(self.operand(depth))
        return _every(nodes)

    def operand(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self.error(f"The query nests deeper than the limit of {MAX_DEPTH}.")
        start = self.next.start
        readings = self.readings(self.at)
        if len(readings) > 1 or (
            readings and self.next.kind == "not" and self.readings(self.at + 1)
        ):
            name = self.text[start : self.tokens[readings[-1][0] - 1].stop]
            raise self.error(f"{name!r} could be one name or several. Put names in quotes.")
        if readings:
            self.at, term = readings[0]
            self.named |= dict.fromkeys(
                sorted(term.columns) if isinstance(term, Term) else [term.variable]
            )
            return term
        if self.accept("not"):
            return _not(self.operand(depth + 1))
        if self.accept("("):
            node = self.either(depth + 1)
            if self.next.kind == "end":
                raise self.error("This bracket is never closed.", start)
            self.expect(")", "Expected 'and', 'or' or ')' here.")
            return node
        raise self.unknown_name()

    def readings(self, first: int) -> list[tuple[int, Term | Range]]:
        """Each run of tokens from `first` that is a term, by its end.

        A run may cross keywords and brackets, which unquoted names such as ``Salt and pepper`` do.
        """
        found = []
        for stop in range(first + 1, len(self.tokens)):
            if self.tokens[stop - 1].stop - self.tokens[first].start > self.reach:
                break
            run = self.tokens[first:stop]
            lone_keyword = len(run) == 1 and run[0].kind != "name"
            ends = self.tokens[stop].kind in ("and", "or", ")", "end")
            if ends and not lone_keyword and (meaning := self.meaning(run)):
                found.append((stop, meaning))
            if self.is_quoted(run[-1]) and not self.is_sign(self.tokens[stop], 0):
                break
        return found

    def is_quoted(self, token: _Token) -> bool:
        return token.stop - token.start > len(token.text)

    def is_sign(self, token: _Token, side: int) -> bool:
        """Whether a token is an equals sign, or has one of comparison at its `side`: 0 or -1."""
        return token.kind in ("=", "!=") or (
            not self.is_quoted(token) and token.text[side:][:1] in (*SIGNS,)
        )

    def spelled(self, run: list[_Token]) -> str:
        texts = ["=" if token.kind in ("=", "!=") else token.text for token in run]
        gaps = [" " * (a.stop < b.start) for a, b in pairwise(run)]
        return "".join(gap + text for gap, text in zip(["", *gaps], texts, strict=True))

    def meaning(self, run: list[_Token]) -> Term | Range | None:
        if any(self.is_quoted(b) and not self.is_sign(a, -1) for a, b in pairwise(run)):
            return None
        name, unequal = self.spelled(run), any(token.kind == "!=" for token in run)
        if (column := self.yes_or_no(name)) is not None:
            return self.term(column, unequal)
        flag, _, answer = name.rpartition("=")
        if fold(answer) in YES | NO and (column := self.yes_or_no(flag)) is not None:
            return self.term(column, unequal != (fold(answer) in NO))
        if len(owners := self.values.get(fold(name), [])) == 1 and not self.schema.part(name):
            return self.term(owners[0], False)
        return self.comparison(name, unequal)

    def yes_or_no(self, name: str) -> int | None:
        """The column that a name is of, unless that is a number's."""
        return None if (column := self.schema.get(name)) in self.schema.numbers else column

    def term(self, column: int, negated: bool) -> Term:
        return Term(self.variables.get(column, column), frozenset([column]), negated)

    def comparison(self, text: str, unequal: bool) -> Term | Range | None:
        try:
            found = comparison_in(text, self.schema)
        except InputError:  # It may be the start of a longer name; else `unknown_name` says why.
            return None
        if found is None:
            return None
        if found.attribute.kind.numeric:
            return Range(found.span.start, found.low, found.high, unequal)
        return None if unequal else Term(found.span.start, found.columns)

    def unknown_name(self) -> InputError:
        """The error for the next tokens, which name no column."""
        stop = self.at
        while self.tokens[stop].kind in ("name", "=", "!="):
            stop += 1
        run = self.tokens[self.at : stop]
        if not run or run[0].kind != "name":
            return self.error("Expected an attribute's name here.")
        for k in range(len(run), 0, -1):
            after = self.tokens[self.at + k]
            whole = k == len(run) or self.readings(self.at + k)
            if whole and self.meaning(run[:k]):
                return self.error("Expected 'and' or 'or' here.", after.start)
        name = self.spelled(run)
        if len(owners := self.values.get(fold(name), [])) > 1:
            options = listing(repr(self.schema.columns[j]) for j in owners)
            return self.error(f"{name!r} is a value of several attributes. Write one of {options}.")
        try:
            comparison_in(name, self.schema)
            if (column := self.schema.get(name)) in self.schema.numbers:
                raise InputError(
                    f"{self.schema.columns[column]!r} is a number. Compare it, as in {name}>10."
                )
            self.schema.find(re.split(f"[{SIGNS}]", name)[0].removesuffix("="))
        except InputError as error:
            return self.error(str(error))
        return self.error("Expected a value here.", run[-1].stop)
