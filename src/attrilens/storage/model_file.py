"""Reading a model file of any format, and writing one in today's."""

import os

import numpy as np

from attrilens.errors import InputError
from attrilens.storage import format1, layout
from attrilens.storage.archive import read_archive, write_archive
from attrilens.storage.contents import ModelContents


def write_model(model: ModelContents, path: str | os.PathLike[str]) -> None:
    write_archive(path, *layout.encode(model))


def read_model(path: str | os.PathLike[str]) -> ModelContents:
    """A model, whose parts are tried on one row to see that they fit together."""
    version, header, arrays = read_archive(path)
    try:
        if version == 1:
            header, arrays = format1.upgrade(header, arrays)
        model = layout.decode(header, arrays)
        _try_one_row(model)
        if model.predictor.fallback:
            _try_one_row(model.without_head)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"The model {path} was altered: its parts do not fit together.") from error
    return model


def _try_one_row(model: ModelContents) -> None:
    row = np.zeros((1, model.predictor.width), np.float32)
    scores = model.predictor.predict(row, model.classes.new)
    if model.predictor.familiar:
        model.predictor.familiar.oddness(row)
    found = scores.probabilities.shape[1], scores.classes.shape[1]
    if found != (len(model.schema.columns), len(model.classes.columns)):
        raise ValueError(found)
