"""Experiments with known truth. They load only when run, so that `NAMES` costs `--help` nothing."""

import inspect
import math
from collections.abc import Callable
from importlib import import_module
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from foldwise.core.errors import suggestion, user_error
from foldwise.core.messages import Message

if TYPE_CHECKING:
    from foldwise.lab.page import Lab

NAMES = (
    "complexity",
    "two-points",
    "bias-variance",
    "folds",
    "occam",
    "shrinkage",
    "cv-lambda",
    "geometry",
    "metrics",
    "roc",
    "margin",
)
_RANGES = {
    "rows": (2, 10_000),
    "noise": (0, 100),
    "degree": (1, 20),
    "draws": (2, 10**7),
    "seed": (0, 2**32 - 1),
}


def run_lab(
    name: str | None = None,
    *,
    rows: int | None = None,
    noise: float | None = None,
    degree: int | None = None,
    draws: int | None = None,
    seed: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> "Lab":
    """Run one experiment, or all. None keeps each one's default. `progress` hears each name in turn."""
    if name is not None and name not in NAMES:
        hint = suggestion(str(name), NAMES)
        raise user_error(
            "no-such-experiment", "There is no experiment {name!r}. {hint}", name=name, hint=hint
        )
    flags = {"rows": rows, "noise": noise, "degree": degree, "draws": draws, "seed": seed}
    given = {
        flag: check_range(f"--{flag}", value, *_RANGES[flag], whole=flag != "noise")
        for flag, value in flags.items()
        if value is not None
    }
    from foldwise.lab.page import Lab

    lessons, settings, unused = {}, {}, {}
    for each in NAMES if name is None else (name,):
        if progress is not None:
            progress(each)
        run = import_module(f"foldwise.lab.experiments.{each.replace('-', '_')}").run
        takes = inspect.signature(run).parameters
        settings[each] = {flag: given.get(flag, parameter.default) for flag, parameter in takes.items()}
        unused[each] = [flag for flag in given if flag not in takes]
        lessons[each] = run(**settings[each])
    return Lab(lessons, settings, unused)


def check_range(name: str, value: Any, least: int, most: float = math.inf, whole: bool = True) -> float:
    """The value as a plain Python number."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if is_number and least <= value <= most and value < math.inf:
        return int(value) if whole else float(value)
    kind = Message("lab-whole-number", "a whole number") if whole else Message("lab-any-number", "a number")
    given = {"name": name, "value": value, "kind": kind, "least": least}
    if most == math.inf:
        raise user_error("lab-too-low", "{name} is {value!r}. Give {kind} of {least:,} or more.", **given)
    raise user_error(
        "lab-out-of-range", "{name} is {value!r}. Give {kind} from {least:,} to {most:,}.", **given, most=most
    )
