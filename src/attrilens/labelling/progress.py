"""How far each attribute has come, as a table."""

from collections.abc import Sequence

import pandas as pd

from attrilens.dataset.definition import Definition
from attrilens.labelling.status import Status


def progress_table(statuses: Sequence[tuple[Definition, Status]]) -> pd.DataFrame:
    """A row for each attribute, and for the class.

    The columns are ``attribute``; the counts ``answers``, ``random`` and ``rarest``; the
    ``accuracy`` on the random ones, with ``low`` and ``high`` as its 95% interval, and
    that of always giving the ``commonest`` answer; a ``verdict`` of ``done``, ``more`` or
    ``not learnable``; how many more ``pages`` are worth answering; and the ``curve`` of answers
    and accuracy so far. A number has its mean ``error`` in place of an accuracy.
    """
    figures = dict.fromkeys(("accuracy", "low", "high", "commonest"), float)
    names = ["answers", "random", "rarest", *figures, "verdict", "pages", "curve", "error"]
    figures["error"] = float
    rows = [
        [definition.name, *(getattr(status, name) for name in names)]
        for definition, status in statuses
    ]
    return pd.DataFrame(rows, columns=["attribute", *names]).astype(figures)
