"""What a fit pays for its coefficients, and the conventions by which a strength is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Penalty:
    """sum_j weights_j (r |w_j| + (1 - r)/2 |w_j|^q), with r the `l1_ratio`. Unless q is 2, r is 0.

    weights: (terms,) at least 0, or None for all ones. They are never rescaled, and 0 forces a term in.
    """

    l1_ratio: float = 0.0
    q: float = 2.0
    weights: Floats | None = None

    @property
    def is_ridge(self) -> bool:
        return self.l1_ratio == 0 and self.q == 2

    @property
    def is_sparse(self) -> bool:
        """Whether it sets coefficients to exactly zero."""
        return self.l1_ratio > 0 or self.q <= 1

    @property
    def is_convex(self) -> bool:
        return self.q >= 1

    @property
    def n_forced(self) -> int:
        return 0 if self.weights is None else int(np.count_nonzero(self.weights == 0))

    def term_weights(self, n_terms: int) -> Floats:
        return np.ones(n_terms) if self.weights is None else self.weights

    def value(self, coef: Floats) -> Floats:
        """(...) the penalty on (..., terms) coefficients."""
        size = np.abs(coef)
        each = self.l1_ratio * size + (1 - self.l1_ratio) / 2 * size**self.q
        return np.asarray(each @ self.term_weights(coef.shape[-1]))


@dataclass(frozen=True)
class Strength:
    """How a parameter sets the multiple in `mean loss + multiple * penalty`.

    Values may be numbers or arrays, and `total_weight` is the sum of the training weights.

    inverse: a larger value is a weaker penalty.
    beside_sum: the value stands beside the sum of the rows' losses, and not beside their mean.
    """

    name: str
    inverse: bool
    beside_sum: bool

    @property
    def unpenalised(self) -> float:
        return np.inf if self.inverse else 0.0

    def multiple(self, values: Any, total_weight: Any) -> Any:
        return self._upright(values) / (total_weight if self.beside_sum else 1.0)

    def of_multiple(self, multiples: Any, total_weight: Any) -> Any:
        """The inverse of `multiple`."""
        return self._upright(multiples * (total_weight if self.beside_sum else 1.0))

    def for_rows(self, values: Any, ratio: float) -> Any:
        """The values that give the same multiple on `ratio` times as many rows."""
        return self.stronger(values, ratio) if self.beside_sum else values

    def stronger(self, values: Any, factor: Any) -> Any:
        return values / factor if self.inverse else values * factor

    def strongest_first(self, values: Floats) -> Floats:
        """The distinct values, in a path's order."""
        return np.unique(values)[:: 1 if self.inverse else -1].copy()

    def _upright(self, values: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.divide(1.0, values) if self.inverse else values


# mean loss + alpha penalty: the lasso, the elastic net and generalised linear models.
ALPHA = Strength("alpha", inverse=False, beside_sum=False)
# summed loss + alpha penalty, which doubled is RSS + alpha sum |w|^q: ridge and the bridge.
ALPHA_OF_SUM = Strength("alpha", inverse=False, beside_sum=True)
# C summed loss + penalty: logistic regression and the support vector machine.
C = Strength("C", inverse=True, beside_sum=True)
