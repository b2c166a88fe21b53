"""Of a Cox model: hazard ratios with their intervals, and whether each effect stays the same over time."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from foldwise.core.arrays import Floats, Ints
from foldwise.core.messages import Message
from foldwise.learners.cox import CoxPath
from foldwise.learners.cross_validation import Trial
from foldwise.learners.learner import ModelPath
from foldwise.learners.linear import wald
from foldwise.metrics.intervals import t_quantile
from foldwise.metrics.sample import effective_count
from foldwise.model.members import Linear
from foldwise.objectives.survival import RiskSets, hazard_ratios
from foldwise.report.explanation import Inference, Trend
from foldwise.study.evaluate.out_of_fold import Fold, OutOfFold
from foldwise.study.explain.contrasts import contrasts_of
from foldwise.study.explain.inference import DIVERGED, MOST_COEFFICIENTS, inferred, method
from foldwise.study.explain.regression import Regression, with_controls

MOST_STEPS, MOST_TRENDS, FEWEST_EVENTS_FOR_A_TREND = 20, 12, 30


class PartialLikelihood:
    """Its derivatives by the coefficients of the (rows, columns) X, at some (rows,) scores.

    pace: (times,) a factor on each event time's part, which is how an effect that changes with time enters.
    """

    def __init__(self, sets: RiskSets, X: Floats, scores: Floats) -> None:
        self.sets, self.X, self.ratios = sets, X, hazard_ratios(scores)
        self.jumps = sets.jumps(scores)
        self.means = sets.at_risk(X * self.ratios[:, None]) / sets.at_risk(self.ratios)[:, None]

    def information(self, pace: Floats | float = 1.0) -> Floats:
        sets, X, means = self.sets, self.X, self.means
        expected = sets.weight * self.ratios * np.cumsum(pace * self.jumps)[sets.place]
        return np.asarray((X.T * expected) @ X - (means.T * (pace * sets.n_events)) @ means)

    def residuals(self, pace: Floats | float = 1.0) -> Floats:
        """(rows, columns) each row's weighted part of the gradient (Lin and Wei, 1989)."""
        sets, X, steps = self.sets, self.X, (pace * self.jumps)[:, None]
        own = sets.is_event * np.broadcast_to(pace, sets.times.shape)[sets.place]
        expected = (
            X * np.cumsum(steps, axis=0)[sets.place] - np.cumsum(steps * self.means, axis=0)[sets.place]
        )
        each = own[:, None] * (X - self.means[sets.place]) - self.ratios[:, None] * expected
        return np.asarray(sets.weight[:, None] * each)


def hazard_inference(
    trial: Trial[ModelPath], forced: frozenset[str]
) -> tuple[tuple[Inference, ...], Message | None, tuple[str, ...]]:
    """As `inference`. A Poisson fit's errors would take the baseline hazard as known, and be too small."""
    assert isinstance(trial.path, CoxPath)
    path, at = trial.path.delivered(trial.at)
    data, sets = path.data, trial.path.fits[-1].rows.sets
    is_unpenalised = not (path.is_penalised or path.is_constant)
    if not (is_unpenalised or forced):
        return (), None, ()
    trial, member = replace(trial, path=path, at=at), path.fitted_member(at, path.splits.full)
    assert isinstance(member, Linear)
    fit = (
        Regression.of(trial, member)
        if is_unpenalised
        else with_controls(trial, member, data.in_memory, forced)
    )
    if fit is None or fit.coef.size > min(MOST_COEFFICIENTS, sets.is_event.sum()):
        too_few = Message(
            "inference-too-few-events", "There are too many terms for the events, so no interval is given."
        )
        return (), too_few, ()
    # The baseline hazard takes the place of the intercept, which is the first contrast and the last column.
    contrasts = contrasts_of(fit, data.reader, data.profile(path.splits), None if is_unpenalised else forced)
    if not (contrasts := contrasts[is_unpenalised:]):
        return (), None, ()
    weights = np.array([each.weights[:-1] for each in contrasts])
    X = fit.columns.matrix(data.in_memory.values)[:, :-1]
    coef, converged = maximum(sets, X, fit.coef[0, :-1])
    groups, is_robust = data.layout.groups, data.layout.groups is not None or data.reader.weight is not None
    errors, quantiles = standard_errors(PartialLikelihood(sets, X, X @ coef), weights, groups, is_robust)
    if not (converged and fit.converged):
        errors[errors > DIVERGED * np.abs(weights @ coef)] = np.nan
    rows = (
        inferred(*each, has_ratios=True)
        for each in zip(contrasts, weights @ coef, errors, quantiles, strict=True)
    )
    controls = tuple(name for name in fit.columns.sources(data.inputs) if forced and name not in forced)
    return tuple(rows), method(data.n_rows, is_unpenalised, controls, _errors(is_robust)), controls


def maximum(sets: RiskSets, X: Floats, coef: Floats) -> tuple[Floats, bool]:
    """Newton's steps from a Poisson fit, whose baseline was that of another model."""
    for _ in range(MOST_STEPS):
        here = PartialLikelihood(sets, X, X @ coef)
        step = wald.inverse(here.information()) @ here.residuals().sum(axis=0)
        if np.abs(X @ step).max() < 1e-6:
            return coef + step, True
        before = sets.partial_deviance(X @ coef)
        sizes = (
            size for size in 0.5 ** np.arange(10) if sets.partial_deviance(X @ (coef + size * step)) <= before
        )
        coef = coef + next(sizes, 0.0) * step
    return coef, False


def standard_errors(
    at: PartialLikelihood, contrasts: Floats, groups: Ints | None, is_robust: bool
) -> tuple[Floats, Floats]:
    """NaN where the columns cannot settle a contrast; and how many of each an interval spans."""
    information = at.information()
    solved, scale = contrasts @ wald.inverse(information), np.sqrt(np.maximum(information.diagonal(), 1e-300))
    missed = np.abs((solved @ information - contrasts) / scale).max(axis=1)
    variance = np.where(
        missed <= 1e-4 * np.abs(contrasts / scale).max(axis=1), np.vecdot(solved, contrasts), np.nan
    )
    degrees = np.full(len(variance), np.inf)
    if is_robust:
        sandwich, degrees = _sandwich(at.residuals() @ solved.T, groups)
        variance = np.maximum(variance, sandwich)
    return np.sqrt(np.where(variance > 0, variance, np.nan)), np.array(list(map(t_quantile, degrees)))


def _sandwich(influences: Floats, groups: Ints | None) -> tuple[Floats, Floats]:
    """The variances, and their degrees of freedom, which are few where a few rows or groups carry them."""
    if groups is not None:
        names, groups = np.unique(groups, return_inverse=True)
        influences = wald.by_group(influences, groups, len(names))
    count, squares = len(influences), np.square(influences - influences.mean(axis=0))
    degrees = np.array([effective_count(each) for each in squares.T])
    return squares.sum(axis=0) * count / max(count - 1, 1), degrees


def _errors(is_robust: bool) -> Message:
    if not is_robust:
        return Message("errors-cox", "The standard errors are Cox's own, with Breslow's rule for ties.")
    return Message(
        "errors-cox-robust",
        "Each standard error is the larger of Cox's own and the sandwich form, which allows for weights "
        "and groups.",
    )


def trends(held: OutOfFold, columns: list[str]) -> tuple[Trend, ...]:
    """Of the leading columns' effects on held-out rows. On its own rows, an overfit would pass for a fade."""
    scored, columns = held.scored, columns[:MOST_TRENDS]
    sets = RiskSets(scored.y, scored.weight)
    if not columns or sets.is_event.sum() < FEWEST_EVENTS_FOR_A_TREND:
        return ()
    effects = np.vstack([_effects(fold, columns) for fold in held.folds])
    groups = held.sample.layout.take(scored.rows).groups
    is_robust = groups is not None or scored.weight is not None
    found = proportionality(PartialLikelihood(sets, effects, scored.scores[:, 0, 0]), groups, is_robust)
    return tuple(
        Trend(name, *each)
        for name, each in zip(columns, found.tolist(), strict=True)
        if np.isfinite(each).all()
    )


def _effects(fold: Fold, columns: list[str]) -> Floats:
    (member,), effects = fold.predictor.linear_members(), np.zeros((len(fold.positions), len(columns)))
    for term, coef in member.weighted():
        for name, share in term.shares(fold.rows.values, coef, fold.predictor.inputs):
            if name in columns:
                effects[:, columns.index(name)] += share[:, 0]
    return effects


def proportionality(at: PartialLikelihood, groups: Ints | None, is_robust: bool) -> Floats:
    """(columns, 3) each coefficient after a quarter and after three quarters of the events, and a p-value.

    The coefficients are 1 in the model. This is Grambsch and Therneau's score test (1994) for adding the
    column times the share of the events so far.
    """
    counts = at.sets.n_events
    pace = (np.cumsum(counts) - counts / 2) / counts.sum() - 0.5
    inverse, crossed, plain = wald.inverse(at.information()), at.information(pace), at.residuals()
    residuals = at.residuals(pace) - plain @ inverse @ crossed
    information = (at.information(pace**2) - crossed @ inverse @ crossed).diagonal()
    information = np.where(information > 1e-9, information, np.nan)
    score, level = residuals.sum(axis=0), 1 + inverse @ plain.sum(axis=0)
    variance = np.maximum(information, _sandwich(residuals, groups)[0]) if is_robust else information
    change = score / information / 4
    return np.column_stack([level - change, level + change, chdtrc(1, score**2 / variance)])
