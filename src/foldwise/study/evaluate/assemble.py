"""Put what each step found into the `Results`."""

import math

from foldwise.core.messages import Message
from foldwise.learners.dataset import Chunk
from foldwise.metrics.scorecard import Scorecard
from foldwise.model.members import Linear
from foldwise.objectives.links import IDENTITY
from foldwise.objectives.losses import TargetShape
from foldwise.report.results import Diagnosis, Requirement, Results, RowCounts
from foldwise.study.evaluate.coefficients import coefficient_table, coefficient_unit
from foldwise.study.evaluate.describe import Description
from foldwise.study.evaluate.final import Final
from foldwise.study.evaluate.testing import Tested
from foldwise.study.prepare.loss import suited_loss
from foldwise.study.prepare.validation import describe_splits
from foldwise.study.search.procedure import Search
from foldwise.study.setup import Setup


def assemble(
    setup: Setup,
    description: Description,
    final: Final,
    card: Scorecard,
    tested: Tested,
    diagnosis: Diagnosis,
    sample: Chunk,
) -> Results:
    """All but the findings, which are drawn from the rest."""
    found, plan = description.found, setup.procedure.plan
    survival = (found.choice.family.is_sparse and diagnosis.survival) or {}
    exposure = setup.train.reader.exposure
    coefficients, intercepts = (
        coefficient_table(final.member, final.inputs, setup.target, final.rows, survival)
        if isinstance(final.member, Linear)
        else ((), ())
    )
    metric = setup.procedure.scoring.metric
    return Results(
        source=setup.table.name,
        target=setup.target.name,
        task=setup.target.task,
        classes=setup.target.class_names,
        rows=RowCounts(
            setup.table.n_rows, setup.n_used, setup.train.n_rows, setup.test.n_rows if setup.test else 0
        ),
        columns=_column_roles(setup),
        set_aside=setup.screened.set_aside,
        metric=metric,
        rule=plan.rule,
        validation=describe_splits(plan, setup.train.layout, found.bench.splits),
        choice=description.tried(found.choice),
        best=description.tried(found.best),
        candidates=tuple(description.tried(each) for each in description.leaders),
        threshold=final.threshold,
        test=card,
        test_method=setup.test_method,
        test_description=_describe_test(setup, tested.outer_folds),
        requirement=_requirement(plan.require, card, metric.name, metric.higher_is_better),
        penalty_curve=description.penalty_curve(),
        degree_curve=description.degree_curve(),
        coefficients=coefficients,
        intercepts=intercepts,
        coefficient_unit=coefficient_unit(setup.target, final.predictor.link, exposure),
        paths=found.choice.entry.coefficient_paths(found.choice.candidate, sample),
        diagnosis=diagnosis,
        findings=(),
        notices=(*setup.notices, *_search_notices(setup, found, final)),
        ensemble=plan.ensemble,
        refit_all=plan.refit_all,
        seed=plan.seed,
        given=plan.given,
        loss=found.choice.family.loss,
        deviance_of=tested.predictions.loss,
        interval_coverage=tested.interval_coverage,
        log_target=plan.log_target,
        exposure=exposure,
        suggested_loss=_suggested_loss(setup, sample),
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


def _search_notices(setup: Setup, found: Search, final: Final) -> list[str]:
    notices = [notice for entry in found.entries for notice in entry.notices(setup.train.n_rows)]
    if found.scoring.floor and final.predictor.link == IDENTITY:
        notices.append(
            Message(
                "predictions-floored",
                "{name!r} is never negative in training, so no prediction is below 0. "
                "To allow negative ones, use --loss squared.",
                name=setup.target.name,
            )
        )
    if (ceiling := final.predictor.ceiling) is not None:
        notices.append(
            Message(
                "predictions-capped",
                "No prediction is above {most:,.6g}, the largest {name!r} in training. "
                "To allow larger ones, name a loss with --loss.",
                most=math.exp(ceiling),
                name=setup.target.name,
            )
        )
    if found.scoring.smears:
        notices.append(
            Message(
                "log-target-predicts-mean",
                "With --log-target the model predicts the mean of {name!r}, so that totals come out right. "
                "For the median, add --metric mae.",
                name=setup.target.name,
            )
        )
    return list(dict.fromkeys(notices))


def _suggested_loss(setup: Setup, sample: Chunk) -> str | None:
    """Where squared errors were minimised or scored, the loss that the target looks as if it wants."""
    if setup.train.reader.loss.link != IDENTITY or setup.target.log:
        return None
    loss = suited_loss(TargetShape.of(sample.y))
    return loss.name if loss else None
