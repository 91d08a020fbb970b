"""Label Studio's JSON. Its boxes are in per cent."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from attrilens.dataset.texts import NO, YES, key_of, text_of
from attrilens.io.formats.brush import painted_corners
from attrilens.io.formats.imported import (
    NESTED,
    Imported,
    Row,
    column_for,
    in_pixels,
    stated_size,
)
from attrilens.io.formats.parsing import Id, MalformedError
from attrilens.io.formats.records import Fields
from attrilens.io.formats.shapes import Point, boxed, turned
from attrilens.io.paths import is_image_name
from attrilens.io.tables.declared import A_NUMBER, SETTINGS
from attrilens.io.tables.guess import MAX_GRADES

LAYOUT = "Label Studio JSON"
MADE_BY = {"made_by": "attrilens"}
"""In our tasks' data. Their interface has `NO_TAGS`, so a choice that is left open is unknown."""
NO_TAGS = "(no tags)"
SHAPE_KEYS = {"x", "points", "rle", "vertices"}


class _Vertex(msgspec.Struct):
    x: float
    y: float


class _Value(msgspec.Struct):
    """A result's shape and answer. Its labels are under a key that ends in ``labels``."""

    points: list[tuple[float, float]] | None = None
    vertices: list[_Vertex] | None = None
    rle: list[Annotated[int, msgspec.Meta(ge=0, le=255)]] | None = None
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radiusX: float | None = None
    radiusY: float | None = None
    rotation: float | None = None
    choices: list[Any] | None = None
    taxonomy: list[Annotated[list[Any], msgspec.Meta(min_length=1)]] | None = None
    rating: float | None = None
    number: float | None = None
    text: list[Any] | str | None = None


class _Result(msgspec.Struct):
    from_name: str | None = None
    value: Row | None = None
    id: Id | None = None
    original_width: Annotated[float, msgspec.Meta(ge=1, le=2**31)] | None = None
    original_height: Annotated[float, msgspec.Meta(ge=1, le=2**31)] | None = None


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool | None = False
    ground_truth: bool | None = False
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: Row
    id: Id | None = None
    annotations: list[_Annotation] | None = None


@dataclass
class _Subject:
    """A picture or a region: its own `cells`, and its `labels` and other `answers` by control."""

    cells: Row
    labels: dict[str, list[Any]] = field(default_factory=dict)
    answers: Row = field(default_factory=dict)
    is_complete: bool = False


def is_label_studio(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and isinstance(first.get("data"), dict)


def read_label_studio(document: Any, folder: Path, layout: str = LAYOUT) -> Imported:
    """A row for each region, with the picture's own choices; without regions, one for the picture.

    Of several annotations, the ground truth counts, or else the latest. Predictions never do.
    """
    imported = Imported(layout, declares=in_pixels(), folders=[folder, folder / "images"])
    tasks = imported.convert(document if isinstance(document, list) else [document], list[_Task])
    pictures = [_subjects(task, imported) for task in tasks]
    wholes, regions = [p for p, _ in pictures], [r for _, own in pictures for r in own]
    _name_classes(regions, wholes, imported)
    _name_taxonomies(wholes + regions)
    for subjects in wholes, regions:
        _complete_multiple_choices(subjects, imported)
    for whole, own in pictures:
        answers = {_picture_key(name): cell for name, cell in whole.answers.items()}
        rows = [r.cells | {column_for(k): v for k, v in r.answers.items()} for r in own]
        imported.add_picture(whole.cells | answers, rows)
    return imported


def _picture_key(control: str) -> str:
    return control if control == "class" else column_for(control)


def _subjects(task: _Task, imported: Imported) -> tuple[_Subject, list[_Subject]]:
    """The task's picture, and its regions."""
    whole, regions = _Subject(_task_cells(task, imported)), dict[Any, _Subject]()
    results = _final_results(task, whole.cells["image"], imported)
    if results is None:
        imported.unfinished.add(str(whole.cells["image"]))
    whole.is_complete = results is not None and not MADE_BY.items() <= task.data.items()
    for place, result in enumerate(results or ()):
        if not result.from_name or result.value is None:
            imported.leave_out("results without a value, such as relations")
            continue
        labels = {key: each for key, each in result.value.items() if key.endswith("labels")}
        rest = {key: each for key, each in result.value.items() if key not in labels}
        value = imported.convert(rest, _Value, "annotations.result.value.")
        key, subject = (place,) if result.id is None else result.id, whole
        if key not in regions and SHAPE_KEYS & rest.keys():
            if not (points := _points(value, result)):
                imported.leave_out("regions with nothing in them", whole.cells["image"])
                continue
            cells = {"id": result.id} | boxed(points)
            cells |= stated_size(result.original_width, result.original_height)
            regions[key] = _Subject(cells, is_complete=whole.is_complete)
        elif key not in regions and labels:
            imported.leave_out("regions of a shape that is not read", whole.cells["image"])
            continue
        subject = regions.get(key, whole)
        if names := msgspec.convert(next(iter(labels.values()), None) or [], list[Any]):
            subject.labels[result.from_name] = names
        elif (answer := _answer(value)) is not None:
            subject.answers[result.from_name] = answer
        elif subject is whole:
            imported.leave_unread([result.from_name])
        if value.text is not None and not names:
            imported.passed_over[column_for(result.from_name)] = "typed text"
    return whole, list(regions.values())


def _task_cells(task: _Task, imported: Imported) -> Row:
    named = (key for key, value in task.data.items() if is_image_name(str(value)))
    if task.data.get(key := next(named, "image")) is None:
        raise MalformedError("a task names no image")
    others = {name: value for name, value in task.data.items() if name != key}
    cells = Fields(imported).cells(others, f"data{NESTED}")
    why = "the task's data, not an answer; to learn it, name it in --attributes"
    imported.passed_over |= dict.fromkeys(cells, why)
    return {"image": task.data[key], "image_id": task.id} | cells


def _final_results(task: _Task, image: object, imported: Imported) -> list[_Result] | None:
    annotations = task.annotations or []
    done = [annotation for annotation in annotations if not annotation.was_cancelled]
    imported.leave_out("cancelled annotations", count=len(annotations) - len(done))
    if not done:
        return None
    what = "annotations of a picture that has a later one, or a ground truth"
    imported.leave_out(what, image, len(done) - 1)
    done.sort(key=lambda annotation: (bool(annotation.ground_truth), annotation.updated_at or ""))
    return done[-1].result


def _points(shape: _Value, result: _Result) -> list[Point]:
    """A region's outline in pixels."""
    if result.original_width is None or result.original_height is None:
        raise MalformedError("a region lacks its picture's size")
    across, down = result.original_width / 100, result.original_height / 100
    if shape.rle is not None:
        return painted_corners(bytes(shape.rle), int(result.original_width))
    if shape.points is not None or shape.vertices is not None:
        pairs = shape.points or [(vertex.x, vertex.y) for vertex in shape.vertices or ()]
        return [(x * across, y * down) for x, y in pairs]
    if shape.x is None or shape.y is None:
        raise MalformedError("a region lacks its x or y")
    x, y = shape.x * across, shape.y * down
    if shape.radiusX is not None and shape.radiusY is not None:
        width, height = shape.radiusX * across, shape.radiusY * down
        box = x - width, y - height, x + width, y + height
    elif shape.width is not None:
        height = shape.width if shape.height is None else shape.height
        box = x, y, x + shape.width * across, y + height * down
    else:
        raise MalformedError("a region lacks its width")
    return turned(box, shape.rotation or 0, (x, y))


def _answer(value: _Value) -> Any:
    """A result's choices, paths in a taxonomy, rating, number or text, if it has any."""
    if value.taxonomy is not None:
        return [tuple(map(text_of, path)) for path in value.taxonomy]
    if value.choices is not None:
        return [text_of(choice) for choice in value.choices if choice != NO_TAGS]
    if value.text is not None:
        return text_of(value.text)
    return value.number if value.rating is None else value.rating


def _name_classes(regions: list[_Subject], wholes: list[_Subject], imported: Imported) -> None:
    """A region's first labels are its class. Those of a further control are an attribute."""
    order = list(dict.fromkeys(control for region in regions for control in region.labels))
    further = {
        control for region in regions for control in sorted(region.labels, key=order.index)[1:]
    }
    of_classes = [control for control in order if control not in further]
    # The class keeps its control's name, which pre-annotations will need.
    key = "class"
    if len(of_classes) == 1 and not any(of_classes[0] in s.answers for s in regions + wholes):
        key = imported.declares[SETTINGS]["class"] = _picture_key(of_classes[0])
    for region in regions:
        for control, names in region.labels.items():
            if control in further:
                region.answers[control] = list(map(text_of, names))
            else:
                region.cells[key] = names[0] if len(names) == 1 else names


def _name_taxonomies(subjects: Iterable[_Subject]) -> None:
    """A path goes by its leaf, unless another path of its control has that leaf too."""
    paths: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    given = [
        (subject, control, cell)
        for subject in subjects
        for control, cell in subject.answers.items()
        if isinstance(cell, list) and cell and isinstance(cell[0], tuple)
    ]
    for _, control, cell in given:
        paths[control].update(cell)
    leaves = Counter((control, path[-1]) for control, own in paths.items() for path in own)
    for subject, control, cell in given:
        subject.answers[control] = [
            path[-1] if leaves[control, path[-1]] == 1 else "/".join(path) for path in cell
        ]


def _complete_multiple_choices(subjects: list[_Subject], imported: Imported) -> None:
    """Nothing ticked leaves no result, and says that there are no tags. Declare numbers too.

    A control is a multiple choice if some answer has several choices, or if only one is in use.
    """
    class_key = imported.declares[SETTINGS].get("class", "class")
    answered: defaultdict[str, list[_Subject]] = defaultdict(list)
    for subject in subjects:
        for control in subject.answers:
            answered[control].append(subject)
    for control, own in answered.items():
        cells = [subject.answers[control] for subject in own]
        if all(isinstance(cell, float) for cell in cells) and len(set(cells)) > MAX_GRADES:
            imported.declares[column_for(control)] = A_NUMBER
        if not all(isinstance(cell, list) for cell in cells):
            continue
        values = {key_of(value) for cell in cells for value in cell}
        has_several = any(len(cell) != 1 for cell in cells)
        if not has_several and (len(values) > 1 or values <= NO or control in ("class", "label")):
            continue
        unticked = ["no"] if not has_several and values <= YES else []
        # A control may be shown for some classes alone.
        classes = {text_of(subject.cells.get(class_key)) for subject in own}
        for subject in subjects:
            if subject.is_complete and text_of(subject.cells.get(class_key)) in classes:
                subject.answers.setdefault(control, unticked)
