"""Refuse options that do not suit the target or one another."""

from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.messages import Message
from foldwise.core.options import flag
from foldwise.metrics.definitions import CONCORDANCE, METRICS, Metric
from foldwise.model.outcomes import Outcome
from foldwise.study.plan import Candidate, Plan


def check_plan(plan: Plan, outcome: Outcome) -> None:
    if problem := _unsuited_option(plan, outcome) or _clash(plan) or _unconstrainable(plan):
        raise FoldwiseError(problem)


def metric_for(plan: Plan, outcome: Outcome) -> Metric:
    for_classes = bool(outcome.classes)
    metric = outcome.metric(plan.metric or outcome.default_metric)
    if metric.for_classes != for_classes or metric is CONCORDANCE:
        suited = [name for name, each in METRICS.items() if each.for_classes == for_classes]
        raise user_error(
            "metric-for-other-task",
            "The metric {metric!r} does not fit the task: {name!r} is a {task} target. "
            "Choose from {suited}, or set --task.",
            metric=metric.name,
            name=outcome.name,
            task=outcome.task,
            suited=", ".join([*suited, "f1", "f2"] if for_classes else suited),
        )
    return metric


def _unsuited_option(plan: Plan, outcome: Outcome) -> Message | None:
    of_two_classes = [*["positive"] * (plan.positive is not None and not plan.event), *plan.threshold_options]
    if of_two_classes and outcome.task != "binary":
        return Message(
            "option-needs-two-classes",
            "{option} needs two classes, and {name!r} is a {task} target. Leave it out.",
            option=flag(of_two_classes[0]),
            name=outcome.name,
            task=outcome.task,
        )
    of_numbers = [name for name in ("log_target", "exposure", "loss", "power") if name in plan.given]
    if of_numbers and outcome.classes:
        return Message(
            "option-needs-numbers",
            "{option} is for numbers, and {name!r} holds classes. Leave it out.",
            option=flag(of_numbers[0]),
            name=outcome.name,
        )
    return None


def _clash(plan: Plan) -> Message | None:
    if plan.test is not None and plan.test_size is not None:
        return Message(
            "two-test-sources",
            "--test and --test-size both say where the test rows come from. Give one of them.",
        )
    if isinstance(plan.folds, str) and (plan.time or plan.ensemble):
        return Message(
            "leave-one-out-clash",
            "--folds {folds} cannot go with {option}. Give a number of folds.",
            folds=plan.folds,
            option="--time" if plan.time else "--ensemble",
        )
    opaque = (isinstance(each, Candidate) or each.lower() in ("boosting", "svm-rbf") for each in plan.models)
    if plan.readable and any(opaque):
        return Message(
            "readable-and-opaque",
            "--readable allows only linear and additive models, and --models names another. Drop one.",
        )
    setters = plan.threshold_options
    if len(setters) > 1 and setters != ["min_precision", "min_recall"]:
        return Message(
            "two-thresholds",
            "{first} and {second} both set the threshold. Give one of them.",
            first=flag(setters[0]),
            second=flag(setters[-1]),
        )
    return None


def _unconstrainable(plan: Plan) -> Message | None:
    """Only some models can keep a direction, and only one is a table."""
    if not (
        option := next((name for name in ("bands", "increasing", "decreasing") if getattr(plan, name)), None)
    ):
        return None
    able = ["additive"] if plan.bands else ["additive", "boosting"]
    for model in plan.models:
        if isinstance(model, Candidate) or model.lower() not in able:
            return Message(
                "model-cannot-obey",
                "The model {name!r} cannot obey {option}. Choose from {able:list}, or leave out --models.",
                name=model if isinstance(model, str) else model.name or type(model.estimator).__name__,
                option=flag(option),
                able=able,
            )
    for other in ("degree", "pairs", "force", "ensemble") if plan.bands else ("degree",):
        if getattr(plan, other):
            return Message(
                "options-clash",
                "{option} cannot go with {other}. Leave one out.",
                option=flag(option),
                other=flag(other),
            )
    return None
