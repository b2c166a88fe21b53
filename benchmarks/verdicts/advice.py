"""Fit to part of each real table, do what the verdict advises, and score the result on the rest.

The loss is the mean squared error or the log-loss. It needs CatBoost.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor

import foldwise as fw
from benchmarks.defaults import catboost, has_classes, row_losses
from benchmarks.tables import TABLES
from benchmarks.verdicts import drivers, ranges

TRAINING_ROWS, MOST_REST_ROWS, TEST_ROWS = 1_000, 5_000, 200
# A richer model that lowers the loss by this share should not have been ruled out.
MATTERS = 0.10
# These were copied in part before they were published.
HOLD_COPIES = ("wine", "spam")


@dataclass(frozen=True)
class Parts:
    """more: as many rows again as `train`. rest: the rows on which the claims are checked."""

    target: str
    train: pl.DataFrame
    more: pl.DataFrame
    rest: pl.DataFrame

    @classmethod
    def of(cls, name):
        frame = TABLES[name].frame().sample(fraction=1.0, shuffle=True, seed=0)
        n = min(TRAINING_ROWS, frame.height // 3)
        return cls(TABLES[name].target, frame[:n], frame[n : 2 * n], frame.slice(2 * n, MOST_REST_ROWS))

    @property
    def has_classes(self):
        return has_classes(self.rest[self.target])

    def fit(self, train=None, **options):
        """With test rows from elsewhere, the model learns from exactly the rows that were cross-validated."""
        options = {"test": self.rest[:TEST_ROWS], "jobs": 1} | options
        task = {} if self.has_classes else {"task": "regression"}
        return fw.fit(self.train if train is None else train, self.target, **task, **options)

    def loss(self, model, prepare=lambda X: X):
        return row_losses(model, prepare(self.rest.drop(self.target)), self.rest[self.target]).mean()


def codes(study):
    return {each["code"] for each in study.summary()["findings"]}


def says(study, words):
    return words in " ".join(str(study).split())


def of_the_default(parts, study):
    """Each claim that the verdict makes, and whether it came true."""
    loss, raised = parts.loss(study.model), codes(study)
    yield "The default choice is not said to overfit", "overfit" not in raised
    if says(study, "Richer model? No"):
        gain = 1 - parts.loss(*catboost(parts.train, parts.target)) / loss
        yield '"Richer model? No": CatBoost gains at most 10%', gain <= MATTERS
    for _, agrees, _ in drivers.audit(study, parts.rest):
        yield "A driver's direction agrees with the rest of the rows", agrees
    for _, holds, _ in ranges.audit(study, parts.rest):
        yield "90% ranges hold 80% of a level of a leading column", holds
    doubled = parts.fit(pl.concat([parts.train, parts.more]), diagnose=False, folds=5)
    gain = 1 - parts.loss(doubled.model) / loss
    summary = study.summary()
    if curve := summary["diagnosis"]["learning"]:
        kind = {"additive": "additive models", "boosting": "trees"}.get(summary["choice"]["model"], "lines")
        holds = curve["gain"]["low"] <= gain <= curve["gain"]["high"]
        yield f'"More rows?" of {kind}: its interval holds the gain from the next doubling', holds
    if "more-data" in raised:
        yield "`more-data`: twice the rows lower the loss", gain > 0
    if says(study, "More rows? Little help"):
        yield '"More rows? Little help": twice the rows gain at most 10%', gain <= MATTERS


def of_a_named_model(parts, default, memorises):
    """Trees that follow their rows closely, or straight lines. Both findings advise the default search."""
    trees = LGBMClassifier if parts.has_classes else LGBMRegressor
    model = "logistic-l2" if parts.has_classes else "ridge"
    if memorises:
        model = fw.Candidate(trees(learning_rate=0.3, max_depth=6, min_child_samples=5, verbose=-1))
    study = parts.fit(models=[model], folds=5)
    gain = 1 - parts.loss(default.model) / parts.loss(study.model)
    for code in codes(study) & {"overfit", "underfit"}:
        yield f"`{code}`: its next step lowers the loss", gain > 0
    if not memorises and says(study, "Richer model? No"):
        yield '"Richer model? No" of straight lines: the default search gains at most 10%', gain <= MATTERS
    if gain > MATTERS:
        found = bool(codes(study) & {"overfit", "underfit"})
        yield "`overfit` or `underfit` is raised where the default search gains over 10%", found


def of_planted_faults(name, parts):
    """These checks read the table and not the model, so straight lines serve."""
    random, train, y = np.random.default_rng(0), parts.train, parts.train[parts.target]
    model = "logistic-l2" if parts.has_classes else "ridge"

    def lines(table, **options):
        quick = {"test": None, "test_size": 0.2, "folds": 3, "diagnose": False}
        return parts.fit(table, models=model, **quick, **options)

    clean = lines(train)
    yield "No `leak` where there is none", "leak" not in codes(clean)
    if name not in HOLD_COPIES:
        yield "No `duplicates` where no record was copied", "duplicates" not in codes(clean)
    message = {each["code"]: each["message"] for each in clean.summary()["findings"]}.get("redundant")
    fewer = lines(train, drop=message.split('"')[1]) if message else clean
    is_harmless = parts.loss(fewer.model) <= 1.05 * parts.loss(clean.model)
    yield "No `redundant` whose next step raises the loss by over 5%", is_harmless

    copied = pl.concat([train, train[: train.height // 10]]).with_row_index("record_id")
    yield "`duplicates`, with a tenth of the rows copied under new ids", "duplicates" in codes(lines(copied))
    signal = y.rank("dense").to_numpy() if parts.has_classes else y.to_numpy()
    leaked = train.with_columns(afterwards=signal + random.normal(0, 0.05 * signal.std(), len(y)))
    yield "`leak`, with the target under noise of 5% of its SD", "leak" in codes(lines(leaked))
    numbers = [each for each in train.drop(parts.target) if each.dtype.is_numeric() and each.n_unique() > 20]
    if numbers:
        repeated = lines(train.with_columns(converted=1.8 * numbers[0] + 32))
        named = [column for each in repeated.summary()["findings"] for column in each.get("columns", ())]
        yield (
            "`redundant`, with a column in other units",
            "redundant" in codes(repeated) and "converted" in named,
        )


def audit(name):
    """The default verdict on one table, and each claim with whether it came true."""
    parts = Parts.of(name)
    study = parts.fit()
    claims = [
        *of_the_default(parts, study),
        *of_a_named_model(parts, study, memorises=list(TABLES).index(name) % 2),
        *of_planted_faults(name, parts),
    ]
    return study, claims
