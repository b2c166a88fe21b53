import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as sk

from foldwise.metrics.definitions import metric_named, sweep
from foldwise.metrics.row_intervals import ranking_scores
from foldwise.metrics.sample import Sample
from foldwise.metrics.scorecard import scorecard


def made(n_classes, n=200, seed=0):
    """Truth, scores with ties, and the keywords that name the classes."""
    random = np.random.default_rng(seed)
    scores = random.normal(size=(n, n_classes if n_classes > 2 else 1)).round(1)
    if n_classes == 0:
        return scores[:, 0] + random.normal(size=n), scores, {}
    if n_classes == 2:
        return (scores[:, 0] + random.logistic(size=n) > 0.5).astype(int), scores, {"classes": "ab"}
    scores += random.normal(size=scores.shape) / 100
    return (scores + random.gumbel(size=scores.shape)).argmax(axis=1), scores, {"classes": "abcd"[:n_classes]}


def values(estimates):
    return {name: estimate.value for name, estimate in estimates.items()}


def widths(card):
    return np.array([estimate.high - estimate.low for estimate in card.metrics.values()])


def by_scikit_learn(y, chance, weight):
    decided, n_classes, w = chance.argmax(axis=1), chance.shape[1], {"sample_weight": weight}
    mean = {"average": "binary" if n_classes == 2 else "macro", "zero_division": np.nan, **w}
    each = range(n_classes == 2, n_classes)
    return {
        "accuracy": sk.accuracy_score(y, decided, **w),
        "balanced-accuracy": sk.balanced_accuracy_score(y, decided, **w),
        "precision": sk.precision_score(y, decided, **mean),
        "recall": sk.recall_score(y, decided, **mean),
        "specificity": np.mean([sk.recall_score(y != k, decided != k, **w) for k in each]),
        "f2": sk.fbeta_score(y, decided, beta=2, **mean),
        "auc": np.mean([sk.roc_auc_score(y == k, chance[:, k], **w) for k in each]),
        "average-precision": np.mean([sk.average_precision_score(y == k, chance[:, k], **w) for k in each]),
        "log-loss": sk.log_loss(y, chance, **w),
        "brier": sk.brier_score_loss(y, chance, **w),
    } | (gini_and_ks(y, chance[:, 1], weight) if chance.shape[1] == 2 else {})


def gini_and_ks(y, chance, weight):
    false_alarms, recall, _ = sk.roc_curve(y, chance, sample_weight=weight)
    return {"gini": 2 * sk.auc(false_alarms, recall) - 1, "ks": np.abs(recall - false_alarms).max()}


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_metrics_and_baselines_match_scikit_learn(n_classes):
    y, scores, named = made(n_classes)
    weight = np.random.default_rng(1).uniform(0.1, 3, len(y))
    card = scorecard(y, scores, weight=weight, betas=[2], **named)
    chance = special.softmax(scores if n_classes > 2 else scores * [0, 1], axis=1)
    assert values(card.metrics) == pytest.approx(by_scikit_learn(y, chance, weight))
    assert card.confusion == pytest.approx(
        sk.confusion_matrix(y, chance.argmax(axis=1), sample_weight=weight)
    )
    constants = [np.bincount(y, weight) / weight.sum(), *np.eye(n_classes)]
    tried = [by_scikit_learn(y, np.tile(constant, (len(y), 1)), weight) for constant in constants]
    for name, estimate in card.baseline.items():
        best = np.nanmin if name in ("log-loss", "brier") else np.nanmax
        assert estimate.value == pytest.approx(best([each[name] for each in tried])), name
    for name in ("f2", "auc", "average-precision", "accuracy", "log-loss", "brier"):
        metric = metric_named(name)
        assert card.metrics[name].value == pytest.approx(
            metric.from_loss(metric.loss(y, scores[:, None], weight))[0]
        )


def test_regression_metrics_match_scikit_learn():
    y, scores, _ = made(0, n=3000)
    card, mse = scorecard(y, scores), sk.mean_squared_error(y, scores)
    mae, r2 = sk.mean_absolute_error(y, scores), sk.r2_score(y, scores)
    assert values(card.metrics) == pytest.approx({"rmse": mse**0.5, "mse": mse, "mae": mae, "r2": r2})
    constant = {"rmse": y.std(), "mse": y.var(), "mae": np.abs(y - y.mean()).mean(), "r2": 0}
    assert values(card.baseline) == pytest.approx(constant)
    assert len(card.scatter.x) == 1000
    assert set(zip(card.scatter.x, card.scatter.y, strict=True)) <= set(zip(scores[:, 0], y, strict=True))


def test_a_plain_rate_gets_wilsons_interval():
    y, scores, named = made(2)
    accuracy = scorecard(y, scores, **named).metrics["accuracy"]
    wilson = stats.binomtest(round(accuracy.value * len(y)), len(y)).proportion_ci(method="wilson")
    assert (accuracy.low, accuracy.high) == pytest.approx(tuple(wilson))


def test_ranking_influence_is_the_derivative_in_a_rows_weight():
    y, scores, _ = made(2, n=40)
    found = ranking_scores(Sample(np.ones(40)), y == 1, scores[:, 0], sweep(y, scores[:, 0]))
    for name, metric in (("auc", sk.roc_auc_score), ("average-precision", sk.average_precision_score)):
        moved = np.array([metric(y, scores[:, 0], sample_weight=1 + step) for step in 1e-6 * np.eye(40)])
        assert found[name].influence == pytest.approx((moved - found[name].estimate.value) / 1e-6, abs=1e-6)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_weights_are_repeated_rows_and_their_scale_does_not_matter(n_classes):
    y, scores, named = made(n_classes)
    weight = np.random.default_rng(2).integers(0, 4, len(y))
    card, larger = (scorecard(y, scores, weight=weight * scale, **named) for scale in (1.0, 1e6))
    repeated = scorecard(y.repeat(weight), scores.repeat(weight, axis=0), **named)
    assert values(card.metrics) == pytest.approx(values(repeated.metrics))
    assert values(card.baseline) == pytest.approx(values(repeated.baseline))
    assert widths(larger) == pytest.approx(widths(card))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_copies_within_a_group_add_no_certainty(n_classes):
    y, scores, named = made(n_classes)
    copied = scorecard(y.repeat(10), scores.repeat(10, axis=0), groups=np.arange(200).repeat(10), **named)
    assert widths(copied) == pytest.approx(widths(scorecard(y, scores, **named)), rel=0.15)
    one_group = scorecard(y, scores, groups=np.zeros(200, int), **named)
    assert {(each.low, each.reason) for each in one_group.metrics.values()} == {
        (None, "no interval: too few groups")
    }


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_folds_widen_the_intervals(n_classes):
    y, scores, named = made(n_classes, n=1000)
    nested = scorecard(y, scores, folds=np.arange(1000) % 10, **named)
    assert (widths(nested) > 1.3 * widths(scorecard(y, scores, **named))).all()


def test_ranking_is_within_folds():
    y, folds = np.array([0, 1, 0, 1, 0, 0]), np.array([0, 0, 1, 1, 2, 2])
    scores = np.array([[1.0], [2], [11], [12], [20], [21]])
    assert scorecard(y, scores, classes="ab", folds=folds).metrics["auc"].value == 1


def test_leave_one_out_auc_is_undefined_rather_than_zero():
    y = np.array([0, 1] * 3)
    card = scorecard(y, special.logit(np.where(y, 0.4, 0.6))[:, None], classes="ab", folds=np.arange(6))
    assert card.metrics["auc"].value is None
    assert "biased" in card.metrics["auc"].reason
    assert card.metrics["log-loss"].low < -np.log(0.4) < card.metrics["log-loss"].high


def test_curves_are_thinned_and_true():
    random = np.random.default_rng(0)
    scores = random.normal(size=(5000, 1))
    chance = special.expit(scores[:, 0])
    y = (random.random(5000) < chance).astype(int)
    card = scorecard(y, scores, classes="ab", betas=[2])
    roc, cuts = card.roc["b"], card.thresholds
    assert len(roc.x) <= 201
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(card.metrics["auc"].value, abs=1e-3)
    for at in (0, 50, -1):
        flagged = chance >= cuts.threshold[at] - 1e-12
        assert cuts.share_flagged[at] == pytest.approx(flagged.mean())
        assert cuts.precision[at] == pytest.approx(y[flagged].mean())
        assert cuts.f_beta["f2"][at] == pytest.approx(sk.fbeta_score(y, flagged, beta=2))
    assert sum(each.rows for each in card.calibration) == 5000
    assert sum(each.observed.low < each.predicted < each.observed.high for each in card.calibration) >= 8


@pytest.mark.filterwarnings("error")
def test_tiny_and_degenerate_samples_give_finite_numbers_or_reasons():
    random = np.random.default_rng(0)
    for seed in range(400):
        n = random.integers(1, 8)
        y, scores, named = made(random.choice([0, 2, 3]), n, seed)
        scores = y[:, None] * 1.0 if not named and seed % 3 == 0 else scores * random.choice([0, 1, 1e4])
        options = {
            "weight": random.lognormal(0, 3, n),
            "groups": random.integers(3, size=n),
            "folds": random.integers(3, size=n),
        }
        card = scorecard(
            y, scores, **named, **{key: value for key, value in options.items() if random.random() < 0.4}
        )
        json.dumps(asdict(card), allow_nan=False)
        for name, each in card.metrics.items():
            assert each.reason if each.low is None else each.low <= each.value <= each.high, (seed, name)
