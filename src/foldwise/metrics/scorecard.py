"""Every metric of a task for some predictions, each with its interval and its baseline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import in_english
from foldwise.metrics import calibration, curves
from foldwise.metrics.calibration import CalibrationLine, HeavyTails
from foldwise.metrics.curves import CalibrationBin, RankingCurve, ThresholdCurves
from foldwise.metrics.decisions import Costs, Gain, costs, gains
from foldwise.metrics.definitions import confusion
from foldwise.metrics.measures import PerClass, class_baseline, estimates, number_baseline
from foldwise.metrics.row_intervals import rate
from foldwise.metrics.sample import Autocorrelation, Predictions, autocorrelation
from foldwise.metrics.subgroups import Levels, Subgroup, WorseSubgroup, subgroup_scores, worse_subgroup
from foldwise.objectives.links import probabilities


@dataclass(frozen=True)
class Scorecard:
    """Plain data. What does not apply to the task, or cannot be had from the predictions, is empty or None.

    metrics: of two classes, for the positive one, `classes[1]`; of more, the mean over the classes.
    baseline: the best that a constant prediction, or with an exposure a constant rate, scores on these rows.
    per_class: label -> metric -> estimate, with that class as the positive.
    confusion: [true class][predicted class], in rows or in their weights.
    roc, precision_recall: label -> curve; of two classes, for the positive only. They pool the folds.
    calibration: of the positive's probability; above two classes, of the likeliest class's.
    scatter: actual (y) against predicted (x).
    loss: the name of the loss behind `deviance`, `d2` and Pearson's `dispersion`.
    by: column -> level -> its scores.
    autocorrelation: of the errors, for rows in time order.
    """

    metrics: dict[str, Estimate]
    baseline: dict[str, Estimate]
    n_rows: int
    classes: tuple[str, ...] = ()
    per_class: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    confusion: tuple[tuple[float, ...], ...] = ()
    share_flagged: Estimate | None = None
    roc: dict[str, RankingCurve] = field(default_factory=dict)
    precision_recall: dict[str, RankingCurve] = field(default_factory=dict)
    thresholds: ThresholdCurves | None = None
    gains: tuple[Gain, ...] = ()
    costs: Costs | None = None
    calibration: tuple[CalibrationBin, ...] = ()
    calibration_line: CalibrationLine | None = None
    scatter: RankingCurve | None = None
    loss: str | None = None
    dispersion: Estimate | None = None
    overdispersed: bool = False
    heavy_tails: HeavyTails | None = None
    by: dict[str, dict[str, Subgroup]] = field(default_factory=dict)
    worse_subgroup: WorseSubgroup | None = None
    autocorrelation: Autocorrelation | None = None


def scorecard(
    y: Array,
    scores: Floats | None,
    *,
    by: Mapping[str, Levels] | None = None,
    metric: str | None = None,
    cost_ratio: float | None = None,
    seed: int = 0,
    **about: Any,
) -> Scorecard:
    """Score predictions of rows that the model never saw. `about` holds the other fields of `Predictions`.

    by: the columns whose levels are scored one by one, and compared on `metric`.
    cost_ratio: how many false alarms a miss costs.
    """
    given = Predictions(y, scores, **about)
    rows = given.counted()
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is reported as undefined.
        card = _for_classes(rows, cost_ratio) if rows.classes else _for_numbers(rows, seed)
        if rows.times is not None:
            card = replace(card, autocorrelation=autocorrelation(_errors(rows), rows.times, rows.weight))
    if not by:
        return card
    if given.weight is not None:
        by = {column: (names, codes[given.weight > 0]) for column, (names, codes) in by.items()}
    found = subgroup_scores(rows, by)
    return replace(card, by=found, worse_subgroup=worse_subgroup(rows, by, found, metric or rows.main_metric))


def _for_numbers(rows: Predictions, seed: int) -> Scorecard:
    dispersion = calibration.dispersion(rows)
    return Scorecard(
        estimates(rows),
        number_baseline(rows.sample, rows.y, rows.loss, rows.exposure),
        len(rows.y),
        scatter=curves.scatter(rows.numbers, rows.y, seed),
        calibration_line=calibration.of_numbers(rows),
        loss=None if rows.loss is None else rows.loss.name,
        dispersion=dispersion,
        overdispersed=calibration.is_overdispersed(rows, dispersion),
        heavy_tails=calibration.heavy_tails(rows),
    )


def _for_classes(rows: Predictions, cost_ratio: float | None) -> Scorecard:
    sample, n_classes, per_class = rows.sample, len(rows.classes), PerClass()
    metrics = estimates(rows, per_class)
    sweeps = {
        label: swept for label, swept in per_class.sweeps.items() if swept.positives and swept.negatives
    }
    card = Scorecard(
        metrics,
        class_baseline(sample, rows.y, n_classes, rows.betas),
        len(rows.y),
        tuple(rows.classes),
        per_class.estimates,
        tuple(map(tuple, confusion(rows.y, rows.decisions, n_classes, rows.weight).tolist())),
        roc={label: curves.roc_curve(swept) for label, swept in sweeps.items()},
        precision_recall={label: curves.precision_recall_curve(swept) for label, swept in sweeps.items()},
    )
    if rows.scores is not None and rows.has_probabilities:
        came_true, log_odds = calibration.stated_odds(rows)
        card = replace(
            card,
            calibration=curves.calibration_bins(sample, probabilities(log_odds[:, None])[:, 1], came_true),
            calibration_line=calibration.of_probabilities(sample, came_true, log_odds),
        )
    if n_classes > 2:
        return card
    positive, flagged, swept = rows.y == 1, rows.decisions == 1, sweeps.get(rows.classes[1])
    return replace(
        card,
        share_flagged=rate(sample, flagged).estimate,
        thresholds=curves.threshold_curves(swept, rows.betas, rows.has_probabilities) if swept else None,
        gains=gains(sample, positive, rows.numbers) if swept else (),
        costs=None if cost_ratio is None else costs(sample, positive, flagged, cost_ratio),
    )


def _errors(rows: Predictions) -> Floats:
    """(rows,) the truth less its prediction, or for labels alone whether the row was missed."""
    if not rows.classes:
        return np.asarray(rows.y - rows.numbers)
    if rows.scores is None or not rows.has_probabilities:
        return np.asarray(rows.y != rows.decisions, float)
    came_true, log_odds = calibration.stated_odds(rows)
    return np.asarray(came_true - probabilities(log_odds[:, None])[:, 1])


def plain_estimates(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    return {name: estimate.as_dict() for name, estimate in estimates.items()}


def decision_summary(card: Scorecard) -> dict[str, Any]:
    """What `fit` and `score` both report beyond the metrics. What does not apply is empty or None."""
    return {
        "gains": [_record(gain) for gain in card.gains],
        "costs": _record(card.costs),
        "calibration": _record(card.calibration_line),
        "by": {
            column: {
                in_english(level): {"rows": each.rows, **plain_estimates(each.metrics)}
                for level, each in levels.items()
            }
            for column, levels in card.by.items()
        },
        "dispersion": card.dispersion and card.dispersion.as_dict(),
    }


def _record(record: Any) -> dict[str, Any] | None:
    if record is None:
        return None
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: value.as_dict() if isinstance(value, Estimate) else value for name, value in values.items()}
