"""The default `fit` on the tables of `sources`. The true scores are scikit-learn's, not foldwise's."""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import foldwise as fw
from benchmarks.statistics import populations, sources
from benchmarks.statistics.cells import codes, holds
from foldwise.metrics.measures import estimates
from foldwise.metrics.sample import Predictions
from foldwise.objectives.links import scores_from_probabilities
from foldwise.objectives.losses import loss_named

SIZES = (300, 1000, 5000)
FINDINGS = ("heavy-tails", "miscalibrated", "autocorrelation", "drift")
# A fit costs far more than a test, so each fitted model is also scored on this many fresh test sets.
FRESH_TESTS = 10


def predictions(model, rows, options):
    y = rows[options["target"]].to_numpy()
    about = {role: rows[options[role]].to_numpy() for role in ("weight", "time") if role in options}
    about = {"weight": about.get("weight"), "times": about.get("time")}
    if model.classes is None:
        loss = loss_named(options["loss"]) if "loss" in options else None
        return Predictions(y * 1.0, model.predict(rows)[:, None], loss=loss, **about)
    scores = scores_from_probabilities(model.predict_proba(rows))
    numbers = (y[:, None] == np.array(model.classes)).argmax(axis=1)
    return Predictions(numbers, scores, list(map(str, model.classes)), **about)


def true_scores(model, rows, options):
    y = rows[options["target"]].to_numpy()
    weight = {"sample_weight": rows[options["weight"]].to_numpy() if "weight" in options else None}
    if model.classes is not None:
        chance, truly = model.predict_proba(rows), y[:, None] == np.array(model.classes)
        found = {
            "log-loss": metrics.log_loss(truly.argmax(axis=1), chance, **weight),
            "auc": np.mean(
                [metrics.roc_auc_score(*pair, **weight) for pair in zip(truly.T, chance.T, strict=True)]
            ),
            "accuracy": metrics.accuracy_score(truly.argmax(axis=1), chance.argmax(axis=1), **weight),
        }
        return found | (
            {"slope": true_slope(truly[:, 1], chance[:, 1], weight)} if chance.shape[1] == 2 else {}
        )
    predicted = model.predict(rows)
    if "loss" in options:
        power = loss_named(options["loss"]).variance_power
        return {
            "deviance": metrics.mean_tweedie_deviance(y, predicted, power=power, **weight),
            "d2": metrics.d2_tweedie_score(y, predicted, power=power, **weight),
        }
    return {
        "rmse": metrics.root_mean_squared_error(y, predicted, **weight),
        "mae": metrics.mean_absolute_error(y, predicted, **weight),
        "r2": metrics.r2_score(y, predicted, **weight),
    }


def true_slope(truly, chance, weight):
    """A constant has none."""
    log_odds = logit(chance.clip(1e-12, 1 - 1e-12))[:, None]
    return (
        LogisticRegression(C=np.inf).fit(log_odds, truly, **weight).coef_[0, 0] if np.ptp(chance) else np.nan
    )


def on_fresh_tests(model, source, random, n, options, truth):
    """Metric -> the share of fresh test sets of n rows whose interval holds the truth."""
    rows = predictions(model, pl.concat(source.draw(random, n) for _ in range(FRESH_TESTS)), options)
    found = [estimates(rows.take(np.arange(len(rows.y)) // n == at).counted()) for at in range(FRESH_TESTS)]
    return {
        name: np.mean([holds(each[name].as_dict(), value)[0] for each in found])
        for name, value in truth.items()
    }


def judged(source, n, options, random):
    """The diagnosis is left out, as it changes neither the choice nor its scores."""
    (sample, future), options = source.sample_and_future(random, n), source.options | options
    study = fw.fit(sample, diagnose=False, jobs=1, **options)
    summary, truth = study.summary(), true_scores(study.model, future, options)
    slope, raised = {"true slope": truth.pop("slope")} if "slope" in truth else {}, codes(summary)
    if "metric" in options:  # A tuned threshold changes the accuracy, and these cells are about the slope.
        return slope | {"flat": not slope["true slope"] < 2}
    found = {name: holds(summary["test"][name], value)[0] for name, value in truth.items()}
    if source.can_redraw:
        fresh = on_fresh_tests(study.model, source, random, n // 5, options, truth)
        found |= {f"{name}, fresh": share for name, share in fresh.items()}
    found["covers or warns"] = found[summary["metric"]] or "heavy-tails" in raised
    return found | slope | {code: code in raised for code in FINDINGS}


def cells(named, sizes, **options):
    """Name -> one sample's outcomes. A source that reads a table that is not at hand is left out."""
    return {
        f"{name}, {n:,} rows": partial(judged, source, n, options)
        for name, source in named.items()
        if source.is_at_hand
        for n in sizes
    }


REAL = {
    "cps1988": populations.WAGES,
    "medexp": populations.COSTS,
    "SeoulBikeData": populations.BIKES,
    "nasscds": populations.CRASHES,
    "nasscds, weighted": populations.WEIGHTED_CRASHES,
    "flchain": populations.DEATHS,
    "spam": populations.SPAM,
}
POPULATIONS = cells({name: sources.Resampled(table) for name, table in REAL.items()}, SIZES)
SERIES = cells(
    {
        **{f"AR {memory:g}": sources.in_time(memory) for memory in (0.0, 0.5, 0.9)},
        "births, rolling origin": sources.RollingOrigin(populations.BIRTHS),
        "SeoulBikeData, rolling origin": sources.RollingOrigin(populations.BIKES_IN_TIME),
    },
    [1000],
)
WEIGHTS = cells({f"sigma {sigma}": sources.weighted(sigma) for sigma in (1, 2)}, [1000])
MANY_CLASSES = cells({f"{count} classes": sources.classes(count) for count in (3, 10)}, [1000])
LOSSES = cells({name: sources.amounts(name) for name in ("poisson", "gamma", "tweedie")}, [1000])
LOSSES |= cells({"medexp, Tweedie": sources.Resampled(populations.COSTS)}, [1000], loss="tweedie")
PROBABILITIES = {
    name: cell
    for metric in ("log-loss", "auc", "f2")
    for name, cell in cells({f"two classes by {metric}": sources.classes(2)}, [1000], metric=metric).items()
}
