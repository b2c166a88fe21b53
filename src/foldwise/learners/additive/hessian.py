"""A Hessian that is dense among the shapes that the data determine, and diagonal among the rest.

Most shapes are held near zero by their penalty, which then dominates their part of the Hessian. So a few
hundred *strong* shapes are all that need a factorisation. The result only steers the steps and counts degrees
of freedom: gradients are exact, and so is the minimum. Outputs are taken one at a time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.additive.basis import SparseBasis

# The diagonal grows by this share, which keeps collinear shapes with no penalty positive definite.
JITTER = 1e-10
# A Hessian is made afresh once a weak shape is this many times as strong as is needed to be called strong.
STALE = 3.0


@dataclass(frozen=True)
class Detail:
    """A shape is strong if its curvature is `least_ratio` of its penalty, and it is among the `most_shapes`
    strongest. The dense part is summed over at most `most_rows`. Several outputs share both limits."""

    least_ratio: float = 0.2
    most_shapes: int = 300
    most_rows: int = 4_000


@dataclass(frozen=True)
class Hessian:
    """Of the loss alone. diagonal: (shapes, outputs). strong, dense: one for each output."""

    curvature: Floats
    diagonal: Floats
    strong: list[Ints]
    dense: list[Floats]

    @classmethod
    def of(cls, basis: SparseBasis, curvature: Floats, ridge: Floats, detail: Detail) -> Self:
        """curvature: (rows, outputs), weighted. ridge: (shapes,) each one's penalty."""
        diagonal, outputs = basis.diagonal(curvature), curvature.shape[1]
        free = basis.shapes.block == 0
        most_shapes = int(detail.most_shapes / outputs ** (1 / 3)) + int(free.sum())
        strong: list[Ints] = []
        dense = []
        for own, by_row in zip(diagonal.T, curvature.T, strict=True):
            ratio = np.where(free, np.inf, own / ridge)
            chosen = np.flatnonzero(ratio > detail.least_ratio)
            if len(chosen) > most_shapes:
                chosen = np.sort(np.argsort(-ratio, kind="stable")[:most_shapes])
            rows, weights = _thinned(by_row, int(detail.most_rows / np.sqrt(outputs)))
            gram = basis.gram(chosen, rows, weights)
            if len(rows) < len(by_row):
                # A rare level may be missing from the rows that were kept.
                np.fill_diagonal(gram, np.maximum(gram.diagonal(), own[chosen] / 2))
            strong.append(chosen)
            dense.append(gram)
        return cls(curvature, diagonal, strong, dense)

    def serves(self, curvature: Floats, ridge: Floats, detail: Detail) -> bool:
        """The curvature is the same, as for the squared loss, and no weak shape has grown much stronger."""
        if not np.array_equal(curvature, self.curvature):
            return False
        ratio = self.diagonal[:, 0] / ridge
        ratio[self.strong[0]] = 0.0
        return bool(ratio.max() < STALE * detail.least_ratio)

    def inverse(self, ridge: Floats) -> "Inverse":
        roots = []
        for chosen, gram in zip(self.strong, self.dense, strict=True):
            penalised = gram.copy()
            penalised.flat[:: len(gram) + 1] += ridge[chosen] + JITTER * gram.diagonal()
            lower, _ = dpotrf(penalised.T, lower=True, overwrite_a=True)
            roots.append(dtrtri(lower, lower=True, overwrite_c=True)[0])
        return Inverse(ridge, 1 / (self.diagonal + ridge[:, None]), self.strong, roots)


@dataclass(frozen=True)
class Inverse:
    """Of the penalised Hessian. Among an output's strong shapes it is `root.T @ root`."""

    ridge: Floats
    diagonal: Floats
    strong: list[Ints]
    roots: list[Floats]

    def __call__(self, gradient: Floats) -> Floats:
        step = self.diagonal * gradient
        for output, (chosen, root) in enumerate(zip(self.strong, self.roots, strict=True)):
            step[chosen, output] = root.T @ (root @ gradient[chosen, output])
        # Adding the same to every class's score changes no probability.
        return step - step.mean(axis=1, keepdims=True) if len(self.roots) > 1 else step

    @cached_property
    def freedom(self) -> Floats:
        """(shapes,) effective degrees of freedom, over all outputs."""
        variance = self.diagonal.copy()
        for output, (chosen, root) in enumerate(zip(self.strong, self.roots, strict=True)):
            variance[chosen, output] = np.einsum("ij,ij->j", root, root)
        freedom = np.maximum(1 - self.ridge[:, None] * variance, 0.0)
        if len(self.roots) > 1:
            # Of a shape that every class determines, one class's share is redundant.
            return np.asarray(freedom.sum(axis=1) - np.square(freedom).mean(axis=1))
        return np.asarray(freedom[:, 0])


def _thinned(curvature: Floats, most: int) -> tuple[Ints, Floats]:
    """At most so many rows, drawn systematically in proportion to their curvature, with new curvatures."""
    if len(curvature) <= most:
        return np.arange(len(curvature)), curvature
    step = curvature.sum() / most
    chance = np.minimum(curvature / step, 1.0) if step else curvature
    # The golden ratio's multiples are evenly spread, and fall in with no period of the rows.
    rows = np.flatnonzero(np.arange(len(chance)) * 0.6180339887498949 % 1 < chance)
    return rows, np.maximum(curvature[rows], step)
