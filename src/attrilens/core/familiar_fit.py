"""Learn from the training rows what a familiar picture is."""

import numpy as np

from attrilens.core.blocks.rows import Rows
from attrilens.core.familiar import (
    DESCRIBED,
    Familiar,
    FamiliarColours,
    SceneDetector,
    colour_profiles,
)
from attrilens.core.projection import unit
from attrilens.core.targets import Targets

PROTOTYPES, MEASURED_ROWS, FEWEST_ROWS, FEWEST_GROUPS = 512, 2000, 10, 3
# The limit lies past the training rows' 99th percentile by a share of their spread, and by more
# if they are few. Very uniform pictures, such as cells, get a multiple of their median instead, up
# to a cap. These were chosen on training pictures of cells, photographs and a shop's catalogue.
MARGIN, MARGIN_IF_FEW, UNIFORM, UNIFORM_CAP = 0.15, 2.5, 4, 0.2
# The same for all colours and for lightness, whose tails are longer. The least limits let a uniform
# set take the small changes of exposure that leave its answers alone.
COLOUR_MARGINS, LEAST_COLOUR_LIMITS = np.array([0.5, 1.0]), np.array([0.1, 0.02])
LIGHTNESSES = 6
# A few pictures show little of how lighting and stains vary. Under the first count they set no
# limits on colour, and at the second the limits are doubled.
FEWEST_COLOUR_GROUPS, FEW_COLOUR_GROUPS = 10, 15
# Labels rest on colour if they may correlate this much with those of the rows of nearest colours.
COLOUR_NEIGHBOURS, COLOUR_CORRELATION = 5, 0.3
# A ridge regression scores boxes 0 and scenes 1. The cut lies above this share of held-out boxes,
# and no lower than spares cut-outs of large objects. Chosen on BCCD and a-Pascal's training rows.
BOX_ROWS, SCENE_RIDGE, BOXES_UNDER_CUT, LEAST_SCENE_CUT = 1000, 0.3, 0.997, 0.6


def fit_familiar(X: Rows, targets: Targets, scenes: np.ndarray) -> Familiar | None:
    """None if the rows are too few to say what is usual.

    Parameters
    ----------
    X, targets : the training rows. Rare labels get a place among the prototypes.
    scenes : (s, d) the features of whole pictures from which rows were cut; often none.
    """
    if len(targets) < FEWEST_ROWS:
        return None
    pooled, colour = X.layout.pooled, X.layout.colour
    kept, measured = targets.sample(PROTOTYPES)[0], targets.sample(MEASURED_ROWS)[0]
    prototypes, rows = (X.select(mask).load().astype(np.float32) for mask in (kept, measured))
    group_count = len(np.unique(targets.groups[measured]))
    groups = targets.groups if group_count >= FEWEST_GROUPS else np.arange(len(targets))
    unrelated = groups[measured, None] != groups[kept]
    few_margin = MARGIN_IF_FEW / group_count**0.5

    directions = unit(prototypes[:, pooled])
    usual, far = _usual_and_far(_cosines(unit(rows[:, pooled]), directions, unrelated))
    limit = far + (MARGIN + few_margin) * (far - usual)
    limit = max(limit, min(UNIFORM * usual, UNIFORM_CAP), 1e-3)

    colours = None
    if colour is not None and group_count >= FEWEST_COLOUR_GROUPS:
        known, asked = (
            part[:, colour].reshape(len(part), LIGHTNESSES, -1) for part in (prototypes, rows)
        )
        pairs = zip(colour_profiles(asked), colour_profiles(known), strict=True)
        cosines = [_cosines(*pair, unrelated) for pair in pairs]
        if _labels_follow(cosines[0], targets[measured], targets[kept]):
            limits = _colour_limits(cosines, few_margin)
            limits *= 1 + (FEW_COLOUR_GROUPS / group_count) ** 2
            colours = FamiliarColours(known.astype(np.float16), limits)
    return Familiar(
        layout=X.layout,
        prototypes=directions.astype(np.float16),
        limits=np.array([limit, DESCRIBED * limit], np.float32),
        colours=colours,
        scenes=_fit_scene_detector(rows[:, pooled], scenes[:, pooled]) if len(scenes) else None,
    )


def _cosines(rows: np.ndarray, prototypes: np.ndarray, unrelated: np.ndarray) -> np.ndarray:
    return np.where(unrelated, rows @ prototypes.T, -1)


def _usual_and_far(cosines: np.ndarray) -> np.ndarray:
    """The median and the 99th percentile of the distance to the nearest prototype."""
    return np.quantile(1 - cosines.max(1), [0.5, 0.99])


def _colour_limits(cosines: list[np.ndarray], few_margin: float) -> np.ndarray:
    usual, far = np.transpose([_usual_and_far(part) for part in cosines])
    limits = far + (COLOUR_MARGINS + few_margin) * (far - usual)
    return np.asarray(np.maximum(limits, LEAST_COLOUR_LIMITS), np.float32)


def _labels_follow(cosines: np.ndarray, rows: Targets, prototypes: Targets) -> bool:
    """Whether any label may be told from those of the nearest prototypes. A column with too few
    labels to rule that out, such as one that was learned from words, counts as a yes.
    """
    nearest = np.argsort(-cosines, axis=1)[:, :COLOUR_NEIGHBOURS]
    for labels, known in zip(rows.matrix().T, prototypes.matrix().T, strict=True):
        labelled = ~np.isnan(labels)
        if not labelled.any():
            return True
        truth = labels[labelled] - labels[labelled].mean()
        votes = np.nan_to_num(known - labels[labelled].mean())[nearest[labelled]].sum(1)
        correlation = unit(truth) @ unit(votes - votes.mean())
        if correlation + 1 / np.sqrt(len(truth)) > COLOUR_CORRELATION:
            return True
    return False


def _fit_scene_detector(boxes: np.ndarray, scenes: np.ndarray) -> SceneDetector:
    boxes = boxes[np.random.default_rng(0).permutation(len(boxes))[:BOX_ROWS]]
    X = np.vstack([boxes, scenes]).astype(float)
    is_scene = np.arange(len(X)) >= len(boxes)
    center, spread = boxes.mean(0), (X.std(0) + 1e-6) * np.sqrt(X.shape[1])
    Z = (X - center) / spread

    inverse = np.linalg.inv(Z @ Z.T + SCENE_RIDGE * np.eye(len(Z)))
    dual = inverse @ is_scene
    left_out = is_scene - dual / np.diag(inverse)
    cut = max(np.quantile(left_out[~is_scene], BOXES_UNDER_CUT), LEAST_SCENE_CUT)
    weights = Z.T @ dual / spread / cut
    return SceneDetector(weights.astype(np.float32), np.array([-center @ weights], np.float32))
