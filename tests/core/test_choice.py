import numpy as np
import pytest
from path_cases import path_named
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score

from foldwise import FoldwiseError
from foldwise.learners.calibration import calibration
from foldwise.learners.linear.prior import prior_of
from foldwise.learners.razor import choose
from foldwise.learners.scores import Scored
from foldwise.metrics.decisions import best_f_cut, demanded_cut
from foldwise.metrics.definitions import sweep
from foldwise.objectives.response import Response

# The folds differ widely. The second candidate is steadily a little worse, and the third unsteadily.
FOLDS = np.array([1.0, 5.0, 9.0, 5.0])
LOSSES = np.array([FOLDS, FOLDS + 0.5, FOLDS + np.array([0.6, -0.4, 0.6, -0.4])])


@pytest.mark.parametrize(("rule", "expected"), [("min", 0), ("paired", 2), ("1se", 1)])
def test_the_razor(rule, expected):
    assert choose(LOSSES, np.ones(4), np.array([9.0, 1.0, 5.0]), rule) == expected


@pytest.mark.parametrize(("given_up", "expected"), [(0.019, 1), (0.021, 0)])
def test_however_noisy_the_folds_the_paired_rule_gives_up_little(given_up, expected):
    simpler = FOLDS + 5 * given_up + np.array([0.9, -0.9, 0.9, -0.9])
    assert choose(np.array([FOLDS, simpler]), np.ones(4), np.array([9.0, 1.0]), "paired") == expected


def test_a_disastrous_fold_does_not_excuse_itself():
    erratic = FOLDS + np.array([-0.1, 100.0, -0.1, 0.0])
    assert choose(np.array([FOLDS, erratic]), np.ones(4), np.array([9.0, 1.0]), "paired") == 0


def test_a_disastrous_fold_of_the_best_excuses_no_other():
    best = np.array([2.4, 3.3, 20.7, 3.3, 2.6, 2.7, 2.3, 5.3, 2.5, 3.4])
    worse = best + np.array([3.8, 1.6, -9.0, 2.1, 1.0, 1.6, 1.8, 1.8, 0.9, 3.2])
    assert (worse - best).mean() < (worse - best).std(ddof=1) / np.sqrt(10)
    assert choose(np.array([best, worse]), np.ones(10), np.array([9.0, 1.0]), "paired") == 0


@pytest.mark.parametrize("folds", [5, 10, 40])
def test_under_normal_noise_the_paired_rule_is_one_standard_error(folds):
    rng, agreed = np.random.default_rng(folds), []
    for _ in range(500):
        best, difference = rng.normal(1000, 100, folds), rng.normal(size=folds)
        is_near = difference.mean() <= difference.std(ddof=1) / np.sqrt(folds)
        chosen = choose(np.array([best, best + difference]), np.ones(folds), np.array([9.0, 1.0]), "paired")
        agreed.append(chosen == is_near)
    assert np.mean(agreed) > 0.98


def test_an_undefined_score_never_wins():
    assert choose(np.array([[0.0, np.nan], [3.0, 3.0]]), np.ones(2), np.array([1.0, 2.0]), "min") == 1
    with pytest.raises(FoldwiseError, match="defined score"):
        choose(np.array([[0.0, np.nan]]), np.ones(2), np.ones(1), "min")


@pytest.mark.parametrize("seed", range(5))
def test_cuts_equal_a_search_over_every_distinct_score(seed):
    rng = np.random.default_rng(seed)
    y = rng.random(60) < 0.4
    score = np.round(y + rng.normal(0, 0.6, 60), 1)
    flags, swept = [score >= each for each in np.unique(score)], sweep(y, score)
    best = max(fbeta_score(y, each, beta=2) for each in flags)
    assert fbeta_score(y, score > best_f_cut(swept, 2), beta=2) == pytest.approx(best)
    cut, met = demanded_cut(swept, 0.8, None)
    assert met and y[score > cut].sum() == max(y[each].sum() for each in flags if y[each].mean() >= 0.8)
    cut, met = demanded_cut(swept, None, 0.9)
    assert met and y[score > cut].mean() == max(y[each].mean() for each in flags if each[y].mean() >= 0.9)


def test_calibration_equals_a_logistic_fit_to_softened_labels():
    rng = np.random.default_rng(0)
    y = (rng.random(200) < 0.3).astype(int)
    margin = 0.01 * (y + rng.normal(0, 1, 200))
    slope, shift = calibration(Scored(np.arange(200), Response(y), margin[:, None, None]))
    soft = np.where(y, (y.sum() + 1) / (y.sum() + 2), 1 / (200 - y.sum() + 2))
    peer = LogisticRegression(C=np.inf, tol=1e-12).fit(
        np.tile(100 * margin, 2)[:, None], np.repeat([1, 0], 200), np.concatenate([soft, 1 - soft])
    )
    assert [slope.item(), shift.item()] == pytest.approx(
        [100 * peer.coef_.item(), peer.intercept_.item()], rel=1e-4
    )


def test_penalties_as_priors():
    assert prior_of(path_named("ridge"), 4 / 0.5**2, 4.0, 100).gaussian_sd == pytest.approx(0.5)
    assert prior_of(
        path_named("elasticnet", l1_ratio=1), 4 / (100 * 0.3), 4.0, 100
    ).laplace_scale == pytest.approx(0.3)
    assert prior_of(path_named("logistic"), 9.0, np.nan, 100).gaussian_sd == pytest.approx(3)
    assert prior_of(path_named("ridge"), 0.0, 4.0, 100) is None


def test_a_tie_by_rounding_goes_to_the_earlier_candidate():
    losses = np.array([[1.0, 2.0], [1.0, 2.0 - 4e-15]])
    for rule in ("min", "1se", "paired"):
        assert choose(losses, np.ones(2), np.array([3.0, 3.0]), rule) == 0


@pytest.mark.parametrize("unit", [1.0, 1e-200, 1e200])
def test_neither_repeats_nor_units_change_the_allowance(unit):
    best = np.array([1.0, 2.0, 3.0, 4.0, 5.0])
    error = best.std(ddof=1) / np.sqrt(5)
    losses = unit * (best + error * np.array([1.01, 0.99, 0.5, 0.0])[:, None])
    for repeats in (1, 20):
        table = np.tile(losses, repeats)
        assert choose(table, np.ones(5 * repeats), np.arange(4.0), "1se", repeats=repeats) == 1


def test_ties_are_broken_among_those_as_good_on_the_metric():
    ranking = np.array([[0.3, 0.4], [0.1, 0.2], [0.1, 0.2], [0.1, 0.2]])
    log_loss = np.array([[0.1, 0.1], [0.6, 0.7], [0.3, 0.4], [0.3, 0.4]])
    assert choose(ranking, np.ones(2), np.arange(4.0), "paired") == 1
    assert choose(ranking, np.ones(2), np.arange(4.0), "paired", tie_losses=log_loss) == 2
