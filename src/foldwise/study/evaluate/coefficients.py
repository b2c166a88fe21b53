"""A linear or additive model's coefficients, in the user's own names and units."""

from collections.abc import Mapping

import numpy as np

from foldwise.core.messages import Message
from foldwise.data.variables import Inputs
from foldwise.learners.dataset import Chunk
from foldwise.model.members import Linear
from foldwise.model.target import Target
from foldwise.objectives.links import LOG, Link
from foldwise.report.results import Coefficient


def coefficient_table(
    member: Linear, inputs: Inputs, target: Target, sample: Chunk, survival: Mapping[str, float]
) -> tuple[tuple[Coefficient, ...], tuple[float, ...]]:
    """The coefficients, and the intercepts that go with them when single factors are not centred."""
    rows, values = [], sample.values.afresh()
    labels = target.class_names if member.outputs > 1 else (None,)
    for term, coef in member.weighted():
        columns = term.columns(inputs)
        each_column = term.names(inputs), term.keys(inputs), coef.tolist(), term.sds(values, sample.weight)
        for name, key, of_outputs, sd in zip(*each_column, strict=True):
            kept = survival.get(key, 0.0) if survival else None
            rows += [
                Coefficient(name, columns, value, float(value * sd), label, kept)
                for label, value in zip(labels, of_outputs, strict=True)
                if value
            ]
    intercepts = member.intercept - np.reshape(member.coef, (member.outputs, -1)) @ member.recipe.shifts()
    return tuple(sorted(rows, key=lambda each: -abs(each.per_sd))), tuple(intercepts.tolist())


def coefficient_unit(target: Target, link: Link, exposure: str | None) -> str:
    if target.task == "binary":
        return Message("unit-log-odds", "log-odds of {label}", label=target.class_names[1])
    if target.classes:
        return Message("unit-logits", "each class's logit")
    if exposure is not None:
        return Message(
            "unit-log-rate", "log of {name} per unit of {exposure}", name=target.name, exposure=exposure
        )
    return Message("unit-log", "log of {name}", name=target.name) if link == LOG else target.name
