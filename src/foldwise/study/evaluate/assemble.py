"""Put what each step found into the `Results`."""

from foldwise.core.messages import Message
from foldwise.learners.dataset import Chunk
from foldwise.metrics.scorecard import Scorecard
from foldwise.model.event import Event
from foldwise.model.members.predictor import Predictor
from foldwise.report.results import Diagnosis, Requirement, Results, RowCounts
from foldwise.study.evaluate.coefficients import coefficient_paths
from foldwise.study.evaluate.describe import Description
from foldwise.study.evaluate.forecasts import against_naive
from foldwise.study.evaluate.testing import Tested
from foldwise.study.prepare.validation import describe_splits
from foldwise.study.setup import Setup


def assemble(
    setup: Setup,
    description: Description,
    predictor: Predictor,
    card: Scorecard,
    tested: Tested,
    sample: Chunk,
) -> Results:
    """All but the explanation and the findings, which are drawn from the rest."""
    found, plan, outcome = description.found, setup.procedure.plan, predictor.outcome
    metric = found.metric
    card = against_naive(card, tested, found.data, metric, plan.seed)
    notices = [*(notice for path in found.paths for notice in path.notices), *outcome.notices()]
    return Results(
        source=setup.table.name,
        target=outcome.name,
        task=outcome.task,
        classes=outcome.class_names,
        rows=RowCounts(
            setup.table.n_rows, setup.n_used, setup.train.n_rows, setup.test.n_rows if setup.test else 0
        ),
        columns=_column_roles(setup),
        set_aside=setup.screened.set_aside,
        metric=metric,
        rule=plan.rule,
        validation=describe_splits(plan, setup.train.layout, found.splits),
        choice=description.tried(found.choice),
        best=description.tried(found.best),
        candidates=tuple(description.tried(each) for each in description.leaders),
        threshold=found.threshold,
        test=card,
        test_method=setup.test_method,
        test_description=_describe_test(setup, tested.outer_folds),
        requirement=_requirement(plan.require, card, metric.name, metric.higher_is_better),
        penalty_curve=description.penalty_curve(),
        degree_curve=description.degree_curve(),
        coefficients=(),
        intercepts=(),
        coefficient_unit=outcome.unit(),
        paths=coefficient_paths(found.choice, sample),
        diagnosis=Diagnosis(),
        findings=(),
        notices=(*setup.notices, *dict.fromkeys(notices)),
        ensemble=plan.ensemble,
        readable=plan.readable,
        seed=plan.seed,
        given=plan.given,
        loss=outcome.loss,
        deviance_of=tested.predictions.loss,
        interval_coverage=tested.interval_coverage,
        interval_width=tested.interval_width,
        log_target=plan.log_target,
        event=(outcome.flag.name, outcome.label) if isinstance(outcome, Event) else None,
        exposure=outcome.exposure.name if outcome.exposure else None,
        inputs=tuple(column.name for column in setup.screened.columns),
        readings=tuple(setup.table.readings.values()),
        complexity_curve=description.complexity_curve(),
    )


def _describe_test(setup: Setup, outer_folds: int) -> Message:
    if setup.test is None:
        return Message("test-of-nested", "nested cross-validation over {k} outer folds", k=outer_folds)
    count, group = setup.test.n_rows, setup.roles.group
    if setup.test_method == "test-file":
        return Message("test-of-file", "{count:row|rows} of the test file", count=count)
    rows = Message("test-of-sealed", "{count:sealed row|sealed rows}", count=count)
    if setup.roles.time:
        rows = Message("test-latest", "the latest {count:row|rows}", count=count)
    if group is None:
        return rows
    return Message("test-new-groups", "{rows}, of {group} values not trained on", rows=rows, group=group.name)


def _column_roles(setup: Setup) -> dict[str, str]:
    kinds = {column.name: str(column.kind) for column in setup.screened.columns}
    kinds |= {column.name: role for role, column in setup.roles.special.items()}
    return {name: kinds.get(name, "ignored") for name in setup.table.columns}


def _requirement(
    level: float | None, card: Scorecard, metric: str, higher_is_better: bool
) -> Requirement | None:
    if level is None:
        return None
    worse = card.metrics[metric].low if higher_is_better else card.metrics[metric].high
    return Requirement(
        level, worse, worse is not None and (worse >= level if higher_is_better else worse <= level)
    )
