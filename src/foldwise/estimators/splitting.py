"""Turn `cv` into splits, and check that the splits can answer what is asked of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.folds import Layout, k_fold
from foldwise.core.messages import listing
from foldwise.core.splits import Splits
from foldwise.engines.constant import block_totals
from foldwise.engines.problem import Batch, Problem
from foldwise.estimators.inputs import as_foldwise_errors, coded
from foldwise.estimators.parameters import is_whole, require
from foldwise.metrics.definitions import Metric

CV_FORMS = 'a number of folds, "loo", "alo", a scikit-learn splitter, or a list of (train, test) index pairs'


def make_splits(cv: Any, rows: Batch, stratify: bool, groups: Array | None, seed: int) -> Splits:
    n_rows = len(rows.y)
    codes = None if groups is None else coded("groups", groups)[1]
    if is_whole(cv):
        return k_fold(Layout(n_rows, rows.y if stratify else None, codes), int(cv), seed)
    if isinstance(cv, str):
        require(cv in ("loo", "alo"), "cv", cv, CV_FORMS)
        require(cv == "loo" or codes is None, "cv", cv, '"loo" or a number of folds, to keep groups whole')
        return _each_unit(n_rows, codes)
    if type(cv) is LeaveOneOut and codes is None:
        return _each_unit(n_rows, None)
    require(hasattr(cv, "split") or isinstance(cv, Iterable), "cv", cv, CV_FORMS)
    with as_foldwise_errors("cv could not split the rows: "):
        pairs = cv.split(rows.X, rows.y, groups) if hasattr(cv, "split") else cv
        return Splits.from_pairs(map(_checked_pair, pairs), n_rows)


def _each_unit(n_rows: int, groups: Array | None) -> Splits:
    splits = Splits.each_row(n_rows) if groups is None else Splits(groups)
    if len(splits) < 2:
        raise FoldwiseError(f"Leave-one-out needs at least 2 rows or groups (n_samples={n_rows}).")
    return splits


def _checked_pair(pair: Any) -> tuple[Array, Array]:
    sides = [np.asarray(side) for side in pair] if isinstance(pair, Iterable) else []
    if len(sides) != 2 or any(side.ndim != 1 for side in sides):
        raise FoldwiseError(f"cv holds something other than a pair of index lists. Give {CV_FORMS}.")
    train, test = (np.flatnonzero(side) if side.dtype == bool else side for side in sides)
    return train, test


def _presence(problem: Problem) -> tuple[Floats, Floats]:
    """(splits, classes) how many training blocks and held-out blocks give each class some weight."""
    totals, splits = block_totals(problem), problem.splits
    present = ((totals if problem.n_classes else totals[:, :1]) > 0).astype(float)
    if splits.train is None or splits.valid is None:
        return present.sum(axis=0) - present, present
    return splits.train @ present, splits.valid @ present


def check_splits(problem: Problem, metric: Metric, classes: Array | None) -> list[str]:
    """Refuse splits that cannot be fitted or scored. Returns a remark on each class that one lacks."""
    trained, held = (count > 0 for count in _presence(problem))
    if not trained.any(axis=1).all() or not held.any():
        raise FoldwiseError(
            "A fold has no weight to train on, or none has any to score. "
            "Drop the rows whose sample_weight is zero, or use other folds."
        )
    if classes is None:
        return []
    scored, weighted = held.any(axis=1, keepdims=True), block_totals(problem).any(axis=0)
    if metric.row_losses is None:
        if problem.splits.leave_one_out:
            raise FoldwiseError(
                f"{metric.label} is undefined on one row, so it cannot score leave-one-out. "
                'Give a number of folds, or scoring="log-loss" or "accuracy".'
            )
        for fold, label in np.argwhere(~held & scored & weighted)[:1]:
            raise FoldwiseError(
                f"{metric.label} is undefined in fold {fold + 1}, which holds no row of class "
                f'{listing([classes[label]])}. Use fewer folds, or scoring="log-loss" or "accuracy".'
            )
    return [
        f"Class {listing([classes[label]])} cannot be learned in fold {trained[:, label].argmin() + 1}, "
        "whose training rows lack it. Collect more rows of it, or merge it with another class."
        for label in np.flatnonzero(~trained.all(axis=0) & weighted)
    ]
