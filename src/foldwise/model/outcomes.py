"""What a model predicts. Everything that depends on the kind of target is here.

A model gives each row *scores*, of shape (rows, ..., outputs). An outcome says how the target's column
becomes the numbers that learners fit, and how scores become predictions again.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Bools, Floats
from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.core.labels import Task
from foldwise.core.messages import Message
from foldwise.data.variables import UNKNOWN, codes_of
from foldwise.metrics.definitions import METRICS, Metric, decide, metric_named, squared_errors
from foldwise.objectives.links import IDENTITY, LOG, Link, from_logs, probabilities, scores_from_probabilities
from foldwise.objectives.losses import ClassLoss, Loss, NumberLoss, Poisson
from foldwise.objectives.response import Response
from foldwise.objectives.survival import Grid

Label = bool | int | float | str
# What may keep a prediction from following the model's sum. Holding keeps each input in its training range.
Limit = Literal["holding", "ceiling", "floor"]


@dataclass(frozen=True)
class Outcome(ABC):
    """loss: what a learner minimises."""

    column: Column
    loss: Loss

    @property
    def name(self) -> str:
        return self.column.name

    @property
    @abstractmethod
    def task(self) -> Task: ...

    @property
    def classes(self) -> tuple[Label, ...]:
        return ()

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.classes))

    @property
    def exposure(self) -> Column | None:
        """The column that multiplies each row's mean."""
        return None

    @property
    def typed_column(self) -> Column:
        """The target's column as new files are to be read."""
        return self.column

    @property
    def observed_columns(self) -> tuple[Column, ...]:
        """All those that say what happened to a row."""
        return (self.typed_column,)

    @property
    def loss_name(self) -> str:
        return self.loss.name

    @property
    def grid(self) -> Grid | None:
        """Of an event, the times by which its risks are kept."""
        return None

    @property
    def cut(self) -> float:
        """Of two classes, a score above it is positive."""
        return 0.0

    @property
    def threshold(self) -> float | None:
        """That cut as a probability."""
        return None

    # From the table to the learners.

    @abstractmethod
    def encode(self, values: pl.Series) -> Array:
        """The target as numbers, in its own units."""

    def observed(self, frame: pl.DataFrame) -> Array:
        """The same from all of `observed_columns`."""
        return self.encode(frame[self.name])

    @abstractmethod
    def is_known(self, encoded: Array) -> Bools: ...

    def response(self, frame: pl.DataFrame, weight: Floats | None) -> Response:
        return Response(self.encode(frame[self.name]), weight)

    def for_targets(self, least: float) -> Self:
        """The outcome for training rows whose least y is this."""
        return self

    @property
    def losses(self) -> tuple[Loss, ...]:
        """Those that a search may set against one another."""
        return (self.loss,)

    @property
    def smears(self) -> bool:
        """Whether each fit is shifted by Duan's smearing estimate, to predict the mean and not the median."""
        return False

    def unsmeared(self) -> Self:
        return self

    def ceilings(self, largest: Floats) -> Floats:
        """The highest score of each fit, from the largest y of its training rows."""
        return np.full(len(largest), np.inf)

    def capped_at(self, ceiling: float) -> Self:
        return self

    def uncapped(self) -> Self:
        return self

    def unfloored(self) -> Self:
        return self

    def cut_at(self, cut: float) -> Self:
        return self

    def by_horizon(self, horizon: float) -> Self:
        raise user_error(
            "horizon-needs-event-model",
            "A horizon needs a model that was fitted with --event, and that of {target!r} was not. "
            "Leave it out.",
            target=self.name,
        )

    # From scores to predictions.

    @property
    def link(self) -> Link:
        return self.loss.link

    @property
    def limits(self) -> tuple[float, float]:
        """The range within which a model's scores are kept."""
        return -np.inf, np.inf

    @property
    def predicts_its_scores(self) -> bool:
        return False

    def averaged(self, scores: Sequence[Floats]) -> Floats:
        """An ensemble's scores, from those of its members."""
        return np.asarray(np.mean(scores, axis=0))

    def means(self, scores: Floats, exposure: Floats | None = None) -> Floats:
        """(rows, 1) numbers in the target's units, or (rows, classes) probabilities."""
        means = self.link.mean(scores)
        return means if exposure is None else means * exposure[:, None]

    @abstractmethod
    def predictions(self, scores: Floats, exposure: Floats | None = None) -> Array:
        """(rows,) what the user is given: numbers or labels."""

    def sorted_probabilities(self, scores: Floats) -> Floats:
        """(rows, classes) in the order of the sorted labels."""
        raise user_error(
            "no-probabilities",
            "This model predicts the number {target!r}, so it has no probabilities.",
            target=self.name,
        )

    @abstractmethod
    def unit(self) -> str:
        """What a score measures."""

    def notices(self) -> list[Message]:
        """What the user should know of the predictions."""
        return []

    # Scoring.

    def truth(self, y: Array) -> Array:
        """What a metric takes for the truth."""
        return y

    def measured(self, scores: Floats) -> Floats:
        """What a metric takes for the predictions."""
        return scores

    def row_losses(self, metric: Metric, y: Array, scores: Floats) -> Floats:
        assert metric.row_losses is not None
        return metric.row_losses(self.truth(y), self.measured(scores))

    @property
    @abstractmethod
    def default_metric(self) -> str: ...

    def metric(self, name: str) -> Metric:
        return metric_named(name)

    @property
    @abstractmethod
    def loss_metric(self) -> Metric:
        """What the loss measures, whatever metric the choice is made on: MSE, deviance or log-loss."""

    @property
    def fit_metric(self) -> Metric:
        """The same on the scale on which the models are fitted."""
        return self.loss_metric

    @property
    def squared_metric(self) -> Metric:
        """The squared error on that scale, which splits into bias and variance."""
        return METRICS["brier"]

    def fitted_means(self, scores: Floats) -> Floats:
        """Means on that scale."""
        return self.means(scores)


@dataclass(frozen=True)
class Number(Outcome):
    """log: the models are fitted to the target's logarithm. aims_at_mean: and then smeared.
    floor: no prediction is below 0.
    capped: on a logarithmic scale, a fit gets a ceiling. Effects multiply there, so a row that is large in
        several columns can get a wild prediction although each lies in range.
    ceiling: the highest score.
    """

    loss: NumberLoss
    exposure: Column | None = None
    log: bool = False
    aims_at_mean: bool = True
    floor: bool = False
    capped: bool = False
    ceiling: float = np.inf

    @property
    def task(self) -> Task:
        return "regression"

    def encode(self, values: pl.Series) -> Array:
        return values.to_numpy()

    def is_known(self, encoded: Array) -> Bools:
        return np.asarray(~np.isnan(encoded))

    def response(self, frame: pl.DataFrame, weight: Floats | None) -> Response:
        y = self.encode(frame[self.name])
        offset = np.log(frame[self.exposure.name].to_numpy()) if self.exposure else None
        return Response(np.log(y) if self.log else y, weight, offset)

    def for_targets(self, least: float) -> Self:
        return replace(self, floor=self.floor and least >= 0)

    @property
    def losses(self) -> tuple[Loss, ...]:
        # With a free dispersion, Poisson's loss is the log link that takes zeros and fits the mean.
        return (self.loss, Poisson()) if self.floor else (self.loss,)

    @property
    def smears(self) -> bool:
        return self.log and self.aims_at_mean

    def unsmeared(self) -> Self:
        return replace(self, aims_at_mean=False)

    def ceilings(self, largest: Floats) -> Floats:
        if not (self.capped and self.link == LOG):
            return super().ceilings(largest)
        return largest if self.log else np.log(np.maximum(largest, np.finfo(float).tiny))

    def capped_at(self, ceiling: float) -> Self:
        return replace(self, ceiling=ceiling)

    def uncapped(self) -> Self:
        return replace(self, capped=False)

    def unfloored(self) -> Self:
        return replace(self, floor=False)

    @property
    def link(self) -> Link:
        return LOG if self.log else self.loss.link

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0 if self.floor and self.link == IDENTITY else -np.inf, self.ceiling

    @property
    def predicts_its_scores(self) -> bool:
        return self.link == IDENTITY and not self.floor

    def predictions(self, scores: Floats, exposure: Floats | None = None) -> Array:
        return self.means(scores, exposure)[:, 0]

    def unit(self) -> str:
        if self.exposure is not None:
            return Message(
                "unit-log-rate",
                "log of {name} per unit of {exposure}",
                name=self.name,
                exposure=self.exposure.name,
            )
        return Message("unit-log", "log of {name}", name=self.name) if self.link == LOG else self.name

    def notices(self) -> list[Message]:
        notices = []
        if self.limits[0] == 0:
            notices.append(
                Message(
                    "predictions-floored",
                    "{name!r} is never negative in training, so no prediction is below 0. "
                    "To allow negative ones, use --loss squared.",
                    name=self.name,
                )
            )
        if self.ceiling < np.inf:
            notices.append(
                Message(
                    "predictions-capped",
                    "No prediction is above {most:,.6g}, the largest {name!r} in training, since that did "
                    "better in cross-validation. To allow larger ones, name a loss with --loss.",
                    most=math.exp(self.ceiling),
                    name=self.name,
                )
            )
        if self.smears:
            notices.append(
                Message(
                    "log-target-predicts-mean",
                    "With --log-target the model predicts the mean of {name!r}, so that totals come out "
                    "right. For the median, add --metric mae.",
                    name=self.name,
                )
            )
        return notices

    def truth(self, y: Array) -> Array:
        return from_logs(y) if self.log else y

    def measured(self, scores: Floats) -> Floats:
        means = self.link.mean(scores)
        return np.maximum(means, 0.0) if self.floor else means

    @property
    def default_metric(self) -> str:
        return "deviance" if self.loss.link == LOG else "rmse"

    def metric(self, name: str) -> Metric:
        return metric_named(name, self.loss)

    @property
    def loss_metric(self) -> Metric:
        return self.metric("deviance" if self.loss.link == LOG else "mse")

    @property
    def fit_metric(self) -> Metric:
        return MSE_OF_THE_LOG if self.log else self.loss_metric

    @property
    def squared_metric(self) -> Metric:
        return MSE_OF_THE_LOG if self.log else METRICS["mse"]

    def fitted_means(self, scores: Floats) -> Floats:
        return scores if self.log else self.measured(scores)


@dataclass(frozen=True)
class Classes(Outcome):
    """classes: in class-number order, so that of two the second is the positive."""

    classes: tuple[Label, ...] = ()
    cut: float = 0.0

    @property
    def task(self) -> Task:
        return "binary" if len(self.classes) == 2 else "multiclass"

    @property
    def typed_column(self) -> Column:
        if self.column.kind == "category":
            return replace(self.column, levels=self.class_names)
        return self.column

    @property
    def threshold(self) -> float | None:
        return float(probabilities(np.array([[self.cut]]))[0, 1]) if self.task == "binary" else None

    def encode(self, values: pl.Series) -> Array:
        """Class numbers, with UNKNOWN for a label that is missing or new."""
        if self.column.kind == "category":
            codes = codes_of(values, self.class_names)
        else:
            numbering = {float(label): code for code, label in enumerate(self.classes)}
            codes = values.replace_strict(numbering, default=UNKNOWN, return_dtype=pl.Int32).to_numpy()
        return codes.astype(np.min_scalar_type(-len(self.classes)))

    def is_known(self, encoded: Array) -> Bools:
        return np.asarray(encoded != UNKNOWN)

    def cut_at(self, cut: float) -> Self:
        return replace(self, cut=cut)

    def averaged(self, scores: Sequence[Floats]) -> Floats:
        return scores_from_probabilities(np.mean([probabilities(each) for each in scores], axis=0))

    def predictions(self, scores: Floats, exposure: Floats | None = None) -> Array:
        return np.array(self.classes)[decide(scores, self.cut)]

    def sorted_probabilities(self, scores: Floats) -> Floats:
        return probabilities(scores)[:, np.argsort(np.array(self.classes))]

    def unit(self) -> str:
        if self.task == "binary":
            return Message("unit-log-odds", "log-odds of {label}", label=self.class_names[1])
        return Message("unit-logits", "each class's logit")

    @property
    def default_metric(self) -> str:
        return "log-loss"

    @property
    def loss_metric(self) -> Metric:
        return METRICS["log-loss"]


def unnamed_outcome(loss: Loss) -> Outcome:
    """For a y that is an array, and no column of a table."""
    if isinstance(loss, NumberLoss):
        return Number(Column("y", "number"), loss)
    assert isinstance(loss, ClassLoss)
    return Classes(Column("y", "number"), loss, tuple(range(loss.n_classes)))


def _squared_log_errors(y: Array, predicted: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return squared_errors(np.log(y), np.log(predicted))


MSE_OF_THE_LOG = Metric("mse-of-the-log", False, row_losses=_squared_log_errors)
