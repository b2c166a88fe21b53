"""Print the tables of docs/additive.md.

python -m benchmarks.additive [speed] [bands] [mcycle] [noise]

`speed` needs CatBoost, whose results it shares with `benchmarks.defaults`. `mcycle` needs R with mgcv.
"""

import argparse
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import RepeatedKFold

import foldwise as fw
from benchmarks import defaults
from benchmarks.statistics.printing import print_table
from benchmarks.tables import data_folder

TIMED = (
    *("telco", "auto", "hitters", "spam", "bike", "wine", "bank", "seoul-bike", "ames", "car_prices"),
    *("saratoga", "flchain", "nmes1988"),
)
CURVES = {
    "a wave": lambda x: np.sin(2 * np.pi * x),
    "a line": lambda x: 2 * x,
    "a hump": lambda x: 2 * np.exp(-50 * (x - 0.3) ** 2),
    "no effect": np.zeros_like,
}
MGCV = """
files <- commandArgs(TRUE); rows <- read.csv(files[1]); held <- read.csv(files[2])
for (k in c(10, 20)) cat(mean(unlist(lapply(split(held$row + 1, held$fold), function(out) {
  fit <- mgcv::gam(accel ~ s(times, k = k), data = rows[-out, ], method = "REML")
  (predict(fit, rows[out, ]) - rows$accel[out])^2
}))), "")
"""
QUICK = {"diagnose": False, "jobs": 1}


def speed(cache):
    own = defaults.measure_all("additive", list(TIMED), 1, None)
    peer = defaults.measure_all("catboost", list(TIMED), 1, cache / "catboost")
    ours, theirs = (sum(each.seconds for each in side.values()) for side in (own, peer))
    ratios = [own[name].losses.mean() / peer[name].losses.mean() for name in TIMED]
    figures = f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.0f}x", f"{np.exp(np.log(ratios).mean()):.2f}"
    headings = "CPU s", "CPU s of CatBoost", "Speed-up", "Loss over CatBoost's"
    yield f"{len(TIMED)} tables", dict(zip(headings, figures, strict=True))


def covered(random, n_rows, kind):
    """Curve -> the share of its drawn points at which the band holds the truth."""
    columns = dict(zip(CURVES, random.random((len(CURVES), n_rows)), strict=True))
    score = sum(curve(columns[name]) for name, curve in CURVES.items()) - 1.5
    y, options = {
        "a number": (score + random.normal(size=n_rows), {"loss": "squared"}),
        "counts": (random.poisson(np.exp(score)), {"loss": "poisson", "task": "regression"}),
        "two classes": (score + random.logistic(size=n_rows) > 0, {}),
    }[kind]
    study = fw.fit(columns | {"y": y}, "y", models="additive", test_size=0.2, **options, **QUICK)
    for name, curve in CURVES.items():
        drawn = study.effects.filter(column=name)
        truth = curve(drawn["value"].cast(float).to_numpy()) - curve(columns[name]).mean()
        yield np.mean((drawn["low"].to_numpy() <= truth) & (truth <= drawn["high"].to_numpy()))


def bands(cache, samples=50):
    for kind in ("a number", "counts", "two classes"):
        for n_rows in (500, 2_500):
            random = np.random.default_rng(n_rows)
            shares = np.array([list(covered(random, n_rows, kind)) for _ in range(samples)])
            means = [*shares.mean(axis=0), shares.mean()]
            yield (
                f"{kind}, {n_rows:,} rows",
                {n: f"{m:.1%}" for n, m in zip([*CURVES, "all"], means, strict=True)},
            )


def mcycle(cache):
    path = data_folder() / "mcycle.csv"
    X, y = np.hsplit(pl.read_csv(path).select("times", "accel").to_numpy(), 2)
    folds = list(RepeatedKFold(n_splits=10, n_repeats=10, random_state=0).split(X))
    errors = [fw.AdditiveRegressor().fit(X[a], y[a, 0]).predict(X[b]) - y[b, 0] for a, b in folds]
    own = np.mean(np.concatenate(errors) ** 2)
    with tempfile.TemporaryDirectory() as folder:
        held = [(fold, row) for fold, (_, rows) in enumerate(folds) for row in rows]
        pl.DataFrame(held, ["fold", "row"], orient="row").write_csv(file := Path(folder, "held.csv"))
        command = [os.environ.get("RSCRIPT", "Rscript"), "-e", MGCV, path, file]
        theirs = subprocess.run(command, capture_output=True, check=True).stdout.split()
    for k, other in zip((10, 20), map(float, theirs), strict=True):
        yield f"mgcv, k = {k}", {"MSE": f"{own:.0f}", "mgcv's": f"{other:.0f}", "Ratio": f"{own / other:.3f}"}


def noise(cache, samples=100):
    for kind in ("a number", "two classes"):
        random, gains, silent = np.random.default_rng(0), [], []
        for _ in range(samples):
            columns = {f"x{at}": random.normal(size=600) for at in range(8)}
            y = random.normal(size=600) if kind == "a number" else random.random(600) < 0.5
            both = [fw.fit(columns | {"y": y}, "y", **options, **QUICK) for options in ({}, {"degree": 2})]
            scores = {(each["model"], each["degree"]): each["cv"] for each in both[0].summary()["candidates"]}
            gains.append(scores["additive", 2]["value"] / scores["baseline", 0]["value"])
            silent.append(
                [any(f["code"] == "no-signal" for f in each.summary()["findings"]) for each in both]
            )
        error, (now, lines) = np.std(gains, ddof=1) / np.sqrt(samples), np.sum(silent, axis=0)
        yield (
            kind,
            {
                "CV loss over the constant's": f"{np.mean(gains):.4f} ± {error:.4f}",
                "`no-signal`": f"{now}/{samples}",
                "`no-signal` with no additive model": f"{lines}/{samples}",
            },
        )


def main():
    tables = {table.__name__: table for table in (speed, bands, mcycle, noise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--cache", type=Path, default=defaults.CACHE)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in asked.tables:
        print_table(name, tables[name](asked.cache))


if __name__ == "__main__":
    main()
