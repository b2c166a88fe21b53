"""One training set's path, by the method that suits its loss, penalty and storage."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from foldwise.core.arrays import Floats, Ints
from foldwise.engines.fits import ABSENT_CLASS_SCORE, Fits
from foldwise.engines.problem import Path
from foldwise.engines.wide.design import Design
from foldwise.engines.wide.grids import first_entry, penalty_of
from foldwise.engines.wide.pieces import Piece, joined
from foldwise.solvers.column_descent import Descent, Point
from foldwise.solvers.column_lasso import dense_lasso_path
from foldwise.solvers.column_losses import Loss, Penalty
from foldwise.solvers.column_newton import estimated_freedom
from foldwise.solvers.column_relaxation import sparse_lasso_path
from foldwise.solvers.column_ridge import dense_ridge_path, sparse_ridge_path, spectrum


def solve(design: Design, path: Path, n_classes: int, measure: bool = False) -> Fits:
    """The fit to the design's rows, as `full`; `complexity` counts only if `measure` asks for it."""
    assert path.strengths is not None
    penalties = [penalty_of(path, strength, design.total) for strength in path.strengths.tolist()]
    present, y = np.unique(design.y, return_inverse=True) if n_classes else (np.zeros(0, int), design.y)
    loss = Loss(y, design.share, len(present))
    if len(present) == 1:
        count = len(penalties)
        nothing = np.zeros((count, 1, 0)), np.zeros((count, 1)), np.ones(count, bool), np.zeros(count)
        piece = Piece(*nothing, used=np.zeros(0, int))
    else:
        piece = _path(design, loss, path, penalties, measure)
    fit = design.in_own_units(piece.coef, piece.intercept, piece.converged, piece.used)
    if len(present) < n_classes:
        coef, intercept = _with_absent_classes(fit.coef, fit.intercept, present, n_classes)
        fit = replace(fit, coef=coef, intercept=intercept)
    return Fits(path.strengths, fit, piece.complexity, separable=piece.separable)


def _path(design: Design, loss: Loss, path: Path, penalties: list[Penalty], measure: bool) -> Piece:
    centre, last = path.fit_intercept, penalties[-1]
    if len(penalties) > 1 and penalties[0].power and not last.power:  # the path ends in no penalty at all
        head = _path(design, loss, path, penalties[:-1], measure)
        return joined([head, _path(design, loss, path, [last], measure)], design.terms.shape[0])
    is_dense = isinstance(design.terms, np.ndarray)
    if not last.power and not loss.n_classes:
        return _ridge(design, centre, np.array([each.ridge for each in penalties]), measure)
    if not last.power and is_dense:
        return _in_row_space(design, loss, centre, penalties, measure)
    if last.q == 1 and not loss.n_classes and is_dense:
        return _dense_lasso(design, centre, penalties, measure)
    return _descend(Descent(design.terms, loss, centre), penalties, measure)


def _dense_lasso(design: Design, centre: bool, penalties: list[Penalty], measure: bool) -> Piece:
    (y, mean), terms, loss = design.centred_y(centre), design.terms, Loss(design.y, design.share)
    rungs, asked = _ladder(penalties, np.abs(terms @ (design.share * y)).max())
    l1, l2 = np.array([rung.power for rung in rungs]), np.array([rung.ridge for rung in rungs])
    used, coef = dense_lasso_path(terms, y, design.share, l1, l2)
    coef = coef[asked[: len(coef)]]
    done, complexity = len(coef), np.count_nonzero(coef, axis=1).astype(float)
    if measure and l2.any():
        descent = Descent(terms[used], loss, centre)
        points = (descent.at(each[:, None], np.array([mean])) for each in coef)
        complexity[:] = list(map(descent.freedom, points, penalties))
    piece = Piece(coef[:, None], np.full((done, 1), mean), np.ones(done, bool), complexity, used)
    if done == len(penalties):
        return piece
    return joined([piece, _descend(Descent(terms, loss, centre), penalties[done:], measure)], len(terms))


def _ridge(design: Design, centre: bool, alphas: Floats, measure: bool) -> Piece:
    terms, share = design.terms, design.share
    y, mean = design.centred_y(centre)
    intercept = np.full(len(alphas), mean)
    if isinstance(terms, np.ndarray):
        coef, complexity = dense_ridge_path(terms, y, share, alphas)
        return Piece(coef[:, None], intercept[:, None], np.ones(len(alphas), bool), complexity)
    coef, converged = sparse_ridge_path(terms, y, share, alphas, centre)
    intercept -= centre * coef @ (terms @ share)
    descent = Descent(terms, Loss(design.y, share), centre)
    for at in np.flatnonzero(~converged):  # terms of very different sizes need a preconditioner
        point = descent.solve(descent.at(coef[at, :, None], intercept[at, None]), Penalty(0.0, alphas[at]))
        coef[at], intercept[at], converged[at] = point.coef[:, 0], point.intercept[0], point.converged
    squares = descent.squares[descent.squares > 0]
    complexity = [estimated_freedom(squares, alpha, len(y) - centre) if measure else 0.0 for alpha in alphas]
    return Piece(coef[:, None], intercept[:, None], converged, np.array(complexity))


def _in_row_space(design: Design, loss: Loss, centre: bool, penalties: list[Penalty], measure: bool) -> Piece:
    """Under a ridge penalty the coefficients lie in the span of the rows, so solve on its principal axes."""
    squares, over_rows, over_terms = spectrum(design.terms, design.share, penalties[-1].ridge)
    root = np.sqrt(design.share)[:, None]
    axes = np.ascontiguousarray((over_rows * np.sqrt(squares) / root).T)
    piece = _descend(Descent(axes, loss, centre), penalties, measure)
    flat = piece.coef.reshape(len(penalties) * loss.outputs, -1)
    some = slice(None) if piece.used is None else piece.used
    if over_terms is None:
        flat = flat @ (over_rows * root / np.sqrt(squares)).T[some] @ design.terms.T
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
    is_sparse_lasso = last.power and last.q == 1 and not descent.loss.n_classes and issparse(descent.terms)
    walked = zip(
        sparse_lasso_path(descent, rungs) if is_sparse_lasso else descent.path(rungs),
        rungs,
        asked,
        strict=True,
    )
    pieces = [piece_of(point, penalty) for point, penalty, is_asked in walked if is_asked]
    if len(penalised) < len(penalties):
        point, separable = descent.unpenalised()
        pieces.append(replace(piece_of(point, last), separable=separable))
    return joined(pieces, len(descent.squares))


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
