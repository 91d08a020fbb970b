"""The routes that say how far a labelling has come. They lie under ``/api/label``."""

from dataclasses import asdict

from fastapi import APIRouter

from attrilens.web import progress_messages as m
from attrilens.web.desk import Desk

router = APIRouter()


@router.get("/progress", summary="See how good each attribute is so far")
def progress(desk: Desk) -> m.LabellingProgress:
    with desk.work.reading() as planner:
        training = planner.awaits_model and not desk.saver.unsaved
        statuses, new_values = desk.work.statuses(), desk.work.new_values()
        deleted_values = desk.work.deleted_values()
        sure, sample = desk.work.synced.record.sure, desk.work.features.sample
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
    if training:  # The answers may have come from a spreadsheet.
        desk.saver.changed()
    return m.LabellingProgress(
        attributes=attributes,
        sure=sure or None,
        words=len(sample.rows) if sample else 0,
        training=training,
        unsaved=desk.saver.unsaved,
        notes=desk.messages.take(),
    )


@router.post("/goal", status_code=204, summary="Name the accuracy that you need")
def goal(desk: Desk, goal: m.Goal) -> None:
    """Pages and verdicts then lead to a model that can promise it."""
    desk.work.aim(goal.sure)
