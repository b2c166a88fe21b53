import numpy as np
import polars as pl
import pytest
from made_tables import QUICK

import foldwise as fw
from foldwise import FoldwiseError
from foldwise.core.folds import Layout
from foldwise.data.variables import Inputs, Values, Variable
from foldwise.model.ranges import Ranges, Spread
from foldwise.study.evaluate.conformal import calibrated_ranges, conformal_quantiles, ends_of_scale

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
LINEAR = {"models": "ridge", "degree": 1, "folds": 5, **QUICK}


def calibrated(y, predicted, numbers=None, least=None, **layout):
    numbers = np.zeros((len(y), 0)) if numbers is None else numbers
    inputs = Inputs(tuple(Variable(f"x{at}") for at in range(numbers.shape[1])), ())
    values = Values(numbers, np.zeros((len(y), 0), int))
    return calibrated_ranges(y, predicted, inputs, values, Layout(len(y), **layout), (least, None), 0)


def held(model, table):
    low, high = model.predict_interval(table).T
    return (low <= table["y"].to_numpy()) & (table["y"].to_numpy() <= high)


def of_residuals(n):
    levels, multiples = conformal_quantiles(np.arange(1.0, n + 1), np.ones(n), n)
    return Ranges(Spread((0.0,), (1.0,), 0.0, 1.0, 1.0), levels, multiples)


@pytest.mark.parametrize(
    ("n", "level", "half"), [(9, 0.9, 9), (19, 0.9, 18), (99, 0.55, 55), (999, 0.9, 900)]
)
def test_the_half_width_is_the_right_order_statistic(n, level, half):
    assert of_residuals(n).around(np.zeros(1), level).tolist() == [[-half, half]]


@pytest.mark.parametrize(("n", "level"), [(8, 0.9), (18, 0.95)])
def test_too_few_rows_have_no_interval(n, level):
    with pytest.raises(FoldwiseError, match="too few"):
        of_residuals(n).around(np.zeros(1), level)


def amounts(rng, n, zero_share):
    mean = np.exp(rng.normal(size=n))
    return mean * rng.gamma(2, 0.5, n) * (rng.random(n) >= zero_share) / (1 - zero_share), mean


@pytest.mark.parametrize("zero_share", [0, 0.3])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_ranges_hold_their_share_in_each_third(zero_share, level):
    rng = np.random.default_rng(0)
    ranges = calibrated(*amounts(rng, 4_000, zero_share), least=0.0)
    y, mean = amounts(rng, 30_000, zero_share)
    low, high = ranges.around(mean, level).T
    covered = ((low <= y) & (y <= high))[np.argsort(mean)].reshape(3, -1).mean(axis=1)
    assert covered.mean() == pytest.approx(level, abs=0.02)
    assert covered == pytest.approx(level, abs=0.05)
    assert low.min() >= 0


def test_ends_never_cross_beyond_the_training_range():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(size=500)
    y = predicted + (1 - predicted) * rng.normal(size=500)
    low, high = calibrated(y, predicted).around(np.array([-1e6, 1, 1e6]), 0.8).T
    assert (low < high).all()


def test_groups_count_once_however_many_rows_they_have():
    rng = np.random.default_rng(0)
    ranges = calibrated(rng.normal(size=800), np.zeros(800), groups=np.arange(800) % 8)
    assert ranges.reaches(0.88) and not ranges.reaches(0.9)


def sites(n, seed):
    rng = np.random.default_rng(seed)
    x, site = rng.normal(size=n), rng.choice(["b", "c", "noisy"], n, p=[0.45, 0.4, 0.15])
    return pl.DataFrame(
        {"x": x, "site": site, "y": 3 * x + np.where(site == "noisy", 6, 1) * rng.normal(size=n)}
    )


def test_a_noisy_site_gets_wider_ranges_even_if_the_model_does_not_use_it(tmp_path):
    # The test rows bring a level that sorts first, so the refit numbers the levels afresh.
    test = sites(1_500, 1).with_columns(
        site=pl.when(pl.int_range(1_500) < 30).then(pl.lit("a")).otherwise("site")
    )
    study = fw.fit(sites(1_500, 0), "y", test=test, refit_all=True, **LINEAR | {"models": "lasso"})
    study.model.save(tmp_path)
    new = sites(20_000, 2)
    inside, is_noisy = held(fw.load(tmp_path), new), (new["site"] == "noisy").to_numpy()
    assert [inside[is_noisy].mean(), inside[~is_noisy].mean()] == pytest.approx([0.9, 0.9], abs=0.04)
    assert study.summary()["interval_width"] == pytest.approx(2 * 1.645, rel=0.12)
    assert "A typical 90% range" in str(study) and "for only" not in str(study)


def test_the_spread_follows_only_the_numbers_that_bear_on_it():
    rng = np.random.default_rng(0)
    numbers, noise = rng.normal(size=(1_000, 200)), rng.normal(size=1_000)
    assert calibrated(noise, np.zeros(1_000), numbers).spread.steps == ()
    (steps,) = calibrated(noise * np.exp(numbers[:, 7] / 2), np.zeros(1_000), numbers).spread.steps
    assert steps.variable == "x7" and steps.factors[-2] > 3 * steps.factors[0]


def test_ranges_count_rows_and_not_weight():
    def means_of_draws(n, seed):
        rng = np.random.default_rng(seed)
        x, w = rng.normal(size=n), np.exp(rng.uniform(0, 5, n))
        return pl.DataFrame({"x": x, "w": w, "y": x + rng.normal(size=n) / np.sqrt(w)})

    test = means_of_draws(5_000, 1)
    study = fw.fit(means_of_draws(1_500, 0), "y", weight="w", test=test, **LINEAR)
    assert held(study.model, test).mean() == pytest.approx(0.9, abs=0.02)
    assert study.summary()["interval_coverage"]["0.9"]["value"] == pytest.approx(
        held(study.model, test).mean()
    )


@pytest.mark.parametrize("options", [{}, {"log_target": True}])
def test_ranges_stay_on_a_rating_scale(options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1_000)
    table = pl.DataFrame({"x": x, "y": (2.8 + x + rng.normal(size=1_000)).round().clip(1, 6)})
    model = fw.fit(table, "y", **LINEAR, **options).model
    ends = model.predict_interval(table)
    assert (ends.min(), ends.max()) == (1, 6)
    assert held(model, table).mean() > 0.87


def test_a_scale_ends_only_where_the_target_stops():
    rng = np.random.default_rng(0)
    assert ends_of_scale(rng.normal(80, 12, 500).round().clip(0, 100)) == (None, 100)
    assert ends_of_scale(rng.normal(size=500)) == (None, None)
    counts = (rng.poisson(mean, 1_000) for mean in np.geomspace(0.2, 50, 200))
    assert np.mean([ends_of_scale(each)[1] is not None for each in counts]) < 0.03


def test_the_verdict_gives_the_coverage_when_it_falls_short():
    later = sites(400, 1).with_columns(pl.col("y") + 5)
    study = fw.fit(sites(400, 0), "y", test=later, **LINEAR)
    said = " ".join(str(study).split())
    assert f"held the true value for only {100 * held(study.model, later).mean():.0f} (" in said
