"""Who is asked."""

from dataclasses import dataclass
from typing import TypedDict

from attrilens.dataset.record import Record
from attrilens.dataset.texts import clean, fold
from attrilens.errors import InputError

LONGEST_NAME = 64


class Who(TypedDict, total=False):
    """Who a call is from, where several share one `Labelling`: a name, and a tab's own text."""

    labeller: str
    session: str


@dataclass(frozen=True)
class Labeller:
    """A person's `name`, which may be empty, at one tab or Python object: the `session`.

    Their page is lent to the `holder`. That is the tab; or else the name, so that a script which
    starts again gets its page back.
    """

    name: str
    session: str
    holder: str

    @property
    def signature(self) -> Who:
        """The parts of an event that say whose it is."""
        return {"labeller": self.name, "session": self.session}


def known_as(record: Record, name: str) -> str:
    """A labeller's name as the record first spelled it, so that Ana and ana are one person."""
    if not isinstance(name, str) or len(name) > LONGEST_NAME:
        raise InputError(f"A labeller's name is a text of up to {LONGEST_NAME} characters.")
    name = clean(name)
    return record.labellers.get(fold(name), name)
