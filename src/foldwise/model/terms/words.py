"""The effect of a text: the sum of its words' effects, each the sum of its tokens' coefficients."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values, Variable
from foldwise.model.terms.sql import Expression, Sql
from foldwise.model.terms.term import Term


@dataclass(frozen=True)
class Words(Term):
    """A column for each token of a text's vocabulary, less its centre: its mean over the training rows."""

    kind = "words"
    is_readable = False

    variable: int
    centres: tuple[float, ...]

    def __post_init__(self) -> None:
        if self.variable < 0 or not self.centres:
            raise ValueError("words need a text, and a centre for each token")

    @property
    def width(self) -> int:
        return len(self.centres)

    def variables(self, inputs: Inputs) -> tuple[Variable, ...]:
        return (inputs.texts[self.variable],)

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        text = inputs.texts[self.variable]
        return tuple(f"{text.name} holds {token!r}" for token in text.vocabulary.tokens)

    def shifts(self) -> Floats:
        return self._centres

    def matrix(self, values: Values) -> Floats:
        texts = values.texts[self.variable]
        return np.asarray((texts.weights @ texts.corpus.spelling).toarray() - self._centres)

    def score(self, values: Values, coef: Floats) -> Floats:
        return np.asarray(values.texts[self.variable].scores(coef) - self._centres @ coef)

    def sql(self, sql: Sql, coef: Floats) -> Expression:
        return sql.words(self.variable)

    @cached_property
    def _centres(self) -> Floats:
        return np.array(self.centres)


def token_coefficients(weighted: Iterable[tuple[Term, Floats]]) -> dict[int, Floats]:
    """Each text's position -> the sum of its terms' (tokens, outputs) coefficients."""
    totals: dict[int, Floats] = {}
    for term, coef in weighted:
        if isinstance(term, Words):
            totals[term.variable] = totals.get(term.variable, 0.0) + coef
    return totals
