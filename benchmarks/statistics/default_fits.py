"""The default `fit` on samples of real tables, on series, and under weights, many classes and each loss.

A cell's source gives the rows to fit, the rows whose score is the truth, and the options that say what the
columns are. The true scores are scikit-learn's, not foldwise's.
"""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import foldwise as fw
from benchmarks.statistics import populations
from benchmarks.statistics.cells import codes, holds
from benchmarks.statistics.draws import series
from foldwise.objectives.loss import PowerLoss
from foldwise.objectives.losses import NUMBER_LOSSES, loss_named

POPULATION = 50_000
SIZES = (300, 1000, 5000)
SLOPES = np.array([1.0, -0.7, 0.4, 0.0])
FINDINGS = ("heavy-tails", "miscalibrated", "autocorrelation", "drift", "no-signal")


def roles(population):
    named = {name: getattr(population, name) for name in ("target", "positive", "weight", "time")}
    return {name: value for name, value in named.items() if value is not None}


def resampled(population, random, n):
    return population.draw(random, n), population.table, roles(population)


def rolling_origin(population, random, n):
    """The truth is the score on the next stretch, as long as the test rows', so it is noisy itself."""
    start = random.integers(len(population.table) - n - n // 5)
    return population.table.slice(start, n), population.table.slice(start + n, n // 5), roles(population)


def table_of(X, **others):
    return pl.DataFrame({f"x{at}": column for at, column in enumerate(X.T)} | others)


def in_time(memory, random, n):
    """The inputs have the errors' memory too."""

    def rows(count, memory):
        X = np.column_stack([series(random, count, memory) for _ in SLOPES])
        return table_of(X, y=X @ SLOPES + series(random, count, memory), day=np.arange(count))

    return rows(n, memory), rows(POPULATION, 0.0), {"target": "y", "time": "day"}


def weighted(sigma, random, n):
    X = random.normal(size=(n + POPULATION, len(SLOPES)))
    table = table_of(X, y=X @ SLOPES + random.normal(size=len(X)), weight=np.ones(len(X)))
    sample = table.head(n).with_columns(weight=random.lognormal(0, sigma, n))
    return sample, table.slice(n), {"target": "y", "weight": "weight"}


def classes(count, random, n):
    X, angles = random.normal(size=(n + POPULATION, len(SLOPES))), 2 * np.pi * np.arange(count) / count
    logits = 1.5 * X[:, :2] @ [np.cos(angles), np.sin(angles)]
    table = table_of(X, y=(logits + random.gumbel(size=logits.shape)).argmax(axis=1))
    return table.head(n), table.slice(n), {"target": "y", "task": "multiclass"}


def amounts(loss, random, n):
    """The exponential dispersion model of the loss's own power, at a dispersion of 1."""
    X, power = random.normal(size=(n + POPULATION, len(SLOPES))), loss_named(loss).variance_power
    mean = np.exp(X @ SLOPES / 2)
    if power == 1:
        y = random.poisson(mean)
    elif power == 2:
        y = random.exponential(mean)
    else:
        claims = random.poisson(mean ** (2 - power) / (2 - power))
        y = random.gamma(claims * (2 - power) / (power - 1), (power - 1) * mean ** (power - 1))
    table = table_of(X, y=y)
    return table.head(n), table.slice(n), {"target": "y", "loss": loss}


def true_scores(model, rows, options):
    y = rows[options["target"]].to_numpy()
    weight = {"sample_weight": rows[options["weight"]].to_numpy() if "weight" in options else None}
    predicted = model.predict(rows)
    if model.classes is None and "loss" in options:
        power = loss_named(options["loss"]).variance_power
        return {
            "deviance": metrics.mean_tweedie_deviance(y, predicted, power=power, **weight),
            "d2": metrics.d2_tweedie_score(y, predicted, power=power, **weight),
        }
    if model.classes is None:
        return {
            "rmse": metrics.root_mean_squared_error(y, predicted, **weight),
            "mae": metrics.mean_absolute_error(y, predicted, **weight),
            "r2": metrics.r2_score(y, predicted, **weight),
        }
    chance, truly = model.predict_proba(rows), y[:, None] == np.array(model.classes)
    return {
        "log-loss": metrics.log_loss(truly, chance, **weight),
        "auc": metrics.roc_auc_score(truly, chance, **weight),
        "accuracy": metrics.accuracy_score(y, predicted, **weight),
    }


def true_slope(model, rows, options):
    log_odds = logit(model.predict_proba(rows)[:, 1:].clip(1e-12, 1 - 1e-12))
    weight = rows[options["weight"]].to_numpy() if "weight" in options else None
    truly = rows[options["target"]].to_numpy() == model.classes[1]
    return LogisticRegression(C=np.inf).fit(log_odds, truly, weight).coef_[0, 0]


def judged(random, source, n, options):
    """The diagnosis is left out, as it changes neither the choice nor its scores."""
    sample, future, said = source(random, n)
    study = fw.fit(sample, diagnose=False, jobs=1, **said, **options)
    summary, options = study.summary(), said | options
    truth, raised = true_scores(study.model, future, options), codes(summary)
    found = {name: holds(summary["test"][name], value) for name, value in truth.items()}
    found["covers or warns"] = found[summary["metric"]][0] or "heavy-tails" in raised
    if "positive" in options:
        found["true slope"] = true_slope(study.model, future, options)
    return found | {code: code in raised for code in FINDINGS}


def cells(sources, sizes):
    """Name -> source, rows, options of fit. A source that reads a table that is not at hand is left out."""
    return {
        f"{name}, {n:,} rows": (partial(source, setting), n, options)
        for name, (source, setting, options) in sources.items()
        if not isinstance(setting, populations.Population) or setting.path.exists()
        for n in sizes
    }


POPULATIONS = cells(
    {
        "cps1988": (resampled, populations.WAGES, {}),
        "medexp": (resampled, populations.COSTS, {}),
        "SeoulBikeData": (resampled, populations.BIKES, {}),
        "medexp, Tweedie": (resampled, populations.COSTS, {"loss": "tweedie"}),
        "nasscds": (resampled, populations.CRASHES, {}),
        "nasscds, weighted": (resampled, populations.WEIGHTED_CRASHES, {}),
        "flchain": (resampled, populations.DEATHS, {}),
    },
    SIZES,
)
SERIES = cells(
    {
        **{f"AR {memory:g}": (in_time, memory, {}) for memory in (0.0, 0.5, 0.9)},
        "births, rolling origin": (rolling_origin, populations.BIRTHS, {}),
        "SeoulBikeData, rolling origin": (rolling_origin, populations.BIKES_IN_TIME, {}),
    },
    SIZES[1:],
)
WEIGHTS = cells({f"sigma {sigma}": (weighted, sigma, {}) for sigma in (1, 2)}, SIZES[:2])
MANY_CLASSES = cells({f"{count} classes": (classes, count, {}) for count in (3, 5, 10)}, SIZES[1:2])
LOSSES = cells(
    {name: (amounts, name, {}) for name, kind in NUMBER_LOSSES.items() if issubclass(kind, PowerLoss)},
    SIZES[:2],
)
