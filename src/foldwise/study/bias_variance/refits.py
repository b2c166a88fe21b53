"""Refit any scikit-learn estimator on resamples, and keep its predictions."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, Lasso, LassoLars, LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Path
from foldwise.learners.resampling import Scheme, linear_correction, resampling, variance_scale
from foldwise.metrics.definitions import ratio
from foldwise.study.bias_variance.decomposition import BiasVariance, Round, decompose

# A fixed penalty on a smooth loss, solved exactly.
SMOOTH = (LinearRegression, Ridge, Lasso, LassoLars, ElasticNet, LogisticRegression)
# The terms are means over rows, so on a large table this many rows' predictions tell them closely.
MOST_PREDICTED = 20_000


@runtime_checkable
class PathModel(Protocol):
    """One of foldwise's linear estimators, whose solver can fit every resample in one call."""

    def objective(self) -> Path: ...

    def pose(self, X: Any, y: Any) -> tuple[Batch, Path]: ...

    def get_params(self) -> dict[str, Any]: ...


def strength_of(estimator: PathModel) -> Any:
    """Its `alpha` or `C`, as it was given."""
    return estimator.get_params()[estimator.objective().strength.name]


@dataclass(frozen=True)
class Experiment:
    """What to refit on, and how often.

    y, y_test: (rows,) numbers, or places in `classes`. With no test set, refits predict what they left out.
    """

    X: Any
    y: Array
    classes: Array | None
    groups: Ints | None
    X_test: Any
    y_test: Array | None
    rounds: int
    seed: int

    def splits(self, scheme: Scheme) -> Splits:
        return resampling(len(self.y), self.groups, self.seed, self.rounds, scheme)

    @property
    def on_new_rows(self) -> bool:
        return self.y_test is not None

    def asked(self, splits: Splits) -> tuple[Any, Array, list[Ints | slice]]:
        """The rows to predict, their truth, and which of them each round predicts."""
        X, y = (self.X, self.y) if self.y_test is None else (self.X_test, self.y_test)
        block = splits.block
        if len(y) > MOST_PREDICTED:
            rows = np.sort(np.random.default_rng(self.seed).choice(len(y), MOST_PREDICTED, replace=False))
            X, y, block = take(X, rows), y[rows], block if self.on_new_rows else block[rows]
        if self.on_new_rows:
            return X, y, [slice(None)] * len(splits)
        return X, y, [np.flatnonzero(splits.valid_blocks(split)[block]) for split in range(len(splits))]


def take(X: Any, rows: Ints | slice) -> Any:
    return X if isinstance(rows, slice) else _safe_indexing(X, rows)


def is_smooth(estimator: Any) -> bool:
    """Whether it is a linear model with one fixed penalty and a smooth loss."""
    if isinstance(estimator, PathModel):
        return estimator.objective().is_smooth and not _is_tuned(estimator)
    return type(estimator) in SMOOTH and getattr(estimator, "solver", "") not in ("sag", "saga")


def scheme_for(estimator: Any) -> Scheme:
    parts = [estimator, *(part for part in estimator.get_params().values() if hasattr(part, "get_params"))]
    if any(_is_tuned(part) for part in parts):
        return "halves"
    # Selecting columns, or a random step, makes even a linear model jump.
    steps = [part for part in parts if part is not _last_step(estimator)]
    jumps = any(hasattr(part, "get_support") or getattr(part, "random_state", 0) is None for part in steps)
    return "tenths" if is_smooth(_last_step(estimator)) and not jumps else "bootstrap"


def refit_any(estimator: Any, experiment: Experiment) -> BiasVariance:
    scheme = scheme_for(estimator)
    splits = experiment.splits(scheme)
    X, y, asked = experiment.asked(splits)
    rounds, coefs, errors = [], [], np.zeros(2)
    for split, rows in enumerate(asked):
        train = splits.train_rows(split)
        if isinstance(rows, np.ndarray) and not len(rows):
            continue
        if experiment.classes is not None and np.ptp(experiment.y[train]) == 0:
            # Most classifiers refuse a single class, and could only name it.
            only = np.eye(len(experiment.classes))[np.full(len(y[rows]), experiment.y[train[0]])]
            rounds.append(Round(rows, only[:, None]))
            continue
        try:
            model = _fitted(estimator, experiment, train, split)
            rounds.append(Round(rows, _predictions(model, take(X, rows), experiment.classes)))
            if scheme == "tenths":
                coefs.append(np.reshape(_last_step(model).coef_, (1, -1)))
                errors += _seen_and_unseen_error(model, experiment, train, splits.valid_rows(split))
        except (ValueError, TypeError) as error:
            raise user_error(
                "resample-failed",
                "{name} failed on resample {number}: {cause}",
                name=type(estimator).__name__,
                number=split + 1,
                cause=str(error),
            ) from error
    scale: float | Floats = variance_scale(splits, experiment.on_new_rows)
    if coefs:
        # As in generalised cross-validation, training error is (1 - df/n)^2 of held-out error.
        degrees = len(experiment.y) * np.clip(1 - np.sqrt(np.nan_to_num(ratio(*errors), nan=1.0)), 0, 1)
        # A step that drops an absent category changes the columns, and then only their number can be used.
        if len(coefs) < len(splits) or len({coef.shape for coef in coefs}) > 1:
            coefs = [np.ones_like(coefs[0])] * len(splits)
        scale = scale * linear_correction(coefs, np.atleast_1d(degrees), len(experiment.y), splits)
    return decompose(y, rounds, scale)


def _is_tuned(estimator: Any) -> bool:
    if isinstance(estimator, PathModel):
        strength = strength_of(estimator)
        return isinstance(strength, str) or np.ndim(strength) > 0
    return "cv" in estimator.get_params(deep=False)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _fitted(estimator: Any, experiment: Experiment, train: Ints, split: int) -> Any:
    """Seeds that were left open are set, a new one each round: the result repeats, and their noise counts."""
    model = clone(estimator)
    seeds = [
        name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
    ]
    model.set_params(**dict.fromkeys(seeds, (experiment.seed * 1_000_003 + split) % 2**32))
    y = experiment.y[train] if experiment.classes is None else experiment.classes[experiment.y[train]]
    splits_by_group = (
        has_fit_parameter(model, "groups") or "Group" in type(getattr(model, "cv", None)).__name__
    )
    extra = {"groups": experiment.groups[train]} if experiment.groups is not None and splits_by_group else {}
    return model.fit(take(experiment.X, train), y, **extra)


def _predictions(model: Any, X: Any, classes: Array | None) -> Floats:
    """(rows, 1, outputs). A classifier without probabilities gives all of it to the class that it names."""
    if classes is None:
        predictions = np.asarray(model.predict(X), float).reshape(-1, 1)
    elif hasattr(model, "predict_proba"):
        known = model.predict_proba(X)
        predictions = np.zeros((len(known), len(classes)))
        predictions[:, np.searchsorted(classes, model.classes_)] = known
    else:
        predictions = (np.reshape(model.predict(X), (-1, 1)) == classes).astype(float)
    if not np.isfinite(predictions).all():
        raise ValueError(Message("resample-not-finite", "it predicted NaN or infinity."))
    return predictions[:, None]


def _seen_and_unseen_error(model: Any, experiment: Experiment, train: Ints, valid: Ints) -> Floats:
    sides = [rows[:: -(-len(rows) // MOST_PREDICTED)] for rows in (train, valid)]
    rows = np.concatenate(sides)
    truth = (
        experiment.y[rows, None]
        if experiment.classes is None
        else np.eye(len(experiment.classes))[experiment.y[rows]]
    )
    errors = np.square(_predictions(model, take(experiment.X, rows), experiment.classes)[:, 0] - truth).sum(
        axis=1
    )
    return np.array([side.mean() for side in np.split(errors, [len(sides[0])])])
