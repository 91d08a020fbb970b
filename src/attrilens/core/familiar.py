"""Whether a picture is like a model's training pictures: in kind, in colour and in framing."""

from dataclasses import dataclass
from enum import IntFlag
from functools import cached_property

import numpy as np

from attrilens.core.feature_layout import FeatureLayout
from attrilens.core.new_classes.matching import NewClass
from attrilens.core.projection import unit

# A picture that a described class wins may lie this many times as far.
DESCRIBED = 2


class Reason(IntFlag):
    """Why a picture is unfamiliar. An array of reasons holds 0 for a familiar picture."""

    UNLIKE = 1
    COLOUR = 2
    SCENE = 4


def colour_profiles(histograms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit rows for all the colours, and for lightness alone, of `histograms` (n, lightness, hue)
    that hold the square roots of shares.
    """
    histograms = histograms.astype(np.float32)
    n, lightnesses, hues = histograms.shape
    return unit(histograms.reshape(n, lightnesses * hues)), unit(np.linalg.norm(histograms, axis=2))


@dataclass(frozen=True)
class FamiliarColours:
    """The `histograms` (k, lightness, hue) of some training rows, and two `limits` on the cosine
    distance to the nearest, for the `colour_profiles`.
    """

    histograms: np.ndarray
    limits: np.ndarray

    @cached_property
    def profiles(self) -> tuple[np.ndarray, np.ndarray]:
        return colour_profiles(self.histograms)

    def oddness(self, colour: np.ndarray) -> np.ndarray:
        profiles = colour_profiles(colour.reshape(len(colour), *self.histograms.shape[1:]))
        pairs = zip(profiles, self.profiles, strict=True)
        distances = np.column_stack([1 - (rows @ known.T).max(1) for rows, known in pairs])
        return np.asarray((distances / self.limits).max(1))


@dataclass(frozen=True)
class SceneDetector:
    """``pooled @ weights + intercept`` is over 1 for a whole picture like those from which the
    training boxes were cut, and near 0 for the boxes.
    """

    weights: np.ndarray
    intercept: np.ndarray

    def oddness(self, pooled: np.ndarray) -> np.ndarray:
        return np.asarray(pooled @ self.weights + self.intercept)


@dataclass(frozen=True)
class Familiar:
    """What a model's training pictures were like.

    Attributes
    ----------
    layout : the blocks of the features.
    prototypes : (k, d) the pooled features of some training rows, as unit vectors.
    limits : (2,) on the cosine distance to the nearest: for any picture, and for one that a
        described class wins.
    colours : None if the labels have nothing to do with colour.
    scenes : None unless the model was trained on boxes.
    """

    layout: FeatureLayout
    prototypes: np.ndarray
    limits: np.ndarray
    colours: FamiliarColours | None = None
    scenes: SceneDetector | None = None

    @cached_property
    def _prototypes(self) -> np.ndarray:
        return self.prototypes.astype(np.float32)

    def oddness(self, X: np.ndarray) -> np.ndarray:
        """A column (n, 3) for each `Reason`, as a multiple of its limit: over 1 is unfamiliar."""
        distance = 1 - (self.directions(X) @ self._prototypes.T).max(1)
        zeros = np.zeros(len(X), np.float32)
        colour = self.colours.oddness(X[:, self.layout.colour]) if self.colours else zeros
        scene = self.scenes.oddness(X[:, self.layout.pooled]) if self.scenes else zeros
        return np.column_stack([distance / self.limits[0], colour, scene])

    def is_scene(self, X: np.ndarray) -> np.ndarray:
        _, _, scene = self.oddness(X).T
        return np.asarray(scene > 1)

    def allowance(self, item: NewClass) -> np.ndarray:
        """The `oddness` (3,) up to which a picture that an added class wins is still familiar.

        A class whose own examples have new colours, or are whole scenes, lifts that limit.
        """
        allowance = np.array([self.limits[1] / self.limits[0], DESCRIBED, 1])
        for mean in example_means(item):
            allowance[1:][self.oddness(mean[None])[0, 1:] > 1] = np.inf
        return allowance

    def exceeded(self, X: np.ndarray, oddness: np.ndarray, item: NewClass) -> np.ndarray:
        """The limits (n, 3) that rows exceed although an added class wins them. A row that is
        nearer to the class's examples than to any training row is not unlike them.
        """
        exceeded, distance = oddness > self.allowance(item), oddness[:, 0] * self.limits[0]
        for mean in example_means(item):
            exceeded[:, 0] &= 1 - self.directions(X) @ self.directions(mean[None])[0] >= distance
        return np.asarray(exceeded)

    def directions(self, X: np.ndarray) -> np.ndarray:
        return unit(X[:, self.layout.pooled].astype(np.float32))


def example_means(item: NewClass) -> list[np.ndarray]:
    return [mean for mean in (item.mean, item.pool_mean) if mean is not None]


def reasons_from(exceeded: np.ndarray) -> np.ndarray:
    """Each row's reasons (n,), given the limits (n, 3) that it exceeds."""
    return np.asarray(exceeded @ np.array(list(Reason)), np.uint8)


def allowing_boxes(reasons: np.ndarray, boxed: np.ndarray | bool) -> np.ndarray:
    """`reasons` with no row a scene that the user cut out with a box."""
    reasons = np.asarray(reasons, np.uint8)
    return np.where(boxed, reasons & np.uint8(~Reason.SCENE), reasons)


def overall_oddness(oddness: np.ndarray, boxed: np.ndarray) -> np.ndarray:
    """The largest (n,) of each row's `Familiar.oddness`, by the same rule."""
    unlike, colour, scene = oddness.T
    return np.asarray(np.max([unlike, colour, np.where(boxed, 0, scene)], axis=0))
