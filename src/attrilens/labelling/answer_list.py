"""People's standing answers, as a table of who said what."""

from functools import partial

import numpy as np
import pandas as pd

from attrilens.dataset.definition import Answer, Definition
from attrilens.dataset.kinds import Value
from attrilens.dataset.record import Record
from attrilens.model.predictions import with_carried

COLUMNS = ["attribute", "value", "labeller", "time", "asked", "guess_shown", "validation"]


def value_of(definition: Definition, answer: Answer | None) -> Value:
    """An answer as people give it. What was typed and does not fit comes as it is."""
    if answer and answer.text:
        return answer.text
    return definition.attribute.decode(definition.labels([answer]))[0]


def answer_list(record: Record, items: np.ndarray, carried: pd.DataFrame) -> pd.DataFrame:
    """A row for each answer about some `items`, after those items' `carried` columns."""
    parts = [pd.DataFrame(columns=COLUMNS)]
    for definition in record.asked:
        rows = np.flatnonzero(record.standing(definition.id).by_person[items])
        cells = record.standing(definition.id)[items[rows]]
        provenances = cells.listed_provenances()
        columns = {
            "attribute": definition.name,
            "value": cells.map(partial(value_of, definition), object),
            "labeller": [each.labeller for each in provenances],
            "time": [each.time for each in provenances],
            "asked": [each.asked for each in provenances],
            "guess_shown": [each.guess_shown for each in provenances],
            "validation": record.validation_sample(definition.id)[items[rows]],
        }
        parts.append(pd.DataFrame(columns, index=rows, dtype=object))
    answers = pd.concat(parts).astype({"time": float, "guess_shown": bool, "validation": bool})
    answers["time"] = pd.to_datetime(answers["time"], unit="s", utc=True)
    rows = answers.index.to_numpy(int)
    listed = with_carried(carried.iloc[rows], dict(answers.reset_index(drop=True)))
    return listed.set_index(pd.Index(rows, name="row"))
