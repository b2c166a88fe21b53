"""The one cross-validation of a linear path: fit every split, score it, and widen the grid if need be."""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.engines.calibration import calibrated, calibration
from foldwise.engines.constant import fit_constant, split_weights
from foldwise.engines.fits import Fits
from foldwise.engines.held_out import Scored, fold_scorers, gather, held_out_scores, mean_losses, scorer
from foldwise.engines.linear import fit_path, is_wide
from foldwise.engines.problem import Path, Problem
from foldwise.engines.scoring import Scoring
from foldwise.engines.trials import Trials
from foldwise.metrics.definitions import Metric
from foldwise.objectives.losses.squared import Squared

MOST_WIDENINGS = 3
DECADES_PER_WIDENING = 2
# A loss that fell by less than this share over the grid's last decade has levelled off.
LEVEL = 1e-3
# Ranking metrics need every row's score, so candidates are taken in groups of about this many scores.
MOST_SCORES = 8_000_000


def cross_validate(
    problem: Problem, path: Path | None, scoring: Metric | Scoring, *, with_training: bool = False
) -> Trials:
    """Score every strength of the path on every split. A path of None is the constant baseline."""
    scoring = Scoring(scoring) if isinstance(scoring, Metric) else scoring
    if path is None:
        return _scored(problem, fit_constant(problem), None, scoring, with_training)
    widenings_left = MOST_WIDENINGS if path.strengths is None else 0
    while True:
        fits = fit_path(problem, path)
        trials = _scored(problem, fits, path, scoring, with_training)
        wider = _widened(fits, trials.mean)
        if wider is None or not widenings_left or not trials.converged[-1]:
            return replace(trials, on_edge=wider is not None)
        path, widenings_left = replace(path, strengths=wider), widenings_left - 1


def _widened(fits: Fits, mean: Floats) -> Floats | None:
    """The grid continued past the end at which the loss is least and still falling, if there is one."""
    grid = fits.strengths
    if len(grid) < 2 or np.isnan(mean).all():
        return None
    best = int(np.nanargmin(mean))
    at_weak_end = best == len(grid) - 1
    # Nothing lies beyond a model with no terms left, or beyond one with no penalty.
    if not (at_weak_end or (best == 0 and fits.complexity[0] > 0.01)) or not 0 < grid[best] < np.inf:
        return None
    with np.errstate(divide="ignore"):
        decades = np.log10(grid / grid[best])
    a_decade_back = int(np.argmin(np.where(decades == 0, np.inf, np.abs(np.abs(decades) - 1))))
    if not mean[a_decade_back] - mean[best] > LEVEL * mean[best]:
        return None
    step = -decades[best - 1 if at_weak_end else 1]
    if not np.isfinite(step):
        return None
    count = int(np.clip(np.ceil(DECADES_PER_WIDENING / abs(step)), 1, len(grid) // 2))
    beyond = grid[best] * np.logspace(0, np.sign(step) * DECADES_PER_WIDENING, count + 1)[1:]
    return np.concatenate([grid, beyond] if at_weak_end else [beyond[::-1], grid])


def _scored(problem: Problem, fits: Fits, path: Path | None, scoring: Scoring, with_training: bool) -> Trials:
    converged = np.all([fit.converged for fit in (fits.full, *fits.folds)], axis=0)
    if fits.left_out_converged is not None:
        converged = converged & fits.left_out_converged
    losses, training = _from_moments(problem, fits, path, scoring) or _from_rows(
        problem, fits, scoring, path is not None and path.loss.gives_margins, with_training
    )
    return Trials(losses, split_weights(problem), fits.complexity, converged, training, fits)


def _from_moments(
    problem: Problem, fits: Fits, path: Path | None, scoring: Scoring
) -> tuple[Floats, Floats] | None:
    if path is None or not isinstance(path.loss, Squared) or is_wide(problem, path):
        return None
    if not scoring.metric.is_squared or scoring.log_target:
        return None
    from foldwise.engines.squared import squared_errors

    return squared_errors(problem, fits)


def _from_rows(
    problem: Problem, fits: Fits, scoring: Scoring, are_margins: bool, with_training: bool
) -> tuple[Floats, Floats | None]:
    splits, n_candidates = problem.splits, len(fits.strengths)
    calibrate = are_margins and (scoring.metric.needs_probabilities or scoring.calibrate)
    if scoring.metric.row_losses is not None and fits.left_out is None and not calibrate:
        full = [scorer(problem, fits.full, splits.full)] if with_training else []
        means = mean_losses(problem, fold_scorers(problem, fits) + full, scoring.row_losses)
        return means[:, : len(splits)], means[:, -1] if with_training else None
    losses, training = np.empty((n_candidates, len(splits))), np.empty(n_candidates)
    step = max(MOST_SCORES // (len(splits.block) * fits.full.intercept.shape[1]), 1)
    for some in (slice(start, start + step) for start in range(0, n_candidates, step)):
        held = held_out_scores(problem, fits, some) if len(splits) else []
        if held:
            losses[some] = scoring.losses(calibrated(held) if calibrate else held, fits.left_out is not None)
        if with_training:
            (own,) = gather(problem, [scorer(problem, fits.full, splits.full, some)])
            if calibrate and held:
                slope, shift = calibration(Scored.joined(held))
                own = replace(own, scores=slope * own.scores + shift)
            training[some] = scoring.losses([own])[:, 0]
    return losses, training if with_training else None
