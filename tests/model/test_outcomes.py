"""What every outcome promises, whatever kind of target it stands for."""

import pickle

import numpy as np
import polars as pl
import pytest

from foldwise.core.columns import Column
from foldwise.model.event import Event
from foldwise.model.outcomes import Classes, Number, Outcome
from foldwise.objectives.losses import LogLoss, Poisson, Squared
from foldwise.objectives.survival import Grid, RiskSets

AMOUNT, LABEL, YEARS = Column("y", "number"), Column("y", "category"), Column("years", "number")
AMOUNTS = pl.DataFrame({"y": [1.0, 2, 4, 9, 3, 5], "years": [1.0, 2, 1, 3, 0.5, 2]})
LABELS = pl.DataFrame({"y": ["b", "a", "c", "a", "b", "a"]})
ENDED = Classes(Column("dead", "number"), LogLoss(2), (0, 1))
DEATHS = AMOUNTS.with_columns(dead=pl.Series([1.0, 0, 1, 0, 1, 1]))
EXAMPLES = {
    "event": (Event(AMOUNT, Poisson(), flag=ENDED, grid=Grid((0, 1, 3, 4, 5, 9), (1, 3, 4, 5), 4)), DEATHS),
    "plain": (Number(AMOUNT, Squared()), AMOUNTS),
    "floored": (Number(AMOUNT, Squared(), floor=True), AMOUNTS),
    "logarithm": (Number(AMOUNT, Squared(), log=True, capped=True), AMOUNTS),
    "rate": (Number(AMOUNT, Poisson(), YEARS), AMOUNTS),
    "two": (Classes(LABEL, LogLoss(2), ("b", "a")), LABELS.filter(pl.col("y") != "c")),
    "three": (Classes(LABEL, LogLoss(3), ("a", "b", "c")), LABELS),
}


@pytest.fixture(params=EXAMPLES)
def example(request):
    """An outcome, its rows, their response, and each row's scores under the best constant."""
    outcome, frame = EXAMPLES[request.param]
    response = outcome.response(frame, None)
    if outcome.grid:  # The constant is 0, and all that is learned is the baseline hazard.
        scores = np.zeros((frame.height, 1))
        return (
            outcome.with_baselines(outcome.grid.baselines(RiskSets(response.y), scores)),
            frame,
            response,
            scores,
        )
    constant = outcome.loss.best_constant(outcome.loss.constant_sums(response).sum(axis=0))
    return outcome, frame, response, np.tile(constant, (frame.height, 1))


def test_every_kind_has_examples():
    assert {type(outcome) for outcome, _ in EXAMPLES.values()} == set(Outcome.__subclasses__())


def test_the_truth_is_the_encoded_target(example):
    outcome, frame, response, _ = example
    encoded = outcome.observed(frame)
    np.testing.assert_allclose(outcome.truth(response.y), encoded)
    assert outcome.is_known(encoded).all()
    assert not outcome.is_known(outcome.observed(frame.clear(1))).any()


def test_the_best_constant_is_best_on_the_fit_metric(example):
    outcome, _, response, scores = example

    def loss(shift):
        moved = response.with_offset(scores + shift * np.eye(scores.shape[1])[0])
        return outcome.row_losses(outcome.fit_metric, response.y, moved).sum()

    # Breslow's baseline is the best for exact times, and only near the best for whole stretches of them.
    step = 0.5 if outcome.grid else 0.05
    assert loss(0.0) < min(loss(-step), loss(step))


def test_its_metrics_suit_it(example):
    outcome = example[0]
    metrics = outcome.metric(outcome.default_metric), outcome.loss_metric, outcome.squared_metric
    assert {metric.for_classes for metric in metrics} == {bool(outcome.classes)}


def test_users_are_given_what_metrics_measure(example):
    outcome, frame, response, scores = example
    scores = (scores + np.linspace(-9, 2, scores.size).reshape(scores.shape)).clip(*outcome.limits)
    exposure = frame["years"].to_numpy() if outcome.exposure else None
    given, measured = outcome.predictions(scores, exposure), outcome.measured(response.with_offset(scores))
    if outcome.classes:
        assert given.tolist() == [
            sorted(outcome.classes)[at] for at in outcome.sorted_probabilities(measured).argmax(1)
        ]
    else:
        np.testing.assert_allclose(given, measured[:, 0])


def test_an_ensemble_of_equals_is_one_of_them(example):
    outcome, _, _, scores = example
    np.testing.assert_allclose(outcome.means(outcome.averaged([scores, scores])), outcome.means(scores))


def test_a_ceiling_admits_every_training_target(example):
    outcome, _, response, _ = example
    (ceiling,) = outcome.ceilings(response.y.max(keepdims=True))
    assert outcome.capped_at(ceiling).limits[1] == ceiling
    assert outcome.uncapped().ceilings(response.y.max(keepdims=True)) == np.inf
    if ceiling < np.inf:
        assert outcome.measured(np.array([ceiling])) == pytest.approx(outcome.truth(response.y).max())


def test_it_can_be_sent_to_a_worker(example):
    assert pickle.loads(pickle.dumps(example[0])) == example[0]
