"""Which columns say much the same, and so share the credit for a prediction."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values

# The usual bound for a strong correlation: the two columns share half of their variance.
STRONG = 0.7
MOST_LEVELS, MOST_ROWS = 30, 2_000


def correlated_sets(
    inputs: Inputs, values: Values, important: Sequence[str], others: Sequence[str]
) -> tuple[tuple[str, ...], ...]:
    """Sets of columns that are strongly associated with an important one, in the order given.

    One formula gives Spearman's correlation for two numbers, Cramér's V for two categories, and the
    correlation ratio for one of each.
    """
    names, values = [*important, *others], values.take(slice(None, None, len(values) // MOST_ROWS + 1))
    bases = [_orthonormal(inputs, values, name) for name in names]
    widths = np.array([basis.shape[1] for basis in bases])
    if not widths[: len(important)].any():
        return ()
    owners, every = np.repeat(np.eye(len(names)), widths, axis=0), np.hstack(bases)
    shared = owners.T @ np.square(every.T @ every) @ owners / np.maximum(np.minimum.outer(widths, widths), 1)
    # On few rows, many levels seem to explain anything.
    by_chance = np.maximum.outer(widths, widths) / len(values)
    is_strong = shared - by_chance > STRONG**2 * (1 - by_chance)
    is_strong[len(important) :, len(important) :] = False
    count, labels = connected_components(is_strong, directed=False)
    sets = (tuple(names[at] for at in np.flatnonzero(labels == label)) for label in range(count))
    return tuple(each for each in sets if len(each) > 1)


def midranks(column: Floats) -> Floats:
    """Equal values share the mean of their ranks, and a missing value gets the middle rank."""
    ordered = np.sort(column[~np.isnan(column)])
    ranks = (ordered.searchsorted(column) + ordered.searchsorted(column, "right")) / 2
    return np.where(np.isnan(column), len(ordered) / 2, ranks)


def _orthonormal(inputs: Inputs, values: Values, name: str) -> Floats:
    """(rows, n) a centred orthonormal basis of a number's ranks, or of a category's commonest levels."""
    numbers, categories = inputs.places[name]
    if numbers:
        block = midranks(values.numbers[:, numbers[0]])[:, None]
    elif not categories:  # A text.
        return np.zeros((len(values), 0))
    else:
        codes = values.codes[:, categories[0]]
        levels, counts = np.unique(codes, return_counts=True)
        block = (codes[:, None] == levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]).astype(float)
    directions, sizes, _ = np.linalg.svd(block - block.mean(axis=0), full_matrices=False)
    return np.asarray(directions[:, sizes > 1e-6])
