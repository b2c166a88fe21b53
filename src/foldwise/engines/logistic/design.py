"""Each split's terms, scales and classes, and its loss as a function of its own coefficients.

A split's coefficients are (outputs, terms + 1), flattened. They act on terms that are measured from a rough
centre and scaled to a mean square of 1, with the intercept last. Losses are means over the training weight.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.engines.fits import ABSENT_CLASS_SCORE
from foldwise.engines.logistic.passes import Passes
from foldwise.engines.problem import Path
from foldwise.solvers.kernel import kernel
from foldwise.solvers.log_loss import assemble

# A variance below this share of the sums that it came from is rounding.
CONSTANT = 1e-13


@dataclass(frozen=True)
class Design:
    """The first axis of every array runs over the splits, and the last split is the full fit.

    counts: (splits, blocks) how often each block counts, over the training weight. weight: that weight.
    entries, values: (splits, 2, n) and (splits, n), a sparse map from coefficients to those of `Passes`.
    shares: (splits, classes) of the training weight.
    offset: (splits, outputs) added to the scores, to rule out the classes that a split lacks.
    unit: (splits, terms + 1) what each term was divided by. origin: what was subtracted from it first.
    penalised: (splits, coefficients) the factor that gives the coefficients on which the penalty acts.
    free: (splits, coefficients) False where a coefficient stays at zero.
    """

    passes: Passes
    counts: Floats
    weight: Floats
    entries: Ints
    values: Floats
    shares: Floats
    offset: Floats
    unit: Floats
    origin: Floats
    penalised: Floats
    free: Bools

    @classmethod
    def of(
        cls, passes: Passes, train: Floats, classes: Floats, maps: list[object] | None, path: Path
    ) -> Self:
        """train: (splits, blocks) as in `Splits`. classes: (blocks, classes) weights."""
        totals = train @ classes
        weight = np.where(totals.any(axis=1), totals.sum(axis=1), 1.0)
        counts, present = train / weight[:, None], totals > 0
        entries, values, n_terms = _sparse(maps, len(train), len(passes.centre))
        # With every score at zero, each row's curvature is a quarter.
        zero = np.zeros((1, 1, len(passes.centre) + 1))
        with np.errstate(invalid="ignore", over="ignore"):
            moments = 4 * _column_hessians(passes, zero, counts)[:, 0]
        if not np.isfinite(moments).all():
            raise FoldwiseError(
                "X holds NaN, infinity or a value too large to square. Fill in or drop those values."
            )
        every = np.arange(len(train))
        inward = entries[:, ::-1].copy()
        sizes = _mapped(np.sqrt(np.einsum("skii->ski", moments)), every, inward, np.abs(values), n_terms + 1)
        moments = _sandwiched(moments, every, inward, values, n_terms + 1)[:, 0]
        mean, square = moments[:, -1], np.einsum("sii->si", moments)
        varies = square - mean**2 > CONSTANT * sizes[:, 0] ** 2
        spread = np.sqrt(np.where(varies, square - mean**2, 0.0))
        centres = np.tile(np.append(passes.centre, 0.0), (len(train), 1, 1))
        origin = _mapped(centres, every, inward, values, n_terms + 1)[:, 0]
        if path.fit_intercept:
            free, unit = varies.copy(), np.sqrt(np.where(varies, square, 1.0))
        else:
            entries, values = _uncentred(entries, values, origin, len(passes.centre))
            size = np.hypot(spread, origin + mean)
            free, unit, origin = size > 0, np.where(size > 0, size, 1.0), np.zeros_like(origin)
        free[:, -1] = path.fit_intercept
        penalised = (np.where(varies, spread, 1.0) if path.standardize else 1.0) / unit
        penalised[:, -1] = 0
        offset = np.where(present, 0.0, ABSENT_CLASS_SCORE)
        learns = present & (present.sum(axis=1, keepdims=True) > 1)
        if classes.shape[1] == 2:
            offset, learns = offset[:, 1:] - offset[:, :1], learns[:, 1:]
        return cls(
            passes,
            counts,
            weight,
            entries,
            values * np.take_along_axis(free / unit, entries[:, 0], axis=1),
            totals / weight[:, None],
            offset,
            unit,
            origin,
            np.tile(penalised, offset.shape[1]),
            (learns[:, :, None] & free[:, None]).reshape(len(train), -1),
        )

    @property
    def outputs(self) -> int:
        return int(self.offset.shape[1])

    def null_models(self) -> Floats:
        """(splits, coefficients) the best models with no terms."""
        logs = np.log(np.where(self.shares > 0, self.shares, 1.0))
        coef = np.zeros((*self.offset.shape, self.unit.shape[1]))
        coef[:, :, -1] = np.diff(logs) if self.outputs == 1 else logs
        return np.asarray(coef.reshape(self.free.shape) * self.free)

    def on_columns(self, coef: Floats, splits: Ints) -> Floats:
        shaped = coef.reshape(len(splits), self.outputs, -1)
        mapped = _mapped(shaped, splits, self.entries, self.values, len(self.passes.centre) + 1)
        mapped[:, :, -1] += self.offset[splits]
        return mapped

    def on_terms(self, sums: Floats, splits: Ints) -> Floats:
        """From (models, n, columns + 1) to (models, n, terms + 1), as for gradients or rows."""
        return _mapped(sums, splits, self.inward, self.values, self.unit.shape[1])

    @cached_property
    def inward(self) -> Ints:
        return self.entries[:, ::-1].copy()

    def gradients(self, coef: Floats, splits: Ints) -> tuple[Floats, Floats, Floats]:
        """Each model's loss, share of mistakes and gradient, on the training rows of its split."""
        loss, mistakes, gradient = self.passes.gradients(self.on_columns(coef, splits), self.counts[splits])
        return loss.copy(), mistakes, self.on_terms(gradient, splits).reshape(coef.shape)

    def hessians(self, coef: Floats, splits: Ints) -> Floats:
        return self._whole(self.passes.hessians(self.on_columns(coef, splits), self.counts[splits]), splits)

    def shared_hessians(self, coef: Floats) -> Floats:
        """(models, splits, n, n) every split's Hessian at some models of the full fit, for the cost of one."""
        every = np.arange(len(self.counts))
        parts = _column_hessians(
            self.passes, self.on_columns(coef, np.full(len(coef), every[-1])), self.counts
        )
        return np.array([self._whole(parts[:, i], every) for i in range(len(coef))])

    def _whole(self, parts: Floats, splits: Ints) -> Floats:
        return assemble(
            _sandwiched(parts, splits, self.inward, self.values, self.unit.shape[1]), self.outputs
        )

    def in_own_units(self, coef: Floats) -> tuple[Floats, Floats]:
        """(splits, strengths, coefficients) as the coefficients and intercepts of `PathFit`."""
        coef = coef.reshape(*coef.shape[:2], self.outputs, -1) / self.unit[:, None, None]
        intercept = coef[..., -1] - np.vecdot(coef, self.origin[:, None, None])
        if self.outputs > 1:
            present = (self.offset == 0)[:, None]
            total = (intercept * present).sum(axis=2, keepdims=True)
            intercept = (intercept - total / np.maximum(present.sum(axis=2, keepdims=True), 1)) * present
        return np.ascontiguousarray(coef[..., :-1]), intercept + self.offset[:, None]


def _column_hessians(passes: Passes, coef: Floats, counts: Floats) -> Floats:
    """(splits, models, pairs, columns + 1, columns + 1), from the blocks' sums unless blocks are many."""
    n_splits, n_blocks = counts.shape
    if n_blocks <= 2 * n_splits:
        return np.tensordot(counts, passes.block_hessians(coef, n_blocks), 1)
    parts = passes.hessians(np.tile(coef, (n_splits, 1, 1)), np.repeat(counts, len(coef), axis=0))
    return parts.reshape(n_splits, len(coef), *parts.shape[1:])


def _sparse(maps: list[object] | None, n_splits: int, n_columns: int) -> tuple[Ints, Floats, int]:
    """The (term, column) entries and values of each split's map, with the intercept's; and how many terms."""
    if maps is None:
        return (
            np.tile(np.arange(n_columns + 1), (n_splits, 2, 1)),
            np.ones((n_splits, n_columns + 1)),
            n_columns,
        )
    matrices = [scipy.sparse.coo_array(each) for each in maps]
    n_terms, longest = matrices[0].shape[1], max(each.nnz for each in matrices) + 1
    entries, values = np.zeros((n_splits, 2, longest), np.int64), np.zeros((n_splits, longest))
    for split, each in enumerate(matrices):
        entries[split, :, : each.nnz], values[split, : each.nnz] = (each.col, each.row), each.data
    entries[:, :, -1], values[:, -1] = (n_terms, n_columns), 1.0
    return entries, values, n_terms


def _uncentred(entries: Ints, values: Floats, origin: Floats, ones: int) -> tuple[Ints, Floats]:
    """Give each term its centre back, through the column of ones."""
    more = np.broadcast_arrays(np.arange(origin.shape[1]), np.full(origin.shape, ones))
    return np.concatenate([entries, np.stack(more, axis=1)], axis=2), np.hstack([values, origin])


def _mapped(source: Floats, splits: Ints, entries: Ints, values: Floats, width: int) -> Floats:
    """Apply each model's sparse map to the last axis of `source` (models, n, ...)."""
    mapped = np.zeros((*source.shape[:2], width))
    _add_mapped(np.ascontiguousarray(source), splits, entries, values, mapped)
    return mapped


def _sandwiched(matrices: Floats, splits: Ints, entries: Ints, values: Floats, width: int) -> Floats:
    """Apply the maps to both sides of symmetric matrices, (models, pairs, n, n)."""
    count, pairs, n, _ = matrices.shape
    half = _mapped(matrices.reshape(count, -1, n), splits, entries, values, width)
    half = half.reshape(count, pairs, n, width).mT.reshape(count, -1, n)
    return _mapped(half, splits, entries, values, width).reshape(count, pairs, width, width)


@kernel
def _add_mapped(source: Floats, splits: Ints, entries: Ints, values: Floats, out: Floats) -> None:
    for m in range(len(source)):
        origins, ends, value = entries[splits[m], 0], entries[splits[m], 1], values[splits[m]]
        for k in range(source.shape[1]):
            for e in range(len(value)):
                out[m, k, np.uint64(ends[e])] += value[e] * source[m, k, np.uint64(origins[e])]
