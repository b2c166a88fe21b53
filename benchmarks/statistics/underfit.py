"""Whether `underfit` is raised where CatBoost's true loss is lower, and only there. It needs CatBoost."""

from functools import partial

import numpy as np
import polars as pl

import foldwise as fw
from benchmarks.statistics import populations, sources
from benchmarks.statistics.cells import codes

TEST_ROWS, MOST_TRUE_ROWS = 100, 10_000
# Name -> the ratios of CatBoost's true loss to the choice's that it holds.
BANDS = {"a quarter lower or more": (0, 0.75), "lower by less": (0.75, 1), "no lower": (1, np.inf)}


def true_loss(model, X, y, for_classes):
    if for_classes:
        return -np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()
    return np.mean(np.square(model.predict(X) - y))


def judged(source, n, random):
    """Both sides learn from the same n rows. Straight lines leave boosting something to find."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    (sample, future), target = source.sample_and_future(random, n), source.options["target"]
    future = future.sample(min(MOST_TRUE_ROWS, len(future)), seed=0)
    study = fw.fit(sample, test=source.draw(random, TEST_ROWS), degree=1, jobs=1, **source.options)
    X = pl.concat([sample, future]).drop(target).to_dummies(pl.selectors.string()).to_numpy().astype(float)
    y, for_classes = future[target].to_numpy(), "positive" in source.options
    kind = CatBoostClassifier if for_classes else CatBoostRegressor
    peer = kind(thread_count=1, verbose=False, allow_writing_files=False).fit(
        X[:n], sample[target].to_numpy()
    )
    ratio = true_loss(peer, X[n:], y, for_classes) / true_loss(study.model, future, y, for_classes)
    return {"ratio": ratio, "underfit": "underfit" in codes(study.summary())}


def by_band(outcomes):
    """From every cell's outcomes to band -> whether each of its cases raised the finding."""
    ratio, raised = (
        np.concatenate([each.get(key, []) for each in outcomes]) for key in ("ratio", "underfit")
    )
    return {
        band: {"underfit": raised[(low < ratio) & (ratio <= high)]} for band, (low, high) in BANDS.items()
    }


SOURCES = {
    "a wave": (sources.bent("wave", 0.9), 500),
    "a product": (sources.bent("product", 0.9), 1000),
    "steps": (sources.bent("steps", 0.9), 500),
    "steps, two classes": (sources.bent("steps", 1.1, for_classes=True), 600),
    "SeoulBikeData": (sources.Resampled(populations.BIKES), 500),
    "a weak wave": (sources.bent("wave", 0.3), 500),
    "a line": (sources.bent("wave", 0.0), 300),
    "flchain": (sources.Resampled(populations.DEATHS), 500),
}
CELLS = {
    f"lines on {name}, {n:,} rows": partial(judged, source, n)
    for name, (source, n) in SOURCES.items()
    if source.is_at_hand
}
