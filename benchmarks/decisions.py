"""Prediction ranges on populations, intervals for a forced column, and what ranges and reasons cost.

python -m benchmarks.decisions [ranges] [forced] [predict] [--samples N]
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from mapie.regression import CrossConformalRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import PredefinedSplit

import foldwise as fw
from benchmarks.statistics.populations import COSTS, WAGES, Population
from benchmarks.statistics.printing import print_table
from foldwise.cli import main as command

LEVEL, SAMPLE_ROWS = 0.9, 1_000
QUIET = {"diagnose": False, "jobs": 1}
HOUSES = Population("saratoga.csv", "price")


class KnownPredictions(RegressorMixin, BaseEstimator):
    """Hands MAPIE foldwise's own predictions as the one input, so that both build on the same model."""

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0]


def mapie_ranges(study, predicted):
    held = study.held_out.filter(part="cv")
    folds = PredefinedSplit(held["fold"].to_numpy())
    peer = CrossConformalRegressor(KnownPredictions(), confidence_level=LEVEL, method="base", cv=folds)
    peer.fit_conformalize(held.select("prediction").to_numpy(), held["truth"].to_numpy())
    return peer.predict_interval(predicted[:, None])[1][:, :, 0]


def judged(ranges, y, predicted):
    """Coverage overall and in each third of the predictions, and Winkler's interval score."""
    low, high = ranges.T
    inside, missed_by = (low <= y) & (y <= high), np.maximum(low - y, 0) + np.maximum(y - high, 0)
    thirds = [inside[rows].mean() for rows in np.array_split(np.argsort(predicted, kind="stable"), 3)]
    return [inside.mean(), *thirds, np.mean(high - low + 2 / (1 - LEVEL) * missed_by)]


def ranges_on(table, target, samples):
    found = []
    for seed in range(samples):
        drawn = table[np.random.default_rng(seed).integers(len(table), size=SAMPLE_ROWS)]
        study = fw.fit(drawn, target, seed=seed, **QUIET)
        predicted, y = study.model.predict(table), table[target].to_numpy()
        both = study.model.predict_interval(table, LEVEL), mapie_ranges(study, predicted)
        found.append([judged(each, y, predicted) for each in both])
    ours, peer = np.mean(found, axis=0)
    error = np.std(found, axis=0, ddof=1)[0, 0] / np.sqrt(samples)
    return {
        "Samples": str(samples),
        "Covered": f"{ours[0]:.1%} ± {error:.1%}",
        "By third": ", ".join(f"{each:.0%}" for each in ours[1:4]),
        "MAPIE by third": ", ".join(f"{each:.0%}" for each in peer[1:4]),
        "Interval score over MAPIE's": f"{ours[4] / peer[4]:.2f}",
    }


def ranges(samples):
    ames = pl.read_csv(HOUSES.path.with_name("AmesHousing.txt"), separator="\t", null_values="NA")
    cases = [(each.file, each.table, each.target, samples) for each in (WAGES, COSTS, HOUSES)]
    cases.append(("AmesHousing.txt", ames.drop("Order", "PID"), "SalePrice", max(samples // 3, 2)))
    print_table("Population", ((name, ranges_on(*case)) for name, *case in cases))


def confounded(random, n_rows, n_controls, kind):
    """The dose has the coefficient 0.5. The controls that drive it bear only weakly on the target."""
    controls = random.normal(size=(n_rows, n_controls))
    shared = controls @ (1 / np.arange(1, n_controls + 1) ** 2)
    dose = shared + 0.5 * random.normal(size=n_rows)
    score = 0.5 * dose + 0.25 * shared + 0.5 * controls[:, -1]
    y = {
        "number": lambda: score + random.normal(size=n_rows),
        "count": lambda: random.poisson(np.exp(score)),
        "class": lambda: (random.logistic(size=n_rows) < score).astype(int),
    }[kind]()
    return pl.DataFrame(controls).with_columns(dose=dose, y=y)


def forced_in(kind, n_rows, n_controls, samples):
    options = {
        "number": {"models": "lasso"},
        "count": {"models": "lasso", "loss": "poisson"},
        "class": {"models": "logistic-l1", "positive": 1},
    }[kind]
    found = []
    for seed in range(samples):
        table = confounded(np.random.default_rng(seed), n_rows, n_controls, kind)
        study = fw.fit(table, "y", force="dose", degree=1, folds=3, test_size=0.2, **options, **QUIET)
        (row,) = study.summary()["inference"]
        own = study.coefficients.filter(term="dose")["value"][0]
        found.append([row["low"] <= 0.5 <= row["high"], row["value"], own])
    covered, value, own = np.mean(found, axis=0)
    return {
        "Samples": str(samples),
        "Covered": f"{covered:.1%} ± {np.sqrt(covered * (1 - covered) / samples):.1%}",
        "Mean estimate": f"{value:.2f}",
        "The lasso's own": f"{own:.2f}",
    }


def forced(samples):
    cases = [("number", 250, 100), ("count", 250, 50), ("class", 500, 50)]
    print_table(
        "Target, rows x controls", (("{}, {} x {}".format(*c), forced_in(*c, 5 * samples)) for c in cases)
    )


def predict(_):
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.csv"
        fw.fit(HOUSES.table, HOUSES.target, **QUIET).model.save(folder)
        HOUSES.draw(np.random.default_rng(0), 500_000).write_csv(rows)

        def seconds(*flags):
            start = time.process_time()
            assert command(["predict", folder, str(rows), "--out", f"{folder}/out.csv", *flags]) == 0
            return time.process_time() - start

        plain, full = (
            min(seconds(*flags) for _ in range(2)) for flags in ((), ("--interval", "0.9", "--reasons", "3"))
        )
    row = {
        "Plain": f"{plain:.1f} s",
        "With ranges and reasons": f"{full:.1f} s",
        "Ratio": f"{full / plain:.1f}",
    }
    print_table("predict", [("500,000 rows of saratoga.csv", row)])


if __name__ == "__main__":
    parts = {"ranges": ranges, "forced": forced, "predict": predict}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--samples", type=int, default=30)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fw.FoldwiseWarning)
    for name in arguments.parts:
        parts[name](arguments.samples)
