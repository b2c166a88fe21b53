"""A time to an event, which some rows have not had yet. The model is Cox's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Bools, Floats
from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.core.labels import Task
from foldwise.core.messages import Message
from foldwise.metrics.definitions import METRICS, Metric
from foldwise.model.outcomes import Classes, Outcome
from foldwise.objectives.links import LOG_HAZARD, Link
from foldwise.objectives.response import Response
from foldwise.objectives.survival import Grid, deviances, hazard_ratios, signed

# Until the training rows are known.
NO_GRID = Grid((), (), np.nan)


@dataclass(frozen=True, kw_only=True)
class Event(Outcome):
    """`column` holds the durations. A score is the log of a row's hazard over that of an average row.

    flag: the column that says how a duration ended. Its last class is the event.
    baselines: of a fitted model, the average row's cumulative hazard at the grid's times. A path of models
        has one for each candidate.
    """

    flag: Classes
    grid: Grid = NO_GRID
    baselines: tuple[tuple[float, ...], ...] = ()

    @property
    def task(self) -> Task:
        return "survival"

    @property
    def loss_name(self) -> str:
        """Learners minimise a Poisson loss, which with Breslow's baseline is the partial likelihood."""
        return "cox"

    @property
    def label(self) -> str:
        return self.flag.class_names[-1]

    @property
    def observed_columns(self) -> tuple[Column, ...]:
        return self.column, self.flag.typed_column

    def encode(self, values: pl.Series) -> Array:
        return values.to_numpy()

    def observed(self, frame: pl.DataFrame) -> Array:
        """Durations, with a minus sign where they were censored."""
        codes = self.flag.observed(frame)
        y = signed(self.encode(frame[self.name]), codes == len(self.flag.classes) - 1)
        return np.where(self.flag.is_known(codes), y, np.nan)

    def is_known(self, encoded: Array) -> Bools:
        return np.asarray(~np.isnan(encoded))

    def response(self, frame: pl.DataFrame, weight: Floats | None) -> Response:
        return Response(self.observed(frame), weight)

    def with_baselines(self, baselines: Floats) -> Self:
        return replace(self, baselines=tuple(map(tuple, baselines.tolist())))

    def by_horizon(self, horizon: float) -> Self:
        check_horizon(horizon, self.grid.times[-1], self.name)
        return replace(self, grid=replace(self.grid, horizon=float(horizon)))

    @property
    def link(self) -> Link:
        return LOG_HAZARD

    @property
    def hazard_by_horizon(self) -> float:
        """The average row's cumulative hazard."""
        (baseline,) = self.baselines
        return float(np.interp(self.grid.horizon, self.grid.times, baseline))

    def means(self, scores: Floats, exposure: Floats | None = None) -> Floats:
        """(rows, 1 + times) the risk by the horizon, and then the cumulative hazard at each time."""
        return np.hstack([self.measured(scores), hazard_ratios(scores) * self.baselines])

    def measured(self, scores: Floats) -> Floats:
        return -np.expm1(-self.hazard_by_horizon * hazard_ratios(scores))

    def predictions(self, scores: Floats, exposure: Floats | None = None) -> Array:
        return self.measured(scores)[:, 0]

    def unit(self) -> str:
        return Message("unit-log-hazard", "log of the hazard ratio")

    def row_losses(self, metric: Metric, y: Array, scores: Floats) -> Floats:
        """The deviance, which alone is a sum over rows."""
        assert metric.name == self.default_metric
        failed, survived, stretch = self.grid.stretches(y)
        ratios, baselines = hazard_ratios(scores).reshape(len(y), -1), np.array(self.baselines).T
        losses = deviances(failed, survived @ baselines * ratios, stretch @ baselines * ratios)
        return losses.reshape(scores.shape[:-1])

    @property
    def default_metric(self) -> str:
        return "deviance"

    def metric(self, name: str) -> Metric:
        if name.strip().lower() != self.default_metric:
            raise user_error(
                "event-metric",
                "With --event, models are chosen by their deviance, and the test also gives concordance "
                "and the Brier score. Leave out --metric {name}.",
                name=name,
            )
        return self.loss_metric

    @property
    def loss_metric(self) -> Metric:
        return EVENT_DEVIANCE

    @property
    def squared_metric(self) -> Metric:
        """A censored row has no squared error, so the diagnosis splits none into bias and variance."""
        return EVENT_DEVIANCE


def _needs_a_baseline(y: Array, scores: Floats) -> Floats:
    raise TypeError("only an outcome with a baseline can measure this deviance")


EVENT_DEVIANCE = replace(METRICS["deviance"], row_losses=_needs_a_baseline)


def check_horizon(horizon: float, follow_up: float, name: str) -> None:
    if not 0 < horizon <= follow_up:
        raise user_error(
            "horizon-beyond-follow-up",
            "The horizon is {horizon:,.10g}, but the follow-up in {name!r} tells of risks only up to "
            "{end:,.10g}. Give a horizon above 0 and no later than that, in that column's units.",
            horizon=horizon,
            name=name,
            end=follow_up,
        )
