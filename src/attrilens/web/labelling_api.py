"""The routes of `attrilens label`. Each calls what a Python user would."""

from dataclasses import asdict
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query

from attrilens.errors import InputError
from attrilens.labelling.answer_list import value_of
from attrilens.labelling.pages import Page, current_names
from attrilens.web import labelling_messages as m
from attrilens.web import progress_api, team_api
from attrilens.web.api import PROBLEMS, Space
from attrilens.web.desk import Desk
from attrilens.web.teaching import Teaching
from attrilens.web.workspace import Workspace

MOST_HITS = 5000

router = APIRouter(prefix="/api/label", responses=PROBLEMS)
router.include_router(progress_api.router)
router.include_router(team_api.router)


@router.post("/page", summary="Get the page that will teach the model most")
def page(space: Space, desk: Desk, wanted: m.PageWanted) -> m.NextPage:
    """With a session, the pages that were undone come first."""
    work, hits = desk.work, _hits(space, wanted.query) if wanted.query else None
    with work.reading():
        reading = work.features.pending
        undone = work.undone(**wanted.who) if wanted.session and hits is None else []
        undone = [
            each
            for each in undone
            if wanted.attribute in (None, each.attribute) and not each.corrects
        ]
        if undone and work.features.are_ready(undone[0].rows):
            found: Page | None = undone[0]
            waiting = False
            work.hold(found, **wanted.who)
        else:
            rows = None if hits is None else work.features.rows_of(hits).tolist()
            found = work.ask(
                wanted.attribute, rows=rows, size=wanted.size, random=wanted.random, **wanted.who
            )
            waiting = reading and (found is None or len(found.rows) < wanted.size)
        shown = _shown(desk, None if waiting else found)
    space.current()
    return m.NextPage(page=shown, waiting=waiting, notes=desk.messages.take())


@router.post("/answers", summary="Write a page's answers to the table")
def answers(desk: Desk, given: m.PageAnswers) -> m.Written:
    """They are on the disk when this returns."""
    asked = Page(
        attribute=given.attribute,
        kind="",
        values=[],
        rows=[],
        guesses=[given.guesses.get(key) for key in given.values],
        random=given.random,
        keys=list(given.values),
        chosen=given.chosen or given.overwrite,
        undone=given.undone,
        corrects=given.corrects,
        revision=given.revision,
    )
    values = list(given.values.values())
    with desk.messages.kept_apart() as own_notes:
        id = desk.work.answer(asked, values, overwrite=given.overwrite, **given.who)
    desk.saver.changed()
    return m.Written(id=id, notes=[*own_notes, *desk.messages.take()])


@router.post("/undo", summary="Take back a page")
def undo(desk: Desk, undoing: m.Undoing) -> m.NextPage:
    """The page comes back with its answers as the guesses."""
    with desk.work.reading():
        desk.work.require_answered_ready()
        shown = _shown(desk, desk.work.undo(undoing.id, **undoing.who))
    desk.saver.changed()
    return m.NextPage(page=shown, notes=desk.messages.take())


@router.post("/redo", summary="Give the answers of a page that was taken back again")
def redo(desk: Desk, undoing: m.Undoing) -> m.Redone:
    page = desk.work.redo(undoing.id, **undoing.who)
    desk.saver.changed()
    attribute, keys = (page.attribute, page.keys) if page else (None, [])
    return m.Redone(attribute=attribute, keys=keys, notes=desk.messages.take())


@router.post("/names", summary="See what an earlier page's attribute and values are called now")
def names(desk: Desk, earlier: m.EarlierNames) -> m.CurrentNames | None:
    """Null if the attribute is no longer asked about."""
    with desk.work.reading():
        record = desk.work.synced.record
        if (found := current_names(record, earlier.attribute, earlier.revision)) is None:
            return None
        definition, renamed = found
        return m.CurrentNames(
            attribute=definition.name,
            kind=definition.kind,
            values=list(definition.values),
            renamed=renamed,
            revision=record.id_of(record.revision),
        )


@router.get("/row", summary="Get all of one picture's answers")
def row(desk: Desk, key: Annotated[m.Key, Query()]) -> m.RowAnswers:
    work, values = desk.work, {}
    with work.reading():
        if (rows := work.rows_by_key([key]))[0] < 0:
            raise InputError(f"That picture is no longer in {work.table.name}.")
        for definition in work.synced.record.asked:
            cells = work.synced.record.standing(definition.id)[work.synced.view.items[rows]]
            if cells.by_person[0]:
                values[definition.name] = value_of(definition, cells.listed()[0])
    return m.RowAnswers(values=values)


@router.post("/attributes", status_code=204, summary="Add an attribute, classes or values")
def add(desk: Desk, new: m.NewAttribute) -> None:
    entries = {
        "flag": "yes/no",
        "number": "number",
        "grades": {"grades": new.values},
        "tags": {"values": new.values, "several": True},
    }
    entry = entries.get(new.kind, new.values)
    desk.work.add("class" if new.kind == "class" else new.name, entry)
    desk.saver.changed()


@router.post("/rename", status_code=204, summary="Rename or merge an attribute or a value")
def rename(desk: Desk, renaming: m.Renaming) -> None:
    desk.work.rename(renaming.attribute, renaming.name, value=renaming.value)
    desk.saver.changed()


@router.post("/delete-value", status_code=204, summary="Delete a class or a named value")
def delete_value(desk: Desk, named: m.NamedValue) -> None:
    """Rows that had it as their one answer are asked again."""
    desk.work.delete_value(named.attribute, named.value)
    desk.saver.changed()


@router.post("/restore-value", status_code=204, summary="Restore a deleted value and its answers")
def restore_value(desk: Desk, named: m.NamedValue) -> None:
    desk.work.restore_value(named.attribute, named.value)
    desk.saver.changed()


@router.post("/drop", status_code=204, summary="Stop asking about an attribute")
def drop(desk: Desk, dropping: m.Dropping) -> None:
    """Its column stays in the table."""
    desk.work.drop(dropping.attribute)
    desk.saver.changed()


@router.post("/model", status_code=204, summary="Bring the model file up to date now")
def model(desk: Desk) -> None:
    desk.saver.save()
    if desk.saver.unsaved:
        raise InputError(desk.saver.unsaved)


@router.post("/fill", summary="Fill the table's open cells, marked as model-labelled")
def fill(desk: Desk) -> m.Filled:
    return m.Filled(cells=desk.work.fill(), notes=desk.messages.take())


def _shown(desk: Teaching, found: Page | None) -> m.Page | None:
    if found is None:
        return None
    tiles = [
        {"key": key, "guess": guess, **desk.tile(at)}
        for key, at, guess in zip(found.keys, found.rows, found.guesses, strict=True)
    ]
    for tile, likeliest in zip(tiles, found.likeliest, strict=False):
        tile["likeliest"] = likeliest
    return m.Page.model_validate(asdict(found) | {"pictures": tiles})


def _hits(space: Workspace, query: str) -> np.ndarray:
    """The slots that fit a query, the best first."""
    loaded = space.current()
    collection = loaded.gallery.scored(loaded.model).collection
    return np.asarray(collection.carried.index[collection.search(query, MOST_HITS).index])
