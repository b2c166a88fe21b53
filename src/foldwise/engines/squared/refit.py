"""Fit splits from their blocks' moments, and again from rooted moments where those fall short."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.engines.fits import PathFit
from foldwise.engines.problem import Path, Problem
from foldwise.engines.squared.rounds import Round
from foldwise.engines.squared.solve import Solved, reduced, solve
from foldwise.engines.squared.sums import round_moments, split_terms, stacks, training_terms
from foldwise.solvers.gram.moments import Moments
from foldwise.solvers.gram.normal_equations import Equations
from foldwise.solvers.gram.root_ridge import Reduced


def fit_round(problem: Problem, round_: Round, path: Path, strengths: Floats) -> tuple[list[PathFit], Floats]:
    """A fit for each of the round's splits, and the complexity of the first if that is the full fit."""
    fits: dict[int, PathFit] = {}
    pending = stacks(len(round_.splits), problem.rows.n_columns)
    for rooted in (False, True):
        blocks = round_moments(problem, round_, rooted)

        def fit_stack(stack: slice, blocks: Moments = blocks) -> Solved:
            terms = training_terms(problem, round_, blocks, stack)
            equations = Equations.of(terms, path.standardize, path.fit_intercept)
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
    return Equations.of(
        split_terms(problem, problem.splits.full, rooted), path.standardize, path.fit_intercept
    )


def factor_full(problem: Problem, path: Path) -> tuple[Equations, Ints, Reduced | None]:
    """The equations of all the rows, their terms that are not all zeros, and those terms' factor if any."""
    equations = full_equations(problem, path)
    live, factored = reduced(equations, 0)
    if factored is None and len(live):
        equations = full_equations(problem, path, rooted=True)
        live, factored = reduced(equations, 0)
    return equations, live, factored
