"""A model's state as a JSON header and named arrays, and back.

The names of these types and of their fields are the model format. A change to any of them needs a
new format version, and a migration here.
"""

import os
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from attrilens.core.describer import Describer
from attrilens.core.matching import Matcher, NewClass, Space
from attrilens.core.projection import KernelProjection, LinearProjection, Scaler
from attrilens.core.recogniser import ClassHead, Recogniser
from attrilens.data.modelfile import read_archive, write_archive
from attrilens.data.schema import Attribute, Schema
from attrilens.errors import InputError
from attrilens.images.backbone import Backbone
from attrilens.model.state import State

_TYPES = {
    kind.__name__: kind
    for kind in (
        *(Attribute, Schema, Backbone, Scaler, KernelProjection, LinearProjection),
        *(Describer, ClassHead, Space, Matcher, NewClass, Recogniser),
    )
}


def write_state(state: State, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, np.ndarray] = {}
    header = {f.name: _flatten(getattr(state, f.name), f.name, arrays) for f in fields(State)}
    write_archive(path, header, arrays)


def read_state(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a `State`, whose parts are tried on one row to see that they fit together."""
    header, arrays = read_archive(path)
    try:
        parts = {name: _rebuild(value, arrays) for name, value in header.items()}
        state = State(**parts)
        row = state.recogniser.describer.projection.center[None]
        verdict = state.recogniser.judge(row.astype(np.float32), list(state.added.values()))
        found = row.shape[1], verdict.probabilities.shape[1], verdict.scores.shape[1]
        if found != (state.width, len(state.attributes), len(state.scored_classes)):
            raise ValueError(found)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"The model {path} was altered: its parts do not fit together.") from error
    return parts


def _flatten(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """JSON values as they are, and anything else as ``{kind: content}``."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"array": path}
    if is_dataclass(value):
        parts = {f.name: getattr(value, f.name) for f in fields(value)}
        return {
            type(value).__name__: {k: _flatten(v, f"{path}.{k}", arrays) for k, v in parts.items()}
        }
    if isinstance(value, dict):
        # Keys may be users' names, which must not become the names of the zip's members.
        pairs = enumerate(value.items())
        return {"dict": {k: _flatten(v, f"{path}.{i}", arrays) for i, (k, v) in pairs}}
    if isinstance(value, list | tuple):
        items = [_flatten(item, f"{path}.{i}", arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    return value


def _rebuild(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_rebuild(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "tuple":
        return tuple(_rebuild(content, arrays))
    parts = {key: _rebuild(item, arrays) for key, item in content.items()}
    return parts if kind == "dict" else _TYPES[kind](**parts)
