"""Turn `cv` into splits, and check that the splits can answer what is asked of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import user_error
from foldwise.core.folds import Layout, k_fold
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.estimators.inputs import as_foldwise_errors, coded
from foldwise.estimators.parameters import is_whole, require
from foldwise.learners.linear.problem import Batch, Problem, block_totals, block_weights
from foldwise.metrics.definitions import Metric
from foldwise.objectives.losses import ClassLoss


def _cv_forms() -> Message:
    return Message(
        "give-cv",
        'Give a number of folds, "loo", "alo", a scikit-learn splitter, '
        "or a list of (train, test) index pairs.",
    )


def make_splits(cv: Any, rows: Batch, stratify: bool, groups: Array | None, seed: int) -> Splits:
    n_rows = len(rows.y)
    codes = None if groups is None else coded("groups", groups)[1]
    if is_whole(cv):
        return k_fold(Layout(n_rows, rows.y if stratify else None, codes), int(cv), seed)
    if isinstance(cv, str):
        require(cv in ("loo", "alo"), "cv", cv, _cv_forms())
        remedy = Message("give-cv-for-groups", 'Give "loo" or a number of folds, to keep groups whole.')
        require(cv == "loo" or codes is None, "cv", cv, remedy)
        return _each_unit(n_rows, codes)
    if type(cv) is LeaveOneOut and codes is None:
        return _each_unit(n_rows, None)
    require(hasattr(cv, "split") or isinstance(cv, Iterable), "cv", cv, _cv_forms())
    with as_foldwise_errors(Message("cv-could-not-split", "cv could not split the rows")):
        pairs = cv.split(rows.X, rows.y, groups) if hasattr(cv, "split") else cv
        return Splits.from_pairs(map(_checked_pair, pairs), n_rows)


def _each_unit(n_rows: int, groups: Array | None) -> Splits:
    splits = Splits.each_row(n_rows) if groups is None else Splits(groups)
    if len(splits) < 2:
        raise user_error(
            "cv-loo-too-few", "Leave-one-out needs at least 2 rows or groups (n_samples={rows}).", rows=n_rows
        )
    return splits


def _checked_pair(pair: Any) -> tuple[Array, Array]:
    sides = [np.asarray(side) for side in pair] if isinstance(pair, Iterable) else []
    if len(sides) != 2 or any(side.ndim != 1 for side in sides):
        raise user_error(
            "cv-not-pairs",
            "cv holds something other than a pair of index lists. {remedy}",
            remedy=_cv_forms(),
        )
    train, test = (np.flatnonzero(side) if side.dtype == bool else side for side in sides)
    return train, test


def _presence(problem: Problem) -> tuple[Floats, Floats]:
    """(splits, classes) how many training blocks and held-out blocks give each class some weight."""
    totals = block_totals(problem) if isinstance(problem.loss, ClassLoss) else block_weights(problem)[:, None]
    present, splits = (totals > 0).astype(float), problem.splits
    if splits.train is None or splits.valid is None:
        return present.sum(axis=0) - present, present
    return splits.train @ present, splits.valid @ present


def check_splits(problem: Problem, metric: Metric, classes: Array | None) -> list[Message]:
    """Refuse splits that cannot be fitted or scored. Returns a remark on each class that one lacks."""
    trained, held = (count > 0 for count in _presence(problem))
    if not trained.any(axis=1).all() or not held.any():
        raise user_error(
            "cv-fold-without-weight",
            "A fold has no weight to train on, or none has any to score. "
            "Drop the rows whose sample_weight is zero, or use other folds.",
        )
    if classes is None:
        return []
    scored, weighted = held.any(axis=1, keepdims=True), block_totals(problem).any(axis=0)
    if metric.row_losses is None:
        if problem.splits.leave_one_out:
            raise user_error(
                "cv-metric-needs-folds",
                "{metric} is undefined on one row, so it cannot score leave-one-out. "
                'Give a number of folds, or scoring="log-loss" or "accuracy".',
                metric=metric.label,
            )
        for fold, label in np.argwhere(~held & scored & weighted)[:1]:
            raise user_error(
                "cv-metric-lacks-class",
                "{metric} is undefined in fold {fold}, which holds no row of class "
                '{label!r}. Use fewer folds, or scoring="log-loss" or "accuracy".',
                metric=metric.label,
                fold=fold + 1,
                label=str(classes[label]),
            )
    return [
        Message(
            "cv-class-not-learned",
            "Class {label!r} cannot be learned in fold {fold}, "
            "whose training rows lack it. Collect more rows of it, or merge it with another class.",
            label=str(classes[label]),
            fold=trained[:, label].argmin() + 1,
        )
        for label in np.flatnonzero(~trained.all(axis=0) & weighted)
    ]
