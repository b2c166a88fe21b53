"""What the checks look at."""

from collections.abc import Callable
from dataclasses import dataclass

from foldwise.core.arrays import Array, Floats, Ints, standardise
from foldwise.data.variables import Inputs
from foldwise.learners.dataset import Chunk
from foldwise.model.drift import Drift
from foldwise.report.results import Results
from foldwise.study.evaluate.refits import Refits


@dataclass(frozen=True)
class Cells:
    """Rows with a hash for each cell: those of `Evidence.train`, and then some test rows.

    used: (rows, inputs + 1), with the target last.
    unused: reads the same rows' other columns, apart from ids.
    side: the block that each row falls in, or -1 for a test row.
    """

    used: Array
    unused: Callable[[], Array]
    side: Ints


@dataclass(frozen=True)
class Evidence:
    """Checks of the data read `train`: the training rows, or a sample where they are many.

    class_totals: each class's training rows, or their weight.
    chosen_terms: (rows, terms) the non-zero terms of a linear choice on `train`.
    drift: with a time column, the latest rows against the earlier ones.
    """

    results: Results
    inputs: Inputs
    train: Chunk
    refits: Refits
    cells: Cells
    class_totals: Floats
    chosen_terms: Floats | None
    identifiers: tuple[str, ...]
    drift: Drift | None

    @property
    def standardised(self) -> Floats:
        """(rows, numbers) with missing values at the mean, and constant columns at zero."""
        return standardise(self.train.values.numbers)
