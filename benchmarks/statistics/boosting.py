"""Held-out loss of the yardstick's trees and of `--models boosting`, over that of CatBoost at its defaults.

python -m benchmarks.statistics.boosting [TABLE ...] [--rows N] [--cache FOLDER]

The tables, the splits and the cache of CatBoost's results are those of `benchmarks.defaults`.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import foldwise as fw
from benchmarks import defaults
from benchmarks.statistics.printing import print_table
from benchmarks.tables import TABLES
from foldwise.core.folds import Layout
from foldwise.core.splits import Splits
from foldwise.data.variables import Values
from foldwise.metrics.definitions import METRICS
from foldwise.objectives.losses import LogLoss, Squared
from foldwise.objectives.response import Response


def as_model(train, test, target):
    study = fw.fit(train, target, test=test, models="boosting", folds=2, diagnose=False, jobs=1)
    return defaults.row_losses(study.model, test.drop(target), test[target])


def as_yardstick(train, test, target):
    table, n = pl.concat([train, test]), len(train)
    inputs, y = table.drop(target), table[target].to_numpy()
    numbers = inputs.select(pl.selectors.numeric().cast(float)).to_numpy().reshape(len(y), -1)
    codes = inputs.select((~pl.selectors.numeric()).rank("dense").fill_null(0).cast(int)).to_numpy()
    loss, metric, layout = Squared(), METRICS["mse"], Layout(len(y))
    if defaults.has_classes(table[target]):
        y = np.unique(y, return_inverse=True)[1]
        loss, metric, layout = LogLoss(y.max() + 1), METRICS["log-loss"], Layout(len(y), y)
    values = Values(numbers, codes if codes.size else np.zeros((len(y), 0), int))
    splits = Splits.from_pairs([(np.arange(n), np.arange(n, len(y)))], len(y))
    [held] = boosted_scores(values, Response(y), layout, splits, loss, 0)
    return metric.row_losses(held.y, held.scores[:, 0])


def compared(names, rows, cache):
    ratios = []
    for name in names:
        peer = defaults.measure_all("catboost", [name], rows, cache / "catboost")[name]
        target, parts = TABLES[name].target, list(defaults.splits(TABLES[name], rows))
        start = time.process_time()
        yardstick = np.concatenate([as_yardstick(*part, target) for part in parts])
        seconds = (time.process_time() - start) / len(parts)
        model = np.concatenate([as_model(*part, target) for part in parts])
        ratios.append([each.mean() / peer.losses.mean() for each in (yardstick, model)])
        yield name, _row(ratios[-1], f"{seconds:.2f}", f"{peer.seconds:.1f}")
    yield "geometric mean", _row(np.exp(np.log(ratios).mean(axis=0)), "", "")


def _row(ratios, *seconds):
    headings = ("Yardstick", "`--models boosting`", "CPU s of a yardstick fit", "CPU s of CatBoost")
    return dict(zip(headings, [*(f"{ratio:.2f}" for ratio in ratios), *seconds], strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--rows", type=int, default=defaults.HELD_OUT_ROWS)
    parser.add_argument("--cache", type=Path, default=defaults.CACHE)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    print_table("Loss over CatBoost's", compared(asked.tables, asked.rows, asked.cache))


if __name__ == "__main__":
    main()
