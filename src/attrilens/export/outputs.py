"""An exported file's input and outputs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import numpy as np
from onnx import helper

from attrilens.core.progress import Progress
from attrilens.dataset.scenes import ANY_OBJECT
from attrilens.dataset.schema import marked
from attrilens.export import finding
from attrilens.export.answers import answers
from attrilens.export.resizing import cropped, on_white
from attrilens.export.tensors import Program, Row, Tensor
from attrilens.storage.contents import ModelContents


@dataclass(frozen=True, eq=False)
class Form:
    """What kind of file to write.

    Attributes
    ----------
    portable : float32 weights, standard operators and no strings, so that any runtime reads it.
    batch : it takes several pictures of one size.
    sure_cuts : the confidences (2 m + 1,) from which answers are given; None gives all.
    """

    portable: bool = False
    batch: bool = False
    sure_cuts: np.ndarray | None = None


def add_outputs(g: Program, model: ModelContents, form: Form, progress: Progress) -> Any:
    """Add the way from the input to all outputs, and return the input's declaration."""
    pixels = g.tensor("images" if form.batch else "image", np.uint8)

    def describe(image: Tensor) -> dict[str, Row]:
        return answers(model, on_white(image), progress, sure_cuts=form.sure_cuts)

    if model.finder:
        axis, rows = "objects", _objects(model, on_white(pixels), progress)
    elif form.batch:
        axis, rows = "pictures", g.stack(lambda number: describe(pixels[number]), pixels.size(0))
    else:
        axis, rows = None, describe(pixels)

    _output_class(model, rows.pop("winner").values, form, axis or 1)
    if axis is None and "is_tag" in rows and not form.portable:
        guessed = zip(model.schema.columns, model.predictor.attributes.guessed, strict=True)
        tags = _texts(g, list(starmap(marked, guessed)))
        _output(tags[rows["is_tag"].values[0]], "tags", None)
    for name, row in rows.items():
        if axis:
            _output(row.values, name, axis, *row.shape)
        else:
            _output(row.values[0] if row.shape else row.values, name, *(row.shape or (1,)))
    _output_names(g, model, form)
    return pixels.declared([*(["pictures"] if form.batch else []), "height", "width", "channels"])


def names_of(model: ModelContents) -> dict[str, list[str]]:
    """The names along the outputs' axes."""
    names = {
        "attributes": list(model.schema.columns),
        "numbers": list(model.schema.numbers.values()),
        "classes": model.classes.names,
    }
    return {axis: texts for axis, texts in names.items() if texts}


def _objects(model: ModelContents, image: Tensor, progress: Progress) -> dict[str, Row]:
    """A row for each object, as `Model.find` gives them."""
    assert model.finder is not None
    g, known = image.graph, model.classes
    objects = finding.found_objects(model.finder, image, progress)
    proposed = objects.column(finding.CLASS).astype(np.int64)
    if known.trained:
        spelled = map(known.get, model.finder.class_names)
        columns = [-1 if name is None else known.columns.index(name) for name in spelled]
        proposed = g.tensor(columns, np.int64)[proposed]
        objects, proposed = objects[proposed >= 0], proposed[proposed >= 0]
    boxes = objects.columns(0, 4).astype(np.int64)

    def describe(number: Tensor) -> dict[str, Row]:
        crop = cropped(image, boxes[number])
        return answers(model, crop, progress, proposed=proposed[number].reshape(1))

    scores = objects.column(finding.SCORE).astype(np.float32)
    return {"boxes": Row(boxes, (4,)), "scores": Row(scores)} | g.stack(describe, objects.size(0))


def _output_class(model: ModelContents, winners: Tensor, form: Form, rows: int | str) -> None:
    """Give each winning column of the scores as a name, or as a place among the names."""
    g, known = winners.graph, model.classes
    if form.portable and known.names:
        places = np.r_[known.candidates().cumsum() - 1, -1]
        _output(g.tensor(places, np.int64)[winners], "class_index", rows)
    elif not form.portable and (known.names or model.finder):
        names = [*known.columns, ANY_OBJECT if model.finder else ""]
        _output(_texts(g, names)[winners], "class", rows)


def _output_names(g: Program, model: ModelContents, form: Form) -> None:
    names = names_of(model)
    if form.portable:
        text = np.frombuffer(json.dumps(names).encode(), np.uint8)
        _output(g.tensor(text, np.uint8), "names", len(text))
        return
    for axis, texts in names.items():
        _output(_texts(g, texts), axis, len(texts))


def _output(values: Tensor, name: str, *shape: int | str | None) -> None:
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    values.graph.output(values.name, name, kind, list(shape))  # type: ignore[arg-type]


def _texts(g: Program, texts: Sequence[str]) -> Tensor:
    encoded = [text.encode(errors="replace") for text in texts]
    return g.tensor(g.add("Constant", value_strings=encoded), object)
