"""Between the stored types and the classes that compute. Parts that do not fit together raise ValueError."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from foldwise.core.estimate import Estimate
from foldwise.core.messages import in_english
from foldwise.data.variables import Inputs, Variable
from foldwise.metrics.definitions import metric_named
from foldwise.model.contents import Contents
from foldwise.model.drift.reference import CategorySummary, ExpectedScore, NumberSummary, Reference
from foldwise.model.format import layout
from foldwise.model.members import Feed, Foreign, Linear, Predictor
from foldwise.model.ranges import Ranges, Spread
from foldwise.model.target import Target
from foldwise.model.terms import TERMS
from foldwise.model.terms.recipe import Recipe
from foldwise.model.terms.term import Term
from foldwise.objectives.links import LINKS, LOG
from foldwise.objectives.losses import loss_named


def stored_model(contents: Contents) -> layout.StoredModel:
    predictor, loss = contents.predictor, contents.loss
    score = replace(contents.promise.score, reason=in_english(contents.promise.score.reason))
    return layout.StoredModel(
        name=contents.name,
        target=layout.StoredTarget.model_validate(contents.target),
        columns=contents.columns,
        exposure=contents.exposure,
        inputs=layout.StoredInputs.model_validate(contents.inputs),
        training_ranges=dict(contents.training_ranges),
        intervals=None
        if contents.intervals is None
        else layout.StoredIntervals.model_validate(contents.intervals),
        forward_in_time=contents.forward_in_time,
        predictor=layout.StoredPredictor.model_validate(
            {
                "members": [_stored_member(member) for member in predictor.members],
                "link": predictor.link.name,
                "cut": predictor.cut,
                "floor": predictor.floor,
                "ceiling": predictor.ceiling,
            }
        ),
        loss=None if loss is None else layout.StoredLoss(name=loss.name, settings=asdict(loss)),
        promise=layout.StoredPromise.model_validate(replace(contents.promise, score=score)),
        reference=layout.StoredReference.model_validate(contents.reference),
        score_sd=contents.score_sd,
    )


def stored_term(term: Term) -> layout.StoredTerm:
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


def restored_contents(stored: layout.StoredModel, estimators: Sequence[Any]) -> Contents:
    """estimators: one for each member that is not linear."""
    target, predictor, promise = Target(**dict(stored.target)), stored.predictor, stored.promise
    inputs = Inputs(
        tuple(Variable(**dict(each)) for each in stored.inputs.numbers),
        tuple(Variable(**dict(each)) for each in stored.inputs.categories),
    )
    waiting = iter(estimators)
    members = tuple(_member(each, inputs, target, waiting) for each in predictor.members)
    summaries = {
        name: CategorySummary(**dict(each)) if each.kind == "category" else NumberSummary(**dict(each))
        for name, each in stored.reference.columns.items()
    }
    contents = Contents(
        stored.name,
        target,
        stored.columns,
        inputs,
        Predictor(members, LINKS[predictor.link], predictor.cut, predictor.floor, predictor.ceiling),
        ExpectedScore(promise.metric, Estimate(**dict(promise.score)), promise.weight, promise.group),
        Reference(
            n_rows=stored.reference.n_rows,
            n_effective=stored.reference.n_effective,
            columns=summaries,
            worth_in_time=stored.reference.worth_in_time,
        ),
        stored.score_sd,
        None if stored.loss is None else loss_named(stored.loss.name, **stored.loss.settings),
        stored.exposure,
        stored.training_ranges,
        None if stored.intervals is None else _intervals(stored.intervals),
        stored.forward_in_time,
    )
    _check(contents)
    return contents


def restored_term(stored: layout.StoredTerm, inputs: Inputs) -> Term:
    term = _adapter(stored["kind"]).validate_python(stored)
    # Naming its columns looks up every variable and level that the term refers to.
    if len(term.names(inputs)) != term.width:
        raise ValueError("a term does not fit the inputs")
    return term


def _member(
    stored: layout.StoredLinear | layout.StoredEstimator,
    inputs: Inputs,
    target: Target,
    estimators: Iterator[Any],
) -> Linear | Foreign:
    recipe = Recipe(tuple(restored_term(term, inputs) for term in stored.terms or ()))
    if stored.kind == "linear":
        return Linear(recipe, stored.coef, stored.intercept)
    if len(stored.scale) != recipe.width:
        raise ValueError("each column of the terms needs a scale")
    feed = Feed(None, inputs=inputs) if stored.terms is None else Feed(recipe, stored.scale)
    return Foreign(feed, len(target.classes), next(estimators, None), stored.slope, stored.shift, stored.logs)


def _intervals(stored: layout.StoredIntervals) -> Ranges:
    return Ranges(Spread(**dict(stored.spread)), stored.levels, stored.multiples, stored.never_negative)


def _check(contents: Contents) -> None:
    target, predictor, inputs = contents.target, contents.predictor, contents.inputs
    kinds = {column.name: column.kind for column in contents.columns}
    n_classes = len(target.classes)
    outputs = n_classes if n_classes > 2 else 1
    metric_named(contents.promise.metric, contents.loss)
    agreements = [
        {"regression": n_classes == 0, "binary": n_classes == 2, "multiclass": n_classes > 2}[target.task],
        predictor.for_classes == (n_classes > 0),
        predictor.ceiling is None or predictor.link == LOG,
        not target.log or predictor.link == LOG,
        contents.exposure is None or predictor.link == LOG,
        all(each.outputs == outputs for each in predictor.members if isinstance(each, Linear)),
        all(len(each.shift) in (1, outputs) for each in predictor.members if isinstance(each, Foreign)),
        all(kinds[each.column] == ("date" if each.part else "number") for each in inputs.numbers),
        all(kinds[each.column] == ("date" if each.part else "category") for each in inputs.categories),
        all(each.levels for each in inputs.categories),
        kinds == {name: summary.kind for name, summary in contents.reference.columns.items()},
    ]
    if not all(agreements):
        raise ValueError("the model's parts do not fit together")


@cache
def _adapter(kind: str) -> TypeAdapter[Term]:
    return TypeAdapter(TERMS[kind])
