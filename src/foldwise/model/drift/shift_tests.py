"""Two-sample tests on counts. They assume no distribution, and stay valid on few rows and far into the tail.

`worth` is how much of an independent row one row is.
"""

import math

import numpy as np

from foldwise.core.arrays import Array, Floats

# With more than this share of the values tied, a sum of ranks is too far from normal to be trusted.
MOST_TIED = 0.5


def shares_differ(
    then: Array | float, n_then: float, now: Array | float, n_now: float, worth: float
) -> float:
    """The p-value that any of some counts changed as a share of its total, with Bonferroni's correction.

    The likelihood ratio with a continuity correction follows Fisher's exact test closely.
    """
    then, now = np.atleast_1d(then), np.atleast_1d(now)
    if not (n_then and n_now and len(then)):
        return 1.0
    sizes = np.maximum(worth * np.array([[n_then], [n_now]]), 1.0)
    inside = np.array([then / n_then, now / n_now]) * sizes
    expected = sizes * inside.sum(axis=0) / sizes.sum()
    inside -= np.clip(inside - expected, -0.5, 0.5)
    observed, expected = (
        np.concatenate([inside, sizes - inside]),
        np.concatenate([expected, sizes - expected]),
    )
    deviance = 2 * (observed * np.log(np.maximum(observed, 1e-300) / np.maximum(expected, 1e-300))).sum(
        axis=0
    )
    return min(len(then) * _chi_square_tail(float(deviance.max())), 1.0)


def ranks_differ(then: Array, now: Array, worth: float) -> float | None:
    """Wilcoxon's p-value from counts in ordered cells, or None where too many values are tied."""
    n_then, n_now = then.sum(), now.sum()
    if not (n_then and n_now):
        return None
    share = (then + now) / (n_then + n_now)
    if share.max() > MOST_TIED:
        return None
    rank = np.cumsum(share) - share / 2
    gap = rank @ (now / n_now - then / n_then)
    variance = share @ np.square(rank - 0.5) * (1 / max(worth * n_then, 1) + 1 / max(worth * n_now, 1))
    return _chi_square_tail(float(gap**2 / variance))


def holm(p_values: Floats) -> Floats:
    """Adjusted so that a level bounds the chance of any false alarm among them."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def _chi_square_tail(statistic: float) -> float:
    return math.erfc(math.sqrt(max(statistic, 0.0) / 2))
