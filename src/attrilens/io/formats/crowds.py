"""Mechanical Turk's and Zooniverse's results, in which several people answer for each picture.

Only the answers are read. Who gave them, and how, never becomes a column.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from attrilens.dataset.texts import key_of, text_of
from attrilens.errors import InputError
from attrilens.io.formats.imported import NESTED, Imported, Row, in_pixels
from attrilens.io.formats.json_cells import records_of
from attrilens.io.formats.objects import plain
from attrilens.io.formats.records import Fields, add_records
from attrilens.io.paths import is_image_name, is_link
from attrilens.io.tables.boxes import BOX_NAMES
from attrilens.io.tables.table import Table

_TURKS_FIELD = re.compile(r"(input|answer)[._ ](.+)", re.IGNORECASE)
_MARK_BOOKKEEPING = ("tool", "frame", "details", "toolIndex", "toolType")


def read_crowd(table: Table) -> Imported | None:
    """A row for each picture or box, with the majority's answers; None for any other table."""
    names = {plain(column.name): column.name for column in table.columns}
    if {"annotations", "subjectdata"} <= names.keys():
        layout, answers = "Zooniverse's classifications", _volunteers_answers
    elif {"hitid", "assignmentid", "workerid"} & names.keys() and any(
        map(_TURKS_FIELD.fullmatch, names.values())
    ):
        layout, answers = "a Mechanical Turk batch", _workers_answers
    else:
        return None
    imported = Imported(layout, folders=[table.folder, table.folder / "images"])
    add_records(answers(table.records(), names, imported), Fields(imported))
    imported.declares = imported.declares or in_pixels()
    _take_majority(imported)
    return imported


def _workers_answers(table: Table, names: dict[str, str], imported: Imported) -> Iterator[Row]:
    fields = {c.name: match for c in table.columns if (match := _TURKS_FIELD.fullmatch(c.name))}
    answers = {name: m[2] for name, m in fields.items() if m[1].lower() == "answer"}
    inputs = (table.column(name) for name in fields if name not in answers)
    images = [c.name for c in inputs if any(is_image_name(t) or is_link(t) for t in c.texts[:20])]
    if len(images) != 1 or not answers:
        raise InputError(
            f"{table.name} is a Mechanical Turk batch, and is read only if it has one Input column "
            "of pictures, and Answer columns. Make a table with a row for each picture."
        )
    imported.leave_unread(c.name for c in table.columns if c.name not in (*answers, *images))
    for row in records_of(table):
        status = key_of(text_of(row.get(names.get("assignmentstatus", ""))))
        if status == "rejected" or text_of(row.get(names.get("reject", ""))).strip():
            imported.leave_out("assignments that were rejected")
            continue
        given = {
            path.removesuffix(".on").replace(".", NESTED): row[name]
            for name, path in answers.items()
        }
        yield {"image": row[images[0]]} | given


def _volunteers_answers(table: Table, names: dict[str, str], imported: Imported) -> Iterator[Row]:
    tasks, subjects = names["annotations"], names["subjectdata"]
    imported.leave_unread(c.name for c in table.columns if c.name not in (tasks, subjects))
    for row in records_of(table):
        known = row[subjects] if isinstance(row[subjects], dict) else {}
        facts = [v for own in known.values() if isinstance(own, dict) for v in own.values()]
        images = [fact for fact in facts if isinstance(fact, str) and is_image_name(fact)]
        if not images or not isinstance(row[tasks], list):
            imported.leave_out("classifications without answers, or whose subject names no picture")
            continue
        imported.leave_out("further pictures of a subject", images[-1], len(set(images)) - 1)
        record = {"image": images[0], "image_id": next(iter(known))}
        for task in row[tasks]:
            record |= _task_answers(task) if isinstance(task, dict) else {}
        yield record


def _task_answers(task: Row) -> Row:
    """A question's answer, a survey's choices and their answers, or a drawing's marks."""
    name, value = text_of(task.get("task_label") or task.get("task")), task.get("value")
    if not isinstance(value, list) or not value or not all(isinstance(v, dict) for v in value):
        return {name: value}
    if all("task" in item for item in value):
        return {key: cell for item in value for key, cell in _task_answers(item).items()}
    if not all("choice" in item for item in value):
        return {name: [{k: v for k, v in m.items() if k not in _MARK_BOOKKEEPING} for m in value]}
    # With several choices, the answers would be about different things in one picture.
    answers = value[0].get("answers") if len(value) == 1 else None
    chosen = [item["choice"] for item in value]
    return {"class": chosen[0] if len(chosen) == 1 else chosen, name: answers or {}}


def _take_majority(imported: Imported) -> None:
    answers: defaultdict[str, list[Row]] = defaultdict(list)
    for row in imported.rows:
        answers[str([row.get(key) for key in ("image", "bbox", *BOX_NAMES)])].append(row)
    if len(answers) < len(imported.rows):
        imported.notes.append(
            f"{len(imported.rows):,} answers are about {len(answers):,} pictures or boxes. Each "
            "has the commonest answer, and a tie is unknown."
        )
    imported.rows = [
        {key: _majority([r.get(key) for r in rows]) for key in {k: 0 for r in rows for k in r}}
        for rows in answers.values()
    ]


def _majority(cells: list[Any]) -> Any:
    """The commonest answer; or of lists, the tags that over half have."""
    cells = [cell for cell in cells if isinstance(cell, list) or text_of(cell)]
    if any(isinstance(cell, list) for cell in cells):
        lists = (cell if isinstance(cell, list) else [cell] for cell in cells)
        votes = Counter(tag for tags in lists for tag in dict.fromkeys(map(text_of, tags)))
        return [tag for tag, count in votes.items() if 2 * count > len(cells)]
    keys = [key_of(text_of(cell)) for cell in cells]
    top = Counter(keys).most_common(2)
    if not top or (len(top) == 2 and top[0][1] == top[1][1]):
        return None
    return cells[keys.index(top[0][0])]
