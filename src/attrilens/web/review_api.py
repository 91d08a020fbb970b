"""The routes of the Labels view. Each calls what a Python user would."""

from pathlib import Path

from fastapi import APIRouter, Response

from attrilens.io.tables.csv_output import csv_bytes
from attrilens.labelling.review import SUSPECT_COLUMNS
from attrilens.web import messages as m
from attrilens.web.api import PROBLEMS, Space
from attrilens.web.pictures import legible

router = APIRouter(responses=PROBLEMS)


@router.get("/api/suspects", summary="List the labels that are most likely wrong")
def suspects(space: Space) -> m.Suspects:
    """The first call starts the audit. Ask again until its state is done."""
    audit = space.audit()
    if (status := audit.task.status).state != "done":
        return m.Suspects(audit=status, suspects=[], values={})
    table = audit.review.table()
    frame = audit.review.suspects_in(table)
    facts = frame[["row", *SUSPECT_COLUMNS]]
    facts = facts.astype(object).where(facts.notna(), None)
    listed = []
    for id, image, suspect in zip(
        frame.index, frame["image"], facts.to_dict("records"), strict=True
    ):
        picture = (table.dataset.pictures or [])[suspect.pop("row")]
        key = space.pictures.admit(picture.source) if isinstance(picture.source, Path) else None
        place = {"id": id, "picture": key, "name": legible(str(image)), "box": picture.box}
        listed.append(m.Suspect.model_validate(suspect | place))
    values = {each.attribute: table.values[each.attribute] for each in listed}
    return m.Suspects(audit=status, suspects=listed, values=values)


@router.post("/api/decisions", status_code=204, summary="Keep decisions about suspect labels")
def decide(space: Space, made: m.Decided) -> None:
    """They go to the table's log, by picture and box."""
    space.last_review().decide(made.decisions)


@router.post("/api/decisions/from-browser", summary="Take over the decisions that a browser holds")
def take_over(space: Space, held: m.BrowserDecisions) -> list[str]:
    """Returns the ids that belong to this table."""
    return space.last_review().take_over(held.decisions)


@router.post(
    "/api/corrections",
    summary="Export corrections as CSV",
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def corrections(space: Space, made: m.Corrections) -> Response:
    """The table on disk is never written."""
    review = space.last_review()
    if made.form == "table":
        content = review.edited(made.corrections).content()
    else:
        content = b"".join(csv_bytes(review.changes(made.corrections)))
    saved_as = f'attachment; filename="{"corrected" if made.form == "table" else "changes"}.csv"'
    return Response(content, media_type="text/csv", headers={"Content-Disposition": saved_as})


@router.post("/api/corrections/apply", summary="Write the kept corrections into the table")
def apply(space: Space) -> m.Applied:
    """The table as it was is kept, with ``.bak`` added to its name. No backup is replaced."""
    cells = space.last_review().apply()
    if space.teaching:
        space.teaching.saver.changed()
    return m.Applied(cells=cells)
