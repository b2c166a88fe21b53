"""What the workflow asks of every kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.data.variables import Inputs
from foldwise.learners.calibration import calibrated
from foldwise.learners.dataset import Chunk
from foldwise.learners.linear.held_out import Scored
from foldwise.learners.linear.prior import Prior
from foldwise.learners.resampling import Scheme, variance_scale
from foldwise.learners.scoring import Scoring
from foldwise.learners.trials import Trials
from foldwise.model.members import Foreign, Linear
from foldwise.model.target import Target
from foldwise.objectives.links import IDENTITY
from foldwise.objectives.losses import Loss
from foldwise.report.results import CoefficientPaths
from foldwise.study.plan import Plan
from foldwise.study.search.bench import Bench


@dataclass(frozen=True)
class Request:
    """What is known before any fit, from which families are made. They add what they leave out to `notices`.

    loss: the run's loss. forced: the input columns that must enter as plain unpenalised terms.
    """

    plan: Plan
    target: Target
    loss: Loss
    inputs: Inputs
    n_rows: int
    forced: frozenset[str]
    notices: list[str]

    @property
    def allows_ceiling(self) -> bool:
        """Under a logarithm effects multiply, so a row that is large in several columns can get a wild
        prediction although each lies in range. A named loss is fitted as asked, and a date's trend may grow.
        """
        has_trend = any(each.part is not None for each in self.inputs.numbers)
        return self.plan.chooses_loss and self.loss.link == IDENTITY and not has_trend


@dataclass(frozen=True)
class Setting:
    """What varies between the candidates of a family.

    values: (candidates,). order: the candidates, from the simplest to the richest.
    """

    name: str
    values: Floats
    order: Ints


@dataclass(frozen=True)
class Family(ABC):
    """A model and the candidates of it that are tried together, such as the lasso along its path."""

    name: str
    loss: Loss

    # The resamples on which refits give a fair estimate of the variance.
    resampling: ClassVar[Scheme] = "tenths"
    # Each refit learns its terms and penalties anew, so the diagnosis can afford only a few.
    refits_slowly: ClassVar[bool] = False

    @property
    def degree(self) -> int:
        """The most inputs that a term multiplies; 0 for the constant."""
        return 1

    @property
    def is_constant(self) -> bool:
        return self.degree == 0

    @property
    def is_sparse(self) -> bool:
        """Its penalty drops terms."""
        return False

    @property
    def is_penalised(self) -> bool:
        return True

    @property
    def gives_margins(self) -> bool:
        """Its scores only rank the rows, until they are calibrated."""
        return self.loss.gives_margins

    @property
    def streams(self) -> bool:
        """It can be searched on a table that is not in memory."""
        return True

    def variants(self, bench: Bench) -> list["Family"]:
        """The forms in which it is tried on these training rows, such as one for each degree."""
        return [self]

    def bench_for(self, bench: Bench, seed: int) -> Bench:
        """Where it runs, if that is on less than the whole bench."""
        return bench

    def for_rows(self, ratio: float) -> "Family":
        """The same candidates, with the same penalty for each row on `ratio` times as many rows."""
        return self

    def nearby(self, factors: Floats) -> "Family":
        """From a family of one candidate, those whose penalties are so many times as strong."""
        return self

    def keeping_members(self) -> "Family":
        """The same family, in a form whose entries hold on to their fitted models."""
        return self

    @abstractmethod
    def run(self, bench: Bench, scoring: Scoring, *, with_training: bool = False) -> "Entry[Family]":
        """Fit every candidate to every split, and score it.

        with_training: also measure the loss of the fit to all the rows, on those rows.
        """

    @property
    def shared_passes(self) -> Hashable:
        """Families of one kind that agree on this can share their passes over the rows."""
        return id(self)

    def run_together(
        self, families: Sequence[Self], bench: Bench, scoring: Scoring, with_training: bool
    ) -> list["Entry[Family]"]:
        """As `run`, for all the families that share their passes with this one."""
        return [family.run(bench, scoring, with_training=with_training) for family in families]


Kind = TypeVar("Kind", bound=Family, covariant=True)


@dataclass(frozen=True, eq=False)
class Entry(ABC, Generic[Kind]):
    """A family, scored over a bench's splits. Its candidates are numbered as in `trials`."""

    bench: Bench
    family: Kind
    scoring: Scoring
    trials: Trials

    @property
    @abstractmethod
    def setting(self) -> Setting | None: ...

    @abstractmethod
    def params(self, candidate: int) -> dict[str, Any]: ...

    @abstractmethod
    def narrowed(self, candidates: Ints) -> Family:
        """The family with only those candidates."""

    @abstractmethod
    def raw_held_out(self, candidates: Ints) -> list[Scored]:
        """Each split's held-out scores, offsets included."""

    @abstractmethod
    def member(self, candidate: int, split: int) -> Linear | Foreign:
        """The candidate as it was fitted to a split, or to all the rows for `splits.full`."""

    @property
    def ceilings(self) -> Floats | None:
        """(splits + 1,) the highest score that each split's model gives, where there is such a bound."""
        return None

    @property
    def has_members(self) -> bool:
        """The fitted models were kept, so that `member` can give them."""
        return True

    @property
    def complexity(self) -> Floats:
        """(candidates,) by which the razor orders them; NaN where no order is known."""
        return self.trials.complexity

    def n_terms(self, candidate: int) -> int | None:
        """The non-zero coefficients, for a model that has coefficients."""
        return None

    def held_out(self, candidates: Ints) -> list[Scored]:
        """Each split's held-out scores, with margins turned into log-odds."""
        held = self.raw_held_out(candidates)
        return calibrated(held) if self.family.gives_margins else held

    def is_on_edge(self, best: int, is_chosen: bool) -> bool:
        """The best candidate ends the settings that were tried, and a better one may lie beyond."""
        return self.trials.on_edge

    @property
    def has_no_finite_optimum(self) -> bool:
        return False

    @property
    def refits_cheaply(self) -> bool:
        """Hundreds of refits cost little, because they share the blocks' sums."""
        return False

    def notices(self, n_rows: int) -> list[str]:
        """What the user should know about this search of `n_rows` training rows."""
        return []

    def variance_scale(self) -> Floats | float:
        """From the spread of refits under `Family.resampling` to the variance of the full fit."""
        return variance_scale(self.bench.splits)

    def training_losses(self) -> Floats:
        """(candidates, splits) each split's loss on its own training rows, or NaN where that is not known."""
        return np.full(self.trials.losses.shape, np.nan)

    def survival(self) -> Mapping[str, float]:
        """For a sparse family of one candidate: term -> the share of the splits that keep it."""
        return {}

    def coefficient_paths(self, candidate: int, sample: Chunk) -> CoefficientPaths | None:
        return None

    def covariance(self, candidate: int, member: Linear, sample: Chunk) -> Floats | None:
        """(outputs, width, width) of the coefficients of the full fit `member`, where bands are valid.

        sample: the rows that it was fitted to, or a random sample where they are many.
        """
        return None

    def prior(self, candidate: int, noise_variance: float) -> Prior | None:
        """The belief about the coefficients that the candidate's penalty equals."""
        return None
