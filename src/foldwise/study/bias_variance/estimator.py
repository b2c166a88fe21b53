"""`fw.bias_variance`: how much of a model's error comes from which rows it happened to be trained on."""

import warnings
from collections.abc import Callable
from dataclasses import astuple, replace
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import _num_samples, check_array

from foldwise.core.arrays import Array
from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.core.vectors import aligned, as_codes, as_numbers, as_vector
from foldwise.learners.linear.problem import Problem, RowsInMemory
from foldwise.learners.linear.solve import fit_path
from foldwise.learners.resampling import variance_scale
from foldwise.metrics.definitions import decide
from foldwise.study.bias_variance.decomposition import (
    BiasVariance,
    Round,
    Term,
    ZeroOne,
    decompose,
    path_scale,
)
from foldwise.study.bias_variance.refits import Experiment, PathModel, refit_any, strength_of

FEWEST_ROUNDS = 20


def bias_variance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    rounds: int = 100,
    seed: int = 0,
) -> BiasVariance:
    """Refit on `rounds` resamples, and split the held-out error into `variance` and `bias_and_noise`.

    The estimator is any scikit-learn regressor, classifier or pipeline, and is left as it is. The error is
    the mean squared error, or for a classifier the Brier score, with the error rate's parts in `zero_one`.
    It is measured on the rows that each refit left out, or on `X_test` and `y_test`. Rows that share a value
    of `groups` are resampled together. A foldwise estimator with a sequence of penalties gives arrays along
    that sequence, from one shared computation.
    """
    if isinstance(estimator, type) or not all(
        hasattr(estimator, name) for name in ("fit", "predict", "get_params")
    ):
        raise user_error(
            "not-an-estimator",
            "{value!r} is not an estimator. Give one such as Ridge(), with the brackets.",
            value=estimator,
        )
    for name, value, least in (("rounds", rounds, FEWEST_ROUNDS), ("seed", seed, 0)):
        if not isinstance(value, Integral) or not least <= int(value) < 2**32:
            raise user_error(
                "whole-number-too-small",
                "{name} is {value!r}. Give a whole number, {least} or more.",
                name=name,
                value=value,
                least=least,
            )
    if (X_test is None) != (y_test is None):
        raise user_error("test-rows-half-given", "Give both X_test and y_test, or neither.")
    X, y, groups = aligned(X=X, y=y, groups=groups)
    X_test, y_test = aligned(X_test=X_test, y_test=y_test)
    y, y_test, classes = _targets(is_classifier(estimator), y, y_test)
    groups = None if groups is None else as_codes("groups", groups)[1]
    for table, rows, name, values in (
        ("X", X, "y", y),
        ("X", X, "groups", groups),
        ("X_test", X_test, "y_test", y_test),
    ):
        if values is not None and not (getattr(rows, "shape", ()) or isinstance(rows, list | tuple)):
            raise user_error(
                "rows-not-a-table",
                "{table} is not a table. Give an array, a dataframe or a list of rows.",
                table=table,
            )
        if values is not None and _num_samples(rows) != len(values):
            raise user_error(
                "table-length-differs",
                "{table} has {rows:,} rows but {name} has {length:,}. Give one for each row.",
                table=table,
                rows=_num_samples(rows),
                name=name,
                length=len(values),
            )
    X, X_test = (
        scipy.sparse.csr_array(rows) if scipy.sparse.issparse(rows) else rows for rows in (X, X_test)
    )
    experiment = Experiment(X, y, classes, groups, X_test, y_test, rounds, seed)
    # A path takes every column of X for an input, so a model with an exposure column is refitted plainly.
    has_path = isinstance(estimator, PathModel) and estimator.get_params().get("exposure") is None
    if has_path and not isinstance(given := strength_of(estimator), str):
        return _along_path(estimator, experiment, given)
    return _each_term(refit_any(estimator, experiment), lambda term: float(term[0]))


def _targets(are_classes: bool, y: Any, y_test: Any) -> tuple[Array, Array | None, Array | None]:
    if not are_classes:
        return as_numbers("y", y), None if y_test is None else as_numbers("y_test", y_test), None
    y = as_vector("y", y)
    labels, codes = as_codes("y", y if y_test is None else np.concatenate([y, as_vector("y_test", y_test)]))
    if len(set(map(type, labels))) > 1:
        raise user_error(
            "resampled-classes-mixed",
            "The classes are of mixed types ({labels:list}). Give all text or all numbers.",
            labels=labels,
        )
    if not len(y) or np.ptp(codes[: len(y)]) == 0:
        raise user_error("resampled-one-class", "y has only one class. Give rows of at least 2 classes.")
    classes, place = np.unique(labels, return_inverse=True)
    return place[codes[: len(y)]], None if y_test is None else place[codes[len(y) :]], classes


def _along_path(estimator: Any, experiment: Experiment, given: Any) -> BiasVariance:
    """One of foldwise's own estimators: its solver fits every strength to every resample in one call."""
    name, classes = estimator.objective().strength.name, experiment.classes
    grid = as_numbers(name, np.atleast_1d(given), finite=False)
    if not len(grid):
        raise user_error(
            "strengths-empty", "{name} is empty. Give a number, or a sequence of them.", name=name
        )
    target = experiment.y if classes is None else classes[experiment.y]
    # Plain fits at the grid's ends let the estimator refuse bad settings and bad rows in its own words.
    for end in {grid.min(), grid.max()}:
        model = clone(estimator).set_params(**{name: float(end)}).fit(experiment.X, target)
    if experiment.on_new_rows:
        model.predict(experiment.X_test)
    batch, path = model.set_params(**{name: grid}).pose(experiment.X, target)
    path = replace(path, needs_complexity=True)
    splits = experiment.splits("tenths" if path.is_smooth else "bootstrap")
    problem = Problem(RowsInMemory(replace(batch, block=splits.block)), splits, path.loss)
    fits = fit_path(problem, path)
    if (missed := fits.strengths[~np.all([fit.converged for fit in fits.folds], axis=0)]).size:
        message = Message(
            "refits-not-converged",
            "Some refits did not converge at {name} = {values:list}. Use a stronger penalty.",
            name=name,
            values=[f"{each:g}" for each in missed],
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    X, y, asked = experiment.asked(splits)
    X = check_array(X, accept_sparse="csr", dtype=(np.float64, np.float32), ensure_all_finite=False)
    rounds = []
    for split, rows in enumerate(asked):
        scores = fits.folds[split].on_columns(problem, split)(X[rows])
        if path.loss.gives_margins:
            predictions = np.eye(len(model.classes_))[decide(scores)]
        else:
            predictions = path.loss.link.mean(scores)
        if classes is not None:
            predictions = predictions @ (model.classes_[:, None] == classes)
        rounds.append(Round(rows, predictions))
    on_new_rows = experiment.on_new_rows
    scale = path_scale(problem, fits, on_new_rows) if path.is_smooth else variance_scale(splits, on_new_rows)
    found, places = decompose(y, rounds, scale), (grid[:, None] == fits.strengths).argmax(axis=1)
    if np.ndim(given) == 0:
        return _each_term(found, lambda term: float(term[0]))
    return replace(_each_term(found, lambda term: term[places]), strengths=grid)


def _each_term(found: BiasVariance, pick: Callable[[Any], Term]) -> BiasVariance:
    zero_one = found.zero_one and ZeroOne(*map(pick, astuple(found.zero_one)))
    return BiasVariance(
        found.loss, pick(found.error), pick(found.variance), pick(found.bias_and_noise), zero_one
    )
