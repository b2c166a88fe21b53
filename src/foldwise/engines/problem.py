"""What an engine is asked: rows, splits, and the path of models to fit to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from foldwise.core.arrays import Array, Floats, Ints, Matrix
from foldwise.core.splits import Splits

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Batch:
    """Some rows. Nothing may write to these arrays: they can be the user's own.

    X: (rows, columns), finite; dense float64 or float32 in either order, or sparse (CSR or CSC).
    y: (rows,) float64 for regression, else class numbers from 0; of two classes, 1 is the positive.
    weight: (rows,) at least 0, or None for all ones. A weight of 3 means three copies of the row.
    block: (rows,) as in `Splits`; a batch need not hold every block.
    start: the position of the batch's first row among all rows.
    """

    X: Matrix
    y: Array
    weight: Floats | None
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


@dataclass(frozen=True)
class Problem:
    """Rows and splits, shared by every path that is fitted to them.

    term_map: how preparation that is learned inside each fold reaches the engines. The terms that split
        i fits are `X @ term_map(i)`, a sparse (columns, terms) matrix that encodes the split's own
        imputation, encoding and centring. Every split has the same number of terms, and a term that a split
        does not use is all zeros. None means that the terms are the columns. A map implies an intercept
        and dense X.
    n_classes: 0 for regression.
    approximate: with leave-one-out splits, allows the one-step approximation in place of refits.
    shared: sums that one path made and the next can reuse, such as the blocks' moments.
    """

    rows: Rows
    splits: Splits
    n_classes: int = 0
    term_map: Callable[[int], Matrix] | None = None
    approximate: bool = False
    jobs: int = 1
    shared: dict[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Path:
    """One model over a grid of strengths. With n the sum of the training weights and r the `l1_ratio`:

    ridge       RSS + alpha |w|^2; alpha = 0 is least squares (of least norm, where it is not unique)
    elasticnet  RSS/(2n) + alpha (r |w|_1 + (1-r)/2 |w|^2); r = 1 is the lasso
    bridge      RSS + alpha sum |w_j|^q
    logistic    C sum(log-loss) + r |w|_1 + (1-r)/2 |w|^2; C = inf is unpenalised
    svm         |w|^2/2 + C sum(hinge)

    strengths: alpha or C, distinct, from the strongest penalty to the weakest. None asks the engine for a
        geometric grid of `n_strengths` (or its own default) that follows the data.
    standardize: penalise the coefficients of terms scaled to unit variance within each split.
    needs_complexity: if not, an engine may give the number of terms where degrees of freedom are dear.
    """

    model: Literal["ridge", "elasticnet", "bridge", "logistic", "svm"]
    strengths: Floats | None = None
    n_strengths: int | None = None
    l1_ratio: float = 0.0
    q: float = 2.0
    standardize: bool = True
    fit_intercept: bool = True
    needs_complexity: bool = True
