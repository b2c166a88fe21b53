"""The models that can be asked for by name, and the user's own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.messages import Message
from foldwise.learners.linear.problem import Path
from foldwise.objectives.links import IDENTITY, LOG
from foldwise.objectives.losses import Loss
from foldwise.study.plan import Candidate
from foldwise.study.search.designs import Designs
from foldwise.study.search.families.additive import additive_families
from foldwise.study.search.families.family import Family, Request
from foldwise.study.search.families.linear import EvenElasticNet, LinearFamily
from foldwise.study.search.families.svm import Svm

# From a model's name and the request to its families.
Maker = Callable[[str, Request], list[Family]]

NUMBER_STRENGTHS, BRIDGE_STRENGTHS, CLASS_STRENGTHS = 40, 30, 25


def baseline(loss: Loss) -> Family:
    return LinearFamily("baseline", loss, None)


def families_for(request: Request) -> list[Family]:
    makers = FOR_CLASSES if request.target.classes else FOR_NUMBERS
    families: list[Family] = []
    asked = [each.lower() if isinstance(each, str) else each for each in request.plan.models]
    names = list(dict.fromkeys(each for each in asked if isinstance(each, str)))
    for model in asked or _defaults(request):
        taken = [family.name for family in families]
        if isinstance(model, Candidate):
            families += _foreign(_free_name(model, [*taken, *names]), model, request)
        elif model not in makers:
            raise _unknown(model, list(makers), request)
        elif model not in taken:
            families += makers[model](model, request)
    # Each linear family has said the same about the degrees.
    request.notices[:] = dict.fromkeys(request.notices)
    return families


def _defaults(request: Request) -> list[Any]:
    linear = ["logistic-l2", "logistic-l1"] if request.target.classes else ["ridge", "lasso", "elasticnet"]
    return linear if request.plan.degree else [*linear, "additive"]


def _linear(name: str, request: Request, path: Path, **params: float) -> list[Family]:
    return [LinearFamily(name, path.loss, path, params, designs=Designs.of(request, path))]


def _ridge(name: str, request: Request, strengths: Any = None) -> list[Family]:
    # Squared loss keeps ridge's own convention for alpha.
    path = Path.ridge() if request.loss.link == IDENTITY else Path.glm(request.loss)
    return _linear(name, request, replace(path, strengths=strengths, n_strengths=NUMBER_STRENGTHS))


def _unpenalised(name: str, request: Request) -> list[Family]:
    return _ridge(name, request, np.zeros(1))


def _lasso(name: str, request: Request) -> list[Family]:
    return _linear(name, request, Path.glm(request.loss, 1.0, n_strengths=NUMBER_STRENGTHS))


def _elastic_net(name: str, request: Request) -> list[Family]:
    asked = request.plan.l1_ratio
    path = Path.glm(request.loss, 0.5 if asked is None else asked, n_strengths=NUMBER_STRENGTHS)
    # Coefficients under a log link have no units, so there a plain 0.5 is an even mix already.
    if asked is None and request.loss.link == IDENTITY:
        return [EvenElasticNet(name, path.loss, path, designs=Designs.of(request, path))]
    return _linear(name, request, path, l1_ratio=path.penalty.l1_ratio)


def _bridge(name: str, request: Request) -> list[Family]:
    _refuse_forcing(name, request)
    _refuse_log_link(name, request)
    return _linear(name, request, Path.bridge(request.plan.q, n_strengths=BRIDGE_STRENGTHS), q=request.plan.q)


def _logistic(l1_ratio: float, strengths: Any = None) -> Maker:
    def make(name: str, request: Request) -> list[Family]:
        path = Path.logistic(len(request.target.classes), l1_ratio, strengths, n_strengths=CLASS_STRENGTHS)
        return _linear(name, request, path)

    return make


def _svm(name: str, request: Request) -> list[Family]:
    _refuse_forcing(name, request)
    path = Path.svm(len(request.target.classes))
    return [Svm(name, path.loss, path, designs=Designs.of(request, path))]


def _kernel_svm(name: str, request: Request) -> list[Family]:
    from foldwise.study.search.families.built_in import kernel_svm

    _refuse_forcing(name, request)
    _refuse_log_link(name, request)
    return _foreign(name, kernel_svm(request.target), request)


def _boosting(name: str, request: Request) -> list[Family]:
    from foldwise.study.search.families.built_in import Boosting

    return [Boosting.sized_for(request.target, request.loss, request.n_rows, request.plan.seed)]


def _foreign(name: str, candidate: Candidate, request: Request) -> list[Family]:
    # scikit-learn is imported only by the runs that need it.
    from foldwise.study.search.families.foreign import ForeignFamily

    return [ForeignFamily.of(candidate, name, request.target, request.loss, request.plan.seed)]


FOR_BOTH: dict[str, Maker] = {"additive": additive_families, "svm-rbf": _kernel_svm, "boosting": _boosting}
FOR_NUMBERS: dict[str, Maker] = {
    "ridge": _ridge,
    "lasso": _lasso,
    "elasticnet": _elastic_net,
    "bridge": _bridge,
    "ols": _unpenalised,
    **FOR_BOTH,
}
FOR_CLASSES: dict[str, Maker] = {
    "logistic-l2": _logistic(0.0),
    "logistic-l1": _logistic(1.0),
    "logistic": _logistic(0.0, np.array([np.inf])),
    "svm": _svm,
    **FOR_BOTH,
}


def _free_name(candidate: Candidate, taken: list[str]) -> str:
    """The candidate's own name, with a number where another model has it."""
    estimator = candidate.estimator
    last_step = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    stem, taken = candidate.name or type(last_step).__name__, [*taken, "baseline"]
    return next(
        name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 2))) if name not in taken
    )


def _unknown(name: str, suited: list[str], request: Request) -> FoldwiseError:
    if name in FOR_NUMBERS or name in FOR_CLASSES:
        return FoldwiseError(
            Message(
                "model-for-other-task",
                "The model {name!r} does not suit a {task} target. Choose from {suited}, or set --task.",
                name=name,
                task=request.target.task,
                suited=", ".join(suited),
            )
        )
    hint = suggestion(name, suited)
    return FoldwiseError(Message("no-such-model", "There is no model {name!r}. {hint}", name=name, hint=hint))


def _refuse_forcing(name: str, request: Request) -> None:
    if request.forced:
        raise FoldwiseError(
            Message(
                "model-cannot-force",
                "The model {name!r} cannot leave a column unpenalised. Choose another, or leave out --force.",
                name=name,
            )
        )


def _refuse_log_link(name: str, request: Request) -> None:
    if request.loss.link == LOG:
        raise FoldwiseError(
            Message(
                "model-without-log-link",
                "The model {name!r} cannot minimise the {loss} loss. Use ridge, lasso, elasticnet, ols, "
                "additive or boosting.",
                name=name,
                loss=request.loss.name,
            )
        )
