"""Model format 1, as commit 43db2c8 wrote it, turned into format 2's keys.

What this reads is frozen: it knows the format's names and constants, and none of today's classes.
"""

from typing import Any

import numpy as np

# Format 1 held these in its code.
_RULES = {
    "least_tag": 0.0,
    "signature_ridge": 1.0,
    "signature_spread_floor": 0.02,
    "signature_whitening_floor": 0.1,
    "likeness_ridge": 0.3,
    "most_mixed": 1,
    "few_named": 6,
    "example_steps": [0, 1, 7],
    "pool_examples": 4,
    "penalty_fade": 8.0,
    "correction_sure_logit": 2.0,
    "correction_plain_surprise": 2.0,
    "correction_most_extra": 4.0,
    "correction_new_class_weight": 2.0,
}
_CUE_SCALES = np.array([1, 1, 4, 1, 8, 4, 8, 1], np.float32)
_LATER_CUES = [4, 4]
_MAX_COST = 0.03


def upgrade(header: Any, stored: dict[str, np.ndarray]) -> tuple[Any, dict[str, np.ndarray]]:
    """The header and arrays of the same model in format 2."""
    old = {name: _unwrapped(value, stored) for name, value in header.items()}
    recogniser, backbone, added = old["recogniser"], old["backbone"], old["added"]
    describer, head, matcher = (recogniser[part] for part in ("describer", "head", "matcher"))
    projection = describer["projection"]
    if old["width"] != len(projection.get("scaler", projection)["center"]):
        raise ValueError("width")
    folders = {
        "latent": projection,
        "latent/scaler": projection.get("scaler", {}),
        "attributes": describer,
        "classes": (head or {}) | {"signatures": recogniser["signatures"]},
        "matching": {
            "weights": np.insert(matcher["weights"] * _CUE_SCALES, _LATER_CUES, 0, axis=2)
        },
        "matching/scaler": matcher["scaler"],
        "matching/space": matcher["space"],
        "training": {"fingerprints": old["fingerprints"]},
        "backbone": backbone["arrays"] if backbone else {},
    }
    for i, item in enumerate(added.values()):
        folders[f"added/{i}"] = item | {"example_mean": item["mean"]}
    arrays = {
        f"{folder}/{key}": value
        for folder, parts in folders.items()
        for key, value in parts.items()
        if isinstance(value, np.ndarray)
    }
    rules = _RULES | {
        "latent": "kernel" if "scaler" in projection else "linear",
        "latent_arcsinh": "scaler" in projection and projection["scaler"]["compress"],
        "classes_from_logits": bool(head and head["on_logits"]),
        "new_classes_by_nearest_signature": recogniser["nearest"],
        "matching_arcsinh": matcher["scaler"]["compress"],
    }
    return {
        "features": old["width"],
        "attributes": old["schema"]["attributes"],
        "trained_classes": old["trained_classes"],
        "removed_classes": old["removed"],
        "added_classes": [
            {"name": name, "examples": item["n_examples"], "max_cost": _MAX_COST, "penalty": 0.0}
            for name, item in added.items()
        ],
        "backbone": backbone["recipe"] if backbone else None,
        "rules": rules,
        "held_out_folds": 0,
        "training": old["summary"],
    }, arrays


def _unwrapped(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Format 1 wrapped each array, tuple, dict and class as ``{its kind: its content}``."""
    if isinstance(value, list):
        return [_unwrapped(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "tuple":
        return _unwrapped(content, arrays)
    return {key: _unwrapped(item, arrays) for key, item in content.items()}
