"""Recognise images by named attributes, and learn new classes from descriptions."""

import importlib
from typing import TYPE_CHECKING, Any

from attrilens.version import __version__ as __version__

if TYPE_CHECKING:
    from attrilens.errors import InputError as InputError
    from attrilens.estimators.attributes import AttributeClassifier as AttributeClassifier
    from attrilens.estimators.simpls import SIMPLS as SIMPLS
    from attrilens.estimators.svc import MultiLabelSVC as MultiLabelSVC
    from attrilens.estimators.zero_shot import ZeroShotClassifier as ZeroShotClassifier
    from attrilens.labelling.review import review as review
    from attrilens.labelling.start import label as label
    from attrilens.model.embedding import embed as embed
    from attrilens.model.model import Model as Model
    from attrilens.model.model import load as load
    from attrilens.model.score import score as score
    from attrilens.training.train import train as train

# Loaded on first use, so that `attrilens --help` imports none of the libraries.
_HOMES = {
    "label": "labelling.start",
    "review": "labelling.review",
    "train": "training.train",
    "load": "model.model",
    "embed": "model.embedding",
    "score": "model.score",
    "Model": "model.model",
    "SIMPLS": "estimators.simpls",
    "MultiLabelSVC": "estimators.svc",
    "AttributeClassifier": "estimators.attributes",
    "ZeroShotClassifier": "estimators.zero_shot",
    "InputError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'attrilens' has no attribute {name!r}")
    return getattr(importlib.import_module(f"attrilens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
