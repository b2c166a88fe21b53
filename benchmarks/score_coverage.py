"""How often the 95% intervals of a scorecard hold a fixed model's true score, and its checks cry wolf.

python -m benchmarks.score_coverage [--samples N] [--only PART OF A CASE'S NAME] [TABLE ...]

The real tables come from the folder that FOLDWISE_DATA names, and are left out without it.
"""

import argparse
from dataclasses import replace
from functools import cache, partial

import numpy as np

from benchmarks.statistics import populations
from benchmarks.statistics.draws import Resampled, costs, counts, many_classes, numbers, two_classes
from benchmarks.statistics.printing import print_table
from benchmarks.statistics.rival_intervals import METHODS
from foldwise.metrics import calibration
from foldwise.metrics.calibration import calibration_line
from foldwise.metrics.decisions import costs as mistake_costs
from foldwise.metrics.decisions import gains
from foldwise.metrics.definitions import metric_named
from foldwise.metrics.measures import estimates, paired_differences
from foldwise.metrics.sample import autocorrelation
from foldwise.metrics.subgroups import subgroup_faults, subgroup_scores

GROUP_SIZE = 25
# The true scores of a simulated case come from one sample of this many rows, each in a group of its own.
POPULATION = 1_000_000
# Sizes in rows, in groups, and in the test rows of tables of 300, 1,000 and 5,000 rows.
ROWS, GROUPS, TESTS = (20, 100, 1000), (8, 16, 40), (60, 200, 1000)

rare = partial(two_classes, shift=-3.85, cut=-2.0)
CASES = {
    "normal noise": (numbers, ROWS),
    "lognormal noise, sigma 0.5": (partial(numbers, skew=0.5), ROWS),
    "lognormal noise, sigma 1": (partial(numbers, skew=1.0), ROWS),
    "groups, normal noise": (numbers, GROUPS),
    "weights of sigma 1": (partial(numbers, weights=1.0), TESTS),
    "weights of sigma 2": (partial(numbers, weights=2.0), TESTS),
    "AR 0": (partial(numbers, memory=0.0), TESTS),
    "AR 0.5": (partial(numbers, memory=0.5), TESTS),
    "AR 0.9": (partial(numbers, memory=0.9), TESTS),
    "cps1988": (Resampled(populations.WAGES), TESTS),
    "medexp": (Resampled(populations.COSTS), TESTS),
    "SeoulBikeData": (Resampled(populations.BIKES), TESTS),
    "SeoulBikeData, a stretch": (Resampled(populations.BIKES_IN_TIME), TESTS),
    "births, a stretch": (Resampled(populations.BIRTHS), TESTS),
    "Poisson counts": (counts, TESTS),
    "overdispersed counts": (partial(counts, extra=1.0), TESTS),
    "Tweedie costs": (costs, TESTS),
    "nmes1988, Poisson": (Resampled(populations.VISITS, "poisson"), TESTS),
    "SeoulBikeData, Poisson": (Resampled(populations.BIKES, "poisson"), TESTS),
    "medexp, Tweedie": (Resampled(populations.COSTS, "tweedie"), TESTS),
    "balanced classes": (two_classes, ROWS),
    "nearly separable classes": (partial(two_classes, slope=6.0), ROWS),
    "5% positives": (rare, ROWS),
    "groups, balanced classes": (two_classes, GROUPS),
    "groups, 5% positives": (rare, GROUPS),
    "classes, heavier positives": (partial(two_classes, weights=0.7, tilt=2.0), TESTS),
    "classes, weights of sigma 2": (partial(two_classes, weights=2.0), TESTS),
    "classes, AR 0.9": (partial(two_classes, memory=0.9), TESTS),
    "three classes": (many_classes, TESTS),
    "five classes": (partial(many_classes, count=5), TESTS),
    "ten classes": (partial(many_classes, count=10), TESTS),
    "flchain": (Resampled(populations.DEATHS), TESTS),
    "nasscds": (Resampled(populations.CRASHES), TESTS),
    "nasscds, weighted": (Resampled(populations.WEIGHTED_CRASHES), TESTS),
}


@cache
def whole(name, population=POPULATION):
    """The rows whose scores are the truth."""
    source, sizes = CASES[name]
    if isinstance(source, Resampled):
        return source.whole.counted()
    if "weights" in getattr(source, "keywords", ()):
        # Random weights leave the truth as it is, and would only blur it.
        source = partial(source, weights=1e-9)
    rows = source(np.random.default_rng(0), population, *([1] if sizes is GROUPS else []))
    return replace(rows, groups=None, times=None).counted()


def samples(name, size, replications):
    source, sizes = CASES[name]
    shape = (size * GROUP_SIZE, GROUP_SIZE) if sizes is GROUPS else (size,)
    random = np.random.default_rng([1, size])
    return (source(random, *shape).counted() for _ in range(replications))


def values(found):
    return {key: estimate.value for key, estimate in found.items()}


def true_scores(name, population=POPULATION):
    return values(estimates(whole(name, population)))


def coverage(name, size, truth, replications, measure=estimates):
    """Key -> the share of the defined intervals that hold the truth, and their median width."""
    measured, found = [measure(rows) for rows in samples(name, size, replications)], {}
    for key, value in truth.items():
        ends = [(each[key].low, each[key].high) for each in measured if key in each]
        found[key] = np.nan, np.nan
        if defined := [pair for pair in ends if pair[0] is not None]:
            low, high = np.transpose(defined)
            found[key] = np.mean((low <= value) & (value <= high)), np.median(high - low)
    return found


def covered(measure, names, replications):
    for name in names:
        truth = values(measure(whole(name)))
        truth.pop("mse", None)
        for size in CASES[name][1]:
            found = coverage(name, size, truth, replications, measure)
            yield name, {"size": str(size)} | {key: f"{100 * share:.1f}" for key, (share, _) in found.items()}
        whole.cache_clear()


def decisions(rows):
    line = calibration_line(rows)
    found = {"slope": line.slope, "observed / expected": line.observed_over_expected}
    if len(rows.classes) == 2:
        for gain in gains(rows.sample, rows.y == 1, rows.numbers, (0.01, 0.1, 0.5)):
            found |= {f"precision {gain.share:.0%}": gain.precision, f"recall {gain.share:.0%}": gain.recall}
        found["cost"] = mistake_costs(rows.sample, rows.y == 1, rows.decisions == 1, 4.0).model
    return found


def against_a_rival(rows):
    """The rival's predictions are bent a little, in a way that reorders some rows."""
    spread = 0.3 * np.sin(37 * rows.scores)
    scores = rows.scores + spread if rows.classes else rows.scores * np.exp(spread / 2)
    return paired_differences(replace(rows, decided=None), replace(rows, scores=scores, decided=None))


def alarms(rows):
    """Which checks speak. The subgroups are dealt at random, so that none is truly worse."""
    random = np.random.default_rng(int(abs(rows.scores.sum()) * 1e6))
    dealt = random.choice(6, len(rows.y), p=[0.4, 0.2, 0.15, 0.1, 0.1, 0.05])
    by = {"six": ("abcdef", dealt), "two": ("ab", random.integers(2, size=len(rows.y)))}
    line, heavy = calibration_line(rows), None if rows.classes else calibration.heavy_tails(rows)
    errors, metric = rows.y - rows.numbers, rows.main_metric
    return {
        "subgroup": any(subgroup_faults(rows, by, subgroup_scores(rows, by, metric), metric).values()),
        "miscalibrated": line and line.miscalibrated,
        "overdispersion": rows.loss and calibration.is_overdispersed(rows, calibration.dispersion(rows)),
        "heavy-tails": None if rows.classes else heavy is not None and rows.main_metric in heavy.metrics,
        "autocorrelation": None if rows.classes or rows.times is None else autocorrelation(errors).is_clear,
    }


def alarm_rates(names, replications):
    for name in names:
        for size in CASES[name][1][1:]:
            raised = [alarms(rows) for rows in samples(name, size, replications)]
            rates = {
                key: "" if first is None else f"{100 * np.mean([bool(each[key]) for each in raised]):.1f}"
                for key, first in raised[0].items()
            }
            yield name, {"size": str(size)} | rates


def by_method(names, replications):
    """The coverage of the main mean loss, and the median width as a share of it; then with the warning."""
    for name in names:
        population = whole(name)
        metric = metric_named(population.main_metric, population.loss)
        truth, random = metric.row_losses(population.y, population.scores).mean(), np.random.default_rng(2)
        for size in CASES[name][1]:
            drawn, row = list(samples(name, size, replications)), {"size": str(size)}
            losses = [metric.row_losses(rows.y, rows.scores) for rows in drawn]
            held = {}
            for label, method in METHODS.items():
                low, high = np.array([method(random, each) for each in losses]).T
                held[label] = (low <= truth) & (truth <= high)
                row[label] = f"{100 * held[label].mean():.1f} ({np.median(high - low) / truth:.2f})"
            warned = [metric.name in getattr(calibration.heavy_tails(rows), "metrics", ()) for rows in drawn]
            yield name, row | {"covers or warns": f"{100 * np.mean(held['foldwise'] | warned):.1f}"}


PLAIN = ["normal noise", "cps1988", "medexp", "SeoulBikeData"]
AMOUNTS = ["Poisson counts", "overdispersed counts", "Tweedie costs", "nmes1988, Poisson", "medexp, Tweedie"]
BINARY = ["balanced classes", "5% positives", "flchain", "nasscds", "nasscds, weighted"]
DEPENDENT = ["weights of sigma 2", "AR 0", "AR 0.9"]
TABLES = {
    "coverage": (partial(covered, estimates), list(CASES)),
    "methods": (by_method, PLAIN + AMOUNTS),
    "decisions": (partial(covered, decisions), [*AMOUNTS, "three classes", *BINARY]),
    "differences": (
        partial(covered, against_a_rival),
        [*PLAIN, "groups, normal noise", *DEPENDENT, "nmes1988, Poisson", "5% positives", "flchain"],
    ),
    "alarms": (alarm_rates, [*PLAIN, *DEPENDENT, *AMOUNTS, *BINARY]),
}


def is_at_hand(name):
    source = CASES[name][0]
    return not isinstance(source, Resampled) or source.population.path.exists()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--only", action="append")
    asked = parser.parse_args()
    for title in asked.tables or TABLES:
        rows_of, names = TABLES[title]
        names = [
            name for name in names if is_at_hand(name) and any(part in name for part in asked.only or [""])
        ]
        print_table(f"{title.capitalize()}, in %", rows_of(names, asked.samples))


if __name__ == "__main__":
    main()
