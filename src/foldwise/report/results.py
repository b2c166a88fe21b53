"""All that the summary and the report show. Scores are in the metric's natural sign and units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from foldwise.core.arrays import Floats
from foldwise.core.columns import ColumnReading
from foldwise.core.estimate import Estimate
from foldwise.core.labels import Task
from foldwise.learners.linear.prior import Prior
from foldwise.metrics.definitions import Metric
from foldwise.metrics.scorecard import Scorecard
from foldwise.objectives.losses import Loss, NumberLoss, Squared
from foldwise.report.explanation import Driver, Effect, Importance, Inference, PairEffect, Trend

# A gain below this share of the loss is too little to act on.
LITTLE = 0.05


def is_worthwhile(gain: Estimate) -> bool:
    """A share of the loss that is clear of chance, and large enough to act on."""
    return (gain.low or 0.0) > 0 and (gain.value or 0.0) >= LITTLE


@dataclass(frozen=True)
class Finding:
    """The evidence in a sentence or two, and what to do about it in one more.

    is_harmless: it was tried, and does not flatter the score.
    """

    code: str
    evidence: str
    next_step: str
    columns: tuple[str, ...] = ()
    is_harmless: bool = False

    @property
    def message(self) -> str:
        return f"{self.evidence} {self.next_step}"


@dataclass(frozen=True)
class Tried:
    """One candidate. The constant is the model `baseline`, of degree 0.

    params: such as alpha, C, q and l1_ratio.
    terms, complexity: non-zero coefficients and effective degrees of freedom, for a linear model.
    gain: how much better it scores than the choice on the same folds; below zero is worse.
    failure: why it could not be fitted.
    loss: the name of what it minimises.
    """

    model: str
    degree: int
    params: Mapping[str, Any]
    terms: int | None
    complexity: float | None
    cv: Estimate
    gain: Estimate
    failure: str | None = None
    loss: str | None = None


@dataclass(frozen=True)
class ValidationCurve:
    """Training and held-out score against one setting, from the simplest model to the richest.

    setting: `alpha` (which falls along the curve), `C`, `degree`, or a parameter of another estimator.
    low, high: one standard error of the folds to either side of `held_out`.
    chosen, best: positions on the curve. NaN marks an undefined score.
    """

    setting: str
    values: Floats
    held_out: Floats
    low: Floats
    high: Floats
    training: Floats
    chosen: int
    best: int


@dataclass(frozen=True)
class Coefficient:
    """value: the change in the target (or its log, or the log-odds, or the margin) for one unit of the term.

    per_sd: the same for one standard deviation of the term, which makes terms comparable.
    label: the class, where there are more than two.
    survival: the share of resamples in which an L1 penalty keeps the term.
    """

    term: str
    columns: tuple[str, ...]
    value: float
    per_sd: float
    label: str | None = None
    survival: float | None = None


@dataclass(frozen=True)
class CoefficientPaths:
    """Per-standard-deviation coefficients of the leading terms along `Results.penalty_curve`.

    per_sd: (strengths, len(terms)), the largest at the choice first, and at most 40 of `n_terms`.
    """

    terms: tuple[str, ...]
    per_sd: Floats
    n_terms: int


@dataclass(frozen=True)
class Gap:
    """The generalisation gap on `loss` (MSE or log-loss, whatever the metric).

    optimism: the gap that the effective degrees of freedom predict; None unless the model is linear.
    """

    loss: str
    e_in: float
    e_out: float
    gap: Estimate
    optimism: float | None


@dataclass(frozen=True)
class Decomposition:
    """error = variance + bias_and_noise on `loss` (MSE or Brier score), against a setting.

    A negative `bias_and_noise` means that the model is too unstable to decompose there.
    """

    loss: str
    setting: str
    values: Floats
    error: Floats
    variance: Floats
    bias_and_noise: Floats
    chosen: int


@dataclass(frozen=True)
class ErrorRateParts:
    """error = bias + variance_unbiased - variance_biased, for the choice's share of wrong labels."""

    error: float
    bias: float
    variance_unbiased: float
    variance_biased: float


@dataclass(frozen=True)
class LearningCurve:
    """Held-out and training `loss` (MSE or log-loss) against training rows, which double at each step.

    gain: the share by which the last doubling lowered the held-out loss.
    """

    loss: str
    rows: Floats
    held_out: Floats
    training: Floats
    gain: Estimate


@dataclass(frozen=True)
class Rival:
    """The model that the default search chooses, where it does better than the choice on the same folds.

    gain: the share by which it lowers `loss` (MSE, deviance or log-loss).
    is_richer: it owes most of that to a lower training loss, and not to a smaller gap.
    options: those that kept it from being chosen.
    """

    model: Tried
    loss: str
    gain: Estimate
    is_richer: bool
    options: tuple[str, ...]


@dataclass(frozen=True)
class Units:
    """The cross-validated score where rows share a value of `column`, such as a patient's number.

    known, new: for rows whose unit the model has seen, and for those of a unit that it has not.
    differ: the loss on new units is clearly larger.
    """

    column: str
    known: Estimate
    new: Estimate
    differ: bool


@dataclass(frozen=True)
class TreeGain:
    """The share by which trees lower `loss` (MSE, deviance or log-loss) on the same folds.

    They are set against the choice or, where they are the choice, against that of --readable.
    """

    loss: str
    gain: Estimate


@dataclass(frozen=True)
class Diagnosis:
    """Why the choice errs. A part that does not apply is None, and `skipped` maps its name to the reason.

    extra_rungs: the models of the default search that were fitted only to be set beside the choice.
    sample_rows: how many training rows the resampled parts used, where that is not all of them.
    survival: term -> the share of resamples in which the lasso (or L1 logistic) keeps it, highest first.
    """

    gap: Gap | None = None
    along_penalty: Decomposition | None = None
    across_degrees: Decomposition | None = None
    error_rate: ErrorRateParts | None = None
    learning: LearningCurve | None = None
    rival: Rival | None = None
    trees: TreeGain | None = None
    extra_rungs: tuple[Tried, ...] = ()
    survival: Mapping[str, float] | None = None
    prior: Prior | None = None
    sample_rows: int | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class DirectionCost:
    """gain: the share by which the directions lower the best model's `loss`; below zero, they cost.

    disputed: the columns about whose direction the data clearly disagree.
    """

    increasing: tuple[str, ...]
    decreasing: tuple[str, ...]
    loss: str
    gain: Estimate
    disputed: tuple[str, ...]


@dataclass(frozen=True)
class Threshold:
    """A row is flagged when its probability is above `value`; 0 flags every row.

    aim: how it was set, such as "the best F2 on out-of-fold predictions" or "precision of at least 0.99".
    met: false when no threshold met the demand on the out-of-fold predictions.
    precision, recall: on those predictions; the test rows' are in `Results.test`.
    """

    value: float
    aim: str
    met: bool
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Requirement:
    """`--require`: whether the worse end of the test interval reaches `level`."""

    level: float
    worse_end: float | None
    met: bool


@dataclass(frozen=True)
class RowCounts:
    read: int
    used: int
    train: int
    test: int


@dataclass(frozen=True)
class Forecast:
    """Each array's first row holds times, which for a date are years with a fraction.

    history, tested: (2, points) the mean of the target, and of its tested forecasts.
    ahead: (4, points) the forecast and the ends of its range, where the time is the only input.
    """

    column: str
    is_date: bool
    history: Floats
    tested: Floats
    ahead: Floats | None


@dataclass(frozen=True)
class Results:
    """columns: name -> `number`, `category`, `date`, `ignored`, `target`, `group`, `time`, `weight`
        or `exposure`.

    set_aside: ignored column -> why.
    classes: in class-number order, so that of two the second is the positive.
    validation: how the candidates were compared, as in "10 folds, stratified".
    test_description: where the test score comes from, as in "1,409 sealed rows".
    candidates: the best of each model and degree, in the order tried. `choice` is often a simpler point on
        one of their paths, and `best` is the one of them that scored best.
    coefficients: the non-zero ones, the largest `per_sd` first; empty unless the choice is linear.
    intercepts: one for each output, where numbers are 0 and categories are at no listed level.
    coefficient_unit: what coefficients add to, as in "SalePrice" or "log-odds of Yes".
    findings: the gravest first.
    notices: what was done to the table and the plan along the way.
    event: its column and its label. trends: the check that its hazards are proportional.
    given: the options that the user set. loss: what the choice minimises.
    deviance_of: the loss whose deviance is among the test metrics, if any.
    inputs: the columns that the models were offered. readings: how each column of the table was read.
    complexity_curve: the best score at each number of effective degrees of freedom.
    importance: the most important first, in units of the metric `importance_loss`, which the choice's
        unshuffled rows have as their `out_of_fold_loss`. shared_credit: sets of correlated columns.
    drivers: the leading sets of columns that are shown to matter.
    effects, pairs: of one of foldwise's own models, the most important first.
    curves_explain: with trees, the share of the scores' variance that those curves account for.
    interval_coverage: the level of a prediction interval -> the share of test rows that it held.
    interval_width: the median width of those intervals. controls: the columns beside the forced ones.
    """

    source: str
    target: str
    task: Task
    classes: tuple[str, ...]
    rows: RowCounts
    columns: Mapping[str, str]
    set_aside: Mapping[str, str]
    metric: Metric
    rule: str
    validation: str
    choice: Tried
    best: Tried
    candidates: tuple[Tried, ...]
    threshold: Threshold | None
    test: Scorecard
    test_method: Literal["holdout", "test-file", "nested-cv"]
    test_description: str
    requirement: Requirement | None
    penalty_curve: ValidationCurve | None
    degree_curve: ValidationCurve | None
    coefficients: tuple[Coefficient, ...]
    intercepts: tuple[float, ...]
    coefficient_unit: str
    paths: CoefficientPaths | None
    diagnosis: Diagnosis
    findings: tuple[Finding, ...]
    notices: tuple[str, ...]
    ensemble: bool = False
    refit_all: bool = False
    readable: bool = False
    directions: DirectionCost | None = None
    seed: int = 0
    given: frozenset[str] = frozenset()
    loss: Loss = field(default_factory=Squared)
    deviance_of: NumberLoss | None = None
    log_target: bool = False
    exposure: str | None = None
    event: tuple[str, str] | None = None
    trends: tuple[Trend, ...] = ()
    units: Units | None = None
    inputs: tuple[str, ...] = ()
    readings: tuple[ColumnReading, ...] = ()
    complexity_curve: ValidationCurve | None = None
    importance: tuple[Importance, ...] = ()
    importance_loss: str = "mse"
    out_of_fold_loss: float = math.nan
    shared_credit: tuple[tuple[str, ...], ...] = ()
    drivers: tuple[Driver, ...] = ()
    effects: tuple[Effect, ...] = ()
    pairs: tuple[PairEffect, ...] = ()
    curves_explain: float | None = None
    inference: tuple[Inference, ...] = ()
    inference_method: str | None = None
    forecast: Forecast | None = None
    interval_coverage: Mapping[float, Estimate] = field(default_factory=dict)
    interval_width: float | None = None
    controls: tuple[str, ...] = ()

    @property
    def is_exact(self) -> bool:
        """What error is left is rounding, or the last trace of the penalty."""
        r2 = self.test.metrics.get("r2")
        return r2 is not None and r2.value is not None and r2.value > 1 - 1e-6

    @property
    def needs_group(self) -> bool:
        """The test score holds only for units that the model has seen."""
        return self.units is not None and self.units.differ

    @property
    def positive(self) -> str | None:
        return self.classes[1] if self.task == "binary" else None
