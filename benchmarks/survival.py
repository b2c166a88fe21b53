"""Times to an event: how often the 95% intervals hold the truth, and the default against a plain Cox model.

python -m benchmarks.survival coverage [--samples N]
python -m benchmarks.survival tables [--seeds N]

The tables come from the folder that FOLDWISE_DATA names.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

import foldwise as fw
from benchmarks.statistics.printing import print_table
from benchmarks.tables import data_folder
from foldwise.core.estimate import Estimate
from foldwise.metrics.measures import estimates
from foldwise.metrics.sample import Predictions
from foldwise.metrics.survival import Censoring
from foldwise.objectives.survival import Grid, RiskSets, events, signed
from foldwise.study.explain.hazards import PartialLikelihood, maximum, standard_errors

POPULATION, TRAINING, GROUP_SIZE, HORIZON = 200_000, 1_000, 5, 0.5
SIZES = (100, 300, 1_000)
TABLES = {"gbsg.csv": ("rfstime", "status"), "rotterdam.csv": ("dtime", "death")}
FIVE_YEARS = 1826


@dataclass(frozen=True)
class World:
    """The hazard is rate x exp(slope x), and follow-up ends evenly up to `longest`.

    step: times are rounded up to it. weights: the SD of their logarithm. shared: the part of the variance of
    x and of the noise that a group's rows share.
    """

    slope: float = 0.7
    rate: float = 1.0
    longest: float = 3.0
    step: float = 0.0
    weights: float = 0.0
    shared: float = 0.0

    def draw(self, rng, n, size=GROUP_SIZE):
        """x, the truth, and how the rows were drawn."""
        groups = np.arange(n) // size
        x, noise = (
            np.sqrt(self.shared) * rng.normal(size=n)[groups] + np.sqrt(1 - self.shared) * rng.normal(size=n)
            for _ in range(2)
        )
        event = -log_ndtr(noise) / (self.rate * np.exp(self.slope * x))
        lost = rng.uniform(0, self.longest, n)
        if self.step:
            event, lost = (np.ceil(each / self.step) * self.step for each in (event, lost))
        drawn = {
            "weight": rng.lognormal(0, self.weights, n) if self.weights else None,
            "groups": groups if self.shared else None,
        }
        return x, signed(np.minimum(event, lost), event <= lost), drawn


WORLDS = {
    "a third censored": World(),
    "none censored": World(longest=1e9),
    "most lost before the horizon": World(longest=0.8),
    "rare events": World(rate=0.06),
    "a strong effect": World(slope=2.5),
    "tied times": World(step=0.1),
    "weights of sigma 1": World(weights=1.0),
    "groups of five": World(shared=0.5),
}


def measured(model, x, y, drawn):
    grid, baseline, slope = model
    hazards = np.outer(np.exp(slope * x), baseline)
    risk = -np.expm1(-hazards[:, grid.times.index(HORIZON)])
    rows = Predictions(y, np.column_stack([risk, hazards]), grid=grid, **drawn)
    coef, _ = maximum(sets := RiskSets(y, rows.weight), x[:, None], np.array([slope]))
    is_robust = any(each is not None for each in drawn.values())
    (error,), (quantile,) = standard_errors(
        PartialLikelihood(sets, x[:, None], x * coef), np.eye(1), rows.groups, is_robust
    )
    half = error * quantile
    return estimates(rows) | {
        "observed risk": Censoring(rows.sample, y, HORIZON).risk(),
        "hazard ratio": Estimate.of(coef[0], coef[0] - half, coef[0] + half),
    }


def coverage(n_samples):
    """A fixed model, whose slope is a tenth too flat, is scored on fresh samples."""
    for name, world in WORLDS.items():
        rng = np.random.default_rng(0)
        (x, y, _), slope = world.draw(rng, TRAINING), 0.9 * world.slope
        grid = Grid.of(y, HORIZON)
        model = grid, grid.baselines(RiskSets(y), slope * x[:, None])[0], slope
        x, y, _ = world.draw(rng, POPULATION, size=1)
        truth = measured(model, x, y, {})
        for n in SIZES:
            found = [measured(model, *world.draw(rng, n)) for _ in range(n_samples)]
            row = {"rows": f"{n:,}", "events": f"{n * events(y).mean():.0f}"}
            for metric, true in truth.items():
                given = [each[metric] for each in found if each[metric].low is not None]
                row[metric] = f"{np.mean([each.low <= true.value <= each.high for each in given]):.1%}"
            yield name, row


def tables(n_seeds):
    """Means over the seeds. Both models are tested on the same sealed rows."""
    for file, (target, event) in TABLES.items():
        found = []
        for seed in range(n_seeds):
            options = {"event": event, "horizon": FIVE_YEARS, "seed": seed, "diagnose": False, "jobs": 1}
            default, plain = (
                fw.fit(data_folder() / file, target, models=each, **options) for each in ((), "ols")
            )
            held = default.held_out
            risk = fw.score(held["truth"], score=held["prediction"], event=held["event"], horizon=FIVE_YEARS)
            overall = risk.summary()["risk"]
            scores = [each.summary()["test"]["concordance"]["value"] for each in (default, plain)]
            found.append([*scores, overall["predicted"], overall["observed"]["value"]])
        ours, theirs, predicted, observed = np.array(found).T
        yield (
            file,
            {
                "concordance": f"{ours.mean():.3f}",
                "plain Cox": f"{theirs.mean():.3f}",
                "seeds ahead": f"{(ours >= theirs).sum()} of {n_seeds}",
                "held-out risk": f"{predicted.mean():.1%}",
                "Kaplan-Meier": f"{observed.mean():.1%}",
                "widest gap": f"{100 * np.abs(predicted - observed).max():.1f} points",
            },
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "tables"])
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--seeds", type=int, default=5)
    asked = parser.parse_args()
    print_table("case", coverage(asked.samples) if asked.part == "coverage" else tables(asked.seeds))


if __name__ == "__main__":
    main()
