"""Numbers as the findings write them."""

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label


def figure(value: float | None, form: str = "") -> str:
    """By default three significant digits, and every digit before the point."""
    if value is None:
        return Message("value-undefined", "undefined")
    return format(value, form or (",.0f" if 99.9 < abs(value) < 1e12 else "#.3g")).replace(
        "-", "\N{MINUS SIGN}"
    )


def span(estimate: Estimate, form: str = "") -> str:
    value, low, high = (figure(each, form) for each in (estimate.value, estimate.low, estimate.high))
    if estimate.low is None:
        return value
    return Message("finding-span", "{value} ({low} to {high})", value=value, low=low, high=high)


def error_name(loss: str) -> Message:
    """loss: the label of a loss of the diagnosis. The result needs no glossary."""
    if is_mse(loss):
        return Message("error-squared", "squared error")
    return Message("error-by-loss", "error ({metric})", metric=loss)


def is_mse(label: str) -> bool:
    return isinstance(label, Message) and label.code == metric_label("mse").code
