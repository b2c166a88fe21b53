"""The whole procedure on some training rows: try every candidate, apply the razor, and set the threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import user_error
from foldwise.core.folds import k_fold
from foldwise.core.messages import Message
from foldwise.core.runner import Report
from foldwise.core.splits import Splits
from foldwise.learners.calibration import calibration
from foldwise.learners.constant import ConstantLearner
from foldwise.learners.cox import CoxPath, calibration_slope, for_outcome
from foldwise.learners.cross_validation import Trial, cross_validate, rescored
from foldwise.learners.dataset import Dataset
from foldwise.learners.learner import Learner, ModelPath
from foldwise.learners.razor import MOST_GIVEN_UP, Rule, choose
from foldwise.learners.scores import Scored
from foldwise.metrics.definitions import Metric
from foldwise.metrics.intervals import standard_error, t_quantile
from foldwise.model.members.predictor import Predictor
from foldwise.model.outcomes import Limit
from foldwise.report.results import Threshold
from foldwise.study.plan import Plan
from foldwise.study.search.threshold import tuned_threshold

# On more rows the razor hardly shrinks a model, and a streamed table is spared a pass.
MOST_RECALIBRATED_ROWS = 100_000
# A gain of so many paired standard errors is clear, however small it is.
CLEAR_ERRORS = 2.0
# A loss from the rows and the same loss from their moments may differ by this share.
SAME_LOSS = 1e-6


@dataclass(frozen=True)
class Procedure:
    """Everything that was settled before any fit. folds: a number, or None to leave out each row or group."""

    plan: Plan
    learners: Sequence[Learner]
    metric: Metric
    folds: int | None

    def splits(self, data: Dataset) -> Splits:
        layout = data.layout
        if self.folds is None and layout.groups is None:
            return Splits.each_row(layout.n_rows)
        splits = k_fold(layout, min(self.folds or layout.n_units, layout.n_units), self.plan.seed)
        return splits.with_fold_models() if self.plan.ensemble else splits


@dataclass(frozen=True)
class Search:
    """trials: every candidate, with the constant first.
    slope, shift: the calibration of the choice's scores. cut: the two-class threshold on that scale.
    """

    plan: Plan
    metric: Metric
    data: Dataset
    splits: Splits
    trials: Sequence[Trial[ModelPath]]
    choice: Trial[ModelPath]
    best: Trial[ModelPath]
    slope: float
    shift: Floats
    cut: float
    threshold: Threshold | None

    @property
    def baseline(self) -> Trial[ModelPath]:
        return self.trials[0]

    @property
    def paths(self) -> list[ModelPath]:
        return list(dict.fromkeys(trial.path for trial in self.trials))

    def along(self, path: ModelPath) -> list[Trial[ModelPath]]:
        return [trial for trial in self.trials if trial.path is path]

    def simplest(self, trials: Sequence[Trial[ModelPath]], rule: Rule) -> Trial[ModelPath]:
        """The razor's choice among some of the trials."""
        return _razor(trials, self.baseline.weights, rule)

    def fitted(self, data: Dataset | None = None) -> Trial[ModelPath]:
        """The choice with its fitted models: on the search's rows, or refitted as it stands to `data`."""
        # The models of forward folds lack the latest rows, so an ensemble is dealt shuffled ones.
        has_members = not self.plan.ensemble or self.data.layout.times is None
        if data is None and self.choice.path.keeps_models and self.splits.with_full and has_members:
            return self.choice
        data = data or self.data
        # A calibration undoes the shrinkage that it saw, so on more rows the penalty must keep its hold.
        # That of a Cox model is for each row, and so keeps it unaided.
        stronger = 1.0 if self.slope == 1 or data.outcome.grid else data.n_rows / self.data.n_rows
        if not self.plan.ensemble:
            return refitted(self.choice, data, Splits.none(data.n_rows), stronger)
        layout, splits = replace(data.layout, times=None, step=None), self.splits
        if data is not self.data or not has_members:
            splits = k_fold(layout, min(len(splits), layout.n_units), self.plan.seed)
        return refitted(self.choice, data, splits.with_fold_models(), stronger)

    def delivered(self, fitted: Trial[ModelPath], ensemble: bool = False) -> Predictor:
        """The fit to all the rows, or the average of the fold models, with its calibration and threshold."""
        splits = fitted.path.splits
        predictor = fitted.path.predictor(fitted.at, range(len(splits)) if ensemble else [splits.full])
        predictor = predictor.rescaled(self.slope, self.shift)
        if isinstance(fitted.path, CoxPath):
            predictor = fitted.path.with_baseline(predictor, splits.full)
        return replace(predictor, outcome=predictor.outcome.cut_at(self.cut))

    def held_out(self) -> list[Scored]:
        """The choice's held-out scores on the delivered model's scale."""
        return _recalibrated(self.choice, self.slope, self.shift)


def search(procedure: Procedure, data: Dataset, report: Report | None = None) -> Search:
    """report: hears of each step. Only such a search fits every candidate to all the rows, for the curves."""
    plan, metric, splits = procedure.plan, procedure.metric, procedure.splits(data)
    if not (report or plan.ensemble or splits.leave_one_out):
        splits = splits.without_full()
    data = data.with_outcome(data.outcome.for_targets(data.target_sums(splits).least))
    learners, trials = (
        [for_outcome(ConstantLearner(), data.outcome), *procedure.learners],
        list[Trial[ModelPath]](),
    )
    if plan.readable and not report:  # Trees could neither be chosen nor shown.
        learners = [learner for learner in learners if "boosting" not in learner.names]
    begun = [learner.begin(data, splits) for learner in learners]
    for done, (learner, paths) in enumerate(zip(learners, begun, strict=True)):
        if report:
            doing = Message(
                "step-cross-validating", "Cross-validating {names}", names=", ".join(learner.names)
            )
            report(doing, done / len(learners))
        trials += cross_validate(paths(trials), metric, with_training=bool(report))
    baseline, *named = trials
    _refuse_if_all_failed(named)
    # The constant can be the choice only where no model or column was demanded.
    contenders = named if plan.models or plan.force else trials
    if plan.readable:
        contenders = [trial for trial in contenders if trial.path.is_readable]
    choice = chosen(contenders, baseline.weights, plan.rule)
    freed = _without_needless_limits([each for each in trials if each.path is choice.path], choice.at, metric)
    trials, contenders = ([freed.get(each, each) for each in own] for own in (trials, contenders))
    choice, best = freed[choice], _razor(contenders, baseline.weights, "min")
    data = data.with_outcome(choice.path.data.outcome)
    slope, shift = _calibration(choice)
    cut, threshold = 0.0, None
    if data.outcome.task == "binary" and (plan.threshold_options or metric.beta):
        held = Scored.joined(_recalibrated(choice, slope, shift))
        cut, threshold = tuned_threshold(plan, metric, held, is_constant=choice.path.freedom[choice.at] == 0)
    return Search(plan, metric, data, splits, trials, choice, best, slope, shift, cut, threshold)


def chosen(trials: Sequence[Trial[ModelPath]], weights: Floats, rule: Rule) -> Trial[ModelPath]:
    data = trials[0].path.data
    is_series = data.inputs.time is not None and (data.layout.step or len(data.inputs.places) == 1)
    if is_series and rule != "min":
        trials = _without_doubtful_rivals(trials)
    return _razor(_without_doubtful_trees(trials, rule), weights, rule, break_ties=True)


def refitted(
    trial: Trial[ModelPath], data: Dataset, splits: Splits, stronger: float = 1.0
) -> Trial[ModelPath]:
    """The same trial, with its models fitted anew to other rows or splits, with a `stronger` penalty."""
    (path,) = trial.path.learner(np.array([trial.at])).nearby(np.array([stronger])).fit(data, splits)
    if path.failures:
        raise user_error(
            "refit-failed",
            "{name} failed when it was refitted: {cause}",
            name=path.name,
            cause=path.failures[0],
        )
    return replace(trial, path=path, at=0)


def _razor(
    trials: Sequence[Trial[ModelPath]], weights: Floats, rule: Rule, break_ties: bool = False
) -> Trial[ModelPath]:
    losses = np.array([trial.losses for trial in trials])
    complexity = np.array([trial.path.complexity[trial.at] for trial in trials])
    has_ties = break_ties and trials[0].tie_losses is not None
    ties = np.array([trial.tie_losses for trial in trials]) if has_ties else None
    return trials[choose(losses, weights, complexity, rule, tie_losses=ties)]


def _without_doubtful_trees(trials: Sequence[Trial[ModelPath]], rule: Rule) -> Sequence[Trial[ModelPath]]:
    """Trees cost the reader the model, so only those compete that clearly beat every readable one."""
    readable = [trial for trial in trials if trial.path.is_readable and np.isfinite(trial.mean)]
    if rule == "min" or not readable:
        return trials
    other = min(readable, key=lambda trial: trial.mean)
    counted = other.weights > 0

    def is_clear(trees: Trial[ModelPath]) -> bool:
        error = float(standard_error((other.losses - trees.losses)[counted], other.weights[counted]))
        return other.mean - trees.mean > min(CLEAR_ERRORS * error, MOST_GIVEN_UP * trees.mean)

    return [trial for trial in trials if trial.path.is_readable or is_clear(trial)]


def _without_needless_limits(
    trials: list[Trial[ModelPath]], at: int, metric: Metric
) -> dict[Trial[ModelPath], Trial[ModelPath]]:
    """A path's trials -> the same with only those limits that lower the held-out loss of number `at`."""
    kept, with_training = trials, bool(np.isfinite(trials[at].training))
    for limit in () if trials[at].path.is_constant else get_args(Limit):
        if (path := kept[at].path.lifted(limit)) is not None:
            freed = rescored([replace(trial, path=path) for trial in kept], metric, with_training)
            if freed[at].mean <= kept[at].mean * (1 + SAME_LOSS):
                kept = freed
    return dict(zip(trials, kept, strict=True))


def _without_doubtful_rivals(trials: Sequence[Trial[ModelPath]]) -> Sequence[Trial[ModelPath]]:
    """A series' few folds are noisy, so its usual forecast gives way only to one that is clearly better.

    That is the mean of the two scales, or else the best additive model without pairs. A series that has been
    at zero does not grow by shares, so there the mean too must win its place.
    """
    path = trials[0].path
    has_zeros = path.data.target_sums(path.splits).least <= 0
    learned = [each for each in trials if each.at == len(each.path) - 1 and np.isfinite(each.mean)]
    means = [each for each in learned if each.path.name == "mean" and not has_zeros]
    additive = [each for each in learned if each.path.name == "additive" and each.path.degree == 1]
    usual = min(means or additive, key=lambda each: each.mean, default=None)
    # One that found nothing is a constant too.
    if usual is None or usual.path.freedom[usual.at] < 1:
        return trials
    return [each for each in trials if _is_clearly_better(each, usual)] or [usual]


def _is_clearly_better(trial: Trial[ModelPath], other: Trial[ModelPath]) -> bool:
    """Diebold and Mariano's test, on shares of each fold's losses, since a series' errors grow with it."""
    counted = other.weights > 0
    own, others, weights = trial.losses[counted], other.losses[counted], other.weights[counted]
    with np.errstate(invalid="ignore"):
        gains = np.nan_to_num((others - own) / (others + own))
    margin = t_quantile(len(gains) - 1) * standard_error(gains, weights)
    return bool(trial.mean < other.mean and np.average(gains, weights=weights) > margin)


def _refuse_if_all_failed(trials: Sequence[Trial[ModelPath]]) -> None:
    if all(trial.at in trial.path.failures for trial in trials):
        causes = "; ".join(f"{each.path.name}: {each.path.failures[0]}" for each in trials if each.at == 0)
        raise user_error("every-candidate-failed", "Every candidate failed. {causes}", causes=causes)


def _calibration(choice: Trial[ModelPath]) -> tuple[float, Floats]:
    """Margins become log-odds. Log-odds that the razor's strong penalty left too flat are stretched.

    The stretch is the cross-validated calibration factor of van Houwelingen and le Cessie (1990). It never
    shrinks them, since on a weak signal a noisy factor could flatten the ranking or turn it round.
    """
    path = choice.path
    is_penalised = path.is_penalised and path.n_terms(choice.at) != 0
    if is_penalised and isinstance(path, CoxPath):  # Its baseline hazard takes the place of a shift.
        return calibration_slope(choice.raw_held_out()), np.zeros(1)
    is_shrunk = path.outcome.classes and is_penalised
    if path.gives_margins or (is_shrunk and path.data.n_rows <= MOST_RECALIBRATED_ROWS):
        slope, shift = calibration(Scored.joined(choice.raw_held_out()))
        if path.gives_margins or slope[0, 0] > 1:
            return float(slope[0, 0]), shift[0]
    return 1.0, np.zeros(1)


def _recalibrated(choice: Trial[ModelPath], slope: float, shift: Floats) -> list[Scored]:
    if choice.path.gives_margins:  # Each fold's are calibrated already, on the other folds.
        return choice.held_out()
    return [replace(each, scores=slope * each.scores + shift) for each in choice.held_out()]
