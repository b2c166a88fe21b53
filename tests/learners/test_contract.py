"""What every learner promises, whatever kind of model it fits."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from learner_cases import prepared
from made_tables import QUICK, claims_table, event_table, mixed_table
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw
from foldwise.learners.constant import ConstantLearner
from foldwise.learners.cox import for_outcome
from foldwise.learners.cross_validation import cross_validate
from foldwise.learners.scores import EVERY, Scored
from foldwise.study.search.catalogue import FOR_CLASSES, FOR_NUMBERS
from foldwise.study.search.procedure import refitted

TABLES = {
    "number": (mixed_table(150), {}, FOR_NUMBERS),
    "logarithm": (mixed_table(150).with_columns((pl.col("y") / 4).exp()), {"log_target": True}, FOR_NUMBERS),
    "classes": (mixed_table(150, n_classes=3), {}, FOR_CLASSES),
    "count": (
        claims_table(150),
        {"target": "claims", "exposure": "years"},
        FOR_NUMBERS.keys() - {"bridge", "svm-rbf"},
    ),
    "event": (event_table(150), {"event": "dead"}, FOR_NUMBERS.keys() - {"bridge", "svm-rbf"}),
}
CASES = [(kind, name) for kind, (_, _, names) in TABLES.items() for name in ("baseline", *sorted(names))]


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def trials(request):
    """Those of the learner's last path."""
    (table, options, _), name = TABLES[request.param[0]], request.param[1]
    models = () if name == "baseline" else name
    data, procedure = prepared(table, models=models, folds=3, **options)
    learner = procedure.learners[-1] if models else for_outcome(ConstantLearner(), data.outcome)
    paths = learner.fit(data, procedure.splits(data))
    assert {path.name for path in paths} == set(learner.names) == {name}
    return cross_validate(paths[-1:], data.outcome.loss_metric, with_training=True)


@pytest.fixture(scope="module")
def best(trials):
    return min(trials, key=lambda trial: trial.mean)


def test_every_candidate_is_described(trials):
    path, count = trials[0].path, len(trials)
    assert all(trial.losses.shape == (3,) and np.isfinite(trial.training) for trial in trials)
    assert path.complexity.shape == path.converged.shape == (count,)
    if setting := path.setting:
        assert sorted(setting.order) == list(range(count)) and len(setting.values) == count
        assert path.complexity[setting.order[0]] <= path.complexity[setting.order[-1]]
    assert len({repr(path.params(at)) for at in range(count)}) == count


def test_losses_are_those_of_the_held_out_scores(best):
    held, outcome, metric = best.held_out(), best.path.outcome, best.path.data.outcome.loss_metric
    assert sorted(Scored.joined(held).rows) == list(range(150))
    # An event's baseline hazard is part of each split's model.
    outcomes = [best.path.predictor(best.at, [at]).outcome if outcome.grid else outcome for at in range(3)]
    losses = [
        own.row_losses(metric, each.y, each.scores).mean() for own, each in zip(outcomes, held, strict=True)
    ]
    np.testing.assert_allclose(losses, best.losses, rtol=1e-6)


def test_what_is_cross_validated_is_what_ships(best):
    data, splits = best.path.data, best.path.splits
    kept = best if best.path.keeps_models else refitted(best, data, splits)
    for split, held in enumerate(best.raw_held_out()):
        scores = kept.path.predictor(kept.at, [split]).scores(data.whole.values.take(held.rows))
        expected = held.scores[:, 0].clip(best.path.outcome.limits[0])
        np.testing.assert_allclose(held.response.with_offset(scores), expected, rtol=1e-6, atol=1e-8)


def test_a_scorer_can_be_sent_to_a_worker(best):
    scorer, rows = best.path.scorer(0, EVERY), (best.path.data.whole, best.path.splits.valid_rows(0))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(scorer))(*rows), scorer(*rows))


def test_a_candidate_refitted_alone_scores_as_it_did(best):
    data = best.path.data
    (again,) = cross_validate([refitted(best, data, best.path.splits).path], data.outcome.loss_metric)
    np.testing.assert_allclose(again.losses, best.losses, rtol=1e-3)
    assert again.path.params(0) == best.path.params(best.at)


def test_the_folds_fit_alike_without_the_fit_to_all_the_rows(best):
    data, splits = best.path.data, best.path.splits
    both = (refitted(best, data, each).raw_held_out() for each in (splits, splits.without_full()))
    np.testing.assert_array_equal(*(Scored.joined(held).scores for held in both))


def test_a_folds_targets_never_reach_its_model(best):
    data, splits = best.path.data, best.path.splits
    rows, held = data.whole, splits.valid_rows(0)
    y = rows.y.copy()
    y[held] = y[held][::-1]
    changed = replace(
        data.take(np.ones(150, bool)), whole=replace(rows, response=replace(rows.response, y=y))
    )
    before, after = (refitted(best, each, splits).raw_held_out()[0].scores for each in (data, changed))
    # A solver may start from the fit to all the rows, which shows only within its tolerance.
    np.testing.assert_allclose(after, before, atol=2e-3)


def test_a_candidate_does_not_displace_the_model_that_it_is_named_after():
    tree = fw.Candidate(DecisionTreeRegressor(max_depth=2), name="elasticnet")
    study = fw.fit(mixed_table(600), "y", models=[tree, "elasticnet"], degree=1, **QUICK)
    terms = dict(study.candidates.select("model", "terms").iter_rows())
    assert terms["elasticnet-2"] is None and terms["elasticnet"] > 0


@pytest.mark.parametrize(
    ("truth", "options", "finishers"),
    [
        ("product", {}, {"poisson"}),
        ("sum", {}, {"squared"}),
        ("noise", {}, {"squared", "poisson"}),
        ("sum", {"loss": "poisson"}, {"poisson"}),
    ],
)
def test_a_loss_leaves_the_race_only_when_behind_and_the_others_fit_as_they_would_alone(
    truth, options, finishers
):
    random = np.random.default_rng(0)
    x = random.uniform(size=(300, 3))
    mean = {"product": np.exp(2 * x.sum(axis=1)), "sum": 1 + 30 * x.sum(axis=1), "noise": 5.0}[truth]
    table = pl.DataFrame(x).with_columns(y=mean + random.uniform(size=300))
    data, procedure = prepared(table, models="additive", pairs=0, folds=4, **options)
    splits = procedure.splits(data)
    paths = procedure.learners[0].fit(data, splits)
    assert {path.outcome.loss.name for path in paths} == finishers
    (alone,) = paths[0].learner(np.arange(len(paths[0]))).fit(data, splits)
    np.testing.assert_array_equal(*(Scored.joined(path.held_out()).scores for path in (paths[0], alone)))
