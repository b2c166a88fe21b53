"""Which columns say much the same, and so share the credit for a prediction."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from foldwise.core.arrays import Floats, Ints
from foldwise.data.variables import DATE_PARTS, Inputs, Place, Values

# Columns that are this strongly tied share about a tenth of their variance, a half, and about two thirds.
RELATED, STRONG, CLOSE = 0.3, 0.7, 0.8
MOST_LEVELS = 30


class Association:
    """How far each two of some columns go together, from 0 to 1.

    One formula gives Spearman's correlation for two numbers, Cramér's V for two categories, and the
    correlation ratio for one of each. A date counts by the closest of its parts.
    """

    def __init__(self, inputs: Inputs, values: Values, columns: Sequence[str]) -> None:
        self.columns = list(columns)
        self._bases = {
            name: [_orthonormal(values, place) for place in _plain_places(inputs, name)] for name in columns
        }
        bases = [basis for own in self._bases.values() for basis in own]
        widths = np.array([basis.shape[1] for basis in bases], int)
        owners = np.repeat(np.eye(len(bases)), widths, axis=0)
        every = np.hstack([np.zeros((len(values), 0)), *bases])
        shared = owners.T @ np.square(every.T @ every) @ owners / np.minimum.outer(widths, widths).clip(1)
        # On few rows, many levels seem to explain anything.
        by_chance = np.maximum.outer(widths, widths) / len(values)
        of_variables = np.sqrt(((shared - by_chance) / (1 - by_chance)).clip(0))
        column_of = np.repeat(np.arange(len(columns)), [len(own) for own in self._bases.values()])
        self.strength = np.zeros((len(columns), len(columns)))
        np.maximum.at(self.strength, np.ix_(column_of, column_of), of_variables)

    def correlated_sets(self, n_leading: int) -> tuple[tuple[str, ...], ...]:
        """Sets that strong ties join to one of the first few columns."""
        is_strong = self.strength > STRONG
        is_strong[n_leading:, n_leading:] = False
        count, labels = connected_components(is_strong, directed=False)
        sets = (tuple(self.columns[at] for at in np.flatnonzero(labels == label)) for label in range(count))
        return tuple(each for each in sets if len(each) > 1)

    def close_sets(self, n_leading: int) -> list[tuple[str, ...]]:
        """Each of the first few columns, with those close to it that no earlier one has taken."""
        sets, is_free = [], np.ones(len(self.columns), bool)
        for leader in range(n_leading):
            if is_free[leader]:
                is_free[leader] = False
                close = np.flatnonzero(is_free & (self.strength[leader] > CLOSE))
                is_free[close] = False
                sets.append(tuple(self.columns[at] for at in (leader, *close)))
        return sets

    def related(self, column: str, among: Sequence[str]) -> list[str]:
        """Those that are related to it, the closest first."""
        strengths = dict(zip(self.columns, self.strength[self.columns.index(column)], strict=True))
        return sorted(
            (name for name in among if strengths[name] > RELATED), key=lambda name: -strengths[name]
        )

    def explained_by(self, columns: Sequence[str], targets: Floats) -> Floats:
        """Least squares of (rows, n) targets on as many of the columns as leave ten rows for each term."""
        terms = np.ones((len(targets), 1))
        for basis in (basis for name in columns for basis in self._bases[name]):
            if terms.shape[1] + basis.shape[1] <= len(targets) / 10:
                terms = np.hstack([terms, basis])
        return np.asarray(terms @ np.linalg.lstsq(terms.T @ terms, terms.T @ targets, rcond=1e-12)[0])


def midranks(columns: Floats) -> Floats:
    """Along the last axis. Equal values share the mean of their ranks, and a gap gets the middle one."""
    order, count = columns.argsort(axis=-1), columns.shape[-1]
    ordered, is_first = np.take_along_axis(columns, order, -1), np.ones(columns.shape, bool)
    is_first[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    starts = np.flatnonzero(is_first)
    lengths = np.diff(starts, append=is_first.size)
    ranks = np.empty(columns.shape)
    np.put_along_axis(ranks, order, np.repeat(starts % count + lengths / 2, lengths).reshape(order.shape), -1)
    absent = np.isnan(columns)
    return np.where(absent, (count - absent.sum(axis=-1, keepdims=True)) / 2, ranks)


def commonest(codes: Ints) -> Ints:
    levels, counts = np.unique(codes, return_counts=True)
    return np.asarray(levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])


def places_of(inputs: Inputs, column: str) -> list[Place]:
    numbers, categories = inputs.places[column]
    return [*((False, at) for at in numbers), *((True, at) for at in categories)]


def _plain_places(inputs: Inputs, column: str) -> list[Place]:
    """Without a number's missing codes, which columns often share although their numbers are unrelated."""
    return [place for place in places_of(inputs, column) if inputs.at(place).part in (None, *DATE_PARTS)]


def _orthonormal(values: Values, place: Place) -> Floats:
    """(rows, n) a centred orthonormal basis of a number's ranks, or of a category's commonest levels."""
    if place[0]:
        codes = values.codes[:, place[1]]
        block = (codes[:, None] == commonest(codes)).astype(float)
    else:
        block = midranks(values.numbers[:, place[1]])[:, None]
    directions, sizes, _ = np.linalg.svd(block - block.mean(axis=0), full_matrices=False)
    return np.asarray(directions[:, sizes > 1e-6])
