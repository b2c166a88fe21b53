"""Models with chosen terms and coefficients, so that right answers can be worked out by hand."""

import numpy as np
import polars as pl

from foldwise.core.columns import Column
from foldwise.core.estimate import Estimate
from foldwise.data.variables import Inputs, Variable
from foldwise.model.contents import Contents
from foldwise.model.drift import ExpectedScore, Reference
from foldwise.model.members import Linear, Predictor
from foldwise.model.model import Model
from foldwise.model.ranges import Ranges, Spread
from foldwise.model.target import Target
from foldwise.model.terms.product import Factor, Product
from foldwise.model.terms.recipe import Recipe
from foldwise.objectives.links import IDENTITY, LOGIT

# An error's size is 1 at a prediction of 0, and 2 at 10. The 90% range is 2 sizes down and 4 up.
INTERVALS = Ranges(Spread((0.0, 10.0), (1.0, 2.0), 0.0, 1.0, 2.0), (0.5, 0.9), (1.0, 2.0), True)


def line(variable=0, centre=0.0, hold=None):
    return Product((Factor("value", variable, centre, hold),))


def member(terms, coef, intercept):
    """coef: (width,) or (outputs, width)."""
    coef, intercept = np.atleast_2d(coef).astype(float), np.atleast_1d(intercept).astype(float)
    return Linear(Recipe(tuple(terms)), tuple(map(tuple, coef.tolist())), tuple(intercept.tolist()))


def handmade(training, *members, classes=(), columns=(), inputs=None, metric=None, extras=None, **settings):
    """training: the input columns. columns: any that are not read plainly.

    settings and extras: further arguments of Predictor and of Contents.
    """
    training, given = pl.DataFrame(training), {column.name: column for column in columns}
    typed = tuple(given.get(each.name) or _column(each) for each in training.get_columns())
    inputs = inputs or Inputs(
        tuple(Variable(each.name) for each in typed if each.kind == "number"),
        tuple(
            Variable(each.name, None, each.levels + (None,) * training[each.name].has_nulls())
            for each in typed
            if each.kind == "category"
        ),
    )
    task = {0: "regression", 2: "binary"}.get(len(classes), "multiclass")
    numbers = (training[each.name].drop_nulls() for each in typed if each.kind == "number")
    ranges = {each.name: (float(each.min()), float(each.max())) for each in numbers if len(each)}
    contents = Contents(
        "handmade",
        Target(Column("y", "category" if classes else "number"), task, tuple(classes)),
        typed,
        inputs,
        Predictor(members, **{"link": LOGIT if classes else IDENTITY} | settings),
        ExpectedScore(metric or ("log_loss" if classes else "rmse"), Estimate(1.0, 0.5, 1.5)),
        Reference.of(training, {each.name: each.kind for each in typed}),
        1.0,
        **{"training_ranges": ranges} | (extras or {}),
    )
    return Model(contents)


def _column(values):
    if values.dtype == pl.String:
        return Column(values.name, "category", tuple(values.drop_nulls().unique().sort()))
    return Column(values.name, "date" if values.dtype.is_temporal() else "number")
