"""Drift as a model sees it: each column's effect on the predictions, and the score now."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import plural
from foldwise.core.estimate import Estimate
from foldwise.core.measure.scorecard import scorecard
from foldwise.core.metrics import decide, metric_named
from foldwise.core.plan import Options
from foldwise.features.variables import DAYS_A_YEAR, UNKNOWN, Values
from foldwise.model.contents import Contents
from foldwise.model.drift import Drift, compare
from foldwise.model.prediction import Prediction
from foldwise.model.reference import NumberSummary

# Effects cost a prediction a column, so they are measured on evenly spaced rows, for the likeliest columns.
EFFECT_ROWS, EFFECT_COLUMNS = 2_000, 100


def measure_drift(contents: Contents, rows: Any, options: Options) -> tuple[Drift, list[str]]:
    """The drift, and notices on how the rows were read."""
    promise, target = contents.promise, contents.target
    outcome_columns = [column for column in (target.typed_column, promise.weight, promise.group) if column]
    prediction = Prediction(contents, rows, options, also=outcome_columns)
    outcome_names = [column.name for column in outcome_columns if column.name in prediction.names]
    step = -(-prediction.table.n_rows // EFFECT_ROWS)
    start, spaced, outcomes, scores = 0, [], [], []
    for frame, own in prediction.batches():
        spaced.append(frame.gather_every(step, offset=-start % step))
        start += frame.height
        if target.name in outcome_names:
            outcomes.append(frame[outcome_names])
            scores.append(own)
    suspects = [column.name for column in compare(contents.reference, prediction.tally, {}).columns]
    effects = _effects(contents, pl.concat(spaced), suspects[:EFFECT_COLUMNS])
    drift = compare(contents.reference, prediction.tally, effects)
    notices = [notice.message for notice in prediction.table.notices]
    if outcomes:
        now, unscored = _score_now(contents, pl.concat(outcomes), np.concatenate(scores))
        drift = replace(drift, metric=promise.metric, promised=promise.score, now=now)
        if unscored:
            notices.append(
                f"{plural(unscored, 'row')} with a missing or unknown {target.name!r} went unscored."
            )
    return drift, notices


def _effects(contents: Contents, frame: pl.DataFrame, names: list[str]) -> dict[str, float]:
    """How far each column moves the mean score, in SDs of the training scores.

    A number is moved back to its training mean, and a category made neutral.
    """
    inputs, values = contents.inputs, contents.inputs.values(frame)
    mean, effects = contents.predictor.scores(values).mean(axis=0), {}
    for name in names:
        numbers, codes, summary = values.numbers.copy(), values.codes.copy(), contents.reference.columns[name]
        codes[:, [variable.column == name for variable in inputs.categories]] = UNKNOWN
        for column, variable in zip(numbers.T, inputs.numbers, strict=True):
            if variable.column == name and isinstance(summary, NumberSummary):
                usual = summary.mean if variable.part is None else 1970 + summary.mean / DAYS_A_YEAR
                present = ~np.isnan(column)
                column += usual - (column[present].mean() if present.any() else 0.0)
        shift = mean - contents.predictor.scores(Values(numbers, codes)).mean(axis=0)
        effects[name] = float(shift[np.abs(shift).argmax()] / (contents.score_sd or np.inf))
    return effects


def _score_now(contents: Contents, outcomes: pl.DataFrame, scores: Floats) -> tuple[Estimate, int]:
    target, promise, metric = contents.target, contents.promise, metric_named(contents.promise.metric)
    y = target.encode(outcomes[target.name])
    known = target.is_known(y)
    if not known.any():
        return Estimate.undefined(f"no row has a known {target.name!r}"), 0
    outcomes, scores = outcomes.filter(known), scores[known]
    weight, group = (
        outcomes[column.name] if column and column.name in outcomes.columns else None
        for column in (promise.weight, promise.group)
    )
    card = scorecard(
        y[known],
        target.in_own_units(scores),
        classes=target.class_names,
        decided=decide(scores, contents.predictor.cut),
        weight=None if weight is None else weight.fill_null(0.0).to_numpy(),
        groups=None if group is None else group.rank("dense").fill_null(0).to_numpy(),
        betas=(metric.beta or 1.0,),
    )
    return card.metrics[metric.name], int((~known).sum())
