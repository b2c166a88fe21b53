"""The results as plain JSON values: the content of summary.json."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from foldwise.core.estimate import Estimate
from foldwise.core.messages import in_english
from foldwise.core.version import __version__
from foldwise.metrics.scorecard import decision_summary
from foldwise.report.results import Results, Tried


def summary(results: Results) -> dict[str, Any]:
    test, threshold, loss = results.test, results.threshold, results.deviance_of
    default_threshold = 0.5 if results.task == "binary" else None
    content = {
        "foldwise": __version__,
        "target": results.target,
        "task": results.task,
        "rows": results.rows,
        "columns": results.columns,
        "set_aside": results.set_aside,
        "metric": results.metric.name,
        "deviance": loss and {"loss": loss.name, "power": getattr(loss, "power", None)},
        "classes": sorted(results.classes),
        "positive": results.positive,
        "event": results.event and dict(zip(("column", "label"), results.event, strict=True)),
        "threshold": default_threshold if threshold is None else threshold.value,
        "threshold_tuning": threshold,
        "rule": results.rule,
        "validation": results.validation,
        "seed": results.seed,
        "ensemble": results.ensemble,
        "refit_all": results.refit_all,
        "directions": results.directions,
        "choice": _identity(results.choice),
        "cv": results.choice.cv,
        "units": results.units,
        "best": _candidate(results.best),
        "candidates": [_candidate(each) for each in results.candidates],
        "test": test.metrics,
        "test_method": results.test_method,
        "baseline": {name: each.value for name, each in test.baseline.items()},
        "baseline_reasons": {name: each.reason for name, each in test.baseline.items() if each.value is None},
        "per_class": test.per_class,
        "confusion": {
            true: dict(zip(test.classes, row, strict=True))
            for true, row in zip(test.classes, test.confusion, strict=True)
        },
        "share_flagged": test.share_flagged,
        **decision_summary(test),
        "requirement": results.requirement,
        "coefficient_unit": results.coefficient_unit,
        "intercepts": results.intercepts,
        "coefficients": results.coefficients,
        "importance": [
            {
                "column": each.column,
                "importance": each.gain.value,
                "low": each.gain.low,
                "high": each.gain.high,
            }
            for each in results.importance
        ],
        "importance_loss": results.importance_loss,
        "curves_explain": results.curves_explain,
        "shared_credit": results.shared_credit,
        "drivers": results.drivers,
        "inference": results.inference,
        "inference_method": results.inference_method,
        "proportional_hazards": results.trends,
        "controls": results.controls,
        "interval_coverage": results.interval_coverage,
        "interval_width": results.interval_width,
        "curves": {
            "penalty": results.penalty_curve,
            "degree": results.degree_curve,
            "complexity": results.complexity_curve,
        },
        "diagnosis": results.diagnosis,
        "findings": [
            {
                "code": each.code,
                "message": str(each.message),
                **({"columns": each.columns} if each.columns else {}),
            }
            for each in results.findings
        ],
        "notices": list(map(str, results.notices)),
    }
    return dict(plain(content))


def _identity(tried: Tried) -> dict[str, Any]:
    return {
        name: getattr(tried, name) for name in ("model", "degree", "params", "terms", "complexity", "loss")
    }


def _candidate(tried: Tried) -> dict[str, Any]:
    return {
        **_identity(tried),
        "cv": tried.cv,
        "gain": tried.gain,
        **({"failure": tried.failure} if tried.failure else {}),
    }


def plain(value: Any) -> Any:
    """Numbers, text, lists and dicts only. What is not finite becomes None, and any other its repr.

    A message becomes English, since programs read it. Text for people is passed as a plain `str`.
    """
    value = in_english(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Estimate):
        return value.as_dict()
    if isinstance(value, Mapping):
        return {str(in_english(key)): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if is_dataclass(value):
        return {each.name: plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return (
        value
        if value is None or isinstance(value, int | str)
        else getattr(value, "__name__", None) or repr(value)
    )
