"""The generalisation gap: how much worse a model does on rows that it has not seen."""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.learners.linear.held_out import Scored
from foldwise.metrics.intervals import TAIL
from foldwise.report.results import Gap
from foldwise.study.diagnosis.case import Case

ROUNDS = 400
# Rows are resampled in at most this many bundles, which is as good for a mean and far quicker.
MOST_BUNDLES = 500


def generalisation_gap(
    loss: str,
    own: Floats,
    held: Floats,
    weight: Floats,
    groups: Ints | None,
    optimism: float | None,
    seed: int,
) -> tuple[Gap, float]:
    """The gap, and the margin of error of the training loss itself.

    own, held: (rows,) each row's loss under the fit that saw it, and under one that did not. The interval is
    a percentile bootstrap, whose lower end stays firm when a few held-out losses are enormous.
    """
    unit = np.arange(len(own)) if groups is None else np.unique(groups, return_inverse=True)[1]
    bundle = unit % MOST_BUNDLES
    sums = np.column_stack([np.bincount(bundle, weight * part) for part in (own, held, 1.0)])
    draws = (
        np.random.default_rng(seed).multinomial(len(sums), np.full(len(sums), 1 / len(sums)), ROUNDS) @ sums
    )
    e_in, e_out = sums.sum(axis=0)[:2] / weight.sum()
    low, high = np.quantile((draws[:, 1] - draws[:, 0]) / draws[:, 2], [TAIL, 1 - TAIL])
    margin = np.ptp(np.quantile(draws[:, 0] / draws[:, 2], [TAIL, 1 - TAIL])) / 2
    return Gap(loss, float(e_in), float(e_out), Estimate.of(e_out - e_in, low, high), optimism), float(margin)


def predicted_optimism(
    e_in: float, degrees_of_freedom: float, n_rows: int, for_classes: bool
) -> float | None:
    """Akaike's df/n for log-loss, and his final prediction error for squared loss."""
    if for_classes:
        return degrees_of_freedom / n_rows
    spare = n_rows - degrees_of_freedom
    return 2 * degrees_of_freedom * e_in / spare if spare >= 1 else None


def gap(case: Case) -> tuple[Gap, float]:
    """The gap, and the sampling error of the training loss.

    The fits are the search's own, so the gap is that of the delivered model even where the rows are a sample.
    """
    entry, candidate = case.choice.entry, case.choice.candidate
    if entry.has_members or case.sample.n_rows >= entry.bench.data.n_rows:
        data, held, model = case.sample, case.held.scored, case.held.full.scores
    else:
        data, held, model = entry.bench.data, _searched_rows(case), case.member.scores
    assert data.whole is not None
    own = held.response.with_offset(model(data.whole.values.take(held.rows)))
    own_losses, held_losses = case.row_losses(replace(held, scores=own[:, None])), case.row_losses(held)
    optimism = None
    if np.isfinite(degrees := float(entry.trials.complexity[candidate])):
        e_in = float(np.average(own_losses, weights=held.weights))
        intercepts = max(len(case.target.classes) - 1, 1)
        optimism = predicted_optimism(
            e_in, degrees + intercepts, entry.bench.data.n_rows, case.metric.for_classes
        )
    groups = data.layout.take(held.rows).groups
    return generalisation_gap(case.loss, own_losses, held_losses, held.weights, groups, optimism, case.seed)


def _searched_rows(case: Case) -> Scored:
    """Another estimator's fold models are not kept, but their scores are. Its rows are always in memory."""
    held = Scored.joined(case.choice.entry.held_out(np.array([case.choice.candidate])))
    return held.take(np.random.default_rng(case.seed).permutation(len(held.y))[: case.sample.n_rows])
