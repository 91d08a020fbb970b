"""The routes of `attrilens label`. Each calls what a Python user would."""

from dataclasses import asdict
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Query

from attrilens.errors import InputError
from attrilens.labelling.work import Page
from attrilens.web import labelling_messages as m
from attrilens.web.api import PROBLEMS, workspace_of
from attrilens.web.labelling_workspace import LabellingWorkspace

Space = Annotated[LabellingWorkspace, Depends(workspace_of)]
router = APIRouter(prefix="/api/label", responses=PROBLEMS)


@router.post("/page", summary="Get the page that will teach the model most")
def page(space: Space, wanted: m.PageWanted) -> m.NextPage:
    work, hits = space.work, space.hits(wanted.query) if wanted.query else None
    with work.reading():
        rows = None if hits is None else work.features.rows_of(hits).tolist()
        reading = work.features.pending
        found = work.ask(wanted.attribute, rows=rows, size=wanted.size)
        waiting = reading and (found is None or len(found.rows) < wanted.size)
        shown = _shown(space, None if waiting else found)
    space.current()
    return m.NextPage(page=shown, waiting=waiting, notes=space.messages.take())


@router.post("/answers", summary="Write a page's answers to the table")
def answers(space: Space, given: m.PageAnswers) -> m.Written:
    """They are on the disk when this returns."""
    asked = Page(given.attribute, "", [], [], [], given.random, list(given.values))
    entry = space.work.answer(asked, list(given.values.values()), overwrite=given.overwrite)
    space.changed()
    return m.Written(id=entry, notes=space.messages.take())


@router.post("/undo", summary="Take back a page")
def undo(space: Space, undoing: m.Undoing) -> m.NextPage:
    """The page comes back with its answers as the guesses."""
    with space.work.reading():
        space.work.require_answered_ready()
        shown = _shown(space, space.work.undo(undoing.id))
    space.changed()
    return m.NextPage(page=shown, notes=space.messages.take())


@router.get("/row", summary="Get all of one picture's answers")
def row(space: Space, key: Annotated[m.Key, Query()]) -> m.RowAnswers:
    with space.work.reading() as (sheet, _):
        if (at := sheet.row_of(key)) is None:
            raise InputError(f"That picture is no longer in {sheet.path.name}.")
        labels, rows = sheet.labels, np.array([at])
        answered = [own for own in sheet.fields if labels.answered[at, own.place]]
    return m.RowAnswers(values={f.name: f.values(f.targets(labels, rows))[0] for f in answered})


@router.get("/progress", summary="See how good each attribute is so far")
def progress(space: Space) -> m.LabellingProgress:
    attributes = [
        m.AttributeProgress.model_validate(
            {"name": own.name, "kind": own.kind, "values": own.attribute.values, **asdict(status)}
        )
        for own, status in space.work.statuses()
    ]
    return m.LabellingProgress(
        attributes=attributes, unsaved=space.unsaved, notes=space.messages.take()
    )


@router.post("/attributes", status_code=204, summary="Add an attribute, classes or values")
def add(space: Space, new: m.NewAttribute) -> None:
    entry = (
        "yes/no" if new.kind == "flag" else {"values": new.values, "several": new.kind == "tags"}
    )
    space.work.add("class" if new.kind == "class" else new.name, entry)
    space.changed()


@router.post("/rename", status_code=204, summary="Rename or merge an attribute or a value")
def rename(space: Space, renaming: m.Renaming) -> None:
    space.work.rename(renaming.attribute, renaming.name, value=renaming.value)
    space.changed()


@router.post("/drop", status_code=204, summary="Stop asking about an attribute")
def drop(space: Space, dropping: m.Dropping) -> None:
    """Its column stays in the table."""
    space.work.drop(dropping.attribute)
    space.changed()


@router.post("/model", status_code=204, summary="Bring the model file up to date now")
def model(space: Space) -> None:
    space.save()
    if space.unsaved:
        raise InputError(space.unsaved)


@router.post("/fill", summary="Fill the table's open cells, marked as model-labelled")
def fill(space: Space) -> m.Filled:
    return m.Filled(cells=space.work.fill(), notes=space.messages.take())


def _shown(space: LabellingWorkspace, found: Page | None) -> m.Page | None:
    if found is None:
        return None
    tiles = [
        {"key": key, "guess": guess, **space.tile(at)}
        for key, at, guess in zip(found.keys, found.rows, found.guesses, strict=True)
    ]
    return m.Page.model_validate(asdict(found) | {"pictures": tiles})
