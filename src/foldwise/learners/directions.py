"""What the user knows: columns with which the prediction never falls, or never rises."""

from dataclasses import dataclass
from typing import Self

from foldwise.core.errors import user_error
from foldwise.data.variables import Inputs, Variable


@dataclass(frozen=True)
class Directions:
    increasing: frozenset[str] = frozenset()
    decreasing: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if both := sorted(self.increasing & self.decreasing):
            raise user_error(
                "both-directions",
                "{names:list} cannot be both increasing and decreasing. Keep one.",
                names=both,
            )

    @property
    def columns(self) -> frozenset[str]:
        return self.increasing | self.decreasing

    def __bool__(self) -> bool:
        return bool(self.columns)

    def sign(self, number: Variable) -> int:
        """1, -1, or 0 for a number that is free."""
        return (number.column in self.increasing) - (number.column in self.decreasing)

    def without(self, *columns: str) -> Self:
        return type(self)(self.increasing.difference(columns), self.decreasing.difference(columns))

    def check(self, inputs: Inputs, outputs: int) -> None:
        """Only a plain number has an order, and only one score can follow it."""
        if self and outputs > 1:
            raise user_error(
                "direction-of-many-classes",
                "Among more than two classes there is no one prediction to increase or decrease. "
                "Leave the directions out, or merge the classes into two.",
            )
        plain = {each.column for each in inputs.numbers if each.part is None and not each.period}
        if others := sorted(self.columns - plain):
            raise user_error(
                "direction-needs-number",
                "Only an input that is a plain number can be increasing or decreasing, and not a "
                "category, a date, a time of day or a text: {names:list}. Give it as numbers, or leave "
                "its direction out.",
                names=others,
            )


FREE = Directions()
