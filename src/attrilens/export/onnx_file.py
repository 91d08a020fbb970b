"""One graph from a picture's pixels, at any size, to its probabilities and decisions."""

from collections.abc import Sequence
from itertools import starmap

import numpy as np
from onnx import TensorProto, helper

from attrilens.core.progress import Progress
from attrilens.dataset.scenes import ANY_OBJECT
from attrilens.dataset.schema import marked
from attrilens.errors import InputError
from attrilens.export import finding
from attrilens.export.answers import answers
from attrilens.export.resizing import cropped
from attrilens.export.tensors import Program, Row, Tensor
from attrilens.storage.contents import ModelContents

MOST_PAIRS = 10_000
"""Of an added class and a trained one. Each pair has a row of weights."""
MOST_RIVALS = 500


def onnx_model(model: ModelContents, progress: Progress) -> bytes:
    _refuse_unfit(model)
    g = Program(getattr(model.backbone, "precision", "float32"))
    image = g.tensor("image", np.uint8)
    (_describe_objects if model.finder else _describe_picture)(model, image, progress)
    for name, texts in _names(model).items():
        g.output(_texts(g, texts).name, name, TensorProto.STRING, [len(texts)])
    return g.serialised("attrilens", [image.declared(["height", "width", 3])], {})


def _describe_picture(model: ModelContents, image: Tensor, progress: Progress) -> None:
    g, given = image.graph, answers(model, image, progress)
    winner, odd = (given.pop(name).values for name in ("winner", "unfamiliar"))
    _output(odd, "unfamiliar", 1)
    if "is_tag" in given:
        guessed = zip(model.schema.columns, model.predictor.attributes.guessed, strict=True)
        tags = _texts(g, list(starmap(marked, guessed)))
        _output(tags[given.pop("is_tag").values[0]], "tags", None)
    if model.classes.names:
        names = _texts(g, [*model.classes.columns, ""])
        _output(names[winner.where(~odd, -1)], "class", 1)
    for name, answer in given.items():
        _output(answer.values[0], name, *answer.shape)


def _describe_objects(model: ModelContents, image: Tensor, progress: Progress) -> None:
    """As `Model.find` does. Each output has a row for each object."""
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
        return answers(model, cropped(image, boxes[number]), progress, proposed[number].reshape(1))

    given = g.stack(describe, objects.size(0))
    _output(boxes, "boxes", "objects", 4)
    _output(objects.column(finding.SCORE).astype(np.float32), "scores", "objects")
    names = _texts(g, [*known.columns, ANY_OBJECT])
    _output(names[given.pop("winner").values], "class", "objects")
    for name, answer in given.items():
        _output(answer.values, name, "objects", *answer.shape)


def _names(model: ModelContents) -> dict[str, list[str]]:
    """The names along the outputs' axes."""
    names = {
        "attributes": list(model.schema.columns),
        "numbers": list(model.schema.numbers.values()),
        "classes": model.classes.names,
    }
    return {axis: texts for axis, texts in names.items() if texts}


def _refuse_unfit(model: ModelContents) -> None:
    if model.backbone is None:
        raise InputError("This model was trained on features from elsewhere, so it has no graph.")
    if model.backbone.levels:
        raise InputError(
            "An exported model takes 8-bit pixels, and this one was trained on deeper pictures."
        )
    added, trained = len(model.classes.added), len(model.classes.trained)
    if added and (added * trained > MOST_PAIRS or trained > MOST_RIVALS):
        raise InputError(
            f"{added:,} added classes beside {trained:,} trained ones are too many to export. The "
            f"limits are {MOST_RIVALS} trained ones, and {MOST_PAIRS:,} for the product."
        )


def _output(values: Tensor, name: str, *shape: int | str | None) -> None:
    values.graph.output(
        values.name, name, helper.np_dtype_to_tensor_dtype(values.dtype), list(shape)
    )


def _texts(g: Program, texts: Sequence[str]) -> Tensor:
    encoded = [text.encode(errors="replace") for text in texts]
    return g.tensor(g.add("Constant", value_strings=encoded), object)
