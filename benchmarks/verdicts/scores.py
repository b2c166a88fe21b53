"""How often `subgroup` and `miscalibrated` are raised on simulated predictions, with the fault and without.

python -m benchmarks.verdicts.scores [--samples N] [--rows N]

No model is fitted. Each case draws test rows beside their true means, and may then spoil the predictions.
A `subgroup` fault lies in the level "a", which holds a quarter of the rows, and counts only if "a" is named.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.statistics import draws
from benchmarks.statistics.printing import print_table
from foldwise.metrics.calibration import calibration_line
from foldwise.metrics.sample import Predictions
from foldwise.metrics.subgroups import subgroup_faults, subgroup_scores
from foldwise.objectives.losses import loss_named

LEVELS = "abcd"
MOST_FALSE_ALARMS, LEAST_POWER = 0.05, 0.85

churn = partial(draws.two_classes, shift=-1.0)


def dealt(source, spoil=None):
    """Levels that are dealt at random. spoil: from the rows, those of "a" and a generator, the new rows."""

    def case(random, n):
        rows, levels = source(random, n), random.integers(len(LEVELS), size=n)
        return (spoil(rows, levels == 0, random) if spoil else rows), levels

    return case


def by_prediction(source):
    """Levels that are the quarters of the prediction itself, as for a column that drives the target."""

    def case(random, n):
        rows = source(random, n)
        return rows, rows.numbers.argsort().argsort() * len(LEVELS) // n

    return case


def rates_differ(random, n):
    levels = random.integers(len(LEVELS), size=n)
    return draws.two_classes(random, n, shift=np.array([-2.0, -1.3, -0.6, 0.0])[levels]), levels


def class_shares_differ(random, n):
    levels = random.integers(len(LEVELS), size=n)
    logits = 1.5 * random.normal(size=(n, 3)) + np.eye(len(LEVELS), 3)[levels]
    return Predictions((logits + random.gumbel(size=(n, 3))).argmax(axis=1), logits, "012"), levels


def count_rates_differ(random, n):
    levels = random.integers(len(LEVELS), size=n)
    mean = np.exp(0.6 * random.normal(size=n) + levels - 2)
    return Predictions(1.0 * random.poisson(mean), mean[:, None], loss=loss_named("poisson")), levels


def scales_differ(random, n):
    rows, levels = draws.numbers(random, n), random.integers(len(LEVELS), size=n)
    return replace(rows, y=rows.y * (1 + levels), scores=rows.scores * (1 + levels[:, None])), levels


def rescored(change):
    def spoil(rows, inside, random):
        return replace(rows, scores=np.where(inside[:, None], change(rows.scores), rows.scores), decided=None)

    return spoil


def shuffled(rows, inside, random):
    return rescored(random.permutation)(rows, inside, random)


def cut_at(log_odds):
    def spoil(rows, inside, random):
        return replace(rows, decided=1 * (rows.numbers > log_odds * inside))

    return spoil


def noisier(rows, inside, random):
    return replace(rows, y=rows.y + inside * (rows.y - rows.numbers))


def only_ranking(case):
    def ranking(random, n):
        rows, levels = case(random, n)
        return replace(rows, decided=None, has_probabilities=False), levels

    return ranking


def everywhere(source, change=lambda scores: scores):
    def case(random, n):
        rows = source(random, n)
        return replace(rows, scores=change(rows.scores)), None

    return case


SOUND = {
    "two classes": churn,
    "5% positives": partial(draws.two_classes, shift=-3.85, cut=-2.0),
    "two classes, uneven weights": partial(churn, weights=1.0),
    "three classes": draws.many_classes,
    "overdispersed counts": partial(draws.counts, extra=1.0),
    "Tweedie costs": draws.costs,
}
# Finding -> whether the fault is planted -> case.
CASES = {
    "subgroup": {
        False: {
            **{name: dealt(source) for name, source in SOUND.items()},
            "normal noise": dealt(draws.numbers),
            "lognormal noise": dealt(partial(draws.numbers, skew=1.0)),
            "two classes, rates from 19% to 50%": rates_differ,
            "the same, scores that only rank": only_ranking(rates_differ),
            "three classes, shares differ": class_shares_differ,
            "counts, rates differ twentyfold": count_rates_differ,
            "numbers, scales differ fourfold": scales_differ,
            "numbers, by quarter of the prediction": by_prediction(draws.numbers),
            "counts, by quarter of the prediction": by_prediction(draws.counts),
        },
        True: {
            "probabilities capped at 0.49": dealt(churn, rescored(lambda scores: np.minimum(scores, -0.04))),
            "odds three times too high": dealt(churn, rescored(lambda scores: scores + np.log(3))),
            "odds three times too low": dealt(churn, rescored(lambda scores: scores - np.log(3))),
            "flagged only above 0.8": dealt(churn, cut_at(np.log(4))),
            "flagged above 0.2": dealt(churn, cut_at(-np.log(4))),
            "probabilities shuffled": dealt(churn, shuffled),
            "ranks shuffled": only_ranking(dealt(churn, shuffled)),
            "three classes, shuffled": dealt(draws.many_classes, shuffled),
            "counts 40% too high": dealt(draws.counts, rescored(lambda scores: 1.4 * scores)),
            "numbers off by half the noise": dealt(draws.numbers, rescored(lambda scores: scores + 0.5)),
            "errors twice as large": dealt(draws.numbers, noisier),
        },
    },
    "miscalibrated": {
        False: {name: everywhere(source) for name, source in SOUND.items()},
        True: {
            "log-odds 1.5 times too large": everywhere(churn, lambda scores: 1.5 * scores),
            "log-odds 1.5 times too small": everywhere(churn, lambda scores: scores / 1.5),
            "odds twice too high": everywhere(churn, lambda scores: scores + np.log(2)),
            "odds twice too low": everywhere(churn, lambda scores: scores - np.log(2)),
            "three classes, logits twice too large": everywhere(
                draws.many_classes, lambda scores: 2 * scores
            ),
            "counts 25% too high": everywhere(draws.counts, lambda scores: 1.25 * scores),
            "costs a third too low": everywhere(draws.costs, lambda scores: scores / 1.5),
        },
    },
}


def is_raised(finding, planted, rows, levels):
    rows = rows.counted()
    if finding == "miscalibrated":
        return calibration_line(rows).miscalibrated
    by, metric = {"column": (LEVELS, levels)}, rows.main_metric
    faults = subgroup_faults(rows, by, subgroup_scores(rows, by, metric), metric)["column"]
    return any(fault.level == "a" or not planted for fault in faults)


def share_raised(finding, planted, name, samples=200, rows=1000, seed=0):
    random, case = np.random.default_rng(seed), CASES[finding][planted][name]
    return float(np.mean([is_raised(finding, planted, *case(random, rows)) for _ in range(samples)]))


def table(samples, n_rows=1000):
    """For each case, its name and its cells in the table."""
    for finding, kinds in CASES.items():
        for planted, name in ((planted, name) for planted, cases in kinds.items() for name in cases):
            share = share_raised(finding, planted, name, samples, n_rows)
            is_met = share >= LEAST_POWER if planted else share <= MOST_FALSE_ALARMS
            fault, met = ("yes" if each else "no" for each in (planted, is_met))
            yield name, {"finding": finding, "planted": fault, "raised": f"{share:.1%}", "as required": met}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--rows", type=int, default=1000)
    asked = parser.parse_args()
    print_table("Case", table(asked.samples, asked.rows))


if __name__ == "__main__":
    main()
