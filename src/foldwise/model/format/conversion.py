"""Between the stored types and the classes that compute. Parts that do not fit together raise ValueError."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import TypeAdapter

from foldwise.core.columns import Column
from foldwise.core.estimate import Estimate
from foldwise.core.messages import in_english
from foldwise.data.text import Vocabulary
from foldwise.data.variables import Inputs, Text, Variable, variables_of
from foldwise.metrics.definitions import metric_named
from foldwise.model.drift.reference import (
    CategorySummary,
    ExpectedScore,
    NumberSummary,
    PastErrors,
    PastOutcome,
    Reference,
)
from foldwise.model.event import Event
from foldwise.model.format import layout
from foldwise.model.horizon import Horizon
from foldwise.model.members import Feed, Foreign, Linear, Predictor
from foldwise.model.outcomes import Classes, Number, Outcome
from foldwise.model.ranges import Ranges, Spread, Steps
from foldwise.model.terms import TERMS
from foldwise.model.terms.exponential import Exponential
from foldwise.model.terms.recipe import Recipe
from foldwise.model.terms.term import Term
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import LogLoss, NumberLoss, Poisson, Squared, loss_named
from foldwise.objectives.survival import Grid


def stored_model(
    name: str,
    predictor: Predictor,
    expected: ExpectedScore,
    reference: Reference,
    score_sd: float,
    training_ranges: Mapping[str, tuple[float, float]],
    loss: NumberLoss | None,
    intervals: Ranges | None,
    forward_in_time: bool,
) -> layout.StoredModel:
    """From the fields of a `Model`."""
    outcome, (least, most) = predictor.outcome, predictor.outcome.limits
    is_logged = isinstance(outcome, Number) and outcome.log
    score = replace(expected.score, reason=in_english(expected.score.reason))
    return layout.StoredModel(
        name=name,
        target=layout.StoredTarget(
            column=outcome.column,
            task=outcome.task,
            classes=outcome.classes,
            log=is_logged,
            event=_stored_event(outcome),
        ),
        columns=predictor.columns,
        exposure=outcome.exposure,
        inputs=layout.StoredInputs.model_validate(predictor.inputs),
        training_ranges=dict(training_ranges),
        intervals=None if intervals is None else layout.StoredIntervals.model_validate(intervals),
        forward_in_time=forward_in_time,
        predictor=layout.StoredPredictor.model_validate(
            {
                "members": [_stored_member(member) for member in predictor.members],
                "link": outcome.link.name,
                "cut": outcome.cut,
                "floor": least == 0,
                "ceiling": most if most < math.inf else None,
            }
        ),
        loss=None if loss is None else layout.StoredLoss(name=loss.name, settings=asdict(loss)),
        promise=layout.StoredPromise.model_validate(replace(expected, score=score)),
        reference=layout.StoredReference.model_validate(reference),
        score_sd=score_sd,
    )


def _stored_event(outcome: Outcome) -> layout.StoredEvent | None:
    if not isinstance(outcome, Event):
        return None
    flag, (hazards,) = outcome.flag, outcome.baselines
    return layout.StoredEvent(
        column=flag.column, labels=flag.classes, hazards=hazards, **asdict(outcome.grid)
    )


def _event(duration: Column, stored: layout.StoredEvent) -> Event:
    steps = pairwise(zip(stored.times, stored.hazards, strict=True))
    rises = all(early < late and before <= after for (early, before), (late, after) in steps)
    in_order = sorted(set(stored.cuts).intersection(stored.times)) == list(stored.cuts)
    if not (rises and in_order and stored.times[0] == 0 and stored.horizon <= stored.times[-1]):
        raise ValueError("the baseline hazard does not fit its times")
    flag, grid = (
        Classes(stored.column, LogLoss(2), stored.labels),
        Grid(stored.times, stored.cuts, stored.horizon),
    )
    return Event(duration, Poisson(), flag=flag, grid=grid, baselines=(stored.hazards,))


def stored_term(term: Term) -> layout.StoredTerm:
    if isinstance(term, Exponential):
        return {"kind": term.kind, "terms": list(map(stored_term, term.terms)), "coef": list(term.coef)}
    return {"kind": term.kind, **_adapter(term.kind).dump_python(term, mode="json")}


def _stored_member(member: Linear | Foreign) -> layout.StoredLinear | layout.StoredEstimator:
    if isinstance(member, Linear):
        terms = tuple(map(stored_term, member.recipe.terms))
        return layout.StoredLinear(terms=terms, coef=member.coef, intercept=member.intercept)
    recipe = member.feed.recipe
    return layout.StoredEstimator(
        terms=None if recipe is None else tuple(map(stored_term, recipe.terms)),
        scale=member.feed.scale,
        slope=member.slope,
        shift=member.shift,
        logs=member.logs,
    )


def restored_model(stored: layout.StoredModel, estimators: Sequence[Any]) -> dict[str, Any]:
    """The fields of a `Model`. estimators: one for each member that is not linear."""
    outcome = _outcome(stored)
    loss = None if stored.loss is None else loss_named(stored.loss.name, **stored.loss.settings)
    inputs = Inputs(
        tuple(Variable(**dict(each)) for each in stored.inputs.numbers),
        tuple(Variable(**dict(each)) for each in stored.inputs.categories),
        tuple(
            Text(each.column, vocabulary=Vocabulary(**dict(each.vocabulary))) for each in stored.inputs.texts
        ),
    )
    waiting = iter(estimators)
    members = tuple(_member(each, inputs, outcome, waiting) for each in stored.predictor.members)
    summaries = {
        name: (NumberSummary if isinstance(each, layout.StoredNumbers) else CategorySummary)(**dict(each))
        for name, each in stored.reference.columns.items()
    }
    reference = replace(Reference(**dict(stored.reference)), columns=summaries)
    predictor = Predictor(outcome, stored.columns, inputs, members)
    _check(stored, predictor)
    metric_named(stored.promise.metric, loss)
    return {
        "name": stored.name,
        "predictor": predictor,
        "expected": _expected_score(stored.promise),
        "reference": reference,
        "score_sd": stored.score_sd,
        "training_ranges": stored.training_ranges,
        "loss": loss,
        "intervals": None if stored.intervals is None else _intervals(stored.intervals, inputs),
        "forward_in_time": stored.forward_in_time,
    }


def _outcome(stored: layout.StoredModel) -> Outcome:
    """A fitted model needs only the link of its loss, so the plainest loss with that link stands for it."""
    target, predictor = stored.target, stored.predictor
    if target.event:
        return _event(target.column, target.event)
    if target.classes:
        return Classes(target.column, LogLoss(len(target.classes)), target.classes, predictor.cut)
    return Number(
        target.column,
        Poisson() if predictor.link == LOG.name and not target.log else Squared(),
        stored.exposure,
        target.log,
        floor=predictor.floor,
        ceiling=math.inf if predictor.ceiling is None else predictor.ceiling,
    )


def restored_term(stored: layout.StoredTerm, inputs: Inputs) -> Term:
    if stored["kind"] == Exponential.kind:
        inner = layout.StoredExponential.model_validate(stored)
        return Exponential(tuple(restored_term(each, inputs) for each in inner.terms), inner.coef)
    term = _adapter(stored["kind"]).validate_python(stored)
    # Naming its columns looks up every variable and level that the term refers to.
    if len(term.names(inputs)) != term.width:
        raise ValueError("a term does not fit the inputs")
    return term


def _member(
    stored: layout.StoredLinear | layout.StoredEstimator,
    inputs: Inputs,
    outcome: Outcome,
    estimators: Iterator[Any],
) -> Linear | Foreign:
    recipe = Recipe(tuple(restored_term(term, inputs) for term in stored.terms or ()))
    if stored.kind == "linear":
        return Linear(recipe, stored.coef, stored.intercept)
    if len(stored.scale) != recipe.width:
        raise ValueError("each column of the terms needs a scale")
    feed = Feed(None, inputs=inputs) if stored.terms is None else Feed(recipe, stored.scale)
    return Foreign(
        feed, len(outcome.classes), next(estimators, None), stored.slope, stored.shift, stored.logs
    )


def _expected_score(stored: layout.StoredPromise) -> ExpectedScore:
    errors = None
    if stored.errors is not None:
        outcomes = tuple(PastOutcome(**dict(each)) for each in stored.errors.outcomes)
        errors = replace(PastErrors(**dict(stored.errors)), outcomes=outcomes)
    return ExpectedScore(stored.metric, Estimate(**dict(stored.score)), stored.weight, stored.group, errors)


def _intervals(stored: layout.StoredIntervals, inputs: Inputs) -> Ranges:
    steps = tuple(Steps(**dict(each)) for each in stored.spread.steps)
    horizon = Horizon(**dict(stored.spread.horizon)) if stored.spread.horizon else None
    spread = replace(Spread(**dict(stored.spread)), steps=steps, horizon=horizon)
    # Naming its columns looks up every variable that the spread refers to.
    spread.columns(inputs)
    return Ranges(spread, stored.levels, stored.multiples, stored.least, stored.most, stored.past_limits)


def _check(stored: layout.StoredModel, predictor: Predictor) -> None:
    outcome, inputs, outputs = predictor.outcome, predictor.inputs, predictor.outcome.loss.outputs
    kinds = {column.name: column.kind for column in predictor.columns}
    summarised = {name: summary.kind for name, summary in stored.reference.columns.items()}
    by_date, errors = stored.reference.worth_by_date, stored.promise.errors
    possible = {column.name: variables_of(column)[1] for column in predictor.columns}
    agreements = [
        stored.target.task == outcome.task and len(outcome.classes) != 1,
        stored.predictor.link == outcome.link.name,
        outcome.link == LOG or not (stored.predictor.ceiling or stored.target.log or stored.exposure),
        all(each.outputs == outputs for each in predictor.members if isinstance(each, Linear)),
        all(len(each.shift) in (1, outputs) for each in predictor.members if isinstance(each, Foreign)),
        all(kinds[each.column] == ("date" if each.part else "number") for each in inputs.numbers),
        all(replace(each, levels=None) in possible[each.column] for each in inputs.categories),
        all(kinds[each.column] == "text" for each in inputs.texts),
        all(each.levels for each in inputs.categories),
        summarised in (kinds, kinds | ({stored.exposure.name: "number"} if stored.exposure else {})),
        all(summarised.get(date) == "date" for date in by_date),
        all(each.keys() == summarised.keys() for each in by_date.values()),
        errors is None or len(errors.outcomes) == outputs,
        errors is None or not errors.proportional or all(each.predicted > 0 for each in errors.outcomes),
    ]
    if not all(agreements):
        raise ValueError("the model's parts do not fit together")


@cache
def _adapter(kind: str) -> TypeAdapter[Term]:
    return TypeAdapter(TERMS[kind])
