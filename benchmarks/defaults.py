"""Held-out loss and CPU time of `fit` at its defaults, against boosting at its defaults.

python -m benchmarks.defaults [TABLE ...] [--rows N] [--ebm] [--release FOLDER] [--cache FOLDER]

The loss is the mean squared error or the log-loss. Every side gets the same splits and one thread: as many of
five folds as hold out N rows between them. The other sides' results are cached, and so measured once.
It needs `pip install catboost`, and `interpret-core` for --ebm.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, StratifiedKFold

import foldwise as fw
from benchmarks.tables import TABLES, UNSEEN, RealTable

SPLITS, HELD_OUT_ROWS = 5, 1_500
CACHE = Path(tempfile.gettempdir()) / "foldwise-defaults"


def has_classes(y: pl.Series) -> bool:
    return y.dtype == pl.String or y.n_unique() == 2


def folds(y: pl.Series, k: int) -> Any:
    return (StratifiedKFold if has_classes(y) else KFold)(k, shuffle=True, random_state=0)


def splits(table: RealTable, rows: int) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """As many as hold out so many rows between them."""
    frame = table.frame()
    y, count = frame[table.target], min(math.ceil(SPLITS * rows / frame.height), table.most_splits)
    for train, test in islice(folds(y, SPLITS).split(np.zeros(frame.height), y.to_numpy()), count):
        yield frame[train], frame[test]


def row_losses(model: Any, X: Any, y: pl.Series) -> np.ndarray:
    if not has_classes(y):
        return np.square(y.to_numpy() - np.asarray(model.predict(X)))
    classes = np.unique(y.to_numpy(), return_inverse=True)[1]
    return -np.log(np.maximum(np.asarray(model.predict_proba(X))[np.arange(len(y)), classes], 1e-15))


def for_peers(X: pl.DataFrame) -> Any:
    """A pandas frame whose categories have a level for gaps, which CatBoost requires. Dates are numbers."""
    X = X.with_columns(pl.selectors.temporal().dt.epoch("s"))
    return X.with_columns((~pl.selectors.numeric()).cast(pl.String).fill_null("missing")).to_pandas()


def catboost(train: pl.DataFrame, target: str, **settings: Any) -> tuple[Any, Callable[[pl.DataFrame], Any]]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    X, y = train.drop(target), train[target]
    kind = CatBoostClassifier if has_classes(y) else CatBoostRegressor
    categories = [name for name, dtype in X.schema.items() if not (dtype.is_numeric() or dtype.is_temporal())]
    model = kind(
        cat_features=categories, thread_count=1, verbose=False, allow_writing_files=False, **settings
    )
    return model.fit(for_peers(X), y.to_numpy()), for_peers


def ebm(train: pl.DataFrame, target: str) -> tuple[Any, Callable[[pl.DataFrame], Any]]:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    X, y = train.drop(target), train[target]
    kind = ExplainableBoostingClassifier if has_classes(y) else ExplainableBoostingRegressor
    return kind(n_jobs=1).fit(for_peers(X), y.to_numpy()), for_peers


def foldwise(train: pl.DataFrame, target: str) -> tuple[Any, Callable[[pl.DataFrame], Any]]:
    # The diagnosis changes nothing in the model.
    return fw.fit(train, target, diagnose=False, jobs=1).model, lambda X: X


def refitted(train: pl.DataFrame, target: str) -> tuple[Any, Callable[[pl.DataFrame], Any]]:
    """For a version in which --refit-all is not the default."""
    return fw.fit(train, target, refit_all=True, diagnose=False, jobs=1).model, lambda X: X


def additive(train: pl.DataFrame, target: str) -> tuple[Any, Callable[[pl.DataFrame], Any]]:
    kind = fw.AdditiveClassifier if has_classes(train[target]) else fw.AdditiveRegressor
    return kind().fit(train.drop(target), train[target].to_numpy()), lambda X: X


SIDES = {"catboost": catboost, "ebm": ebm, "foldwise": foldwise, "refitted": refitted, "additive": additive}


@cache
def warm_up(side: str) -> None:
    """Imports and the loading of compiled code are no part of a fit's time."""
    x = np.random.default_rng(0).random((600, 3))
    for y in (x.sum(axis=1), np.where(x[:, 0] > x[:, 1] ** 2 + x[:, 2] - 0.5, "a", "b")):
        SIDES[side](pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}), "y")


def measure(side: str, target: str, train: pl.DataFrame, test: pl.DataFrame) -> tuple[list[float], float]:
    """Each held-out row's loss, and the CPU seconds of the fit."""
    warm_up(side)
    start = time.process_time()
    model, prepare = SIDES[side](train, target)
    seconds = time.process_time() - start
    return row_losses(model, prepare(test.drop(target)), test[target]).tolist(), seconds


@dataclass(frozen=True)
class Result:
    """losses: of every held-out row. seconds: of an average fit."""

    losses: np.ndarray
    seconds: float

    def over(self, other: "Result") -> str:
        """The ratio of the mean losses, with its standard error when rows are paired."""
        ratio = self.losses.mean() / other.losses.mean()
        error = np.std(self.losses - ratio * other.losses, ddof=1) / np.sqrt(len(self.losses))
        return f"{ratio:.3f} ± {error / other.losses.mean():.3f}"


def measure_all(side: str, names: list[str], rows: int, kept: Path | None) -> dict[str, Result]:
    """What the folder `kept` holds is not measured again, and the rest is added to it."""
    results = {}
    for name in names:
        target, measured = TABLES[name].target, []
        for split, parts in enumerate(splits(TABLES[name], rows)):
            file = kept and kept / f"{name}-{split}.json"
            is_known = file and file.exists()
            measured.append(json.loads(file.read_text()) if is_known else measure(side, target, *parts))
            if file and not is_known:
                kept.mkdir(parents=True, exist_ok=True)
                file.write_text(json.dumps(measured[-1]))
        losses, seconds = zip(*measured, strict=True)
        results[name] = Result(np.concatenate(losses), float(np.mean(seconds)))
    return results


def measure_release(source: Path, names: list[str], rows: int, kept: Path) -> dict[str, Result]:
    """The same for another version of foldwise, which needs a process of its own."""
    work = f"measure_all('refitted', {names!r}, {rows}, Path({str(kept)!r}))"
    paths = os.pathsep.join([str(source / "src"), str(Path(__file__).parents[1])])
    command = [sys.executable, "-W", "ignore", "-c", f"from benchmarks.defaults import *; {work}"]
    with tempfile.TemporaryDirectory() as frames:
        for name in names:
            TABLES[name].frame().write_parquet(Path(frames, TABLES[name].file))
        subprocess.run(command, env=os.environ | {"PYTHONPATH": paths, "FOLDWISE_FRAMES": frames}, check=True)
    return measure_all("refitted", names, rows, kept)


def show(own: dict[str, Result], others: dict[str, dict[str, Result]]) -> None:
    peer = others["CatBoost"]
    headings = ["Table", "Loss", *(f"Over {side}'s" for side in others), "CPU s"]
    headings += [f"CPU s of {side}" for side in others]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for name, result in own.items():
        cells = [result.over(other[name]) for other in others.values()]
        seconds = [f"{side[name].seconds:.2f}" for side in (own, *others.values())]
        print(f"| {' | '.join([name, f'{result.losses.mean():.4g}', *cells, *seconds])} |")
    print()
    # One table that is easy for a line should not make the headline.
    counted = own.keys() - {"penguins"}
    groups = {"All": counted, "Tuned on": counted - set(UNSEEN), "Not tuned on": counted & set(UNSEEN)}
    for label, names in groups.items():
        if names:
            ratios = np.array([own[name].losses.mean() / peer[name].losses.mean() for name in names])
            ours, theirs = (sum(side[name].seconds for name in names) for side in (own, peer))
            print(
                f"{label}, over CatBoost: geometric mean {np.exp(np.log(ratios).mean()):.3f}, "
                f"worst {ratios.max():.3f}, better on {(ratios < 1).sum()} of {len(ratios)}, "
                f"CPU time {ours / theirs:.3f}."
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--rows", type=int, default=HELD_OUT_ROWS, help="the fewest rows to hold out")
    parser.add_argument("--ebm", action="store_true", help="also InterpretML's EBM, at minutes a fit")
    parser.add_argument("--release", type=Path, help="a checkout of another version to compare with")
    parser.add_argument("--cache", type=Path, default=CACHE)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    work = asked.tables, asked.rows
    others = {"CatBoost": measure_all("catboost", *work, asked.cache / "catboost")}
    if asked.ebm:
        others["EBM"] = measure_all("ebm", *work, asked.cache / "ebm")
    if asked.release:
        kept = asked.cache / f"foldwise-{asked.release.name}"
        others["the release"] = measure_release(asked.release, *work, kept)
    show(measure_all("foldwise", *work, None), others)


if __name__ == "__main__":
    main()
