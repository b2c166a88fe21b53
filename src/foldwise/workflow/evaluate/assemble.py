"""Put what each step found into the `Results`."""

from foldwise.assess.results import Diagnosis, Requirement, Results, RowCounts
from foldwise.core.errors import plural
from foldwise.metrics.scorecard import Scorecard
from foldwise.model.members import Linear
from foldwise.workflow.evaluate.coefficients import coefficient_paths, coefficient_table, coefficient_unit
from foldwise.workflow.evaluate.describe import Description
from foldwise.workflow.evaluate.final import Final
from foldwise.workflow.prepare.dataset import Chunk
from foldwise.workflow.prepare.setup import Setup
from foldwise.workflow.prepare.validation import describe_splits
from foldwise.workflow.search.families import ForeignFamily
from foldwise.workflow.search.procedure import Search


def assemble(
    setup: Setup,
    description: Description,
    final: Final,
    card: Scorecard,
    outer_folds: int,
    diagnosis: Diagnosis,
    sample: Chunk,
) -> Results:
    """All but the findings, which are drawn from the rest."""
    found, plan = description.found, setup.procedure.plan
    coefficients, intercepts = (
        coefficient_table(
            final.member, final.inputs, setup.target, final.rows, _survival_of_choice(found, diagnosis)
        )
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
        test_description=_describe_test(setup, outer_folds),
        requirement=_requirement(plan.require, card, metric.name, metric.higher_is_better),
        penalty_curve=description.penalty_curve(),
        degree_curve=description.degree_curve(),
        coefficients=coefficients,
        intercepts=intercepts,
        coefficient_unit=coefficient_unit(setup.target),
        paths=coefficient_paths(found.choice, sample),
        diagnosis=diagnosis,
        findings=(),
        notices=(*setup.notices, *_search_notices(setup, found)),
        ensemble=plan.ensemble,
        refit_all=plan.refit_all,
        seed=plan.seed,
    )


def _survival_of_choice(found: Search, diagnosis: Diagnosis) -> dict[str, float]:
    family = found.choice.entry.family
    if isinstance(family, ForeignFamily) or not family.is_sparse or diagnosis.survival is None:
        return {}
    return dict(diagnosis.survival)


def _describe_test(setup: Setup, outer_folds: int) -> str:
    if setup.test is None:
        return f"nested cross-validation over {outer_folds} outer folds"
    n_rows = setup.test.n_rows
    if setup.test_method == "test-file":
        return f"{plural(n_rows, 'row')} of the test file"
    rows = f"the latest {plural(n_rows, 'row')}" if setup.roles.time else plural(n_rows, "sealed row")
    return f"{rows}, of {setup.roles.group.name} values not trained on" if setup.roles.group else rows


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


def _search_notices(setup: Setup, found: Search) -> list[str]:
    notices = []
    for entry in found.entries:
        family, failures = entry.family, entry.trials.failures
        if not isinstance(family, ForeignFamily):
            continue
        if failures:
            notices.append(
                f"{family.name} failed at {len(failures)} of {plural(len(family.settings), 'setting')}: "
                f"{next(iter(failures.values()))}"
            )
        if family.order is None:
            notices.append(
                f"{family.name} states no order of complexity, so it wins only where its mean is the best."
            )
        if entry.bench.data.n_rows < setup.train.n_rows:
            notices.append(
                f"{family.name} cannot stream, so it was fitted to a sample of "
                f"{entry.bench.data.n_rows:,} rows."
            )
    return notices
