"""Every metric of a task for some predictions, each with its interval and its baseline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import in_english
from foldwise.metrics import calibration, curves
from foldwise.metrics.baselines import baseline
from foldwise.metrics.calibration import CalibrationLine, HeavyTails
from foldwise.metrics.curves import CalibrationBin, RankingCurve, Risks, ThresholdCurves
from foldwise.metrics.decisions import Costs, Gain, costs, gains
from foldwise.metrics.definitions import confusion, metric_named
from foldwise.metrics.measures import PerClass, estimates
from foldwise.metrics.row_intervals import rate
from foldwise.metrics.sample import Autocorrelation, Predictions, autocorrelation
from foldwise.metrics.subgroups import (
    Fault,
    Levels,
    Subgroup,
    counted_levels,
    subgroup_faults,
    subgroup_scores,
)
from foldwise.objectives.links import probabilities
from foldwise.objectives.response import Response


@dataclass(frozen=True)
class Scorecard:
    """Plain data. What does not apply to the task, or cannot be had from the predictions, is empty or None.

    metrics: of two classes, for the positive one, `classes[1]`; of more, the mean over the classes.
    baseline: what a prediction without a model scores on these rows; see `baselines`.
    naive: of a forecast, the name of the naive one that `baseline` scores.
    metric: the one that the predictions are judged by.
    per_class: label -> metric -> estimate, with that class as the positive.
    confusion: [true class][predicted class], in rows or in their weights.
    roc, precision_recall: label -> curve; of two classes, for the positive only. They pool the folds.
    calibration: of the positive's probability; above two classes, of the likeliest class's.
    scatter: actual (y) against predicted (x).
    loss: the name of the loss behind `deviance`, `d2` and Pearson's `dispersion`.
    by: column -> level -> its scores.
    faults: column -> how its levels are served worse. A column with too few rows to judge is left out.
    autocorrelation: of the errors, for rows in time order.
    risks: of an event, predicted and observed.
    """

    metrics: dict[str, Estimate]
    baseline: dict[str, Estimate]
    n_rows: int
    metric: str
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
    faults: dict[str, tuple[Fault, ...]] = field(default_factory=dict)
    autocorrelation: Autocorrelation | None = None
    risks: Risks | None = None
    naive: str | None = None

    def lead(self, name: str) -> Estimate:
        """How much better than the baseline a metric is. A positive value is better, for any metric."""
        score, constant = self.metrics[name], self.baseline[name].value
        if constant is None:
            return self.baseline[name]
        sign = 1 if metric_named(name).higher_is_better else -1
        return score.map(lambda end: sign * (end - constant))

    def is_clearly_ahead(self, name: str) -> bool:
        """Whether the metric's whole interval is better than the baseline."""
        return name in self.metrics and (self.lead(name).low or 0.0) > 0

    def beats_baseline(self, name: str) -> bool:
        """Whether the predictions are shown to be better than none, by someone who judges by this metric."""
        metric = metric_named(name)
        # A share explained compares the two on the same rows, so its interval is the fair one.
        paired = "d2" if metric.needs_loss else "r2" if metric.is_squared else name
        # Heavy tails widen that interval however many rows there are, so a steadier metric may confirm it.
        steadier = self.heavy_tails and self.heavy_tails.steadier
        is_clear = self.is_clearly_ahead(paired) or self.is_clearly_ahead(steadier or paired)
        return is_clear and (self.lead(name).value or 0.0) > 0

    @property
    def never_found(self) -> list[str]:
        """The classes of which no row was found, though there are enough to show that most are missed."""
        return [
            label
            for label, scores in self.per_class.items()
            if scores["recall"].value == 0 and (scores["recall"].high or 1.0) < 0.5
        ]


def scorecard(
    y: Array,
    scores: Floats | None,
    *,
    by: Mapping[str, Levels] | None = None,
    metric: str | None = None,
    training: Response | None = None,
    cost_ratio: float | None = None,
    seed: int = 0,
    **about: Any,
) -> Scorecard:
    """Score predictions of rows that the model never saw. `about` holds the other fields of `Predictions`.

    by: the columns whose levels are scored one by one.
    metric: the one that the predictions are judged by, if it is not their `main_metric`.
    training: the truth of the rows that the model learned from, in the target's own units. Under nested
        cross-validation it is not needed, since those are the other folds.
    cost_ratio: how many false alarms a miss costs.
    """
    given = Predictions(y, scores, **about)
    rows, by = given.counted(), counted_levels(by or {}, given.weight)
    metric, per_class = metric or rows.main_metric, PerClass()
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is reported as undefined.
        subgroups = subgroup_scores(rows, by, metric)
        card = Scorecard(
            estimates(rows, per_class),
            baseline(rows, metric, training),
            len(rows.y),
            metric,
            tuple(rows.classes),
            calibration_line=calibration.calibration_line(rows),
            by=subgroups,
            faults=subgroup_faults(rows, by, subgroups, metric),
        )
        if rows.times is not None:
            card = replace(card, autocorrelation=autocorrelation(_errors(rows), rows.times, rows.weight))
        if not rows.classes:
            return _with_spread(card, rows, seed)
        card = _with_curves(card, rows, per_class)
        return _with_decisions(card, rows, per_class, cost_ratio) if rows.has_decisions else card


def _with_spread(card: Scorecard, rows: Predictions, seed: int) -> Scorecard:
    dispersion = calibration.dispersion(rows)
    return replace(
        card,
        scatter=curves.scatter(rows.numbers, rows.y, seed),
        loss=None if rows.loss is None else rows.loss.name,
        dispersion=dispersion,
        overdispersed=calibration.is_overdispersed(rows, dispersion),
        heavy_tails=calibration.heavy_tails(rows),
    )


def _with_curves(card: Scorecard, rows: Predictions, per_class: PerClass) -> Scorecard:
    sweeps = {
        label: swept for label, swept in per_class.sweeps.items() if swept.positives and swept.negatives
    }
    card = replace(
        card,
        roc={label: curves.roc_curve(swept) for label, swept in sweeps.items()},
        precision_recall={label: curves.precision_recall_curve(swept) for label, swept in sweeps.items()},
    )
    if card.calibration_line:
        came_true, log_odds = calibration.stated_odds(rows)
        chance = probabilities(log_odds[:, None])[:, 1]
        card = replace(card, calibration=curves.calibration_bins(rows.sample, chance, came_true))
    if len(rows.classes) > 2 or not sweeps:
        return card
    return replace(
        card,
        thresholds=curves.threshold_curves(rows),
        gains=gains(rows.sample, rows.y == 1, rows.numbers),
    )


def _with_decisions(
    card: Scorecard, rows: Predictions, per_class: PerClass, cost_ratio: float | None
) -> Scorecard:
    counts = confusion(rows.y, rows.decisions, len(rows.classes), rows.weight)
    card = replace(card, per_class=per_class.estimates, confusion=tuple(map(tuple, counts.tolist())))
    if len(rows.classes) > 2:
        return card
    flagged = rows.decisions == 1
    return replace(
        card,
        share_flagged=rate(rows.sample, flagged).estimate,
        costs=None if cost_ratio is None else costs(rows.sample, rows.y == 1, flagged, cost_ratio),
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
            column: {in_english(level): _plain_subgroup(each) for level, each in levels.items()}
            for column, levels in card.by.items()
        },
        "dispersion": card.dispersion and card.dispersion.as_dict(),
        **(_plain_risks(card.risks) if card.risks else {}),
    }


def _plain_risks(risks: Risks) -> dict[str, Any]:
    overall, *groups = (
        {
            "rows": each.rows,
            "events": each.events,
            "predicted": each.predicted,
            "observed": each.observed.as_dict(),
        }
        for each in (risks.overall, *risks.groups)
    )
    return {"horizon": risks.horizon, "risk": overall, "risk_groups": groups}


def _plain_subgroup(subgroup: Subgroup) -> dict[str, Any]:
    about = {"rate": subgroup.rate, "share_flagged": subgroup.share_flagged, "gain": subgroup.gain}
    known = {name: each for name, each in about.items() if each is not None}
    return {"rows": subgroup.rows, **plain_estimates(known | subgroup.metrics)}


def _record(record: Any) -> dict[str, Any] | None:
    if record is None:
        return None
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: value.as_dict() if isinstance(value, Estimate) else value for name, value in values.items()}
