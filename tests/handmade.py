"""Models with chosen terms and coefficients, so that right answers can be worked out by hand."""

import numpy as np
import polars as pl

from foldwise.core.columns import Column
from foldwise.core.estimate import Estimate
from foldwise.data.variables import Inputs, Variable
from foldwise.model.drift import ExpectedScore, Reference
from foldwise.model.members import Linear, Predictor
from foldwise.model.model import Model
from foldwise.model.outcomes import Classes, Number
from foldwise.model.ranges import Ranges, Spread
from foldwise.model.terms.product import Factor, Product
from foldwise.model.terms.recipe import Recipe
from foldwise.objectives.links import IDENTITY, LOG
from foldwise.objectives.losses import LogLoss, Poisson, Squared

# An error's size is 1 at a prediction of 0, and 2 at 10. The 90% range is 2 sizes down and 4 up.
INTERVALS = Ranges(Spread((0.0, 10.0), (1.0, 2.0), 0.0, 1.0, 2.0), (0.5, 0.9), (1.0, 2.0), 0.0)


def line(variable=0, centre=0.0, hold=None):
    return Product((Factor("value", variable, centre, hold),))


def member(terms, coef, intercept):
    """coef: (width,) or (outputs, width)."""
    coef, intercept = np.atleast_2d(coef).astype(float), np.atleast_1d(intercept).astype(float)
    return Linear(Recipe(tuple(terms)), tuple(map(tuple, coef.tolist())), tuple(intercept.tolist()))


def handmade(training, *members, classes=(), columns=(), inputs=None, metric=None, extras=None, **settings):
    """training: the input columns. columns: any that are not read plainly.

    settings and extras: further arguments of the outcome and of the model.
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
    extras = dict(extras or {})
    if classes:
        outcome = Classes(Column("y", "category"), LogLoss(len(classes)), tuple(classes), **settings)
    else:
        loss = Poisson() if settings.pop("link", IDENTITY) == LOG else Squared()
        outcome = Number(Column("y", "number"), loss, extras.pop("exposure", None), **settings)
    numbers = (training[each.name].drop_nulls() for each in typed if each.kind == "number")
    ranges = {each.name: (float(each.min()), float(each.max())) for each in numbers if len(each)}
    return Model(
        "handmade",
        Predictor(outcome, typed, inputs, members),
        ExpectedScore(metric or ("log_loss" if classes else "rmse"), Estimate(1.0, 0.5, 1.5)),
        Reference.of(training, {each.name: each.kind for each in typed}),
        1.0,
        **{"training_ranges": ranges} | extras,
    )


def _column(values):
    if values.dtype == pl.String:
        return Column(values.name, "category", tuple(values.drop_nulls().unique().sort()))
    return Column(values.name, "date" if values.dtype.is_temporal() else "number")
