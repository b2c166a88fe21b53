"""Weighted means and spreads of groups of rows, and how groups pool without losing digits."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats

EPSILON = float(np.finfo(float).eps)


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
