"""A whole default `fit`, diagnosis and report included, against a scikit-learn script that only searches.

python -m benchmarks.whole_fit [--finish]

The peer takes many minutes, so without --finish it is stopped once it has taken STOP_AT times as long.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, train_test_split
from threadpoolctl import threadpool_limits

import foldwise as fw
from benchmarks.defaults import folds, has_classes
from benchmarks.pipelines import TABLES, data_folder, pipeline

PENALTIES, STOP_AT = 20, 4


def families(y: pl.Series) -> list[tuple[Any, str, Any]]:
    if has_classes(y):
        grid = np.logspace(-3, 2, PENALTIES)
        return [
            (LogisticRegression(), "C", grid),
            (LogisticRegression(l1_ratio=1, solver="liblinear"), "C", grid),
        ]
    grid = y.to_numpy().std() * np.logspace(0, -3, PENALTIES)
    return [
        (Ridge(), "alpha", np.logspace(5, -1, PENALTIES)),
        (Lasso(), "alpha", grid),
        (ElasticNet(), "alpha", grid),
    ]


def searches(name: str) -> Iterator[GridSearchCV]:
    """Each family at each degree, fitted in turn."""
    table = TABLES[name]
    train = train_test_split(table.frame(), test_size=0.2, random_state=0)[0]
    X, y = train.drop(table.target), train[table.target]
    scoring = "neg_log_loss" if has_classes(y) else "neg_mean_squared_error"
    for degree in (1, 2):
        for model, setting, grid in families(y):
            search = GridSearchCV(
                pipeline(X, model, degree), {f"model__{setting}": grid}, scoring=scoring, cv=folds(y, 10)
            )
            yield search.fit(X, y.to_numpy())


def ours(name: str) -> float:
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        fw.fit(data_folder() / TABLES[name].file, TABLES[name].target, jobs=1).save(Path(folder))
    return time.process_time() - start


def main(finish: bool) -> None:
    warnings.simplefilter("ignore")
    print("| Table | foldwise | scikit-learn | Its searches done | Ratio |\n|---|---|---|---|---|")
    for name, planned in (("telco", 4), ("ames", 6)):
        ours(name)
        own, start, done = ours(name), time.process_time(), 0
        for _ in searches(name):
            done, other = done + 1, time.process_time() - start
            if not finish and other > STOP_AT * own:
                break
        bound = "" if done == planned else "over "
        print(
            f"| {name} | {own:.1f} s | {bound}{other:.0f} s | {done} of {planned} | "
            f"{bound}{other / own:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main("--finish" in sys.argv)
