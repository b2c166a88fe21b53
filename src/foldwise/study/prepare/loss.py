"""Settle which loss the run minimises, and which limits its predictions may get."""

from dataclasses import fields, replace

from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.data.selection import Selection
from foldwise.model.outcomes import Number, Outcome
from foldwise.objectives.links import IDENTITY, LOG
from foldwise.objectives.losses import (
    NUMBER_LOSSES,
    NumberLoss,
    Poisson,
    Squared,
    TargetShape,
    loss_named,
)
from foldwise.study.plan import Plan


def as_planned(
    outcome: Outcome, plan: Plan, exposure: Column | None, train: Selection, notices: list[str]
) -> Outcome:
    """A number, with the loss and the limits that the plan gives it."""
    if not isinstance(outcome, Number):
        return outcome
    loss = _loss(plan, outcome, train, notices)
    return replace(
        outcome,
        loss=loss,
        exposure=exposure,
        log=plan.log_target,
        aims_at_mean=outcome.metric(plan.metric or "rmse").name != "mae",
        floor=plan.may_vary_loss,
        capped=plan.chooses_loss and loss.link == IDENTITY,
    )


def _loss(plan: Plan, outcome: Outcome, train: Selection, notices: list[str]) -> NumberLoss:
    """Under `auto` this is the loss of the linear models, and the search may try a log link beside it."""
    loss: NumberLoss = Squared()
    if not plan.chooses_loss:
        loss = loss_named(plan.loss, power=plan.power)
    elif plan.exposure is not None:
        loss = Poisson()
    elif plan.scores_deviance and not plan.log_target:
        loss = suited_loss(TargetShape.of(train.frame([outcome.name])[outcome.name].to_numpy())) or loss
        notices.append(
            Message(
                "loss-for-deviance",
                "The deviance is that of the {loss} loss, which suits {name!r}. "
                "To choose another, use --loss.",
                loss=loss.name,
                name=outcome.name,
            )
        )
    _check(loss, plan)
    return loss


def suited_loss(shape: TargetShape) -> NumberLoss | None:
    """The loss for a target that looks like a count or a cost."""
    return next(
        (loss for kind in NUMBER_LOSSES.values() if (loss := kind()).suits(shape)),
        None,
    )


def _check(loss: NumberLoss, plan: Plan) -> None:
    if plan.power is not None and "power" not in {field.name for field in fields(loss)}:
        raise FoldwiseError(
            Message("power-unused", "--power needs --loss tweedie. Add that, or leave it out.")
        )
    if plan.exposure is not None and loss.link != LOG:
        raise FoldwiseError(
            Message(
                "exposure-needs-log-link",
                "--exposure needs a loss with a log link, and {loss} has none. Choose from {others:list}.",
                loss=loss.name,
                others=[name for name, kind in NUMBER_LOSSES.items() if kind.link == LOG],
            )
        )
    if plan.log_target and loss.link == LOG:
        raise FoldwiseError(
            Message(
                "log-target-and-log-link",
                "The {loss} loss already models the logarithm of the mean. Leave out --log-target.",
                loss=loss.name,
            )
        )
