"""Gradient boosting beside the choice, on as few of the same folds as can tell them apart."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.linear.held_out import Scored
from foldwise.learners.trees.yardstick import boosted_scores
from foldwise.metrics.row_intervals import ratio_of_means
from foldwise.metrics.sample import Sample
from foldwise.report.results import Yardstick
from foldwise.study.diagnosis.case import Case, NotApplicable
from foldwise.study.search.bench import Bench

# Folds are added until they hold out this many rows, groups, and rows outside the commonest class.
ENOUGH_ROWS, ENOUGH_UNITS, ENOUGH_RARE_ROWS = 600, 30, 100
FEWEST_FOLDS = 2
# Every class has a tree in each round, so many classes get fewer folds.
MOST_FOLDS_TIMES_CLASSES = 40

Boost = Callable[[], list[Scored]]


def boosting_task(bench: Bench, seed: int) -> Boost:
    """The trees' fits, for rows in memory. It needs nothing from the search but its folds."""
    rows = bench.data.whole
    assert rows is not None
    splits = _enough_splits(bench)
    return partial(
        boosted_scores, rows.values.afresh(), rows.response, bench.data.layout, splits, bench.loss, seed
    )


def against_boosting(case: Case, boost: Boost) -> Yardstick:
    """boost: gives the result of `boosting_task(case.bench, case.seed)`."""
    if case.choice.family.name == "boosting":
        raise NotApplicable(Message("skip-choice-is-boosting", "The choice is itself gradient boosting."))
    try:
        boosted = _counted(boost())
    except ValueError as error:
        raise NotApplicable(
            Message("skip-boosting-failed", "Boosting failed: {cause}", cause=str(error))
        ) from error
    bench = Bench(case.sample, _enough_splits(case.bench))
    own_losses = case.row_losses(_choice_on(case, bench, boosted))
    if not own_losses.any():
        raise NotApplicable(Message("skip-no-error", "No error is left."))
    boosting_losses = case.scoring.through(bench.loss.link).row_losses(boosted.y, boosted.scores[:, 0])
    sample = _sample(bench, boosted)
    method = Message(
        "yardstick-method",
        "Boosted trees, stopped early, were compared with the choice on {held:,} held-out rows of {rows:,}.",
        held=len(own_losses),
        rows=bench.data.n_rows,
    )
    gain = _gain(sample, own_losses, boosting_losses)
    return Yardstick(case.loss, sample.mean(own_losses), sample.mean(boosting_losses), gain, method)


def _enough_splits(bench: Bench) -> Splits:
    """The last ones, which under time order train on the most rows."""
    splits, layout = bench.splits, bench.data.layout
    most = max(MOST_FOLDS_TIMES_CLASSES // bench.loss.outputs, 1)
    kept: list[int] = []
    for split in range(len(splits))[::-1][:most]:
        kept.append(split)
        held = layout.take(np.concatenate([splits.valid_rows(each) for each in kept]))
        rare = held.n_rows if held.classes is None else held.n_rows - np.bincount(held.classes).max()
        has_enough = held.n_rows >= ENOUGH_ROWS and held.n_units >= ENOUGH_UNITS and rare >= ENOUGH_RARE_ROWS
        if has_enough and len(kept) >= FEWEST_FOLDS:
            break
    return splits.only(kept)


def _choice_on(case: Case, bench: Bench, boosted: Scored) -> Scored:
    """The choice's scores of the rows that boosting scored. It must have learned from no more rows."""
    if bench.data.n_rows < case.found.bench.data.n_rows:
        return _counted([case.refitted_on(bench)])
    return _counted([case.scored.take(np.isin(case.scored.rows, boosted.rows))])


def _counted(pieces: list[Scored]) -> Scored:
    """The rows that have a weight, in their own order."""
    joined = Scored.joined(pieces)
    joined = joined.take(joined.weights > 0)
    return joined.take(np.argsort(joined.rows))


def _sample(bench: Bench, held: Scored) -> Sample:
    """With Nadeau and Bengio's allowance for models that share their training rows."""
    layout, n_rows = bench.data.layout.take(held.rows), len(held.rows)
    sample = Sample.of(n_rows, held.weight, layout.groups, None, layout.times)
    return replace(sample, overlap=1 + n_rows / len(bench.splits.train_rows(0)))


def _gain(sample: Sample, own: Floats, boosting: Floats) -> Estimate:
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is reported as undefined.
        return ratio_of_means(sample, boosting, own).estimate.map(lambda ratio: 1 - ratio)
