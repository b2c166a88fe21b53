"""Split an error into variance and the rest, from the predictions of refitted models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.errors import user_error
from foldwise.learners.linear.problem import Fits, Problem
from foldwise.learners.resampling import linear_correction, variance_scale

# One number for a model, or (strengths,) along a path.
Term: TypeAlias = float | Floats


@dataclass(frozen=True)
class Round:
    """One refit's predictions of some rows: (rows, candidates, 1) numbers, or each class's probability."""

    rows: Ints | slice
    predictions: Floats


@dataclass(frozen=True)
class ZeroOne:
    """error = bias + unbiased_variance - biased_variance, in shares of the rows (Domingos, 2000).

    bias: the refits' commonest answer is wrong, through the model's bias or through noise.
    unbiased_variance: it is right, but a refit strays from it.
    biased_variance: it is wrong, but a refit strays to the truth.
    """

    error: Term
    bias: Term
    unbiased_variance: Term
    biased_variance: Term


@dataclass(frozen=True)
class BiasVariance:
    """error = variance + bias_and_noise, on the squared error ("mse") or the Brier score ("brier").

    One table cannot tell bias^2 from noise, so they are one term. Where it is negative, the model is too
    unstable to decompose. Along a path, `strengths` holds the penalties and each term is an array.
    """

    loss: str
    error: Term
    variance: Term
    bias_and_noise: Term
    zero_one: ZeroOne | None = None
    strengths: Floats | None = None


def decompose(
    y: Array, rounds: Sequence[Round], scale: Term = 1.0, weight: Floats | None = None
) -> BiasVariance:
    """Each term is (candidates,). Only rows that two refits or more predicted count.

    y: (rows,) numbers or class numbers. scale: from the refits' spread to the variance; see `resampling`.
    """
    shape = (len(y), *rounds[0].predictions.shape[1:])
    count, mean, spread = np.zeros(len(y)), np.zeros(shape), np.zeros(shape)
    for each in rounds:
        count[each.rows] += 1
        mean[each.rows] += each.predictions
    share = (count > 1) * (1.0 if weight is None else weight)
    if not share.any():
        raise user_error(
            "too-few-rounds", "No row was left out of two refits, so no variance shows. Use more rounds."
        )
    share, count = share / share.sum(), np.maximum(count, 2)
    mean /= count[:, None, None]
    for each in rounds:
        spread[each.rows] += np.square(each.predictions - mean[each.rows])
    n_classes = shape[2] if shape[2] > 1 else 0
    truth = y[:, None] == np.arange(n_classes) if n_classes else y[:, None]
    # The Brier score of two classes counts only one of its two equal squares.
    squares = 0.5 if n_classes == 2 else 1.0
    spread = spread.sum(axis=2) * squares
    error = share @ np.square(mean - truth[:, None]).sum(axis=2) * squares + (share / count) @ spread
    # Dividing by count - 1 also keeps the variance of the refits' mean out of `bias_and_noise`.
    variance = scale * ((share / (count - 1)) @ spread)
    if not n_classes:
        return BiasVariance("mse", error, variance, error - variance)
    votes, stretch = np.zeros(shape), np.sqrt(np.reshape(scale, (-1, 1)))
    for each in rounds:
        # Refits that share most of their rows are moved as far apart as fresh tables would put them.
        stretched = mean[each.rows] + stretch * (each.predictions - mean[each.rows])
        votes[each.rows] += stretched.argmax(axis=2)[..., None] == np.arange(n_classes)
    return BiasVariance(
        "brier", error, variance, error - variance, _zero_one(y, votes / count[:, None, None], share)
    )


def path_scale(problem: Problem, fits: Fits, on_new_rows: bool = False) -> Floats:
    """(strengths,) the `scale` for linear models that were refitted under the `tenths` scheme."""
    splits, outputs = problem.splits, fits.full.intercept.shape[1]
    n_terms = problem.rows.n_columns if problem.term_map is None else problem.term_map(0).shape[1]
    coefs = (fit.all_coef(n_terms).reshape(len(fits.strengths), -1) for fit in fits.folds)
    correction = linear_correction(coefs, fits.complexity, len(splits.block) * outputs, splits)
    return variance_scale(splits, on_new_rows) * correction


def _zero_one(y: Array, votes: Floats, share: Floats) -> ZeroOne:
    """votes: (rows, candidates, classes) the share of the refits that name each class."""
    wrong = votes.argmax(axis=2) != y[:, None]
    right = np.take_along_axis(votes, y.astype(int)[:, None, None], axis=2)[..., 0]
    return ZeroOne(
        share @ (1 - right), share @ wrong, share @ ((1 - right) * ~wrong), share @ (right * wrong)
    )
