"""Whatever is done to a table and its folder, in any order, it holds what a plain dict does."""

import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress, count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import attrilens
from attrilens.core.progress import silent
from attrilens.io.tables.labels import read_dataset
from attrilens.labelling.trainer import TooEarlyError
from attrilens.sync.current import open_current
from attrilens.sync.log_file import Log
from attrilens.sync.synced_table import SyncedTable
from attrilens.sync.view import Sources

SCHEMA = {
    "top": "yes/no",
    "left": "yes/no",
    "colour": ["red", "green", "blue"],
    "trim": {"values": ["lace", "fur"], "several": True},
    "class": ["ape", "bat"],
}
KINDS = {"top": "flag", "left": "flag", "colour": "choice", "trim": "tags", "class": "class"}
PICTURES, SPARE = 60, 30
dice = st.integers(0, 2**16).map(np.random.default_rng)


@dataclass(eq=False)
class Value:
    name: str
    merged_into: Value | None = None

    def now(self):
        return self.merged_into.now() if self.merged_into else self


@dataclass(eq=False)
class Attribute:
    name: str
    kind: str
    values: list
    asked: bool = True
    merged: bool = False


@dataclass(frozen=True, eq=False)
class Said:
    """One person's answer: a bool, a set of values, or None. `offered` were the tags to give."""

    value: object
    offered: tuple = ()
    how: str = "typed"

    def plain(self):
        if isinstance(self.value, frozenset):
            return frozenset(value.now().name for value in self.value)
        return self.value


@dataclass
class AnsweredPage:
    id: str
    window: object
    attribute: Attribute
    swaps: dict  # by cell: what stands while the page is as it is, and what stood before
    undone: bool = False


@dataclass
class Spreadsheet:
    """A copy of the table that was loaded at some time, and the names and answers of that time."""

    frame: pd.DataFrame
    names: dict
    values: dict
    answers: dict
    edits: dict = field(default_factory=dict)


class Killed(BaseException):
    pass


def picture_of(name):
    return re.search(r"\d{3}(?=\.png)", name)[0]


def one_of(rng, options):
    options = list(options)
    return options[rng.integers(len(options))] if options else None


class Labellers(RuleBasedStateMachine):
    """Two windows, each with its own reading of the files, and two spreadsheets."""

    def __init__(self, album):
        super().__init__()
        self.album, self.scratch = album, tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.path, self.images = self.folder / "labels.csv", self.folder / "images"
        self.images.mkdir()
        self.files, self.spare = {}, [f"{i:03}" for i in range(PICTURES + SPARE)]
        self.copy_pictures(PICTURES)
        self.numbers, self.pages, self.sheets, self.answers = count(), [], [], {}
        self.attributes = [
            Attribute(name, kind, [Value(v) for v in self.values_in(SCHEMA[name])])
            for name, kind in KINDS.items()
        ]
        self.windows = [self.open(SCHEMA), self.open()]
        self.in_hand = []

    def teardown(self):
        self.scratch.cleanup()

    @staticmethod
    def values_in(entry):
        return entry["values"] if isinstance(entry, dict) else [] if entry == "yes/no" else entry

    def open(self, schema=None):
        backbone = str(self.album / "pixels.onnx")
        return attrilens.label(
            self.path, self.images, schema=schema, backbone=backbone, progress=silent
        )

    def copy_pictures(self, number):
        for picture in self.spare[:number]:
            source = self.album / "images" / f"{picture}.png"
            self.files[picture] = Path(shutil.copy(source, self.images))
        del self.spare[:number]

    def asked(self, *kinds):
        return [a for a in self.attributes if a.asked and (not kinds or a.kind in kinds)]

    def new_name(self):
        return f"name {next(self.numbers)}"

    @staticmethod
    def any_value(rng, kind, values):
        if rng.random() < 0.05:
            return None
        if kind == "flag":
            return bool(rng.random() < 0.5)
        if kind == "tags":
            return frozenset(value for value in values if rng.random() < 0.5)
        return frozenset([one_of(rng, values)])

    # Pages

    def take_page(self, rng):
        window = one_of(rng, self.windows)
        attribute = one_of(rng, self.asked())
        if attribute is None or not (page := window.ask(attribute.name, size=12)):
            return None
        names = {value: value.name for value in attribute.values}
        values = [self.any_value(rng, attribute.kind, attribute.values) for _ in page.keys]
        return window, page, attribute, names, values, dict(self.answers)

    def send_page(self, window, page, attribute, names, values, earlier, dying=False):
        def spelled(value):
            if not isinstance(value, frozenset):
                return value
            texts = [names[each] for each in value]
            return texts if attribute.kind == "tags" else texts[0]

        swaps, how = {}, "random" if page.random else "picked"
        for key, value in zip(page.keys, values, strict=True):
            before = self.answers.get(cell := (picture_of(key), attribute))
            # An answer that only lacks a new tag is asked for again.
            if before is None or (before is earlier.get(cell) and self.lacks_tags(cell)):
                swaps[cell] = Said(value, tuple(names), how), before
        # The other answers would be votes, which test_voting.py has its own model of.
        sent = [(picture_of(key), attribute) in swaps for key in page.keys]
        keys, guesses, values = (list(compress(c, sent)) for c in (page.keys, page.guesses, values))
        page = replace(page, keys=keys, guesses=guesses)
        self.answers.update({cell: said for cell, (said, _) in swaps.items()})
        if dying:
            with patch.object(SyncedTable, "_store", side_effect=Killed), suppress(Killed):
                window.answer(page, [spelled(value) for value in values])
        elif id := window.answer(page, [spelled(value) for value in values]):
            self.pages.append(AnsweredPage(id, window, attribute, swaps))

    def lacks_tags(self, cell):
        said, attribute = self.answers[cell], cell[1]
        given = {value.now() for value in said.value or ()} if attribute.kind == "tags" else set()
        unknown = set(attribute.values) - set(said.offered) - given
        return attribute.kind == "tags" and said.value is not None and bool(unknown)

    @rule(rng=dice, pages=st.integers(1, 4))
    def answer(self, rng, pages):
        for _ in range(pages):
            if taken := self.take_page(rng):
                self.send_page(*taken)

    @rule(rng=dice)
    def begin_a_page(self, rng):
        if taken := self.take_page(rng):
            self.in_hand.append(taken)

    @precondition(lambda self: self.in_hand)
    @rule()
    def finish_a_page(self):
        taken = self.in_hand.pop()
        if taken[2].asked:
            self.send_page(*taken)

    @precondition(lambda self: self.pages)
    @rule(rng=dice, undone=st.booleans(), times=st.integers(1, 3))
    def undo_or_redo(self, rng, undone, times):
        for _ in range(times):
            pages = [page for page in self.pages if page.undone == undone and page.attribute.asked]
            if (page := one_of(rng, pages[-2:])) is None:
                return
            swaps = {c: pair for c, pair in page.swaps.items() if self.answers.get(c) is pair[0]}
            window = one_of(rng, self.windows)
            shown = (window.redo if undone else window.undo)(page.id)
            assert (
                {picture_of(key) for key in shown.keys} == {c[0] for c in swaps}
                if swaps
                else not shown
            )
            if swaps:
                page.swaps, page.undone = {c: pair[::-1] for c, pair in swaps.items()}, not undone
                self.answers |= {cell: before for cell, (_, before) in swaps.items()}
                self.answers = {cell: said for cell, said in self.answers.items() if said}

    # The model

    @precondition(lambda self: len(self.answers) > 20)
    @rule(rng=dice)
    def fill(self, rng):
        with suppress(TooEarlyError):
            one_of(rng, self.windows).fill()

    @precondition(lambda self: len(self.answers) > 20)
    @rule(rng=dice)
    def correct(self, rng):
        try:
            model = one_of(rng, self.windows).model()
        except TooEarlyError:
            return
        review = attrilens.review(model, self.path, self.images, progress=silent)
        whole = {attribute.name: attribute for attribute in self.asked("flag", "choice", "class")}
        suspects = review.suspects().query("attribute in @whole")[:3]
        review.decide(suspects.suggestion)
        assert review.apply() == len(suspects)
        for image, name, text in suspects[["image", "attribute", "suggestion"]].to_numpy():
            cell = picture_of(image), whole[name]
            values = frozenset(value for value in whole[name].values if value.name == text)
            self.answers[cell] = replace(self.answers[cell], value=values or text == "yes")

    # Attributes and values

    @rule(rng=dice)
    def rename_attribute(self, rng):
        if attribute := one_of(rng, self.asked("flag", "choice", "tags")):
            one_of(rng, self.windows).rename(attribute.name, name := self.new_name())
            attribute.name = name

    @rule(rng=dice, merging=st.booleans())
    def rename_value(self, rng, merging):
        if attribute := one_of(rng, self.asked("choice", "tags", "class")):
            value, other = (one_of(rng, attribute.values) for _ in range(2))
            merging = merging and other is not value and len(attribute.values) > 2
            name = other.name if merging else self.new_name()
            one_of(rng, self.windows).rename(attribute.name, name, value=value.name)
            if merging:
                value.merged_into = other
                attribute.values.remove(value)
            else:
                value.name = name

    @rule(rng=dice)
    def delete_and_restore_value(self, rng):
        if attribute := one_of(rng, self.asked("choice", "tags", "class")):
            value = one_of(rng, attribute.values)
            one_of(rng, self.windows).delete_value(attribute.name, value.name)
            one_of(rng, self.windows).restore_value(attribute.name, value.name)

    @precondition(lambda self: len(self.asked("flag")) > 1)
    @rule(rng=dice)
    def merge_attributes(self, rng):
        source, target = (self.asked("flag")[i] for i in rng.permutation(2))
        one_of(rng, self.windows).rename(source.name, target.name)
        source.asked, source.merged = False, True
        for (picture, attribute), theirs in list(self.answers.items()):
            ours = self.answers.get((picture, target))
            rank = {None: 0, False: 1, True: 2}
            if attribute is source and (not ours or rank[theirs.value] > rank[ours.value]):
                how = "picked" if theirs.how == "picked" else "merged"
                self.answers[picture, target] = replace(theirs, how=how)

    @rule(rng=dice)
    def add_attribute(self, rng):
        self.attributes.append(attribute := Attribute(self.new_name(), "flag", []))
        one_of(rng, self.windows).add(attribute.name)

    @rule(rng=dice)
    def add_value_or_class(self, rng):
        if attribute := one_of(rng, self.asked("choice", "tags", "class")):
            attribute.values.append(value := Value(self.new_name()))
            entry = {"values": [value.name], "several": attribute.kind == "tags"}
            one_of(rng, self.windows).add(attribute.name, entry)

    @rule(rng=dice)
    def drop_or_take_up(self, rng):
        attribute = one_of(rng, [each for each in self.attributes if not each.merged])
        window = one_of(rng, self.windows)
        if attribute.asked:
            window.drop(attribute.name)
        else:
            entry = {
                "values": [v.name for v in attribute.values],
                "several": attribute.kind == "tags",
            }
            window.add(attribute.name, entry if attribute.values else "yes/no")
        attribute.asked = not attribute.asked

    # The folder

    @rule(rng=dice, change=st.sampled_from(["add", "move", "rename", "delete"]))
    def change_pictures(self, rng, change):
        if change == "add":
            return self.copy_pictures(6)
        for picture in rng.choice(list(self.files), 1 if change == "delete" else 8, replace=False):
            file = self.files.pop(picture)
            if change == "delete":
                return file.unlink()
            number = next(self.numbers)
            name = f"{number}/{file.name}" if change == "move" else f"{number} of {picture}.png"
            (self.images / name).parent.mkdir(exist_ok=True)
            self.files[picture] = file.rename(self.images / name)
        return None

    # Spreadsheets

    @precondition(lambda self: len(self.sheets) < 2)
    @rule()
    def load(self):
        frame = pd.read_csv(self.path, dtype=str, keep_default_na=False)
        names = {attribute: attribute.name for attribute in self.asked()}
        values = {each: {value: value.name for value in each.values} for each in names}
        self.sheets.append(Spreadsheet(frame, names, values, dict(self.answers)))

    @precondition(lambda self: self.sheets)
    @rule(rng=dice, edits=st.integers(0, 2), sorting=st.booleans())
    def edit_and_save(self, rng, edits, sorting):
        sheet = self.sheets.pop(rng.integers(len(self.sheets)))
        for row in rng.choice(len(sheet.frame), edits if sheet.names else 0, replace=False):
            self.type_in(rng, sheet, row)
        frame = sheet.frame.iloc[rng.permutation(len(sheet.frame))] if sorting else sheet.frame
        frame.to_csv(self.path, index=False)

    @rule(rng=dice, sorting=st.booleans())
    def edit_at_once(self, rng, sorting):
        waiting, self.sheets = self.sheets, []
        self.load()
        self.edit_and_save(rng, 2, sorting)
        self.sheets = waiting

    def type_in(self, rng, sheet, row):
        attribute = one_of(rng, sheet.names)
        column, names = sheet.names[attribute], sheet.values[attribute]
        cell = picture_of(sheet.frame.image[row]), attribute
        if rng.random() < 0.2:
            if cell in sheet.answers:
                sheet.frame.loc[row, column] = ""
                if self.answers.get(cell) is sheet.answers[cell]:  # Nobody clears an unseen answer.
                    del self.answers[cell]
            return
        value = self.any_value(rng, attribute.kind, names)
        if isinstance(value, frozenset):
            text = ", ".join(name for each, name in names.items() if each in value) or "none"
        else:
            text = {True: "yes", False: "no", None: "?"}[value]
        # Other texts may mean the same answer here, so only an open cell is sure to change.
        ambiguous = attribute.kind == "tags" or any(value.merged_into for value in names)
        if ambiguous and (sheet.frame.loc[row, column] or cell in self.answers):
            return
        if text == sheet.frame.loc[row, column]:
            return
        sheet.frame.loc[row, column] = text
        before, said = self.answers.get(cell), Said(value, tuple(names))
        if before is None or before.plain() != said.plain():
            self.answers[cell] = replace(said, how=before.how if before else "typed")

    # Kills and restarts

    @rule(rng=dice, kill=st.sampled_from(["", "before the table", "within the log"]))
    def restart(self, rng, kill):
        if kill == "before the table" and (taken := self.take_page(rng)):
            self.send_page(*taken, dying=True)
        elif kill == "within the log":
            with Log(self.path).path.open("ab") as file:
                file.write(b'{"id":"b000000","parent":"')
        place = rng.integers(2)
        self.in_hand = [taken for taken in self.in_hand if taken[0] is not self.windows[place]]
        self.windows[place] = self.open()

    # What must hold

    @invariant()
    def everything_shows_the_peoples_answers_and_no_others(self):
        expected = {
            (picture, attribute.name): said
            for (picture, attribute), said in self.answers.items()
            if attribute.asked
        }
        plain = {cell: said.plain() for cell, said in expected.items()}
        # Training comes first, since it must see the answers before any window has merged them.
        trained_on = open_current(self.path, Sources(self.images), silent).dataset()
        assert self.answers_in(trained_on)[0] == plain

        for window in self.windows:
            listed, sampled = {}, set()
            for row in window.answers().itertuples():
                value = [row.value] if isinstance(row.value, str) else row.value
                cell = picture_of(row.image), row.attribute
                listed[cell] = frozenset(value) if isinstance(value, list) else value
                sampled |= {cell} if row.validation else set()
            assert listed == plain
            assert not {cell for cell in sampled if expected[cell].how == "picked"}
            assert {cell for cell, said in expected.items() if said.how == "random"} <= sampled

        # The table and its schema, without the log.
        assert self.answers_in(read_dataset(self.path, images=self.images)) == (plain, sampled)

    def answers_in(self, dataset):
        columns = [*zip(dataset.schema.attributes, dataset.schema.spans, strict=True)]
        values = {
            attribute.name: attribute.decode(dataset.Y[:, span]) for attribute, span in columns
        }
        values["class"] = [dataset.class_names[y] if y >= 0 else None for y in dataset.y]
        answers, sampled = {}, set()
        for row, place in zip(*np.nonzero(dataset.answered), strict=True):
            name = list(values)[place]
            value = [values[name][row]] if isinstance(values[name][row], str) else values[name][row]
            cell = picture_of(dataset.carried.image.iloc[row]), name
            answers[cell] = frozenset(value) if isinstance(value, list) else value
            sampled |= {cell} if dataset.validation[row, place] else set()
        return answers, sampled


def test_no_order_of_steps_loses_fakes_or_missamples_an_answer(album):
    # Shrinking a failure would take hours. The steps that led to it are printed as they are.
    options = settings(
        max_examples=6,
        stateful_step_count=30,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Labellers(album), settings=options)
