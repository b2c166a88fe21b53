"""A fitted model's arithmetic: an outcome, the inputs, and the members that score them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.data.variables import Inputs, Values
from foldwise.model.members.foreign import Foreign
from foldwise.model.members.linear import Linear
from foldwise.model.names import PREDICTION, PROBABILITY_PREFIX
from foldwise.model.outcomes import Outcome

# Rows are scored in pieces, so that the terms' temporaries stay small.
PIECE_ROWS = 10_000

Member = Linear | Foreign


@dataclass(frozen=True)
class Predictor:
    """columns: the input columns, which the exposure is not among. inputs: the variables made from them.
    members: one, or the fold models of an ensemble.
    """

    outcome: Outcome
    columns: tuple[Column, ...]
    inputs: Inputs
    members: tuple[Member, ...]

    @property
    def needed(self) -> tuple[Column, ...]:
        """The columns that new rows must have."""
        exposure = self.outcome.exposure
        if exposure is None or exposure.name in self.inputs.places:
            return self.columns
        return (*self.columns, exposure)

    @property
    def used(self) -> set[str]:
        """The input columns that some member reads."""
        return set().union(*(member.columns(self.inputs) for member in self.members))

    def scores(self, values: Values) -> Floats:
        """(rows, outputs) within the outcome's limits, and without the exposure."""
        return self._summed(values).clip(*self.outcome.limits)

    def limited_and_free(self, values: Values) -> tuple[Floats, Floats]:
        """The scores, and what they would be with no floor, no ceiling and no input held."""
        summed = self._summed(values)
        return summed.clip(*self.outcome.limits), self._unheld._summed(values) if self._unheld else summed

    @cached_property
    def _unheld(self) -> Self | None:
        members = tuple(each.unheld() if isinstance(each, Linear) else each for each in self.members)
        return None if members == self.members else replace(self, members=members)

    def _summed(self, values: Values) -> Floats:
        pieces = (values.take(slice(at, at + PIECE_ROWS)) for at in range(0, max(len(values), 1), PIECE_ROWS))
        return np.concatenate([self._averaged(piece) for piece in pieces])

    @property
    def prediction_columns(self) -> list[str]:
        """The names under which `predict` and its SQL give a row's results."""
        return [PREDICTION, *(f"{PROBABILITY_PREFIX}{label}" for label in sorted(self.outcome.classes))]

    def linear_members(self) -> list[Linear]:
        """The members, for work that must look inside them."""
        for member in self.members:
            if isinstance(member, Foreign):
                raise user_error(
                    "model-is-opaque",
                    "This model is a {estimator}, which foldwise cannot look inside, so it has no "
                    "reasons and no SQL. Fit a linear or additive model for those.",
                    estimator=type(member.estimator).__name__,
                )
        return [member for member in self.members if isinstance(member, Linear)]

    def without_idle_text(self) -> Self:
        """Where no member reads any text, new rows need not hold it, and its tokens are not stored."""
        texts = {each.column for each in self.inputs.texts}
        if texts & self.used or len(texts) == len(self.columns):
            return self
        columns = tuple(column for column in self.columns if column.name not in texts)
        return replace(self, columns=columns, inputs=replace(self.inputs, texts=()))

    def rescaled(self, slope: float, shift: Floats) -> Self:
        return replace(self, members=tuple(member.rescaled(slope, shift) for member in self.members))

    def _averaged(self, values: Values) -> Floats:
        scores = [member.scores(values) for member in self.members]
        return scores[0] if len(scores) == 1 else self.outcome.averaged(scores)
