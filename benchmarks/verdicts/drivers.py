"""Whether each driver's direction is found again in rows that the study never saw.

The model has no part in the check. Among the rows near either of the two quoted values, boosted trees take
the other columns out of the target and out of which value a row has. What is left of the two must rise
together (double machine learning: Chernozhukov and others, 2018).
"""

import lightgbm
import numpy as np
import polars as pl
from scipy.stats import percentileofscore

from foldwise.data.variables import DAYS_A_YEAR
from foldwise.study.explain.date_words import shown_levels

REQUIRED = 0.95
# A row is near a number if no more than this share of the rows lie between them.
NEAR = 0.1
FEWEST_ROWS, MOST_ROWS = 10, 5_000
TREES = {"learning_rate": 0.15, "num_leaves": 8, "min_data_in_leaf": 10, "num_threads": 1, "verbose": -1}


def audit(study, rest):
    """For each driver that the verdict may quote: its name, whether the rest agrees, and its z-score there.

    rest: a table with typed columns. A driver with too few rows at either value is passed over.
    """
    predictor, rest = study.model.predictor, rest[:MOST_ROWS]
    inputs, outcome = predictor.inputs, predictor.outcome
    values, y = inputs.values(rest), outcome.encode(rest[outcome.name])
    for driver in study._results.drivers:
        if (change := driver.change) is None:
            continue
        low, high = sides(change, inputs, rest)
        if min(low.sum(), high.sum()) < FEWEST_ROWS:
            continue
        held = [each.column not in driver.columns for each in (*inputs.numbers, *inputs.categories)]
        others = np.column_stack([np.zeros(len(y)), np.hstack([values.numbers, values.codes])[:, held]])
        target = y if change.label is None else y == outcome.class_names.index(change.label)
        near = low | high
        products = left_of(high[near], others[near]) * left_of(target[near], others[near])
        z = products.mean() / products.std() * np.sqrt(near.sum())
        yield change.name, bool(z > 0), float(z)


def sides(change, inputs, rest):
    """The rows near the value with the lower prediction, and those near the other."""

    def variable(column):
        variables = inputs.categories if change.kind == "category" else inputs.numbers
        return next(each for each in variables if (each.column, each.part) == (column, change.part))

    own = variable(change.column)
    if change.kind == "category":
        code_of = {level: code for code, level in shown_levels(own).items()}
        return [own.codes(rest) == code_of[value] for value in change.values]
    numbers = own.series(rest).cast(pl.Float64).to_numpy()
    if change.minus is not None:
        numbers = numbers - variable(change.minus).series(rest).to_numpy()
        numbers = (numbers * (DAYS_A_YEAR if change.kind == "date" else 1)).round(6)
    absent = np.isnan(numbers)

    def distance(value):
        if value is None:
            return np.where(absent, 0.0, np.inf)
        ranks = percentileofscore(numbers[~absent], [value, *numbers], "mean") / 100
        return np.where(absent, np.inf, np.abs(ranks[1:] - ranks[0]))

    to_low, to_high = map(distance, change.values)
    return (to_low <= NEAR) & (to_low < to_high), (to_high <= NEAR) & (to_high < to_low)


def left_of(target, others):
    """What trees that were grown on other rows leave of it."""
    left, fold = target.astype(float), np.random.default_rng(0).permutation(len(target)) % 3
    for held in (fold == number for number in range(3)):
        trees = lightgbm.train(TREES, lightgbm.Dataset(others[~held], 1.0 * target[~held]), 50)
        left[held] -= trees.predict(others[held], num_threads=1)
    return left
