"""The losses, one in each file. `NUMBER_LOSSES` lists those that can be asked for by name."""

from dataclasses import fields

from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.messages import Message
from foldwise.objectives.loss import Loss, NumberLoss
from foldwise.objectives.losses import gamma, logistic, poisson, squared, tweedie

NUMBER_LOSSES: dict[str, type[NumberLoss]] = {
    kind.name: kind
    for kind in (
        squared.Squared,
        poisson.Poisson,
        gamma.Gamma,
        tweedie.Tweedie,
    )
}


def default_loss(n_classes: int) -> Loss:
    """The log-loss for classes, and the squared loss where there are none."""
    return logistic.LogLoss(n_classes) if n_classes else squared.Squared()


def loss_named(name: str, **settings: float | None) -> NumberLoss:
    """The loss takes those of the settings that it has a field for, unless they are None."""
    kind = NUMBER_LOSSES.get(str(name).strip().lower())
    if kind is None:
        hint = suggestion(str(name), NUMBER_LOSSES)
        raise FoldwiseError(
            Message("no-such-loss", "There is no loss {name!r}. {hint}", name=name, hint=hint)
        )
    own = {field.name: settings.get(field.name) for field in fields(kind)}
    return kind(**{key: value for key, value in own.items() if value is not None})
