"""The pictures behind a scorecard, thinned to plain numbers that a report can draw as they are."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.metrics.decisions import SHARES
from foldwise.metrics.definitions import Sweep, f_beta, sweep
from foldwise.metrics.row_intervals import rate
from foldwise.metrics.sample import Predictions, Sample
from foldwise.objectives.links import probabilities

MOST_POINTS = 200
MOST_SCATTERED = 1_000
MOST_BINS = 10
FEWEST_IN_BIN = 15

Numbers = tuple[float, ...]


@dataclass(frozen=True)
class RankingCurve:
    x: Numbers
    y: Numbers


@dataclass(frozen=True)
class ThresholdCurves:
    """What flagging the rows at or above each rising threshold gives: a probability, or else a raw score.

    next_lower: the highest score under each threshold, or else itself. Any cut between flags the same rows.
    decided_between: the highest score of a row that was not flagged, and the lowest of one that was, or None.
    """

    threshold: Numbers
    next_lower: Numbers
    precision: Numbers
    recall: Numbers
    f_beta: dict[str, Numbers]
    share_flagged: Numbers
    decided_between: tuple[float | None, float | None]


@dataclass(frozen=True)
class CalibrationBin:
    """Rows with like probabilities: the mean that was predicted, and how often it came true."""

    predicted: float
    observed: Estimate
    rows: int


@dataclass(frozen=True)
class RiskGroup:
    """Rows with like risks of an event by the horizon: the mean that was predicted, and Kaplan-Meier's.

    The curves are of the share that is still free of the event (y), over time (x).
    """

    rows: int
    events: int
    predicted: float | None
    observed: Estimate
    observed_curve: RankingCurve
    predicted_curve: RankingCurve | None


@dataclass(frozen=True)
class Risks:
    """groups: from the lowest risk."""

    horizon: float
    overall: RiskGroup
    groups: tuple[RiskGroup, ...]


def thinned(swept: Sweep) -> Sweep:
    kept = _spaced_entries(swept)
    return Sweep(swept.score[kept], swept.hits[kept], swept.false_alarms[kept])


def _spaced_entries(swept: Sweep) -> Ints:
    """At even steps along the ROC curve, with the first few, where precision moves most."""
    if len(swept.score) <= MOST_POINTS:
        return np.arange(len(swept.score))
    along = swept.hits / (swept.positives or 1.0) + swept.false_alarms / (swept.negatives or 1.0)
    even = np.searchsorted(along, np.linspace(0, along[-1], MOST_POINTS - 10))
    return np.union1d(np.minimum(even, len(along) - 1), np.arange(10))


def roc_curve(swept: Sweep) -> RankingCurve:
    """Recall (y) against the share of negatives flagged (x)."""
    return RankingCurve(
        (0.0, *_plain(swept.false_alarms / swept.negatives)), (0.0, *_plain(swept.hits / swept.positives))
    )


def precision_recall_curve(swept: Sweep) -> RankingCurve:
    """Precision (y) against recall (x)."""
    return RankingCurve(_plain(swept.hits / swept.positives), _plain(swept.hits / swept.flagged))


def threshold_curves(rows: Predictions) -> ThresholdCurves:
    """Of two classes. The thresholds include those that come nearest to each share of the gains table."""
    score = probabilities(rows.numbers[:, None])[:, 1] if rows.has_probabilities else rows.numbers
    swept, decided = sweep(rows.y == 1, score, rows.weight), rows.decisions == 1
    shares = swept.flagged / swept.flagged[-1]
    kept = np.union1d(_spaced_entries(swept), [np.abs(shares - share).argmin() for share in SHARES])[::-1]
    hits, flagged = swept.hits[kept], swept.flagged[kept]
    return ThresholdCurves(
        _plain(swept.score[kept]),
        _plain(np.append(swept.score, swept.score[-1])[kept + 1]),
        _plain(hits / flagged),
        _plain(hits / swept.positives),
        {f"f{beta:g}": _plain(f_beta(hits, flagged, swept.positives, beta)) for beta in rows.betas},
        _plain(shares[kept]),
        (
            None if decided.all() else float(score[~decided].max()),
            float(score[decided].min()) if decided.any() else None,
        ),
    )


def calibration_bins(sample: Sample, chance: Floats, came_true: Bools) -> tuple[CalibrationBin, ...]:
    """Bins of about equal numbers of rows; equal probabilities stay together."""
    n_bins = int(np.clip(len(chance) // FEWEST_IN_BIN, 1, MOST_BINS))
    edges = np.unique(np.quantile(chance, np.arange(1, n_bins) / n_bins, method="lower"))
    number: Ints = np.searchsorted(edges, chance)
    bins = []
    for at in np.flatnonzero(np.bincount(number)):
        rows = number == at
        predicted = float(np.average(chance[rows], weights=sample.weight[rows]))
        bins.append(CalibrationBin(predicted, rate(sample, came_true, rows).estimate, int(rows.sum())))
    return tuple(bins)


def scatter(predicted: Floats, actual: Floats, seed: int) -> RankingCurve:
    """Actual (y) against predicted (x), for a seeded sample of the rows."""
    rows = np.sort(
        np.random.default_rng(seed).choice(len(actual), min(len(actual), MOST_SCATTERED), replace=False)
    )
    return RankingCurve(_plain(predicted[rows]), _plain(actual[rows]))


def _plain(values: Array) -> Numbers:
    return tuple(values.tolist())
