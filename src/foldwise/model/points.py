"""A model of bands as a table that adds up by hand: a scorecard, a rate table, or plain effects."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from foldwise.core.errors import user_error
from foldwise.data.typing.missing import code_text
from foldwise.data.variables import NO_CODE, Inputs, Values, Variable
from foldwise.model.event import Event
from foldwise.model.members import Linear, Predictor
from foldwise.model.outcomes import Outcome
from foldwise.model.terms.indicators import Indicators
from foldwise.model.terms.steps import Steps
from foldwise.objectives.links import LOG

# A scorecard gives so many points at these odds against the positive class, and so many more to double them.
POINTS, ODDS, TO_DOUBLE = 600, 50, 20
HEADER = ("column", "band", "effect")
BASE, LIMIT, MISSING, OTHER = "(base)", "(limit)", "(missing)", "(other)"


def points_table(predictor: Predictor) -> pl.DataFrame:
    """A row's score is the base plus the effect of its band in each column, kept within any limits."""
    member, outcome = _tabular(predictor), predictor.outcome
    start = math.log(outcome.hazard_by_horizon or 1e-300) if isinstance(outcome, Event) else 0.0
    rows = [(BASE, _base_note(outcome), start + member.intercept[0])]
    for name, effects in _effects(member, predictor.inputs):
        rows += [(name, band, effect + 0.0) for band, effect in effects.items()]
    limits = zip(("at least", "at most"), outcome.limits, strict=True)
    rows += [(LIMIT, side, limit) for side, limit in limits if math.isfinite(limit)]
    table, effect = pl.DataFrame(rows, HEADER, orient="row"), pl.col("effect")
    if outcome.classes:
        scale = TO_DOUBLE / math.log(2)
        first = pl.when(pl.int_range(pl.len()) == 0).then(POINTS - scale * math.log(ODDS)).otherwise(0.0)
        return table.with_columns(points=first - scale * effect)
    return table.with_columns(factor=effect.exp()) if outcome.link == LOG or outcome.grid else table


def _tabular(predictor: Predictor) -> Linear:
    member, *others = predictor.members
    if len(predictor.outcome.classes) > 2:
        raise user_error(
            "points-of-many-classes",
            "A table of points gives one score, and {name!r} has more than two classes. Use --sql.",
            name=predictor.outcome.name,
        )
    if (
        others
        or not isinstance(member, Linear)
        or not all(isinstance(term, Steps | Indicators) for term in member.recipe.terms)
    ):
        raise user_error(
            "points-need-bands", "This model is not a table. Fit it again with --bands, such as 6."
        )
    return member


def _base_note(outcome: Outcome) -> str:
    if outcome.grid:
        return f"the risk by {outcome.grid.horizon:.10g} is 1 - exp(-the product of the factors)"
    if outcome.classes:
        return f"{POINTS} points are odds of {ODDS} to 1 against {outcome.class_names[1]}"
    return f"for each unit of {outcome.exposure.name}" if outcome.exposure else "every row"


def _effects(member: Linear, inputs: Inputs) -> Iterator[tuple[str, dict[str, float]]]:
    """Each variable's name with its effects by band. A number's missing codes are listed among its bands."""
    tables: dict[Variable, dict[str, float]] = {}
    for term, coef in member.weighted():
        (variable,), effects = term.variables(inputs), coef[:, 0].tolist()
        if isinstance(term, Steps):
            gap = effects.pop() if term.axis.has_gap else 0.0
            tables[variable] = dict(zip(term.axis.intervals, effects, strict=True)) | {MISSING: gap}
        elif isinstance(term, Indicators):
            levels = variable.levels or ()
            each_level = np.tile(np.arange(len(levels))[:, None], term.variable + 1)
            effects = term.score(Values(np.empty((len(levels), 0)), each_level), coef)[:, 0].tolist()
            names = (MISSING if level is None else level for level in levels)
            tables[variable] = dict(zip(names, effects, strict=True)) | {OTHER: 0.0}
    codes = {each.column: tables.pop(each) for each in list(tables) if each.part == "code"}
    for number in inputs.numbers:
        if number.missing_codes and (number in tables or number.column in codes):
            tables[number] = _with_codes(number, tables.get(number), codes.get(number.column, {}))
    place = {column: at for at, column in enumerate(inputs.places)}
    return ((each.name, tables[each]) for each in sorted(tables, key=lambda each: place[each.column]))


def _with_codes(
    number: Variable, bands: dict[str, float] | None, codes: dict[str, float]
) -> dict[str, float]:
    """To its number's bands a code is a gap, and to the codes a real number is one more level."""
    bands = bands or {"(-inf, inf)": 0.0, MISSING: 0.0}
    gap = bands.pop(MISSING)
    real = {band: effect + codes.get(NO_CODE, 0.0) for band, effect in bands.items()}
    return real | {
        code: gap + codes.get(code, 0.0) for code in (*map(code_text, number.missing_codes), MISSING)
    }
