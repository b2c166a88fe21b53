"""The default grid of strengths, which follows from the data and never from the engine or the storage."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.linear.problem import Path
from foldwise.objectives.losses import Squared

# A penalty that sets nothing to zero starts where it leaves fewer degrees of freedom than this.
ALL_BUT_NULL = 0.009
# The first few splits judge where a path may end: a few strengths past their best, once most of their
# held-out losses have risen by this factor.
JUDGES, PAST_BEST, RISE = 4, 2, 1.1


def default_strengths(path: Path, gradient: Floats, curvature: Floats, total_weight: float) -> Floats:
    """A geometric grid, from next to no fit down to next to no penalty.

    gradient, curvature: (terms,) or (outputs, terms), the first and second derivatives of the mean loss by
        the coefficients that the penalty acts on, at the fit of the intercept and the forced terms. A term
        that does not vary has no curvature.
    """
    penalty, is_squared = path.penalty, isinstance(path.loss, Squared)
    gradient, curvature = np.atleast_2d(gradient, curvature)
    weights = np.broadcast_to(penalty.term_weights(gradient.shape[1]), gradient.shape)
    live = (curvature > 0) & (weights > 0)
    gradient, curvature, weights = np.abs(gradient[live]), curvature[live], weights[live]
    ends = np.array([1.0, 1e-3])
    if live.any():
        # With no signal at all, the gradient that rounding leaves must not set the scale.
        if (gradient / np.sqrt(curvature)).max() <= (0.0 if is_squared else 1e-9):
            gradient = 1e-3 * np.sqrt(curvature)
        shape = total_weight, int(live.any(axis=0).sum())
        of_parts = [
            _ends(gradient / weights ** (1 / q), curvature / weights ** (2 / q), q, shape, is_squared) / share
            for q, share in ((1.0, penalty.l1_ratio), (penalty.q, (1 - penalty.l1_ratio) / 2))
            if share > 0
        ]
        # Whichever part of the penalty holds the fit back more decides each end.
        ends = np.min(of_parts, axis=0)
    count = path.n_strengths or (100 if is_squared else 50)
    multiples = ends[0] * (ends[1] / ends[0]) ** (np.arange(count) / max(count - 1, 1))
    return np.asarray(path.strength.of_multiple(multiples, total_weight))


def has_turned_up(losses: Floats) -> bool:
    """Whether weaker penalties are not worth fitting, from held-out totals (strengths so far, splits)."""
    best = int(np.argmin(losses.sum(axis=1)))
    return len(losses) > best + PAST_BEST and bool(np.mean(losses[-1] > RISE * losses[best]) > 0.5)


def first_entry(gradient: Floats, curvature: Floats, q: float) -> float:
    """The multiple of sum |w|^q, for q up to 1, under which a first coefficient leaves zero."""
    jump = np.abs(gradient) / curvature * (2 - 2 * q) / (2 - q)
    return float((np.abs(gradient) / (2 - q) * jump ** (1 - q)).max(initial=0.0))


def _ends(
    gradient: Floats, curvature: Floats, q: float, shape: tuple[float, int], is_squared: bool
) -> Floats:
    """The largest and the smallest multiple of sum |w|^q, for a table of this many rows and terms."""
    n_rows, n_terms = shape
    # With more terms than rows, the fit is saturated well before the penalty fades.
    is_wide = n_terms >= n_rows
    if q <= 1 and (is_squared or is_wide):
        largest = first_entry(gradient, curvature, q) * (1 + 1e-9)
        return np.array([largest, largest * (1e-2 if is_wide else 1e-3) ** (2 - q)])
    # A lone term is shrunk to a share s of its free size by the multiple (1 - s) s^(1 - q) times this.
    halving = (gradient / np.sqrt(curvature)).max() ** (2 - q) * curvature ** (q / 2) / q
    if q <= 1:
        largest = first_entry(gradient, curvature, q) * (1 + 1e-9)
    else:
        largest = halving.max() * (curvature.sum() / curvature.max() / ALL_BUT_NULL) ** min(q - 1, 3)
    if is_wide:
        # The terms share as many directions as there are rows, which raises the curvature of each.
        typical = np.median(halving) * (n_terms / max(n_rows, 1.0)) ** min(q - 1, 1)
        return np.array([largest, typical * 1e-2 / (10 if is_squared else 100) ** min(q - 1, 1)])
    return np.array([largest, halving.min() * (min(1e-6 * n_terms, 1e-3) if is_squared else 1e-4)])
