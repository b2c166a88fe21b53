"""Stretches of a path, as the solvers give them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Piece:
    """Shaped as `PathFit`, in the solvers' units."""

    coef: Floats
    intercept: Floats
    converged: Bools
    complexity: Floats
    used: Ints | None = None
    separable: bool = False


def joined(pieces: Sequence[Piece], n_terms: int) -> Piece:
    """One after another, over the terms that any of them uses."""
    is_used, columns = np.zeros(n_terms, bool), [slice(None) if p.used is None else p.used for p in pieces]
    for some in columns:
        is_used[some] = True
    place, ends = np.cumsum(is_used) - 1, np.cumsum([len(piece.coef) for piece in pieces])
    coef = np.zeros((ends[-1], pieces[0].coef.shape[1], int(is_used.sum())))
    for piece, some, end in zip(pieces, columns, ends, strict=True):
        coef[end - len(piece.coef) : end, :, place[some]] = piece.coef
    return Piece(
        coef,
        np.concatenate([piece.intercept for piece in pieces]),
        np.concatenate([piece.converged for piece in pieces]),
        np.concatenate([piece.complexity for piece in pieces]),
        None if is_used.all() else np.flatnonzero(is_used),
        pieces[-1].separable,
    )
