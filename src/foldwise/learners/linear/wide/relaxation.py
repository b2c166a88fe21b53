"""Lasso and elastic net paths on sparse terms, by over-relaxed coordinate descent.

The `sparse` benchmark row needs it. A sweep costs one pass over the stored values of a working set.
The dummies of one category add up to the intercept, which would make single steps crawl. But they share no
row, so each such block is solved exactly, together with the intercept.
The certificate is the general solver's, which also takes over where correlated terms make the sweeps crawl.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints, Matrix
from foldwise.learners.kernel import exact_kernel
from foldwise.learners.linear.wide.descent import ColumnSolver
from foldwise.learners.linear.wide.objective import ScaledPenalty

MOST_SWEEPS = 150
MOST_ROUNDS = 5
MOST_BLOCK_STEPS = 60
# Steps overshoot by up to this share, reached when there are as many non-zero terms as rows.
OVERSHOOT = 0.7
# Terms whose gradient is expected to reach this share of the penalty join the working set.
NEARLY = 0.97


class SparseTerms(NamedTuple):
    """Sparse terms, each row multiplied by `root`, the square root of its share of the weight.

    values, rows, starts: as in CSR. means, squares: (terms,) as the intercept, if any, leaves them.
    edges: (blocks + 1,) where each block starts and ends. The terms before the first are in no block.
    """

    values: Floats
    rows: Array
    starts: Array
    means: Floats
    squares: Floats
    root: Floats
    edges: Ints


def sparse_lasso_path(
    descent: ColumnSolver, penalties: Sequence[ScaledPenalty]
) -> Iterator[tuple[Ints, Floats, float, bool]]:
    """For each penalty: the non-zero terms, their coefficients, the intercept, and whether it is certified.

    The loss is squared, q is 1, and there are no penalty weights.
    """
    y, root = descent.loss.response.y, np.sqrt(descent.loss.share)
    order, edges = _order_of(descent.terms)
    terms = descent.terms[order]
    terms.data *= root[terms.indices]
    stored = terms.data, terms.indices.astype(np.uint32), terms.indptr.astype(np.uint64)
    columns = SparseTerms(*stored, descent.centre * (terms @ root), descent.squares[order], root, edges)
    coef, trend, residual = np.zeros(len(order)), np.zeros(len(order)), root * y
    cross, used = terms @ residual, np.zeros(0, np.intp)
    expected, size = np.abs(cross), float(np.linalg.norm(residual))
    for penalty in penalties:
        before, older_cross = coef.copy(), cross.copy()
        allowed = descent.allowed(coef[used], size, penalty)
        for _ in range(MOST_ROUNDS):
            working = np.flatnonzero((coef != 0) | (expected > NEARLY * penalty.power))
            over = 1 + OVERSHOOT * min(len(used) / len(root), 1.0)
            parts = penalty.power, penalty.ridge
            settled = _relax(columns, working, residual, coef, trend, *parts, over, 0.8 * allowed)
            used, intercept = working[coef[working] != 0], descent.centre * float(root @ residual)
            centred = residual - intercept * root
            size = float(np.linalg.norm(centred))
            allowed = descent.allowed(coef[used], size, penalty)
            certified = _meets_conditions(columns, centred, coef, *parts, allowed, cross)
            if certified or not settled:
                break
            expected, trend = np.abs(cross), np.zeros(len(coef))
        if not certified:
            start = descent.at(coef[np.argsort(order), None], np.array([intercept]))
            point = descent.solve(start, penalty)
            coef, intercept, certified = point.coef[order, 0], point.intercept[0], point.converged
            used, residual = np.flatnonzero(coef), root * y - terms.T @ coef
            cross = terms @ (residual - intercept * root)
        yield order[used], coef[used], intercept, certified
        expected, trend = np.abs(2 * cross - older_cross), coef - before


def _order_of(terms: Matrix) -> tuple[Ints, Ints]:
    """The order to sweep the terms in, and the blocks' edges in that order."""
    lengths, n_rows = np.diff(terms.indptr), terms.shape[1]
    run = _disjoint_runs(terms.indices.astype(np.uint32), terms.indptr.astype(np.uint64), n_rows)
    is_block = (np.bincount(run) > 1) & (np.bincount(run, lengths) > n_rows / 2)
    block = (np.cumsum(is_block) * is_block)[run]
    # In order of length, the loops over a term's values end where the processor predicts.
    return np.lexsort((lengths, block)), np.cumsum(np.bincount(block))


@exact_kernel
def _disjoint_runs(rows: Array, starts: Array, n_rows: int) -> Ints:
    """(terms,) numbers for the runs of neighbouring terms that share no row."""
    run, last_run_in, number = np.empty(len(starts) - 1, np.intp), np.zeros(n_rows, np.intp), 1
    for j in range(len(run)):
        overlaps = False
        for e in range(starts[j], starts[j + 1]):
            overlaps |= last_run_in[rows[e]] == number
        number += overlaps
        for e in range(starts[j], starts[j + 1]):
            last_run_in[rows[e]] = number
        run[j] = number
    return run


# Short columns run faster as written than vectorised.
@exact_kernel
def _dot(values: Floats, rows: Array, first: np.uint64, last: np.uint64, residual: Floats) -> float:
    """Two sums take turns, so that neither waits for its own last addition."""
    even, odd, one = 0.0, 0.0, np.uint64(1)
    while first + one < last:
        even += values[first] * residual[rows[first]]
        odd += values[first + one] * residual[rows[first + one]]
        first += one + one
    return even + odd + (values[first] * residual[rows[first]] if first < last else 0.0)


@exact_kernel
def _meets_conditions(
    columns: SparseTerms, residual: Floats, coef: Floats, l1: float, l2: float, allowed: float, cross: Floats
) -> bool:
    """Whether no KKT residual is above `allowed`. It fills `cross` with the terms times the residual."""
    values, rows, starts, _, squares = columns[:5]
    faults = 0
    for j in range(len(coef)):
        cross[j] = _dot(values, rows, starts[j], starts[j + 1], residual)
        miss = abs(cross[j] - l2 * coef[j] - l1 * np.sign(coef[j])) - l1 * (coef[j] == 0)
        faults += (squares[j] > 0) & (miss * abs(miss) > allowed * allowed * squares[j])
    return faults == 0


@exact_kernel
def _relax(
    columns: SparseTerms, working: Ints, residual: Floats, coef: Floats, trend: Floats,
    l1: float, l2: float, over: float, goal: float,
) -> bool:  # fmt: skip
    """Follow `trend`, then sweep until no KKT residual is above `goal`; False if that takes too long.

    The residual is kept without the intercept's share, which is `level * root`.
    """
    values, rows, starts, means, squares, root, edges = columns
    level, ends = 0.0, np.zeros(len(working) + 1, np.uint64)
    for i in range(len(root)):
        level += root[i] * residual[i]
    for k, j in enumerate(working):
        ends[k + 1] = ends[k] + starts[j + 1] - starts[j]
    # Side by side, the working terms stream from the cache.
    packed, packed_rows = np.empty(ends[-1]), np.empty(ends[-1], rows.dtype)
    own, new, mean, reach, least = np.empty((5, len(working)))
    cuts = np.zeros(len(edges), np.intp)
    for k, j in enumerate(working):
        move = trend[j] if coef[j] * (coef[j] + trend[j]) > 0 else -coef[j]
        own[k], mean[k] = coef[j] + move, means[j]
        reach[k] = over / (squares[j] + l2) if j < edges[0] else 1 / (squares[j] + means[j] ** 2 + l2)
        for block in range(len(edges)):
            cuts[block] += j < edges[block]
        least[k] = goal * reach[k] * np.sqrt(squares[j])
        level -= move * means[j]
        for e in range(ends[k], ends[k + 1]):
            source = starts[j] + e - ends[k]
            packed[e], packed_rows[e] = values[source], rows[source]
            residual[rows[source]] -= move * values[source]
    for _ in range(MOST_SWEEPS):
        unsettled = 0
        for k in range(cuts[0]):
            cross = _dot(packed, packed_rows, ends[k], ends[k + 1], residual)
            best = _shrunk(own[k] + reach[k] * (cross - l2 * own[k] - mean[k] * level), reach[k] * l1)
            move, own[k] = best - own[k], best
            if move != 0:
                level -= move * mean[k]
                unsettled += abs(move) > least[k]
                for e in range(ends[k], ends[k + 1]):
                    residual[packed_rows[e]] -= move * packed[e]
        for block in range(1, len(cuts)):
            some = slice(cuts[block - 1], cuts[block])
            for k in range(some.start, some.stop):
                cross = _dot(packed, packed_rows, ends[k], ends[k + 1], residual)
                new[k] = own[k] + reach[k] * (cross - l2 * own[k])
            _solve_block(new[some], own[some], mean[some], reach[some], l1, level, goal / 100)
            for k in range(some.start, some.stop):
                move, own[k] = new[k] - own[k], new[k]
                level -= move * mean[k]
                unsettled += abs(move) > least[k]
                for e in range(ends[k], ends[k + 1]):
                    residual[packed_rows[e]] -= move * packed[e]
        if not unsettled:
            break
    for k, j in enumerate(working):
        coef[j] = own[k]
    return not unsettled


@exact_kernel
def _shrunk(value: float, by: float) -> float:
    return value - min(max(value, -by), by)


@exact_kernel
def _solve_block(
    free: Floats, old: Floats, mean: Floats, reach: Floats, l1: float, level: float, tolerance: float
) -> None:
    """Overwrite `free`, the terms' optima under no intercept and no L1 penalty, with the block's solution.

    Each coefficient follows from the intercept, which Newton's method finds within a shrinking bracket.
    """
    intercept, low, high = level, -np.inf, np.inf
    for _ in range(MOST_BLOCK_STEPS):
        excess, slope = intercept - level, 1.0
        for k in range(len(free)):
            value = _shrunk(free[k] - reach[k] * mean[k] * intercept, reach[k] * l1)
            excess += mean[k] * (value - old[k])
            slope -= (value != 0) * reach[k] * mean[k] ** 2
        if abs(excess) <= tolerance:
            break
        low, high = (low, intercept) if excess > 0 else (intercept, high)
        intercept -= excess / max(slope, 1e-4)
        if not low <= intercept <= high:
            intercept = (low + high) / 2
    for k in range(len(free)):
        free[k] = _shrunk(free[k] - reach[k] * mean[k] * intercept, reach[k] * l1)
