"""Fit to part of each real table, do what the verdict advises, and score the result on the rest.

The loss is the mean squared error or the log-loss. It needs CatBoost.
"""

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor

import foldwise as fw
from benchmarks.defaults import catboost
from benchmarks.verdicts import drivers, ranges
from benchmarks.verdicts.tables import AUDITED, CENSORED, HOLD_COPIES, TEXT_ALONE, Parts

# A richer model that lowers the loss by this share should not have been ruled out.
MATTERS = 0.10
# CatBoost raises its learning rate to suit fewer rounds.
QUICK_PEER = {"iterations": 300, "one_hot_max_size": 10}


def codes(study):
    return {each["code"] for each in study.summary()["findings"]}


def says(study, words):
    return words in " ".join(str(study).split())


def of_the_default(parts, study):
    """Each claim that the verdict makes, and whether it came true."""
    loss, raised = parts.loss(study.model), codes(study)
    if says(study, "Richer model? No."):
        gain = 1 - parts.loss(*catboost(parts.train, parts.target, **QUICK_PEER)) / loss
        yield '"Richer model? No": CatBoost gains at most 10%', gain <= MATTERS
    for _, agrees, _ in drivers.audit(study, parts.rest):
        yield "A driver's direction agrees with the rest of the rows", agrees
    for _, holds, _ in ranges.audit(study, parts.rest):
        yield "90% ranges hold 80% of a level of a leading column", holds
    if parts.more.is_empty():
        return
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
    model = parts.lines
    if memorises:
        model = fw.Candidate(trees(learning_rate=0.3, max_depth=6, min_child_samples=5, n_jobs=1, verbose=-1))
    study = parts.fit(models=[model], folds=5)
    gain = 1 - parts.loss(default.model) / parts.loss(study.model)
    for code in codes(study) & {"overfit", "underfit"}:
        yield f"`{code}`: its next step lowers the loss", gain > 0
    if not memorises and says(study, "Richer model? No."):
        yield '"Richer model? No" of straight lines: the default search gains at most 10%', gain <= MATTERS
    if gain > MATTERS:
        found = bool(codes(study) & {"overfit", "underfit"})
        yield "`overfit` or `underfit` is raised where the default search gains over 10%", found


def of_planted_faults(parts):
    """These checks read the table and not the model, so straight lines serve."""
    random, train, y = np.random.default_rng(0), parts.train, parts.train[parts.target]

    def lines(table, **options):
        quick = {"test": None, "test_size": 0.2, "folds": 3, "diagnose": False}
        return parts.fit(table, models=parts.lines, **quick, **options)

    clean = lines(train)
    yield "No `leak` where there is none", "leak" not in codes(clean)
    if parts.name not in HOLD_COPIES:
        yield "No `duplicates` where no record was copied", "duplicates" not in codes(clean)
    message = {each["code"]: each["message"] for each in clean.summary()["findings"]}.get("redundant")
    if parts.can_score:
        fewer = lines(train, drop=message.split('"')[1]) if message else clean
        is_harmless = parts.loss(fewer.model) <= 1.05 * parts.loss(clean.model)
        yield "No `redundant` whose next step raises the loss by over 5%", is_harmless
    if parts.name in CENSORED:
        yield "`censored`, with a follow-up time beside an event", "censored" in codes(clean)
    else:
        yield "No `censored` where no time is censored", "censored" not in codes(clean)

    if parts.name not in TEXT_ALONE:
        copied = lines(pl.concat([train, train[: train.height // 10]]).with_row_index("record_id"))
        yield "`duplicates`, with a tenth of the rows copied under new ids", "duplicates" in codes(copied)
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
    claims = [("The default choice is not said to overfit", "overfit" not in codes(study))]
    if parts.can_score:
        claims += of_the_default(parts, study)
    if parts.can_score and name not in TEXT_ALONE:
        claims += of_a_named_model(parts, study, memorises=list(AUDITED).index(name) % 2)
    return study, [*claims, *of_planted_faults(parts)]
