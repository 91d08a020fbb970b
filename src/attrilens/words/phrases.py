"""What the teacher is told about an attribute or a class."""

import re

from attrilens.dataset.schema import Attribute


def plain(name: str) -> str:
    """A column's name as words: ``baseColour`` and ``base_colour`` give ``base colour``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("/", " or ")
    return " ".join(re.sub(r"[_=-]", " ", spaced).lower().split())


def phrases_of(attribute: Attribute, is_class: bool = False) -> list[list[str]]:
    """Some ways to say each of an attribute's columns. ``{}`` in its words stands for a value."""
    said = attribute.words or ("" if is_class else plain(attribute.name))
    if not attribute.kind.has_values:
        return [[said]]
    values = [plain(value) for value in attribute.values]
    if "{}" in said:
        return [[said.replace("{}", value)] for value in values]
    return [[value, f"{value} {said}"] if said else [value] for value in values]
