import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import foldwise as fw
from foldwise.lab import NAMES, run_lab
from foldwise.lab.experiments import complexity
from foldwise.lab.experiments.geometry import DESIGN, LEAST_SQUARES
from foldwise.lab.simulate import GRID

pytestmark = pytest.mark.filterwarnings("error")


def numbers(name, **flags):
    return run_lab(name, **flags).summary()[name]


def test_training_error_falls_while_test_error_turns_and_soars():
    found = numbers("complexity")
    assert (np.diff(found["training"]) < 0).all()
    assert found["best_degree"] == 3
    assert found["test"][12] > 1000 * found["test"][3] > 1000 * 0.3**2


def test_two_points_agree_with_the_exact_values():
    found = numbers("two-points")
    assert found["settings"]["draws"] == 100_000
    for model, bias_squared, variance in (("constant", 0.5, 0.25), ("line", 0.206717, 1.676282)):
        measured = found[model]
        assert measured["exact_bias_squared"] == pytest.approx(bias_squared, abs=5e-7)
        assert measured["exact_variance"] == pytest.approx(variance, abs=5e-7)
        assert measured["bias_squared"] == pytest.approx(bias_squared, abs=1e-3)
        assert measured["variance"] == pytest.approx(variance, abs=3 * measured["standard_error"])
    assert found["line"]["standard_error"] == pytest.approx(0.009, abs=0.001)
    assert found["line_wins"] > 0.52 and found["line"]["error"] > 2 * found["constant"]["error"]


def test_with_more_rows_the_line_wins_and_no_exact_value_is_claimed():
    lab = run_lab("two-points", rows=10, draws=2000)
    assert "The line wins" in str(lab)
    assert "exact_variance" not in lab.summary()["two-points"]["line"]


def test_shrinkage_goes_from_scatter_to_flatness():
    faint, moderate, heavy = numbers("shrinkage")["lambdas"]
    assert faint["variance"] > 10 * moderate["variance"]
    assert heavy["bias_squared"] > 0.4 > 4 * moderate["bias_squared"]
    assert faint["bias_squared"] < moderate["bias_squared"] < heavy["bias_squared"]
    assert moderate["error"] < min(faint["error"], heavy["error"])


def test_bias_and_variance_by_degree_agree_with_a_plain_simulation():
    found, x = numbers("bias-variance"), (np.arange(15) + 0.5) / 15
    y = np.sin(2 * np.pi * x)[:, None] + np.random.default_rng(0).normal(0, 0.3, (15, 10_000))
    for degree in (0, 1, 3, 9):
        fits, parts = np.vander(GRID, degree + 1) @ np.polyfit(x, y, degree), found["degrees"][degree]
        bias_squared = np.mean((fits.mean(axis=1) - np.sin(2 * np.pi * GRID)) ** 2)
        assert parts["bias_squared"] == pytest.approx(bias_squared, abs=2e-4)
        assert parts["variance"] == pytest.approx(fits.var(axis=1).mean(), rel=0.04)
    assert found["best_degree"] == 3


def test_two_folds_overstate_the_error_and_the_razor_costs_next_to_nothing():
    folds, occam = numbers("folds"), numbers("occam")
    assert folds["cv"][0] > 1.3 * folds["test"] and folds["cv"][-1] == pytest.approx(folds["test"], rel=0.15)
    none, one = (occam["allowances"].index(each) for each in (0, 1))
    assert occam["mean_degree"][one] < occam["mean_degree"][none] - 1
    assert occam["median_test"][one] == pytest.approx(occam["median_test"][none], rel=0.03)


def test_cv_lambda_gives_the_ten_figures():
    found = numbers("cv-lambda")
    assert np.round(found["mean_mse"], 3).tolist() == [0.345, 0.172, 0.114, 0.192, 0.223]
    assert np.round(found["fold_sd"], 3).tolist() == [0.388, 0.134, 0.060, 0.180, 0.212]


def test_each_point_of_contact_is_the_least_of_a_fine_grid():
    found = numbers("geometry")
    grid = np.stack(np.meshgrid(*[np.arange(-50, 500) / 200] * 2), axis=-1).reshape(-1, 2)
    rss = np.square((grid - LEAST_SQUARES) @ DESIGN.T).sum(axis=1)
    for solution in found["solutions"]:
        q, w = solution["q"], solution["coefficients"]
        assert w == pytest.approx(
            grid[(rss + found["lambda"] * (np.abs(grid) ** q).sum(axis=1)).argmin()], abs=0.005
        )
        assert (w[1] == 0) == (q <= 1)


def test_each_metric_is_gamed():
    found = numbers("metrics")
    assert [round(found["f_beta"][name], 2) for name in ("f1", "f0.5", "f2")] == [0.45, 0.64, 0.35]
    never, surest, everyone, tuned = found["rules"].values()
    assert never["accuracy"]["value"] == pytest.approx(0.99)
    assert never["precision"]["value"] is None and never["precision"]["reason"]
    assert surest["precision"]["value"] >= 0.8 and surest["recall"]["value"] <= 0.05
    assert (everyone["recall"]["value"], everyone["precision"]["value"]) == pytest.approx((1, 0.01))
    assert tuned["f1"]["value"] > 4 * max(rule["f1"]["value"] for rule in (never, surest, everyone))


@pytest.mark.parametrize("seed", range(3))
def test_an_outlier_spares_the_training_score_and_costs_the_test_score(seed):
    found = numbers("margin", seed=seed)
    svm, logistic = found["svm"], found["logistic"]
    assert svm["training"][-1] == 1
    assert svm["test"][-1] < svm["test_without_outlier"][-1] - 0.01
    assert svm["margin"][0] > 5 * svm["margin"][-1]
    assert logistic["separable"] and (np.diff(logistic["coefficient_length"]) > 1).all()


@pytest.mark.parametrize(
    "flags",
    [{"rows": 2, "noise": 0, "degree": 1, "draws": 2}, {"rows": 3, "noise": 100, "degree": 20, "draws": 2}],
)
def test_the_ends_of_the_flags_give_a_page_and_plain_json(flags, monkeypatch):
    # The sliders' other positions do not depend on the flags.
    for name in ("SLIDER_ROWS", "SLIDER_NOISES"):
        monkeypatch.setattr(complexity, name, ())
    heard = []
    lab = run_lab(**flags, seed=np.int64(7), progress=heard.append)
    assert tuple(heard) == NAMES == tuple(json.loads(json.dumps(lab.summary(), allow_nan=False)))
    # These take no flag but the seed.
    lessons = {name: each for name, each in lab.lessons.items() if name not in ("geometry", "metrics", "roc")}
    page = replace(lab, lessons=lessons).page()
    assert page.count("<svg") == 27 and not re.search(r"\b(nan|inf)\b", page)
    assert "does not use --rows" in " ".join(str(lab).split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "two_points"}, "Did you mean 'two-points'"),
        ({"rows": 1}, "--rows is 1. Give a whole number from 2"),
        ({"noise": -0.1}, "--noise is -0.1"),
        ({"degree": 21}, "--degree is 21"),
        ({"draws": 2.5}, "--draws is 2.5"),
        ({"seed": -1}, "--seed is -1"),
    ],
)
def test_bad_flags(arguments, message):
    with pytest.raises(fw.FoldwiseError, match=message):
        run_lab(**arguments)


def test_names_load_nothing_heavy_and_two_points_spares_the_memory_of_scikit_learn():
    code = (
        "import sys, foldwise.lab; assert not {'numba', 'matplotlib', 'sklearn'} & set(sys.modules);"
        "foldwise.lab.run_lab('two-points', draws=10); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
