"""Training sets' least-squares problems, rescaled so that units play no part in solving them.

Unpenalised (forced) terms are taken out, as centring takes out the intercept. The other terms and y become
their residuals on them (the Frisch-Waugh-Lovell theorem), so the solvers need know nothing of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.learners.linear.problem import Path
from foldwise.learners.linear.squared.moments import EPSILON, Moments, squared_norms, triangle

# The largest condition number that moments may carry: it leaves about ten digits.
CONDITION_LIMIT = 4e6
# The rounding in a stored value, relative to that value.
STORAGE_NOISE = 4 * EPSILON
# A term whose columns cancel to this share of their spread is constant, as far as moments can tell.
CANCELLED = 2e-7


@dataclass(frozen=True)
class ForcedFit:
    """For each set, the regressions of every term and y on the forced terms.

    coef: (sets, forced, terms + 1).
    residual: (sets, terms + 1, terms + 1) the residuals' inner products, or a root of them.
    rank: (sets,) of the forced terms.
    trusted: (sets,) False where only rooted moments can tell that rank.
    """

    terms: Ints
    coef: Floats
    residual: Floats
    rank: Floats
    trusted: Bools

    @classmethod
    def of(cls, terms: Ints, spread: Floats, rooted: bool, inverse_norm: Floats, noise: Floats) -> Self:
        """inverse_norm: (sets, forced). noise: (sets, 1) the least singular value that counts."""
        scaled = spread[:, :, terms] * inverse_norm[:, None]
        if rooted:
            basis, values, turn = np.linalg.svd(scaled, full_matrices=False)
            directions = turn.mT
        else:
            squares, directions = np.linalg.eigh(scaled[:, terms] * inverse_norm[:, :, None])
            values = np.sqrt(np.maximum(squares, 0.0))
        kept = values > noise
        whiten = directions / np.where(kept, values, np.inf)[:, None]
        along = (basis * kept[:, None]).mT @ spread if rooted else (scaled @ whiten).mT
        residual = spread - (basis if rooted else along.mT) @ along
        residual[:, :, terms] = 0.0
        rank = kept.sum(axis=1)
        trusted = rooted | (rank == np.count_nonzero(inverse_norm, axis=1))
        return cls(terms, inverse_norm[:, :, None] * (whiten @ along), residual, rank, trusted)

    def carried(self, sizes: Floats) -> Floats:
        """(sets, terms + 1) the sizes that rounding is relative to, with the forced terms' share added."""
        return np.asarray(sizes + (sizes[:, None, self.terms] @ np.abs(self.coef))[:, 0])

    def fill_in(self, coef: Floats) -> None:
        """Give (sets, strengths, terms) coefficients the forced terms' values, which the others settle."""
        coef[:, :, self.terms] = self.coef[:, None, :, -1] - coef @ self.coef[:, :, :-1].mT


@dataclass(frozen=True)
class TermMoments:
    """The moments of each training set's terms and then y.

    weight: (sets,).
    mean: (sets, terms + 1).
    spread: (sets, terms + 1, terms + 1), as in `Moments`.
    reach, offset: (sets, terms + 1) the summed spreads, and summed means, of the columns that make up each
        term, as norms. Rounding errors are relative to these.
    """

    weight: Floats
    mean: Floats
    spread: Floats
    reach: Floats
    offset: Floats
    rooted: bool

    @classmethod
    def of(cls, moments: Moments, maps: Sequence[Matrix] | None) -> Self:
        """`maps` holds a (columns, terms) matrix for each set; None keeps the columns."""
        mean, spread, rooted = moments.mean, moments.spread, moments.rooted
        reach = np.sqrt(np.maximum(squared_norms(spread, rooted), 0.0))
        offset = np.abs(mean) * np.sqrt(moments.weight)[:, None]
        if maps is None:
            return cls(moments.weight, mean, spread, reach, offset, rooted)
        size = maps[0].shape[1] + 1
        means, reaches, offsets = np.empty((3, len(maps), size))
        spreads = np.empty((len(maps), size, size))
        for i, term_map in enumerate(maps):
            into = term_map.T
            half = _mapped(into, spread[i].T if rooted else spread[i])
            spreads[i] = triangle(half.T) if rooted else _mapped(into, half.T)
            means[i] = _mapped(into, mean[i])
            reaches[i], offsets[i] = _mapped(abs(into), np.array([reach[i], offset[i]]).T).T
        return cls(moments.weight, means, spreads, reaches, offsets, rooted)

    def varying_norms(self) -> Floats:
        """(sets, terms + 1) norms about the mean; zero where that is nothing but rounding."""
        norm = np.sqrt(np.maximum(squared_norms(self.spread, self.rooted), 0.0))
        return np.asarray(norm * (norm > CANCELLED * self.reach + STORAGE_NOISE * self.offset))

    def about_zero(self) -> Self:
        """The sums that a fit without an intercept uses."""
        level = self.mean * np.sqrt(self.weight)[:, None]
        if self.rooted:
            spread = np.array([triangle(np.vstack(pair)) for pair in zip(level, self.spread, strict=True)])
        else:
            spread = self.spread + level[:, :, None] * level[:, None]
        return replace(self, mean=np.zeros_like(level), spread=spread)

    def noise(self) -> Floats:
        """(sets, terms + 1) how far rounding may have moved each column of a root."""
        arithmetic = 100 * EPSILON * np.sqrt(self.spread.shape[1])
        return np.asarray(arithmetic * self.reach + STORAGE_NOISE * self.offset)

    def without(self, forced: Ints, norm: Floats) -> tuple[Self, ForcedFit]:
        """The moments of the residuals on the forced terms. norm: (sets, terms + 1)."""
        terms, inverse = replace(self, reach=np.maximum(self.reach, norm)), inverse_or_zero(norm[:, forced])
        noise = terms.noise() if self.rooted else terms.reach / np.sqrt(CONDITION_LIMIT)
        least = (noise[:, forced] * inverse).max(axis=1, keepdims=True)
        fit = ForcedFit.of(forced, self.spread, self.rooted, inverse, least)
        reach, offset = fit.carried(terms.reach), fit.carried(self.offset)
        return replace(self, spread=fit.residual, reach=reach, offset=offset), fit


def inverse_or_zero(norm: Floats) -> Floats:
    return 1.0 / np.where(norm > 0, norm, np.inf)


def _mapped(into: Matrix, values: Floats) -> Floats:
    """Turn a first axis of columns and y into one of terms and y."""
    return np.concatenate([into @ values[:-1], values[-1:]])


@dataclass(frozen=True)
class Equations:
    """For each set, the problem in which every term and y have norm 1; a term with no norm is all zeros.

    With u the solution, the coefficients are `u * to_coef`, and the penalty acts on `u * to_penalised`.
    Forced terms are all zeros too: the other terms and y are the residuals on them.

    gram: (sets, terms + 1, terms + 1) inner products of the terms and y.
    root: the same shape, matrices R with R'R = gram, if the moments were rooted.
    weight, total: (sets,) the sum of the weights, and y's sum of squares (1 if y has none).
    mean: (sets, terms + 1) what was subtracted; zeros without an intercept.
    inverse_norm: (sets, terms + 1).
    to_coef, to_penalised: (sets, terms).
    reach, noise: (sets, terms + 1) as in `TermMoments`, over the norm.
    """

    gram: Floats
    root: Floats | None
    weight: Floats
    total: Floats
    mean: Floats
    inverse_norm: Floats
    to_coef: Floats
    to_penalised: Floats
    reach: Floats
    noise: Floats
    forced: ForcedFit | None

    @classmethod
    def of(
        cls, terms: TermMoments, standardize: bool, fit_intercept: bool, is_forced: Bools | None = None
    ) -> Self:
        norm, forced = terms.varying_norms(), None
        scale = np.where(norm > 0, norm / np.sqrt(terms.weight)[:, None], 1.0)[:, :-1] if standardize else 1.0
        if not fit_intercept:
            terms = terms.about_zero()
            norm = np.sqrt(np.maximum(squared_norms(terms.spread, terms.rooted), 0.0))
        if is_forced is not None and is_forced.any():
            terms, forced = terms.without(np.flatnonzero(is_forced), norm)
            norm = terms.varying_norms()
        inverse = inverse_or_zero(norm)
        scaled = terms.spread * inverse[:, None]
        if terms.rooted:
            gram, root = scaled.mT @ scaled, scaled
        else:
            gram, root = np.multiply(scaled, inverse[:, :, None], out=scaled), None
        y_norm = np.where(norm[:, -1:] > 0, norm[:, -1:], 1.0)
        to_coef = inverse[:, :-1] * y_norm
        return cls(
            gram,
            root,
            terms.weight,
            y_norm[:, 0] ** 2,
            terms.mean,
            inverse,
            to_coef,
            to_coef * scale,
            terms.reach * inverse,
            terms.noise() * inverse,
            forced,
        )

    def trusted(self) -> Bools:
        """(sets,) False where so many digits have cancelled that rooted moments are needed."""
        has_digits = (self.reach.max(axis=1) ** 2 < CONDITION_LIMIT) | (self.root is not None)
        return np.asarray(has_digits if self.forced is None else has_digits & self.forced.trusted)

    def in_units(self, solution: Floats) -> tuple[Floats, Floats]:
        """Coefficients (sets, strengths, terms), which overwrite the solution, and their intercepts."""
        solution *= self.to_coef[:, None]
        if self.forced is not None:
            self.forced.fill_in(solution)
        return solution, self.mean[:, -1:] - (solution @ self.mean[:, :-1, None])[:, :, 0]


def scaled_multiples(equations: Equations, path: Path, strengths: Floats) -> Floats:
    """(sets, strengths) the multiples of the penalty that stand beside half the scaled RSS."""
    weight = equations.weight[:, None]
    return np.asarray(path.strength.multiple(strengths, weight) * (weight / equations.total[:, None]))
