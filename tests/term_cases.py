"""Examples of every kind of term, on the inputs below. A new kind adds its own to CASES."""

import numpy as np
import polars as pl

from foldwise.data.text import Vocabulary
from foldwise.data.variables import Inputs, Text, Variable
from foldwise.model.terms.axes import Knots, Levels
from foldwise.model.terms.curve import Curve
from foldwise.model.terms.exponential import Exponential
from foldwise.model.terms.indicators import Codes, Indicators
from foldwise.model.terms.pair import Pair
from foldwise.model.terms.product import Factor, Product
from foldwise.model.terms.steps import Bands, Steps
from foldwise.model.terms.trees import Tree, Trees
from foldwise.model.terms.words import Words

TRAINING = pl.DataFrame(
    {
        "x": [0.0, 1.0, 2.0, None],
        "z": [0.0, 1.0, 4.0, 2.0],
        "kind": ["a", "b", "c", None],
        "side": ["left", "right", "left", "right"],
        "note": ["a cat", "cats", None, "a dog"],
    }
)
INPUTS = Inputs(
    (Variable("x"), Variable("z")),
    (Variable("kind", None, ("a", "b", "c", None)), Variable("side", None, ("left", "right"))),
    (Text("note", vocabulary=Vocabulary(("  ", " a ", " cat", "at", "do"))),),
)

_X, _HELD_X = Factor("value", 0, 1.0), Factor("value", 0, 1.0, (0.0, 2.0))
_X_KNOTS, _Z_KNOTS = Knots(0, (0.0, 1.0, 2.0), has_gap=True), Knots(1, (0.0, 1.0, 2.0, 4.0))
_KIND, _SIDE = Levels(0, (0, 3), (1,)), Levels(1, (0, 1))
# x at most 1, or a gap: then by kind. Otherwise by z.
_DEEP = Tree(
    0, (1.0, 2.0, 4.0, 8.0), (1, 1, 1, 5), (1, 0, 2), (0, 0, 1), ((0, 3), 1.0, 2.0), (False, True, False)
)
_TWICE = Tree(1, (-1.0, 0.5, 3.0), (2, 3, 3), (1, 0), (1, 1), (0.3, 3.2), (True, False))
_STUMP = Tree(0, (0.5, -0.5), (4, 4), (0,), (1,), ((1,),), (False,))
CASES = {
    "product": [
        Product((_X,)),
        Product((Factor("missing", 0, 0.25),)),
        Product((Factor("root", 1, 1.1),)),
        Product((_HELD_X, _HELD_X, Factor("root", 1, 1.1, (0.0, 4.0)))),
    ],
    "indicators": [Indicators(0, (0, 3), (0.5, 0.2), (2,)), Indicators(1, (1,), (0.5,))],
    "codes": [Codes(1, (-3, 1, 4), (0.1, 0.5, 0.2)), Codes(0, (2,), (0.5,))],
    "curve": [Curve(_X_KNOTS), Curve(_Z_KNOTS), Curve(Knots(0, (1.0,), has_gap=True))],
    "steps": [Steps(Bands(0, (0.3, 2.0), has_gap=True)), Steps(Bands(1, (1.0,))), Steps(Bands(0, (), True))],
    "pair": [Pair((_X_KNOTS, _Z_KNOTS), ()), Pair((_Z_KNOTS,), (_KIND,)), Pair((), (_KIND, _SIDE))],
    "words": [Words(0, (0.25, 0.3, 0.3, 0.3, 0.2))],
    "trees": [Trees((_DEEP,), 1), Trees((_DEEP, _TWICE, _STUMP), 3)],
    "exponential": [
        Exponential((Product((_X,)), Indicators(1, (1,), (0.5,)), Curve(_Z_KNOTS)), (0.3, -1, 0, 0.2, 0.1, 1))
    ],
}


def new_rows(n=200):
    """With gaps, new levels, and numbers inside, at and beyond the training range."""
    rng = np.random.default_rng(0)
    numbers = [None, -3.0, 0.0, 0.3, 1.0, 1.7, 2.0, 3.2, 4.0, 9.0]
    choices = {"x": numbers, "z": numbers, "kind": [*"abcd", None], "side": ["left", "right", "up", None]}
    choices["note"] = ["a cat", "Cats, a hat and a dog!", "new", "", None]
    return pl.DataFrame(
        {name: rng.choice(np.array(each, object), n).tolist() for name, each in choices.items()}
    )
