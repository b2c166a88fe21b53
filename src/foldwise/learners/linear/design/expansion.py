"""Products of centred numbers, multiplied out into monomials that do not depend on the centres.

A split's factor is `source + shift x present`, where the shift is the source's origin minus the split's
mean. The binomial theorem turns a product of factors into a sum over monomials of the sources.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from math import comb, prod

import numpy as np

from foldwise.core.arrays import Floats, Ints

# (source, power) pairs, multiplied together; a power of 0 is 1 where the source is present.
Monomial = tuple[tuple[int, int], ...]
CONSTANT = -1


@dataclass(frozen=True)
class Expansion:
    """Column `column[i]` (or the CONSTANT) enters `term[i]`, `count[i]` times the product of `shifts[i]`.

    shifts: (entries, degree) sources, padded with -1.
    monomials: the basis columns that this needs beyond the factors' own.
    """

    column: Ints
    term: Ints
    count: Ints
    shifts: Ints
    monomials: tuple[Monomial, ...]

    def weights(self, shift: Floats) -> Floats:
        return np.asarray(self.count * np.append(shift, 1.0)[self.shifts].prod(axis=1))


def expand(
    n_sources: int, products: Iterable[tuple[int, ...]], flags: Mapping[int, int], first_free: int
) -> Expansion:
    """Each source is the term of its own number. Products, and their monomials, count from `first_free`.

    flags: source -> the column of its missing flag, if it has one.
    """
    columns: dict[Monomial, int] = {}
    # An entry is [column, term, count, *shifts]. Where a source is missing, its flag takes the shift back.
    entries = [[flag, source, -1, source] for source, flag in flags.items()]
    for position, term in enumerate(products, first_free):
        powers = sorted(Counter(term).items())
        for kept in product(*(range(power + 1) for _, power in powers)):
            parts = [(source, power, k) for (source, power), k in zip(powers, kept, strict=True)]
            count = prod(comb(power, k) for _, power, k in parts)
            shifts = [source for source, power, k in parts for _ in range(power - k)]
            monomial = tuple((source, k) for source, _, k in parts if k or source in flags)
            match monomial:
                case ():
                    entries.append([CONSTANT, position, count, *shifts])
                case ((source, 0),):  # present = 1 - missing
                    entries.append([CONSTANT, position, count, *shifts])
                    entries.append([flags[source], position, -count, *shifts])
                case ((source, 1),):
                    entries.append([source, position, count, *shifts])
                case _:
                    column = columns.setdefault(monomial, first_free + len(columns))
                    entries.append([column, position, count, *shifts])
    width = max(map(len, entries), default=4)
    listed = np.array([entry + [-1] * (width - len(entry)) for entry in entries], np.int64).reshape(-1, width)
    table = np.vstack([_source_entries(n_sources, width), listed])
    return Expansion(table[:, 0], table[:, 1], table[:, 2], table[:, 3:], tuple(columns))


def _source_entries(n_sources: int, width: int) -> Ints:
    """Each source's own column and its shift. There can be very many, so they are made all at once."""
    source, ones = np.arange(n_sources), np.ones(n_sources, np.int64)
    entries = np.full((2 * n_sources, width), -1)
    entries[:n_sources, :3] = np.column_stack([source, source, ones])
    entries[n_sources:, :4] = np.column_stack([CONSTANT * ones, source, ones, source])
    return entries
