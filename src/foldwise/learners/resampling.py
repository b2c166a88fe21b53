"""How to refit on one table so that the refits' spread tells the variance over fresh tables of its size."""

from collections.abc import Iterable
from functools import reduce
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.folds import Layout, k_fold
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.metrics.definitions import ratio

# tenths: leave out a tenth. For linear models with a fixed penalty, which move smoothly with the rows.
# bootstrap: for models that jump, such as trees and neighbours, whose variance `tenths` overstates.
# halves: for models that tune themselves, whose inner folds would see a bootstrap's copies on both sides.
# quarters: leave out a quarter. For additive models, whose refits are slow and may take other pairs.
Scheme = Literal["tenths", "bootstrap", "halves", "quarters"]

# Rows are resampled in blocks, so that an engine sums over each block once for all the rounds.
MOST_BLOCKS: dict[Scheme, int] = {"tenths": 50, "bootstrap": 500, "halves": 500, "quarters": 48}
FEWEST_UNITS = 4
ENOUGH_ROWS = 900


def resampling(
    n_rows: int, groups: Ints | None, seed: int, rounds: int = 50, scheme: Scheme = "tenths"
) -> Splits:
    """One split a round, which validates on the rows that it leaves out. Groups stay whole."""
    layout = Layout(n_rows, groups=groups)
    n_blocks = min(layout.n_units, MOST_BLOCKS[scheme])
    if n_blocks < FEWEST_UNITS:
        if groups is None:
            message = Message(
                "resampling-few-rows",
                "Resampling needs at least {least} rows, and there are {count}. Give more.",
                least=FEWEST_UNITS,
                count=n_blocks,
            )
        else:
            message = Message(
                "resampling-few-groups",
                "Resampling needs at least {least} groups, and there are {count}. Give more.",
                least=FEWEST_UNITS,
                count=n_blocks,
            )
        raise FoldwiseError(message)
    block, random = k_fold(layout, n_blocks, seed).block, np.random.default_rng(seed)
    if scheme == "bootstrap":
        train = np.ones((rounds, n_blocks))
        while (again := train.all(axis=1)).any():
            train[again] = random.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), again.sum())
        return Splits(block, train, train == 0)
    # Each deal leaves every block out once, in new company.
    k = min({"halves": 2, "quarters": 4, "tenths": 10}[scheme], n_blocks // 2)
    deals = random.permuted(np.tile(np.arange(n_blocks) % k, (-(-rounds // k), 1)), axis=1)
    valid = (deals[:, None] == np.arange(k)[:, None]).reshape(-1, n_blocks)[:rounds]
    return Splits(block, 1.0 - valid, valid)


def enough_of(splits: Splits, most: int) -> Splits:
    """Evenly spread among the splits, as many as hold out `ENOUGH_ROWS`, for a model that refits slowly."""
    held_out = splits.held_out_totals(np.bincount(splits.block).astype(float)).mean()
    count = min(int(np.ceil(ENOUGH_ROWS / held_out)), most, len(splits))
    return splits.only(np.linspace(len(splits) - 1, 0, count).round().astype(int)[::-1].tolist())


def variance_scale(splits: Splits, on_new_rows: bool = False) -> float:
    """The factor from the refits' spread to the variance over fresh tables; exact for a mean.

    The spread at a row is over the refits that left it out; `on_new_rows`, it is over all of them.
    """
    assert splits.train is not None and splits.valid is not None
    pool = splits.n_blocks - (not on_new_rows)
    drawn = splits.train.sum(axis=1)
    if (drawn == splits.n_blocks).all():
        return pool / (pool - 1)
    spread = np.average(1 / drawn - 1 / pool, weights=None if on_new_rows else splits.valid.sum(axis=1))
    return float(1 / (splits.n_blocks * spread))


def linear_correction(coefs: Iterable[Floats], complexity: Floats, n_rows: int, splits: Splits) -> Floats:
    """(strengths,) a further factor on `variance_scale`, for a linear model under `tenths`.

    Small changes to the rows show the fit's local slope, which overstates its variance in two known ways.

    coefs: each round's (strengths, terms). complexity: (strengths,) effective degrees of freedom.
    """
    present, mean, square = reduce(np.add, (np.array([coef != 0, coef, coef**2]) for coef in coefs)) / len(
        splits
    )
    active = present.sum(axis=1)
    # Residuals of left-out rows grow with leverage: by 1/(1 - p/n) for least squares, 1/(1 - n/p) when wide.
    degrees = np.minimum(complexity, np.minimum(active, n_rows))
    leverage = 1 - np.nan_to_num(ratio(degrees**2, n_rows * active))
    # A lasso term that is barely in moves like any other now, but over fresh tables it mostly rests at zero.
    variance = variance_scale(splits, on_new_rows=True) * (square - mean**2)
    firm = np.minimum(np.nan_to_num(ratio(2 * mean**2, variance), nan=1.0), 1.0)
    weak = np.nan_to_num(ratio((present * (1 - firm)).sum(axis=1), active))
    selects = ((present > 0) & (present < 1)).any(axis=1)
    sparsity = selects * np.clip(1 - active / max(present.shape[1], 1), 0, 1)
    # A lasso with as many terms as rows swaps terms rather than swinging without bound.
    leverage = np.maximum(leverage, 0.5 * selects)
    return np.asarray(leverage * (1 - weak * np.sqrt(sparsity)))
