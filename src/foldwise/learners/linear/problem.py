"""What an engine is asked: rows, splits, and the path of models to fit to them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, TypeVar

from foldwise.core.arrays import Array, Bools, Floats, Ints, Matrix
from foldwise.core.splits import Splits
from foldwise.objectives.losses import Hinge, LogLoss, Loss, Squared
from foldwise.objectives.penalty import ALPHA, ALPHA_OF_SUM, C, Penalty, Strength
from foldwise.objectives.response import Response

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Batch:
    """Some rows. Nothing may write to these arrays: they can be the user's own.

    X: (rows, columns), finite; dense float64 or float32 in either order, or sparse (CSR or CSC).
    block: (rows,) as in `Splits`; a batch need not hold every block.
    start: the position of the batch's first row among all rows.
    """

    X: Matrix
    response: Response
    block: Ints
    start: int = 0

    @property
    def y(self) -> Array:
        return self.response.y

    @property
    def weight(self) -> Floats | None:
        return self.response.weight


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


class Clipping(Protocol):
    """Terms whose inputs are held at the edge of the training range. It must pickle."""

    @property
    def terms(self) -> Bools:
        """(terms,) those that are held."""

    def outside(self, X: Floats, split: int) -> Bools:
        """(rows,) those with an input beyond the split's training range."""

    def rows(self, X: Floats, split: int) -> Matrix:
        """The rows of X as they would be with their inputs clipped to the split's training range."""


@dataclass(frozen=True)
class Problem:
    """Rows and splits, shared by every path that is fitted to them.

    term_map: how preparation that is learned inside each fold reaches the engines. The terms that split
        i fits are `X @ term_map(i)`, a sparse (columns, terms) matrix that encodes the split's own
        imputation, encoding and centring. Every split has the same number of terms, and a term that a split
        does not use is all zeros. None means that the terms are the columns. A map implies an intercept.
    loss: the loss whose best constant is the baseline. Each path brings the loss that it minimises.
    approximate: with leave-one-out splits, allows the one-step approximation in place of refits.
    shared: sums that one path made and the next can reuse, such as the blocks' moments.
    holding: changes how held-out rows are scored, and never a fit.
    ceilings: (splits + 1,) the highest score that each split's models may give.
    """

    rows: Rows
    splits: Splits
    loss: Loss = field(default_factory=Squared)
    term_map: Callable[[int], Matrix] | None = None
    approximate: bool = False
    jobs: int = 1
    shared: dict[Any, Any] = field(default_factory=dict, compare=False)
    holding: Clipping | None = None
    ceilings: Floats | None = None


@dataclass(frozen=True)
class Path:
    """One model over a grid of strengths: the weighted mean loss, plus a multiple of the penalty.

    strength: how a strength sets that multiple.
    strengths: alpha or C, distinct, from the strongest penalty to the weakest. None asks the engine for a
        geometric grid of `n_strengths` (or its own default) that follows the data.
    standardize: penalise the coefficients of terms scaled to unit variance within each split.
    needs_complexity: if not, an engine may give the number of terms where degrees of freedom are dear.
    """

    loss: Loss
    penalty: Penalty = field(default_factory=Penalty)
    strength: Strength = ALPHA
    strengths: Floats | None = None
    n_strengths: int | None = None
    standardize: bool = True
    fit_intercept: bool = True
    needs_complexity: bool = True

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
    def measures_complexity(self) -> bool:
        """If not, the non-zero terms may be counted, which under an L1 penalty still shows a null model."""
        return self.needs_complexity or not self.penalty.l1_ratio

    def weighted(self, weights: Floats | None) -> Self:
        """The same path, with a weight on each term's penalty."""
        return replace(self, penalty=replace(self.penalty, weights=weights))
