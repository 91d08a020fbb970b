"""The one record of who said what: the state that a log's events lead to."""

import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from attrilens.dataset.ballots import Ballots
from attrilens.dataset.box_history import BoxHistory
from attrilens.dataset.definition import Definition
from attrilens.dataset.events import Action, Draw, Event, Item, Proposal, Stratum
from attrilens.dataset.history import Cells, History
from attrilens.dataset.poll import Poll
from attrilens.dataset.texts import fold

NOT_DRAWN, CAME_WITH, DRAWN = range(3)
STRATA: dict[Stratum, int] = {"came with the table": CAME_WITH, "drawn at random": DRAWN}
# Without vowels, no spreadsheet takes a revision's id for a date or a number.
_LETTERS = "bcdfghjklmnpqrstvwxz"


@dataclass(frozen=True)
class AnsweredPage:
    """A page's own event `id`, and the `revision` that last answered, undid or redid it."""

    id: str
    attribute: int
    session: str
    labeller: str
    revision: int
    undone: bool
    order: tuple[int, ...]


class Record:
    """Revisions are numbered from 1, and revision 0 is the empty record.

    Attributes
    ----------
    definitions : each attribute as it is now, by id.
    histories, ballots : each attribute's annotations and votes, by id.
    labellers : the name of each, by its `fold`.
    items : every item there has been, by id.
    joined : the revision at which each item last got its row.
    digests : the content of the items' pictures or features, where that is known.
    picked : the items that the model listed to be labelled in a spreadsheet.
    pages : every page, in the order in which they were last answered, undone or redone.
    proposals : corrections that wait to be applied, each with its revision.
    boxes : the boxes that were drawn, picture by picture.
    sure : the accuracy that the user needs, or 0.
    redefined_at : the last revision that changed a definition.
    reshaped_at : the last revision that changed a definition or an item.
    unsaved : the events that were made here and are not in the log's file yet.
    """

    def __init__(self) -> None:
        self.definitions: dict[int, Definition] = {}
        self.histories: dict[int, History] = {}
        self.ballots: defaultdict[int, Ballots] = defaultdict(Ballots)
        self.labellers: dict[str, str] = {}
        self.items: list[Item] = []
        self.joined: list[int] = []
        self.digests: dict[int, str] = {}
        self.picked: set[int] = set()
        self.pages: dict[str, AnsweredPage] = {}
        self.proposals: list[tuple[int, Proposal]] = []
        self.boxes = BoxHistory()
        self.follows_folder = False
        self.sure = 0.0
        self.redefined_at = 0
        self.reshaped_at = 0
        self.unsaved: list[Event] = []
        self._ids = [""]
        self._revisions: dict[str, int] = {}
        self._edits_by_base: defaultdict[str, list[int]] = defaultdict(list)
        self._past_definitions: list[tuple[int, Definition]] = []
        self._former_items: defaultdict[int, list[tuple[int, Item]]] = defaultdict(list)
        self._items_by_key: dict[str, int] = {}
        self._draws: defaultdict[int, list[tuple[int, Draw]]] = defaultdict(list)
        self._standing: dict[int, Cells] = {}
        self._strata: dict[int, np.ndarray] = {}
        self._polls: dict[int, Poll] = {}

    @property
    def revision(self) -> int:
        return len(self._ids) - 1

    def id_of(self, revision: int) -> str:
        return self._ids[revision]

    def revision_of(self, id: str) -> int:
        """The number of the revision with an id; 0 if that is not one of this record's."""
        return self._revisions.get(id, 0)

    def add(self, action: Action, **parts: Any) -> Event:
        """Make an event of some `parts`, as `Event` names them, and apply it."""
        parts = {name: tuple(p) if isinstance(p, list) else p for name, p in parts.items()}
        parent = self._ids[-1]
        event = Event(id=self._new_id(), parent=parent, action=action, time=time.time(), **parts)
        self.apply(event)
        self.unsaved.append(event)
        return event

    def apply(self, event: Event) -> None:
        """Take the next event. One that does not follow from those before it is a ValueError."""
        if event.parent != self._ids[-1]:
            raise ValueError("it does not follow the line before it")
        self._ids.append(event.id)
        self._revisions[event.id] = revision = self.revision
        if event.base:
            self._edits_by_base[event.base].append(revision)
        self.boxes.take(event, revision, self.items)
        if event.definitions or event.items or event.follows_folder is not None:
            self._reshape(event)
        for group in *event.annotations, *event.earlier_votes, *event.votes:
            self._check(group.attribute, group.items)
            if len(group.places) != len(group.items) or not _within(group.places, group.answers):
                raise ValueError("its answers do not match its items")
        for group in event.annotations:
            self.histories[group.attribute].add(group, revision)
            self._standing.pop(group.attribute, None)
        for group in event.earlier_votes:
            self.ballots[group.attribute].add(group)
        for group in event.votes:
            self.ballots[group.attribute].add(group, revision)
        if event.labeller:
            self.labellers.setdefault(fold(event.labeller), event.labeller)
        for draw in event.draws:
            self._check(draw.attribute, draw.items)
            self._draws[draw.attribute].append((revision, draw))
            self._strata.pop(draw.attribute, None)
        if event.sure is not None:
            self.sure = event.sure
        self.digests.update(event.digests)
        self.picked.update(event.picked)
        self.proposals += [(revision, proposal) for proposal in event.proposals]
        if event.action in ("answer", "undo", "redo"):
            self._turn_page(event)

    def standing(self, attribute: int) -> Cells:
        """The annotation that stands for each item."""
        if attribute not in self._standing:
            self._standing[attribute] = self.histories[attribute].latest(len(self.items))
        return self._standing[attribute]

    def poll(self, attribute: int) -> Poll:
        """An attribute's votes as they are now."""
        definition, ballots = self.definitions[attribute], self.ballots[attribute]
        poll = self._polls.get(attribute)
        if poll is None or poll.definition is not definition or poll.edition != ballots.edition:
            poll = self._polls[attribute] = Poll(definition, ballots)
        return poll

    def strata(self, attribute: int) -> np.ndarray:
        """For an attribute, whether each item is `NOT_DRAWN`, `CAME_WITH` it or is `DRAWN`."""
        if attribute not in self._strata:
            strata = np.full(len(self.items), NOT_DRAWN, np.int8)
            for _, draw in self._draws[attribute]:
                strata[draw.items] = STRATA[draw.stratum]
            self._strata[attribute] = strata
        return self._strata[attribute]

    def draws_since(self, revision: int) -> Iterator[tuple[int, list[int]]]:
        """The revision and the items of each later draw."""
        for draws in self._draws.values():
            yield from ((at, draw.items) for at, draw in draws if at > revision)

    def validation_sample(self, attribute: int) -> np.ndarray:
        """The items whose answers may measure and calibrate a model."""
        return np.asarray(self.standing(attribute).eligible & (self.strata(attribute) > NOT_DRAWN))

    def edits_from(self, base: int) -> list[int]:
        """The revisions that took in a copy of the table that was loaded at `base`."""
        return self._edits_by_base.get(self._ids[base], [])

    def definitions_at(self, revision: int) -> dict[int, Definition]:
        return {each.id: each for at, each in self._past_definitions if at <= revision}

    def definitions_since(self, revision: int) -> Iterator[Definition]:
        """The states by which to look up a name that was used at `revision`, the likeliest first:
        those of that revision, and then the later ones from the newest back.
        """
        yield from self.definitions_at(revision).values()
        yield from (each for at, each in reversed(self._past_definitions) if at > revision)

    def find(self, name: str, revision: int | None = None) -> Definition | None:
        """The attribute that has a name now, or that was meant by it at `revision`."""
        states = self.definitions_since(self.revision if revision is None else revision)
        state = next((each for each in states if fold(each.name) == fold(name)), None)
        return state and self.definitions[state.id]

    def heir(self, definition: Definition) -> Definition:
        """The attribute itself, or the one that it has been merged into."""
        while definition.merged_into is not None:
            definition = self.definitions[definition.merged_into]
        return definition

    @property
    def asked(self) -> list[Definition]:
        """The attributes that have not been dropped, the class first."""
        asked = (each for each in self.definitions.values() if each.asked)
        return sorted(asked, key=lambda definition: definition.kind != "class")

    @property
    def class_definition(self) -> Definition | None:
        return next((each for each in self.definitions.values() if each.kind == "class"), None)

    def value_names(self, attribute: int, revision: int) -> dict[str, tuple[str, int]]:
        """Each name that an attribute's values have had since `revision`, by its `key_of`, with the
        id of the value that it means now.
        """
        current, names = self.definitions[attribute], dict[str, tuple[str, int]]()
        for state in self.definitions_since(revision):
            if state.id != attribute:
                continue
            for name, (key, value) in zip(state.values, state.ids_by_key.items(), strict=True):
                if (column := current.columns_by_id.get(value)) is not None:
                    names.setdefault(key, (name, current.value_ids[column]))
        return names

    def item_by_key(self, key: str) -> int | None:
        """The item that has, or last had, a key."""
        return self._items_by_key.get(key)

    def name_at(self, item: int, revision: int) -> str:
        """What an item was called at `revision`."""
        former = (state for until, state in self._former_items.get(item, ()) if until > revision)
        return next(former, self.items[item]).name

    def former_names(self) -> Iterator[tuple[int, str]]:
        for item, states in self._former_items.items():
            yield from ((item, state.name) for _, state in states)

    def copy_numbers(self, names: list[str], leaving: Container[int] = ()) -> list[int]:
        """For items that are about to take some names, the `Item.copy` that keeps keys apart.

        The items that are `leaving` give up their present names.
        """
        wanted, numbers = set(names), []
        highest: Counter[str] = Counter()
        for item in self.items:
            if item.name in wanted and item.id not in leaving:
                highest[item.name] = max(highest[item.name], item.copy)
        for name in names:
            highest[name] += 1
            numbers.append(highest[name])
        return numbers

    def _reshape(self, event: Event) -> None:
        self.reshaped_at = self.revision
        if event.follows_folder is not None:
            self.follows_folder = event.follows_folder
        for definition in event.definitions:
            self.redefined_at = self.revision
            self.definitions[definition.id] = definition
            self.histories.setdefault(definition.id, History())
            self._past_definitions.append((self.revision, definition))
        for item in event.items:
            self._put(item)
        if event.items:
            self._standing.clear()
            self._strata.clear()

    def _put(self, item: Item) -> None:
        if not 0 <= item.id <= len(self.items):
            raise ValueError("it skips an item")
        self._items_by_key[item.key] = item.id
        if item.id == len(self.items):
            self.items.append(item)
            self.joined.append(self.revision)
            return
        earlier, self.items[item.id] = self.items[item.id], item
        if earlier.name != item.name:
            self._former_items[item.id].append((self.revision, earlier))
        if item.listed and not earlier.listed:
            self.joined[item.id] = self.revision

    def _turn_page(self, event: Event) -> None:
        id, now = event.page or event.id, self.revision
        if first := self.pages.pop(id, None):
            attribute = first.attribute
        elif event.action == "answer" and (groups := event.annotations + event.votes):
            attribute = groups[0].attribute
        else:
            raise ValueError("it is about a page that is not there")
        undone, order = event.action == "undo", first.order if first else event.order
        self.pages[id] = AnsweredPage(
            id, attribute, event.session, event.labeller, now, undone, order
        )

    def _check(self, attribute: int, items: list[int]) -> None:
        if attribute not in self.definitions or not _within(items, self.items):
            raise ValueError("it is about an attribute or an item that is not there")

    def _new_id(self) -> str:
        while True:
            rest = (secrets.choice(_LETTERS + "0123456789") for _ in range(6))
            if (id := secrets.choice(_LETTERS) + "".join(rest)) not in self._revisions:
                return id


def _within(places: list[int], listed: list[Any]) -> bool:
    return not places or (min(places) >= 0 and max(places) < len(listed))
