"""When trees are chosen, what the razor's cap costs, and whether --readable owns up to its price.

python -m benchmarks.trees {false-choices,cap,readable} [TABLE ...] [--runs N] [--first-seed N]
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from itertools import product
from unittest import mock

import numpy as np
import polars as pl

import foldwise as fw
from benchmarks.defaults import row_losses
from benchmarks.tables import TABLES
from foldwise.core.runner import Progress, Runner
from foldwise.learners import razor
from foldwise.study.plan import Plan
from foldwise.study.search.procedure import search
from foldwise.study.setup import set_up

TRAINING_ROWS, FRESH_ROWS = 1_000, 5_000
CAPS = (0.0, 0.01, 0.02, 0.05, np.inf)
# These have too few rows to spare, or take minutes.
LEFT_OUT = {"prostate", "riboflavin", "penguins", "leaves", "splice"}


def false_choices(seeds: range) -> None:
    """Eight normal columns, and a target that is noise or a line in three of them."""
    print("| Target | Rows | Trees chosen | `underfit` under --readable |\n|---|--:|--:|--:|")
    for slope, for_classes, n_rows in product((0.0, 1.0), (False, True), (150, 1_000)):
        chosen = raised = 0
        for seed in seeds:
            random = np.random.default_rng(seed)
            X = random.normal(size=(n_rows + 20, 8))
            y = slope * X[:, :3].sum(axis=1) + (random.logistic if for_classes else random.normal)(
                size=len(X)
            )
            table = pl.DataFrame(X).with_columns(y=y > 0 if for_classes else y)
            study = fw.fit(table[20:], "y", test=table[:20], readable=True, jobs=1, seed=seed)
            # Under --readable the rival is the default's choice, where that is trees.
            chosen += study.summary()["diagnosis"]["rival"] is not None
            raised += underfits(study)
        name = ("a line" if slope else "noise") + (", two classes" if for_classes else "")
        print(f"| {name} | {n_rows:,} | {chosen} of {len(seeds)} | {raised} |", flush=True)


def underfits(study: fw.Study) -> bool:
    return any(each["code"] == "underfit" for each in study.summary()["findings"])


def samples(names: Sequence[str], seeds: range) -> Iterator[tuple[str, str, pl.DataFrame, pl.DataFrame]]:
    """Each table's name and target, some rows to train on, and fresh ones."""
    for name in names:
        for seed in seeds:
            frame = TABLES[name].frame().sample(fraction=1.0, shuffle=True, seed=seed)
            cut = min(TRAINING_ROWS, frame.height * 3 // 5)
            yield name, TABLES[name].target, frame[:cut], frame[cut : cut + FRESH_ROWS]


def fresh_loss(study: fw.Study, fresh: pl.DataFrame, target: str) -> float:
    return float(row_losses(study.model, fresh, fresh[target]).mean())


def cap(names: Sequence[str], seeds: range) -> None:
    """The fresh rows' loss under each cap, over that of the best cross-validated candidate."""
    ratios = []
    for _, target, train, fresh in samples(names, seeds):
        plan = Plan.of({"target": target, "test": fresh, "jobs": 1})
        setup = set_up(train, plan, Runner(1, plan.memory_bytes, Progress()))
        found, rows, losses = search(setup.procedure, setup.train, Progress().step), setup.test.in_memory, []
        for most in CAPS:
            with mock.patch.object(razor, "MOST_GIVEN_UP", most):
                trial = found.simplest(found.trials, "paired")
            predictor = trial.path.predictor(trial.at, [found.splits.full])
            losses.append(
                predictor.outcome.row_losses(found.metric, rows.y, predictor.scores(rows.values)).mean()
            )
        ratios.append(np.array(losses) / losses[0])
    print(f"| Cap | Geometric mean of {len(ratios)} | The worst |\n|---|--:|--:|")
    for most, own in zip(CAPS, np.transpose(ratios), strict=True):
        print(f"| {most:.0%} | {np.exp(np.log(own).mean()):.3f} | {own.max():.3f} |")


def readable(names: Sequence[str], seeds: range) -> None:
    """`underfit` under --readable, by what the trees really gain on the fresh rows."""
    cases = []
    for name, target, train, fresh in samples(names, seeds):
        options = {"test": fresh, "jobs": 1}
        trees = fresh_loss(fw.fit(train, target, models="boosting", diagnose=False, **options), fresh, target)
        study = fw.fit(train, target, readable=True, **options)
        gain = 1 - trees / fresh_loss(study, fresh, target)
        said = study.summary()["diagnosis"]["trees"]["gain"]
        cases.append((gain, underfits(study), said["low"] <= gain <= said["high"]))
        interval = f"{said['value']:.1%} ({said['low']:.1%} to {said['high']:.1%})"
        print(f"{name}: said {interval}, gained {gain:.1%}, underfit {underfits(study)}", flush=True)
    gain, raised, held = np.transpose(cases)
    print(f"The interval held the fresh rows' gain in {held.sum():.0f} of {len(held)} cases.")
    print("| Trees gain | Cases | `underfit` |\n|---|--:|--:|")
    bands = {"over 10%": gain > 0.1, "0 to 10%": (gain > 0) & (gain <= 0.1), "nothing": gain <= 0}
    for label, band in bands.items():
        print(f"| {label} | {band.sum()} | {raised[band].sum():.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("false-choices", "cap", "readable"))
    parser.add_argument("tables", nargs="*", default=[name for name in TABLES if name not in LEFT_OUT])
    parser.add_argument("--runs", type=int, default=1, help="samples of each case")
    parser.add_argument("--first-seed", type=int, default=0)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(asked.first_seed, asked.first_seed + asked.runs)
    if asked.part == "false-choices":
        false_choices(seeds)
    else:
        (cap if asked.part == "cap" else readable)(asked.tables, seeds)
