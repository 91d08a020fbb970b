"""The JSON API. Each route calls what a Python user would."""

import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile

from attrilens.errors import InputError
from attrilens.images.decode import thumbnail, upright_size
from attrilens.images.heat import layer
from attrilens.images.picture import Box, Picture
from attrilens.model import descriptions, explanation
from attrilens.model.predictions import familiar_of
from attrilens.model.search import likeness
from attrilens.model.where import evidence
from attrilens.web import guard
from attrilens.web import messages as m
from attrilens.web.gallery import COLUMNS
from attrilens.web.pictures import legible, short_hash
from attrilens.web.scenes import scene_of
from attrilens.web.workspace import Workspace

UPLOAD_PATH = re.compile("/api/(predict|find|count)")
_CORNERS = "xmin,ymin,xmax,ymax in pixels of the upright picture."


async def workspace_of(request: Request) -> Workspace:
    return request.app.state.workspace


Space = Annotated[Workspace, Depends(workspace_of)]
Top = Annotated[int, Query(ge=1, le=m.MOST_LISTED, description="How many to list.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many to skip.")]
_THRESHOLD: Any = {"ge": 0, "le": 1, "description": "The least score; by default the model's own."}
PROBLEMS: Any = {"4XX": {"model": m.Problem, "description": "What is wrong"}}
router = APIRouter(responses=PROBLEMS)


@router.post("/api/predict", summary="Describe and classify an uploaded picture")
def predict(
    space: Space,
    file: list[UploadFile],
    box: Annotated[str, Form(description=_CORNERS)] = "",
    anyway: Annotated[bool, Form(description="Answer for an unfamiliar picture too.")] = False,
) -> m.Answer:
    """The picture stays in memory for a while, so that /api/explain can take its id."""
    content = _only_file(file)
    answer = _answer(space, content, m.Question(picture="", box=_box(box), anyway=anyway))
    return answer.model_copy(update={"picture": space.pictures.upload(content)})


@router.post("/api/find", summary="Find and describe the objects in an uploaded picture")
def find(
    space: Space,
    file: list[UploadFile],
    threshold: Annotated[float | None, Form(**_THRESHOLD)] = None,
    describe: Annotated[bool, Form(description="Give each object's attributes.")] = True,
) -> m.Scene:
    """/api/explain takes the picture's id with an object's box, and gives its probabilities."""
    content = _only_file(file)
    scene = scene_of(space.current().model, "", content, threshold, describe)
    return scene.model_copy(update={"picture": space.pictures.upload(content)})


@router.post("/api/count", summary="Count the objects in an uploaded picture")
def count(
    space: Space,
    file: list[UploadFile],
    threshold: Annotated[float | None, Form(**_THRESHOLD)] = None,
) -> m.Counts:
    scene = scene_of(space.current().model, "", _only_file(file), threshold, describe=False)
    return m.Counts(counts=scene.counts)


@router.post("/api/explain", summary="Ask again, with a box or with corrected attributes")
def explain(space: Space, question: m.Question) -> m.Answer:
    return _answer(space, space.pictures.content(question.picture), question)


@router.get("/api/search", summary="Rank the folder by a query")
def search(
    space: Space,
    q: Annotated[str, Query(description="Such as: furry and not (horn or colour=red)")],
    top: Top = 48,
    offset: Offset = 0,
    like: Annotated[str, Query(description="A picture's id, to rank by likeness too.")] = "",
    box: Annotated[str, Query(description=f"Of that picture: {_CORNERS}")] = "",
) -> m.Hits:
    loaded, alike = space.current(), None
    scored = loaded.gallery.scored(model := loaded.model)
    if like:
        x = space.pictures.features(space.pictures.content(like), _box(box), model.own_backbone())
        picture = model.predictor.score_trained(x[None])
        alike = np.concatenate([[], *(likeness(part, picture) for part in scored.parts)])
    found = scored.collection.search(q, offset + top, alike)
    hits = found.filter([*COLUMNS, "score", "fits", "status"]).iloc[offset:].to_dict("records")
    return m.Hits.model_validate({"hits": hits, "among": len(scored), "fit": found.attrs["fit"]})


@router.get("/api/pictures", summary="List the folder's pictures that are ready")
def pictures(space: Space, top: Top = 48, offset: Offset = 0) -> m.Hits:
    ready = space.current().gallery.ready()
    found = ready.iloc[offset : offset + top]
    return m.Hits.model_validate({"hits": found.to_dict("records"), "among": len(ready)})


@router.get(
    "/api/pictures/{id}",
    summary="Get a picture, upright, as a JPEG",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def picture(
    space: Space,
    id: str,
    side: Annotated[int, Query(ge=16, le=2048, description="The most pixels either way.")] = 256,
    box: Annotated[str, Query(description=_CORNERS)] = "",
) -> Response:
    jpeg = thumbnail(Picture(space.pictures.content(id), _box(box)), side, space.levels())
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=60"})


@router.get(
    "/api/pictures/{id}/where",
    summary="Get where a picture, or its box, speaks for an attribute, as a PNG to lay over it",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}},
)
def where(
    space: Space,
    id: str,
    attribute: Annotated[m.Name, Query()],
    box: Annotated[str, Query(description=_CORNERS)] = "",
) -> Response:
    model, content, corners = space.current().model, space.pictures.content(id), _box(box)
    x = space.pictures.features(content, corners, model.own_backbone())
    (patches,) = evidence(model, Picture(content, corners), [model.schema.find(attribute)], x)
    return Response(layer(patches), media_type="image/png")


@router.get("/api/pictures/{id}/objects", summary="Find the objects in a picture")
def objects(
    space: Space,
    id: str,
    threshold: Annotated[float | None, Query(**_THRESHOLD)] = None,
    describe: Annotated[bool, Query(description="Give each object's attributes.")] = True,
) -> m.Scene:
    return scene_of(space.current().model, id, space.pictures.content(id), threshold, describe)


@router.get("/api/odd", summary="Rank the folder by how unlike the training pictures it is")
def odd(space: Space, top: Top = 48, offset: Offset = 0) -> m.Hits:
    loaded = space.current()
    ranked = loaded.gallery.oddest(familiar_of(loaded.model))
    found = ranked.iloc[offset : offset + top]
    return m.Hits.model_validate({"hits": found.to_dict("records"), "among": len(ranked)})


@router.get("/api/model", summary="Get the model's attributes and classes")
def model_info(space: Space) -> m.ModelInfo:
    model = space.current().saved
    return m.ModelInfo(
        name=legible(space.model_file.name),
        trained=model is not None,
        labelling=space.teaching is not None,
        backbone=model.backbone.name if model and model.backbone else None,
        finds=model is not None and model.finder is not None,
        attributes=[
            m.AttributeInfo(name=a.name, kind=a.kind.name, values=list(a.values), columns=a.columns)
            for a in (model.schema.attributes if model else ())
        ],
        classes=model.classes.names if model else [],
        added=list(model.classes.added) if model else [],
        examples={name: item.n_examples for name, item in model.classes.added.items()}
        if model
        else {},
        guessed=(model.record.guessed or []) if model else [],
        folder=_own_name(space.root if space.teaching else space.images),
        table=_own_name(space.labels),
        max_upload_bytes=guard.MAX_UPLOAD_BYTES,
    )


@router.get("/api/status", summary="See how much of the folder is ready")
def status(space: Space) -> m.Status:
    loaded = space.current()
    revision = short_hash(repr(loaded.stamp).encode())
    unsaved = space.teaching.saver.unsaved if space.teaching else None
    return m.Status(
        scan=loaded.scan.status, pictures=loaded.gallery.count(), revision=revision, unsaved=unsaved
    )


def _answer(space: Workspace, content: bytes, question: m.Question) -> m.Answer:
    model = space.current().model
    x = space.pictures.features(content, question.box, model.own_backbone())
    corrections = descriptions.signature_from(model, question.has, question.lacks)
    boxed = question.box is not None
    why = explanation.explain(model, x, corrections, None, question.against, question.anyway, boxed)
    width, height = upright_size(Picture(content))
    return m.Answer(picture=question.picture, width=width, height=height, **why.to_dict())


def _only_file(files: list[UploadFile]) -> bytes:
    if len(files) != 1:
        raise InputError(f"Send one file at a time, not {len(files):,}.")
    return files[0].file.read()


def _box(text: str) -> Box | None:
    if not text:
        return None
    if not re.fullmatch(r"( ?-?\d{1,9} ?,){4}", f"{text},"):
        raise InputError(f"A box is four whole numbers: {_CORNERS}")
    left, top, right, bottom = map(int, text.split(","))
    return left, top, right, bottom


def _own_name(path: Path | None) -> str | None:
    return legible(path.resolve().name or str(path)) if path else None
