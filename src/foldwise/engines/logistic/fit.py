"""From a problem to its logistic fits."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.threads import one_blas_thread
from foldwise.engines.constant import block_totals
from foldwise.engines.fits import Fits, PathFit
from foldwise.engines.logistic.design import Design
from foldwise.engines.logistic.passes import Passes
from foldwise.engines.logistic.walk import walk
from foldwise.engines.problem import Batch, Path, Problem


def fit_logistic(problem: Problem, path: Path) -> Fits:
    splits = problem.splits
    every = range(len(splits) + 1)
    with one_blas_thread():
        passes = Passes.over(problem, problem.rows.reduce(_centre, lambda a, b: a))
        maps = None if problem.term_map is None else [problem.term_map(i) for i in every]
        train = np.array([splits.train_blocks(i) for i in every])
        design = Design.of(passes, train, block_totals(problem), maps, path)
        full = np.array([len(splits)])
        strengths = path.strengths
        if strengths is None:
            gradient = design.gradients(design.null_models()[full], full)[2][0]
            on = design.penalised[-1] > 0
            top = np.abs(gradient[on] / design.penalised[-1, on]).max(initial=0) or 1.0
            top /= max(path.l1_ratio, 0.01)
            strengths = np.logspace(0, 4 if path.l1_ratio else 6, path.n_strengths or 50) / (
                top * design.weight[-1]
            )
        solved = walk(design, strengths, path.l1_ratio, len(splits.block))
        complexity = np.zeros(len(strengths))
        for i, coef in enumerate(solved.coef[-1]):
            on = (coef != 0) | (design.penalised[-1] == 0)
            hessian = design.hessians(coef[None], full)[0][np.ix_(on, on)]
            ridge = (1 - path.l1_ratio) / (strengths[i] * design.weight[-1]) * design.penalised[-1, on] ** 2
            inverse = np.linalg.inv(hessian + np.diag(ridge + 1e-10))
            complexity[i] = max(np.sum(inverse * hessian) - (problem.n_classes - 1) * path.fit_intercept, 0)
    coef, intercept = design.in_own_units(solved.coef)
    fits = [PathFit(*each) for each in zip(coef, intercept, solved.converged, strict=True)]
    return Fits(strengths, fits[-1], complexity, fits[:-1], separable=bool((solved.mistakes == 0).any()))


def _centre(batch: Batch) -> Floats:
    return np.asarray(np.median(batch.X[:: len(batch.y) // 64 + 1], axis=0), float)
