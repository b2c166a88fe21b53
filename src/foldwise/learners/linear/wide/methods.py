"""Choose the method for a path. The general solver takes whatever the faster ones do not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.linear.active_set import dense_lasso_path
from foldwise.learners.linear.grids import first_entry
from foldwise.learners.linear.squared.lasso import hat_traces
from foldwise.learners.linear.wide.descent import ColumnSolver, Iterate, Solution, estimated_freedom
from foldwise.learners.linear.wide.objective import ScaledPenalty
from foldwise.learners.linear.wide.ridge import dense_ridge_path, shifted_ridge_path, spectrum
from foldwise.learners.linear.wide.sparse_lasso import sparse_lasso_path, squared_lasso_path
from foldwise.learners.linear.wide.sparse_ridge import sparse_ridge_path
from foldwise.objectives.losses import Squared

# The gap, as a share of the objective, to which a ridge on large sparse terms is solved.
LARGE_RIDGE_GAP = 1e-7


@dataclass(frozen=True)
class Segment:
    """Shaped as `PathFit`, in the solvers' units."""

    coef: Floats
    intercept: Floats
    converged: Bools
    complexity: Floats
    used: Ints | None = None
    separable: bool = False

    @classmethod
    def of_one(
        cls, coef: Floats, intercept: Floats, converged: bool, freedom: float, used: Ints | None
    ) -> Self:
        return cls(coef[None], intercept[None], np.array([converged]), np.array([freedom]), used)

    @property
    def columns(self) -> Ints | slice:
        return slice(None) if self.used is None else self.used


def joined(segments: Sequence[Segment], n_terms: int) -> Segment:
    """One after another, over the terms that any of them uses."""
    if len(segments) == 1:
        return segments[0]
    is_used = np.zeros(n_terms, bool)
    for segment in segments:
        is_used[segment.columns] = True
    place, ends = np.cumsum(is_used) - 1, np.cumsum([len(segment.coef) for segment in segments])
    coef = np.zeros((ends[-1], segments[0].coef.shape[1], int(is_used.sum())))
    for segment, end in zip(segments, ends, strict=True):
        columns = segment.columns if segment.used is None else place[segment.used]
        coef[end - len(segment.coef) : end, :, columns] = segment.coef
    return Segment(
        coef,
        np.concatenate([segment.intercept for segment in segments]),
        np.concatenate([segment.converged for segment in segments]),
        np.concatenate([segment.complexity for segment in segments]),
        None if is_used.all() else np.flatnonzero(is_used),
        segments[-1].separable,
    )


def solve_path(descent: ColumnSolver, penalties: list[ScaledPenalty], measure: bool) -> Iterator[Segment]:
    """The path in stretches. Under any loss but the squared, each is one strength, solved on demand.

    Under the squared loss, y and dense terms must be centred if there is an intercept.
    """
    last, is_dense = penalties[-1], isinstance(descent.terms, np.ndarray)
    if penalties[0].power and not last.power:  # the path ends in no penalty at all
        yield from solve_path(descent, penalties[:-1], measure)
        yield from solve_path(descent, [replace(last, q=1.0)], measure)
    elif not _is_plain(descent, last):
        yield from (_in_row_space if is_dense and not last.power else _descend)(descent, penalties, measure)
    elif not last.power:
        yield (_dense_ridge if is_dense else _sparse_ridge)(descent, penalties, measure)
    elif last.q == 1 and (is_dense or descent.is_large):
        yield from (_dense_lasso if is_dense else _sparse_lasso)(descent, penalties, measure)
    else:
        yield from _descend(descent, penalties, measure)


def _is_plain(descent: ColumnSolver, penalty: ScaledPenalty) -> bool:
    """Whether the loss is squared and every term's penalty has the weight 1, as the faster methods need."""
    return isinstance(descent.loss.loss, Squared) and bool((penalty.weights == 1).all())


def _dense_ridge(descent: ColumnSolver, penalties: list[ScaledPenalty], measure: bool) -> Segment:
    alphas = np.array([each.ridge for each in penalties])
    coef, complexity = dense_ridge_path(descent.terms, descent.loss.response.y, descent.loss.share, alphas)
    return Segment(coef[:, None], np.zeros((len(alphas), 1)), np.ones(len(alphas), bool), complexity)


def _sparse_ridge(descent: ColumnSolver, penalties: list[ScaledPenalty], measure: bool) -> Segment:
    terms, loss, alphas = descent.terms, descent.loss, np.array([each.ridge for each in penalties])
    gap = LARGE_RIDGE_GAP * descent.is_large
    coef, converged = shifted_ridge_path(terms, loss.response.y, loss.share, alphas, descent.centre, gap)
    coef = coef[:, None]
    intercept = coef @ (terms @ loss.share * -float(descent.centre))
    # This mostly just certifies. Terms of very different sizes need its preconditioner.
    for at in np.flatnonzero(~converged):
        point = descent.solve(descent.at(coef[at].T, intercept[at]), penalties[at])
        coef[at], intercept[at], converged[at] = point.coef.T, point.intercept, point.converged
    squares, most = descent.squares[descent.squares > 0], len(loss.share) - descent.centre
    complexity = [estimated_freedom(squares, alpha, most) if measure else 0.0 for alpha in alphas]
    return Segment(coef, intercept, converged, np.array(complexity))


def _dense_lasso(descent: ColumnSolver, penalties: list[ScaledPenalty], measure: bool) -> Iterator[Segment]:
    terms, loss = descent.terms, descent.loss
    rungs, asked = _ladder(penalties, np.abs(terms @ (loss.share * loss.response.y)).max())
    l1, l2 = np.array([rung.power for rung in rungs]), np.array([rung.ridge for rung in rungs])
    used, coef = dense_lasso_path(terms, loss.response.y, loss.share, l1, l2)
    coef = coef[asked[: len(coef)]]
    done, complexity = len(coef), np.count_nonzero(coef, axis=1).astype(float)
    if measure and l2.any():
        weighted = terms[used] * np.sqrt(loss.share)
        complexity = hat_traces(
            weighted @ weighted.T, np.broadcast_to(l2[asked][:done, None], coef.shape), coef
        )
    yield Segment(coef[:, None], np.zeros((done, 1)), np.ones(done, bool), complexity, used)
    if done < len(penalties):
        yield from _descend(descent, penalties[done:], measure)


def _sparse_lasso(descent: ColumnSolver, penalties: list[ScaledPenalty], measure: bool) -> Iterator[Segment]:
    loss = descent.loss
    rungs, asked = _ladder(penalties, np.abs(descent.terms @ (loss.share * loss.response.y)).max())
    used, coef, intercept = squared_lasso_path(descent, rungs)
    kept = slice(None) if all(asked) else asked[: len(coef)]
    coef, intercept = coef[kept, None], intercept[kept, None]
    solutions = (Solution(used, *each) for each in zip(coef, intercept, strict=True))
    freedom = np.array(
        [_freedom(descent, *each, measure) for each in zip(solutions, penalties, strict=False)]
    )
    yield Segment(coef, intercept, np.ones(len(coef), bool), freedom, used)
    if len(coef) < len(penalties):
        yield from _descend(descent, penalties[len(coef) :], measure)


def _in_row_space(descent: ColumnSolver, penalties: list[ScaledPenalty], measure: bool) -> Iterator[Segment]:
    """Under a ridge penalty the coefficients lie in the span of the rows, so solve on its principal axes.

    The forced terms stay as they are, after the axes.
    """
    loss, root, weights = descent.loss, np.sqrt(descent.loss.share)[:, None], penalties[0].weights[:, 0]
    forced, unit = np.flatnonzero(weights == 0), np.sqrt(np.where(weights > 0, weights, np.inf))
    terms = descent.terms if (unit == 1).all() else descent.terms / unit[:, None]
    squares, over_rows, over_terms = spectrum(terms, loss.share, penalties[-1].ridge)
    axes = np.vstack([(over_rows * np.sqrt(squares) / root).T, descent.terms[forced]])
    is_axis = np.tile(np.arange(len(axes))[:, None] < len(squares), loss.loss.outputs)
    on_axes = [replace(each, weights=is_axis.astype(float)) for each in penalties]
    to_rows = (over_rows * root / np.sqrt(squares)).T
    for solved in _descend(ColumnSolver(np.ascontiguousarray(axes), loss, descent.centre), on_axes, measure):
        turned = np.zeros((loss.loss.outputs, len(axes)))
        turned[:, solved.columns] = solved.coef[0]
        of_axes = turned[:, : len(squares)]
        coef = (of_axes @ to_rows @ terms.T if over_terms is None else of_axes @ over_terms.T) / unit
        coef[:, forced] = turned[:, len(squares) :]
        yield replace(solved, coef=coef[None], used=None)


def _descend(descent: ColumnSolver, penalties: list[ScaledPenalty], measure: bool) -> Iterator[Segment]:
    last = penalties[-1]
    start, penalised = descent.start(last), penalties if last.power or last.ridge else penalties[:-1]
    live = (descent.squares > 0) & (last.weights[:, 0] > 0)
    gradient = (descent.terms @ start.loss.gradient)[live] / last.weights[live]
    rungs, asked = _ladder(penalised, first_entry(gradient, descent.squares[live, None], min(last.q, 1)))
    if rungs and descent.is_large and last.q == 1 and not start.separable:
        solved = _large_sparse(descent, start, rungs, measure)
    else:
        solved = map(partial(_segment_of, descent, measure), descent.path(start, rungs), rungs)
    segments: Iterator[Segment] = compress(solved, asked)
    if len(penalised) < len(penalties):
        segments = chain(segments, [_segment_of(descent, measure, descent.unpenalised(), last)])
    for each in segments:
        if each.coef.shape[1] > 1:  # nothing else settles what a forced term adds to every class alike
            is_forced = last.weights[each.columns, 0] == 0
            each.coef[:, :, is_forced] -= each.coef[:, :, is_forced].mean(axis=1, keepdims=True)
        separable = each.separable or start.separable
        yield replace(each, converged=each.converged & (not separable), separable=separable)


def _segment_of(descent: ColumnSolver, measure: bool, point: Iterate, penalty: ScaledPenalty) -> Segment:
    used = np.flatnonzero(point.coef.any(axis=1))
    freedom = descent.freedom(point, penalty) if measure else float(np.count_nonzero(point.coef))
    segment = Segment.of_one(point.coef[used].T, point.intercept, point.converged, freedom, used)
    return replace(segment, separable=point.separable)


def _large_sparse(
    descent: ColumnSolver, point: Iterate, penalties: list[ScaledPenalty], measure: bool
) -> Iterator[Segment]:
    """Where a method stops short, the general solver takes that one penalty."""
    method = sparse_lasso_path if penalties[0].power else sparse_ridge_path
    while penalties:
        done, solution = 0, None
        for done, solution in enumerate(method(descent, point, penalties), 1):
            freedom = _freedom(descent, solution, penalties[done - 1], measure)
            yield Segment.of_one(solution.coef, solution.intercept, True, freedom, solution.used)
        if done < len(penalties):
            point = descent.solve(descent.at_solution(solution) if solution else point, penalties[done])
            yield _segment_of(descent, measure, point, penalties[done])
        penalties = penalties[done + 1 :]


def _freedom(descent: ColumnSolver, solution: Solution, penalty: ScaledPenalty, measure: bool) -> float:
    if measure:
        return descent.freedom(descent.at_solution(solution), penalty)
    return float(np.count_nonzero(solution.coef != 0))


def _ladder(penalties: list[ScaledPenalty], entry: float) -> tuple[list[ScaledPenalty], list[bool]]:
    """The penalties with others put into their long gaps, to keep starts warm; and which were asked for."""
    rungs, asked = [], []
    for penalty in penalties:
        gaps = int(np.ceil(np.log2(entry / penalty.power))) if entry > penalty.power > 0 else 1
        between = np.geomspace(entry / penalty.power, 1, gaps + 1)[1:-1].tolist() if gaps > 1 else []
        rungs += [*map(penalty.times, between), penalty]
        asked += [False] * len(between) + [True]
        entry = min(entry, penalty.power)
    return rungs, asked
