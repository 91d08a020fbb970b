import numpy as np
from PIL import Image

from attrilens.demo.trays import draw_trays

BOX = ["xmin", "ymin", "xmax", "ymax"]


def test_each_beetle_fills_its_box_and_none_is_without_one(tmp_path):
    table = draw_trays(tmp_path, 6, size=(256, 192), length=64, beetles=(2, 3))
    assert table[table.xmin.isna()].dropna(axis=1).to_dict("records") == [
        {"image": "tray_0_006.jpg"}
    ]
    for image, rows in table.groupby("image"):
        dark = np.asarray(Image.open(tmp_path / image)).max(axis=2) < 100
        outside = dark.copy()
        for left, top, right, bottom in rows[BOX].dropna().to_numpy(int):
            assert 0 <= left < right <= 256
            assert 0 <= top < bottom <= 192
            assert dark[top:bottom, left:right].mean() > 0.02
            outside[top:bottom, left:right] = False
        assert not outside.any()


def test_a_seed_gives_its_own_trays_each_time(tmp_path):
    first, again, other = (draw_trays(tmp_path, 1, seed, beetles=(2, 2)) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first[BOX].equals(other[BOX])
