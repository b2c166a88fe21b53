"""Examples of every kind of term, on the inputs below. A new kind adds its own to CASES."""

import numpy as np
import polars as pl

from foldwise.data.variables import Inputs, Variable
from foldwise.model.terms.axes import Knots, Levels
from foldwise.model.terms.curve import Curve
from foldwise.model.terms.indicators import Indicators
from foldwise.model.terms.pair import Pair
from foldwise.model.terms.product import Factor, Product

TRAINING = pl.DataFrame(
    {
        "x": [0.0, 1.0, 2.0, None],
        "z": [0.0, 1.0, 4.0, 2.0],
        "kind": ["a", "b", "c", None],
        "side": ["left", "right", "left", "right"],
    }
)
INPUTS = Inputs(
    (Variable("x"), Variable("z")),
    (Variable("kind", None, ("a", "b", "c", None)), Variable("side", None, ("left", "right"))),
)

_X, _HELD_X = Factor("value", 0, 1.0), Factor("value", 0, 1.0, (0.0, 2.0))
_X_KNOTS, _Z_KNOTS = Knots(0, (0.0, 1.0, 2.0), has_gap=True), Knots(1, (0.0, 1.0, 2.0, 4.0))
_KIND, _SIDE = Levels(0, (0, 3), (1,)), Levels(1, (0, 1))
CASES = {
    "product": [
        Product((_X,)),
        Product((Factor("missing", 0, 0.25),)),
        Product((Factor("root", 1, 1.1),)),
        Product((_HELD_X, _HELD_X, Factor("root", 1, 1.1, (0.0, 4.0)))),
    ],
    "indicators": [Indicators(0, (0, 3), (0.5, 0.2), (2,)), Indicators(1, (1,), (0.5,))],
    "curve": [Curve(_X_KNOTS), Curve(_Z_KNOTS), Curve(Knots(0, (1.0,), has_gap=True))],
    "pair": [Pair((_X_KNOTS, _Z_KNOTS), ()), Pair((_Z_KNOTS,), (_KIND,)), Pair((), (_KIND, _SIDE))],
}


def new_rows(n=200):
    """With gaps, new levels, and numbers inside, at and beyond the training range."""
    rng = np.random.default_rng(0)
    numbers = [None, -3.0, 0.0, 0.3, 1.0, 1.7, 2.0, 3.2, 4.0, 9.0]
    choices = {"x": numbers, "z": numbers, "kind": [*"abcd", None], "side": ["left", "right", "up", None]}
    return pl.DataFrame(
        {name: rng.choice(np.array(each, object), n).tolist() for name, each in choices.items()}
    )
