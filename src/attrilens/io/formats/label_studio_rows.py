"""Label Studio's CSV and JSON-MIN, which have a row for each annotation, turned back into tasks."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from attrilens.dataset.texts import text_of
from attrilens.io.formats.imported import Imported, Row
from attrilens.io.formats.label_studio import MADE_BY, SHAPE_KEYS, read_label_studio
from attrilens.io.formats.objects import plain
from attrilens.io.paths import is_image_name

LAYOUT = "Label Studio's CSV or JSON-MIN"
_BOOKKEEPING = {"annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement"}
_SIZE = ("original_width", "original_height")


def has_its_columns(names: Iterable[str]) -> bool:
    return {"annotationid", "annotator"} <= set(map(plain, names))


def are_its_rows(records: Sequence[Any]) -> bool:
    """Whether records have its columns, or its regions."""
    top = [record for record in records[:200] if isinstance(record, dict)]
    return any(has_its_columns(r) or any(map(_are_regions, r.values())) for r in top)


def read_label_studio_rows(records: Iterable[Row], folder: Path) -> Imported:
    account, tasks = Imported(LAYOUT), dict[Any, Row]()
    for place, record in enumerate(records):
        keys = {plain(key): key for key in record}
        account.leave_unread(keys[name] for name in keys if name in _BOOKKEEPING)
        image = next((k for k, cell in record.items() if is_image_name(text_of(cell))), "image")
        data = {key: record[key] for key in (image, *MADE_BY) if key in record}
        task_id = text_of(record.get(keys.get("id", ""))) or None
        identity = (task_id, text_of(data.get(image))) if has_its_columns(record) else place
        task = tasks.setdefault(identity, {"id": task_id, "data": data, "annotations": []})
        answers = {
            key: cell
            for key, cell in record.items()
            if key not in data and plain(key) not in (*_BOOKKEEPING, "id") and text_of(cell)
        }
        is_annotated = "annotationid" not in keys or text_of(record[keys["annotationid"]])
        if is_annotated or answers:
            updated_at = text_of(record.get(keys.get("updatedat", "")))
            annotation = {"result": _results(answers, account), "updated_at": updated_at}
            task["annotations"].append(annotation)
    imported = read_label_studio(list(tasks.values()), folder, LAYOUT)
    imported.take_account_of(account)
    return imported


def _are_regions(cell: Any) -> bool:
    return isinstance(cell, list) and bool(cell) and all(map(_is_region, cell))


def _is_region(value: Any) -> bool:
    return isinstance(value, dict) and _SIZE[0] in value and bool(SHAPE_KEYS & value.keys())


def _results(answers: Row, account: Imported) -> list[Row]:
    """Regions come first. Those of two controls are one region if they have one shape."""
    results = []
    for control in [name for name, cell in answers.items() if _are_regions(cell)]:
        for value in answers.pop(control):
            shape = [value.get(key) for key in (*sorted(SHAPE_KEYS), "y", "width", "height")]
            results.append(_result(control, value) | {"id": str(shape)})
    numbers = {key: n for n, key in enumerate(dict.fromkeys(each["id"] for each in results))}
    for result in results:
        result["id"] = numbers[result["id"]]
    for control, cell in answers.items():
        values = cell if isinstance(cell, list) else [cell]
        if len(values) == 1 and not (len(numbers) == 1 and isinstance(cell, list)):
            results.append(_result(control, values[0]))
        elif len(values) == len(numbers):
            results += (_result(control, value) | {"id": n} for n, value in enumerate(values))
        elif not numbers:
            results.append(_result(control, {"choices": values}))
        else:
            account.leave_out(
                "answers for some of a picture's regions (the full JSON says which)",
                control,
                len(values),
            )
    return results


def _result(control: str, value: Any) -> Row:
    if not isinstance(value, dict):
        return {"from_name": control, "value": {"choices": [value]}}
    size = {key: value[key] for key in _SIZE if key in value}
    return size | {"from_name": control, "value": {k: v for k, v in value.items() if k not in size}}
