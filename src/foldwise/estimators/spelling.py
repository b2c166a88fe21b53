"""Answer a keyword from another library with the way to say it here."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import signature
from typing import ParamSpec

from foldwise.core.errors import suggestion
from foldwise.core.messages import Message
from foldwise.estimators.inputs import InputTypeError

Arguments = ParamSpec("Arguments")

SYNONYMS = {
    **dict.fromkeys(["alphas", "lambda_", "lambdas"], "alpha"),
    "Cs": "C",
    **dict.fromkeys(["l1_ratios", "penalty"], "l1_ratio"),
    **dict.fromkeys(["penalty_factor", "P1", "P2"], "penalty_weights"),
    **dict.fromkeys(["normalize", "scale_predictors"], "standardize"),
    **dict.fromkeys(["family", "link"], "loss"),
    **dict.fromkeys(["folds", "nfolds", "n_splits"], "cv"),
    "seed": "random_state",
}
SOLVER_SETTINGS = ("tol", "max_iter", "solver", "warm_start", "precompute", "selection", "dual")


def with_spelling_hints(init: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Decorate an estimator's `__init__`, whose signature stays as scikit-learn needs it."""
    known = [name for name in signature(init).parameters if name != "self"]

    @wraps(init)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        for name in kwargs:
            if name not in known:
                raise InputTypeError(
                    Message(
                        "no-such-parameter",
                        "{estimator} has no parameter {name!r}. {hint}",
                        estimator=type(args[0]).__name__,
                        name=name,
                        hint=_hint(name, known),
                    )
                )
        init(*args, **kwargs)

    return checked


def _hint(name: str, known: Collection[str]) -> Message:
    strength, ours = "C" if "C" in known else "alpha", SYNONYMS.get(name, name)
    if ours == strength:
        return Message(
            "spelling-strength",
            "Write {ours}=, which takes a number for one fit, or a sequence to cross-validate.",
            ours=ours,
        )
    if ours in ("alpha", "C"):
        return Message(
            "spelling-other-strength",
            "Its penalty is set by {ours}=. "
            "A larger alpha is a stronger penalty, and a larger C a weaker one.",
            ours=strength,
        )
    if ours in known:
        return Message("spelling-synonym", "Its parameter for that is {ours}=.", ours=ours)
    if name in SOLVER_SETTINGS:
        return Message("spelling-solver", "Leave it out: each fit runs until it is certified as optimal.")
    return suggestion(name, known)
