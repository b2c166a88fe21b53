"""Columns that no split has to learn. Every split's terms are a linear map of them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import comb, prod

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.data.variables import Values

# (number, power) pairs, multiplied together; a power of 0 is 1 where the number is present.
Monomial = tuple[tuple[int, int], ...]
CONSTANT = -1

# Up to this many dummies, or with more than this share of the cells filled, dense products are faster.
MOST_DENSE_DUMMIES, SPARSE_SHARE = 500, 0.2


@dataclass(frozen=True)
class Basis:
    """The columns are, in turn: numbers, missing flags, dummies and monomials.

    A number is taken less its origin, and is 0 where missing.
    flagged: the numbers that have a missing flag.
    origin: (numbers,) rough centres. They cancel in the terms, and serve only accuracy.
    dummies: (dummies, 2) category and level.
    """

    origin: Floats
    flagged: Ints
    dummies: Ints
    monomials: tuple[Monomial, ...]

    @property
    def n_columns(self) -> int:
        return len(self.origin) + len(self.flagged) + len(self.dummies) + len(self.monomials)

    @property
    def stored_per_row(self) -> int:
        """The most values of a row that are not zero."""
        return self.n_columns - len(self.dummies) + len(np.unique(self.dummies[:, 0]))

    @property
    def is_mostly_zeros(self) -> bool:
        """Its dummies are so many that the solvers should be given `sparse_matrix`."""
        return len(self.dummies) > MOST_DENSE_DUMMIES and self.stored_per_row <= SPARSE_SHARE * self.n_columns

    def __call__(self, values: Values) -> Matrix:
        return self.sparse_matrix(values) if self.is_mostly_zeros else self.matrix(values)

    def matrix(self, values: Values) -> Floats:
        """(rows, columns)."""
        X = np.empty((len(values), self.n_columns), order="F")
        ends = np.cumsum([len(self.origin), len(self.flagged), len(self.dummies)])
        numbers, flags, dummies, _ = np.split(X, ends, axis=1)
        np.subtract(values.numbers, self.origin, out=numbers)
        flags[:] = np.isnan(values.numbers[:, self.flagged])
        dummies[:] = 0.0
        dummies[self._ones(values)] = 1.0
        if len(self.flagged):
            numbers[np.isnan(numbers)] = 0.0
        self.multiply_out(X)
        return X

    def sparse_matrix(self, values: Values) -> Matrix:
        """The same as `matrix`, in CSR form. The dummies are never dense on the way."""
        from scipy import sparse

        others, first_dummy = replace(self, dummies=self.dummies[:0]).matrix(values), self._first_dummy
        ones = self._ones(values)
        dummies = sparse.coo_array((np.ones(len(ones[0])), ones), shape=(len(values), len(self.dummies)))
        before, after = map(sparse.coo_array, np.split(others, [first_dummy], axis=1))
        return sparse.hstack([before, dummies, after], format="csr")

    @property
    def _first_dummy(self) -> int:
        return len(self.origin) + len(self.flagged)

    def _ones(self, values: Values) -> tuple[Ints, Ints]:
        """The row and the dummy of each 1 among the dummies."""
        categories, levels = self.dummies.T
        # The last place is to spare, since an UNKNOWN code indexes it.
        places = max(levels.max(initial=0), values.codes.max(initial=0)) + 2
        dummy_of = np.full((values.codes.shape[1], places), -1, np.int32)
        dummy_of[categories, levels] = np.arange(len(levels))
        found = dummy_of[np.arange(len(dummy_of)), values.codes]
        return np.nonzero(found >= 0)[0], found[found >= 0]

    def absent(self, X: Floats) -> Bools:
        """(rows, numbers) which are missing, read from the flags in rows of the basis."""
        n_numbers = len(self.origin)
        absent = np.zeros((len(X), n_numbers), bool, order="F")
        absent[:, self.flagged] = X[:, n_numbers : n_numbers + len(self.flagged)] != 0
        return absent

    def multiply_out(self, X: Floats) -> None:
        """Fill in the monomials of rows of the basis, from their numbers and flags."""
        if not self.monomials:
            return
        absent, monomials = self.absent(X), X[:, -len(self.monomials) :]
        monomials[:] = 1.0
        for position, monomial in enumerate(self.monomials):
            for number, power in monomial:
                monomials[:, position] *= X[:, number] ** power if power else ~absent[:, number]


@dataclass(frozen=True)
class Expansion:
    """Products of centred numbers, multiplied out into monomials that do not depend on the centres.

    A split's factor is `number + shift x present`, where the shift is the number's origin minus the split's
    mean. The binomial theorem turns a product of factors into a sum over monomials of the numbers.

    Column `column[i]` (or the CONSTANT) enters `term[i]`, `count[i]` times the product of `shifts[i]`.

    shifts: (entries, degree) numbers, padded with -1.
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
    n_numbers: int, products: Iterable[tuple[int, ...]], flags: Mapping[int, int], first_free: int
) -> Expansion:
    """Each number is the term of its own number. Products, and their monomials, count from `first_free`.

    flags: number -> the column of its missing flag, if it has one.
    """
    columns: dict[Monomial, int] = {}
    # An entry is [column, term, count, *shifts]. Where a number is missing, its flag takes the shift back.
    entries = [[flag, number, -1, number] for number, flag in flags.items()]
    for position, term in enumerate(products, first_free):
        powers = sorted(Counter(term).items())
        for kept in product(*(range(power + 1) for _, power in powers)):
            parts = [(number, power, k) for (number, power), k in zip(powers, kept, strict=True)]
            count = prod(comb(power, k) for _, power, k in parts)
            shifts = [number for number, power, k in parts for _ in range(power - k)]
            monomial = tuple((number, k) for number, _, k in parts if k or number in flags)
            match monomial:
                case ():
                    entries.append([CONSTANT, position, count, *shifts])
                case ((number, 0),):  # present = 1 - missing
                    entries.append([CONSTANT, position, count, *shifts])
                    entries.append([flags[number], position, -count, *shifts])
                case ((number, 1),):
                    entries.append([number, position, count, *shifts])
                case _:
                    column = columns.setdefault(monomial, first_free + len(columns))
                    entries.append([column, position, count, *shifts])
    width = max(map(len, entries), default=4)
    listed = np.array([entry + [-1] * (width - len(entry)) for entry in entries], np.int64).reshape(-1, width)
    table = np.vstack([_number_entries(n_numbers, width), listed])
    return Expansion(table[:, 0], table[:, 1], table[:, 2], table[:, 3:], tuple(columns))


def _number_entries(n_numbers: int, width: int) -> Ints:
    """Each number's own column and its shift. There can be very many, so they are made all at once."""
    number, ones = np.arange(n_numbers), np.ones(n_numbers, np.int64)
    entries = np.full((2 * n_numbers, width), -1)
    entries[:n_numbers, :3] = np.column_stack([number, number, ones])
    entries[n_numbers:, :4] = np.column_stack([CONSTANT * ones, number, ones, number])
    return entries
