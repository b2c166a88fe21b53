"""A scorecard's parts as plain data, ready for JSON."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from foldwise.core.estimate import Estimate
from foldwise.core.messages import in_english
from foldwise.metrics.scorecard import Scorecard


def plain_estimates(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    return {name: estimate.as_dict() for name, estimate in estimates.items()}


def decision_summary(card: Scorecard) -> dict[str, Any]:
    """What `fit` and `score` both report beyond the metrics. What does not apply is empty or None."""
    return {
        "gains": [_record(gain) for gain in card.gains],
        "costs": _record(card.costs),
        "calibration": _record(card.calibration_line),
        "by": {
            column: {
                in_english(level): {"rows": each.rows, **plain_estimates(each.metrics)}
                for level, each in levels.items()
            }
            for column, levels in card.by.items()
        },
        "dispersion": card.dispersion and card.dispersion.as_dict(),
    }


def _record(record: Any) -> dict[str, Any] | None:
    if record is None:
        return None
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: value.as_dict() if isinstance(value, Estimate) else value for name, value in values.items()}
