"""Weighted means and spreads of blocks of rows: one pass sums them, and they pool without losing digits."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.learners.kernel import kernel

EPSILON = float(np.finfo(float).eps)

# Rows for each matrix product: enough for full speed, few enough to stay in the cache.
CHUNK_ROWS = 1024
CHUNKS_TOGETHER = 12
CENTRE_SAMPLE = 64


@dataclass(frozen=True)
class Moments:
    """Sums over each of several groups of rows, of the columns of X and then y.

    A mean is kept in two parts, `centre + shift`, so that a large offset costs the differences no digits.

    weight: (groups,).
    centre, shift: (groups, columns + 1).
    spread: (groups, columns + 1, columns + 1), the weighted sum of outer products about the mean; or, if
        `rooted`, a triangle R whose R'R is that sum. R costs more, but does not square the condition number.
    """

    weight: Floats
    centre: Floats
    shift: Floats
    spread: Floats
    rooted: bool = False

    @property
    def mean(self) -> Floats:
        return self.centre + self.shift

    def take(self, groups: slice) -> "Moments":
        return Moments(
            self.weight[groups], self.centre[groups], self.shift[groups], self.spread[groups], self.rooted
        )

    def pooled(self, counts: Floats) -> "Moments":
        """One new group for each row of `counts` (pools, groups), which says how often each group counts.

        Groups are only ever added: taking one from a total would leave its outliers' rounding behind.
        """
        shares = counts * self.weight
        weight = shares.sum(axis=1)
        centre = self.centre[shares.argmax(axis=1)]
        gaps = (self.centre - centre[:, None]) + self.shift
        shift = (shares[:, None] @ gaps)[:, 0] / np.where(weight > 0, weight, 1.0)[:, None]
        gaps -= shift[:, None]
        gaps *= np.sqrt(shares)[:, :, None]
        if self.rooted:
            spread = np.array([self._pooled_root(*pool) for pool in zip(counts, gaps, strict=True)])
        else:
            spread = (counts @ self.spread.reshape(len(self.weight), -1)).reshape(-1, *self.spread.shape[1:])
            spread += gaps.mT.copy() @ gaps
        return Moments(weight, centre, shift, spread, self.rooted)

    def _pooled_root(self, counts: Floats, gaps: Floats) -> Floats:
        groups, rows = np.nonzero(self.spread.any(axis=2) & (counts > 0)[:, None])
        return triangle(np.vstack([gaps, self.spread[groups, rows] * np.sqrt(counts[groups, None])]))

    def merged(self, other: "Moments") -> "Moments":
        """Group by group, the moments of both sets of rows."""
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1.0)
        centre = np.where((self.weight >= other.weight)[:, None], self.centre, other.centre)
        mine, theirs = ((part.centre - centre) + part.shift for part in (self, other))
        shift = (1 - share)[:, None] * mine + share[:, None] * theirs
        gaps = (theirs - mine) * np.sqrt(self.weight * share)[:, None]
        spread = np.empty_like(self.spread)
        for group, gap in enumerate(gaps):
            first, second = self.spread[group], other.spread[group]
            if self.rooted:
                spread[group] = triangle(np.vstack([gap, first, second]))
            else:
                spread[group] = first + second + np.outer(gap, gap)
        return Moments(weight, centre, shift, spread, self.rooted)

    def without_each(self, rows: Floats, weight: Floats) -> "Moments":
        """The one group less each of `rows` (rows, columns + 1) in turn. Check that no row dominates it."""
        rest = self.weight - weight
        gaps = (rows - self.centre) - self.shift
        shift = self.shift - gaps * (weight / rest)[:, None]
        gaps *= np.sqrt(weight * self.weight / rest)[:, None]
        spread = np.einsum("ri,rj->rij", gaps, gaps)
        np.subtract(self.spread, spread, out=spread)
        centre = np.broadcast_to(self.centre, shift.shape)
        return replace(self, weight=rest, centre=centre, shift=shift, spread=spread)


def triangle(rows: Floats) -> Floats:
    """(columns, columns) the R of a QR factorisation, padded with zero rows."""
    root = np.zeros((rows.shape[1], rows.shape[1]))
    root[: len(rows)] = np.linalg.qr(rows, mode="r")
    return root


def squared_norms(spread: Floats, rooted: bool) -> Floats:
    """(groups, columns) each column's sum of squares about its mean."""
    return np.asarray(np.einsum("gij,gij->gj", spread, spread) if rooted else spread.diagonal(0, 1, 2))


def block_moments(
    X: Array, y: Floats, weight: Floats | None, block: Ints, n_blocks: int, rooted: bool, jobs: int = 1
) -> Moments:
    """Moments of `[X, y]` for blocks 0 .. n_blocks - 1; a block without rows has weight zero."""
    width = X.shape[1] + 2
    X, y, weight = kernel_inputs(X, y, weight)
    block, centre = np.ascontiguousarray(block, np.intp), np.zeros((n_blocks, width - 1))
    edges, order = np.append(0, np.bincount(block, minlength=n_blocks).cumsum()), np.empty_like(block)
    _survey(X, y, weight, _frozen(block), edges.copy(), np.zeros(n_blocks), centre, order)
    sums = np.zeros((n_blocks, width, width))
    by_column = abs(X.strides[0]) < abs(X.strides[1])
    # Column-major rows are gathered for several blocks at once, since their rows share cache lines.
    most_rows, together = (CHUNK_ROWS // 2, CHUNKS_TOGETHER) if by_column else (CHUNK_ROWS, 1)
    pieces = _pieces(edges.tolist(), max(most_rows, 2 * width))
    jobs = min(jobs, n_blocks) if len(pieces) > n_blocks or width > 100 else 1
    together = max(1, together // jobs)
    longest = int((pieces[:, 2] - pieces[:, 1]).max(initial=0))

    @np.errstate(all="ignore")  # the caller reports sums that are not finite
    def add_up(job: int) -> None:
        mine = pieces[pieces[:, 0] % jobs == job]
        buffers = np.empty((min(together, len(mine)), longest * width))
        for first in range(0, len(mine), together):
            some = mine[first : first + together]
            _gather(X, y, weight, order, some, centre, by_column, buffers)
            for buffer, (number, start, stop) in zip(buffers, some.tolist(), strict=False):
                chunk = buffer[: (stop - start) * width].reshape(-1, width, order="F" if by_column else "C")
                if rooted:
                    sums[number] = triangle(np.vstack([sums[number], chunk]) if sums[number, 0, 0] else chunk)
                else:
                    sums[number] += chunk.T @ chunk

    map_threads(add_up, range(jobs), jobs)
    total, shift, spread = _about_the_mean(sums, rooted)
    return Moments(total, centre, shift, spread, rooted)


def _pieces(edges: list[int], most_rows: int) -> Ints:
    """(chunks, 3) block, start and stop among the sorted rows. Blocks take turns, to move through X once."""
    pieces = []
    for number, (start, stop) in enumerate(pairwise(edges)):
        count, size = -((start - stop) // most_rows), stop - start
        for turn in range(count):
            pieces.append(
                (turn / count, number, start + size * turn // count, start + size * (turn + 1) // count)
            )
    return np.array([piece[1:] for piece in sorted(pieces)], np.intp).reshape(-1, 3)


def kernel_inputs(X: Array, y: Floats, weight: Floats | None) -> tuple[Array, Floats, Floats]:
    """Read-only views, so that a kernel compiles once for writable and read-only input alike."""
    weight = np.ones(len(y)) if weight is None else np.ascontiguousarray(weight, float)
    return _frozen(X), _frozen(np.ascontiguousarray(y, float)), _frozen(weight)


def _frozen(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def _survey(
    X: Array, y: Floats, weight: Floats, block: Ints, free: Ints, taken: Floats, centre: Floats, order: Ints
) -> None:
    """Fill in each block's rough centre, and the rows sorted by block. free: where each block starts.

    The centre is a running mean of the first rows and of any heavy one. It is exact for a constant column.
    """
    n_columns = X.shape[1]
    for row in range(len(y)):
        number = block[row]
        order[free[number]] = row
        free[number] += 1
        if weight[row] * CENTRE_SAMPLE > taken[number]:
            taken[number] += weight[row]
            share = weight[row] / taken[number]
            for column in range(n_columns):
                centre[number, column] += share * (X[row, column] - centre[number, column])
            centre[number, n_columns] += share * (y[row] - centre[number, n_columns])


@kernel
def _gather(
    X: Array,
    y: Floats,
    weight: Floats,
    order: Ints,
    pieces: Ints,
    centres: Floats,
    by_column: bool,
    out: Floats,
) -> None:
    """Write `sqrt(weight) * [1, X - centre, y - centre]` for each piece, in the same memory order as X."""
    n_columns = X.shape[1]
    for piece in range(len(pieces)):
        centre, rows = centres[pieces[piece, 0]], order[pieces[piece, 1] : pieces[piece, 2]]
        row_step, column_step = (1, len(rows)) if by_column else (n_columns + 2, 1)
        for i in range(len(rows)):
            row, line = rows[i], out[piece, i * row_step :]
            line[0] = root = np.sqrt(weight[row])
            line[(n_columns + 1) * column_step] = root * (y[row] - centre[n_columns])
            for column in range(0 if by_column else n_columns):
                line[column + 1] = root * (X[row, column] - centre[column])
    for column in range(n_columns if by_column else 0):
        for piece in range(len(pieces)):
            middle, rows = centres[pieces[piece, 0], column], order[pieces[piece, 1] : pieces[piece, 2]]
            line = out[piece, (column + 1) * len(rows) :]
            for i in range(len(rows)):
                line[i] = out[piece, i] * (X[np.uintp(rows[i]), column] - middle)


@np.errstate(all="ignore")
def _about_the_mean(sums: Floats, rooted: bool) -> tuple[Floats, Floats, Floats]:
    """Split sums about the centre into weight, shift and spread."""
    corner, edge = sums[:, 0, :1], sums[:, 0, 1:]
    shift = edge / np.where(corner == 0, np.inf, corner)
    if rooted:
        return corner[:, 0] ** 2, shift, sums[:, 1:, 1:].copy()
    excess = edge[:, :, None] * shift[:, None]
    return corner[:, 0].copy(), shift, np.subtract(sums[:, 1:, 1:], excess, out=excess)
