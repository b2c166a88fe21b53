"""What the captions claim, at every position of the sliders."""

import re
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut

from foldwise.lab import NAMES, run_lab
from foldwise.lab.experiments import geometry
from foldwise.lab.page import DrawnPanel

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = (0, 1)


@cache
def playground(name, seed=0):
    return run_lab(name, seed=seed, draws=4).lessons[name].playground


@cache
def frames(name, seed=0):
    return playground(name, seed).frames()


def read(frame, key):
    return float(frame.texts[key].replace(",", "").replace("−", "-"))


@pytest.mark.parametrize("name", NAMES)
def test_every_marker_is_on_its_chart(name):
    for panel in playground(name).panels:
        drawn = DrawnPanel(panel, list(frames(name).values()))
        window = re.search(r'<clipPath.*? d="(.*?)"', str(drawn.open_svg))[1]
        left, top, right, bottom = (10 * float(each) for each in re.findall(r"[\d.]+", window)[:4])
        for frame in frames(name).values():
            paths = drawn.paths(frame)
            for key in (layer.key for layer in panel.layers if layer.is_markers):
                places = re.findall(r"M(-?\d+) (-?\d+)", paths[key] + paths[f"{key}-beyond"])
                x, y = np.array(places, float).T
                assert len(places) == np.count_nonzero(~np.isnan(frame.shapes[key][1]))
                assert left - 2 < x.min() <= x.max() < right + 2 and top - 2 < y.min() <= y.max() < bottom + 2
                assert not paths[f"{key}-beyond"] or "beyond the scale" in drawn.open_svg


@pytest.mark.parametrize("seed", SEEDS)
def test_training_error_never_rises_with_the_degree(seed):
    for frame in frames("complexity", seed).values():
        assert (np.diff(frame.shapes["training-curve"][1]) <= 1e-12).all()


def test_bias_squared_is_never_negative_and_no_seed_reverses_the_lesson():
    along = [frame for (data_set, _), frame in frames("shrinkage", 1).items() if data_set == 0]
    bias, variance = (np.array([read(each, key) for each in along]) for key in ("bias_squared", "variance"))
    # The true bias² has a bump of 0.003 near λ = 1e-6, and the true variance a dip near λ = 10.
    assert len(along) == 23 and 0 < bias.min() < bias[:9].max() < 0.004 and (np.diff(bias[8:]) > 0).all()
    assert (np.diff(variance[:21]) < 0).all()
    assert [each.texts for each in frames("shrinkage").values()][:23] == [each.texts for each in along]
    assert min(read(each, "bias_squared") for each in frames("bias-variance").values()) > 0
    for seed in range(20):
        found = run_lab("two-points", draws=2, seed=seed).summary()["two-points"]
        assert found["line"]["bias_squared"] > 0 and found["constant"]["bias_squared"] > 0


def test_the_degree_cuts_bias_and_more_samples_cut_variance():
    found = frames("bias-variance")
    bias, variance = (
        np.array([[read(found[0, degree, rows], key) for degree in range(11)] for rows in (15, 30, 100)])
        for key in ("bias_squared", "variance")
    )
    assert (bias[:, 1::2] < bias[:, :-1:2]).all() and (bias[:, 2::2] == bias[:, 1::2]).all()
    assert (np.diff(variance, axis=1) > 0).all() and (np.diff(variance, axis=0) < 0).all()


@pytest.mark.parametrize("k", [2, 5, 20])
def test_each_sample_validates_once_in_a_round_that_never_trains_on_it(k):
    splitter = LeaveOneOut() if k == 20 else KFold(k, shuffle=True, random_state=0)
    first = frames("folds")[1, k, 1].shapes
    both = np.hstack([first["points"], first["validation"]])
    x, y = both[:, both[0].argsort()]
    errors = []
    for training, validation in splitter.split(x):
        fit = np.polynomial.Polynomial.fit(x[training], y[training], 3)
        errors.append(np.mean((fit(x[validation]) - y[validation]) ** 2))
        for sample in validation:
            frame = frames("folds")[1, k, sample + 1]
            assert np.array_equal(frame.shapes["validation"][0], x[validation])
            assert np.array_equal(frame.shapes["points"][0], x[training])
            assert read(frame, "error") == pytest.approx(errors[-1], rel=0.005)
            # The outlined row of the deal holds a validation cell for just these samples.
            columns, heights = (
                np.reshape(each, (-1, 5))[:, :4].mean(1) for each in frame.shapes["validation-cells"]
            )
            low, high = frame.shapes["round"][1][1:3]
            assert columns[(low < heights) & (heights < high)] == pytest.approx(validation + 1)
    assert read(frame, "cv") == pytest.approx(np.mean(errors), rel=0.005)
    assert ("LOOCV" in frame.texts["k"]) == (k == 20)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_razor_takes_the_first_degree_within_the_allowance(seed):
    x, y = frames("occam", seed)[0, 1].shapes["points"]
    errors = np.zeros((5, 11))
    for fold, (training, validation) in enumerate(KFold(5, shuffle=True, random_state=0).split(x)):
        for degree in range(11):
            fit = np.polynomial.Polynomial.fit(x[training], y[training], degree)
            errors[fold, degree] = np.mean((fit(x[validation]) - y[validation]) ** 2)
    cv, best = errors.mean(axis=0), errors.mean(axis=0).argmin()
    for allowance in playground("occam", seed).controls[0].values:
        frame = frames("occam", seed)[0, allowance]
        limit = cv[best] + allowance * errors[:, best].std(ddof=1) / 5**0.5
        assert (read(frame, "best"), read(frame, "chosen")) == (best, np.argmax(cv <= limit))
        assert max(frame.shapes["allowed"][1]) == pytest.approx(limit)


def test_the_second_coefficient_is_zero_just_where_the_region_has_corners():
    for (_, q), frame in frames("geometry").items():
        assert (read(frame, "w2") == 0) == (q <= 1)
        # The contour touches the region, and does not enter it.
        reach = np.linalg.norm(np.ravel(frame.shapes["answer"]), q)
        assert np.linalg.norm(frame.shapes["contour"], q, axis=0).min() > reach * (1 - 1e-6)
    assert len(frames("geometry")) == len(geometry.SLIDER_POWERS)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_higher_beta_never_favours_a_higher_threshold(seed):
    for data_set in range(4):
        curves = (frames("metrics", seed)[data_set, 0.5, beta].shapes for beta in (0.25, 0.5, 1, 2, 4))
        best = [np.nanargmax(each["f_beta-curve"][1]) for each in curves]
        assert best[0] > best[-1] and all(a >= b for a, b in pairwise(best))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_roc_curve_and_its_area_follow_the_threshold(seed):
    for (_, threshold, _), frame in frames("roc", seed).items():
        positives, negatives = frame.shapes["positives"][0], frame.shapes["negatives"][0]
        tp, fp = (positives > threshold).sum(), (negatives > threshold).sum()
        assert [read(frame, key) for key in ("tp", "fn", "fp", "tn")] == [tp, 100 - tp, fp, 100 - fp]
        assert np.ravel(frame.shapes["markers"]).tolist() == [fp / 100, tp / 100]
        # Each flagged negative adds a strip, as high as the share of positives that outscore it.
        area = (positives[:, None] > negatives[negatives > threshold]).sum() / 100**2
        assert read(frame, "area") == pytest.approx(area, abs=1e-9)
        if threshold == 0:
            auc = roc_auc_score(np.arange(200) < 100, np.append(positives, negatives))
            assert read(frame, "auc") == pytest.approx(auc, abs=1e-9)
            assert frame.texts["area"] == frame.texts["auc"]


def test_the_margin_is_the_width_of_the_band_that_is_drawn():
    for frame in frames("margin").values():
        corners = np.transpose(frame.shapes["band"])
        (a, b), (c, d) = corners[1] - corners[0], corners[3] - corners[0]
        assert read(frame, "margin") == pytest.approx(abs(a * d - b * c) / np.hypot(a, b), rel=0.005)
