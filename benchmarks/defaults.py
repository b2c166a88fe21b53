"""Held-out loss of `fit --refit-all` at its defaults, against a careful scikit-learn pipeline.

python -m benchmarks.defaults [TABLE ...]
"""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

import foldwise as fw
from benchmarks.pipelines import TABLES, pipeline

SPLITS = 5


def has_classes(y: pl.Series) -> bool:
    return y.dtype == pl.String or y.n_unique() == 2


def folds(y: pl.Series, k: int) -> Any:
    return (StratifiedKFold if has_classes(y) else KFold)(k, shuffle=True, random_state=0)


def splits(frame: pl.DataFrame, target: str) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    for train, test in folds(frame[target], SPLITS).split(np.zeros(frame.height), frame[target].to_numpy()):
        yield frame[train], frame[test]


def loss(model: Any, test: pl.DataFrame, target: str) -> float:
    X, y = test.drop(target), test[target]
    if has_classes(y):
        return float(log_loss(y.to_numpy(), model.predict_proba(X)))
    return float(mean_squared_error(y.to_numpy(), model.predict(X)))


def peer(train: pl.DataFrame, test: pl.DataFrame, target: str) -> tuple[float, int]:
    X, y = train.drop(target), train[target]
    model = LassoCV(cv=folds(y, 10))
    if has_classes(y):
        model = LogisticRegressionCV(Cs=20, cv=folds(y, 10), scoring="neg_log_loss", max_iter=1000)
    fitted = pipeline(X, model).fit(X, y.to_numpy())
    return loss(fitted, test, target), int(np.atleast_2d(model.coef_).any(axis=0).sum())


def ours(train: pl.DataFrame, test: pl.DataFrame, target: str) -> tuple[float, int]:
    # The diagnosis changes nothing in the model.
    study = fw.fit(train, target, refit_all=True, diagnose=False)
    return loss(study.model, test, target), study.coefficients["term"].n_unique()


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    print("| Table | foldwise loss | scikit-learn loss | Ratio | foldwise terms | scikit-learn terms |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name in names or TABLES:
        target = TABLES[name].target
        pairs = list(splits(TABLES[name].frame(), target))
        own, other = (np.mean([side(*pair, target) for pair in pairs], axis=0) for side in (ours, peer))
        ratios.append(own[0] / other[0])
        print(
            f"| {name} | {own[0]:.4g} | {other[0]:.4g} | {ratios[-1]:.3f} | {own[1]:.0f} | {other[1]:.0f} |",
            flush=True,
        )
    print(
        f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.3f}; the worst: "
        f"{max(ratios):.3f}."
    )


if __name__ == "__main__":
    main(sys.argv[1:])
