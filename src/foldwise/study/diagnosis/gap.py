"""The generalisation gap: how much worse a model does on rows that it has not seen."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.learners.scores import Scored
from foldwise.metrics.intervals import TAIL
from foldwise.model.members.predictor import Predictor
from foldwise.report.results import Gap
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.search.procedure import Search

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
) -> Gap:
    """The held-out loss less the training loss.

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
    return Gap(loss, float(e_in), float(e_out), Estimate.of(e_out - e_in, low, high), optimism)


def predicted_optimism(
    e_in: float, degrees_of_freedom: float, n_rows: int, for_classes: bool
) -> float | None:
    """Akaike's df/n for log-loss, and his final prediction error for squared loss."""
    if for_classes:
        return degrees_of_freedom / n_rows
    spare = n_rows - degrees_of_freedom
    return 2 * degrees_of_freedom * e_in / spare if spare >= 1 else None


def held_out_losses(held: OutOfFold, scored: Scored) -> Floats:
    """(rows,) An event's rows are judged with the baseline hazard of the fold that never saw them."""
    if not held.sample.outcome.grid:
        return held.fit_losses(scored)
    metric, folds = held.sample.outcome.fit_metric, held.folds
    return np.concatenate(
        [
            each.predictor.outcome.row_losses(metric, each.rows.y, each.predictor.scores(each.rows.values))
            for each in folds
        ]
    )


def gap(found: Search, held: OutOfFold, model: Predictor) -> Gap:
    """The fits are the search's own, so this is the delivered model's gap even on a sample of the rows."""
    choice, path, seed = found.choice, found.choice.path, found.plan.seed
    if held.trial is choice or held.sample.n_rows >= path.data.n_rows:
        data, scored, model = held.sample, held.scored, held.full
    else:
        # Another estimator's fold models are not kept, but their scores are.
        data, scored = path.data, Scored.joined(choice.held_out())
        scored = scored.take(np.random.default_rng(seed).permutation(len(scored.y))[: held.sample.n_rows])
    own = Scored.of(
        data.in_memory, scored.rows, model.scores(data.in_memory.values.take(scored.rows))[:, None]
    )
    own_losses, held_losses, classes = (
        held.fit_losses(own),
        held_out_losses(held, scored),
        path.outcome.classes,
    )
    optimism = None
    if np.isfinite(degrees := float(path.freedom[choice.at])) and not path.outcome.grid:
        e_in = float(np.average(own_losses, weights=scored.weights))
        optimism = predicted_optimism(
            e_in, degrees + max(len(classes) - 1, 1), path.data.n_rows, bool(classes)
        )
    groups, loss = data.layout.take(scored.rows).groups, found.data.outcome.fit_metric.label
    return generalisation_gap(loss, own_losses, held_losses, scored.weights, groups, optimism, seed)
