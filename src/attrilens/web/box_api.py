"""The routes of `attrilens label --find`. Each calls what a Python user would."""

from dataclasses import asdict, replace
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Depends, HTTPException, Query, Request

from attrilens.dataset.texts import fold
from attrilens.errors import InputError
from attrilens.labelling.boxes.scene import BoxedObject, Scene
from attrilens.web import box_messages as m
from attrilens.web.api import PROBLEMS, Space
from attrilens.web.desk import Desk
from attrilens.web.labelling_messages import Undoing, Written
from attrilens.web.look_ahead import LookAhead
from attrilens.web.teaching import Teaching
from attrilens.web.workspace import Workspace

MOST_LISTED = 200


async def look_ahead_of(request: Request) -> LookAhead:
    if not isinstance(look_ahead := request.app.state.look_ahead, LookAhead):
        raise HTTPException(404, "No boxes are being drawn. Start the app with --find.")
    return look_ahead


Ahead = Annotated[LookAhead, Depends(look_ahead_of)]
router = APIRouter(prefix="/api/boxes", responses=PROBLEMS)


@router.post("/scene", summary="Get the next picture to box, with the model's proposals")
def scene(desk: Desk, ahead: Ahead, wanted: m.SceneWanted) -> m.NextScene:
    while True:
        asked = ahead.boxer.ask(wanted.image, **wanted.who)
        if asked is None or wanted.image is not None or desk.pictures.admit(asked.path):
            break
        ahead.boxer.skip(asked, **wanted.who)
        ahead.boxer.proposer.unreadable.add(asked.path)
        desk.messages.note(f"{asked.image} is left out, since it is outside the folder.")
    ahead.changed()
    return _shown(desk, asked)


@router.post("/answer", summary="Write a picture's boxes to the table")
def answer(
    space: Space, desk: Desk, ahead: Ahead, given: m.SceneAnswer, later: BackgroundTasks
) -> Written:
    """They are on the disk when this returns."""
    shown = replace(
        _opened(desk, ahead, given.image),
        objects=_objects(given.proposals or []),
        proposed=given.proposals is not None,
        saved=_objects(given.saved),
        random=given.random,
        revision=given.revision,
    )
    id = ahead.boxer.answer(shown, _objects(given.objects), **given.who)
    later.add_task(_follow_rows, space, desk, ahead)
    return Written(id=id, notes=desk.messages.take())


@router.post("/skip", status_code=204, summary="Leave a picture as it is")
def skip(ahead: Ahead, named: m.SceneNamed) -> None:
    ahead.boxer.skip(named.image, **named.who)


@router.post("/undo", summary="Take back a picture's boxes")
def undo(
    space: Space, desk: Desk, ahead: Ahead, undoing: Undoing, later: BackgroundTasks
) -> m.NextScene:
    undone = ahead.boxer.undo(undoing.id, **undoing.who)
    later.add_task(_follow_rows, space, desk, ahead)
    return _shown(desk, undone)


@router.post("/click", summary="Get the box of the object whose centre is at a pixel")
def click(desk: Desk, ahead: Ahead, at: m.Click) -> m.BoxedObject | None:
    """Null while there is no finder. Nothing is saved."""
    clicked = ahead.boxer.box_at(_opened(desk, ahead, at.image), at.x, at.y)
    return m.BoxedObject(**asdict(clicked)) if clicked else None


@router.get("/pictures", summary="List the pictures that were boxed last, or some by name")
def pictures(ahead: Ahead, name: Annotated[m.Key, Query()] = "") -> list[m.ListedPicture]:
    if name:
        every = ahead.boxer.pictures().by_path.values()
        chosen = (picture for picture in every if fold(name) in fold(picture.image))
    else:
        chosen = (picture for picture in ahead.boxer.latest() if picture.state != "unseen")
    return [
        m.ListedPicture(image=picture.image, state=picture.state, objects=len(picture.objects))
        for picture in islice(chosen, MOST_LISTED)
    ]


@router.get("/progress", summary="See how far the boxing has come, and whether more will help")
def progress(desk: Desk, request: Request) -> m.BoxProgress | None:
    """Null unless the app was started with --find."""
    if (ahead := request.app.state.look_ahead) is None:
        return None
    return m.BoxProgress(
        **asdict(ahead.boxer.progress()),
        classes=list(ahead.boxer.pictures().class_names),
        has_finder=ahead.boxer.trainer.finder is not None,
        is_training=ahead.is_training,
        notes=desk.messages.take(),
    )


def _objects(given: list[m.BoxedObject]) -> list[BoxedObject]:
    return [BoxedObject(**dict(each)) for each in given]


def _opened(desk: Teaching, ahead: LookAhead, image: str) -> Scene:
    _id_of(desk, scene := ahead.boxer.saved(image))
    return scene


def _id_of(desk: Teaching, scene: Scene) -> str:
    if (id := desk.pictures.admit(scene.path)) is None:
        raise InputError(f"{scene.image} is outside the folder, so the app does not show it.")
    return id


def _shown(desk: Teaching, scene: Scene | None) -> m.NextScene:
    fields = asdict(scene) | {"picture": _id_of(desk, scene)} if scene else None
    return m.NextScene.model_validate({"scene": fields, "notes": desk.messages.take()})


def _follow_rows(space: Workspace, desk: Teaching, ahead: LookAhead) -> None:
    """Have the new objects read and learned."""
    ahead.changed()
    with desk.work.reading():
        desk.saver.changed()
    space.current()
