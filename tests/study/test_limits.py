"""The floor, the ceiling and held inputs stay only where they lower the cross-validated loss."""

import numpy as np
import polars as pl
import pytest

import foldwise as fw

QUICK = {"diagnose": False, "folds": 5, "jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore:.*training:foldwise.FoldwiseWarning")


def test_no_ceiling_cuts_sound_predictions():
    random = np.random.default_rng(0)
    X = random.uniform(size=(600, 4))
    y = np.exp(1.5 * X.sum(axis=1) + random.normal(0, 0.05, 600))
    model = fw.fit(dict(zip("abcd", X.T, strict=True)) | {"y": y}, "y", **QUICK).model
    corners, truth = dict.fromkeys("abcd", (0.9, 0.98)), np.array([221, 358])
    assert y.max() < 221
    assert model.predict(pl.DataFrame(corners)) == pytest.approx(truth, rel=0.05)
    low, high = model.predict_interval(pl.DataFrame(corners)).T
    assert (low < truth).all() and (truth < high).all()


def line_and_counts():
    random = np.random.default_rng(0)
    x = random.uniform(size=2000)
    return x, 5 + 20 * x + random.normal(size=2000), random.poisson(np.exp(2 * x))


@pytest.mark.parametrize("model", ["ols", "ridge"])
def test_a_line_that_needs_no_floor_goes_on_below_zero(model):
    x, y, _ = line_and_counts()
    fitted = fw.fit({"x": x, "y": y}, "y", models=model, **QUICK).model
    assert fitted.predict({"x": [-1.0]}) == pytest.approx(-15, abs=0.5)
    ((low, high),) = fitted.predict_interval({"x": [-1.0]})
    assert low < -15 < high


def test_least_squares_gets_no_floor_even_where_one_would_help():
    x, _, counts = line_and_counts()
    study = fw.fit({"x": x, "y": counts * (x > 0.7)}, "y", models="ols", task="regression", **QUICK)
    assert study.held_out["prediction"].min() < 0


@pytest.mark.parametrize("options", [{"models": "ols"}, {"force": "x"}, {"force": "x", "models": "additive"}])
def test_a_textbook_poisson_term_is_not_held(options):
    x, _, counts = line_and_counts()
    model = fw.fit({"x": x, "y": counts}, "y", loss="poisson", **options, **QUICK).model
    assert model.predict({"x": [1.5]}) == pytest.approx(np.exp(3), rel=0.1)


def with_a_far_row():
    """The target stops growing, so the one far row gets a wild prediction when it is held out."""
    random = np.random.default_rng(0)
    x = np.append(random.uniform(size=199), 4.0)
    return pl.DataFrame({"x": x, "y": np.exp(3 * x.clip(0, 1) + random.normal(0, 0.1, 200))})


@pytest.mark.parametrize("options", [{"log_target": True}, {"loss": "gamma"}])
def test_one_far_row_cannot_swamp_a_total_where_the_folds_met_one(options):
    table = with_a_far_row()
    model = fw.fit(table, "y", models="ridge", test=table[:9], **options, **QUICK).model
    rows = {"x": [0.5, 1e3, 1e9]}
    with pytest.warns(fw.FoldwiseWarning, match="limits changed 2 predictions"):
        predicted = model.predict(rows)
    assert predicted[1] == predicted[2] == model.predict({"x": [4.0]})[0]


@pytest.mark.parametrize("options", [{"log_target": True}, {"loss": "gamma"}])
def test_where_the_folds_met_no_far_row_a_trend_goes_on_but_not_without_end(options):
    random = np.random.default_rng(0)
    x = random.uniform(size=200)
    table = {"x": x, "y": np.exp(3 * x + random.normal(0, 0.02, 200))}
    model = fw.fit(table, "y", models="ridge", **options, **QUICK).model
    with pytest.warns(fw.FoldwiseWarning, match="limits changed 1 prediction"):
        assert model.predict({"x": [1.5, 1e9]}) == pytest.approx(np.exp([4.5, 6.0]), rel=0.1)


@pytest.mark.parametrize("folds", [5, "loo"])
def test_a_ceiling_that_helps_is_each_folds_largest_target_and_cuts_no_range(folds):
    random = np.random.default_rng(0)
    a, b = random.uniform(size=(2, 60))
    a[0] = b[0] = 0.99
    y = np.exp(np.minimum(3 * a + 3 * b, 4.8) + random.normal(0, 0.1, 60))
    table, corner = pl.DataFrame({"a": a, "b": b, "y": y}), {"a": [0.99], "b": [0.99]}
    options = QUICK | {"log_target": True, "models": "ridge", "folds": folds, "test": table[:5]}
    study = fw.fit(table, "y", **options)
    with pytest.warns(fw.FoldwiseWarning, match="limits changed 1 prediction"):
        assert study.model.predict(corner)[0] == pytest.approx(y.max())
    held = study.held_out.filter(part="cv")
    largest = np.array([held.filter(pl.col("fold") != fold)["truth"].max() for fold in held["fold"]])
    assert (held["prediction"].to_numpy() / largest).max() == pytest.approx(1)
    free = np.exp(study.model.explain(corner).sum_horizontal()[0])
    ((low, high),) = study.model.predict_interval(corner)
    assert low < y.max() < free < high
