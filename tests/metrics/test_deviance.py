import numpy as np
import pytest
from sklearn import metrics as sk

import foldwise as fw
from benchmarks.statistics import draws
from foldwise.metrics.definitions import METRICS, metric_named
from foldwise.metrics.scorecard import scorecard
from foldwise.objectives.losses import NUMBER_LOSSES, loss_named

pytestmark = pytest.mark.filterwarnings("error")

COUNT, EXPOSURE = np.array([1, 0, 3, 1, 2, 3]), np.array([1, 2, 5, 0.5, 1, 2.5])
FITTED = EXPOSURE * np.repeat([0.5, 1.5], 3)


@pytest.mark.parametrize("name", [*METRICS, "f1"])
def test_every_metric_has_a_label_an_interval_and_a_baseline(name):
    metric = metric_named(name, loss_named("poisson"))
    rows = (draws.two_classes if metric.for_classes else draws.counts)(np.random.default_rng(0), 200)
    card = scorecard(rows.y, rows.scores, classes=rows.classes, loss=rows.loss)
    estimate = card.metrics[name]
    assert estimate.low < estimate.value < estimate.high
    assert (estimate.value > card.baseline[name].value) == metric.higher_is_better
    assert metric.label.code.startswith("metric-")
    of_baseline = card.baseline.get("deviance" if metric.needs_loss else "mse", estimate).value
    assert metric.from_loss(metric.loss(rows.y, rows.scores[:, None]), of_baseline) == pytest.approx(
        estimate.value
    )


@pytest.mark.parametrize("name", NUMBER_LOSSES)
def test_deviance_and_d2_match_scikit_learn(name):
    y, predicted, weight = np.random.default_rng(0).lognormal(size=(3, 50))
    scores = fw.score(y, predicted=predicted, weight=weight, loss=name)
    same = {"power": getattr(loss_named(name), "variance_power", 0), "sample_weight": weight}
    assert scores["deviance"].value == pytest.approx(sk.mean_tweedie_deviance(y, predicted, **same))
    assert scores["d2"].value == pytest.approx(sk.d2_tweedie_score(y, predicted, **same))


@pytest.mark.parametrize(("loss", "mean"), [("poisson", 1.325364), ("tweedie", 2.162772)])
def test_deviance_at_zero(loss, mean):
    assert fw.score([0, 0, 1, 4], predicted=[0.5, 2, 1, 3], loss=loss)["deviance"].value == pytest.approx(
        mean
    )


def test_the_baseline_keeps_the_exposure():
    scores = fw.score(COUNT, predicted=FITTED, exposure=EXPOSURE)
    baseline = {name: each.value for name, each in scores.card.baseline.items()}
    assert 6 * baseline["deviance"] == pytest.approx(5.834290)
    assert (6 * scores["deviance"].value, scores["d2"].value) == pytest.approx((2.867455, 0.508517))
    errors = COUNT - np.sum(COUNT) / np.sum(EXPOSURE) * np.array(EXPOSURE)
    flat_rate = np.square(errors).mean(), np.abs(errors).mean()
    assert (baseline["mse"], baseline["mae"]) == pytest.approx(flat_rate)


def test_a_row_with_no_exposure_adds_no_deviance():
    scores = fw.score([*COUNT, 0], predicted=[*FITTED, 0], exposure=[*EXPOSURE, 0])
    assert (7 * scores["deviance"].value, scores["d2"].value) == pytest.approx((2.867455, 0.508517))


def test_counts_of_zero_and_one_are_numbers_under_a_loss():
    assert fw.score([0, 1, 1, 0], score=[0.2, 0.7, 0.9, 0.1], loss="poisson").task == "regression"
    nothing = fw.score([0, 0, 0], predicted=[0.1, 0.2, 0], loss="poisson")
    assert nothing["d2"].reason == "the target does not vary"


def test_a_prediction_that_the_loss_does_not_allow_leaves_it_undefined():
    card = scorecard(np.array([0.0, 1, 2]), np.array([[-1.0], [1], [2]]), loss=loss_named("poisson"))
    assert card.metrics["deviance"].reason.code == "reason-impossible-prediction"
    assert card.dispersion is card.calibration_line is None


def test_overdispersion():
    y = np.array([0, 0, 1, 1, 2, 3, 5, 8, 12, 28])
    # The mean is given here, so it costs no degree of freedom.
    assert fw.score(y, predicted=[6] * 10, loss="poisson").card.dispersion.value == pytest.approx(
        12.444444 * 0.9
    )
    for extra, loss, expected in ((0, "poisson", False), (1, "poisson", True), (1, "tweedie", False)):
        rows = draws.counts(np.random.default_rng(0), 500, extra=extra)
        assert fw.score(rows.y, predicted=rows.numbers, loss=loss).card.overdispersed is expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"truth": [None, 1, -2], "loss": "poisson"}, "truth is -2 in row 3"),
        ({"truth": [0, -1, 2], "loss": "tweedie"}, "truth is -1 in row 2"),
        ({"predicted": [1, 0, 2], "loss": "poisson"}, "predicted is 0 in row 2"),
        ({"predicted": [-1, 1, 2], "loss": "poisson"}, "predicted is -1 in row 1"),
        ({"exposure": [1, 1, -1]}, "exposure is -1 in row 3"),
        ({"exposure": [1, None, 1]}, "exposure is missing in row 2"),
        ({"exposure": [0, 0, 1]}, "exposure is 0 in row 2"),
        ({"exposure": [1, 1, 1], "loss": "squared"}, "takes no exposure"),
        ({"loss": "poison"}, "Did you mean 'poisson'"),
        ({"loss": "poisson", "power": 1.5}, "Only the tweedie"),
        ({"loss": "tweedie", "power": 3}, "cannot be 3"),
        ({"loss": "poisson", "positive": 1}, "for numbers"),
    ],
)
def test_bad_values_are_refused_by_row(options, words):
    with pytest.raises(fw.FoldwiseError, match=words):
        fw.score(**{"truth": [0, 1, 2], "predicted": [1, 1, 2]} | options)
