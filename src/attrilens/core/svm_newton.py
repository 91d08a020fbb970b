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

    def keep(self, mask: np.ndarray) -> "_Batch":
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
        Centred features, then a column of ones. Its dtype is that of the arithmetic on rows.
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
    width = np.full(b, 0.5 if squared else 2.0, X.dtype)
    batch = _Batch(
        index=np.arange(b),
        sign=sign,
        cost=cost,
        w=np.zeros((b, k)),
        anchor=np.zeros((b, n), X.dtype),
        ramp=np.ones((b, n), X.dtype) / width[:, None],
        width=width,
        on_ramp=np.zeros((b, n), bool),
        curvature=np.zeros((b, k, k)),
        gap=cost.sum(axis=1, dtype=float),
        stage=np.zeros(b, int),
    )
    path, converged = np.zeros((len(Cs), b, k)), np.zeros(b, bool)
    for _ in range(MOST_STEPS * len(Cs)):
        decrease = _newton_step(X, batch, 1 / Cs[batch.stage], top)
        ready = np.flatnonzero(decrease <= batch.gap)
        solved = _end_round(
            batch, ready, decrease[ready], 1 / Cs[batch.stage[ready]], squared, tol, leeway
        )
        path[batch.stage, batch.index] = batch.w
        batch.stage[solved] += 1
        finished = batch.stage == len(Cs)
        converged[batch.index[finished]] = True
        if finished.all():
            break
        if finished.any():
            batch = batch.keep(~finished)
    return path, converged


def _newton_step(X: np.ndarray, batch: _Batch, penalty: np.ndarray, top: float) -> np.ndarray:
    """Step on ``penalty |w|^2 / 2 + loss``, and return the decrease that its model promised."""
    slope = batch.ramp.clip(0, top)
    on_ramp = slope == batch.ramp
    for i, moved in enumerate(on_ramp != batch.on_ramp):
        rows = moved.nonzero()[0]
        if len(rows):
            part = X.take(rows, axis=0).astype(float, copy=False)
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
    shift = (step / batch.width[:, None]).astype(X.dtype) @ X.T
    shift *= batch.sign
    pull = ridge * step
    length = _line_search(
        batch, shift, top, descent, np.vecdot(pull, batch.w), np.vecdot(pull, step)
    )
    batch.w += length[:, None] * step
    return descent * np.maximum(length, 1) / 2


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
        far = (np.abs(rate) > FLAT * descent[rows]) & (past | (attempt > 0)) & (descent[rows] > 0)
        rows = todo = todo[far]
        if not len(todo):
            break
        rate, past = rate[far], past[far]
        over, short = todo[past], todo[~past]
        high[over], at_high[over] = length[over], rate[past]
        low[short], at_low[short] = length[short], rate[~past]
        share = (at_low[todo] / (at_low[todo] - at_high[todo])).clip(0.15, 0.85)
        new = low[todo] + share * (high[todo] - low[todo])
        batch.ramp[todo] += (length[todo] - new).astype(shift.dtype)[:, None] * shift[todo]
        length[todo] = new
    return length


def _end_round(
    batch: _Batch,
    ready: np.ndarray,
    decrease: np.ndarray,
    penalty: np.ndarray,
    squared: bool,
    tol: float,
    leeway: float,
) -> np.ndarray:
    """Start the next round of the `ready` problems, and return those that are solved."""
    ramp, cost, width = batch.ramp[ready], batch.cost[ready], batch.width[ready]
    slack = (ramp - batch.anchor[ready]) * width[:, None]
    hinge = np.maximum(slack - leeway, 0)
    loss = np.vecdot(cost, hinge * hinge if squared else hinge)
    w = batch.w[ready, :-1]
    allowed = tol * (penalty * np.vecdot(w, w) / 2 + loss)
    if squared:
        batch.gap[ready] = allowed
        return ready[decrease <= allowed]
    slope = ramp.clip(0, 1)
    gap = np.vecdot(cost, hinge - slope * slack)
    solved = gap + decrease <= allowed
    width = np.where(solved, np.maximum(width, RESTART), np.maximum(width * NARROWING, NARROWEST))
    batch.gap[ready], batch.width[ready] = np.maximum(gap, allowed / 2), width
    batch.anchor[ready], batch.ramp[ready] = slope, slope + slack / width[:, None]
    return ready[solved]
