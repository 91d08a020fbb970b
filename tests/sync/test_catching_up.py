import numpy as np
import pandas as pd

import attrilens
from attrilens.core.progress import silent


def test_others_pages_need_no_merge_but_an_edit_among_them_is_seen(tmp_path):
    X, path = np.random.default_rng(0).normal(size=(200, 3)), tmp_path / "labels.csv"
    pd.DataFrame({"id": range(200), "remark": ""}).to_csv(path, index=False)
    schema = {"a": "yes/no", "b": "yes/no", "remark": "ignore"}
    ana, bo = (
        attrilens.label(path, features=X, schema=schema, labeller=name, progress=silent)
        for name in ("ana", "bo")
    )

    def answer(work, *attributes):
        for attribute in attributes:
            work.answer(page := work.ask(attribute), X[page.rows, 0] > 0)

    answer(ana, "a")
    answer(bo, "b")
    editions = ana.synced.edition, bo.synced.edition
    answer(ana, "a", "b", "a")
    ana.undo()
    answer(bo, "a", "b")
    answer(ana, "b")
    assert (ana.synced.edition, bo.synced.edition) == editions

    table = pd.read_csv(path, dtype=str)
    table.loc[7, "remark"] = "blurred"
    table.to_csv(path, index=False)
    answer(ana, "a")
    answer(bo, "a")
    assert pd.read_csv(path).remark[7] == "blurred"
    assert pd.read_csv(path)[["a", "b"]].count().sum() == bo.answers().in_table.sum()
