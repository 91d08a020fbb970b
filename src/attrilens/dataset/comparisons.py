"""Comparisons such as ``severity>=3`` and ``weight<2.5``, in queries and in descriptions."""

import math
import re
from dataclasses import dataclass

import numpy as np

from attrilens.dataset.kinds import sizes_of
from attrilens.dataset.schema import Attribute, Schema
from attrilens.dataset.texts import number_of
from attrilens.errors import InputError, listing

SIGNS = "<>≤≥"
_COMPARISON = re.compile(r"(?P<name>.+?)\s*(?P<sign><=|>=|[<>≤≥=])\s*(?P<bound>.+)")


@dataclass(frozen=True)
class Comparison:
    """That an `attribute`, with its `span` of ``Y``, is `low` or more and under `high`.

    For named values, `columns` are those that are.
    """

    attribute: Attribute
    span: slice
    low: float
    high: float
    columns: frozenset[int]


def comparison_in(text: str, schema: Schema) -> Comparison | None:
    """The comparison that a text is, if it is one. One that cannot be made is an `InputError`."""
    match = _COMPARISON.fullmatch(text.strip())
    if match is None or (part := schema.part(match["name"])) is None:
        return None
    (attribute, span), sign = part, match["sign"]
    if sign == "=" and not attribute.kind.numeric:
        return None
    sizes, bound = sizes_of(attribute.values), number_of(match["bound"])
    if attribute.kind.ordered and np.isnan(sizes).any():
        named = schema.get(f"{attribute.name}={match['bound']}")
        sizes, bound = attribute.sizes, math.nan if named is None else named - span.start
    comparable = attribute.kind.numeric or attribute.kind.exclusive
    if not comparable or np.isnan([*sizes, bound]).any():
        raise InputError(_why_not(attribute, match["bound"]))
    above = math.nextafter(bound, math.inf)
    low = {">": above, ">=": bound, "≥": bound, "=": bound}.get(sign, -math.inf)
    high = {"<": bound, "<=": above, "≤": above, "=": above}.get(sign, math.inf)
    columns = span.start + np.flatnonzero((low <= sizes) & (sizes < high))
    return Comparison(attribute, span, low, high, frozenset(columns.tolist()))


def _why_not(attribute: Attribute, bound: str) -> str:
    if attribute.kind.numeric:
        return f"{attribute.name!r} is compared with a number, not with {bound!r}."
    if attribute.kind.ordered:
        return f"{attribute.name!r} has no grade {bound!r}. It has: {listing(attribute.values)}."
    return f"{attribute.name!r} has no order. To compare its values, declare them as grades."
