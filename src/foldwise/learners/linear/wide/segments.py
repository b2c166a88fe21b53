"""Stretches of a path, as the solvers give them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Segment:
    """Shaped as `PathFit`, in the solvers' units."""

    coef: Floats
    intercept: Floats
    converged: Bools
    complexity: Floats
    used: Ints | None = None
    separable: bool = False

    @property
    def columns(self) -> Ints | slice:
        return slice(None) if self.used is None else self.used


def joined(segments: Sequence[Segment], n_terms: int) -> Segment:
    """One after another, over the terms that any of them uses."""
    is_used = np.zeros(n_terms, bool)
    for segment in segments:
        is_used[segment.columns] = True
    place, ends = np.cumsum(is_used) - 1, np.cumsum([len(segment.coef) for segment in segments])
    coef = np.zeros((ends[-1], segments[0].coef.shape[1], int(is_used.sum())))
    for segment, end in zip(segments, ends, strict=True):
        coef[end - len(segment.coef) : end, :, place[segment.columns]] = segment.coef
    return Segment(
        coef,
        np.concatenate([segment.intercept for segment in segments]),
        np.concatenate([segment.converged for segment in segments]),
        np.concatenate([segment.complexity for segment in segments]),
        None if is_used.all() else np.flatnonzero(is_used),
        segments[-1].separable,
    )
