"""What the stated directions cost or gained, and which of them the data dispute. It alters no choice."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from scipy.special import chdtri

from foldwise.core.splits import Splits
from foldwise.learners.additive.learner import AdditiveLearner, AdditiveModel
from foldwise.learners.additive.smoothing import Smooth
from foldwise.learners.cox import CoxPath, for_outcome
from foldwise.learners.cross_validation import Trial, cross_validate, rescored
from foldwise.learners.dataset import Dataset
from foldwise.learners.directions import Directions
from foldwise.learners.learner import ModelPath
from foldwise.metrics.intervals import standard_error
from foldwise.report.results import DirectionCost
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.evaluate.paired import Losses
from foldwise.study.search.procedure import Procedure, Search, search

# Freeing a column must pass a likelihood-ratio test at this level, and gain a standard error in the folds.
SIGNIFICANCE = 0.001


def direction_cost(
    found: Search, held: OutOfFold, directions: Directions, free: Procedure, forced: frozenset[str]
) -> DirectionCost:
    """free: the same procedure without the directions."""
    data = found.baseline.path.data
    metric = data.outcome.loss_metric
    without, within = rescored([search(free, data).best, found.best], metric, with_training=False)
    model = AdditiveModel(0, found.best.path.outcome.loss, (1.0,))
    curves = AdditiveLearner((model,), forced, found.plan.seed, directions)
    return DirectionCost(
        tuple(sorted(directions.increasing)),
        tuple(sorted(directions.decreasing)),
        metric.label,
        Losses.of(without, metric).gain(Losses.of(within, metric), data.layout),
        tuple(_disputed(curves, held.sample.with_outcome(data.outcome), held.splits)),
    )


def _disputed(curves: AdditiveLearner, data: Dataset, splits: Splits) -> Iterator[str]:
    """The columns that an additive model clearly does better to leave free, one at a time."""

    plain = data
    if data.outcome.grid:  # Likelihoods can be compared only under one baseline hazard.
        (path,) = for_outcome(curves, data.outcome).fit(data, Splits.none(data.n_rows))
        assert isinstance(path, CoxPath)
        plain = path.inner.data

    def fitted(learner: AdditiveLearner) -> Smooth:
        return learner.fit(plain, Splits.none(data.n_rows))[0].fits[-1].fits[0]

    def validated(learner: AdditiveLearner) -> Trial[ModelPath]:
        paths = for_outcome(learner, data.outcome).fit(data, splits)
        return cross_validate(paths, data.outcome.loss_metric)[0]

    obeying, before = fitted(curves), cache(partial(validated, curves))
    for column in sorted(curves.directions.columns):
        freed = replace(curves, directions=curves.directions.without(column))
        ratio = 2 * (obeying.point.loss - fitted(freed).point.loss) / obeying.dispersion
        if ratio > chdtri(1, SIGNIFICANCE):
            after = validated(freed)
            if before().mean - after.mean > standard_error(before().losses - after.losses, after.weights):
                yield column
