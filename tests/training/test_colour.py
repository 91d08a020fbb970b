import pandas as pd

import attrilens
from attrilens.images.backbones.registry import backbone_from, choose_backbone


def test_the_histogram_helps_to_name_colours(data, monkeypatch):
    monkeypatch.setattr("attrilens.model.attention.MOST_ROWS", 0)  # Only one could have a head.
    table, usual = (
        pd.read_csv(data / "fashion/train.csv")[["image", "baseColour"]],
        choose_backbone(None),
    )
    plain = backbone_from(usual.recipe | {"colour": False, "width": usual.pooled_width})
    found = []
    for backbone in usual, plain:
        model = attrilens.train(table[:200], data / "fashion/images", backbone=backbone)
        found.append(
            model.evaluate(table[200:350], data / "fashion/images")["named"][0]["accuracy"]
        )
    assert found[0] > found[1] + 0.06
