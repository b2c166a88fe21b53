"""Lasso and elastic net paths on sparse terms, by over-relaxed coordinate descent.

The `sparse` benchmark row needs it. A sweep costs one pass over the stored values of a working set.
The certificate is the general solver's, which also takes over where correlated terms make the sweeps crawl.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.solvers.columns.descent import Descent, Point
from foldwise.solvers.columns.objective import ScaledPenalty
from foldwise.solvers.kernel import exact_kernel

MOST_SWEEPS = 150
MOST_ROUNDS = 5
# Steps overshoot by up to this share, reached when there are as many non-zero terms as rows.
OVERSHOOT = 0.7
# Terms whose gradient is expected to reach this share of the penalty join the working set.
NEARLY = 0.97


def sparse_lasso_path(descent: Descent, point: Point, penalties: Sequence[ScaledPenalty]) -> Iterator[Point]:
    """As `descent.path`, for squared loss, q = 1 and no penalty weights."""
    terms, loss, y = descent.terms, descent.loss, descent.loss.response.y
    # In order of length, the loops over a term's values end where the processor predicts.
    by_length = np.argsort(np.diff(terms.indptr), kind="stable")
    root, place = np.sqrt(loss.share), np.argsort(by_length)
    weighted, squares = terms[by_length], descent.squares[by_length]
    weighted.data *= root[weighted.indices]
    rows, means = weighted.indices.astype(np.uint32), descent.centre * (weighted @ root)
    inverse_norms = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
    null, coef, older = point.intercept[0], np.zeros(len(squares)), np.zeros(len(squares))
    residual = root * (y - null)
    cross = older_cross = weighted @ residual
    allowed = descent.allowed(point, penalties[0])
    for penalty in penalties:
        expected, older_cross = np.abs(2 * cross - older_cross), cross
        trend, older = coef - older, coef.copy()
        for _ in range(MOST_ROUNDS):
            working = np.flatnonzero((coef != 0) | (expected > NEARLY * penalty.power))
            over = 1 + OVERSHOOT * min(np.count_nonzero(coef != 0) / len(root), 1.0)
            goal = 0.8 * allowed
            arrays = (
                weighted.data,
                rows,
                weighted.indptr,
                means,
                squares,
                working,
                root,
                residual,
                coef,
                trend,
            )
            settled = _relax(*arrays, penalty.power, penalty.ridge, over, goal)
            level = descent.centre * (root @ residual)
            centred = residual - level * root
            cross, scores = weighted @ centred, (y - centred / root)[:, None]
            point = Point(coef[place, None], np.array([null + level]), scores, loss.at(scores))
            allowed = descent.allowed(point, penalty)
            certified = _worst_miss(cross, coef, inverse_norms, penalty.power, penalty.ridge) <= allowed
            if certified or not settled:
                break
            expected, trend = np.abs(cross), np.zeros(len(coef))
        if certified:
            yield replace(point, converged=True)
        else:
            point = descent.solve(descent.at(point.coef, point.intercept), penalty)
            coef = point.coef[by_length, 0]
            residual = root * (y - null) - weighted.T @ coef
            cross = -(terms @ point.loss.gradient)[by_length, 0]
            yield point


@exact_kernel
def _worst_miss(cross: Floats, coef: Floats, inverse_norms: Floats, l1: float, l2: float) -> float:
    worst = 0.0
    for j in range(len(coef)):
        miss = abs(cross[j] - l2 * coef[j] - l1 * np.sign(coef[j])) - l1 * (coef[j] == 0)
        worst = max(worst, miss * inverse_norms[j])
    return worst


# Short columns run faster as written than vectorised.
@exact_kernel
def _relax(
    values: Floats, rows: Array, starts: Array, means: Floats, squares: Floats, working: Ints,
    root: Floats, residual: Floats, coef: Floats, trend: Floats,
    l1: float, l2: float, over: float, goal: float,
) -> bool:  # fmt: skip
    """Follow `trend`, then sweep until no KKT residual is above `goal`; False if that takes too long.

    The residual is kept without the intercept's share, which is `level * root`.
    """
    level, ends = 0.0, np.zeros(len(working) + 1, np.uint64)
    for i in range(len(root)):
        level += root[i] * residual[i]
    for k, j in enumerate(working):
        ends[k + 1] = ends[k] + np.uint64(starts[j + 1] - starts[j])
    # Side by side, the working terms stream from the cache.
    packed, packed_rows = np.empty(ends[-1]), np.empty(ends[-1], rows.dtype)
    for k, j in enumerate(working):
        move = trend[j] if coef[j] * (coef[j] + trend[j]) > 0 else -coef[j]
        coef[j] += move
        level -= move * means[j]
        for e in range(ends[k], ends[k + 1]):
            source = np.uint64(starts[j]) + e - ends[k]
            packed[e], packed_rows[e] = values[source], rows[source]
            residual[rows[source]] -= move * values[source]
    for _ in range(MOST_SWEEPS):
        unsettled = 0
        for k, j in enumerate(working):
            old, curvature = coef[j], squares[j] + l2
            cross, reach = -means[j] * level - l2 * old, over / curvature
            for e in range(ends[k], ends[k + 1]):
                cross += packed[e] * residual[packed_rows[e]]
            target = old + reach * cross
            coef[j] = target - min(max(target, -reach * l1), reach * l1)
            move = coef[j] - old
            if move != 0:
                level -= move * means[j]
                unsettled += (move * curvature) ** 2 > (goal * over) ** 2 * squares[j]
                for e in range(ends[k], ends[k + 1]):
                    residual[packed_rows[e]] -= move * packed[e]
        if not unsettled:
            return True
    return False
