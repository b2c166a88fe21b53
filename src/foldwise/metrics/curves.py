"""The pictures behind a scorecard, thinned to plain numbers that a report can draw as they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.metrics.definitions import Sweep, f_beta
from foldwise.metrics.row_intervals import rate
from foldwise.metrics.sample import Sample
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
    """What flagging the rows at or above each rising threshold gives: a probability, or else a raw score."""

    threshold: Numbers
    precision: Numbers
    recall: Numbers
    f_beta: dict[str, Numbers]
    share_flagged: Numbers


@dataclass(frozen=True)
class CalibrationBin:
    """Rows with like probabilities: the mean that was predicted, and how often it came true."""

    predicted: float
    observed: Estimate
    rows: int


def thinned(swept: Sweep) -> Sweep:
    """Entries at even steps along the ROC curve, with the first few, where precision moves most."""
    if len(swept.score) <= MOST_POINTS:
        return swept
    along = swept.hits / (swept.positives or 1.0) + swept.false_alarms / (swept.negatives or 1.0)
    even = np.searchsorted(along, np.linspace(0, along[-1], MOST_POINTS - 10))
    kept = np.union1d(np.minimum(even, len(along) - 1), np.arange(10))
    return Sweep(swept.score[kept], swept.hits[kept], swept.false_alarms[kept])


def roc_curve(swept: Sweep) -> RankingCurve:
    """Recall (y) against the share of negatives flagged (x)."""
    return RankingCurve(
        (0.0, *_plain(swept.false_alarms / swept.negatives)), (0.0, *_plain(swept.hits / swept.positives))
    )


def precision_recall_curve(swept: Sweep) -> RankingCurve:
    """Precision (y) against recall (x)."""
    return RankingCurve(_plain(swept.hits / swept.positives), _plain(swept.hits / swept.flagged))


def threshold_curves(swept: Sweep, betas: Sequence[float], are_log_odds: bool) -> ThresholdCurves:
    score, hits, flagged = swept.score[::-1], swept.hits[::-1], swept.flagged[::-1]
    return ThresholdCurves(
        _plain(probabilities(score[:, None])[:, 1] if are_log_odds else score),
        _plain(hits / flagged),
        _plain(hits / swept.positives),
        {f"f{beta:g}": _plain(f_beta(hits, flagged, swept.positives, beta)) for beta in betas},
        _plain(flagged / flagged[0]),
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
