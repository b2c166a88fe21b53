"""The score that is free of selection bias: from sealed rows, or from repeating the whole procedure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from operator import add

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.core.folds import k_fold
from foldwise.core.splits import Splits
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.scores import Scored
from foldwise.metrics.baselines import condensed
from foldwise.metrics.definitions import Metric, decide
from foldwise.metrics.event_scorecard import event_scorecard
from foldwise.metrics.row_intervals import rate
from foldwise.metrics.sample import Predictions
from foldwise.metrics.scorecard import Scorecard, scorecard
from foldwise.metrics.subgroups import Levels
from foldwise.model.members import Predictor
from foldwise.model.outcomes import Classes, Outcome
from foldwise.model.ranges import Ranges
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import NumberLoss
from foldwise.objectives.response import Response
from foldwise.study.evaluate.out_of_fold import ranges_from
from foldwise.study.plan import Plan
from foldwise.study.search.procedure import Procedure, Search, search

OUTER_FOLDS, INNER_FOLDS = 10, 4
# A search of more cells is slow, so it is repeated only as often as leaves out a sealed test's share.
MANY_CELLS, FEW_OUTER_FOLDS = 10_000, 5
# The level at which the prediction intervals are tried on the test rows.
TESTED_LEVEL = 0.9


@dataclass(frozen=True)
class Tested:
    """positions: where the predicted rows lie in `data`; None where they are all of its rows, in order.

    ends: (rows, 2) those of each row's prediction interval.
    """

    predictions: Predictions
    ends: Floats | None
    data: Dataset
    positions: Ints | None = None

    def card(self, plan: Plan, metric: Metric, subgroups: Mapping[str, Levels], train: Dataset) -> Scorecard:
        """subgroups: levels for all the rows of `data`. train: the rows that the baseline may learn from."""
        rows = slice(None) if self.positions is None else self.positions
        by = {column: (names, codes[rows]) for column, (names, codes) in subgroups.items()}
        if self.predictions.grid:
            return event_scorecard(self.predictions, by, train.in_memory.response)
        return scorecard(
            **{field.name: getattr(self.predictions, field.name) for field in fields(Predictions)},
            by=by,
            metric=metric.name,
            training=None if self.outer_folds else _training_truth(train, self.predictions.loss, metric.name),
            cost_ratio=plan.cost_ratio,
            seed=plan.seed,
        )

    @property
    def interval_coverage(self) -> dict[float, Estimate]:
        """Each row counts once, whatever its weight."""
        if self.ends is None:
            return {}
        y = self.predictions.y
        covered = np.isclose(y, y.clip(*self.ends.T), rtol=1e-12, atol=0)
        return {
            TESTED_LEVEL: rate(replace(self.predictions.sample, weight=np.ones(len(y))), covered).estimate
        }

    @property
    def interval_width(self) -> float | None:
        return None if self.ends is None else float(np.median(np.diff(self.ends)))

    @property
    def outer_folds(self) -> int:
        folds = self.predictions.folds
        return 0 if folds is None else int(folds.max()) + 1


def _training_truth(train: Dataset, loss: NumberLoss | None, metric: str) -> Response:
    return Response.joined(train.reading_only(()).reduce(partial(_truth, train.outcome, loss, metric), add))


def _truth(outcome: Outcome, loss: NumberLoss | None, metric: str, chunk: Chunk) -> list[Response]:
    truth = Response(outcome.truth(chunk.y), chunk.weight, chunk.response.offset)
    return [condensed(truth, len(outcome.classes), loss, metric)]


@dataclass(frozen=True)
class Predicted:
    """Predictions of some rows beside their truth. Numbers are in the target's own units."""

    response: Response
    scores: Floats
    decided: Ints | None
    ends: Floats | None = None


def sealed_test(
    procedure: Procedure, predictor: Predictor, ranges: Ranges | None, test: Dataset, sealed_share: float
) -> Tested:
    read = predictor.used.union(ranges.spread.columns(predictor.inputs) if ranges else ())
    pieces = test.reading_only(read).reduce(partial(_predicted, predictor, ranges), add)
    ends = _ends(pieces)
    return Tested(_predictions(procedure, test, slice(None), pieces, sealed_share=sealed_share), ends, test)


def begin_nested_test(procedure: Procedure, data: Dataset) -> Callable[[float | None], Tested]:
    """Each outer fold is predicted by a search that never saw it.

    What is returned takes the overlap of the folds, which the search on all the rows measures meanwhile.
    """
    layout = data.layout
    k = min(procedure.folds or OUTER_FOLDS, OUTER_FOLDS, layout.n_units)
    if procedure.plan.folds is None and layout.n_rows * len(data.inputs.places) > MANY_CELLS:
        k = min(k, FEW_OUTER_FOLDS)
    if layout.classes is not None and data.outcome.task == "binary":
        # Ranking metrics are taken within each outer fold, which therefore needs both classes.
        k = min(k, max(int(np.bincount(layout.classes).min()), 2))
    outer = k_fold(layout, k, procedure.plan.seed + 1)
    if procedure.plan.folds is None:
        # The inner folds only choose, and each outer fold's model is then fitted to all of their rows.
        procedure = replace(procedure, folds=min(procedure.folds or INNER_FOLDS, INNER_FOLDS))
    jobs = 1 if data.whole is None else data.runner.jobs
    alone = replace(data.detached(), runner=replace(data.runner, jobs=1, helper=None)) if jobs > 1 else data
    by_fold = data.runner.begin(partial(_outer_fold, procedure, alone, outer), range(len(outer)), jobs)
    return lambda overlap: _nested_test(procedure, data, outer, by_fold(), overlap)


def _nested_test(
    procedure: Procedure, data: Dataset, outer: Splits, by_fold: list[list[Predicted]], overlap: float | None
) -> Tested:
    pieces = [piece for own in by_fold for piece in own]
    rows = [outer.valid_rows(split) for split in range(len(outer))]
    positions, folds = np.concatenate(rows), np.repeat(np.arange(len(outer)), list(map(len, rows)))
    ends = _ends(pieces)
    predictions = _predictions(procedure, data, positions, pieces, folds=folds, overlap=overlap)
    return Tested(predictions, ends, data, positions)


def _outer_fold(procedure: Procedure, data: Dataset, outer: Splits, split: int) -> list[Predicted]:
    found = search(procedure, data.take((outer.train_blocks(split) > 0)[outer.block]))
    predictor = found.delivered(found.fitted(), procedure.plan.ensemble)
    held = data.take(outer.valid_blocks(split)[outer.block])
    return held.reduce(partial(_predicted, predictor, _ranges(found)), add)


def _ranges(found: Search) -> Ranges | None:
    if found.data.outcome.classes:
        return None
    return ranges_from(found, Scored.joined(found.choice.held_out()), found.choice.path.data)


def _ends(pieces: list[Predicted]) -> Floats | None:
    known = [each.ends for each in pieces if each.ends is not None]
    return np.concatenate(known) if len(known) == len(pieces) else None


def _predicted(predictor: Predictor, ranges: Ranges | None, chunk: Chunk) -> list[Predicted]:
    scores, outcome = predictor.scores(chunk.values), predictor.outcome
    # A copy, since y may be a view that would keep its whole batch alive.
    response = Response(chunk.y.copy(), chunk.weight, chunk.response.offset)
    if isinstance(outcome, Classes):
        return [Predicted(response, scores, decide(scores, outcome.cut))]
    means = outcome.means(response.with_offset(scores))
    if ranges is None or not ranges.reaches(TESTED_LEVEL):
        return [Predicted(response, means, None)]
    noise = ranges.spread.noise(predictor.inputs, chunk.values)
    return [Predicted(response, means, None, ranges.around(means[:, 0], TESTED_LEVEL, noise=noise))]


def _predictions(
    procedure: Procedure,
    data: Dataset,
    positions: Ints | slice,
    pieces: list[Predicted],
    folds: Ints | None = None,
    overlap: float | None = None,
    sealed_share: float = 1.0,
) -> Predictions:
    response = Response.joined([each.response for each in pieces])
    scores = np.concatenate([each.scores for each in pieces])
    decided = [each.decided for each in pieces if each.decided is not None]
    pieces.clear()
    outcome, loss, layout = data.outcome, data.outcome.loss, data.layout
    has_deviance = (loss.link == LOG or procedure.plan.scores_deviance) and not outcome.grid
    return Predictions(
        outcome.truth(response.y),
        scores,
        classes=outcome.class_names,
        decided=np.concatenate(decided) if decided else None,
        weight=response.weight,
        groups=None if layout.groups is None else layout.groups[positions],
        folds=folds,
        times=None if layout.times is None else layout.times[positions],
        loss=loss if has_deviance and isinstance(loss, NumberLoss) else None,
        exposure=None if response.offset is None else np.exp(response.offset),
        overlap=overlap,
        sealed_share=sealed_share,
        betas=sorted({1.0, procedure.metric.beta or 1.0}),
        grid=outcome.grid,
    )
