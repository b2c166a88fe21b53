"""Imputation, encoding and polynomial terms, learned by each split from its own training rows.

A split's terms come in two equal forms: a `Recipe`, which a model keeps, and a linear map of the shared
`Basis`, which lets the solvers read the rows once for all splits.
"""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, groupby
from math import comb
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.core.splits import Splits
from foldwise.data.variables import Inputs, Values, Variable
from foldwise.learners.linear.design.basis import CONSTANT, Basis, expand
from foldwise.learners.profile import Profile
from foldwise.model.terms.indicators import MANY_LEVELS, Indicators
from foldwise.model.terms.product import Factor, Product
from foldwise.model.terms.recipe import Recipe
from foldwise.model.terms.term import Term

COMMON_LEVELS = 100


@dataclass(frozen=True)
class Design:
    """Products of numbers up to `degree`.

    holds: numbers are held at the edge of the training range, as a logarithmic scale needs. A trend in time
        and a forced column never are.
    slack: they are held only this many widths of the range beyond its edge.
    forced: columns that enter as plain terms alone, in no product. Their categories have a reference level,
        since they will not be penalised.
    references: every category has a reference level, as a fit with no penalty needs.
    """

    degree: int = 1
    holds: bool = False
    slack: float = 0.0
    forced: frozenset[str] = frozenset()
    references: bool = False


def count_products(n_numbers: int, degree: int) -> int:
    return comb(n_numbers + degree, degree) - 1 - n_numbers


class Preparation:
    """Factors are numbered as the basis's first columns are. Terms are the factors, and then the products."""

    def __init__(self, design: Design, learned: Profile, inputs: Inputs) -> None:
        """`learned` holds an entry for each split."""
        self._design, self._learned, self._inputs = design, learned, inputs
        referenced = design.references | _of_columns(inputs.categories, design.forced)
        self._encoding = encoding = Encoding.of(learned, inputs.level_counts, referenced)
        self._has_dummy = (encoding.used | ~encoding.seen).any(axis=0) & encoding.seen[-1]
        shares, dummy_used = encoding.shares[:, self._has_dummy], encoding.used[:, self._has_dummy]
        flagged = np.flatnonzero(learned.missing[-1] > 0)
        missing = learned.missing_share[:, flagged]

        # (splits + 1, factors): each split's means, and the factors that it uses.
        self._centres = np.hstack([learned.mean, missing, shares])
        factor_used = np.hstack([learned.varies, (missing > 0) & (missing < 1), dummy_used])
        products = self._products(learned.varies & ~_of_columns(inputs.numbers, design.forced))
        self.products = list(products)
        self.used: Bools = np.column_stack([factor_used, *products.values()])

        # Of the splits' means, the nearest to the rough centre is one that no far outlier has dragged.
        means, n_numbers = learned.mean, len(inputs.numbers)
        origin = means[np.abs(means - learned.origin).argmin(axis=0), np.arange(n_numbers)]
        flags = {number: n_numbers + at for at, number in enumerate(flagged.tolist())}
        self._expansion = expand(n_numbers, self.products, flags, factor_used.shape[1])
        self.basis = Basis(origin, flagged, encoding.levels[self._has_dummy], self._expansion.monomials)
        self._maps: dict[int, tuple[Matrix, Floats]] = {}

    @property
    def n_terms(self) -> int:
        return int(self.used.shape[1])

    @property
    def is_plain(self) -> bool:
        """Every split's terms are the basis's columns up to a shift, so the solvers need no map."""
        basis = self.basis
        learns_nothing = not (len(basis.flagged) or basis.monomials)
        dummies_used = self.used[:, len(basis.origin) :]
        return bool(learns_nothing and self._encoding.seen[:, self._has_dummy].all() and dummies_used.all())

    def term_map(self, split: int) -> Matrix:
        """(columns, terms): the split's terms are `X @ term_map(split) + offsets(split)`."""
        return self._mapped(split)[0]

    def offsets(self, split: int) -> Floats:
        return self._mapped(split)[1]

    def terms_of(self, columns: Container[str]) -> Bools:
        """(terms,) the values, missing flags and levels of those columns, but no product."""
        basis, numbers = self.basis, _of_columns(self._inputs.numbers, columns)
        levels = _of_columns(self._inputs.categories, columns)[basis.dummies[:, 0]]
        return np.concatenate([numbers, numbers[basis.flagged], levels, np.zeros(len(self.products), bool)])

    def bounds(self, split: int) -> tuple[Floats, Floats]:
        """(numbers,) where they are held. A number that does not vary has no term, and no bounds."""
        low, high = self._learned.low[split], self._learned.high[split]
        slack = self._design.slack * np.where(high > low, high - low, 0.0)
        return np.where(high > low, low - slack, -np.inf), np.where(high > low, high + slack, np.inf)

    def beyond_the_rest(self, values: Values, splits: Splits) -> Ints:
        """The rows that holding changes once they are left out: at most two for each number."""
        if not self.held.any():
            return np.zeros(0, int)
        learned, own = self._learned, splits.block
        is_outside = (values.numbers < learned.low[own]) | (values.numbers > learned.high[own])
        return np.flatnonzero((is_outside & learned.varies[own]).any(axis=1))

    @cached_property
    def held(self) -> Bools:
        """(terms,) those that hold their numbers at the edge of the training range."""
        held, numbers = np.zeros(self.n_terms, bool), self._inputs.numbers
        held[: len(numbers)] = [
            not number.is_trend and number.column not in self._design.forced for number in numbers
        ]
        held[self._centres.shape[1] :] = True
        return held & self._design.holds

    def recipe(self, split: int, keep: Bools | None = None) -> tuple[Recipe, Ints]:
        """The split's recipe for the terms that it uses (of those in `keep`), and those terms' positions."""
        positions = np.flatnonzero(self.used[split] if keep is None else self.used[split] & keep)
        first_dummy, n_factors = len(self.basis.origin) + len(self.basis.flagged), self._centres.shape[1]
        singles, dummies, products = np.split(positions, positions.searchsorted([first_dummy, n_factors]))
        terms: list[Term] = [Product((self._factor(split, at, self.held[at]),)) for at in singles.tolist()]
        for category, own in groupby(dummies.tolist(), lambda at: self.basis.dummies[at - first_dummy, 0]):
            places = np.array(list(own))
            levels, centres = self.basis.dummies[places - first_dummy, 1], self._centres[split, places]
            unseen = self._encoding.unseen(split, int(category))
            terms.append(Indicators(int(category), tuple(levels.tolist()), tuple(centres.tolist()), unseen))
        for at in products.tolist():
            sources = self.products[at - n_factors]
            terms.append(Product(tuple(self._factor(split, each, self.held[at]) for each in sources)))
        return Recipe(tuple(terms)), positions

    def scales(self, split: int) -> Floats:
        """(terms,) each number's training SD. Other terms get 1, so that a rare level swamps no distance."""
        sd, scales = np.sqrt(np.maximum(self._learned.variance[split], 0.0)), np.ones(self.n_terms)
        scales[: len(sd)] = np.where(sd > 0, sd, 1.0)
        return scales

    def _factor(self, split: int, position: int, held: bool) -> Factor:
        basis, centre = self.basis, float(self._centres[split, position])
        if position >= len(basis.origin):
            return Factor("missing", int(basis.flagged[position - len(basis.origin)]), centre)
        if not held:
            return Factor("value", position, centre, None)
        low, high = float(self._learned.low[split, position]), float(self._learned.high[split, position])
        slack = self._design.slack * (high - low)
        return Factor("value", position, centre, (low - slack, high + slack))

    def _products(self, multiplies: Bools) -> dict[tuple[int, ...], Bools]:
        """Every product of numbers that some split uses -> (splits + 1,) which do."""
        numbers, products = np.flatnonzero(multiplies.any(axis=0)).tolist(), {}
        many_valued = self._learned.many_valued
        for order in range(2, self._design.degree + 1):
            for term in combinations_with_replacement(numbers, order):
                # A power of a two-valued number would only repeat the number.
                raised = [number for number in set(term) if term.count(number) > 1]
                if (used := multiplies[:, list(term)].all(axis=1) & many_valued[:, raised].all(axis=1)).any():
                    products[term] = np.asarray(used)
        return products

    def _mapped(self, split: int) -> tuple[Matrix, Floats]:
        if split in self._maps:
            return self._maps[split]
        from scipy.sparse import csc_array

        basis, centres, expansion = self.basis, self._centres[split], self._expansion
        indicators = np.arange(len(basis.origin), len(centres))
        dummies, unseen = indicators[len(basis.flagged) :], ~self._encoding.seen[split, self._has_dummy]
        # A level that the split never saw stands for the average of the levels that it did.
        strangers, siblings = np.nonzero(basis.dummies[unseen, :1] == basis.dummies[:, 0])
        rows = [expansion.column, indicators, np.full(len(indicators), CONSTANT), dummies[unseen][strangers]]
        terms = [expansion.term, indicators, indicators, dummies[siblings]]
        weights = [
            expansion.weights(basis.origin - centres[: len(basis.origin)]),
            np.ones(len(indicators)),
            -centres[indicators],
            centres[dummies[siblings]],
        ]
        row, term, weight = np.concatenate(rows), np.concatenate(terms), np.concatenate(weights)
        weight *= self.used[split][term]
        constant, linear = row == CONSTANT, (row != CONSTANT) & (weight != 0)
        matrix = csc_array(
            (weight[linear], (row[linear], term[linear])), shape=(basis.n_columns, self.n_terms)
        )
        self._maps[split] = matrix, np.bincount(term[constant], weight[constant], self.n_terms).astype(float)
        return self._maps[split]


def _of_columns(variables: tuple[Variable, ...], columns: Container[str]) -> Bools:
    return np.array([variable.column in columns for variable in variables], bool)


@dataclass(frozen=True)
class Encoding:
    """levels: (levels, 2) every category and level in turn.

    shares, seen, used: (splits + 1, levels) each one's share of a split's training rows, whether the split
    saw it, and whether it gets a term.
    """

    levels: Ints
    shares: Floats
    seen: Bools
    used: Bools

    @classmethod
    def of(cls, learned: Profile, level_counts: Ints, referenced: Bools) -> Self:
        """referenced: (categories,) those whose first level seen is a reference, and has no term.

        A category of two levels always has one, since one term would mirror the other.
        """
        starts = np.cumsum(level_counts) - level_counts
        category = np.repeat(np.arange(len(level_counts)), level_counts)
        level = np.arange(len(category)) - starts[category]
        weights, seen = learned.levels, learned.levels > 0

        def in_category(cells: Floats | Bools) -> Floats:
            totals = np.add.reduceat(cells, starts, axis=1, dtype=float) if len(starts) else cells
            return np.asarray(totals[:, category], float)

        seen_before: Ints = np.cumsum(seen, axis=1) - seen
        is_first = seen_before == seen_before[:, starts[category]]
        has_reference = (in_category(seen) <= 2) | referenced[category]
        # Of a long tail only the commonest levels get a term. The rest serve as the reference.
        has_tail, rank = level_counts[category] > MANY_LEVELS, np.empty_like(level)
        rank[np.lexsort((-weights[-1], category))] = level
        is_rare = has_tail & (rank >= COMMON_LEVELS)
        used = seen & ~is_rare & ~(is_first & has_reference & ~has_tail)
        return cls(np.column_stack([category, level]), weights / in_category(weights), seen | is_rare, used)

    def unseen(self, split: int, category: int) -> tuple[int, ...]:
        return tuple(self.levels[~self.seen[split] & (self.levels[:, 0] == category), 1].tolist())
