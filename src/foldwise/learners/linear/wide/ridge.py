"""Ridge paths without a terms x terms matrix.

Both minimise sum(share * residual^2) + alpha |w|^2 for terms of shape (terms, rows) and a centred y.
"""

import numpy as np
import scipy.linalg

from foldwise.core.arrays import Bools, Floats, Matrix
from foldwise.learners.kernel import kernel

EPSILON = np.finfo(float).eps
# The kernel squares the condition number, so it serves only penalties above this share of its trace.
LEAST_KERNEL_PENALTY = 1e-8
TOLERANCE = 1e-11
MOST_ITERATIONS = 5_000


def spectrum(terms: Floats, share: Floats, least_alpha: float) -> tuple[Floats, Floats, Floats | None]:
    """The weighted terms' squared singular values (rank,) and their vectors over rows (rows, rank).

    Where the penalty is too weak for the rows x rows kernel, also the vectors over terms (terms, rank).
    """
    root = np.sqrt(share)
    if len(terms) >= len(share):
        gram = (terms.T @ terms) * root * root[:, None]
        if least_alpha > LEAST_KERNEL_PENALTY * np.trace(gram):
            squares, over_rows = np.linalg.eigh(gram)
            kept = squares > EPSILON * len(share) * squares[-1]
            return squares[kept], over_rows[:, kept], None
    # Householder reflections keep the digits of small terms only if the large ones come first.
    order = np.argsort(-np.abs(terms).max(axis=1), kind="stable")
    over_terms, values, over_rows = scipy.linalg.svd(
        terms[order] * root, full_matrices=False, overwrite_a=True, check_finite=False
    )
    kept = values > EPSILON * max(terms.shape) * values[0]
    return values[kept] ** 2, over_rows[kept].T, over_terms[np.argsort(order)][:, kept]


def dense_ridge_path(terms: Floats, y: Floats, share: Floats, alphas: Floats) -> tuple[Floats, Floats]:
    """Coefficients (alphas, terms) and degrees of freedom (alphas,), from one decomposition."""
    root = np.sqrt(share)
    squares, over_rows, over_terms = spectrum(terms, share, alphas.min())
    shrink = 1 / (squares + alphas[:, None])
    dual = shrink * ((root * y) @ over_rows)
    if over_terms is None:
        return (dual @ (over_rows.T * root)) @ terms.T, shrink @ squares
    return (dual * np.sqrt(squares)) @ over_terms.T, shrink @ squares


def left_out_residuals(
    terms: Floats, y: Floats, share: Floats, alphas: Floats, centre: bool
) -> Floats | None:
    """(rows, alphas) by the hat-matrix identity; None where rounding would spoil it."""
    root = np.sqrt(share)
    squares, over_rows, _ = spectrum(terms, share, alphas.min())
    unfitted = alphas / (squares[:, None] + alphas)
    # What lies outside the terms' span is left unfitted under any penalty.
    outside = np.eye(len(y)) - over_rows @ over_rows.T - centre * np.outer(root, root)
    outside *= len(squares) + centre < len(y)
    residuals = (over_rows * ((root * y) @ over_rows)) @ unfitted + (outside @ (root * y))[:, None]
    slack = over_rows**2 @ unfitted + outside.diagonal()[:, None]
    return np.asarray(residuals / slack / root[:, None]) if slack.min() > 1e-6 else None


def shifted_ridge_path(
    terms: Matrix, y: Floats, share: Floats, alphas: Floats, centre: bool, gap: float
) -> tuple[Floats, Bools]:
    """Coefficients (alphas, terms) for falling alphas, and which are proven to be within `gap` of optimal.

    gap: a share of the objective, and of all that the fit has gained. At 0, it goes on to rounding.

    One run of conjugate gradients serves them all, since shifted systems share a Krylov space. It starts
    from zero, so alpha = 0 gives the solution of least norm.
    """
    by_row, residual = terms.T, y.copy()
    gradient = terms @ (share * y)
    coef, directions = np.zeros((len(alphas), len(gradient))), np.tile(gradient, (len(alphas), 1))
    shifts, ratio, older_ratio = alphas - alphas[-1], np.ones(len(alphas)), np.ones(len(alphas))
    norms = np.sqrt(terms.power(2) @ share)
    inverse_norms = 1 / np.where(norms > 0, norms, np.inf)
    goal = TOLERANCE * np.linalg.norm(gradient * inverse_norms)
    square, older_step, momentum, done = gradient @ gradient, 1.0, 0.0, 0
    total, gained, proven = share @ y**2, np.zeros(len(alphas)), np.zeros(len(alphas), bool)
    for _ in range(MOST_ITERATIONS):
        # The objective's excess is at most the squared gradient over alpha.
        is_proven = ratio**2 * square < gap * alphas * np.minimum(total - gained, gained)
        is_done = is_proven | (ratio * np.linalg.norm(gradient * inverse_norms) <= goal)
        proven[done:] = is_proven[done:]
        done += int(np.append(is_done[done:], False).argmin())
        if done == len(alphas):
            break
        move = by_row @ directions[-1]
        move -= centre * (share @ move)
        step = square / (share @ move**2 + alphas[-1] * (directions[-1] @ directions[-1]))
        residual -= step * move
        gradient = terms @ (share * residual) - alphas[-1] * (coef[-1] + step * directions[-1])
        # Each shifted system's gradient is `ratio` times that of the weakest penalty.
        carried = step * momentum / older_step * (1 - ratio[done:] / older_ratio[done:])
        change = 1 / (1 + step * shifts[done:] + carried)
        gained[done:] += step * change * ratio[done:] ** 2 * square
        older_ratio[done:], older_step, older_square = ratio[done:], step, square
        ratio[done:] *= change
        square = gradient @ gradient
        momentum = square / older_square
        _advance(coef[done:], directions[done:], gradient, step * change, momentum * change**2, ratio[done:])
    return coef, proven


@kernel
def _advance(
    coef: Floats, directions: Floats, gradient: Floats, step: Floats, momentum: Floats, ratio: Floats
) -> None:
    for a in range(len(coef)):
        for j in range(len(gradient)):
            coef[a, j] += step[a] * directions[a, j]
            directions[a, j] = ratio[a] * gradient[j] + momentum[a] * directions[a, j]
