"""Held-out loss and CPU time of `fit --refit-all` at its defaults, against boosting at its defaults.

python -m benchmarks.defaults [TABLE ...] [--splits N] [--ebm] [--release FOLDER] [--cache FOLDER]

The loss is the mean squared error or the log-loss. Every side gets the same splits and one thread. The other
sides' results are kept in the cache, and so measured once. It needs `pip install catboost`, and `interpret-core` for --ebm.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

import foldwise as fw
from benchmarks.pipelines import TABLES, UNSEEN

SPLITS = 5


def has_classes(y: pl.Series) -> bool:
    return y.dtype == pl.String or y.n_unique() == 2


def folds(y: pl.Series, k: int) -> Any:
    return (StratifiedKFold if has_classes(y) else KFold)(k, shuffle=True, random_state=0)


def splits(frame: pl.DataFrame, target: str) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    for train, test in folds(frame[target], SPLITS).split(np.zeros(frame.height), frame[target].to_numpy()):
        yield frame[train], frame[test]


def loss(model: Any, X: Any, y: pl.Series) -> float:
    if has_classes(y):
        return float(log_loss(y.to_numpy(), model.predict_proba(X)))
    return float(mean_squared_error(y.to_numpy(), model.predict(X)))


def for_peers(X: pl.DataFrame) -> Any:
    """A pandas frame whose categories have a level for gaps, which CatBoost requires."""
    return X.with_columns((~pl.selectors.numeric()).cast(pl.String).fill_null("missing")).to_pandas()


def catboost(train: pl.DataFrame, target: str) -> tuple[Any, Callable[[pl.DataFrame], Any]]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    X, y = train.drop(target), train[target]
    kind = CatBoostClassifier if has_classes(y) else CatBoostRegressor
    categories = [name for name, dtype in X.schema.items() if not dtype.is_numeric()]
    model = kind(cat_features=categories, thread_count=1, verbose=False, allow_writing_files=False)
    return model.fit(for_peers(X), y.to_numpy()), for_peers


def ebm(train: pl.DataFrame, target: str) -> tuple[Any, Callable[[pl.DataFrame], Any]]:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    X, y = train.drop(target), train[target]
    kind = ExplainableBoostingClassifier if has_classes(y) else ExplainableBoostingRegressor
    return kind(n_jobs=1).fit(for_peers(X), y.to_numpy()), for_peers


def foldwise(train: pl.DataFrame, target: str) -> tuple[Any, Callable[[pl.DataFrame], Any]]:
    # The diagnosis changes nothing in the model.
    return fw.fit(train, target, refit_all=True, diagnose=False, jobs=1).model, lambda X: X


SIDES = {"catboost": catboost, "ebm": ebm, "foldwise": foldwise}


@cache
def warm_up(side: str) -> None:
    """Imports and the loading of compiled code are no part of a fit's time."""
    x = np.random.default_rng(0).random((600, 3))
    for y in (x.sum(axis=1), np.where(x[:, 0] > x[:, 1] ** 2 + x[:, 2] - 0.5, "a", "b")):
        SIDES[side](pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}), "y")


def measure(side: str, name: str, split: int) -> list[float]:
    """The held-out loss, and the CPU seconds of the fit."""
    target = TABLES[name].target
    train, test = list(splits(TABLES[name].frame(), target))[split]
    warm_up(side)
    start = time.process_time()
    model, prepare = SIDES[side](train, target)
    seconds = time.process_time() - start
    return [loss(model, prepare(test.drop(target)), test[target]), seconds]


def measure_all(side: str, names: list[str], n_splits: int, kept: Path | None) -> dict[str, Any]:
    """Table -> (splits, 2). What `kept` holds is not measured again, and the rest is added to it."""
    known = json.loads(kept.read_text()) if kept and kept.exists() else {}
    for split, name in product(range(n_splits), names):
        if len(known.setdefault(name, [])) <= split:
            known[name].append(measure(side, name, split))
            if kept:
                kept.write_text(json.dumps(known))
    return {name: np.array(known[name][:n_splits]) for name in names}


def measure_release(source: Path, names: list[str], n_splits: int, kept: Path) -> dict[str, Any]:
    """The same for another version of foldwise, which needs a process of its own."""
    work = f"measure_all('foldwise', {names!r}, {n_splits}, Path({str(kept)!r}))"
    paths = os.pathsep.join([str(source / "src"), str(Path(__file__).parents[1])])
    command = [sys.executable, "-W", "ignore", "-c", f"from benchmarks.defaults import *; {work}"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, check=True)
    return measure_all("foldwise", names, n_splits, kept)


def comparison(own: Any, other: Any) -> str:
    """The ratio of the mean losses, with the paired standard error of that ratio."""
    scale, differences = other[:, 0].mean(), own[:, 0] - other[:, 0]
    error = f" ± {differences.std(ddof=1) / np.sqrt(len(own)) / scale:.3f}" if len(own) > 1 else ""
    return f"{own[:, 0].mean() / scale:.3f}{error}"


def show(own: dict[str, Any], others: dict[str, dict[str, Any]]) -> None:
    peer = others["CatBoost"]
    headings = ["Table", "Loss", *(f"Over {side}'s" for side in others), "CPU s", "CatBoost's CPU s"]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for name, results in own.items():
        cells = [comparison(results, other[name]) for other in others.values()]
        seconds = [f"{side[name][:, 1].mean():.1f}" for side in (own, peer)]
        print(f"| {' | '.join([name, f'{results[:, 0].mean():.4g}', *cells, *seconds])} |")
    print()
    groups = {"All": own, "Tuned on": own.keys() - UNSEEN, "Not tuned on": own.keys() & UNSEEN}
    for label, names in groups.items():
        if names:
            ours, theirs = (np.array([side[name].mean(axis=0) for name in names]) for side in (own, peer))
            ratios = ours[:, 0] / theirs[:, 0]
            print(
                f"{label}, over CatBoost: geometric mean {np.exp(np.log(ratios).mean()):.3f}, "
                f"worst {ratios.max():.3f}, CPU time {ours[:, 1].sum() / theirs[:, 1].sum():.2f}."
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--splits", type=int, default=SPLITS, help="use only the first few splits")
    parser.add_argument("--ebm", action="store_true", help="also InterpretML's EBM, at minutes a fit")
    parser.add_argument("--release", type=Path, help="a checkout of another version to compare with")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "foldwise-defaults")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    asked.cache.mkdir(parents=True, exist_ok=True)
    work = asked.tables, asked.splits
    others = {"CatBoost": measure_all("catboost", *work, asked.cache / "catboost.json")}
    if asked.ebm:
        others["EBM"] = measure_all("ebm", *work, asked.cache / "ebm.json")
    if asked.release:
        kept = asked.cache / f"foldwise-{asked.release.name}.json"
        others["the release"] = measure_release(asked.release, *work, kept)
    show(measure_all("foldwise", *work, None), others)


if __name__ == "__main__":
    main()
