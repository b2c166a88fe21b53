"""`fw.simulate`: the true bias and variance of an estimator, where the target function is known."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.lab.ranges import check_range
from foldwise.lab.tally import GRID, Simulation, tally

SAMPLED_POINTS = 2_000

Sampler = Callable[[np.random.Generator, int], Any]


def simulate(
    estimator: Any,
    f: Callable[[Floats], Any],
    n: int = 15,
    noise: float = 0.3,
    draws: int = 1000,
    *,
    sampler: Sampler | None = None,
    seed: int = 0,
) -> Simulation:
    """Fit a copy of a regressor to each of `draws` samples of `n` rows, where y = f(X) + normal noise.

    f: takes X of shape (rows, columns), and gives one number for each row.
    noise: the standard deviation; the result's `noise` is its square.
    sampler: `sampler(rng, rows)` draws X. By default X is one column, uniform on [0, 1].
    """
    is_estimator = all(hasattr(estimator, name) for name in ("fit", "predict"))
    if (
        isinstance(estimator, type)
        or not is_estimator
        or (hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator))
    ):
        raise FoldwiseError(
            Message(
                "simulate-not-regressor",
                "{estimator!r} is not a regressor. Give one such as Ridge(alpha=1).",
                estimator=estimator,
            )
        )
    if not callable(f) or not (sampler is None or callable(sampler)):
        raise FoldwiseError(
            Message(
                "simulate-not-functions",
                "f and sampler must be functions, such as lambda X: np.sin(2 * np.pi * X).",
            )
        )
    for name, value, least in (("n", n, 1), ("draws", draws, 2), ("seed", seed, 0)):
        check_range(name, value, least)
    check_range("noise", noise, 0, whole=False)
    rng = np.random.default_rng(seed)
    points = GRID[:, None].copy() if sampler is None else _sampled(sampler, rng, SAMPLED_POINTS)
    truth = _one_each("f", f(points), len(points))

    def fits() -> Iterator[Floats]:
        for _ in range(draws):
            X = rng.random((n, 1)) if sampler is None else _sampled(sampler, rng, n)
            model = clone(estimator, safe=False)
            model.fit(X, _one_each("f", f(X), n) + rng.normal(0, noise, n))
            yield _one_each("estimator.predict", model.predict(points), len(points))[None]

    return tally(fits(), points, truth, noise)


def _sampled(sampler: Sampler, rng: np.random.Generator, rows: int) -> Array:
    X = np.asarray(sampler(rng, rows))
    if X.ndim not in (1, 2) or len(X) != rows:
        raise FoldwiseError(
            Message(
                "simulate-sampler-shape",
                "sampler(rng, {rows}) gave shape {shape}. It must give ({rows}, columns).",
                rows=rows,
                shape=X.shape,
            )
        )
    return X.reshape(rows, -1)


def _one_each(source: str, values: Any, rows: int) -> Floats:
    numbers = np.asarray(values, float)
    if numbers.ndim and numbers.size != rows:
        raise FoldwiseError(
            Message(
                "simulate-wrong-shape",
                "{source} gave shape {shape} for {rows:,} rows. It must give one number a row.",
                source=source,
                shape=numbers.shape,
                rows=rows,
            )
        )
    if not np.isfinite(numbers).all():
        raise FoldwiseError(
            Message(
                "simulate-not-finite",
                "{source} gave NaN or infinity. It must be finite wherever X can fall.",
                source=source,
            )
        )
    return np.broadcast_to(numbers.ravel(), rows).copy()
