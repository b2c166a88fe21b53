"""Gradient boosting beside the choice, on as few of the same folds as can tell them apart."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import NotApplicable
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.dataset import Dataset
from foldwise.learners.scores import Scored
from foldwise.learners.trees.yardstick import boosted_scores
from foldwise.metrics.row_intervals import ratio_of_means
from foldwise.metrics.sample import Sample
from foldwise.report.results import Yardstick
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.search.procedure import Search, refitted

# Folds are added until they hold out this many rows, groups, and rows outside the commonest class.
ENOUGH_ROWS, ENOUGH_UNITS, ENOUGH_RARE_ROWS = 600, 30, 100
FEWEST_FOLDS = 2
# Every class has a tree in each round, so many classes get fewer folds.
MOST_FOLDS_TIMES_CLASSES = 40

Boost = Callable[[], list[Scored]]


def boosting_task(data: Dataset, splits: Splits, seed: int) -> Boost:
    """The trees' fits, for rows in memory. It needs nothing from the search but its folds."""
    rows, splits = data.in_memory, _enough_splits(data, splits)
    return partial(
        boosted_scores, rows.values.afresh(), rows.response, data.layout, splits, data.outcome.loss, seed
    )


def against_boosting(found: Search, held: OutOfFold, boost: Boost) -> Yardstick:
    """boost: gives the result of `boosting_task`."""
    if found.choice.path.name == "boosting":
        raise NotApplicable(Message("skip-choice-is-boosting", "The choice is itself gradient boosting."))
    try:
        boosted = _counted(boost())
    except ValueError as error:
        raise NotApplicable(
            Message("skip-boosting-failed", "Boosting failed: {cause}", cause=str(error))
        ) from error
    data, splits = held.sample, _enough_splits(held.sample, held.splits)
    own_losses = held.fit_losses(_choice_on(found, held, splits, boosted))
    if not own_losses.any():
        raise NotApplicable(Message("skip-no-error", "No error is left."))
    boosting_losses = data.outcome.row_losses(data.outcome.fit_metric, boosted.y, boosted.scores[:, 0])
    sample = _sample(data, splits, boosted)
    method = Message(
        "yardstick-method",
        "Boosted trees, stopped early, were compared with the choice on {held:,} held-out rows of {rows:,}.",
        held=len(own_losses),
        rows=data.n_rows,
    )
    gain = _gain(sample, own_losses, boosting_losses)
    return Yardstick(
        data.outcome.fit_metric.label, sample.mean(own_losses), sample.mean(boosting_losses), gain, method
    )


def _enough_splits(data: Dataset, splits: Splits) -> Splits:
    """The last ones, which under time order train on the most rows."""
    layout = data.layout
    most = max(MOST_FOLDS_TIMES_CLASSES // data.outcome.loss.outputs, 1)
    kept: list[int] = []
    for split in range(len(splits))[::-1][:most]:
        kept.append(split)
        held = layout.take(np.concatenate([splits.valid_rows(each) for each in kept]))
        rare = held.n_rows if held.classes is None else held.n_rows - np.bincount(held.classes).max()
        has_enough = held.n_rows >= ENOUGH_ROWS and held.n_units >= ENOUGH_UNITS and rare >= ENOUGH_RARE_ROWS
        if has_enough and len(kept) >= FEWEST_FOLDS:
            break
    return splits.only(kept)


def _choice_on(found: Search, held: OutOfFold, splits: Splits, boosted: Scored) -> Scored:
    """The choice's scores of the rows that boosting scored. It must have learned from no more rows."""
    if held.sample.n_rows < found.data.n_rows:
        return _counted(refitted(held.trial, held.sample, splits).held_out())
    return _counted([held.scored.take(np.isin(held.scored.rows, boosted.rows))])


def _counted(pieces: list[Scored]) -> Scored:
    """The rows that have a weight, in their own order."""
    joined = Scored.joined(pieces)
    joined = joined.take(joined.weights > 0)
    return joined.take(np.argsort(joined.rows))


def _sample(data: Dataset, splits: Splits, held: Scored) -> Sample:
    """With Nadeau and Bengio's allowance for models that share their training rows."""
    layout, n_rows = data.layout.take(held.rows), len(held.rows)
    sample = Sample.of(n_rows, held.weight, layout.groups, None, layout.times)
    return replace(sample, overlap=1 + n_rows / len(splits.train_rows(0)))


def _gain(sample: Sample, own: Floats, boosting: Floats) -> Estimate:
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is reported as undefined.
        return ratio_of_means(sample, boosting, own).estimate.map(lambda ratio: 1 - ratio)
