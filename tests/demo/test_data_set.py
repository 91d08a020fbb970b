import numpy as np
import pandas as pd
import pytest
from PIL import Image

from attrilens.demo.beetle import draw_beetle
from attrilens.demo.data_set import CHANCE_FLAGS, FLAGS, NEW_CLASS, draw_demo


def test_the_demo_folder(tmp_path):
    draw_demo(tmp_path)
    labels, test, new = (
        pd.read_csv(tmp_path / f"{n}.csv") for n in ("labels", "test", "new_class")
    )
    assert sorted([*labels.image, *test.image]) == sorted(p.name for p in tmp_path.glob("images/*"))
    assert set(test["class"]) - set(labels["class"]) == set(new["class"]) == {NEW_CLASS}
    assert "synthetic" in (tmp_path / "README.txt").read_text()

    unseen = test[test["class"] == NEW_CLASS]
    for column, chance in new.iloc[0, 1:].dropna().items():
        name, _, value = column.partition("=")
        assert labels["class"][labels[name] == (value or "yes")].nunique() >= 3
        assert chance not in (0, 1) or (unseen[name] == (value or "yes")).mean() == chance

    spotless = labels[(labels.pattern == "plain") & labels.colour.isin(["red", "blue"])]
    for row in spotless.itertuples():
        red, _, blue = Image.open(tmp_path / "images" / row.image).getpixel((120, 150))
        assert (red > blue) == (row.colour == "red")


@pytest.mark.parametrize("flag", [*FLAGS, *CHANCE_FLAGS])
def test_each_attribute_shows(flag):
    def drawn(has):
        return np.asarray(draw_beetle("red", "plain", has, np.random.default_rng(0)), int)

    assert np.array_equal(drawn({flag}), drawn({flag}))
    assert (np.abs(drawn({flag}) - drawn(())).max(axis=2) > 40).mean() > 0.002
