"""One soft-margin problem: its certificate, the last touches to a solution, and each row's influence."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse

from foldwise.core.arrays import Floats, Ints, Matrix
from foldwise.learners.svm.interior import newton_factor, pieces, row_gaps, stationarity_gap
from foldwise.learners.svm.scaled_rows import ScaledRows

# The duality gap, as a share of the objective, that the solvers aim for and that counts as converged.
AIM, CERTIFIED = 1e-10, 1e-7
# Sparse rows on the margin are made dense, to be solved for exactly, up to this many cells.
MOST_MARGIN_CELLS = 4_000_000

NARROWEST_BAND = 1e-4


def squares_of(terms: Matrix) -> Matrix:
    return terms.squares() if isinstance(terms, ScaledRows) else terms.power(2)


def reach(terms: Matrix) -> Floats:
    """(rows,) roughly how far a row's margin moves with the coefficients: outlying rows move most."""
    if isinstance(terms, np.ndarray):
        squares = np.einsum("tr,tr->r", terms, terms)
    else:
        squares = np.ones(terms.shape[0]) @ squares_of(terms)
    return np.asarray(np.sqrt(squares + (0.1 * squares.mean() or 1.0)))


@dataclass(frozen=True)
class MarginFit:
    """coef: (terms,). margin: (rows,) sign x score. dual: (rows,) from 0 to the row's cost."""

    coef: Floats
    intercept: float
    margin: Floats
    dual: Floats
    converged: bool


@dataclass(frozen=True)
class SoftMargin:
    """Minimise |w|^2/2 + sum(cost * max(0, 1 - sign * (w @ terms + b))).

    terms: (terms, rows), `ScaledRows` or CSC. sign: (rows,) 1 or -1, both present. cost: (rows,) above 0.
    """

    terms: Matrix
    sign: Floats
    cost: Floats
    has_intercept: bool
    reach: Floats

    @classmethod
    def of(cls, terms: Matrix, sign: Floats, cost: Floats, has_intercept: bool) -> Self:
        return cls(terms, sign, cost, has_intercept, reach(terms))

    def times(self, strength: float) -> Self:
        return replace(self, cost=strength * self.cost)

    def margins(self, coef: Floats, intercept: float) -> Floats:
        return np.asarray(self.sign * (coef @ self.terms + intercept))

    def signed_rows(self, rows: Ints) -> Matrix:
        """(terms and any intercept, rows): the coefficients times this are the rows' margins."""
        n_terms, sign = self.terms.shape[0], self.sign[rows]
        if scipy.sparse.issparse(self.terms):
            ones = scipy.sparse.csr_array(np.ones((int(self.has_intercept), len(rows))))
            return scipy.sparse.csr_array(scipy.sparse.vstack([self.terms[:, rows], ones]) * sign)
        block = np.ones((n_terms + self.has_intercept, len(rows)))
        for piece in pieces(len(rows)):
            block[:n_terms, piece] = self.terms[:, rows[piece]].toarray()
        block *= sign
        return block

    def objective(self, coef: Floats, margin: Floats) -> float:
        return float(coef @ coef / 2 + self.cost @ np.maximum(1 - margin, 0.0))

    def gap(self, solution: MarginFit) -> float:
        """An upper bound on the objective's excess over the optimum, as a share of the objective."""
        theta, signed = solution.coef, self.sign * solution.dual
        residual = theta - self.terms @ signed
        if self.has_intercept:
            theta, residual = np.append(theta, solution.intercept), np.append(residual, signed.sum())
        gap = row_gaps(solution.margin, solution.dual, self.cost)
        gap += stationarity_gap(residual, theta, len(solution.coef))
        return gap / max(self.objective(solution.coef, solution.margin), np.finfo(float).tiny)

    def on_margin(self, solution: MarginFit) -> Ints:
        """The rows whose duals are further from both bounds than their margins are from 1."""
        dual = solution.dual
        freedom = np.minimum(dual / dual.max(), 1 - dual / self.cost)
        return np.flatnonzero(freedom > np.abs(solution.margin - 1))

    def with_middle_intercept(self, solution: MarginFit) -> MarginFit:
        """Where a whole range of intercepts is optimal, take its middle."""
        if not self.has_intercept or (np.abs(solution.dual / self.cost - 0.5) < 0.49).any():
            return solution  # a row that is surely on the margin pins the intercept
        # The slope in the intercept starts at minus the positives' cost, and each kink adds its row's cost.
        kinks = self.sign * (1 - solution.margin)
        order = np.argsort(kinks)
        slope = np.cumsum(self.cost[order]) - self.cost[self.sign > 0].sum()
        flat = 1e-11 * self.cost.sum()
        ends = np.minimum(np.searchsorted(slope, [-flat, flat]), len(order) - 1)
        shift = float(kinks[order[ends]].mean())
        return replace(
            solution, intercept=solution.intercept + shift, margin=solution.margin + self.sign * shift
        )

    def sharpened(self, solution: MarginFit) -> tuple[MarginFit, int]:
        """Put the rows near the margin exactly on it, if that is no worse; and give those rows' rank.

        The rank, less the intercept, is the fit's degrees of freedom.
        """
        on = self.on_margin(solution)
        n_terms = len(solution.coef)
        if scipy.sparse.issparse(self.terms) and len(on) * n_terms > MOST_MARGIN_CELLS:
            return solution, max(min(len(on) - self.has_intercept, n_terms), 0)
        at_bound = self.sign * self.cost * (solution.dual > self.cost / 2)
        at_bound[on] = 0.0
        coef, intercept, rank = self.terms @ at_bound, solution.intercept, 0
        if len(on):
            rows, aims = self.terms[:, on].toarray().T, self.sign[on]
            # The margin's equations, less their mean, no longer hold the intercept.
            centre, mean_aim = self.has_intercept * rows.mean(axis=0), self.has_intercept * aims.mean()
            coef, rows = coef - at_bound.sum() * centre, rows - centre
            change, _, rank, _ = scipy.linalg.lstsq(
                rows, aims - mean_aim - rows @ coef, 1e-10, check_finite=False, lapack_driver="gelsy"
            )
            coef = coef + change
            intercept = float(mean_aim - centre @ coef)
        margin = self.margins(coef, intercept)
        if self.objective(coef, margin) <= self.objective(solution.coef, solution.margin) * (1 + 1e-13):
            solution = replace(solution, coef=coef, intercept=intercept, margin=margin)
        # When the best model is a constant, a whole class lies on the margin and nothing has been learned.
        return solution, int(rank) if np.ptp(self.sign * solution.margin) > 1e-9 else 0


def own_influence(hinge: SoftMargin, solution: MarginFit) -> Floats:
    """(rows,) at least 0; NaN if the step cannot be solved for.

    The hinge has no curvature but at its kink, so the kink is spread over a band that holds the rows on the
    margin and about as many again: those that would take their places. With no rows inside the margin to do
    so, the band closes, and the step is exact until another row meets the margin.
    """
    n_terms, n_rows = hinge.terms.shape
    distance, n_on = np.abs(solution.margin - 1), len(hinge.on_margin(solution))
    n_near = n_on + min(n_on + 5, int((solution.margin < 1 - NARROWEST_BAND).sum()) // 2)
    width = max(float(np.sort(distance)[np.clip(n_near - 1, 0, n_rows - 1)]), NARROWEST_BAND)
    curvature = (distance <= width) * np.minimum(hinge.cost, solution.dual.max()) / (2 * width)
    band = np.flatnonzero(curvature)
    factor = newton_factor(hinge.signed_rows(band), curvature[band], n_terms)
    if factor is None:
        return np.full(n_rows, np.nan)
    whiten = np.triu(scipy.linalg.lapack.dtrtri(factor)[0]).T
    blocks = (hinge.signed_rows(np.arange(n_rows)[piece]) for piece in pieces(n_rows))
    variance = np.concatenate([np.square(whiten @ block).sum(axis=0) for block in blocks])
    return np.asarray(solution.dual * variance / np.maximum(1 - curvature * variance, 1e-12))
