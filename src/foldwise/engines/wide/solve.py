"""One training set's path, by the method that suits its loss, penalty and storage."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats, Ints, Matrix
from foldwise.engines.fits import ABSENT_CLASS_SCORE, Fits
from foldwise.engines.problem import Path
from foldwise.engines.split_terms import Design
from foldwise.engines.wide.grids import first_entry, penalty_of
from foldwise.engines.wide.pieces import Piece, joined
from foldwise.solvers.columns.bridge import dense_bridge_path
from foldwise.solvers.columns.descent import Descent, Point
from foldwise.solvers.columns.lasso import dense_lasso_path
from foldwise.solvers.columns.losses import Loss, Penalty
from foldwise.solvers.columns.newton import estimated_freedom
from foldwise.solvers.columns.relaxation import sparse_lasso_path
from foldwise.solvers.columns.ridge import dense_ridge_path, sparse_ridge_path, spectrum


def solve(design: Design, path: Path, n_classes: int, measure: bool = False) -> Fits:
    """The fit to the design's rows, as `full`; `complexity` counts only if `measure` asks for it."""
    assert path.strengths is not None
    penalties = [penalty_of(path, strength, design.total) for strength in path.strengths.tolist()]
    present = design.present
    if len(present) == 2 < n_classes:
        # Two classes of a multinomial take half of the log-odds each, which halves the ridge penalty.
        penalties = [replace(each, ridge=each.ridge / 2) for each in penalties]
    if len(present) == 1:
        count = len(penalties)
        nothing = np.zeros((count, 1, 0)), np.zeros((count, 1)), np.ones(count, bool), np.zeros(count)
        piece = Piece(*nothing, used=np.zeros(0, int))
    else:
        piece = _path(design.terms, design.loss, path.fit_intercept, penalties, measure)
    fit = design.in_own_units(piece.coef, piece.intercept, piece.converged, piece.used)
    if len(present) < n_classes:
        coef, intercept = _with_absent_classes(fit.coef, fit.intercept, present, n_classes)
        fit = replace(fit, coef=coef, intercept=intercept)
    return Fits(path.strengths, fit, piece.complexity, separable=piece.separable)


def _path(terms: Matrix, loss: Loss, centre: bool, penalties: list[Penalty], measure: bool) -> Piece:
    last, is_dense = penalties[-1], isinstance(terms, np.ndarray)
    if penalties[0].power and not last.power:  # the path ends in no penalty at all
        pieces = [_path(terms, loss, centre, some, measure) for some in (penalties[:-1], [last])]
        return joined(pieces, terms.shape[0])
    if not last.power and not loss.n_classes:
        method = _dense_ridge if is_dense else _sparse_ridge
    elif not last.power and is_dense:
        method = _in_row_space
    elif last.q == 1 and not loss.n_classes and is_dense:
        method = _dense_lasso
    else:
        method = _descend
    return method(Descent(terms, loss, centre), penalties, measure)


def _dense_ridge(descent: Descent, penalties: list[Penalty], measure: bool) -> Piece:
    alphas = np.array([each.ridge for each in penalties])
    coef, complexity = dense_ridge_path(descent.terms, descent.loss.y, descent.loss.share, alphas)
    return Piece(coef[:, None], np.zeros((len(alphas), 1)), np.ones(len(alphas), bool), complexity)


def _sparse_ridge(descent: Descent, penalties: list[Penalty], measure: bool) -> Piece:
    terms, loss, alphas = descent.terms, descent.loss, np.array([each.ridge for each in penalties])
    coef = sparse_ridge_path(terms, loss.y, loss.share, alphas, descent.centre)[:, None]
    intercept, converged = coef @ (terms @ loss.share * -float(descent.centre)), np.zeros(len(alphas), bool)
    # This mostly just certifies, but terms of very different sizes need its preconditioner.
    for at, penalty in enumerate(penalties):
        point = descent.solve(descent.at(coef[at].T, intercept[at]), penalty)
        coef[at], intercept[at], converged[at] = point.coef.T, point.intercept, point.converged
    squares, most = descent.squares[descent.squares > 0], len(loss.y) - descent.centre
    complexity = [estimated_freedom(squares, alpha, most) if measure else 0.0 for alpha in alphas]
    return Piece(coef, intercept, converged, np.array(complexity))


def _dense_lasso(descent: Descent, penalties: list[Penalty], measure: bool) -> Piece:
    terms, loss = descent.terms, descent.loss
    rungs, asked = _ladder(penalties, np.abs(terms @ (loss.share * loss.y)).max())
    l1, l2 = np.array([rung.power for rung in rungs]), np.array([rung.ridge for rung in rungs])
    used, coef = dense_lasso_path(terms, loss.y, loss.share, l1, l2)
    coef = coef[asked[: len(coef)]]
    done, complexity = len(coef), np.count_nonzero(coef, axis=1).astype(float)
    if measure and l2.any():
        of_used = Descent(terms[used], loss, descent.centre)
        points = (of_used.at(each[:, None], np.zeros(1)) for each in coef)
        complexity[:] = list(map(of_used.freedom, points, penalties))
    piece = Piece(coef[:, None], np.zeros((done, 1)), np.ones(done, bool), complexity, used)
    if done == len(penalties):
        return piece
    return joined([piece, _descend(descent, penalties[done:], measure)], len(terms))


def _in_row_space(descent: Descent, penalties: list[Penalty], measure: bool) -> Piece:
    """Under a ridge penalty the coefficients lie in the span of the rows, so solve on its principal axes."""
    loss, root = descent.loss, np.sqrt(descent.loss.share)[:, None]
    squares, over_rows, over_terms = spectrum(descent.terms, loss.share, penalties[-1].ridge)
    axes = np.ascontiguousarray((over_rows * np.sqrt(squares) / root).T)
    piece = _descend(Descent(axes, loss, descent.centre), penalties, measure)
    flat = piece.coef.reshape(len(penalties) * loss.outputs, -1)
    some = slice(None) if piece.used is None else piece.used
    if over_terms is None:
        flat = flat @ (over_rows * root / np.sqrt(squares)).T[some] @ descent.terms.T
    else:
        flat = flat @ over_terms.T[some]
    return replace(piece, coef=flat.reshape(len(penalties), loss.outputs, -1), used=None)


def _descend(descent: Descent, penalties: list[Penalty], measure: bool) -> Piece:
    def piece_of(point: Point, penalty: Penalty) -> Piece:
        used = np.flatnonzero(point.coef.any(axis=1))
        freedom = np.array([descent.freedom(point, penalty) if measure else 0.0])
        return Piece(
            point.coef[used].T[None], point.intercept[None], np.array([point.converged]), freedom, used
        )

    last = penalties[-1]
    penalised = penalties if last.power or last.ridge else penalties[:-1]
    rungs, asked = _ladder(penalised, first_entry(descent, min(last.q, 1)) if last.power else 0.0)
    walked = zip(_walk(descent, last)(descent, rungs), rungs, asked, strict=True)
    pieces = [piece_of(point, penalty) for point, penalty, is_asked in walked if is_asked]
    if len(penalised) < len(penalties):
        point, separable = descent.unpenalised()
        pieces.append(replace(piece_of(point, last), separable=separable))
    return joined(pieces, len(descent.squares))


def _walk(descent: Descent, penalty: Penalty) -> Callable[[Descent, list[Penalty]], Iterator[Point]]:
    if descent.loss.n_classes:
        return Descent.path
    if not isinstance(descent.terms, np.ndarray):
        return sparse_lasso_path if penalty.q == 1 else Descent.path
    return dense_bridge_path if 1 < penalty.q < 2 else Descent.path


def _ladder(penalties: list[Penalty], entry: float) -> tuple[list[Penalty], list[bool]]:
    """The penalties with others put into their long gaps, to keep starts warm; and which were asked for."""
    rungs, asked = [], []
    for penalty in penalties:
        gaps = int(np.ceil(np.log2(entry / penalty.power))) if entry > penalty.power > 0 else 1
        for times in np.geomspace(entry / penalty.power, 1, gaps + 1)[1:-1] if gaps > 1 else ():
            rungs.append(Penalty(penalty.power * times, penalty.ridge * times, penalty.q))
            asked.append(False)
        rungs.append(penalty)
        asked.append(True)
        entry = min(entry, penalty.power)
    return rungs, asked


def _with_absent_classes(
    coef: Floats, intercept: Floats, present: Ints, n_classes: int
) -> tuple[Floats, Floats]:
    if n_classes == 2:
        return coef, intercept + (ABSENT_CLASS_SCORE if present[0] == 0 else -ABSENT_CLASS_SCORE)
    if len(present) == 2:
        coef, intercept = np.hstack([-coef, coef]) / 2, np.hstack([-intercept, intercept]) / 2
    all_coef = np.zeros((len(coef), n_classes, coef.shape[2]))
    all_intercepts = np.full((len(coef), n_classes), ABSENT_CLASS_SCORE)
    all_coef[:, present], all_intercepts[:, present] = coef, intercept
    return all_coef, all_intercepts
