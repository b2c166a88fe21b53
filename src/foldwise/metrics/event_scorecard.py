"""The scorecard of predicted times to an event. The model to beat gives every row the same curve."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate
from foldwise.metrics import survival
from foldwise.metrics.baselines import learned_from
from foldwise.metrics.calibration import calibration_line
from foldwise.metrics.curves import MOST_POINTS, RankingCurve, RiskGroup, Risks
from foldwise.metrics.measures import estimates
from foldwise.metrics.row_intervals import share_explained
from foldwise.metrics.sample import Predictions
from foldwise.metrics.scorecard import Scorecard
from foldwise.metrics.subgroups import Levels, Subgroup, counted_levels, subgroup_faults, subgroup_scores
from foldwise.objectives.response import Response
from foldwise.objectives.survival import RiskSets, events

MOST_RISK_GROUPS, EVENTS_FOR_A_GROUP = 4, 15


def event_scorecard(
    given: Predictions, by: Mapping[str, Levels], training: Response | None = None
) -> Scorecard:
    """training: the truth of the rows that the model learned from, as for `scorecard`."""
    rows, by = given.counted(), counted_levels(by, given.weight)
    constant = _constant(rows, training)
    metrics, baseline = estimates(rows), estimates(constant)
    if survival.curves(rows) is not None:
        metrics["d2"], baseline["d2"] = _gain(rows, constant), Estimate(0.0)
    card = Scorecard(
        metrics,
        {name: Estimate(each.value, reason=each.reason) for name, each in baseline.items()},
        len(rows.y),
        rows.main_metric,
        by={
            column: {names[at]: _subgroup(rows.take(codes == at)) for at in np.unique(codes)}
            for column, (names, codes) in by.items()
        },
        risks=_risks(rows),
    )
    if not rows.has_probabilities:
        return card
    # A level is served worse where its events are not those that were expected.
    counts = survival.as_counts(rows)
    faults = subgroup_faults(counts, by, subgroup_scores(counts, by, "deviance"), "deviance")
    return replace(
        card,
        calibration_line=calibration_line(counts),
        faults={name: tuple(each for each in own if each.kind != "errors") for name, own in faults.items()},
    )


def _constant(rows: Predictions, training: Response | None) -> Predictions:
    """Nelson and Aalen's curve of the rows that each model learned from, or else of these rows."""
    assert rows.scores is not None
    grid, scores = survival.grid_of(rows), np.empty_like(rows.scores)
    for part, known in learned_from(rows, training):
        (hazards,) = grid.baselines(RiskSets(known.y, known.weight), np.zeros((len(known), 1)))
        risk = -np.expm1(-np.interp(grid.horizon, grid.times, hazards))
        scores[part] = np.append(risk, hazards)[: scores.shape[1]]
    return replace(rows, scores=scores, has_probabilities=True)


def _gain(rows: Predictions, constant: Predictions) -> Estimate:
    """The share of the constant's deviance, or without whole curves of its Brier score, that is removed."""
    grid = survival.grid_of(rows)
    censoring = survival.Censoring(rows.sample, rows.y, grid.horizon)

    def losses(of: Predictions) -> Floats:
        if (hazards := survival.curves(of)) is None:
            return censoring.weights * np.square(censoring.had_event - of.numbers)
        return survival.row_deviances(grid, of.y, hazards)

    return share_explained(rows.sample, losses(rows), losses(constant)).estimate


def _subgroup(rows: Predictions) -> Subgroup:
    metrics = estimates(rows)
    if not rows.has_probabilities:
        return Subgroup(len(rows.y), metrics, metrics["brier"], None, None, None)
    pooled = replace(rows, folds=None)
    gain = _gain(rows, _constant(pooled, None))
    return Subgroup(len(rows.y), metrics, gain, calibration_line(survival.as_counts(rows)), None, None)


def _risks(rows: Predictions) -> Risks:
    everyone = _risk_group(rows)
    return Risks(survival.grid_of(rows).horizon, everyone, tuple(map(_risk_group, _by_risk(rows))))


def _by_risk(rows: Predictions) -> Iterator[Predictions]:
    """Groups of about equal numbers of rows, from the lowest risk. Equal risks stay together."""
    count = int(np.clip(events(rows.y).sum() // EVENTS_FOR_A_GROUP, 2, MOST_RISK_GROUPS))
    number = np.searchsorted(np.quantile(rows.numbers, np.arange(1, count) / count), rows.numbers)
    return (rows.take(number == at) for at in np.unique(number))


def _risk_group(rows: Predictions) -> RiskGroup:
    grid, sets, weight = survival.grid_of(rows), RiskSets(rows.y, rows.weight), rows.sample.weight
    kept = np.unique(np.linspace(0, len(sets.times) - 1, MOST_POINTS).round().astype(int))
    predicted = None
    if (hazards := survival.curves(rows)) is not None:
        predicted = RankingCurve(grid.times, tuple((weight @ np.exp(-hazards) / len(weight)).tolist()))
    return RiskGroup(
        len(rows.y),
        int(sets.is_event.sum()),
        rows.sample.mean(rows.numbers) if rows.has_probabilities else None,
        survival.Censoring(rows.sample, rows.y, grid.horizon).risk(),
        RankingCurve((0.0, *sets.times[kept].tolist()), (1.0, *sets.kaplan_meier()[kept].tolist())),
        predicted,
    )
