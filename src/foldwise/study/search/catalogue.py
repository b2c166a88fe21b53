"""The models that can be asked for by name. Which are tried follows from the table's shape alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.errors import FoldwiseError, NotApplicable, suggestion, user_error
from foldwise.core.messages import Message
from foldwise.data.variables import Inputs
from foldwise.learners.additive.learner import (
    MULTIPLES,
    TEXT_MULTIPLES,
    AdditiveLearner,
    AdditiveModel,
    default_pairs,
    is_affordable,
)
from foldwise.learners.cox import for_outcome
from foldwise.learners.directions import FREE, Directions
from foldwise.learners.learner import Learner, together
from foldwise.learners.linear.design.preparation import COMMON_LEVELS, Design, count_products
from foldwise.learners.linear.learner import LinearLearner, LinearModel
from foldwise.learners.linear.problem import Path
from foldwise.learners.svm.learner import SvmLearner
from foldwise.model.outcomes import Outcome
from foldwise.model.terms.indicators import MANY_LEVELS
from foldwise.objectives.links import IDENTITY, LOG
from foldwise.study.plan import Candidate, Plan

NUMBER_STRENGTHS, BRIDGE_STRENGTHS, CLASS_STRENGTHS = 40, 30, 25
MOST_TERMS = 5_000
MOST_WIDE_TERMS = 200_000


@dataclass(frozen=True)
class Request:
    """What is known before any fit. What is left out is added to `notices`.

    forced: the input columns that must enter as plain unpenalised terms.
    """

    plan: Plan
    outcome: Outcome
    inputs: Inputs
    n_rows: int
    forced: frozenset[str]
    notices: list[str]
    directions: Directions = FREE


# From a model's name and the request to its learner, or to None where the table does not allow it.
Maker = Callable[[str, Request], Learner | None]


def learners_for(request: Request) -> list[Learner]:
    _refuse_forcing_a_long_tail(request)
    makers = FOR_CLASSES if request.outcome.classes else FOR_NUMBERS
    learners: dict[str, Learner | None] = {}
    asked = [each.lower() if isinstance(each, str) else each for each in request.plan.models]
    names = [each for each in asked if isinstance(each, str)]
    for model in asked or _defaults(request):
        if isinstance(model, Candidate):
            name = _free_name(model, [*learners, *names])
            learners[name] = _foreign(name, model, request)
        elif model in makers:
            learners[model] = makers[model](model, request)
        else:
            raise _unknown(model, list(makers), request)
    return [for_outcome(learner, request.outcome) for learner in together(filter(None, learners.values()))]


def default_learners(request: Request) -> list[Learner]:
    """foldwise's own rungs, whatever models were asked for."""
    return learners_for(_by_default(request))


def _by_default(request: Request) -> Request:
    plan = request.plan.model_copy(update={"degree": None, "models": (), "folds": 10, "bands": None})
    return replace(request, plan=plan, notices=[])


def _defaults(request: Request) -> list[Any]:
    if request.plan.bands:
        return ["additive"]
    if request.directions:
        return ["additive", "boosting"]
    if not (request.inputs.numbers or request.inputs.categories):
        return ["additive"]  # No other reads text alone.
    return [*_linear_defaults(request), *([] if request.plan.degree else ["additive", "boosting"])]


def _linear_defaults(request: Request) -> list[str]:
    # With many classes an L1 path costs far more than it gains.
    linear = {"binary": ["logistic-l2", "logistic-l1"], "multiclass": ["logistic-l2"]}
    return linear.get(request.outcome.task, ["ridge", "lasso"])


def _linear(model: LinearModel, request: Request, kind: type[LinearLearner] = LinearLearner) -> Learner:
    plan, path = request.plan, model.path
    # Without a penalty, only least squares has a least-norm answer for a dummy for every level.
    references = path.strengths is not None and path.loss.link != IDENTITY
    holds = request.outcome.link == LOG and model.is_penalised
    plain = Design(holds=holds, forced=request.forced, references=references)
    most = (plan.degree or 1) if request.inputs.numbers else 1
    _refuse_too_many_terms(request.inputs, request.n_rows, most)
    designs = tuple(replace(plain, degree=degree) for degree in range(1, most + 1))
    return kind((model,), designs, plan.folds == "alo")


def _ridge(name: str, request: Request, strengths: Any = None) -> Learner:
    # Squared loss keeps ridge's own convention for alpha.
    loss = request.outcome.loss
    path = Path.ridge() if loss.link == IDENTITY else Path.glm(loss)
    return _linear(
        LinearModel(name, replace(path, strengths=strengths, n_strengths=NUMBER_STRENGTHS)), request
    )


def _unpenalised(name: str, request: Request) -> Learner:
    return _ridge(name, request, np.zeros(1))


def _lasso(name: str, request: Request) -> Learner:
    return _linear(
        LinearModel(name, Path.glm(request.outcome.loss, 1.0, n_strengths=NUMBER_STRENGTHS)), request
    )


def _elastic_net(name: str, request: Request) -> Learner:
    loss, asked = request.outcome.loss, request.plan.l1_ratio
    path = Path.glm(loss, 0.5 if asked is None else asked, n_strengths=NUMBER_STRENGTHS)
    # Coefficients under a log link have no units, so there a plain 0.5 is an even mix already.
    is_even = asked is None and loss.link == IDENTITY
    return _linear(LinearModel(name, path, {"l1_ratio": path.penalty.l1_ratio}, is_even), request)


def _bridge(name: str, request: Request) -> Learner:
    _refuse_forcing(name, request)
    _refuse_log_link(name, request)
    q = request.plan.q
    return _linear(LinearModel(name, Path.bridge(q, n_strengths=BRIDGE_STRENGTHS), {"q": q}), request)


def _logistic(l1_ratio: float, strengths: Any, name: str, request: Request) -> Learner:
    path = Path.logistic(len(request.outcome.classes), l1_ratio, strengths, n_strengths=CLASS_STRENGTHS)
    return _linear(LinearModel(name, path), request)


def _svm(name: str, request: Request) -> Learner:
    _refuse_forcing(name, request)
    return _linear(LinearModel(name, Path.svm(len(request.outcome.classes))), request, SvmLearner)


def _additive(name: str, request: Request) -> Learner | None:
    plan, loss = request.plan, request.outcome.loss
    is_asked = bool(plan.models or plan.bands or request.directions)
    if obstacle := _additive_obstacle(request, is_asked):
        if is_asked:
            raise FoldwiseError(obstacle)
        request.notices.append(obstacle)
        return None
    if plan.pairs is None and not (plan.bands or default_pairs(loss)):
        request.notices.append(
            Message(
                "additive-no-pairs",
                "The additive model was tried without pairs, which take too long with {classes} classes. "
                "Ask for them with --pairs.",
                classes=loss.outputs,
            )
        )
    if plan.bands and request.inputs.texts:
        request.notices.append(
            Message(
                "bands-without-text",
                "A table of bands has no place for words, so these columns have no effect: {names:list}.",
                names=[each.column for each in request.inputs.texts],
            )
        )
    return _additive_learner(request)


def _additive_learner(request: Request) -> Learner:
    """One model without pairs and one with them, as far as the table's shape allows."""
    plan = request.plan
    pairs = default_pairs(request.outcome.loss) if plan.pairs is None else plan.pairs
    variables = (*request.inputs.numbers, *request.inputs.categories)
    can_pair = not plan.bands and sum(variable.column not in request.forced for variable in variables) > 1
    multiples = TEXT_MULTIPLES if request.inputs.texts and request.outcome.classes else MULTIPLES
    models = tuple(
        AdditiveModel(each, None, multiples) for each in ([0, pairs] if pairs and can_pair else [0])
    )
    return AdditiveLearner(models, request.forced, plan.seed, request.directions, plan.bands)


def _additive_obstacle(request: Request, is_asked: bool) -> Message | None:
    if _leaves_rows_out(request.plan):
        return Message(
            "additive-needs-folds",
            "The additive model cannot be tried with --folds {folds}, since it would be learned again for "
            "every row. Give a number of folds to try it.",
            folds=request.plan.folds,
        )
    if is_asked or is_affordable(request.inputs, request.n_rows):
        return None
    return Message(
        "additive-too-wide",
        "The additive model was not tried: {columns:column|columns} are too many for {rows:row|rows}. "
        "Ask for it with --models additive.",
        columns=len(request.inputs.numbers) + len(request.inputs.categories),
        rows=request.n_rows,
    )


def _kernel_svm(name: str, request: Request) -> Learner:
    from foldwise.study.search.candidates import kernel_svm

    _refuse_forcing(name, request)
    _refuse_log_link(name, request)
    return _foreign(name, kernel_svm(request.outcome), request)


def _boosting(name: str, request: Request) -> Learner | None:
    plan, is_asked = request.plan, bool(request.plan.models)
    if is_asked and _leaves_rows_out(plan):
        raise user_error(
            "boosting-needs-folds",
            "Trees cannot be tried with --folds {folds}, since they would be grown again for every row. "
            "Give a number of folds.",
            folds=plan.folds,
        )
    try:
        trees = _top_rung(request)
    except NotApplicable as reason:
        if is_asked:
            raise FoldwiseError(reason.args[0]) from None
        request.notices.append(reason.args[0])
        return None
    return None if _leaves_rows_out(plan) else trees


def _top_rung(request: Request) -> Learner:
    inputs = request.inputs
    if not (variables := (*inputs.numbers, *inputs.categories)):
        raise NotApplicable(Message("boosting-text-alone", "No trees were grown, since every input is text."))
    if request.forced.issuperset(each.column for each in variables):
        raise NotApplicable(
            Message("boosting-all-forced", "No trees were grown, since every column is forced.")
        )
    try:
        from foldwise.learners.trees.learner import BoostingLearner
    except (ImportError, OSError) as error:
        raise NotApplicable(
            Message(
                "boosting-cannot-load",
                "No trees were grown, since LightGBM cannot load. Install OpenMP: `brew install libomp` on "
                "macOS, or `apt-get install libgomp1` on Debian.",
            )
        ) from error
    plain = _by_default(request)
    if request.directions or is_affordable(request.inputs, request.n_rows):
        start: Learner | None = _additive_learner(plain)
    else:
        name = _linear_defaults(request)[-1]
        start = (FOR_NUMBERS | FOR_CLASSES)[name](name, plain)
    assert start is not None
    return BoostingLearner(start, request.forced, request.plan.seed, directions=request.directions)


def _leaves_rows_out(plan: Plan) -> bool:
    return plan.folds in ("loo", "alo") and plan.group is None


def _foreign(name: str, candidate: Candidate, request: Request) -> Learner:
    from foldwise.study.search.candidates import foreign_learner

    return foreign_learner(candidate, name, request.outcome, request.plan.seed)


FOR_BOTH: dict[str, Maker] = {"additive": _additive, "svm-rbf": _kernel_svm, "boosting": _boosting}


FOR_NUMBERS: dict[str, Maker] = {
    "ridge": _ridge,
    "lasso": _lasso,
    "elasticnet": _elastic_net,
    "bridge": _bridge,
    "ols": _unpenalised,
    **FOR_BOTH,
}


FOR_CLASSES: dict[str, Maker] = {
    "logistic-l2": partial(_logistic, 0.0, None),
    "logistic-l1": partial(_logistic, 1.0, None),
    "logistic": partial(_logistic, 0.0, np.array([np.inf])),
    "svm": _svm,
    **FOR_BOTH,
}


def count_terms(inputs: Inputs, degree: int) -> int:
    counts = inputs.level_counts
    levels = int(np.select([counts > MANY_LEVELS, counts > 2], [COMMON_LEVELS, counts], 1).sum())
    return len(inputs.numbers) + levels + count_products(len(inputs.numbers), degree)


def _refuse_too_many_terms(inputs: Inputs, n_rows: int, degree: int) -> None:
    n_terms = count_terms(inputs, degree)
    # Far more columns than rows need no terms x terms matrix, but products of them are still bounded.
    limit = MOST_WIDE_TERMS if degree == 1 and n_terms > 2 * n_rows else MOST_TERMS
    if n_terms > limit:
        raise user_error(
            "too-many-terms",
            "Degree {degree} of {numbers:,} numeric columns, with the categories, makes {terms:,} terms; "
            "the limit is {limit:,}. {remedy}",
            degree=degree,
            numbers=len(inputs.numbers),
            terms=n_terms,
            limit=limit,
            remedy=Message("lower-degree", "Lower --degree, or use fewer columns with --features or --drop.")
            if degree > 1
            else Message("use-fewer-columns", "Use fewer columns with --features or --drop."),
        )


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
        return user_error(
            "model-for-other-task",
            "The model {name!r} does not suit a {task} target. Choose from {suited}, or set --task.",
            name=name,
            task=request.outcome.task,
            suited=", ".join(suited),
        )
    hint = suggestion(name, suited)
    return user_error("no-such-model", "There is no model {name!r}. {hint}", name=name, hint=hint)


def _refuse_forcing(name: str, request: Request) -> None:
    if request.forced:
        raise user_error(
            "model-cannot-force",
            "The model {name!r} cannot leave a column unpenalised. Choose another, or leave out --force.",
            name=name,
        )


def _refuse_forcing_a_long_tail(request: Request) -> None:
    for each in request.inputs.categories:
        if each.column in request.forced and len(each.levels or ()) > MANY_LEVELS:
            raise user_error(
                "too-many-forced-levels",
                "{name!r} has more than {most:,} categories, too many to leave unpenalised. "
                "Take it out of --force.",
                name=each.column,
                most=MANY_LEVELS,
            )


def _refuse_log_link(name: str, request: Request) -> None:
    if request.outcome.loss.link == LOG:
        raise user_error(
            "model-without-log-link",
            "The model {name!r} cannot minimise the {loss} loss. Use ridge, lasso, elasticnet, ols, "
            "additive or boosting.",
            name=name,
            loss=request.outcome.loss.name,
        )
