"""What a linear solver is asked (rows, splits and a path of penalties), and the fits that it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from operator import add
from typing import Any, Protocol, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.core.splits import Splits
from foldwise.learners.profile import totals_by_block
from foldwise.objectives.losses import Hinge, LogLoss, Loss, Squared
from foldwise.objectives.penalty import ALPHA, ALPHA_OF_SUM, C, Penalty, Strength
from foldwise.objectives.response import Observed, Response

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Batch(Observed):
    """Some rows. Nothing may write to these arrays: they can be the user's own.

    X: (rows, columns), finite; dense float64 or float32 in either order, or sparse (CSR or CSC).
    block: (rows,) as in `Splits`; a batch need not hold every block.
    start: the position of the batch's first row among all rows.
    """

    X: Matrix
    response: Response
    block: Ints
    start: int = 0


class Rows(Protocol):
    """The rows to learn from: in memory, streamed from files, or spread over workers."""

    @property
    def n_columns(self) -> int: ...

    @property
    def whole(self) -> Batch | None:
        """Every row at once, or None where they stream."""

    def reduce(
        self, summarise: Callable[[Batch], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """One pass: summarise each batch, and merge the summaries in row order.

        Both functions may run in another process, so they must pickle and must not hold the rows.
        """


@dataclass(frozen=True)
class RowsInMemory:
    whole: Batch

    @property
    def n_columns(self) -> int:
        return int(self.whole.X.shape[1])

    def reduce(
        self, summarise: Callable[[Batch], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return summarise(self.whole)


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows and splits, shared by every path that is fitted to them.

    term_map: how preparation that is learned inside each fold reaches the solvers. The terms that split
        i fits are `X @ term_map(i)`, a sparse (columns, terms) matrix that encodes the split's own
        imputation, encoding and centring. Every split has the same number of terms, and a term that a split
        does not use is all zeros. None means that the terms are the columns. A map implies an intercept.
    loss: the loss whose best constant is the baseline. Each path brings the loss that it minimises.
    approximate: with leave-one-out splits, allows the one-step approximation in place of refits.
    totals: as `block_totals` gives them with the weights first, where the caller has summed them already.
    """

    rows: Rows
    splits: Splits
    loss: Loss = field(default_factory=Squared)
    term_map: Callable[[int], Matrix] | None = None
    approximate: bool = False
    jobs: int = 1
    totals: Floats | None = None


@dataclass(frozen=True)
class Path:
    """One model over a grid of strengths: the weighted mean loss, plus a multiple of the penalty.

    strength: how a strength sets that multiple.
    strengths: alpha or C, distinct, from the strongest penalty to the weakest. None asks the solver for a
        geometric grid of `n_strengths` (or its own default) that follows the data.
    standardize: penalise the coefficients of terms scaled to unit variance within each split.
    needs_complexity: if not, a solver may give the number of terms where degrees of freedom are dear.
    may_end_early: the solver's own grid may end once the held-out loss has clearly turned up.
    """

    loss: Loss
    penalty: Penalty = field(default_factory=Penalty)
    strength: Strength = ALPHA
    strengths: Floats | None = None
    n_strengths: int | None = None
    standardize: bool = True
    fit_intercept: bool = True
    needs_complexity: bool = True
    may_end_early: bool = False

    @classmethod
    def ridge(cls, strengths: Floats | None = None, **options: Any) -> Self:
        """RSS + alpha |w|^2. At alpha = 0 it is least squares, of least norm where that is not unique."""
        return cls.bridge(2.0, strengths, **options)

    @classmethod
    def bridge(cls, q: float, strengths: Floats | None = None, **options: Any) -> Self:
        """RSS + alpha sum |w_j|^q."""
        return cls(Squared(), Penalty(q=q), ALPHA_OF_SUM, strengths, **options)

    @classmethod
    def elastic_net(cls, l1_ratio: float, strengths: Floats | None = None, **options: Any) -> Self:
        """RSS/(2n) + alpha (r |w|_1 + (1-r)/2 |w|^2). At r = 1 it is the lasso."""
        return cls.glm(Squared(), l1_ratio, strengths, **options)

    @classmethod
    def glm(cls, loss: Loss, l1_ratio: float = 0.0, strengths: Floats | None = None, **options: Any) -> Self:
        """deviance/(2n) + alpha (r |w|_1 + (1-r)/2 |w|^2)."""
        return cls(loss, Penalty(l1_ratio), ALPHA, strengths, **options)

    @classmethod
    def logistic(
        cls, n_classes: int = 2, l1_ratio: float = 0.0, strengths: Floats | None = None, **options: Any
    ) -> Self:
        """C sum(log-loss) + r |w|_1 + (1-r)/2 |w|^2. At C = inf it is unpenalised."""
        return cls(LogLoss(n_classes), Penalty(l1_ratio), C, strengths, **options)

    @classmethod
    def svm(cls, n_classes: int = 2, strengths: Floats | None = None, **options: Any) -> Self:
        """C sum(hinge) + |w|^2/2."""
        return cls(Hinge(n_classes), Penalty(), C, strengths, **options)

    @property
    def is_smooth(self) -> bool:
        """Whether a fit moves only a little when its rows do."""
        return self.loss.is_smooth and self.penalty.is_convex

    @property
    def ends_early(self) -> bool:
        """A grid that was given is fitted in full. So is any under the squared loss, whose end is cheap."""
        return self.may_end_early and self.strengths is None and not isinstance(self.loss, Squared)

    @property
    def measures_complexity(self) -> bool:
        """If not, the non-zero terms may be counted, which under an L1 penalty still shows a null model."""
        return self.needs_complexity or not self.penalty.l1_ratio

    def weighted(self, weights: Floats | None) -> Self:
        """The same path, with a weight on each term's penalty."""
        return replace(self, penalty=replace(self.penalty, weights=weights))


@dataclass(frozen=True)
class PathFit:
    """One split's models along a path, in the terms' own units: scores are `terms @ coef + intercept`.

    There is one output for regression and for two classes, and otherwise one for each class.

    coef: (strengths, outputs, terms), or (strengths, outputs, len(used)).
    intercept: (strengths, outputs).
    converged: (strengths,) whether the optimality certificate was met.
    used: for wide problems, the only terms that are ever non-zero.
    """

    coef: Floats
    intercept: Floats
    converged: Bools
    used: Ints | None = None

    def all_coef(self, n_terms: int) -> Floats:
        if self.used is None:
            return self.coef
        coef = np.zeros((*self.coef.shape[:2], n_terms))
        coef[:, :, self.used] = self.coef
        return coef

    def on_columns(self, problem: Problem, split: int, candidates: Ints | slice = slice(None)) -> "Weights":
        """Some candidates of this split's fit, as they act on the columns of X."""
        intercept, used = self.intercept[candidates], self.used
        coef = self.coef[candidates].reshape(intercept.size, self.coef.shape[2]).T
        if problem.term_map is None or not len(coef):
            return Weights(coef, intercept, used)
        terms = problem.term_map(split)
        return Weights(np.asarray((terms if used is None else terms.tocsc()[:, used]) @ coef), intercept)


@dataclass(frozen=True)
class Fits:
    """A path fitted to every split and to all the rows.

    complexity: (strengths,) effective degrees of freedom of the full fit, not counting intercepts.
    folds: one for each split; empty under leave-one-out, where `left_out` stands in.
    left_out: (rows, strengths, outputs) each row's score from the fit without it, before any offset.
    left_out_converged: (strengths,) whether all those fits met their certificate; None means yes.
    separable: the unpenalised terms have no finite optimum: they tell the classes apart without error, or
        they single out rows whose counts are all zero.
    """

    strengths: Floats
    full: PathFit
    complexity: Floats
    folds: Sequence[PathFit] = ()
    left_out: Floats | None = None
    left_out_converged: Bools | None = None
    separable: bool = False


@dataclass(frozen=True)
class Weights:
    """coef: (columns or len(used), candidates x outputs). intercept: (candidates, outputs)."""

    coef: Floats
    intercept: Floats
    used: Ints | None = None

    def __call__(self, X: Matrix) -> Floats:
        """(rows, candidates, outputs)"""
        flat = np.asarray((X if self.used is None else X[:, self.used]) @ self.coef)
        return np.asarray(flat.reshape(X.shape[0], *self.intercept.shape) + self.intercept)


def once_per_problem(compute: Callable[[Problem], Summary]) -> Callable[[Problem], Summary]:
    """Keep a result for as long as its problem lives, so that later paths reuse it."""
    known: WeakKeyDictionary[Problem, Summary] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(problem: Problem) -> Summary:
        if problem not in known:
            known[problem] = compute(problem)
        return known[problem]

    return remembered


def block_totals(problem: Problem, loss: Loss | None = None) -> Floats:
    """(blocks, sums) the totals of `constant_sums`, for the problem's own loss unless another is given."""
    return _totals(problem, loss or problem.loss)[:, 1:]


def block_weights(problem: Problem) -> Floats:
    return _totals(problem, problem.loss)[:, 0]


@once_per_problem
def _known_totals(problem: Problem) -> dict[Loss, Floats]:
    return {} if problem.totals is None else {problem.loss: problem.totals}


def _totals(problem: Problem, loss: Loss) -> Floats:
    if loss not in (known := _known_totals(problem)):
        known[loss] = problem.rows.reduce(partial(_batch_totals, loss, problem.splits.n_blocks), add)
    return known[loss]


def _batch_totals(loss: Loss, n_blocks: int, batch: Batch) -> Floats:
    return totals_by_block(loss, batch.response, batch.block, n_blocks)
