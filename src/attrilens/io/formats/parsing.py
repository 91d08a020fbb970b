"""Reading other tools' files, and telling a malformed one from a fault of our own.

A reader checks a document's shape, with msgspec or the functions here, before it relies on it.
"""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import msgspec

from attrilens.errors import InputError
from attrilens.io.tables.table import refuse_over

Id = int | float | str
MAX_BYTES = 2**29
"""A parsed document takes several times its file's size."""


class MalformedError(Exception):
    """A document is not what its format says. The text completes "cannot be read: ..."."""


@contextmanager
def expecting(name: str, layout: str) -> Iterator[None]:
    """Turn what is wrong with the file `name` into an `InputError`. Other errors pass."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or name}: {error.strerror}.") from error
    except (MalformedError, msgspec.ValidationError, UnicodeError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise InputError(
            f"{name} looks like {layout}, but cannot be read: {cause[:200]}."
        ) from error


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    refuse_over(path.name, path.stat().st_size, limit, "bytes")
    return path.read_bytes()


def parse_json(path: Path) -> Any:
    """A JSON document, or the list of those in a JSON Lines file."""
    content = read_bytes(path)
    text = content.decode(json.detect_encoding(content)).strip()
    try:
        document, end = json.JSONDecoder().raw_decode(text)
        if end < len(text):
            return [json.loads(line) for line in text.split("\n") if line.strip()]
    except ValueError as error:
        raise MalformedError(str(error)) from error
    return document


def parse_xml(path: Path) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    content = read_bytes(path)
    try:
        return ElementTree.fromstring(content)
    except DefusedXmlException as error:
        raise InputError(f"{path.name} defines XML entities, which are not expanded.") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path.name} is not whole XML: {error}. Export it again.") from error


def required(element: Element, name: str) -> str:
    """An element's attribute, or else its child's text."""
    text = element.get(name, element.findtext(name))
    if text is None:
        raise MalformedError(f"a <{element.tag}> lacks {name!r}")
    return text


def number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise MalformedError(f"{text!r} is not a number")
    return value
