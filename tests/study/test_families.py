"""What every family promises, whatever kind of model it is."""

from dataclasses import replace

import numpy as np
import pytest
from made_tables import QUICK, claims_table, mixed_table
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw
from foldwise.core.runner import Progress, Runner
from foldwise.learners.linear.held_out import Scored
from foldwise.study.plan import Plan
from foldwise.study.search.bench import Bench
from foldwise.study.search.families.catalogue import FOR_CLASSES, FOR_NUMBERS, baseline
from foldwise.study.search.predictors import Tuning, refit
from foldwise.study.search.procedure import Pick
from foldwise.study.setup import set_up

TABLES = {
    "number": (mixed_table(150), {"target": "y"}, FOR_NUMBERS),
    "classes": (mixed_table(150, n_classes=3), {"target": "y"}, FOR_CLASSES),
    "count": (
        claims_table(150),
        {"target": "claims", "exposure": "years"},
        FOR_NUMBERS.keys() - {"bridge", "svm-rbf"},
    ),
}
CASES = [(kind, name) for kind, (_, _, names) in TABLES.items() for name in ("baseline", *sorted(names))]
AS_FITTED = Tuning(1.0, np.zeros(1))


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def entry(request):
    (table, options, _), name = TABLES[request.param[0]], request.param[1]
    models = () if name == "baseline" else name
    plan = Plan.of({**options, "models": models, "folds": 3, "test_size": 0})
    setup = set_up(table, plan, Runner(1, 2**30, Progress()))
    bench = Bench(setup.train, setup.procedure.splits(setup.train))
    family = setup.procedure.families[-1].variants(bench)[-1] if models else baseline(bench.loss)
    return family.keeping_members().run(bench, setup.procedure.scoring, with_training=True)


def best(entry):
    return Pick(entry, int(np.nanargmin(entry.trials.mean)))


def test_every_candidate_is_described(entry):
    count = len(entry.trials.losses)
    assert entry.trials.losses.shape == (count, 3)
    assert entry.complexity.shape == entry.trials.training.shape == (count,)
    if setting := entry.setting:
        assert sorted(setting.order) == list(range(count)) and len(setting.values) == count
        assert entry.complexity[setting.order[0]] <= entry.complexity[setting.order[-1]]
    assert len({repr(entry.params(at)) for at in range(count)}) == count


def test_losses_are_those_of_the_held_out_scores(entry):
    pick = best(entry)
    held = entry.held_out(np.array([pick.candidate]))
    assert sorted(Scored.joined(held).rows) == list(range(150))
    np.testing.assert_allclose(entry.scoring.losses(held)[0], pick.losses, rtol=1e-6)


def test_a_folds_member_gives_the_scores_that_were_judged(entry):
    pick, rows = best(entry), entry.bench.data.whole
    for split, held in enumerate(entry.raw_held_out(np.array([pick.candidate]))):
        scores = AS_FITTED.member(pick, split).scores(rows.values.take(held.rows))
        np.testing.assert_allclose(held.response.with_offset(scores), held.scores[:, 0], rtol=1e-6, atol=1e-8)


def test_a_candidate_refitted_alone_scores_as_it_did(entry):
    pick = best(entry)
    again = refit(pick, entry.bench, entry.scoring)
    np.testing.assert_allclose(again.losses, pick.losses, rtol=1e-3)
    assert again.entry.params(0) == entry.params(pick.candidate)


def test_a_folds_targets_never_reach_its_model(entry):
    pick, bench = best(entry), entry.bench
    rows, held = bench.data.whole, bench.splits.valid_rows(0)
    y = rows.y.copy()
    y[held] = y[held][::-1]
    changed = replace(bench.data, whole=replace(rows, response=replace(rows.response, y=y)))
    before, after = (
        refit(pick, Bench(data, bench.splits), entry.scoring).entry.raw_held_out(np.zeros(1, int))[0].scores
        for data in (bench.data, changed)
    )
    # A solver may start from the fit to all the rows, which shows only within its tolerance.
    np.testing.assert_allclose(after, before, atol=2e-3)


def test_a_candidate_does_not_displace_the_model_that_it_is_named_after():
    tree = fw.Candidate(DecisionTreeRegressor(max_depth=2), name="elasticnet")
    study = fw.fit(mixed_table(600), "y", models=[tree, "elasticnet"], degree=1, **QUICK)
    terms = dict(study.candidates.select("model", "terms").iter_rows())
    assert terms["elasticnet-2"] is None and terms["elasticnet"] > 0
