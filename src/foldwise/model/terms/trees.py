"""A sum of decision trees.

Rows are not walked down each tree. For every variable, a table gives the leaves of each tree that its value
still allows, as bits. A row's leaf is the one bit that all its variables leave (Lucchese and others, 2015).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints, weight_sums
from foldwise.data.variables import Inputs, Place, Values, Variable
from foldwise.model.terms.sql import Expression, Sql
from foldwise.model.terms.term import Rescorer, Term

MOST_LEAVES = 32
# Rows are taken in pieces of about this many rows x trees, which stay in the processor's cache.
PIECE_CELLS, FEWEST_PIECE_ROWS = 2**17, 128
# Where the average variable is asked about by under this share of the trees, its table leaves out the others.
FEW_TREES = 0.15


@dataclass(frozen=True)
class Tree:
    """Its leaves from left to right, with a split between each two.

    leaves, rows: each leaf's value and its training rows.
    turns: the order of the splits. A run of leaves is parted by the one whose turn is the earliest.
    lefts: a number goes left if it is at most this. A category goes left if its code is among these.
    """

    output: int
    leaves: tuple[float, ...]
    rows: tuple[int, ...]
    turns: tuple[int, ...]
    variables: tuple[int, ...]
    lefts: tuple[float | tuple[int, ...], ...]
    gaps_go_left: tuple[bool, ...]

    def __post_init__(self) -> None:
        count, questions = len(self.leaves) - 1, (self.variables, self.lefts, self.gaps_go_left)
        if not 0 < count == len(self.rows) - 1 < MOST_LEAVES or min(self.rows) < 1 or max(self.rows) >= 2**63:
            raise ValueError("a tree needs a few leaves, each with rows")
        if sorted(self.turns) != list(range(count)) or set(map(len, questions)) != {count}:
            raise ValueError("a tree needs a split between each two leaves, each with a turn of its own")
        if min(self.variables) < 0 or () in self.lefts:
            raise ValueError("a split between each two leaves needs a variable, and values that go left")


class _Splits(NamedTuple):
    """Those of many trees, as arrays.

    The leaves from `first` up to `middle` lie on the left, and those from there up to `end` on the right.
    """

    tree: Ints
    left: Array
    gap_goes_left: Bools
    first: Ints
    middle: Ints
    end: Ints

    def sides(self, bits: np.dtype[Any]) -> tuple[Array, Array]:
        """The leaves that remain to a row that goes left, and to one that goes right."""
        first, middle, end = (1 << each.astype(np.int64) for each in (self.first, self.middle, self.end))
        return (~(end - middle)).astype(bits), (~(middle - first)).astype(bits)


class _Table(NamedTuple):
    """allows: from a variable's values to the (rows, these trees) leaves that they allow."""

    trees: Ints | slice
    allows: Callable[[Array], Array]


class _Reached(NamedTuple):
    """allowed, nearly: (rows, trees) the leaf that no variable rules out, and those that at most one does.
    means: (trees,) over the rows.
    """

    allowed: Array
    nearly: Array
    means: Floats


@dataclass(frozen=True)
class Trees(Term):
    """It has a column for each output: the sum of that output's trees, each less its training mean."""

    kind = "trees"
    is_readable = False

    trees: tuple[Tree, ...]
    outputs: int

    def __post_init__(self) -> None:
        if not self.trees or not all(0 <= tree.output < self.outputs for tree in self.trees):
            raise ValueError("each tree needs an output")

    def __hash__(self) -> int:
        return hash((self.trees[0], len(self.trees)))  # Hashing every split would be slow.

    @property
    def width(self) -> int:
        return self.outputs

    def variables(self, inputs: Inputs) -> tuple[Variable, ...]:
        return tuple(inputs.at(place) for place in self._tables)

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        self.variables(inputs)
        return tuple(f"trees {output + 1}" for output in range(self.outputs))

    def shifts(self) -> Floats:
        return np.bincount(self._outputs, self._means, self.outputs).astype(float)

    def matrix(self, values: Values) -> Floats:
        sums, (order, outputs, starts) = np.zeros((len(values), self.outputs)), self._by_output
        for rows, leaves in self._leaves(values):
            by_tree = self._values.take(leaves.take(order, axis=1) if self.outputs > 1 else leaves)
            # Each row's trees lie side by side, so its sum rounds alike however many rows there are.
            sums[rows, outputs] = np.add.reduceat(by_tree, starts, axis=1)
        return sums

    def score(self, values: Values, coef: Floats) -> Floats:
        return np.asarray((self.matrix(values)[:, :, None] * coef).sum(axis=1))

    def shares(self, values: Values, coef: Floats, inputs: Inputs) -> Iterator[tuple[str, Floats]]:
        """On the way to a row's leaf, each split's column gets the change in the mean (Saabas, 2014)."""
        from scipy.sparse import csr_array

        shares = np.empty((len(values), self._steps.shape[1]))
        for rows, leaves in self._leaves(values):
            starts = np.arange(0, leaves.size + 1, len(self.trees))
            reached = csr_array(
                (np.ones(leaves.size), leaves.ravel(), starts), (len(leaves), self._values.size)
            )
            shares[rows] = (reached @ self._steps).toarray()
        for variable, own in zip(self.variables(inputs), np.hsplit(shares, len(self._tables)), strict=True):
            yield variable.column, (own[:, :, None] * coef).sum(axis=1)

    def dependence(self, values: Values, coef: Floats, place: Place, points: Array) -> Floats:
        """A leaf's chance under the other variables is worked out once, and serves every point."""
        table, others = self._tables[place], self._allowed_by_others(values, place)
        chances = self._bits(others).sum(axis=0, dtype=np.min_scalar_type(len(values))) / len(values)
        weighted, means = chances * self._values[table.trees], values.on(self._reached).means
        moves = np.einsum("ptl,tl->pt", self._bits(table.allows(points)), weighted) - means[table.trees]
        return np.asarray(means @ coef[self._outputs] + moves @ coef[self._outputs[table.trees]])

    def rescorer(self, values: Values, coef: Floats, score: Floats) -> Rescorer:
        def rescore(changed: Values, places: Sequence[Place]) -> Floats:
            place, *more = [each for each in places if each in self._tables]
            if more:
                return self.score(changed, coef)
            own = self._tables[place].trees
            was = values.on(self._reached).allowed[:, own]
            now = self._allowed_by_others(values, place) & self._allowed_by(changed, place)
            rows, trees = np.divmod(moved := np.flatnonzero(now != was), was.shape[1])
            trees = np.arange(len(self.trees))[own][trees]
            old, new = (self._values[trees, np.bitwise_count(each.take(moved) - 1)] for each in (was, now))
            moves = weight_sums(
                rows * self.outputs + self._outputs[trees], new - old, len(values) * self.outputs
            )
            return np.asarray(score + moves.reshape(-1, self.outputs) @ coef)

        return rescore

    def sql(self, sql: Sql, coef: Floats) -> Expression:
        weighted = zip(self.trees, self._values, coef[self._outputs].tolist(), strict=True)
        return sql.total(
            [
                _branch(sql, tree, (weight * leaves).tolist(), 0, len(tree.leaves))
                for tree, leaves, weight in weighted
                if weight
            ]
        )

    def _leaves(self, values: Values) -> Iterator[tuple[slice, Ints]]:
        """Pieces of the rows, with each row's leaf in each tree as a place in the flattened `_values`."""
        step = max(PIECE_CELLS // len(self.trees), FEWEST_PIECE_ROWS)
        starts = np.arange(0, self._values.size, self._n_leaves)
        for rows in (slice(at, at + step) for at in range(0, len(values), step)):
            yield rows, starts + np.bitwise_count(self._allowed(values.take(rows)) - 1)

    def _allowed(self, values: Values) -> Array:
        """(rows, trees) the leaf that all the variables allow."""
        allowed = self._all_allowed(len(values))
        for place, table in self._tables.items():
            allowed[:, table.trees] &= self._allowed_by(values, place)
        return np.ascontiguousarray(allowed)

    def _all_allowed(self, n_rows: int) -> Array:
        """Where tables touch a few trees, each tree's rows lie together."""
        return np.full((n_rows, len(self.trees)), self._every_leaf, order="F" if self._is_sparse else "C")

    def _reached(self, values: Values) -> _Reached:
        allowed, nearly = self._all_allowed(len(values)), self._all_allowed(len(values))
        for place, table in self._tables.items():
            own = self._allowed_by(values, place)
            nearly[:, table.trees] &= allowed[:, table.trees] | own
            allowed[:, table.trees] &= own
        reached = self._values[np.arange(len(self.trees)), np.bitwise_count(allowed - 1)]
        return _Reached(allowed, nearly, reached.mean(axis=0))

    def _allowed_by(self, values: Values, place: Place) -> Array:
        is_category, at = place
        return self._tables[place].allows((values.codes if is_category else values.numbers)[:, at])

    def _allowed_by_others(self, values: Values, place: Place) -> Array:
        """A leaf that one variable alone rules out comes back without it, so the rest are read only once."""
        reached, own = values.on(self._reached), self._tables[place].trees
        return reached.allowed[:, own] | reached.nearly[:, own] & ~self._allowed_by(values, place)

    def _bits(self, allowed: Array) -> Array:
        """(..., leaves) ones and zeros."""
        octets = allowed.astype(allowed.dtype.newbyteorder("<"), copy=False).view(np.uint8)
        return np.unpackbits(octets, bitorder="little").reshape(*allowed.shape, -1)[..., : self._n_leaves]

    @cached_property
    def _n_leaves(self) -> int:
        return max(len(tree.leaves) for tree in self.trees)

    @cached_property
    def _every_leaf(self) -> Array:
        return np.array(
            [2 ** len(tree.leaves) - 1 for tree in self.trees], np.min_scalar_type(2**self._n_leaves - 1)
        )

    @cached_property
    def _outputs(self) -> Ints:
        return np.array([tree.output for tree in self.trees])

    @cached_property
    def _by_output(self) -> tuple[Ints, Ints, Ints]:
        """The trees in order of their output; the outputs that have trees; and where each one's begin."""
        order = np.argsort(self._outputs, kind="stable")
        outputs, starts = np.unique(self._outputs[order], return_index=True)
        return order, outputs, starts

    def _joined(self, field: str, dtype: type) -> Array:
        return np.fromiter(chain.from_iterable(getattr(tree, field) for tree in self.trees), dtype)

    def _by_leaf(self, field: str) -> Floats:
        """(trees, leaves) with zeros after a tree's last leaf."""
        padded = np.zeros(self._is_leaf.shape)
        padded[self._is_leaf] = self._joined(field, float)
        return padded

    @cached_property
    def _is_leaf(self) -> Bools:
        return np.arange(self._n_leaves) < np.array([[len(tree.leaves)] for tree in self.trees])

    @cached_property
    def _uncentred(self) -> Floats:
        return self._by_leaf("leaves")

    @cached_property
    def _means(self) -> Floats:
        return np.asarray(np.average(self._uncentred, axis=1, weights=self._by_leaf("rows")))

    @cached_property
    def _values(self) -> Floats:
        """(trees, leaves)"""
        return np.asarray(self._uncentred - self._means[:, None])

    @cached_property
    def _splits(self) -> dict[Place, _Splits]:
        """Each variable's. A split parts the leaves between the nearest earlier splits on its two sides."""
        tree, before = np.nonzero(self._is_leaf[:, 1:])
        middle, edges = before + 1, np.arange(self._n_leaves + 1)
        turns = np.full((len(self.trees), len(edges)), -1, np.int8)
        turns[tree, middle] = self._joined("turns", int)
        is_earlier, is_later = turns[tree] < turns[tree, middle, None], edges > middle[:, None]
        first = self._n_leaves - (is_earlier & ~is_later)[:, ::-1].argmax(axis=1)
        end = (is_earlier & is_later).argmax(axis=1)
        left = self._joined("lefts", object)
        columns: tuple[Array, ...] = tree, left, self._joined("gaps_go_left", bool), first, middle, end
        variable, has_codes = self._joined("variables", int), np.array([type(each) is tuple for each in left])
        splits = {}
        for is_category in (False, True):
            for at in np.unique(variable[has_codes == is_category]).tolist():
                own = np.flatnonzero((has_codes == is_category) & (variable == at))
                splits[is_category, at] = _Splits(*(column[own] for column in columns))
        return splits

    @cached_property
    def _is_sparse(self) -> bool:
        n_splits = sum(len(splits.tree) for splits in self._splits.values())
        return n_splits < FEW_TREES * len(self.trees) * len(self._splits)

    @cached_property
    def _tables(self) -> dict[Place, _Table]:
        tables = {}
        for place, splits in self._splits.items():
            trees: Ints | slice = slice(None)
            if self._is_sparse:
                trees, numbers = np.unique(splits.tree, return_inverse=True)
                splits = splits._replace(tree=numbers)
            table = _level_table if place[0] else _number_table
            tables[place] = _Table(trees, table(splits, self._every_leaf[trees]))
        return tables

    @cached_property
    def _steps(self) -> Any:
        """Sparse (trees x leaves, variables x outputs): what each variable adds on the way to each leaf."""
        from scipy.sparse import coo_array

        rows, leaf = self._by_leaf("rows"), np.arange(self._n_leaves)
        steps, leaves, columns = [], [], []
        for column, splits in enumerate(self._splits.values()):
            trees, _, _, first, middle, end = splits
            left = (first[:, None] <= leaf) & (leaf < middle[:, None])
            right = (middle[:, None] <= leaf) & (leaf < end[:, None])
            on_left, on_right, above = (
                np.average(self._values[trees], axis=1, weights=side * rows[trees], keepdims=True)
                for side in (left, right, left | right)
            )
            split, below = np.nonzero(left | right)
            steps.append((np.where(left, on_left, on_right) - above)[split, below])
            leaves.append(trees[split] * self._n_leaves + below)
            columns.append(column * self.outputs + self._outputs[trees[split]])
        places = np.concatenate(leaves), np.concatenate(columns)
        return coo_array(
            (np.concatenate(steps), places), (rows.size, len(self._splits) * self.outputs)
        ).tocsr()


def _number_table(splits: _Splits, every_leaf: Array) -> Callable[[Array], Array]:
    """A row for each stretch between thresholds, and a last one for a gap."""
    trees, (if_left, if_right) = splits.tree, splits.sides(every_leaf.dtype)
    thresholds, rank = np.unique(splits.left.astype(float), return_inverse=True)
    below, above = np.tile(every_leaf, (2, len(thresholds) + 1, 1))
    np.bitwise_and.at(below, (rank, trees), if_left)
    np.bitwise_and.at(above, (rank + 1, trees), if_right)
    stretches = np.bitwise_and.accumulate(below[::-1])[::-1] & np.bitwise_and.accumulate(above)
    gap = every_leaf.copy()
    np.bitwise_and.at(gap, trees, np.where(splits.gap_goes_left, if_left, if_right))
    return partial(_by_number, thresholds, np.vstack([stretches, gap]))


def _by_number(thresholds: Floats, table: Array, numbers: Floats) -> Array:
    return table.take(np.where(np.isnan(numbers), -1, thresholds.searchsorted(numbers)), axis=0)


def _level_table(splits: _Splits, every_leaf: Array) -> Callable[[Array], Array]:
    """A row for each code that some split names, and a last one for all others."""
    trees, (if_left, if_right) = splits.tree, splits.sides(every_leaf.dtype)
    codes, row = np.unique(np.fromiter(chain.from_iterable(splits.left), int), return_inverse=True)
    goes_left = np.zeros((len(trees), len(codes) + 1), bool)
    goes_left[np.repeat(np.arange(len(trees)), list(map(len, splits.left))), row] = True
    table = np.tile(every_leaf[:, None], len(codes) + 1)
    np.bitwise_and.at(table, trees, np.where(goes_left, if_left[:, None], if_right[:, None]))
    return partial(_by_level, codes, np.ascontiguousarray(table.T))


def _by_level(named: Ints, table: Array, codes: Ints) -> Array:
    at = np.minimum(named.searchsorted(codes), len(named) - 1)
    return table.take(np.where(named[at] == codes, at, -1), axis=0)


def _branch(sql: Sql, tree: Tree, leaves: Sequence[float], first: int, end: int) -> Expression:
    if end - first == 1:
        return leaves[first]
    at = min(range(first, end - 1), key=tree.turns.__getitem__)
    left, right = _branch(sql, tree, leaves, first, at + 1), _branch(sql, tree, leaves, at + 1, end)
    if isinstance(goes_left := tree.lefts[at], tuple):
        return sql.if_among(tree.variables[at], goes_left, left, right)
    return sql.if_at_most(tree.variables[at], goes_left, tree.gaps_go_left[at], left, right)
