"""The hinge loss on a few rows, by a primal-dual interior-point method with Mehrotra's corrector.

Collinear terms, duplicate rows and a solution of zero need no special care.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import scipy.sparse
from scipy.linalg.lapack import dpotrf, dpotrs

from foldwise.core.arrays import Floats, Ints, Matrix
from foldwise.learners.kernel import exact_kernel, kernel

MOST_STEPS = 150
# The corrector can cycle, so after this many steps the method keeps to the central path, which cannot.
MOST_CORRECTED_STEPS = 50
# Steps in a row that may fail to lower the gap, once rounding is all that is left of it.
MOST_IDLE_STEPS = 3
# A margin this near to 1 differs from it by rounding alone.
MARGIN_ROUNDING = 1e-13
# This bounds each row's curvature, whose rounding would otherwise drown the penalty.
REGULARISATION = 1e-9
# Dense rows are copied this many at a time, which keeps the copies small.
PIECE_ROWS = 1024
# The rows of the state: the dual, what it lacks of the cost, and how far the margin is above and below 1.
DUAL, ROOM, ABOVE, BELOW = range(4)


@dataclass(frozen=True)
class Subproblem:
    """Minimise |w|^2/2 - linear @ theta + sum(cost * max(0, 1 - theta @ rows)).

    theta is w, of length `n_terms`, followed by the intercept if there is one.

    rows: (len(theta), rows), each multiplied by its sign; dense or sparse.
    linear: the sum of cost x row over other rows, taken to lie inside the margin; `fixed_cost` is their cost.
    """

    rows: Matrix
    cost: Floats
    n_terms: int
    linear: Floats
    fixed_cost: float

    @property
    def can_balance(self) -> bool:
        """With an intercept, the classes' duals must have equal sums, and these rows need room for that."""
        if len(self.linear) == self.n_terms:
            return True
        return bool(abs(2 * self.linear[-1] + (self.rows[-1:] @ self.cost)[0]) < 0.9 * self.cost.sum())

    def only(self, some: Ints, fixed_duals: Floats) -> "Subproblem":
        """Some of the rows, while the others keep the duals in `fixed_duals` (rows,)."""
        linear, fixed_cost = self.linear + self.rows @ fixed_duals, self.fixed_cost + float(fixed_duals.sum())
        return Subproblem(self.rows[:, some], self.cost[some], self.n_terms, linear, fixed_cost)

    def least_objective(self, dual: Floats) -> float:
        """At the optimum, the objective is at least half the sum of all the duals."""
        return (self.fixed_cost + float(dual.sum())) / 2


def finish(
    part: Subproblem, steps: Iterator[tuple[Floats, Floats, float]], tolerance: float
) -> tuple[Floats, Floats, float]:
    """theta, the duals (rows,), and the duality gap, which like `tolerance` is a share of the objective."""
    theta, dual, best, idle = np.zeros(len(part.linear)), part.cost / 2, None, 0
    for theta, dual, slack in islice(steps, MOST_STEPS):
        objective = part.least_objective(dual)
        if slack > 10 * tolerance * objective:
            continue
        residual = part.linear + part.rows @ dual
        residual[: part.n_terms] -= theta[: part.n_terms]
        gap = row_gaps(theta @ part.rows, dual, part.cost) + stationarity_gap(residual, theta, part.n_terms)
        idle += 1
        if best is None or gap / objective < best[2]:
            best, idle = (theta, dual.copy(), gap / objective), 0
        if best[2] <= tolerance or idle == MOST_IDLE_STEPS:
            break
    return best or (theta, dual, np.inf)


def iterates(part: Subproblem, guess: Floats) -> Iterator[tuple[Floats, Floats, float]]:
    """After each step: theta, the duals (until the next step) and the sum of the complementary products.

    guess: (rows,) the margins expected.
    """
    rows, cost, n_rows = part.rows, part.cost, len(part.cost)
    product = max(float(np.abs(guess - 1) @ cost), 1e-6 * cost.sum()) / n_rows
    state, step = _centred(guess, cost, product), np.empty((4, n_rows))
    theta, margin = np.zeros(len(part.linear)), np.zeros(n_rows)
    penalised = (np.arange(len(theta)) < part.n_terms).astype(float)
    curvature, at_rest = np.empty(n_rows), np.empty(n_rows)
    taken, before = 0, np.inf
    while True:
        step.fill(0.0)
        slack = _linearise(state, step, margin, 0.0, curvature, at_rest)
        if (factor := newton_factor(rows, curvature, part.n_terms)) is None:
            return
        descent = part.linear - penalised * theta
        move = dpotrs(factor, rows @ at_rest + descent)[0] @ rows
        left = _direct(state, step, move, 0.0, curvature, at_rest, False) / slack
        if not taken and left > 0.9 and product < 1e12 * cost.max():
            # The guess was too sure of itself to be corrected in long steps.
            product *= 10
            state = _centred(guess, cost, product)
            continue
        centring = min(left, 1.0) ** 3
        if slack >= before or taken > MOST_CORRECTED_STEPS:
            step[:], centring = 0.0, max(centring, 0.2)
        target, taken, before = centring * slack / (2 * n_rows), taken + 1, slack
        _linearise(state, step, margin, target, curvature, at_rest)
        # The state's step does not depend on where theta was, so theta may always go the whole way.
        change = dpotrs(factor, rows @ at_rest + descent)[0]
        move = change @ rows
        theta, margin = theta + change, margin + move
        yield theta, state[DUAL], _direct(state, step, move, target, curvature, at_rest, True)


@kernel
def _centred(margin: Floats, cost: Floats, product: float) -> Floats:
    """The state on the central path that has these margins, and this value of each complementary product."""
    state = np.empty((4, len(cost)))
    for i in range(len(cost)):
        smoothing, excess = product / cost[i], margin[i] - 1.0
        far = abs(excess) + np.sqrt(excess * excess + 4 * smoothing * smoothing)
        small, large = cost[i] * 2 * smoothing / (2 * smoothing + far), cost[i] * far / (2 * smoothing + far)
        state[DUAL, i], state[ROOM, i] = (small, large) if excess > 0 else (large, small)
        state[ABOVE, i], state[BELOW, i] = product / state[DUAL, i], product / state[ROOM, i]
    return state


def stationarity_gap(residual: Floats, theta: Floats, n_terms: int) -> float:
    """What the gap owes to w differing from the duals' sum of rows, and to duals that do not balance."""
    unbalanced = abs(residual[-1]) * (1 + abs(theta[-1])) if len(theta) > n_terms else 0.0
    return float(residual[:n_terms] @ residual[:n_terms] / 2 + unbalanced)


def pieces(n_rows: int) -> list[slice]:
    return [slice(start, start + PIECE_ROWS) for start in range(0, n_rows, PIECE_ROWS)]


def newton_factor(rows: Matrix, curvature: Floats, n_terms: int) -> Floats | None:
    """The upper Cholesky factor of the curvature of the penalty and of the rows."""
    if scipy.sparse.issparse(rows):
        system = scipy.sparse.csr_array((rows * curvature) @ rows.T).toarray()
    else:
        system = np.zeros((len(rows), len(rows)))
        for piece in pieces(len(curvature)):
            scaled = rows[:, piece] * np.sqrt(curvature[piece])
            system += scaled @ scaled.T
    diagonal = system.reshape(-1)[:: len(system) + 1]
    diagonal[:n_terms] += 1.0
    # Rounding in rows of high curvature can hide the penalty, which is all that collinear terms have.
    for lift in (1e-15, 1e-14, 1e-12, 1e-10):
        diagonal *= 1 + lift
        factor, failed = dpotrf(system.T, clean=False)
        if not failed:
            return np.asarray(factor)
    return None


@kernel
def row_gaps(margin: Floats, dual: Floats, cost: Floats) -> float:
    """What the gap owes to duals that do not suit their rows' margins."""
    total = 0.0
    for i in range(len(cost)):
        short = 1.0 - margin[i]
        total += max(short - MARGIN_ROUNDING, 0.0) * (cost[i] - dual[i]) + max(-short, 0.0) * dual[i]
    return total


# Fused, this would round one way or another by where its short arrays lie in memory.
@exact_kernel
def _linearise(
    state: Floats, step: Floats, margin: Floats, target: float, curvature: Floats, at_rest: Floats
) -> float:
    """Fill in how each dual answers a move of its margin: it becomes `at_rest - curvature * move`.

    `step` is the predictor's, or zero. Returns the sum of the complementary products.
    """
    slack, largest = 0.0, 0.0
    for i in range(len(at_rest)):
        largest = max(largest, state[DUAL, i])
    least = REGULARISATION / largest
    for i in range(len(at_rest)):
        dual, room, above, below = state[DUAL, i], state[ROOM, i], state[ABOVE, i], state[BELOW, i]
        up = (target - step[DUAL, i] * step[ABOVE, i]) / dual
        down = (target - step[ROOM, i] * step[BELOW, i]) / room
        curvature[i] = 1.0 / (above / dual + below / room + least)
        at_rest[i] = dual + curvature[i] * (1.0 - margin[i] + up - down)
        slack += dual * above + room * below
    return slack


@kernel
def _direct(
    state: Floats,
    step: Floats,
    move: Floats,
    target: float,
    curvature: Floats,
    at_rest: Floats,
    take: bool,
) -> float:
    """Fill in the step, and return the sum of the complementary products at its end, short of any bound."""
    steepest = 0.0
    for i in range(len(at_rest)):
        dual, room, above, below = state[DUAL, i], state[ROOM, i], state[ABOVE, i], state[BELOW, i]
        change = at_rest[i] - dual - curvature[i] * move[i]
        rise = (target - step[DUAL, i] * step[ABOVE, i] - above * change) / dual - above
        fall = (target - step[ROOM, i] * step[BELOW, i] + below * change) / room - below
        step[DUAL, i], step[ROOM, i], step[ABOVE, i], step[BELOW, i] = change, -change, rise, fall
        steepest = max(steepest, -change / dual, change / room, -rise / above, -fall / below)
    length, slack = min(1.0, 0.995 / steepest), 0.0
    for i in range(len(at_rest)):
        dual, room = state[DUAL, i] + length * step[DUAL, i], state[ROOM, i] + length * step[ROOM, i]
        above, below = state[ABOVE, i] + length * step[ABOVE, i], state[BELOW, i] + length * step[BELOW, i]
        slack += dual * above + room * below
        if take:
            state[DUAL, i], state[ROOM, i], state[ABOVE, i], state[BELOW, i] = dual, room, above, below
    return slack
