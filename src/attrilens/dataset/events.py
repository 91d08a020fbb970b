"""The facts that a table's log is made of. The log only ever grows, by one `Event` at a time.

These types are written to users' files as they stand, so a field that is added needs a default.
"""

from typing import Literal

from msgspec import Struct

from attrilens.dataset.definition import Answer, Definition

Source = Literal["person", "model", "import"]
Asked = Literal[
    "random", "picked", "chosen", "repeated", "typed", "corrected", "checked", "settled",
    "not asked",
]  # fmt: skip
"""How an answer came about.

``random``, ``picked`` and ``chosen`` are pages: drawn at random, picked by the model, or chosen by
the user. ``repeated`` is a page's answer to a cell that had one, unseen. ``typed`` is an edit of
the table, ``corrected`` a change to an answer that was shown, ``checked`` a model's answer that was
accepted, and ``settled`` the last word on a disagreement. Imports and a model's own answers are
``not asked``.
"""
ON_PAGES: set[Asked] = {"random", "picked", "chosen", "repeated"}
Stratum = Literal["came with the table", "drawn at random"]
Action = Literal[
    "answer", "undo", "redo", "edit", "reshape", "draw", "follow", "propose", "upgrade", "box",
    "aim",
]  # fmt: skip


class Provenance(Struct, frozen=True, omit_defaults=True):
    """Who gave an answer, when and how.

    Attributes
    ----------
    time : seconds since 1970. It also tells one page's answers from another's.
    guess_kept : whether a guess was shown and the answer equals it.
    eligible : whether the answer joins the validation sample if its item is drawn. A model's pick
        does not, being a hard case; nor does an accepted guess, which would flatter the model.
    """

    source: Source
    asked: Asked
    time: float
    labeller: str = ""
    guess_shown: bool = False
    eligible: bool = False
    guess_kept: bool = False


class Annotations(Struct, frozen=True):
    """One attribute's answers for some `items`, each given by its place among the `answers`.

    An answer of None takes the item's earlier answer away.
    """

    attribute: int
    provenance: Provenance
    answers: list[Answer | None]
    items: list[int]
    places: list[int]


class Draw(Struct, frozen=True):
    """Items whose eligible answers for an attribute are in the validation sample from now on."""

    attribute: int
    stratum: Stratum
    items: list[int]


class Item(Struct, frozen=True, array_like=True, gc=False):
    """One row of the table: a picture, or an object in one.

    Attributes
    ----------
    id : its place among the items, which never changes.
    name : its picture's name and box; failing those, its id cells.
    copy : it counts the items of one name, from 1.
    cells : its image, box and id cells by column, from which its row can be written again.
    batch : the items that joined together share one, numbered from 1.
    rank : its place in the random order.
    listed : False once the user has deleted its row.
    empty : for a whole picture, whether it is known to have no objects.
    found : whether a model found its box, which nobody has checked yet.
    """

    id: int
    name: str
    copy: int
    cells: dict[str, str]
    batch: int
    rank: int
    listed: bool = True
    empty: bool = False
    found: bool = False

    @property
    def key(self) -> str:
        """What pages call it."""
        return self.name if self.copy == 1 else f"{self.name} #{self.copy}"


class Boxing(Struct, frozen=True, omit_defaults=True):
    """How a picture's boxes came about.

    Attributes
    ----------
    random : whether the picture was drawn at random.
    objects : how many it has now.
    proposed : how many boxes a model proposed; None if no model had a say.
    right : how many of those match an object in place and class.
    """

    random: bool = False
    objects: int = 0
    proposed: int | None = None
    right: int = 0


class Proposal(Struct, frozen=True, omit_defaults=True):
    """That an item's `label` should be `value`, which may be the same. None withdraws that.

    `attribute` is a choice, a yes/no, or one tag as ``name=value``. All names are those of the day.
    """

    item: str
    attribute: str
    label: str
    value: str | None


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One change, whole. Its `id` names the revision that it leads to.

    Attributes
    ----------
    parent : the id of the event before it.
    session : for a page, the browser tab or Python object that answered it.
    page : for an undo or a redo, the id of the page's own event.
    order : for a page, its items as they were shown.
    base : for an edit of the table, the revision that the edited copy was loaded from.
    definitions, items : those that are new or changed.
    annotations : the answers that stand in the table from now on.
    votes : answers to cells that have another. None withdraws the vote with that provenance.
    earlier_votes : the answers that such cells had, which are votes too for as long as those are.
    digests : the content of some items' pictures, or of their features.
    picked : items that the model listed to be labelled in a spreadsheet.
    follows_folder : whether new pictures in the folder get rows from now on.
    boxing : how a picture's boxes came about.
    sure : the accuracy that the user needs from now on; 0 for none.
    """

    id: str
    parent: str = ""
    action: Action
    time: float
    labeller: str = ""
    session: str = ""
    page: str = ""
    order: tuple[int, ...] = ()
    base: str = ""
    definitions: tuple[Definition, ...] = ()
    items: tuple[Item, ...] = ()
    digests: tuple[tuple[int, str], ...] = ()
    annotations: tuple[Annotations, ...] = ()
    votes: tuple[Annotations, ...] = ()
    earlier_votes: tuple[Annotations, ...] = ()
    draws: tuple[Draw, ...] = ()
    picked: tuple[int, ...] = ()
    proposals: tuple[Proposal, ...] = ()
    follows_folder: bool | None = None
    boxing: Boxing | None = None
    sure: float | None = None
