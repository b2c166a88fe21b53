"""Coefficients with valid intervals: all those of an unpenalised fit, or else those of the forced columns."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.learners.cross_validation import Trial
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import ModelPath
from foldwise.learners.linear import wald
from foldwise.learners.linear.design.rows import BasisRows
from foldwise.learners.linear.problem import Batch
from foldwise.metrics.intervals import t_quantile
from foldwise.model.members import Linear
from foldwise.objectives.links import IDENTITY
from foldwise.objectives.losses import Loss, NumberLoss
from foldwise.report.explanation import Inference
from foldwise.report.words import series, shorten_all
from foldwise.study.explain.contrasts import Contrast, contrasts_of
from foldwise.study.explain.regression import Regression, with_controls

MOST_COEFFICIENTS, MOST_NAMED = 2_000, 12
# A coefficient on its way to infinity has an error of over this many times its size (Hauck and Donner, 1977).
DIVERGED = 100.0


def inference(
    trial: Trial[ModelPath], member: Linear, sample: Chunk, forced: frozenset[str]
) -> tuple[tuple[Inference, ...], Message | None, tuple[str, ...]]:
    """For the trial's full fit `member`, on all its rows; the method; and the forced columns' controls."""
    path, data = trial.path, trial.path.data
    is_unpenalised = not (path.is_penalised or path.is_constant)
    if not (is_unpenalised or forced):
        return (), None, ()
    fit = Regression.of(trial, member) if is_unpenalised else with_controls(trial, member, sample, forced)
    if fit is None or fit.coef.size > MOST_COEFFICIENTS:
        too_many = Message(
            "inference-too-many-terms", "There are too many terms for the rows, so no interval is given."
        )
        return (), too_many, ()
    contrasts = contrasts_of(fit, data.reader, data.profile(path.splits), None if is_unpenalised else forced)
    if not contrasts:
        return (), None, ()
    weights = np.array([each.weights for each in contrasts])
    errors, freedom = _standard_errors(fit, data, weights)
    has_ratios = path.outcome.link != IDENTITY
    values = weights @ fit.coef.ravel()
    if not fit.converged:
        errors[errors > DIVERGED * np.abs(values)] = np.nan
    estimates = zip(contrasts, values, errors, strict=True)
    rows = tuple(inferred(*each, t_quantile(freedom), has_ratios) for each in estimates)
    controls = tuple(name for name in fit.columns.sources(data.inputs) if forced and name not in forced)
    return rows, method(data.n_rows, is_unpenalised, controls, _errors(data, fit.loss)), controls


def _standard_errors(fit: Regression, data: Dataset, contrasts: Floats) -> tuple[Floats, float]:
    """With NaN where a contrast cannot be estimated; and their degrees of freedom."""
    groups = None if data.layout.groups is None else np.unique(data.layout.groups, return_inverse=True)[1]
    n_groups = None if groups is None else int(groups.max()) + 1
    rows = BasisRows(data, fit.columns, np.zeros(data.n_rows, np.int8) if groups is None else groups)
    sums = rows.reduce(partial(_curvature, fit), add)
    variance, freedom = (
        sums.model_variance(fit.loss, contrasts, data.n_rows),
        sums.residual_freedom(data.n_rows),
    )
    if _needs_sandwich(data, fit.loss):
        sandwich = rows.reduce(
            partial(_influences, fit, contrasts, wald.inverse(sums.observed), n_groups), add
        )
        if n_groups is not None:
            small_sample = n_groups / max(n_groups - 1, 1) * (data.n_rows - 1) / max(freedom, 1)
            sandwich = small_sample * np.square(sandwich).sum(axis=0)
        variance = np.maximum(variance, sandwich)
    return np.sqrt(variance), wald.interval_freedom(fit.loss, freedom, n_groups)


def _needs_sandwich(data: Dataset, loss: Loss) -> bool:
    return isinstance(loss, NumberLoss) or data.layout.groups is not None or data.reader.weight is not None


def _curvature(fit: Regression, batch: Batch) -> wald.Curvature:
    return wald.Curvature.of(fit.loss, batch.X, batch.response, fit.scores(batch))


def _influences(
    fit: Regression, contrasts: Floats, inverted: Floats, n_groups: int | None, batch: Batch
) -> Floats:
    """Each group's total, where the blocks are groups; and else the rows' sum of squares."""
    rows = fit.loss, batch.X, batch.response, fit.scores(batch)
    each = wald.influence(*rows, contrasts @ inverted)
    if n_groups is not None:
        return wald.by_group(each, batch.block, n_groups)
    return np.asarray(np.square(wald.left_out(each, wald.leverage(*rows, inverted))).sum(axis=0))


def inferred(contrast: Contrast, value: float, error: float, quantile: float, has_ratios: bool) -> Inference:
    row = Inference(contrast.term, reference=contrast.reference)
    row = replace(row, label=contrast.label, reference_label=contrast.reference_label)
    if not np.isfinite(quantile * error):
        return row
    ends = value + quantile * error * np.array([0.0, -1.0, 1.0])
    value, low, high = ends.tolist()
    with np.errstate(over="ignore"):
        ratio, ratio_low, ratio_high = np.exp(ends).tolist()
    row = replace(row, value=value, low=low, high=high, standard_error=float(error))
    return replace(row, ratio=ratio, ratio_low=ratio_low, ratio_high=ratio_high) if has_ratios else row


def _errors(data: Dataset, loss: Loss) -> Message:
    errors = Message("errors-wald", "The intervals are Wald's.")
    if data.layout.groups is not None:
        errors = Message(
            "errors-clustered", "The standard errors are clustered by group, and never below the model's."
        )
    elif _needs_sandwich(data, loss):
        errors = Message(
            "errors-sandwich", "Each standard error is the larger of the model's and the sandwich form."
        )
    if data.layout.times is not None:
        errors = Message(
            "errors-ignore-time",
            "{errors} They are too narrow if errors near in time are alike.",
            errors=errors,
        )
    return errors


def method(rows: int, is_unpenalised: bool, controls: tuple[str, ...], errors: Message) -> Message:
    if is_unpenalised:
        return Message(
            "inference-unpenalised",
            "From the unpenalised fit to {rows:,} rows. {errors}",
            rows=rows,
            errors=errors,
        )
    return Message(
        "inference-double-selection",
        "From an unpenalised fit to {rows:,} rows, so the values can differ from the model's own. "
        "Its controls, whose effects may bend, are: {controls}. {errors}",
        rows=rows,
        controls=series(shorten_all(controls, 30), MOST_NAMED) or Message("no-controls", "none"),
        errors=errors,
    )
