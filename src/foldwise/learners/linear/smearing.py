"""Duan's smearing estimate (1983): the shift that makes a model of log y predict the mean of y.

It is the logarithm of the weighted mean of exp(residual), over a fit's own training rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.linear.fits import Fits
from foldwise.learners.linear.held_out import Scored, Scorer, scorer
from foldwise.learners.linear.problem import Batch, Problem


def smearing_shift(training: Scored) -> Floats:
    """(candidates,) from their scores on the rows that they were fitted to."""
    return _shift(_log_sums(training, training.weights))


def smeared(problem: Problem, fits: Fits) -> Fits:
    """The fits with each one's shift added to its intercept, from one pass. `left_out` stays as it is."""
    splits, by_split = problem.splits, {**dict(enumerate(fits.folds)), problem.splits.full: fits.full}
    counts = [splits.train_blocks(split) for split in by_split]
    # Training rows lie within their own range, and a ceiling applies only after the shift.
    unheld = replace(problem, holding=None, ceilings=None)
    scorers = [
        replace(scorer(unheld, fit, split), blocks=count > 0)
        for (split, fit), count in zip(by_split.items(), counts, strict=True)
    ]
    sums: Floats = problem.rows.reduce(partial(_batch_log_sums, scorers, counts), np.logaddexp)
    *folds, full = (
        replace(fit, intercept=fit.intercept + _shift(own)[:, None])
        for fit, own in zip(by_split.values(), sums, strict=True)
    )
    return replace(fits, full=full, folds=folds)


def _batch_log_sums(scorers: Sequence[Scorer], counts: Sequence[Floats], batch: Batch) -> Floats:
    sums = np.full((len(scorers), len(scorers[0].intercept) + 1), -np.inf)
    for own, each, count in zip(sums, scorers, counts, strict=True):
        for piece in each.pieces(batch):
            weight = piece.weights * count[batch.block[piece.rows - batch.start]]
            own[:] = np.logaddexp(own, _log_sums(piece, weight))
    return sums


def _log_sums(scored: Scored, weight: Floats) -> Floats:
    """(candidates + 1,) logarithms, which cannot overflow: of each sum, and lastly of the weight."""
    counted = weight > 0
    residuals = (scored.y[:, None] - scored.scores[:, :, 0])[counted]
    largest = residuals.max(axis=0, initial=-np.inf)
    with np.errstate(divide="ignore"):
        sums = largest + np.log(weight[counted] @ np.exp(residuals - largest))
        return np.append(sums, np.log(weight.sum()))


def _shift(log_sums: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # Training rows that weigh nothing have no shift.
        return np.asarray(log_sums[:-1] - log_sums[-1])
