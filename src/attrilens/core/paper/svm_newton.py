"""Linear SVMs on few features, many at a time, by Newton's method on the augmented Lagrangian.

With slack ``u = 1 - y f(x)``, the hinge's slope is a step at ``u = 0``. Each round replaces the
step by the ramp ``clip(anchor + u / width, 0, 1)`` and minimises the smooth objective that results.
The slopes at the minimum, which are the dual variables over C, are the next round's anchors. So
the rounds reach the true hinge while the ramp is still wide enough for Newton's method, and the
duality gap says when. Only rows on the ramp bend the objective, so the Hessian is updated from the
few that step on or off. The squared hinge is a ramp without a top, and needs one round.
"""

from dataclasses import dataclass, fields

import numpy as np

MOST_STEPS = 500
# A round narrows the ramp by this factor, and a new C starts from a ramp at least this wide.
NARROWING, NARROWEST, RESTART = 0.5, 1e-3, 0.1
# A line search ends when the objective falls at under this share of its first rate.
FLAT = 0.3
# The product of C, cost and a row's squared length past which C is approached in steps.
GENTLE = 1e4


@dataclass
class _Batch:
    """Problems under way, one to a row of each array."""

    index: np.ndarray
    sign: np.ndarray
    cost: np.ndarray
    w: np.ndarray
    anchor: np.ndarray
    ramp: np.ndarray
    width: np.ndarray
    on_ramp: np.ndarray
    curvature: np.ndarray
    gap: np.ndarray
    stage: np.ndarray

    def keep(self, mask: np.ndarray) -> _Batch:
        return _Batch(*(getattr(self, field.name)[mask] for field in fields(self)))


def newton_path(
    X: np.ndarray,
    sign: np.ndarray,
    cost: np.ndarray,
    Cs: np.ndarray,
    squared: bool,
    tol: float,
    leeway: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve each problem at each of the rising `Cs`, starting from its solution at the one before.

    Parameters
    ----------
    X : ndarray of shape (n, k + 1)
        Centred features, then a column of ones.
    sign, cost : ndarray of shape (b, n)
        Each problem's labels as -1 or 1, and its weights.
    leeway : float
        The slack that the caller will remove by scaling the solution up.

    Returns
    -------
    w : ndarray of shape (len(Cs), b, k + 1)
    converged : bool ndarray of shape (b,)
    """
    (b, n), k = sign.shape, X.shape[1]
    top = np.inf if squared else 1.0
    severity = Cs[0] * cost.max() * np.vecdot(X[:, :-1], X[:, :-1]).mean() / GENTLE
    lead_in = int(np.ceil(np.log10(max(severity, 1)) / 2))
    Cs = np.r_[Cs[0] / 100.0 ** np.arange(lead_in, 0, -1), Cs]
    width = np.full(b, 0.5 if squared else 2.0)
    batch = _Batch(
        index=np.arange(b),
        sign=sign,
        cost=cost,
        w=np.zeros((b, k)),
        anchor=np.zeros((b, n)),
        ramp=np.ones((b, n)) / width[:, None],
        width=width,
        on_ramp=np.zeros((b, n), bool),
        curvature=np.zeros((b, k, k)),
        gap=cost.sum(axis=1),
        stage=np.zeros(b, int),
    )
    path, converged = np.zeros((len(Cs), b, k)), np.zeros(b, bool)
    for _ in range(MOST_STEPS * len(Cs)):
        decrease = _newton_step(X, batch, 1 / Cs[batch.stage], top)
        ready = np.flatnonzero(decrease <= batch.gap)
        penalty = 1 / Cs[batch.stage[ready]]
        solved, separated = _end_round(X, batch, ready, penalty, top, tol, leeway)
        path[batch.stage, batch.index] = batch.w
        batch.stage[solved] += 1
        for i in separated:  # Without any loss, a larger C changes nothing.
            path[batch.stage[i] :, batch.index[i]], batch.stage[i] = batch.w[i], len(Cs)
        finished = batch.stage == len(Cs)
        converged[batch.index[finished]] = True
        if finished.all():
            break
        if finished.any():
            batch = batch.keep(~finished)
    return path[lead_in:], converged


def _newton_step(X: np.ndarray, batch: _Batch, penalty: np.ndarray, top: float) -> np.ndarray:
    """Step on ``penalty |w|^2 / 2 + loss``, and return the decrease that its model promised."""
    slope = batch.ramp.clip(0, top)
    on_ramp = slope == batch.ramp
    moved = on_ramp != batch.on_ramp
    # Starting afresh, where that is no more work, also drops the rounding error of past updates.
    afresh = np.count_nonzero(moved, axis=1) >= np.count_nonzero(on_ramp, axis=1)
    moved[afresh], batch.curvature[afresh] = on_ramp[afresh], 0
    for i in np.flatnonzero(moved.any(axis=1)):
        rows = moved[i].nonzero()[0]
        part = X.take(rows, axis=0)
        change = batch.cost[i].take(rows) * np.where(on_ramp[i].take(rows), 1.0, -1.0)
        batch.curvature[i] += (part.T * change) @ part
    batch.on_ramp = on_ramp
    ridge = np.repeat(penalty[:, None], X.shape[1], axis=1)
    ridge[:, -1] = 0
    slope *= batch.cost
    slope *= batch.sign
    gradient = ridge * batch.w - slope @ X
    hessian = batch.curvature / batch.width[:, None, None]
    diagonal = np.einsum("bii->bi", hessian)
    diagonal += ridge + 1e-12 * np.abs(diagonal)
    # With no row on the ramp, nothing would limit the intercept's step.
    diagonal[:, -1] += 1e-3 * np.abs(gradient[:, -1]) + 1e-9 * batch.gap + 1e-300
    step = -np.linalg.solve(hessian, gradient[..., None])[..., 0]
    descent = -np.vecdot(gradient, step)
    shift = (step / batch.width[:, None]) @ X.T
    shift *= batch.sign
    pull = ridge * step
    length = _line_search(
        batch, shift, top, descent, np.vecdot(pull, batch.w), np.vecdot(pull, step)
    )
    batch.w += length[:, None] * step
    # A step that was cut short shows that the model, and so its promise, is not to be trusted.
    return descent / (2 * length.clip(1e-8))


def _line_search(
    batch: _Batch,
    shift: np.ndarray,
    top: float,
    descent: np.ndarray,
    linear: np.ndarray,
    quadratic: np.ndarray,
) -> np.ndarray:
    """Move the ramps to where each objective has nearly stopped falling, by regula falsi."""
    weighted = shift * batch.cost
    length = np.ones(len(shift))
    low, high, at_low, at_high = 0 * length, length.copy(), -descent, 0 * length
    batch.ramp -= shift
    todo = np.arange(len(shift))
    rows: slice | np.ndarray = slice(None)
    for attempt in range(30):
        loss = np.vecdot(batch.ramp[rows].clip(0, top), weighted[rows]) * batch.width[rows]
        rate = linear[rows] + length[rows] * quadratic[rows] - loss
        past = rate > 0
        # Even a little way past the minimum, the objective can be higher than at the start.
        steep = (rate < -FLAT * descent[rows]) & (attempt > 0)
        far = ((rate > 1e-6 * descent[rows]) | steep) & (descent[rows] > 0)
        rows = todo = todo[far]
        if not len(todo):
            break
        rate, past = rate[far], past[far]
        over, short = todo[past], todo[~past]
        high[over], at_high[over] = length[over], rate[past]
        low[short], at_low[short] = length[short], rate[~past]
        share = (at_low[todo] / (at_low[todo] - at_high[todo])).clip(0.15, 0.85)
        new = low[todo] + share * (high[todo] - low[todo])
        batch.ramp[todo] += (length[todo] - new)[:, None] * shift[todo]
        length[todo] = new
    return length


def _end_round(
    X: np.ndarray,
    batch: _Batch,
    ready: np.ndarray,
    penalty: np.ndarray,
    top: float,
    tol: float,
    leeway: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Start the next round of the `ready` problems. Return the solved, and those with no loss."""
    ramp, cost, width = batch.ramp[ready], batch.cost[ready], batch.width[ready]
    slack, slope = (ramp - batch.anchor[ready]) * width[:, None], ramp.clip(0, top)
    hinge = np.maximum(slack - leeway, 0)
    loss = np.vecdot(cost, hinge if top == 1 else hinge * hinge)
    w = batch.w[ready, :-1]
    allowed = tol * (penalty * np.vecdot(w, w) / 2 + loss)
    # The duality gap has a part from the ramp, and a part from the gradient that is left.
    gap = loss - np.vecdot(cost * slope, slack) if top == 1 else 0 * loss
    pull = (cost * slope * batch.sign[ready]) @ X
    left = penalty[:, None] * w - pull[:, :-1]
    solved = gap + np.vecdot(left, left) / (2 * penalty) + np.abs(pull[:, -1]) / 10 <= allowed
    batch.gap[ready] = np.maximum(gap, allowed / 2)
    if top == 1:
        width = np.where(solved, width.clip(RESTART), (width * NARROWING).clip(NARROWEST))
        move = solved | (gap > allowed / 2)
        rows = ready[move]
        batch.width[rows], batch.anchor[rows] = width[move], slope[move]
        batch.ramp[rows] = slope[move] + slack[move] / width[move, None]
    return ready[solved], ready[solved & (loss == 0)]
