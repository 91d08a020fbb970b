"""How well a model finds objects. These names are keys of the model file, and of the JSON."""

import msgspec


class _AtThresholds(msgspec.Struct, frozen=True, kw_only=True):
    """What the default thresholds give. A figure that cannot be measured is None.

    Attributes
    ----------
    objects, found : how many objects are labelled, and how many were found.
    precision, recall : the share of the found ones that are right, and of the labelled ones that
        were found. A right one has the class of a labelled one, and an IoU of 0.5 or more with it.
    count_error, count_bias : the mean of a picture's found less its labelled objects, without the
        sign and with it.
    intervals : the 95% interval of each figure that has one, by name.
    """

    objects: int
    found: int
    precision: float | None
    recall: float | None
    count_error: float | None
    count_bias: float | None
    intervals: dict[str, tuple[float, float]]


class ClassFindingFigures(_AtThresholds, frozen=True, kw_only=True):
    """One class, with its average precision at an IoU of 0.5, and over those from 0.5 to 0.95."""

    name: str
    ap50: float | None
    ap50_95: float | None


class FindingFigures(_AtThresholds, frozen=True, kw_only=True):
    """All classes on some `pictures`. The two means leave out classes with no labelled object."""

    pictures: int
    map50: float | None
    map50_95: float | None
    classes: list[ClassFindingFigures]
