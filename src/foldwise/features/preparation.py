"""Imputation, encoding and polynomial terms, learned by each split from its own training rows.

A split's terms come in two equal forms: a `Recipe`, which a model keeps, and a linear map of the shared
`Basis`, which lets the engines read the rows once for all splits.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.features.basis import Basis
from foldwise.features.expansion import CONSTANT, expand
from foldwise.features.profile import Profile
from foldwise.features.recipe import Factor, Recipe
from foldwise.features.variables import root

# Products of such a column would rest on a handful of rows, and swing wildly on the next one like them.
TOO_SKEWED_TO_MULTIPLY = 5.0
# A category is rare when it falls short of both.
RARE_ROWS, RARE_SHARE = 10, 0.005


@dataclass(frozen=True)
class Design:
    """Products of numbers up to `degree`. With `roots`, skewed numbers also enter as square roots, and
    products use the root in place of the number, so that a long tail is not squared. With `pools_rare`,
    rare categories get no term of their own, which would only fit their few rows' noise."""

    degree: int = 1
    roots: bool = False
    pools_rare: bool = False


def rare_levels(learned: Profile, level_counts: Ints) -> Bools:
    """(splits + 1, levels) those that each split saw, but seldom."""
    total = learned.levels.sum(axis=1, keepdims=True) / max(len(level_counts), 1)
    return np.asarray((learned.levels > 0) & (learned.levels < np.minimum(RARE_ROWS, RARE_SHARE * total)))


def count_products(n_numbers: int, degree: int) -> int:
    return comb(n_numbers + degree, degree) - 1 - n_numbers


class Preparation:
    """Factors are numbered as the basis's first columns are. Terms are the factors, and then the products."""

    def __init__(self, design: Design, learned: Profile, level_counts: Ints) -> None:
        """`learned` holds an entry for each split, and `level_counts` each category's number of levels."""
        n_numbers = len(learned.origin)
        skewed = learned.skewed & design.roots
        rooted, flagged = np.flatnonzero(skewed.any(axis=0)), np.flatnonzero(learned.missing[-1] > 0)
        self._number_of = np.concatenate([np.arange(n_numbers), rooted])
        self._levels, shares, self._seen, level_used = _encode(learned.levels, level_counts)
        if design.pools_rare:
            level_used &= ~rare_levels(learned, level_counts)
        self._has_dummy = (level_used | ~self._seen).any(axis=0) & self._seen[-1]
        dummies, shares, dummy_used = (
            self._levels[self._has_dummy],
            shares[:, self._has_dummy],
            level_used[:, self._has_dummy],
        )
        missing = learned.missing_share[:, flagged]
        # (splits + 1, factors): each split's means, and the factors that it uses.
        self._centres = np.hstack([learned.mean, learned.root_mean[:, rooted], missing, shares])
        factor_used = np.hstack(
            [learned.varies, skewed[:, rooted], (missing > 0) & (missing < 1), dummy_used]
        )
        tame = ~(design.roots & (np.abs(learned.skewness) > TOO_SKEWED_TO_MULTIPLY))
        multiplies = np.hstack([learned.varies & ~skewed & tame, (skewed & tame)[:, rooted]])
        self.products = self._products(design.degree, multiplies, learned.many_valued)
        self.used: Bools = np.hstack([factor_used, self._products_used(multiplies, learned.many_valued)])
        # Of the splits' means, the nearest to the rough centre is one that no far outlier has dragged.
        rough = np.concatenate([learned.origin, root(learned.origin[rooted])])
        means = self._centres[:, : len(rough)]
        origin = means[np.abs(means - rough).argmin(axis=0), np.arange(len(rough))]
        flag_of = {number: len(origin) + at for at, number in enumerate(flagged.tolist())}
        flags = {source: flag_of[n] for source, n in enumerate(self._number_of.tolist()) if n in flag_of}
        linear = [(source, (source,)) for source in range(len(origin))]
        n_factors = factor_used.shape[1]
        self._expansion = expand([*linear, *enumerate(self.products, n_factors)], flags, n_factors)
        self.basis = Basis(rooted, origin, flagged, dummies, self._expansion.monomials)
        self._maps: dict[int, tuple[Matrix, Floats]] = {}

    @property
    def n_terms(self) -> int:
        return int(self.used.shape[1])

    @property
    def is_plain(self) -> bool:
        """Every split's terms are the basis's columns up to a shift, so the engines need no map."""
        basis = self.basis
        learns_nothing = not (len(basis.flagged) or len(basis.rooted) or basis.monomials)
        dummies_used = self.used[:, len(basis.origin) :]
        return bool(learns_nothing and self._seen[:, self._has_dummy].all() and dummies_used.all())

    def term_map(self, split: int) -> Matrix:
        """(columns, terms): the split's terms are `X @ term_map(split) + offsets(split)`."""
        return self._mapped(split)[0]

    def offsets(self, split: int) -> Floats:
        return self._mapped(split)[1]

    def recipe(self, split: int, keep: Bools | None = None) -> tuple[Recipe, Ints]:
        """The split's recipe for the terms that it uses (of those in `keep`), and those terms' positions."""
        positions = np.flatnonzero(self.used[split] if keep is None else self.used[split] & keep)
        n_factors = self._centres.shape[1]
        terms = [(at,) if at < n_factors else self.products[at - n_factors] for at in positions.tolist()]
        renumbered = {factor: new for new, factor in enumerate(sorted({f for term in terms for f in term}))}
        unseen = tuple((category, level) for category, level in self._levels[~self._seen[split]].tolist())
        return Recipe(
            tuple(self._factor(each, float(self._centres[split, each])) for each in renumbered),
            tuple(tuple(renumbered[each] for each in term) for term in terms),
            unseen,
        ), positions

    def _factor(self, position: int, centre: float) -> Factor:
        basis = self.basis
        if position < len(basis.origin):
            number = int(self._number_of[position])
            return Factor("value" if number == position else "root", number, centre)
        position -= len(basis.origin)
        if position < len(basis.flagged):
            return Factor("missing", int(basis.flagged[position]), centre)
        category, level = basis.dummies[position - len(basis.flagged)].tolist()
        return Factor("level", category, centre, level)

    def _products(self, degree: int, multiplies: Bools, many_valued: Bools) -> list[tuple[int, ...]]:
        """Every product of sources that some split uses."""
        sources = np.flatnonzero(multiplies.any(axis=0)).tolist()
        terms = (
            term for order in range(2, degree + 1) for term in combinations_with_replacement(sources, order)
        )
        return [term for term in terms if self._uses(term, multiplies, many_valued).any()]

    def _products_used(self, multiplies: Bools, many_valued: Bools) -> Bools:
        used = [self._uses(term, multiplies, many_valued) for term in self.products]
        return np.array(used, bool).reshape(len(used), len(multiplies)).T

    def _uses(self, term: tuple[int, ...], multiplies: Bools, many_valued: Bools) -> Bools:
        """(splits + 1,) A power of a two-valued number would only repeat the number."""
        raised = [self._number_of[source] for source in set(term) if term.count(source) > 1]
        return np.asarray(multiplies[:, list(term)].all(axis=1) & many_valued[:, raised].all(axis=1))

    def _mapped(self, split: int) -> tuple[Matrix, Floats]:
        if split in self._maps:
            return self._maps[split]
        from scipy.sparse import csc_array

        basis, centres, expansion = self.basis, self._centres[split], self._expansion
        indicators = np.arange(len(basis.origin), len(centres))
        dummies, unseen = indicators[len(basis.flagged) :], ~self._seen[split, self._has_dummy]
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


def _encode(weights: Floats, level_counts: Ints) -> tuple[Ints, Floats, Bools, Bools]:
    """Every (category, level), and for each split their shares, which it saw and which get a term.

    Of just two levels only the second gets a term, since the first would mirror it.
    """
    category = np.repeat(np.arange(len(level_counts)), level_counts)
    level = np.arange(len(category)) - np.repeat(np.cumsum(level_counts) - level_counts, level_counts)
    membership = (category[:, None] == np.arange(len(level_counts))).astype(float)
    seen = weights > 0
    n_seen = (seen @ membership)[:, category]
    earlier_categories = (np.cumsum(seen @ membership, axis=1))[:, category] - n_seen
    is_first_seen = np.cumsum(seen, axis=1) - earlier_categories == 1
    used = seen & ((n_seen > 2) | ~is_first_seen)
    shares = weights / (weights @ membership)[:, category]
    return np.column_stack([category, level]), shares, seen, used
