"""The routes that add a class, and that start the teacher of words."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException, Query

from attrilens.core.metrics import best_rows
from attrilens.core.progress import Notes, silent
from attrilens.errors import InputError
from attrilens.model import descriptions
from attrilens.model.job import Job
from attrilens.model.model import changing
from attrilens.model.worded import examples_in
from attrilens.storage.contents import ModelContents
from attrilens.web import messages as m
from attrilens.web.api import PROBLEMS, Space
from attrilens.web.matches import matches_of
from attrilens.web.ticks import described, numbers_of, ticks_of
from attrilens.web.workspace import Workspace

router = APIRouter(responses=PROBLEMS)


@router.get("/api/words", summary="See whether the teacher of words has seen the pictures")
def words(space: Space) -> m.WordsStatus:
    return space.teacher.status()


@router.post("/api/words", summary="Start the teacher of words, and download it if need be")
def start_words(space: Space) -> m.WordsStatus:
    space.teacher.start()
    return space.teacher.status()


@router.post("/api/classes/preview", summary="See what a description would match, without saving")
def preview(space: Space, draft: m.Draft) -> m.Preview:
    loaded = space.current()
    scored, notes = loaded.gallery.scored(loaded.model), Notes()
    draft = draft.model_copy(update={"name": draft.name.strip() or "the new class"})
    examples = _examples(space, loaded.model, draft)
    trial = _with_class(space, loaded.model, draft, examples, notes)
    name, item = list(trial.classes.added.items())[-1]
    found = matches_of(trial, scored.parts, scored.collection.boxed)
    rows = best_rows(found.log_odds, draft.top)
    hits = [
        m.Hit(**own, score=found.probability[row], rival=found.rival[row])  # type: ignore[arg-type]
        for row, own in zip(
            rows, scored.collection.carried.iloc[rows].to_dict("records"), strict=True
        )
    ]
    return m.Preview(
        hits=hits,
        among=len(scored),
        examples=examples,
        wins=int(found.wins.sum()),
        takes_from=found.takes_from(),
        lookalikes=descriptions.lookalikes(trial, item.signature, name),
        notes=notes.texts,
    )


@router.post("/api/classes", status_code=201, summary="Save a described class to the model file")
def add_class(space: Space, addition: m.Addition) -> m.Saved:
    """A class that is replaced keeps its examples and its adaptation."""
    notes, examples = Notes(), _examples(space, space.current().model, addition)
    with changing(space.model_file) as model:
        known = model.contents.classes.get(addition.name)
        if known in model.added and not addition.replace:
            raise HTTPException(409, f"The model already has an added class {known!r}.")
        if not (
            addition.has or addition.lacks or examples or addition.chosen or known in model.added
        ):
            raise InputError("Tick what the class has or lacks, or say what it is.")
        model.contents = _with_class(space, model.contents, addition, examples, notes)
    return m.Saved(name=list(model.added)[-1], notes=notes.texts)


@router.post("/api/classes/rename", status_code=204, summary="Rename an added class")
def rename_class(space: Space, renamed: m.Renamed) -> None:
    with changing(space.model_file) as model:
        model.rename_class(renamed.name, renamed.new_name)


@router.post("/api/classes/remove", status_code=204, summary="Remove a class from the model file")
def remove_class(space: Space, named: m.Named) -> None:
    with changing(space.model_file) as model:
        model.remove_class(named.name)


@router.get("/api/classes/description", summary="Get what a class has and lacks")
def description(space: Space, name: Annotated[m.Name, Query()]) -> m.Description:
    """What a trained class usually has, or what was said of an added one."""
    model = space.current().model
    name, columns = model.classes.find(name), np.array(model.schema.columns, object)
    has, lacks = ticks_of(model, name)
    return m.Description.model_construct(
        name=name, has=[*columns[has], *numbers_of(model, name)], lacks=[*columns[lacks]]
    )


def _examples(space: Workspace, model: ModelContents, said: m.Worded) -> list[m.Example]:
    if not said.words.strip():
        return []
    sample = space.teacher.sample
    places = examples_in(model, sample, said.words, said.name, Job(silent))
    if not len(shown := space.current().gallery.at(sample.rows[places])):
        raise InputError(f"The folder holds no picture of {said.words.strip()!r}.")
    found = shown.assign(place=places[shown.index]).to_dict("records")
    return [m.Example.model_validate(own) for own in found]


def _with_class(
    space: Workspace, model: ModelContents, said: m.Worded, examples: list[m.Example], notes: Notes
) -> ModelContents:
    item = described(model, said.name, said.has, said.lacks)
    if kept := [own.place for own in examples if own.place not in said.without]:
        if item.words:  # These take the place of those that its earlier words picked.
            item = replace(item, mean=None, n_examples=0)
        item = replace(item, words=said.words.strip())
        item = descriptions.with_examples(model, item, space.teacher.sample.X[kept])
    for own in said.chosen:
        x = space.pictures.features(space.pictures.content(own.id), own.box, model.own_backbone())
        item = descriptions.with_examples(model, item, x[None])
    return descriptions.add_class(model, said.name, item, Job(notes))
