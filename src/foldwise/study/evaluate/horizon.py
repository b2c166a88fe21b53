"""Measure how errors grow with the distance past the last time in training."""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.folds import Layout, k_fold
from foldwise.data.variables import Values
from foldwise.learners.additive.mean import MeanPath
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import ModelPath
from foldwise.learners.scores import Scored
from foldwise.model.horizon import Horizon, widening
from foldwise.model.members import Predictor
from foldwise.model.ranges import Ranges
from foldwise.objectives.links import LOG
from foldwise.study.search.procedure import Search, refitted

# Some growth is always allowed for, since no range holds for ever.
GROWTHS = np.geomspace(0.03, 1e4, 60)
# Where the search's folds were shuffled, the last two of five forward folds are fitted for this purpose.
FOLDS, FEWEST_TIMES = 5, 10


def forward_horizon(found: Search, held: Scored, data: Dataset) -> tuple[Horizon | None, Floats]:
    """From the search's own folds, with the factor on each held-out row's error. held: rows of `data`."""
    if (at := data.inputs.time) is None:
        return None, np.ones(1)
    highs, times = found.data.profile(found.splits).high[:, at], data.loaded().in_memory.values.numbers[:, at]
    origins = np.sort(highs[:-1])
    fold = origins.searchsorted(times[held.rows]) - 1
    ahead, level = times[held.rows] - origins[fold], np.ones(len(fold))
    path = found.choice.path
    outcome = path.outcome
    if outcome.link == LOG or isinstance(path, MeanPath):
        # Effects multiply, so the errors of a series that has grown are brought up to its latest level.
        fold = np.unique(fold, return_inverse=True)[1]
        means = np.bincount(fold, outcome.measured(held.scores[:, 0, 0])) / np.bincount(fold)
        level = np.minimum(means / means[-1], 1.0)[fold] if means.min() > 0 else level
    horizon = _fitted(at, highs[-1], times, ahead, _errors(found, held) / level)
    return horizon, level * widening(ahead / horizon.tested, horizon.growth) if horizon else level


def with_horizon(ranges: Ranges, horizon: Horizon | None) -> Ranges:
    return replace(ranges, spread=replace(ranges.spread, horizon=horizon))


def delivered_ranges(
    ranges: Ranges, found: Search, held: Scored, data: Dataset, path: ModelPath, predictor: Predictor
) -> Ranges:
    """They widen past the last time of the path's rows, which may be later than the search's."""
    horizon = _shuffled_horizon(found, held, data) if data.layout.times is None else ranges.spread.horizon
    if horizon is None:
        return ranges
    profile, at = path.data.profile(path.splits), horizon.variable
    horizon = replace(horizon, last=float(profile.high[-1, at]))
    if data.inputs.numbers[at].part and horizon.last - profile.low[-1, at] < 1:
        # In under a year a trend may be a season that will turn, so its whole slope counts as an error.
        now, later = (_means_at(predictor, data.in_memory, at, horizon.last + h) for h in (0, horizon.tested))
        growth = np.square(np.abs(later - now).mean() / ranges.spread.size(now).mean())
        horizon = replace(horizon, growth=float(np.clip(growth, horizon.growth, GROWTHS[-1])))
    return with_horizon(ranges, horizon)


def _means_at(predictor: Predictor, rows: Chunk, at: int, time: float) -> Floats:
    values = Values(rows.values.numbers.copy(), rows.values.codes)
    values.numbers[:, at] = time
    return predictor.outcome.means(rows.response.with_offset(predictor.scores(values)))[:, 0]


def _shuffled_horizon(found: Search, held: Scored, data: Dataset) -> Horizon | None:
    """Shuffled folds never look ahead, so a model with a trend is refitted to earlier rows that do."""
    numbers = data.in_memory.values.numbers
    trends = [at for at, each in enumerate(data.inputs.numbers) if each.is_trend]
    trends = [at for at in trends if len(np.unique(numbers[:, at])) >= FEWEST_TIMES]
    used = found.delivered(found.fitted()).used if trends else set()
    if (at := next((at for at in trends if data.inputs.numbers[at].column in used), None)) is None:
        return None
    # A row without a time trains, and is never forecast.
    times = np.nan_to_num(numbers[:, at], nan=np.nanmin(numbers[:, at]))
    try:
        splits = k_fold(Layout(len(times), times=times), FOLDS, found.plan.seed)
        splits = splits.only(range(len(splits))[-2:]).without_full()
        later = refitted(found.choice, data, splits).held_out()
    except FoldwiseError:  # Nearly every row has the same time, or an estimator fails on the earlier rows.
        return None
    ahead = [times[each.rows] - times[splits.train_rows(split)].max() for split, each in enumerate(later)]
    errors, usual = _errors(found, Scored.joined(later)), float(_errors(found, held).mean())
    return _fitted(at, times.max(), times, np.concatenate(ahead), errors, usual)


def _errors(found: Search, held: Scored) -> Floats:
    outcome = found.choice.path.outcome
    return np.asarray(np.abs(outcome.truth(held.y) - outcome.measured(held.scores[:, 0, 0])))


def _fitted(
    at: int, last: float, times: Floats, ahead: Floats, errors: Floats, usual: float | None = None
) -> Horizon | None:
    """The likeliest growth for Laplace errors. usual: their mean size at no distance, where it is known."""
    if not np.isfinite(errors).all():
        return None
    factors = np.array([widening(ahead / ahead.max(), growth) for growth in GROWTHS])
    relative = np.maximum((errors / factors).mean(axis=1), np.finfo(float).tiny)
    misfit = relative / usual if usual else np.log(relative)
    growth = GROWTHS[np.argmin(misfit + np.log(factors).mean(axis=1))]
    step = np.median(np.diff(np.unique(times)))
    return Horizon(at, float(last), float(step), float(ahead.max()), float(growth))
