"""What forecasting adds to a study: the naive rivals, and the chart."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.splits import Splits
from foldwise.learners.constant import ConstantLearner
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import Learner
from foldwise.learners.naive import NaiveLearner
from foldwise.metrics.baselines import scores_of
from foldwise.metrics.definitions import Metric
from foldwise.metrics.scorecard import Scorecard
from foldwise.model.members import Predictor
from foldwise.model.ranges import Ranges
from foldwise.report.results import Forecast
from foldwise.study.evaluate.testing import TESTED_LEVEL, Tested

# The chart has at most so many points of history, which reaches so many times as far back as the test.
MOST_POINTS, HISTORY = 400, 6


def against_naive(card: Scorecard, tested: Tested, train: Dataset, metric: Metric, seed: int) -> Scorecard:
    """The card with the baseline that does best on the tested rows. Each knows only the rows before them."""
    rows = tested.predictions
    if train.layout.times is None or train.outcome.task != "regression":
        return card
    learners: list[Learner] = [ConstantLearner(), *NaiveLearner.of(train.inputs, train.layout, seed)]
    parts, splits = [tested.data], Splits.none(train.n_rows)
    if tested.positions is not None and rows.folds is not None:
        times, held = train.layout.times, [tested.positions[rows.folds == at] for at in np.unique(rows.folds)]
        splits = Splits.from_pairs(((np.flatnonzero(times < times[at].min()), at) for at in held), len(times))
        parts = [train.take(np.isin(np.arange(len(times)), at)) for at in held]
    dates = [each.column for each in train.inputs.numbers if each.is_time]
    scores = {}
    for path in (path for learner in learners for path in learner.fit(train, splits)):
        means = [_means(path.predictor(0, [at]), part.reading_only(dates)) for at, part in enumerate(parts)]
        scores[path.name] = scores_of(rows, np.concatenate(means))
    sign = -1 if metric.higher_is_better else 1
    known = {name: value for name, each in scores.items() if (value := each[metric.name].value) is not None}
    best = min(known, key=lambda name: sign * known[name], default=None)
    return card if best is None else replace(card, baseline=scores[best], naive=best)


def _means(predictor: Predictor, data: Dataset) -> Floats:
    return np.concatenate(data.reduce(partial(_chunk_means, predictor), add))


def _chunk_means(predictor: Predictor, chunk: Chunk) -> list[Floats]:
    return [predictor.outcome.means(chunk.response.with_offset(predictor.scores(chunk.values)))[:, 0]]


def charted(rows: Dataset, tested: Tested, predictor: Predictor, ranges: Ranges | None) -> Forecast | None:
    """rows: those that the delivered model was fitted to, or a sample of them, in memory."""
    inputs, outcome, whole = predictor.inputs, predictor.outcome, rows.in_memory
    if inputs.time is None or outcome.task != "regression":
        return None
    time, seen = inputs.numbers[inputs.time], tested.predictions
    later = time.series(tested.data.rows.frame([time.column])).to_numpy()
    later = later if tested.positions is None else later[tested.positions]
    earlier = whole.values.numbers[:, inputs.time]
    shown = (later.min() - HISTORY * np.ptp(later) <= earlier) & (earlier < later.min())
    times, y = np.append(earlier[shown], later), np.append(outcome.truth(whole.y)[shown], seen.y)
    edges = np.unique(times)[:: len(np.unique(times)) // MOST_POINTS + 1]
    ahead = None
    horizon = ranges.spread.horizon if ranges and len(predictor.needed) == 1 else None
    if ranges and horizon and ranges.reaches(TESTED_LEVEL):
        # One time alone would draw no line.
        count = min(max(round(horizon.tested / horizon.step), 2), MOST_POINTS)
        values = inputs.values(horizon.next_times(inputs, count).to_frame())
        means = outcome.predictions(predictor.scores(values))
        ends = ranges.around(means, TESTED_LEVEL, noise=ranges.spread.noise(inputs, values))
        ahead = np.vstack([values.numbers[:, inputs.time], means, ends.T])
    history, forecasts = _averaged(edges, times, y), _averaged(edges, later, seen.numbers)
    return Forecast(time.column, bool(time.part), history, forecasts, ahead)


def _averaged(edges: Floats, times: Floats, y: Floats) -> Floats:
    """(2, points) the mean time and number in each stretch that holds a row."""
    stretch = np.unique(edges.searchsorted(times, "right"), return_inverse=True)[1]
    return np.array([np.bincount(stretch, each) / np.bincount(stretch) for each in (times, y)])
