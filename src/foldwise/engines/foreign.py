"""The engine for any scikit-learn estimator: one refit for each setting and split."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.splits import Splits
from foldwise.engines.calibration import calibrated, calibration
from foldwise.engines.held_out import Scored
from foldwise.engines.scoring import Scoring
from foldwise.engines.trials import Trials
from foldwise.features.variables import Values
from foldwise.model.members import Feed, estimator_scores, gives_margins
from foldwise.objectives.response import Response

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]


@cache
def _openmp() -> Any:
    """scikit-learn's own threads, which would compete with those that the splits run on."""
    return ThreadpoolController().select(user_api="openmp")


@dataclass(frozen=True)
class Refits:
    """An estimator's settings, and the rows to fit them to. It pickles, so workers can take splits."""

    estimator: Any
    settings: Sequence[Mapping[str, Any]]
    values: Values
    y: Array
    weight: Floats | None
    n_classes: int
    keep_estimators: bool = False

    def __call__(self, task: tuple[Feed, Ints, Ints]) -> tuple[Floats, list[Any], dict[int, str]]:
        """From a split's feed, training rows and rows to score: the scores, estimators and failures."""
        feed, train, scored = task
        X_train, X_scored = feed(self.values.take(train)), feed(self.values.take(scored))
        scores = np.zeros((len(scored), len(self.settings), self.n_classes if self.n_classes > 2 else 1))
        estimators, failures, openmp = [], {}, _openmp()
        for number, setting in enumerate(self.settings):
            estimator = None
            try:
                estimator = clone(self.estimator).set_params(**setting)
                with openmp.limit(limits=1):
                    estimator.fit(X_train.copy(), self.y[train], **self._weight_argument(estimator, train))
                    own = estimator_scores(estimator, X_scored.copy(), self.n_classes)
                if not np.isfinite(own).all():
                    raise ValueError("it predicted values that are not finite")
                scores[:, number] = own
            except Exception as error:  # a user's estimator may raise anything, and the others must go on
                failures[number] = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
            estimators.append(estimator if self.keep_estimators else None)
        return scores, estimators, failures

    def _weight_argument(self, estimator: Any, train: Ints) -> dict[str, Floats]:
        if self.weight is None:
            return {}
        prefix = ""
        while isinstance(estimator, Pipeline):
            name, estimator = estimator.steps[-1]
            prefix += f"{name}__"
        if not has_fit_parameter(getattr(estimator, "regressor", estimator), "sample_weight"):
            raise TypeError(f"{type(estimator).__name__} cannot be fitted with weights")
        return {f"{prefix}sample_weight": self.weight[train]}


def cross_validate_estimator(
    refits: Refits,
    splits: Splits,
    feed: Callable[[int], Feed],
    scoring: Scoring,
    run: Mapper,
    *,
    with_training: bool,
) -> Trials:
    """Score every setting on every split. A setting that fails anywhere has no loss, and so never wins."""
    rows = [(splits.train_rows(split), splits.valid_rows(split)) for split in range(len(splits))]
    if with_training:
        rows.append((np.arange(len(refits.y)),) * 2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        outcomes = run(refits, [(feed(split), *pair) for split, pair in enumerate(rows)])
    converged = not any(each.category.__name__ == "ConvergenceWarning" for each in caught)
    scored = [
        Scored(at, Response(refits.y, refits.weight).take(at), scores)
        for (_, at), (scores, _, _) in zip(rows, outcomes, strict=True)
    ]
    failures = {number: cause for *_, failed in reversed(outcomes) for number, cause in failed.items()}
    held, own = scored[: len(splits)], scored[len(splits) :]
    split_weight = np.array([each.weights.sum() for each in held])
    held = [Scored.joined(held)] if splits.leave_one_out else held
    judged, n_settings = held, len(refits.settings)
    if held and gives_margins(refits.estimator, refits.n_classes):
        slope, shift = calibration(Scored.joined(held))
        judged, own = calibrated(held), [replace(each, scores=slope * each.scores + shift) for each in own]
    losses = scoring.losses(judged, splits.leave_one_out) if held else np.zeros((n_settings, 0))
    training = scoring.losses(own)[:, 0] if own else np.full(n_settings, np.nan)
    losses[list(failures)] = training[list(failures)] = np.nan
    return Trials(
        losses,
        split_weight,
        np.full(n_settings, np.nan),
        np.full(n_settings, converged),
        training,
        failures=failures,
        held=held,
        estimators=[estimators for _, estimators, _ in outcomes],
    )
