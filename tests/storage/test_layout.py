import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import attrilens
from attrilens import InputError
from attrilens.storage.archive import read_archive, write_archive
from tests.shop import shop


@pytest.mark.parametrize("method", ["auto", "paper", "direct"])
def test_a_saved_model_is_the_same_model(method, fresh, tmp_path):
    known = shop().seen()
    model = attrilens.train(known.table, features=known.X, method=method)
    model.add_class("../ünï=[x]", has="horn", features=fresh.X[:2]).adapt(features=fresh.X)
    model.save(tmp_path / "m")
    loaded = attrilens.load(tmp_path / "m")
    assert loaded.summary == model.summary
    pd.testing.assert_frame_equal(
        loaded.predict(features=fresh.X), model.predict(features=fresh.X), atol=1e-4
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arrays: header.update(attributes={"os.system": {"command": "true"}}),
        lambda header, arrays: header.pop("rules"),
        lambda header, arrays: header.update(trained_classes=["one"]),
        lambda header, arrays: arrays.update({"attributes/coef": np.zeros((2, 2))}),
    ],
)
def test_a_rewritten_file_is_refused(model, tmp_path, change):
    model.save(tmp_path / "m")
    _, header, arrays = read_archive(tmp_path / "m")
    change(header, arrays)
    write_archive(tmp_path / "m", header, arrays)
    with pytest.raises(InputError, match="altered"):
        attrilens.load(tmp_path / "m")


@pytest.mark.parametrize("name", ["auto", "paper", "prototypes"])
def test_a_released_model_predicts_as_it_did(name):
    folder = Path(__file__).parent / "format2"
    model = attrilens.load(folder / f"{name}.attrilens")
    found = model.predict(features=folder / "features.npy", sure=0.9).to_csv(index=False)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(found)), pd.read_csv(folder / f"{name}.csv"), atol=1e-3
    )
