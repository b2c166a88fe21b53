"""How much of an additive model a table can afford. That follows from its shape alone."""

from foldwise.data.variables import Inputs
from foldwise.objectives.losses import Loss

# Terms and penalties are learned from at most this many rows.
SAMPLE_ROWS = 30_000
MOST_VARIABLES, FEWEST_ROWS_FOR_A_VARIABLE = 200, 2
MOST_PAIRS, MOST_CLASSES_FOR_PAIRS = 24, 8


def is_affordable(inputs: Inputs, n_rows: int) -> bool:
    n_variables = len(inputs.numbers) + len(inputs.categories)
    return n_variables <= min(MOST_VARIABLES, n_rows / FEWEST_ROWS_FOR_A_VARIABLE)


def default_pairs(loss: Loss) -> int:
    return MOST_PAIRS if loss.outputs <= MOST_CLASSES_FOR_PAIRS else 0


def cells(inputs: Inputs, n_rows: int) -> int:
    """About how many numbers a pass over the basis reads."""
    return n_rows * (2 * len(inputs.numbers) + len(inputs.categories) + 2 * MOST_PAIRS)
