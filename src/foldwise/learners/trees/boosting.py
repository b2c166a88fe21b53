"""scikit-learn's histogram boosting, grown until its loss on some inner rows stops falling."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.folds import Layout, hold_out
from foldwise.objectives.losses import ClassLoss, Loss, PowerLoss

MOST_ROUNDS = 500
STOPPING_SHARE, MOST_STOPPING_ROWS = 0.15, 1_000


def trees_for(loss: Loss, n_rows: int, seed: int) -> Any:
    """The estimator, not yet fitted. More rows afford larger trees and finer bins."""
    # scikit-learn is imported only by the processes that fit trees.
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    trees = (
        HistGradientBoostingClassifier() if isinstance(loss, ClassLoss) else HistGradientBoostingRegressor()
    )
    if isinstance(loss, PowerLoss):
        # The trees have no Tweedie loss. Poisson's takes zeros too, and aims at the same mean.
        trees.set_params(loss="gamma" if loss.variance_power == 2 else "poisson")
    return trees.set_params(
        learning_rate=0.2,
        max_iter=MOST_ROUNDS,
        max_leaf_nodes=int(np.clip(np.sqrt(n_rows) / 3, 4, 31)),
        max_bins=int(np.clip(n_rows // 50, 63, 255)),
        max_features=0.5,
        min_samples_leaf=int(np.clip(n_rows // 15, 2, 5)),
        l2_regularization=3.0,
        early_stopping=True,
        n_iter_no_change=8,
        tol=0.0,
        random_state=seed,
    )


def inner_split(layout: Layout, rows: Ints, seed: int) -> tuple[Bools, Bools]:
    """Masks over `rows`, of those that grow the trees and those that stop them.

    scikit-learn would hold out random rows, whatever their groups and times. A resample may also hold copies
    of a row, and here they stay on one side.
    """
    distinct, copies = np.unique(rows, return_inverse=True)
    layout = layout.take(distinct)
    # An early split in time may train on a single time or a single group, which cannot be parted.
    groups, times = (None if a is None or (a == a[0]).all() else a for a in (layout.groups, layout.times))
    share = min(STOPPING_SHARE, MOST_STOPPING_ROWS / len(distinct))
    grows, stops = hold_out(replace(layout, groups=groups, times=times), share, seed)
    return grows[copies], stops[copies]


def fit_stopped(trees: Any, X: Floats, y: Array, weight: Floats | None, grows: Bools, stops: Bools) -> None:
    if weight is not None:
        grows, stops = grows & (weight > 0), stops & (weight > 0)
    if trees.loss == "log_loss":
        stops = stops & np.isin(y, y[grows])
    # In units of a row's mean curvature, the penalty on the leaves suits any scale of weights or counts.
    curvature = (y if trees.loss == "poisson" else 1.0) * (1.0 if weight is None else weight)
    unit, weights = float(np.mean(curvature)) or 1.0, {}
    if weight is None:
        trees.set_params(l2_regularization=trees.l2_regularization * unit)
    else:
        weights = {"sample_weight": weight[grows] / unit, "sample_weight_val": weight[stops] / unit}
    trees.fit(X[grows], y[grows], X_val=X[stops], y_val=y[stops], **weights)
