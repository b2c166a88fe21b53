"""Boosting's held-out scores, at a bounded cost. It needs only rows and splits."""

import numpy as np
from threadpoolctl import threadpool_limits

from foldwise.core.arrays import Floats, Ints
from foldwise.core.folds import Layout
from foldwise.core.splits import Splits
from foldwise.data.variables import UNKNOWN, Values
from foldwise.learners.scores import Scored
from foldwise.learners.trees.boosting import fit_stopped, inner_split, trees_for
from foldwise.model.members import estimator_scores
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import ClassLoss, Loss
from foldwise.objectives.response import Response

# Every class has a tree in each round, so many classes get fewer rounds.
MOST_TREES = 1_200
MOST_COLUMNS = 80


def boosted_scores(
    values: Values, response: Response, layout: Layout, splits: Splits, loss: Loss, seed: int
) -> list[Scored]:
    """Each split's held-out scores, as one candidate's. Rows that the trees cannot fit raise ValueError."""
    n_classes, scored = loss.n_classes if isinstance(loss, ClassLoss) else 0, []
    y, weight = response.y, response.weight
    if response.offset is not None:
        y, weight = y / np.exp(response.offset), response.weights * np.exp(response.offset)
    for split in range(len(splits)):
        train, held = splits.train_rows(split), splits.valid_rows(split)
        grows, stops = inner_split(layout, train, seed)
        trees = trees_for(loss, layout.n_rows, seed)
        X, is_category = _columns(values, train[grows], y, n_classes, trees.max_bins)
        rounds = min(MOST_TREES // loss.outputs, trees.max_iter)
        trees.set_params(max_iter=rounds, categorical_features=is_category)
        # The trees' threads meet after every split, which takes seconds when the cores are shared.
        with threadpool_limits(1, user_api="openmp"):
            fit_stopped(trees, X[train], y[train], None if weight is None else weight[train], grows, stops)
            scores = estimator_scores(trees, X[held], n_classes)
        own = response.take(held)
        scores = own.with_offset(LOG.score(scores)) if loss.link == LOG else scores
        scored.append(Scored(held, own, scores[:, None]))
    return scored


def _columns(
    values: Values, rows: Ints, y: Floats, n_classes: int, most_levels: int
) -> tuple[Floats, list[bool]]:
    """The columns that say most about the target on `rows`, and which of them are categories."""
    n_numbers = values.numbers.shape[1]
    # The trees cannot bin a column that has no value.
    is_filled = ~np.isnan(values.numbers[rows]).all(axis=0)
    kept = np.flatnonzero(np.append(is_filled, np.ones(values.codes.shape[1], bool)))
    if len(kept) > MOST_COLUMNS:
        targets = y[rows, None] == np.arange(n_classes) if n_classes else y[rows, None]
        evidence = _evidence(values.take(rows), targets - targets.mean(axis=0))
        kept = np.sort(kept[np.argsort(-evidence[kept], kind="stable")[:MOST_COLUMNS]])
    levels = [
        _commonest(values.codes[:, at], rows, most_levels) for at in kept[kept >= n_numbers] - n_numbers
    ]
    return np.column_stack([values.numbers[:, kept[kept < n_numbers]], *levels]), (kept >= n_numbers).tolist()


def _evidence(values: Values, targets: Floats) -> Floats:
    """(columns,) the sum of squares of the centred targets that each explains alone, less that of chance."""
    by_chance, present = np.square(targets).sum() / len(targets), ~np.isnan(values.numbers)
    means = np.nansum(values.numbers, axis=0) / np.maximum(present.sum(axis=0), 1)
    centred = np.where(present, values.numbers - means, 0.0)
    squares = np.square(centred).sum(axis=0)
    evidence = list(np.square(targets.T @ centred).sum(axis=0) / np.where(squares, squares, 1.0) - by_chance)
    for codes in values.codes.T:
        level = np.unique(codes, return_inverse=True)[1]
        totals, counts = np.array([np.bincount(level, target) for target in targets.T]), np.bincount(level)
        evidence.append((np.square(totals) / counts).sum() - (len(counts) - 1) * by_chance)
    return np.array(evidence)


def _commonest(codes: Ints, rows: Ints, most: int) -> Floats:
    """The codes of the levels that are commonest on `rows`. All others count as missing."""
    levels, counts = np.unique(codes[rows], return_counts=True)
    return np.where(
        np.isin(codes, levels[np.argsort(-counts, kind="stable")[:most]]), codes - UNKNOWN, np.nan
    )
