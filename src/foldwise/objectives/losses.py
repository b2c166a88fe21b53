"""What a row loses, as a function of its scores. `NUMBER_LOSSES` lists those that can be asked for by name.

y has the shape (rows,), and scores (rows, ..., outputs), where axes in between hold several models. Scores
already include the response's offset.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from numbers import Real
from typing import ClassVar, Self

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats
from foldwise.core.errors import suggestion, user_error
from foldwise.core.messages import Message
from foldwise.objectives.links import IDENTITY, LOG, LOGIT, Link, log_probabilities, probabilities
from foldwise.objectives.response import Response, per_row

# The usual bound beyond which a distribution is called highly skewed.
HIGH_SKEWNESS = 1.0


@dataclass(frozen=True)
class TargetShape:
    """whole: every value is a whole number. skewness: of a sample of the values."""

    least: float
    whole: bool
    skewness: float

    @classmethod
    def of(cls, y: Floats) -> Self:
        scaled = y / (np.abs(y).max() or 1.0)
        deviations = scaled - scaled.mean()
        skewness = float(np.mean(deviations**3) / deviations.std() ** 3) if np.ptp(y) else 0.0
        return cls(float(y.min()), bool((y == np.round(y)).all()), skewness)

    @property
    def has_long_tail(self) -> bool:
        """The values are never negative, and most of them lie near the low end."""
        return self.least >= 0 and self.skewness > HIGH_SKEWNESS


@dataclass(frozen=True)
class Loss(ABC):
    """A row's loss, as a function of its scores. Its fields are its settings, such as Tweedie's power."""

    name: ClassVar[str]
    link: ClassVar[Link] = IDENTITY
    is_smooth: ClassVar[bool] = True
    # Margins rank the rows, but they need calibration before they are probabilities.
    gives_margins: ClassVar[bool] = False

    @property
    def outputs(self) -> int:
        """How many scores a row has."""
        return 1

    @abstractmethod
    def value(self, y: Array, scores: Floats) -> Floats:
        """(rows, ...) half the deviance: the negative log-likelihood, less that of a perfect fit."""

    @abstractmethod
    def gradient(self, y: Array, scores: Floats) -> Floats:
        """The first derivative by each score."""

    @abstractmethod
    def curvature(self, y: Array, scores: Floats) -> Floats:
        """The second derivative by each score, which is never negative."""

    @abstractmethod
    def constant_sums(self, response: Response) -> Floats:
        """(rows, sums) whose totals over any rows settle the best constant for them."""

    @abstractmethod
    def best_constant(self, totals: Floats) -> Floats:
        """(..., outputs) the scores that lose least, from (..., sums) totals of `constant_sums`."""

    def constant_for(self, response: Response) -> Floats:
        """(outputs,) the best constant score for some rows."""
        return self.best_constant(self.constant_sums(response).sum(axis=0))


@dataclass(frozen=True)
class ClassLoss(Loss):
    """y holds class numbers. Two classes have one score, the positive's, and more have one each."""

    link = LOGIT
    n_classes: int = 2

    @property
    def outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def constant_sums(self, response: Response) -> Floats:
        return np.asarray((response.y[:, None] == np.arange(self.n_classes)) * response.weights[:, None])


@dataclass(frozen=True)
class NumberLoss(Loss):
    """The loss of an exponential dispersion model, whose variance is a multiple of `variance(mean)`."""

    @abstractmethod
    def deviance(self, y: Array, mean: Floats) -> Floats:
        """Each row's deviance, for y and means that broadcast against each other."""

    @abstractmethod
    def variance(self, mean: Floats) -> Floats: ...

    def suits(self, shape: TargetShape) -> bool:
        """Whether a target of that shape is a reason to suggest this loss."""
        return False

    def invalid(self, y: Array) -> Bools:
        """The targets that this loss cannot fit or score."""
        return np.zeros(len(y), bool)

    def requirement(self) -> Message:
        """What a valid target is, as a sentence."""
        return Message("loss-needs-numbers", "The {loss} loss needs numbers.", loss=self.name)

    def value(self, y: Array, scores: Floats) -> Floats:
        return self.deviance(per_row(y, scores), self.link.mean(scores))[..., 0] / 2


@dataclass(frozen=True)
class PowerLoss(NumberLoss):
    """A log link, and a variance that is a power of the mean. A subclass gives the power and deviance."""

    link = LOG

    @property
    @abstractmethod
    def variance_power(self) -> float: ...

    def variance(self, mean: Floats) -> Floats:
        return np.asarray(mean**self.variance_power)

    def invalid(self, y: Array) -> Bools:
        return np.asarray(y < 0)

    def requirement(self) -> Message:
        return Message("loss-needs-no-negative", "The {loss} loss needs values of 0 or more.", loss=self.name)

    def gradient(self, y: Array, scores: Floats) -> Floats:
        fitted, observed = self._parts(y, scores)
        return fitted - observed

    def curvature(self, y: Array, scores: Floats) -> Floats:
        fitted, observed = self._parts(y, scores)
        return (2 - self.variance_power) * fitted + (self.variance_power - 1) * observed

    def constant_sums(self, response: Response) -> Floats:
        parts = self._parts(response.y, response.with_offset(np.zeros((len(response), 1))))
        return np.hstack(parts) * response.weights[:, None]

    def best_constant(self, totals: Floats) -> Floats:
        # Where every target is zero no constant is best, and a vanishing mean stands for it.
        return np.log(np.maximum(totals[..., 1:] / totals[..., :1], np.finfo(float).tiny))

    def _parts(self, y: Array, scores: Floats) -> tuple[Floats, Floats]:
        """mean^(2 - power) and y mean^(1 - power), of which the derivatives are made."""
        power = self.variance_power
        return LOG.mean((2 - power) * scores), per_row(y, scores) * LOG.mean((1 - power) * scores)


@dataclass(frozen=True)
class Squared(NumberLoss):
    name = "squared"

    def deviance(self, y: Array, mean: Floats) -> Floats:
        return np.asarray(np.square(y - mean))

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def gradient(self, y: Array, scores: Floats) -> Floats:
        return np.asarray(scores - per_row(y, scores))

    def curvature(self, y: Array, scores: Floats) -> Floats:
        return np.ones_like(scores)

    def constant_sums(self, response: Response) -> Floats:
        y = response.y if response.offset is None else response.y - response.offset
        return np.column_stack([response.weights, response.weights * y])

    def best_constant(self, totals: Floats) -> Floats:
        return totals[..., 1:] / totals[..., :1]


# Counts start near zero, which tells them from amounts that are rounded to whole numbers.
HIGHEST_LEAST_COUNT = 10


@dataclass(frozen=True)
class Poisson(PowerLoss):
    name = "poisson"

    @property
    def variance_power(self) -> float:
        return 1.0

    def suits(self, shape: TargetShape) -> bool:
        return shape.whole and shape.has_long_tail and shape.least <= HIGHEST_LEAST_COUNT

    def deviance(self, y: Array, mean: Floats) -> Floats:
        # y log(y / mean) tends to 0 with y, whatever the mean is.
        ratio = np.where(y > 0, y, 1.0) / np.where(y > 0, mean, 1.0)
        return np.asarray(2 * np.maximum(y * np.log(ratio) - (y - mean), 0.0))


@dataclass(frozen=True)
class Gamma(PowerLoss):
    name = "gamma"

    @property
    def variance_power(self) -> float:
        return 2.0

    def suits(self, shape: TargetShape) -> bool:
        return shape.has_long_tail and shape.least > 0

    def invalid(self, y: Array) -> Bools:
        return np.asarray(y <= 0)

    def requirement(self) -> Message:
        return Message(
            "gamma-needs-positive",
            "The gamma loss needs values above 0. For amounts that can be 0, use the tweedie loss.",
        )

    def deviance(self, y: Array, mean: Floats) -> Floats:
        # A mean that has underflowed to 0 would give inf - inf.
        ratio = np.minimum(y / mean, np.finfo(float).max)
        return np.asarray(2 * np.maximum(ratio - 1 - np.log(ratio), 0.0))


@dataclass(frozen=True)
class Tweedie(PowerLoss):
    """The compound Poisson-gamma model. Its power lies between the Poisson's 1 and the gamma's 2."""

    name = "tweedie"
    power: float = 1.5

    def __post_init__(self) -> None:
        if not (isinstance(self.power, Real) and 1 < self.power < 2):
            raise user_error(
                "tweedie-power",
                "The Tweedie power cannot be {power!r}. Give a number above 1 and below 2; "
                "1 is the poisson loss, and 2 is the gamma loss.",
                power=self.power,
            )

    @property
    def variance_power(self) -> float:
        return self.power

    def suits(self, shape: TargetShape) -> bool:
        return shape.has_long_tail and shape.least == 0

    def deviance(self, y: Array, mean: Floats) -> Floats:
        low, high = 1 - self.power, 2 - self.power
        observed = y * np.where(y > 0, mean, 1.0) ** low
        return np.asarray(2 * np.maximum(y**high / (low * high) - observed / low + mean**high / high, 0.0))


# The score of a class that the training rows lack: its probability rounds to zero.
ABSENT_CLASS_SCORE = -1e3


@dataclass(frozen=True)
class LogLoss(ClassLoss):
    """Above two classes the scores are coupled, and `curvature` is the diagonal of their Hessian."""

    name = "log-loss"

    def value(self, y: Array, scores: Floats) -> Floats:
        own = per_row(y, scores).astype(int)
        return -np.take_along_axis(log_probabilities(scores), own, axis=-1)[..., 0]

    def gradient(self, y: Array, scores: Floats) -> Floats:
        errors = probabilities(scores) - (per_row(y, scores) == np.arange(self.n_classes))
        return np.asarray(errors[..., -self.outputs :])

    def curvature(self, y: Array, scores: Floats) -> Floats:
        logs = log_probabilities(scores)[..., -self.outputs :]
        return -np.exp(logs) * np.expm1(logs)

    def best_constant(self, totals: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            logits = np.maximum(np.log(totals / totals.sum(axis=-1, keepdims=True)), ABSENT_CLASS_SCORE)
        return np.asarray(logits if self.outputs > 1 else np.diff(logits))


@dataclass(frozen=True)
class Hinge(ClassLoss):
    """balanced: a fit gives both sides the same total weight."""

    balanced: bool = False

    name = "hinge"
    is_smooth = False
    gives_margins = True

    def value(self, y: Array, scores: Floats) -> Floats:
        return np.asarray(np.maximum(1 - self.sides(y, scores) * scores, 0.0).sum(axis=-1))

    def gradient(self, y: Array, scores: Floats) -> Floats:
        sides = self.sides(y, scores)
        return np.where(sides * scores < 1, -sides, 0.0)

    def curvature(self, y: Array, scores: Floats) -> Floats:
        return np.zeros_like(scores)

    def best_constant(self, totals: Floats) -> Floats:
        return np.asarray(np.sign(2 * totals - totals.sum(axis=-1, keepdims=True))[..., -self.outputs :])

    def sides(self, y: Array, scores: Floats) -> Floats:
        """1 where the output is that of the row's own class, and otherwise -1."""
        return np.where(per_row(y, scores) == np.arange(self.n_classes)[-self.outputs :], 1.0, -1.0)


NUMBER_LOSSES: dict[str, type[NumberLoss]] = {kind.name: kind for kind in (Squared, Poisson, Gamma, Tweedie)}


def default_loss(n_classes: int) -> Loss:
    """The log-loss for classes, and the squared loss where there are none."""
    return LogLoss(n_classes) if n_classes else Squared()


def loss_named(name: str, **settings: float | None) -> NumberLoss:
    """The loss takes those of the settings that it has a field for, unless they are None."""
    kind = NUMBER_LOSSES.get(str(name).strip().lower())
    if kind is None:
        hint = suggestion(str(name), NUMBER_LOSSES)
        raise user_error("no-such-loss", "There is no loss {name!r}. {hint}", name=name, hint=hint)
    own = {field.name: settings.get(field.name) for field in fields(kind)}
    return kind(**{key: value for key, value in own.items() if value is not None})
