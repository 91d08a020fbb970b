"""A class's attributes as the app's ticks, which say less than a signature can."""

from dataclasses import replace

import numpy as np

from attrilens.core.new_classes.matching import NewClass
from attrilens.dataset.texts import rounded_numeral
from attrilens.model.descriptions import class_signatures, signature_from
from attrilens.model.explanation import RARE, USUAL
from attrilens.storage.contents import ModelContents


def ticks_of(model: ModelContents, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Masks (m,) of what a class has and lacks: usually, or as an added class was described."""
    ticked = ~np.isin(np.arange(len(model.schema.columns)), list(model.schema.numbers))
    if (item := model.classes.added.get(name)) is None:
        usual = class_signatures(model)[name]
        return (usual >= USUAL) & ticked, (usual <= RARE) & ticked
    has = item.signature >= 0.5
    for span in model.schema.choices:  # Several ticked values mean one or the other.
        has[span] = item.signature[span] > 0
    return has & ticked, ~has & ~np.isnan(item.signature) & ticked


def numbers_of(model: ModelContents, name: str) -> list[str]:
    """A class's usual or described numbers, as in ``weight=12``."""
    item = model.classes.added.get(name)
    signature = class_signatures(model)[name] if item is None else item.signature
    sizes = model.predictor.numbers.scale.sizes_of(signature)
    known = ((number, sizes[j]) for j, number in model.schema.numbers.items())
    return [f"{number}={rounded_numeral(size)}" for number, size in known if not np.isnan(size)]


def described(model: ModelContents, name: str, has: list[str], lacks: list[str]) -> NewClass:
    """The class that some ticks describe.

    If it replaces an added class, that keeps its examples, its adaptation, and the exact figure
    behind each tick that was left as it was.
    """
    schema = model.schema
    signature = signature_from(model, has, lacks)
    if (known := model.classes.get(name)) is None or known not in model.classes.added:
        return NewClass(signature)
    item, (had, lacked) = model.classes.added[known], ticks_of(model, known)
    same = (had == (signature > 0)) & (lacked == (signature == 0))
    same[list(schema.numbers)] = False
    for span in schema.choices:
        same[span] = (had[span] == (signature[span] > 0)).all()
    return replace(item, signature=np.where(same, item.signature, signature))
