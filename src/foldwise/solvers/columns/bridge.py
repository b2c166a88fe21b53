"""Bridge paths with 1 < q < 2 on dense wide terms, by Newton's method on the dual.

The residuals fix every coefficient in closed form, so there is one unknown for each row, and the dual is
smooth where the penalty is not. `column_descent` certifies each answer, and finishes any that falls short.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from foldwise.core.arrays import Floats
from foldwise.solvers.columns.descent import ROUNDING, TOLERANCE, Descent, Point
from foldwise.solvers.columns.losses import Penalty

MOST_STEPS = 60
# A factorisation serves for as long as each step cuts the mismatch to this share.
GOOD_PROGRESS = 0.2


class Dual(NamedTuple):
    """residual, mismatch: (rows,), the dual's argument and gradient. pull, coef: (terms,)."""

    residual: Floats
    pull: Floats
    coef: Floats
    mismatch: Floats
    value: float


def dense_bridge_path(descent: Descent, penalties: Sequence[Penalty]) -> Iterator[Point]:
    """As `descent.path`, for centred terms and y."""
    root = np.sqrt(descent.loss.share)
    terms, y = descent.terms * root, descent.loss.y * root
    older = last = np.zeros(len(y))
    factor = None
    for number, penalty in enumerate(penalties):
        # Over the penalty, residuals move slowly along the path.
        starts = [last * penalty.power, (2 * last - older) * penalty.power if number > 1 else y]
        with np.errstate(over="ignore", invalid="ignore"):
            start = min((_dual(terms, y, each, penalty) for each in starts), key=lambda dual: dual.value)
            dual, factor = _minimise(terms, y, start, penalty, factor)
        point = descent.solve(descent.at(dual.coef[:, None], np.zeros(1)), penalty)
        older, last = last, (y - root * point.scores[:, 0]) / penalty.power
        yield point


def _dual(terms: Floats, y: Floats, residual: Floats, penalty: Penalty) -> Dual:
    pull, q = terms @ residual, penalty.q
    coef = np.copysign((np.abs(pull) / (penalty.power * q)) ** (1 / (q - 1)), pull)
    value = residual @ (residual / 2 - y) + (1 - 1 / q) * (pull @ coef)
    return Dual(residual, pull, coef, residual - y + coef @ terms, float(value))


def _minimise(
    terms: Floats, y: Floats, dual: Dual, penalty: Penalty, factor: Floats | None
) -> tuple[Dual, Floats | None]:
    for _ in range(MOST_STEPS):
        size = np.linalg.norm(dual.mismatch)
        if size <= TOLERANCE * np.linalg.norm(dual.residual) + ROUNDING * np.linalg.norm(y):
            break
        if factor is None:
            response = dual.coef / np.where(dual.pull == 0, 1.0, dual.pull) / (penalty.q - 1)
            half = terms * np.sqrt(response)[:, None]
            factor, failed = dpotrf(half.T @ half + np.eye(len(y)))
            if failed:
                return dual, None
        step = dpotrs(factor, dual.mismatch)[0]
        for length in 0.5 ** np.arange(50):
            trial = _dual(terms, y, dual.residual - length * step, penalty)
            if trial.value <= dual.value + 1e-13 * abs(dual.value):
                dual = trial
                break
        if np.linalg.norm(dual.mismatch) > GOOD_PROGRESS * size:
            factor = None
    return dual, factor
