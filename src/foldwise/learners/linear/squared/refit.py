"""Fit splits from their blocks' moments, and again from rooted moments where those fall short."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.learners.linear.fits import PathFit
from foldwise.learners.linear.problem import Path, Problem
from foldwise.learners.linear.squared.moments import Moments
from foldwise.learners.linear.squared.normal_equations import Equations
from foldwise.learners.linear.squared.root_ridge import Reduced
from foldwise.learners.linear.squared.rounds import SharedPass
from foldwise.learners.linear.squared.solve import Solved, equations_of, reduced, solve
from foldwise.learners.linear.squared.sums import full_terms, round_moments, stacks, training_terms


def fit_round(
    problem: Problem, round_: SharedPass, path: Path, strengths: Floats
) -> tuple[list[PathFit], Floats]:
    """A fit for each of the round's splits, and the complexity of the first if that is the full fit."""
    fits: dict[int, PathFit] = {}
    pending = stacks(len(round_.splits), problem.rows.n_columns)
    for rooted in (False, True):
        blocks = round_moments(problem, round_, rooted)

        def fit_stack(stack: slice, blocks: Moments = blocks) -> Solved:
            equations = equations_of(training_terms(problem, round_, blocks, stack), path)
            return solve(equations, path, strengths, round_.splits[stack.start] == problem.splits.full)

        results = map_threads(fit_stack, pending, min(problem.jobs, len(pending)))
        doubtful = []
        for stack, solved in zip(pending, results, strict=True):
            if stack.start == 0:
                complexity = solved.complexity
            each = zip(solved.coef[:, :, None], solved.intercept[:, :, None], solved.certified, strict=True)
            fits.update((place, PathFit(*parts)) for place, parts in enumerate(each, stack.start))
            doubtful += (stack.start + np.flatnonzero(~solved.certified.all(axis=1))).tolist()
        pending = [slice(place, place + 1) for place in doubtful]
        if not pending:
            break
    return list(fits.values()), complexity


def full_equations(problem: Problem, path: Path, rooted: bool = False) -> Equations:
    return equations_of(full_terms(problem, rooted), path)


def factor_full(problem: Problem, path: Path) -> tuple[Equations, Ints, Reduced | None]:
    """The equations of all the rows, their terms that are not all zeros, and those terms' factor if any.

    Penalty weights play no part, since least squares has no penalty.
    """
    for rooted in (False, True):
        equations = full_equations(problem, path.weighted(None), rooted)
        live, factored = reduced(equations, 0, equations.to_penalised[0])
        if factored is not None or not len(live):
            break
    return equations, live, factored
