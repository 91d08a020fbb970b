"""How far each attribute has come, as a table."""

from collections.abc import Sequence

import pandas as pd

from attrilens.dataset.definition import Definition
from attrilens.labelling.status import Status

COLUMNS = {
    **dict.fromkeys(("answers", "random", "rarest"), int),
    **dict.fromkeys(("accuracy", "low", "high", "commonest"), float),
    **{"verdict": object, "pages": int, "curve": object, "error": float, "advice": object},
    **{"saved": bool, "rare": object},
    **dict.fromkeys(("examples", "recall", "precision", "answered"), float),
    **dict.fromkeys(("words_alone", "words_gain"), float),
}


def progress_table(statuses: Sequence[tuple[Definition, Status]]) -> pd.DataFrame:
    """A row for each attribute, and for the class: its name, and the `COLUMNS` of its `Status`."""
    rows = [
        [definition.name, *(getattr(status, name) for name in COLUMNS)]
        for definition, status in statuses
    ]
    typed = {name: dtype for name, dtype in COLUMNS.items() if dtype is not object}
    return pd.DataFrame(rows, columns=["attribute", *COLUMNS]).astype(typed)
