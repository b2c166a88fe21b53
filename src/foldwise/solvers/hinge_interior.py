"""The hinge loss on a few rows, by a primal-dual interior-point method with Mehrotra's corrector.

Minimises |w|^2/2 - pull @ theta + sum(cost * max(0, 1 - theta @ rows)), where theta is w, followed by the
intercept if there is one. Collinear terms, duplicate rows and a solution of zero need no special care.
"""

import numpy as np
import scipy.sparse
from scipy.linalg.lapack import dpotrf, dpotrs

from foldwise.core.arrays import Floats, Matrix
from foldwise.solvers.kernel import kernel

MOST_STEPS = 150
# Steps in a row that may fail to lower the gap, once rounding is all that is left of it.
MOST_IDLE_STEPS = 3
# A margin this near to 1 differs from it by rounding alone.
MARGIN_ROUNDING = 1e-13
# No row resists more stiffly than this allows, or its rounding would drown the penalty.
LEAST_GIVE = 1e-9
BLUR = 1.0
STUCK = 0.9
PATIENCE = 50
# The rows of the state: the dual, what it lacks of the cost, and how far the margin is above and below 1.
DUAL, ROOM, ABOVE, BELOW = range(4)


def interior_point(
    rows: Matrix, cost: Floats, pull: Floats, n_terms: int, guess: Floats, pulling: float, tolerance: float
) -> tuple[Floats, Floats, float]:
    """theta, the duals (rows,), and the duality gap.

    rows: (len(theta), rows), each multiplied by its sign; dense or sparse.
    guess: (rows,) the margins expected. pulling: the summed cost of the rows that `pull` stands for.
    tolerance: the gap to reach, as a share of the objective.
    """
    blur = max(BLUR * float(np.abs(guess - 1) @ cost), 1e-6 * cost.sum()) / len(cost)
    state, step = _centred(guess - 1, cost, blur), np.zeros((4, len(cost)))
    theta, margin = np.zeros(len(pull)), np.zeros(len(cost))
    penalised = (np.arange(len(pull)) < n_terms).astype(float)
    stiffness, load = np.empty(len(cost)), np.empty(len(cost))
    best, idle = (theta, state[DUAL].copy(), np.inf), 0
    taken, before = 0, np.inf
    for _ in range(MOST_STEPS):
        step[:], give = 0.0, LEAST_GIVE / state[DUAL].max()
        slack = _linearise(state, step, margin, give, 0.0, stiffness, load)
        factor = newton_factor(rows, stiffness, n_terms)
        if factor is None:
            break
        force = pull - penalised * theta
        move = dpotrs(factor, rows @ load + force)[0] @ rows
        left = _direct(state, step, move, 0.0, stiffness, load, False)
        if not taken and left > STUCK * slack and blur < 1e12 * cost.max():
            # The guess was too sure of itself to be corrected in long steps.
            blur *= 10
            state = _centred(guess - 1, cost, blur)
            continue
        centring = min(left / slack, 1.0) ** 3
        if slack >= before or taken > PATIENCE:
            # The corrector can cycle; plain steps along the central path cannot.
            step[:], centring = 0.0, max(centring, 0.2)
        target, taken, before = centring * slack / (2 * len(cost)), taken + 1, slack
        _linearise(state, step, margin, give, target, stiffness, load)
        # The state's step does not depend on where theta was, so theta may always go the whole way.
        change = dpotrs(factor, rows @ load + force)[0]
        move = change @ rows
        theta, margin = theta + change, margin + move
        slack = _direct(state, step, move, target, stiffness, load, True)
        # At the optimum, the objective is at least half the sum of the duals.
        allowed = tolerance * (pulling + state[DUAL].sum()) / 2
        if slack > 10 * allowed:
            continue
        margin = theta @ rows
        residual = penalised * theta - pull - rows @ state[DUAL]
        gap = row_gaps(margin, state[DUAL], cost) + stationarity_gap(residual, theta, n_terms)
        best, idle = ((theta, state[DUAL].copy(), gap), 0) if gap < best[2] else (best, idle + 1)
        if gap <= allowed or idle == MOST_IDLE_STEPS:
            break
    return best if best[2] < np.inf else (theta, state[DUAL], np.inf)


def stationarity_gap(residual: Floats, theta: Floats, n_terms: int) -> float:
    """What the gap owes to w differing from the duals' sum of rows, and to the classes' duals not balancing."""
    unbalanced = abs(residual[-1]) * (1 + abs(theta[-1])) if len(theta) > n_terms else 0.0
    return float(residual[:n_terms] @ residual[:n_terms] / 2 + unbalanced)


def _centred(excess: Floats, cost: Floats, product: float) -> Floats:
    """The point of the central path at which the margins would be as guessed."""
    blur = product / cost
    far = np.abs(excess) + np.hypot(excess, 2 * blur)
    small = 2 * blur / (2 * blur + far)
    shares = np.where(excess > 0, [small, 1 - small], [1 - small, small])
    return np.concatenate([cost * shares, blur / shares])


def newton_factor(rows: Matrix, stiffness: Floats, n_terms: int) -> Floats | None:
    """The upper Cholesky factor of the curvature of the penalty and of rows that resist moving."""
    scaled = rows * np.sqrt(stiffness)
    system = scaled @ scaled.T
    system = system if isinstance(system, np.ndarray) else scipy.sparse.csr_array(system).toarray()
    diagonal = system.reshape(-1)[:: len(system) + 1]
    diagonal[:n_terms] += 1.0
    # Rounding in very stiff rows can hide the penalty, which is all that collinear terms have.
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


@kernel
def _linearise(
    state: Floats, step: Floats, margin: Floats, give: float, target: float, stiffness: Floats, load: Floats
) -> float:
    """Fill in how each dual answers a move of its margin: it becomes `load - stiffness * move`.

    `step` is the predictor's, or zero. Returns the sum of the complementary products.
    """
    slack = 0.0
    for i in range(len(load)):
        dual, room, above, below = state[DUAL, i], state[ROOM, i], state[ABOVE, i], state[BELOW, i]
        up = (target - step[DUAL, i] * step[ABOVE, i]) / dual
        down = (target - step[ROOM, i] * step[BELOW, i]) / room
        stiffness[i] = 1.0 / (above / dual + below / room + give)
        load[i] = dual + stiffness[i] * (1.0 - margin[i] + up - down)
        slack += dual * above + room * below
    return slack


@kernel
def _direct(
    state: Floats,
    step: Floats,
    move: Floats,
    target: float,
    stiffness: Floats,
    load: Floats,
    take: bool,
) -> float:
    """Fill in the step, and return the sum of the complementary products at its end, short of any bound."""
    steepest = 0.0
    for i in range(len(load)):
        dual, room, above, below = state[DUAL, i], state[ROOM, i], state[ABOVE, i], state[BELOW, i]
        change = load[i] - dual - stiffness[i] * move[i]
        rise = (target - step[DUAL, i] * step[ABOVE, i] - above * change) / dual - above
        fall = (target - step[ROOM, i] * step[BELOW, i] + below * change) / room - below
        step[DUAL, i], step[ROOM, i], step[ABOVE, i], step[BELOW, i] = change, -change, rise, fall
        steepest = max(steepest, -change / dual, change / room, -rise / above, -fall / below)
    length, slack = min(1.0, 0.995 / steepest), 0.0
    for i in range(len(load)):
        dual, room = state[DUAL, i] + length * step[DUAL, i], state[ROOM, i] + length * step[ROOM, i]
        above, below = state[ABOVE, i] + length * step[ABOVE, i], state[BELOW, i] + length * step[BELOW, i]
        slack += dual * above + room * below
        if take:
            state[DUAL, i], state[ROOM, i], state[ABOVE, i], state[BELOW, i] = dual, room, above, below
    return slack
