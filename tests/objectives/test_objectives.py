"""What every loss, penalty, strength and response promises."""

import pickle

import numpy as np
import pytest
import scipy.optimize

from foldwise import FoldwiseError
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import NUMBER_LOSSES, ClassLoss, Hinge, LogLoss, TargetShape, loss_named
from foldwise.objectives.penalty import ALPHA, ALPHA_OF_SUM, C, Penalty
from foldwise.objectives.response import Response

FOR_NUMBERS = [*(kind() for kind in NUMBER_LOSSES.values()), loss_named("tweedie", power=1.1)]
LOSSES = [*FOR_NUMBERS, LogLoss(2), LogLoss(4), Hinge(2), Hinge(3)]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=repr)
every_number_loss = pytest.mark.parametrize("loss", FOR_NUMBERS, ids=repr)


def case_for(loss, n_rows=40):
    """A response that the loss allows, and scores of two models."""
    random = np.random.default_rng(0)
    scores, weight = random.normal(size=(n_rows, 2, loss.outputs)), random.uniform(0, 3, n_rows)
    if isinstance(loss, ClassLoss):
        return Response(np.maximum(np.arange(n_rows) % (loss.n_classes + 1) - 1, 0), weight), scores
    y = np.round(random.normal(2, 3, n_rows))
    return Response(np.where(loss.invalid(y), 0.5, y), weight, random.normal(size=n_rows)), scores


@every_loss
def test_derivatives_match_finite_differences(loss):
    response, scores = case_for(loss)
    y, size = response.y, 1e-6
    assert loss.value(y, scores).shape == scores.shape[:-1]
    for output, step in enumerate(size * np.eye(loss.outputs)):
        gradient = (loss.value(y, scores + step) - loss.value(y, scores - step)) / (2 * size)
        curvature = (loss.gradient(y, scores + step) - loss.gradient(y, scores - step)) / (2 * size)
        assert loss.gradient(y, scores)[..., output] == pytest.approx(gradient, abs=1e-6)
        assert loss.curvature(y, scores)[..., output] == pytest.approx(curvature[..., output], abs=1e-6)


@every_loss
@pytest.mark.parametrize("size", [1, 50, 1e4])
def test_values_and_curvatures_are_never_negative(loss, size):
    response, scores = case_for(loss)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        values = loss.value(response.y, size * scores)
    assert (values >= 0).all() and (size > 50 or np.isfinite(values).all())
    assert np.isfinite(loss.gradient(response.y, size * scores)).all()
    assert (loss.curvature(response.y, size * scores) >= 0).all()


@every_loss
def test_no_constant_beats_the_best(loss):
    response, _ = case_for(loss)

    def total(constant):
        scores = response.with_offset(np.tile(constant, (len(response), 1)))
        return response.weights @ loss.value(response.y, scores)

    sums = loss.constant_sums(response)
    best = loss.best_constant(sums.sum(axis=0))
    found = scipy.optimize.minimize(total, np.full(loss.outputs, 0.3), method="Nelder-Mead")
    assert best.shape == (loss.outputs,) and total(best) <= found.fun + 1e-9
    assert loss.constant_sums(response.take(slice(5, 9))) == pytest.approx(sums[5:9])


@every_loss
def test_a_loss_is_a_value(loss):
    assert {loss: 1}[pickle.loads(pickle.dumps(loss))] == 1


@every_number_loss
def test_the_deviance_is_zero_at_the_truth_and_curves_by_the_variance(loss):
    mean, step = np.array([0.5, 2.0, 7.0]), 1e-3
    assert loss.deviance(mean, mean) == pytest.approx(0, abs=1e-12)
    near = (loss.deviance(mean + step, mean) + loss.deviance(mean - step, mean)) / 2
    assert near == pytest.approx(step**2 / loss.variance(mean), rel=1e-4)
    assert loss.link.mean(loss.link.score(mean)) == pytest.approx(mean)


@every_number_loss
def test_valid_targets_have_a_deviance(loss):
    y = np.array([-1.0, 0.0, 0.5, 3.0])
    invalid = loss.invalid(y)
    assert invalid[0] == (loss.link == LOG) and not invalid[2:].any()
    assert np.isfinite(loss.deviance(y[~invalid], np.ones(1))).all()
    assert loss.name in loss.requirement() and loss_named(f" {loss.name.upper()}").name == loss.name


@every_number_loss
def test_a_loss_suits_only_targets_that_it_allows(loss):
    tail = np.random.default_rng(0).lognormal(size=200)
    for y in (tail, np.floor(tail), np.maximum(tail - 1, 0), tail - 1):
        assert not (loss.suits(TargetShape.of(y)) and loss.invalid(y).any())
    assert not loss.suits(TargetShape.of(np.arange(100.0)))


def test_deviances_where_y_is_zero():
    y, predicted = np.array([0.0, 0, 1, 4]), np.array([0.5, 2, 1, 3])
    assert loss_named("poisson").deviance(y, predicted) == pytest.approx([1, 4, 0, 0.301457], abs=1e-6)
    assert loss_named("tweedie").deviance(y, predicted).mean() == pytest.approx(2.162772, abs=1e-6)


def test_an_unknown_loss_or_power_is_refused():
    with pytest.raises(FoldwiseError, match="Did you mean 'poisson'"):
        loss_named("poison")
    with pytest.raises(FoldwiseError, match="above 1 and below 2"):
        loss_named("tweedie", power=2)


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        (Penalty(), 6.5),
        (Penalty(1.0), 5),
        (Penalty(q=3), 17.5),
        (Penalty(0.5, weights=np.array([0, 4.0])), 4 * (1.5 + 2.25)),
    ],
)
def test_the_value_of_a_penalty(penalty, expected):
    assert penalty.value(np.array([[2.0, -3.0], [0, 0]])) == pytest.approx([expected, 0])


@pytest.mark.parametrize(("strength", "multiple"), [(ALPHA, 4), (ALPHA_OF_SUM, 0.4), (C, 0.025)])
def test_a_strength_converts_to_the_multiple_of_the_penalty(strength, multiple):
    assert strength.multiple(4.0, 10) == pytest.approx(multiple)
    assert strength.of_multiple(multiple, 10) == pytest.approx(4)
    assert strength.multiple(strength.for_rows(4.0, 3), 30) == pytest.approx(multiple)
    assert strength.multiple(strength.stronger(4.0, 2), 10) == pytest.approx(2 * multiple)
    ordered = strength.multiple(strength.strongest_first(np.array([1, strength.unpenalised, 3, 1])), 10)
    assert ordered[0] > ordered[1] > ordered[2] == 0


@pytest.mark.parametrize("weight", [None, np.arange(4.0)])
@pytest.mark.parametrize("offset", [None, -np.arange(4.0)])
def test_a_response_keeps_its_rows_together(weight, offset):
    response = Response(np.arange(4.0) + 10, weight, offset)
    turned = Response.joined([response.take(slice(2, 4)), response.take(np.array([1, 0]))])
    assert turned.y.tolist() == [12, 13, 11, 10]
    assert turned.weights.tolist() == ([1] * 4 if weight is None else [2, 3, 1, 0])
    scores = turned.with_offset(np.zeros((4, 3, 1)))
    assert scores[:, 2, 0].tolist() == ([0] * 4 if offset is None else [-2, -3, -1, 0])
