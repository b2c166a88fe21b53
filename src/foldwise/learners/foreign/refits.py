"""The engine for any scikit-learn estimator: one refit for each setting and split."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.data.variables import Values
from foldwise.learners.foreign.arguments import fit_weighted, number_class_weights
from foldwise.learners.judging import trials_of
from foldwise.learners.linear.held_out import Scored
from foldwise.learners.linear.smearing import smearing_shift
from foldwise.learners.scoring import Scoring
from foldwise.learners.trials import Trials
from foldwise.model.members import Feed, estimator_scores, gives_margins
from foldwise.objectives.links import IDENTITY, LOG, Link
from foldwise.objectives.response import Response

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]


@cache
def _openmp() -> Any:
    """scikit-learn's own threads, which would compete with those that the splits run on."""
    return ThreadpoolController().select(user_api="openmp")


@dataclass(frozen=True)
class Refitted:
    """One split's fits. scores: (rows, settings, outputs), before any offset. smearing: (settings,)."""

    scores: Floats
    smearing: Floats
    estimators: list[Any]
    failures: dict[int, str]


@dataclass(frozen=True)
class Refits:
    """An estimator's settings, and the rows to fit them to. It pickles, so workers can take splits.

    Under an offset the estimator is fitted to y / exposure, with each weight times the exposure.

    classes: the user's labels, in the order of their class numbers; empty for a number.
    config: scikit-learn's settings, which belong to the thread that set them unless they are carried along.
    """

    estimator: Any
    settings: Sequence[Mapping[str, Any]]
    values: Values
    response: Response
    classes: Sequence[Any]
    keep_estimators: bool = False
    config: Mapping[str, Any] = field(default_factory=get_config)

    def __call__(self, scoring: Scoring, task: tuple[Feed, Ints, Ints]) -> Refitted:
        """The task is a split's feed, its training rows and the rows to score."""
        feed, train, scored = task
        X_train, X_scored = feed(self.values.take(train)), feed(self.values.take(scored))
        response, count, n_classes = self.response.take(train), len(self.settings), len(self.classes)
        scores = np.zeros((len(scored), count, n_classes if n_classes > 2 else 1))
        found = Refitted(scores, np.zeros(count), [None] * count, {})
        for number, setting in enumerate(self.settings):
            try:
                with config_context(**self.config), _openmp().limit(limits=1):
                    estimator = self._fitted(setting, X_train, response, train)
                    if scoring.smears:
                        own = Scored(train, response, self._scores(estimator, X_train, scoring.link)[:, None])
                        found.smearing[number] = smearing_shift(own)[0]
                    scores[:, number] = (
                        self._scores(estimator, X_scored, scoring.link) + found.smearing[number]
                    )
                found.estimators[number] = estimator if self.keep_estimators else None
            except Exception as error:  # A user's estimator may raise anything, and the others must go on.
                found.failures[number] = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        return found

    def fit(self, estimator: Any, X: Any, y: Array, weight: Floats | None, rows: Ints) -> None:
        """rows: where the training rows lie among all the rows."""
        fit_weighted(estimator, X, y, weight)

    def _fitted(self, setting: Mapping[str, Any], X: Any, response: Response, rows: Ints) -> Any:
        # A setting may itself be an estimator, which the splits must not share.
        estimator = clone(self.estimator).set_params(**clone(dict(setting), safe=False))
        number_class_weights(estimator, self.classes)
        y, weight = response.y, response.weight
        if response.offset is not None:
            exposure = np.exp(response.offset)
            y, weight = y / exposure, response.weights * exposure
        # An estimator may write to what it is given.
        self.fit(estimator, deepcopy(X), y.copy(), None if weight is None else weight.copy(), rows)
        return estimator

    def _scores(self, estimator: Any, X: Any, link: Link) -> Floats:
        scores = estimator_scores(estimator, deepcopy(X), len(self.classes))
        if not np.isfinite(scores).all():
            raise ValueError(Message("estimator-not-finite", "it predicted values that are not finite"))
        return LOG.score(np.maximum(scores, np.finfo(float).tiny)) if link == LOG else scores


def cross_validate_estimator(
    refits: Refits,
    splits: Splits,
    feed: Callable[[int], Feed],
    scoring: Scoring,
    run: Mapper,
    *,
    with_training: bool,
) -> Trials:
    """Score every setting on every split. A setting that fails anywhere has no loss, and so never wins.

    Under an offset, or where the scoring has a log link, scores are the logarithms of the predictions.
    """
    response, count = refits.response, len(refits.settings)
    scoring = scoring.through(LOG if response.offset is not None or scoring.link == LOG else IDENTITY)
    rows = [(splits.train_rows(split), splits.valid_rows(split)) for split in range(len(splits))]
    if with_training:
        rows.append((np.arange(len(response)),) * 2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        outcomes = run(partial(refits, scoring), [(feed(split), *pair) for split, pair in enumerate(rows)])
    converged = not any(each.category.__name__ == "ConvergenceWarning" for each in caught)
    scored = [
        Scored(at, own := response.take(at), own.with_offset(outcome.scores))
        for (_, at), outcome in zip(rows, outcomes, strict=True)
    ]
    trials = trials_of(
        scored[: len(splits)],
        scored[-1] if with_training else None,
        scoring,
        np.full(count, np.nan),
        np.full(count, converged),
        leave_one_out=splits.leave_one_out,
        calibrate=gives_margins(refits.estimator, len(refits.classes)),
    )
    failures = {number: cause for each in reversed(outcomes) for number, cause in each.failures.items()}
    training = np.full(count, np.nan) if trials.training is None else trials.training
    trials.losses[list(failures)] = training[list(failures)] = np.nan
    return replace(
        trials,
        training=training,
        failures=failures,
        estimators=[each.estimators for each in outcomes],
        smearing=np.array([each.smearing for each in outcomes]),
    )
