"""One replication of each simulation, and the cells that they fill."""

import zlib
from collections import defaultdict

import numpy as np
from scipy.stats import t

from benchmarks.statistics.worlds import BALANCED, NOISE, NORMAL, RARE, World

NEW_ROWS = 500
SKEWED, GROUPED = World(skew=1.0), World(grouped=True)

# Name -> world, rows, options of fit.
NUMBERS = {
    "normal noise, 100 rows": (NORMAL, 100, {}),
    "normal noise, 1,000 rows": (NORMAL, 1000, {}),
    "normal noise, 5,000 rows": (NORMAL, 5000, {}),
    "lognormal noise, 100 rows": (SKEWED, 100, {}),
    "lognormal noise, 1,000 rows": (SKEWED, 1000, {}),
    "20 groups of 10": (GROUPED, 200, {}),
    "100 groups of 10": (GROUPED, 1000, {}),
    "least squares, 100 rows x 50": (World(columns=50), 100, {"models": "ols"}),
}
CLASSES = {
    "balanced, 100 rows, L1 only": (BALANCED, 100, {"models": "logistic-l1"}),
    "balanced, 1,000 rows": (BALANCED, 1000, {}),
    "balanced, 5,000 rows": (BALANCED, 5000, {}),
    "5% positives, 2,000 rows": (RARE, 2000, {}),
    "balanced, 100 groups of 10": (World(shift=0.0, grouped=True), 1000, {}),
}
NOISES = {
    "two classes, 100 rows, L1 only": (NOISE, 100, {"models": "logistic-l1"}),
    "two classes, 600 rows x 20, best AUC wins": (
        World(columns=20, slope=0.0, shift=0.0),
        600,
        {"models": "logistic-l1", "metric": "auc", "rule": "min"},
    ),
    "a number, 600 rows x 20": (World(columns=20, slope=0.0), 600, {}),
}


def replicate(once, cell, name, replications):
    """Outcome -> its value in each replication. The seed follows from the cell's name."""
    random, outcomes = np.random.default_rng(zlib.crc32(name.encode())), defaultdict(list)
    for _ in range(replications):
        for key, value in once(random, *cell).items():
            outcomes[key].append(value)
    return {key: np.array(values, float) for key, values in outcomes.items()}


def codes(summary):
    return {finding["code"] for finding in summary["findings"]}


def holds(estimate, truth):
    """Whether the interval holds the truth, and its width. An undefined interval counts as a miss."""
    low, high = estimate["low"], estimate["high"]
    return (False, np.nan) if low is None else (low <= truth <= high, high - low)


def plain_interval(summary):
    """The mean of the ten folds' losses, plus or minus t standard errors."""
    curve, power = summary["curves"]["degree"], 2 if summary["metric"] == "rmse" else 1
    mean, high = (curve[key][curve["chosen"]] ** power for key in ("held_out", "high"))
    half = t.ppf(0.975, 9) * (high - mean)
    return {"low": max(mean - half, 0) ** (1 / power), "high": (mean + half) ** (1 / power)}


def with_signal(random, world, rows, options):
    study = world.fit(world.draw(random, rows), **options)
    summary = study.summary()
    truth = world.true_scores(summary)
    found = {f"test {name}": holds(summary["test"][name], value) for name, value in truth.items()}
    found["CV"] = holds(summary["cv"], truth[summary["metric"]])
    found["plain fold interval"] = holds(plain_interval(summary), truth[summary["metric"]])
    found |= {code: code in codes(summary) for code in ("leak", "no-signal")}
    new = world.draw(random, NEW_ROWS)
    found["drift"] = study.model.drift(new).drifted
    if used := [term["term"] for term in summary["coefficients"]]:
        column = str(random.choice(used))
        shifted = study.model.drift(new | {column: new[column] + 0.5}).shifted
        found["half an SD found"] = column in [each.name for each in shifted]
    return found


def on_noise(random, world, rows, options):
    summary = world.fit(world.draw(random, rows), **options).summary()
    found = {code: code in codes(summary) for code in ("no-signal", "leak")}
    if world.shift is not None:
        found["test AUC"] = summary["test"]["auc"]["value"] - 0.5
    if summary["metric"] == "auc":
        found["CV AUC"] = summary["cv"]["value"] - 0.5
    return found
