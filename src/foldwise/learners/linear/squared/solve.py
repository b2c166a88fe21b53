"""Solve each split's path from its blocks' moments, by the cheapest method that is accurate.

What plain moments cannot certify is solved again from rooted ones.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.learners.linear.problem import Path, PathFit, Problem
from foldwise.learners.linear.squared.lasso import (
    bridge,
    elastic_net,
    hat_traces,
)
from foldwise.learners.linear.squared.moments import Moments
from foldwise.learners.linear.squared.normal_equations import Equations, TermMoments, scaled_multiples
from foldwise.learners.linear.squared.ridge import Reduced, ridge_path
from foldwise.learners.linear.squared.sums import (
    SharedPass,
    full_terms,
    round_moments,
    stacks,
    training_terms,
)


@dataclass(frozen=True)
class Solved:
    """coef: (sets, strengths, terms). intercept, certified: (sets, strengths).

    complexity: (strengths,) of the first set, if it was asked for.
    """

    coef: Floats
    intercept: Floats
    certified: Bools
    complexity: Floats


def equations_of(terms: TermMoments, path: Path) -> Equations:
    weights = path.penalty.weights
    return Equations.of(
        terms, path.standardize, path.fit_intercept, None if weights is None else weights == 0
    )


def solve(equations: Equations, path: Path, strengths: Floats, measure: bool = False) -> Solved:
    """What plain moments leave uncertified should be solved again from rooted ones."""
    (n_sets, n_terms), penalty = equations.to_coef.shape, path.penalty
    solution = np.zeros((n_sets, len(strengths), n_terms))
    certified = np.zeros((n_sets, len(strengths)), bool)
    complexity = np.zeros(len(strengths))
    # Strengths fall, so only the last can be zero; every model is then least squares.
    first_ridge = 0 if penalty.is_ridge else int(np.count_nonzero(strengths))
    if first_ridge:
        head = slice(first_ridge)
        method = elastic_net if penalty.l1_ratio or penalty.q == 1 else bridge
        curvature = method(equations, path, strengths[head], solution, certified)
        if measure:
            curvature = curvature * path.measures_complexity
            complexity[head] = hat_traces(equations.gram[0], curvature, solution[0, head])
    if first_ridge < len(strengths):
        tail = slice(first_ridge, None)
        units = equations.to_penalised * np.sqrt(penalty.term_weights(n_terms))
        for i, alphas in enumerate(scaled_multiples(equations, path, strengths[tail])):
            traces = complexity[tail] if measure and i == 0 else None
            certified[i, tail] = _ridge(equations, i, units[i], alphas, solution[i, tail], traces)
    if equations.forced is not None:
        complexity += equations.forced.rank[0]
    return Solved(*equations.in_units(solution), certified & equations.trusted()[:, None], complexity)


def reduced(equations: Equations, which: int, unit: Floats) -> tuple[Ints, Reduced | None]:
    """A set's terms that are not all zeros, and their problem; None if there is none or it needs a root."""
    live = np.flatnonzero(unit)
    if not len(live):
        return live, None
    with_y = np.append(live, -1)
    if equations.root is None:
        gram = equations.gram[which][with_y][:, with_y]
        return live, Reduced.from_gram(gram, unit[live], equations.reach[which, live])
    return live, Reduced.from_root(equations.root[which][:, with_y], unit[live], equations.noise[which, live])


def _ridge(
    equations: Equations, which: int, unit: Floats, alphas: Floats, out: Floats, traces: Floats | None
) -> bool:
    """The penalty is alpha |unit * u|^2 beside the scaled RSS."""
    gram, reach = equations.gram[which], equations.reach[which, :-1]
    live: Ints | slice = slice(None)
    if not unit.any():
        return True
    if not unit.all():
        live = np.flatnonzero(unit)
        gram = gram.take(np.append(live, -1), axis=0).take(np.append(live, -1), axis=1)
    solution = None
    if equations.root is None and alphas[0] > 0:
        solution = ridge_path(gram, unit[live], reach[live], alphas, traces)
    if solution is None:
        problem = reduced(equations, which, unit)[1]
        if problem is None:
            return False
        solution, freedom = problem.path(alphas)
        if traces is not None:
            traces[:] = freedom
    out[:, live] = solution
    return True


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
