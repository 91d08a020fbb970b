"""The fields of a document that its reader does not ask for."""

from collections.abc import Container, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element

from msgspec import inspect


def other_fields(document: Any, shape: Any, path: str = "") -> Iterator[str]:
    """The dotted names of the fields in a JSON `document` that the type `shape` lacks."""
    return _others([document], _type_of(shape), path)


def other_parts(elements: Iterable[Element], read: Container[str]) -> Iterator[str]:
    """The dotted names of some XML elements' attributes and children that are not `read`."""
    for element in elements:
        for name in chain(element.attrib, (child.tag for child in element)):
            if name not in read:
                yield f"{element.tag}.{name}"


@cache
def _type_of(shape: Any) -> inspect.Type:
    return inspect.type_info(shape)


def _others(values: list[Any], kind: inspect.Type, path: str) -> Iterator[str]:
    """`values` are all that the document has in one place, so each place is looked at once."""
    if not _holds_struct(kind):
        return
    mappings = [value for value in values if isinstance(value, dict)]
    match kind:
        case inspect.UnionType():
            for choice in kind.types:
                yield from _others(values, choice, path)
        case inspect.ListType():
            items = [item for value in values if isinstance(value, list) for item in value]
            yield from _others(items, kind.item_type, path)
        case inspect.DictType():
            items = [item for mapping in mappings for item in mapping.values()]
            yield from _others(items, kind.value_type, path)
        case inspect.StructType():
            types = {field.encode_name: field.type for field in kind.fields}
            for name in dict.fromkeys(chain.from_iterable(mappings)):
                if name not in types:
                    yield path + name
                elif _holds_struct(types[name]):
                    inner = [mapping.get(name) for mapping in mappings]
                    yield from _others(inner, types[name], f"{path}{name}.")


def _holds_struct(kind: inspect.Type) -> bool:
    match kind:
        case inspect.UnionType():
            return any(map(_holds_struct, kind.types))
        case inspect.ListType():
            return _holds_struct(kind.item_type)
        case inspect.DictType():
            return _holds_struct(kind.value_type)
    return isinstance(kind, inspect.StructType)
