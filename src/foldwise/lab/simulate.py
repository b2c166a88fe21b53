"""`fw.simulate`: the true bias and variance of an estimator, where the target function is known."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import user_error
from foldwise.lab import check_range

Sampler = Callable[[np.random.Generator, int], Any]

SAMPLED_POINTS = 2_000
# The midpoints of equal steps, over which a mean is an integral over [0, 1].
GRID = (np.arange(200) + 0.5) / 200
MOST_EXAMPLES = 30


@dataclass(frozen=True, eq=False)
class Simulation:
    """Expected squared error on a new row = bias_squared + variance + noise, each a mean over `X`.

    Each part is estimated without bias, so a `bias_squared` that is truly near zero can come out below it.

    standard_error: of `error`, from the finite number of draws.
    X: (points, columns) where the fits were compared with the truth.
    truth, mean, sd: (points,) f, and the mean and standard deviation of the fits.
    examples: (at most 30, points) the first draws' fits.
    """

    bias_squared: float
    variance: float
    noise: float
    standard_error: float
    draws: int
    X: Floats = field(repr=False)
    truth: Floats = field(repr=False)
    mean: Floats = field(repr=False)
    sd: Floats = field(repr=False)
    examples: Floats = field(repr=False)

    @property
    def error(self) -> float:
        return self.bias_squared + self.variance + self.noise

    def summary(self) -> dict[str, float]:
        names = ("bias_squared", "variance", "noise", "error", "standard_error")
        return {name: getattr(self, name) for name in names}


def tally(fits: Iterable[Floats], X: Floats, truth: Floats, noise: float) -> Simulation:
    """From each draw's (points,) fit at X, by Welford's running sums. `noise` is a standard deviation."""
    # The last entry follows each fit's mean squared error.
    means, squares = np.zeros((2, len(truth) + 1))
    examples: list[Floats] = []
    for draws, fit in enumerate(fits, 1):
        if draws <= MOST_EXAMPLES:
            examples.append(fit)
        step = np.append(fit, np.square(fit - truth).mean()) - means
        means += step / draws
        squares += np.square(step) * (draws - 1) / draws
    mean, variances = means[:-1], squares / (draws - 1)
    variance = float(variances[:-1].mean())
    return Simulation(
        # The mean of a finite number of fits varies too, which adds variance / draws to its squared error.
        float(np.square(mean - truth).mean()) - variance / draws,
        variance,
        float(noise) ** 2,
        math.sqrt(variances[-1] / draws),
        draws,
        X,
        truth,
        mean,
        np.sqrt(variances[:-1]),
        np.array(examples),
    )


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
    from sklearn.base import clone, is_classifier

    is_estimator = all(hasattr(estimator, name) for name in ("fit", "predict"))
    if (
        isinstance(estimator, type)
        or not is_estimator
        or (hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator))
    ):
        raise user_error(
            "simulate-not-regressor",
            "{estimator!r} is not a regressor. Give one such as Ridge(alpha=1).",
            estimator=estimator,
        )
    if not callable(f) or not (sampler is None or callable(sampler)):
        raise user_error(
            "simulate-not-functions",
            "f and sampler must be functions, such as lambda X: np.sin(2 * np.pi * X).",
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
            yield _one_each("estimator.predict", model.predict(points), len(points))

    return tally(fits(), points, truth, noise)


def _sampled(sampler: Sampler, rng: np.random.Generator, rows: int) -> Array:
    X = np.asarray(sampler(rng, rows))
    if X.ndim not in (1, 2) or len(X) != rows:
        raise user_error(
            "simulate-sampler-shape",
            "sampler(rng, {rows}) gave shape {shape}. It must give ({rows}, columns).",
            rows=rows,
            shape=X.shape,
        )
    return X.reshape(rows, -1)


def _one_each(source: str, values: Any, rows: int) -> Floats:
    numbers = np.asarray(values, float)
    if numbers.ndim and numbers.size != rows:
        raise user_error(
            "simulate-wrong-shape",
            "{source} gave shape {shape} for {rows:,} rows. It must give one number a row.",
            source=source,
            shape=numbers.shape,
            rows=rows,
        )
    if not np.isfinite(numbers).all():
        raise user_error(
            "simulate-not-finite",
            "{source} gave NaN or infinity. It must be finite wherever X can fall.",
            source=source,
        )
    return np.broadcast_to(numbers.ravel(), rows).copy()
