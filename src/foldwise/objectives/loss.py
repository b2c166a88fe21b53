"""What every loss provides.

y has the shape (rows,), and scores (rows, ..., outputs), where axes in between hold several models. Scores
already include the response's offset.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats
from foldwise.core.messages import Message
from foldwise.objectives.links import IDENTITY, LOG, LOGIT, Link
from foldwise.objectives.response import Response, per_row
from foldwise.objectives.shape import TargetShape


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
