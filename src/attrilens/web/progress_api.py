"""The routes that say how far a labelling has come. They lie under ``/api/label``."""

from dataclasses import asdict

from fastapi import APIRouter

from attrilens.web import progress_messages as m
from attrilens.web.desk import Desk

router = APIRouter()


@router.get("/progress", summary="See how good each attribute is so far")
def progress(desk: Desk) -> m.LabellingProgress:
    with desk.work.reading():
        statuses, new_values = desk.work.statuses(), desk.work.new_values()
        undone, deleted_values = len(desk.work.undone()), desk.work.deleted_values()
    attributes = [
        m.AttributeProgress(
            name=definition.name,
            kind=definition.kind,
            values=list(definition.values),
            new_values=new_values.get(definition.name, []),
            deleted_values=deleted_values.get(definition.name, []),
            **asdict(status),
        )
        for definition, status in statuses
    ]
    return m.LabellingProgress(
        attributes=attributes, undone=undone, unsaved=desk.saver.unsaved, notes=desk.messages.take()
    )
