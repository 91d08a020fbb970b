"""What the user has decided about suspect labels, in a file beside the table."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from attrilens.errors import InputError
from attrilens.files import atomic, locked
from attrilens.images.picture import Box

Key = tuple[str, Box | None, str]
"""A label's place: its picture's name, its box, and its attribute."""


class Decision(msgspec.Struct, frozen=True):
    """That the `label` of an attribute should be `value`, which may be the same."""

    picture: str
    box: Box | None
    attribute: str
    label: str
    value: str


class Decisions:
    """The file is read for every call, so tabs and servers that share it see each other's."""

    def __init__(self, table: Path) -> None:
        self.path = table.resolve().with_name(f"{table.resolve().stem}.corrections.json")

    def read(self) -> dict[Key, Decision]:
        try:
            found = msgspec.json.decode(self.path.read_bytes(), type=list[Decision])
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.MsgspecError) as error:
            raise InputError(
                f"Cannot read the corrections in {self.path.name}: {error}."
            ) from error
        return {(each.picture, each.box, each.attribute): each for each in found}

    def change(self, changes: Mapping[Key, Decision | None]) -> None:
        """Set some decisions, and take back those that are None."""
        with locked(self.path):
            kept = (each for each in {**self.read(), **changes}.values() if each)
            lines = b",\n".join(map(msgspec.json.encode, kept))
            with atomic(self.path) as file:
                file.write(b"[\n" + lines + b"\n]\n")
