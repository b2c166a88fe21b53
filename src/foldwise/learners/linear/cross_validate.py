"""The one cross-validation of a linear path: fit every split, score it, and widen the grid if need be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.judging import Judged, judge
from foldwise.learners.linear.constant import fit_constant, split_weights
from foldwise.learners.linear.fits import Fits
from foldwise.learners.linear.held_out import (
    RowLosses,
    Scorer,
    fold_scorers,
    gather,
    held_out_scores,
    mean_losses_of_each,
    scorer,
)
from foldwise.learners.linear.left_out import refit_problems, rows_beyond_the_rest
from foldwise.learners.linear.problem import Path, Problem
from foldwise.learners.linear.smearing import smeared
from foldwise.learners.linear.solve import fit_path, is_wide
from foldwise.learners.scoring import Scoring
from foldwise.learners.trials import Trials
from foldwise.metrics.definitions import Metric
from foldwise.objectives.losses import Squared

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
    return cross_validate_paths(problem, [path], scoring, with_training=with_training)[0]


def cross_validate_paths(
    problem: Problem, paths: Sequence[Path | None], scoring: Metric | Scoring, *, with_training: bool = False
) -> list[Trials]:
    """As `cross_validate` for each path, but those that must read the rows to be scored share one pass."""
    scoring = Scoring(scoring) if isinstance(scoring, Metric) else scoring
    pending, done = dict(enumerate(paths)), {}
    for widenings in range(MOST_WIDENINGS + 1):
        fitted = [_Fitted.of(problem, path, scoring, with_training) for path in pending.values()]
        asked, pending = pending, {}
        for (number, path), each, judged in zip(asked.items(), fitted, _judged(problem, fitted), strict=True):
            trials = each.trials(judged)
            wider = _widened(path, each.fits, trials.mean) if path else None
            done[number] = replace(trials, on_edge=wider is not None)
            can_widen = wider is not None and trials.converged[-1]
            if path and can_widen and (widenings > 0 or path.strengths is None):
                pending[number] = replace(path, strengths=wider)
    return list(done.values())


def _widened(path: Path, fits: Fits, mean: Floats) -> Floats | None:
    """The grid continued past the end at which the loss is least and still falling, if there is one."""
    grid = fits.strengths
    if len(grid) < 2 or np.isnan(mean).all():
        return None
    best = int(np.nanargmin(mean))
    at_weak_end = best == len(grid) - 1
    # Nothing lies beyond a model with no penalised terms left, or beyond one with no penalty.
    can_shrink = best == 0 and fits.complexity[0] > path.penalty.n_forced + 0.01
    if not (at_weak_end or can_shrink) or not 0 < grid[best] < np.inf:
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


def _judged(problem: Problem, fitted: list["_Fitted"]) -> list[Judged]:
    """Each path by its cheapest route: from moments, from sums over the rows, or from every row's score."""
    ready = [each.from_moments() or (None if each.is_summed else each.from_scores()) for each in fitted]
    asked = [[] if judged else each.sums() for each, judged in zip(fitted, ready, strict=True)]
    means = iter(mean_losses_of_each(problem, [one for own in asked for one in own]))
    return [
        judged or each.from_means(*[next(means) for _ in own])
        for each, judged, own in zip(fitted, ready, asked, strict=True)
    ]


def _fits(problem: Problem, path: Path | None, scoring: Scoring) -> Fits:
    """The fits as a saved model would predict from them: smeared, and under leave-one-out held too."""
    fits = fit_constant(problem) if path is None else fit_path(problem, path)
    fits = smeared(problem, fits) if scoring.smears else fits
    if fits.left_out is None or (path is None and not scoring.smears):
        return fits
    left_out, fixed = fits.left_out.copy(), path and replace(path, strengths=fits.strengths)
    rows = np.arange(len(left_out)) if scoring.smears else rows_beyond_the_rest(problem)
    for some, refit in refit_problems(problem, rows):
        assert refit.rows.whole is not None
        for row, each in zip(some, fold_scorers(refit, _fits(refit, fixed, scoring)), strict=True):
            left_out[row] = each(refit.rows.whole.X[row : row + 1])[0]
    if problem.ceilings is not None:
        left_out = np.minimum(left_out, problem.ceilings[problem.splits.block, None, None])
    return replace(fits, left_out=left_out)


@dataclass(frozen=True)
class _Fitted:
    """A path that is fitted, and the routes by which it can be scored."""

    problem: Problem
    path: Path | None
    fits: Fits
    scoring: Scoring
    with_training: bool

    @classmethod
    def of(cls, problem: Problem, path: Path | None, scoring: Scoring, with_training: bool) -> "_Fitted":
        scoring = scoring.through((path or problem).loss.link)
        return cls(problem, path, _fits(problem, path, scoring), scoring, with_training)

    def trials(self, judged: Judged) -> Trials:
        fits = self.fits
        converged = np.all([fit.converged for fit in (fits.full, *fits.folds)], axis=0)
        if fits.left_out_converged is not None:
            converged = converged & fits.left_out_converged
        return Trials(
            judged.losses,
            split_weights(self.problem),
            fits.complexity,
            converged,
            judged.training,
            fits,
            tie_losses=judged.tie_losses,
            link=self.scoring.link,
        )

    @property
    def calibrates(self) -> bool:
        scoring = self.scoring
        are_wanted = scoring.metric.needs_probabilities or scoring.calibrate or scoring.break_ties
        return self.path is not None and self.path.loss.gives_margins and are_wanted

    @property
    def is_summed(self) -> bool:
        """Whether the losses are sums over rows, so that no row's score need be kept."""
        has_rows = len(self.problem.splits) > 0 or self.with_training
        is_plain = self.fits.left_out is None and not self.calibrates
        return self.scoring.metric.row_losses is not None and is_plain and has_rows

    def from_moments(self) -> Judged | None:
        problem, path = self.problem, self.path
        if path is None or not isinstance(path.loss, Squared) or is_wide(problem, path):
            return None
        if not self.scoring.is_squared_error_of_scores or (problem.holding and problem.holding.terms.any()):
            return None
        from foldwise.learners.linear.squared.fit import squared_errors

        errors = squared_errors(problem, self.fits)
        return None if errors is None else Judged(*errors)

    def sums(self) -> list[tuple[list[Scorer], RowLosses]]:
        """What to ask of `mean_losses_of_each`, whose answers go to `from_means`."""
        problem = self.problem
        full = [scorer(problem, self.fits.full, problem.splits.full)] if self.with_training else []
        scorers = fold_scorers(problem, self.fits) + full
        return [(scorers, each.row_losses) for each in (self.scoring, self.scoring.tie_breaker) if each]

    def from_means(self, means: Floats, ties: Floats | None = None) -> Judged:
        held = slice(len(self.problem.splits))
        training = means[:, -1] if self.with_training else None
        return Judged(means[:, held], training, None if ties is None else ties[:, held])

    def from_scores(self) -> Judged:
        problem, fits, splits = self.problem, self.fits, self.problem.splits
        if not (len(splits) or self.with_training):
            return Judged(np.zeros((len(fits.strengths), 0)))
        step = max(MOST_SCORES // (len(splits.block) * fits.full.intercept.shape[1]), 1)
        each_row, groups = fits.left_out is not None, []
        for some in (slice(start, start + step) for start in range(0, len(fits.strengths), step)):
            held = held_out_scores(problem, fits, some) if len(splits) else []
            full = scorer(problem, fits.full, splits.full, some)
            own = gather(problem, [full])[0] if self.with_training else None
            groups.append(judge(held, own, self.scoring, each_row=each_row, calibrate=self.calibrates))
        return Judged.stacked(groups)
