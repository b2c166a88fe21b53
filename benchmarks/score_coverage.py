"""How often the 95% intervals of `fw.score` hold a fixed predictor's true score.

python -m benchmarks.score_coverage [REPLICATIONS] [PART OF A CASE'S NAME]
"""

import sys
from functools import partial

import numpy as np

import foldwise as fw

GROUP_SIZE = 25
# The true scores come from one sample of this many rows, each in a group of its own.
POPULATION = 2_000_000


def group_effects(random, n, size):
    groups = np.arange(n) // size
    return groups, random.normal(size=groups[-1] + 1)[groups]


def numbers(random, n, size=None, *, skew=0.0):
    """Noise of variance 1 on a signal of variance 2. With groups, half of each variance is the group's."""
    signal, noise, groups = random.normal(size=n), random.normal(size=n), None
    if size:
        groups, shared = group_effects(random, n, size)
        signal = (signal + group_effects(random, n, size)[1]) / np.sqrt(2)
        noise = (noise + shared) / np.sqrt(2)
    if skew:
        noise = np.expm1(skew * noise - skew**2 / 2) / np.sqrt(np.expm1(skew**2))
    predicted = np.sqrt(2) * signal
    return {"truth": predicted + noise, "predicted": predicted, "groups": groups, "task": "regression"}


def two_classes(random, n, size=None, *, shift=0.0, slope=1.5, threshold=0.0, weighted=False):
    """With groups, each has a level of risk that the predictor sees, and a like one that it does not."""
    signal, hidden, groups = random.normal(size=n), 0.0, None
    if size:
        groups, hidden = group_effects(random, n, size)
        signal = (signal + group_effects(random, n, size)[1]) / np.sqrt(2)
    log_odds = slope * signal + shift
    truth = (log_odds + hidden + random.logistic(size=n) > 0).astype(int)
    weight = random.lognormal(0, 0.7, n) * (1 + 2 * truth) if weighted else None
    options = {"scale": "log-odds", "positive": 1, "threshold": threshold, "beta": 2}
    return {"truth": truth, "score": log_odds, "groups": groups, "weight": weight, **options}


def three_classes(random, n):
    logits = 1.5 * random.normal(size=(n, 3)) + [0.7, 0, -0.7]
    truth = (logits + random.gumbel(size=(n, 3))).argmax(axis=1)
    return {"truth": truth, "score": logits, "scale": "log-odds", "classes": [0, 1, 2], "beta": 2}


rare = partial(two_classes, shift=-3.85, threshold=-2.0)
ROWS, GROUPS = (20, 50, 100, 1000), (8, 16, 40)
CASES = {
    "normal noise": (numbers, ROWS),
    "lognormal noise, sigma 0.5": (partial(numbers, skew=0.5), ROWS),
    "lognormal noise, sigma 1": (partial(numbers, skew=1.0), ROWS),
    "groups, normal noise": (numbers, GROUPS),
    "balanced classes": (two_classes, ROWS),
    "nearly separable classes": (partial(two_classes, slope=6.0), ROWS),
    "5% positives": (rare, ROWS),
    "weighted classes": (partial(two_classes, weighted=True), ROWS),
    "three classes": (three_classes, ROWS),
    "groups, balanced classes": (two_classes, GROUPS),
    "groups, 5% positives": (rare, GROUPS),
}


def true_scores(name, population=POPULATION):
    make, sizes = CASES[name]
    rows = make(np.random.default_rng(0), population, *([1] if sizes is GROUPS else []))
    return {metric: estimate.value for metric, estimate in fw.score(**rows | {"groups": None}).items()}


def coverage(name, size, truth, replications):
    """Metric -> the share of the defined intervals that hold the truth, and their median width."""
    make, sizes = CASES[name]
    shape = (size * GROUP_SIZE, GROUP_SIZE) if sizes is GROUPS else (size,)
    random = np.random.default_rng([1, size])
    cards = [fw.score(**make(random, *shape)) for _ in range(replications)]
    found = {}
    for metric, value in truth.items():
        low, high = np.array([(c[metric].low, c[metric].high) for c in cards if c[metric].low is not None]).T
        found[metric] = np.mean((low <= value) & (value <= high)), np.median(high - low)
    return found


def main(replications=1000, part=""):
    print("Coverage in % (median width)")
    shown = None
    for name in (name for name in CASES if part in name):
        truth = true_scores(name)
        truth.pop("mse", None)
        if shown != list(truth):
            shown = list(truth)
            print(f"\n| Case | Rows or groups | {' | '.join(shown)} |\n{'|---' * (len(shown) + 2)}|")
        for size in CASES[name][1]:
            found = coverage(name, size, truth, int(replications)).values()
            cells = " | ".join(f"{100 * share:.1f} ({width:.2f})" for share, width in found)
            print(f"| {name} | {size} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
