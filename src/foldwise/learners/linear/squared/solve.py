"""Solve each split's path from its blocks' moments, by the cheapest method that is accurate.

What plain moments cannot certify is solved again from rooted ones.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.learners.linear.fits import PathFit
from foldwise.learners.linear.problem import Path, Problem
from foldwise.learners.linear.squared.bridge import bridge_from_root, bridge_path
from foldwise.learners.linear.squared.lasso import (
    SWEEP_TERMS,
    hat_traces,
    lasso_from_root,
    lasso_path,
    sweep_while_quick,
)
from foldwise.learners.linear.squared.moments import Moments
from foldwise.learners.linear.squared.normal_equations import Equations, TermMoments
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
        method = _elastic_net if penalty.l1_ratio or penalty.q == 1 else _bridge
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


def scaled_multiples(equations: Equations, path: Path, strengths: Floats) -> Floats:
    """(sets, strengths) the multiples of the penalty that stand beside half the scaled RSS."""
    weight = equations.weight[:, None]
    return np.asarray(path.strength.multiple(strengths, weight) * (weight / equations.total[:, None]))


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


def _elastic_net(equations: Equations, path: Path, alphas: Floats, out: Floats, certified: Bools) -> Floats:
    """Fill in the first strengths, and return the penalty's curvature (strengths, terms) in the first set."""
    unit, head = equations.to_penalised, slice(len(alphas))
    penalty = path.penalty
    l1_share, l2_share = (0.5, 0.0) if penalty.q == 1 else (penalty.l1_ratio, 1 - penalty.l1_ratio)
    size = scaled_multiples(equations, path, np.ones(1)) * unit * penalty.term_weights(unit.shape[1])
    l1, l2 = l1_share * size, l2_share * size * unit
    for i, gram in enumerate(equations.gram):
        arguments = gram, l1[i], l2[i], alphas, out[i], certified[i]
        if l2_share and unit.shape[1] >= SWEEP_TERMS:
            sweep_while_quick(*arguments)
        lasso_path(*arguments)
    if equations.root is not None:
        for i, s in np.argwhere(~certified[:, head]):
            again = lasso_from_root(equations.root[i], alphas[s] * l1[i], alphas[s] * l2[i], out[i, s])
            if again is not None:
                out[i, s], certified[i, s] = again, True
    return np.asarray(alphas[:, None] * l2[0])


def _bridge(equations: Equations, path: Path, alphas: Floats, out: Floats, certified: Bools) -> Floats:
    """The same for the bridge."""
    q = float(path.penalty.q)
    weights = scaled_multiples(equations, path, alphas)[:, :, None] * (equations.to_penalised**q / 2)[:, None]
    curvature = np.zeros_like(weights)
    for i, gram in enumerate(equations.gram):
        bridge_path(gram, weights[i], q, out[i], certified[i], curvature[i])
    if equations.root is not None:
        for i, s in np.argwhere(~certified[:, : len(alphas)]):
            out[i, s], certified[i, s] = bridge_from_root(equations.root[i], weights[i, s], q, out[i, s])
    return np.asarray(curvature[0])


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
