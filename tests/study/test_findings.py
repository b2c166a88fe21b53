"""Each finding is raised where its fault is planted, and not on a clean twin."""

import re

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import foldwise as fw
from foldwise.core.errors import NotApplicable
from foldwise.metrics.scorecard import scorecard
from foldwise.objectives.losses import loss_named
from foldwise.report import score_findings as scores
from foldwise.study import fit, setup


def findings(table, target="y", **options):
    options = {"degree": 1, "diagnose": False, "jobs": 1} | options
    return {each["code"]: each for each in fw.fit(table, target, **options).summary()["findings"]}


def columns(X):
    return {f"x{at}": column for at, column in enumerate(X.T)}


def linear(n=600, seed=0, n_columns=4):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, n_columns))
    return columns(X) | {"y": X[:, 0] - X[:, 1] + random.normal(size=n)}


def labelled(table, cut=0.0):
    return table | {"y": np.where(table["y"] > cut, "yes", "no")}


def sine(n, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(size=n)
    return x, np.sin(2 * np.pi * x) + 0.3 * random.normal(size=n)


@pytest.fixture
def no_ladder(monkeypatch):
    """The ladder is most of the cost of a diagnosis, and only `overfit` and `underfit` read it."""

    def skip(*_):
        raise NotApplicable("Not under test.")

    monkeypatch.setattr(setup, "default_learners", skip)


@pytest.mark.parametrize("seed", range(2))
def test_a_correct_model_on_ample_rows_raises_nothing(seed):
    table = linear(1500, seed)
    assert findings(labelled(table) if seed else table, diagnose=True) == {}


@pytest.mark.parametrize("copy", [lambda y: 3 * y + 1, np.exp])
def test_a_leak_alone(copy):
    table = linear()
    assert findings(table | {"after": copy(table["y"])})["leak"]["columns"] == ["after"]


def test_a_category_or_a_blank_leaks_a_class():
    table = linear()
    is_yes = table["y"] > 0
    for after in (np.where(is_yes, "closed", "open"), np.where(is_yes, linear(seed=1)["x0"], np.nan)):
        assert findings(labelled(table) | {"after": after})["leak"]["columns"] == ["after"]


def test_a_few_columns_leak_together():
    table, part = linear(), linear(seed=1)["y"]
    assert findings(table | {"a": part, "b": table["y"] - part})["leak"]["columns"] == ["a", "b"]


def test_a_strong_honest_column_is_no_leak():
    table = linear()
    assert "leak" not in findings(table | {"y": table["y"] + 5 * table["x0"]})


def test_duplicates_are_counted():
    table = {name: np.r_[column, column[:100]] for name, column in linear().items()}
    count = int(findings(table)["duplicates"]["message"].split()[0])
    assert 160 <= count <= 200  # a pair that shares a fold does no harm


@pytest.mark.parametrize(
    ("model", "flatters"), [("ols", False), (fw.Candidate(KNeighborsRegressor(2)), True)]
)
def test_copies_are_a_caution_only_where_they_flatter_the_score(model, flatters):
    table = {name: np.r_[column, column[:200]] for name, column in linear().items()}
    text = " ".join(str(fw.fit(table, "y", models=[model], folds=5, diagnose=False)).split())
    assert "exact copy" in text and ("look too good" in text) == flatters


def test_coarse_columns_that_repeat_by_chance_are_no_duplicates():
    assert "duplicates" not in findings({name: np.sign(column) for name, column in linear().items()})


def test_one_rounded_column_repeats_by_chance():
    table = labelled(linear())
    assert "duplicates" not in findings({"x": table["x0"].round(2), "y": table["y"]})


def test_copies_with_new_ids_are_found():
    table = {name: np.r_[column, column[:100]] for name, column in linear().items()}
    table |= {"order": [f"A{at:05}" for at in range(700)], "serial": np.arange(700) * 7.5}
    assert "copies kept in one fold" in findings(table, drop="serial")["duplicates"]["message"]


def test_people_who_are_alike_in_every_input_are_told_apart_by_their_names():
    table = {name: np.r_[column, column[:100]] for name, column in linear().items()}
    assert "duplicates" in findings(table | {"name": [f"Person no. {at % 600}" for at in range(700)]})
    assert "duplicates" not in findings(table | {"name": [f"Person no. {at}" for at in range(700)]})


def test_real_people_are_no_copies_and_real_copies_are(data):
    options = {"models": "logistic-l2", "folds": 5}
    assert "duplicates" not in findings(data / "titanic.csv", "Survived", **options)
    nameless = pl.read_csv(data / "titanic.csv").drop("Name", "Ticket", "Cabin")
    assert "duplicates" not in findings(nameless, "Survived", **options)
    assert "duplicates" not in findings(nameless[:500], "Survived", **options)
    assert "duplicates" not in findings(nameless.sample(297, seed=0), "Survived", test_size=0.2, **options)
    assert "duplicates" in findings(data / "spam_esl.csv", "spam", drop="test", **options)
    assert "duplicates" in findings(data / "sms_spam.csv", "type", features="text", **options)
    assert "duplicates" in findings(data / "winequality-red.csv", "quality", task="regression", models="ols")


def test_an_identifier_is_set_aside():
    found = findings(linear() | {"order": [f"A{at:05}" for at in range(600)]})
    assert found["identifier"]["columns"] == ["order"]


def test_a_repeated_id_gets_a_score_for_known_units_and_for_new_ones():
    patient = np.arange(600) // 6
    table = linear() | {"patient_id": [f"P{each}" for each in patient]}
    assert "identifier" not in findings(table)
    table["y"] = table["y"] + np.random.default_rng(1).normal(0, 3, 100)[patient]
    study = fw.fit(table, "y", degree=1, diagnose=False)
    summary, text = study.summary(), " ".join(str(study).split())
    # The noise has an SD of 1, and a patient's own level adds 3.
    assert summary["units"]["known"]["value"] == pytest.approx(1.1, abs=0.15)
    assert summary["units"]["new"]["value"] == pytest.approx(np.sqrt(10), rel=0.15)
    assert "For a new patient_id, RMSE is" in text and '--group "patient_id"' in text
    assert "identifier" not in findings(table, group="patient_id")


def test_a_category_of_many_small_levels_is_no_unit_unless_it_acts_as_one():
    table = linear() | {"batch": [f"B{at // 6}" for at in range(600)]}
    assert fw.fit(table, "y", models="ridge", folds=3, diagnose=False).summary()["units"] is None


def test_imbalance_gives_the_share():
    table = linear(1000)
    found = findings(labelled(table, np.quantile(table["y"], 0.94)))
    assert "6.0% of the rows are 'yes'" in found["imbalance"]["message"]


@pytest.mark.parametrize("models", [None, "ols"])
def test_no_signal_in_noise(models):
    assert "no-signal" in findings(linear() | {"y": linear(seed=1)["y"]}, models=models)


@pytest.mark.parametrize("seed", range(5))
def test_skewed_noise_does_not_hide_a_strong_signal(seed):
    table = linear(100, seed)
    noise = np.random.default_rng([1, seed]).lognormal(size=100) / 2
    assert "no-signal" not in findings(table | {"y": table["x0"] - table["x1"] + noise}, models="ols")


def test_outliers_are_named_by_row_number():
    table = linear(80)
    table["y"][[6, 41]] += [60, -45]
    assert "data rows 7, 42." in findings(table)["outliers"]["message"]
    assert "outliers" not in findings(table, models=[fw.Candidate(LGBMRegressor(verbose=-1))], folds=3)


def test_a_column_in_other_units_is_redundant():
    celsius = np.array([0.1, 0.2, 0.3, 0.7])
    table = {"celsius": celsius, "kelvin": celsius + 273.15, "y": np.array([1.0, 2, 2, 5])}
    found = findings(table, models="ols", folds=2, task="regression")
    assert found["redundant"]["columns"] == ["celsius", "kelvin"]


def test_a_sum_of_columns_is_redundant():
    table = linear()
    found = findings(table | {"total": table["x0"] + table["x2"]})
    assert found["redundant"]["columns"] == ["x0", "x2", "total"]


def test_two_columns_are_not_redundant_if_dropping_one_hurts():
    random = np.random.default_rng(0)
    start, days = random.integers(1400, size=400), random.integers(1, 15, size=400)
    table = {name: np.datetime64("2020-01-01") + day for name, day in (("from", start), ("to", start + days))}
    noise = random.normal(size=400)
    assert "redundant" not in findings(table | {"y": 100 * days + 30 * noise}, models="ols")
    units = {"kg": (kg := random.uniform(50, 90, 400)), "lb": 2.2 * kg, "y": 100 * days + 30 * noise}
    assert findings(table | units, models="ols")["redundant"]["columns"] == ["kg", "lb"]
    assert '--drop "to"' in findings(table | {"y": start + 300 * noise}, models="ols")["redundant"]["message"]


def test_separable_classes():
    table = linear()
    margin = table["x0"] + table["x1"]
    assert "separable" in findings(labelled(table | {"y": margin, "x0": table["x0"] + np.sign(margin) / 4}))


@pytest.mark.parametrize(("alphas", "on_edge"), [([1e5, 1e4, 1e3], True), ([1e4, 1.0, 1e-3, 1e-6], False)])
def test_grid_edge(alphas, on_edge):
    candidate = fw.Candidate(Ridge(), {"alpha": alphas}, complexity="-alpha")
    assert ("grid-edge" in findings(linear(), models=[candidate])) == on_edge


@pytest.mark.parametrize(("steps", "stopped"), [(1, True), (200, False)])
def test_not_converged(steps, stopped):
    candidate = fw.Candidate(LogisticRegression(max_iter=steps))
    assert ("not-converged" in findings(labelled(linear()), models=[candidate])) == stopped


@pytest.mark.parametrize(("n", "seed"), [(100, 0), (600, 2)])
def test_a_line_underfits_a_sine(n, seed):
    x, y = sine(n, seed)
    found = findings({"x": x, "y": y}, diagnose=True)
    assert "underfit" in found and "overfit" not in found


@pytest.mark.parametrize(("as_pipeline", "seeds"), [(False, 12), (True, 2)])
def test_degree_12_overfits_30_points(as_pipeline, seeds):
    pipeline = fw.Candidate(make_pipeline(PolynomialFeatures(12), LinearRegression()))
    for seed in range(seeds):
        x, y = sine(30, seed)
        inputs = {"x": x} if as_pipeline else columns(x[:, None] ** np.arange(1, 13))
        assert "overfit" in findings(
            inputs | {"y": y}, models=[pipeline if as_pipeline else "ols"], diagnose=True
        ), seed


@pytest.mark.usefixtures("no_ladder")
def test_the_last_doubling_gains_what_theory_says():
    """Least squares on n rows and p normal columns has an error of 1 + p / (n - p - 1) times the noise."""
    summary = fw.fit(linear(800, n_columns=100), "y", models="ols").summary()
    curve = summary["diagnosis"]["learning"]
    half, whole = (1 + 101 / (rows - 102) for rows in curve["rows"][-2:])
    assert curve["gain"]["low"] < 1 - whole / half < curve["gain"]["high"] < 0.4


@pytest.mark.usefixtures("no_ladder")
def test_more_data_where_many_weak_columns_share_few_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 150))
    table = columns(X) | {"y": X.sum(axis=1) / 6 + random.normal(size=600)}
    assert "more-data" in findings(table, models="ridge", diagnose=True)


@pytest.mark.usefixtures("no_ladder")
def test_near_copies_make_the_lasso_unstable():
    random = np.random.default_rng(0)
    hidden = random.normal(size=100)
    X = hidden[:, None] + 0.15 * random.normal(size=(100, 20))
    table = columns(X) | {"y": hidden + random.normal(size=100)}
    assert "unstable" in findings(table, models="lasso", diagnose=True)


def borrowers():
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 8))
    is_bad = X[:, 0] - X[:, 1] + X[:, 2] / 2 + random.logistic(size=1200) > 1
    return columns(X) | {"y": np.where(is_bad, "yes", "no")}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"learning_rate": 0.3, "max_depth": 6}, {"overfit"}),
        ({"max_depth": 2, "n_estimators": 70}, set()),
        ({"max_depth": 1, "n_estimators": 5}, {"underfit"}),
    ],
)
def test_a_candidate_is_told_which_way_to_move(settings, expected):
    candidate = fw.Candidate(LGBMClassifier(verbose=-1, **{"n_estimators": 40} | settings))
    study = fw.fit(borrowers(), "y", models=[candidate], folds=5)
    summary, text = study.summary(), " ".join(str(study).split())
    assert {each["code"] for each in summary["findings"]} & {"overfit", "underfit"} == expected
    assert ("Richer model? Yes" in text) == ("underfit" in expected)
    if "overfit" in expected:
        advised = fw.fit(borrowers(), "y", folds=5, diagnose=False).summary()
        assert "Richer model? No" in text and "without --models" in text
        gain = 1 - advised["cv"]["value"] / summary["cv"]["value"]
        assert summary["diagnosis"]["rival"]["gain"]["value"] == pytest.approx(gain)
        assert advised["test"]["log-loss"]["value"] < summary["test"]["log-loss"]["value"]


def test_a_rival_that_fits_far_more_closely_is_not_called_simpler():
    """The line both misses the curve and learns noise, so its gap is most of what the rival gains."""
    random = np.random.default_rng(0)
    X = random.normal(size=(130, 45))
    table = columns(X) | {"y": 3 * np.abs(X[:, 0]) + random.normal(size=130) / 10}
    found = findings(table, models="ols", folds=3, test_size=0.2, diagnose=True)
    assert "underfit" in found and "overfit" not in found


def test_a_wide_gap_is_no_alarm_where_nothing_simpler_does_better():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 120))
    study = fw.fit(columns(X) | {"y": X.sum(axis=1) + random.normal(size=200)}, "y", folds=5)
    summary = study.summary()
    assert summary["diagnosis"]["gap"]["e_out"] > 3 * summary["diagnosis"]["gap"]["e_in"]
    assert "overfit" not in [each["code"] for each in summary["findings"]] and "in training" in str(study)


def test_drift_names_the_column_that_moves_with_time():
    table = linear() | {"day": np.arange(600)}
    assert "drift" not in findings(table, time="day")
    moving = table | {"x2": table["x2"] + table["day"] / 200}
    assert findings(moving, time="day")["drift"]["columns"] == ["x2"]


def test_columns_with_a_long_memory_are_no_drift():
    raised = 0
    for seed in range(6):
        table = {name: lfilter([1], [1, -0.9], column) for name, column in linear(seed=seed).items()}
        study = fw.fit(
            table | {"day": np.arange(600)},
            "y",
            time="day",
            drop="day",
            models="ols",
            degree=1,
            diagnose=False,
        )
        later = {name: lfilter([1], [1, -0.9], column) for name, column in linear(200, seed + 6).items()}
        raised += study.model.drift(later).drifted
        raised += "drift" in [each["code"] for each in study.summary()["findings"]]
    assert raised <= 1


def test_a_gap_that_drift_causes_is_no_overfit():
    table = linear(2000) | {"day": np.arange(2000)}
    assert "overfit" not in findings(
        table | {"y": table["y"] + table["day"] / 300}, time="day", models="ols", diagnose=True
    )


@pytest.mark.parametrize("model", ["ols", fw.Candidate(LinearRegression())])
def test_the_gap_is_measured_on_all_the_rows_and_not_on_the_diagnosis_sample(model, monkeypatch):
    """Fitted to the sample alone, these 40 columns would have a held-out loss twice their training loss."""
    monkeypatch.setattr(fit, "SAMPLE_ROWS", 120)
    study = fw.fit(linear(6000, n_columns=40), "y", models=[model], degree=1, folds=3)
    gap = study.summary()["diagnosis"]["gap"]
    assert gap["e_out"] == pytest.approx(gap["e_in"], rel=0.1)
    assert "overfit" not in [each["code"] for each in study.summary()["findings"]]


def test_default_is_imbalanced_and_otherwise_clean(data):
    found = findings(data / "Default.csv", "default", degree=None, diagnose=True)
    assert "imbalance" in found
    assert not {"leak", "drift", "overfit", "no-signal"} & set(found)


def test_bike_rentals_leak_and_drift(data):
    path = data / "bike_day.csv"
    assert findings(path, "cnt")["leak"]["columns"] == ["casual", "registered"]
    found = findings(path, "cnt", time="dteday", drop=["casual", "registered", "dteday"], test_size=0.2)
    assert "drift" in found and "leak" not in found


def test_an_exact_fit_gets_no_advice_on_its_rounding_errors():
    table = linear()
    study = fw.fit(table | {"y": table["x0"] + table["x1"]}, "y", degree=1, jobs=1)
    assert [each["code"] for each in study.summary()["findings"]] == ["leak"]
    assert "More rows?" not in repr(study) and "Richer model?" not in repr(study)


def of_scores(y, predicted, metric=None, **about):
    card = scorecard(y, predicted[:, None], metric=metric, **about)
    return {each.code: each.message for each in scores.findings(card)}


def test_heavy_tails_are_told_of_the_metric_in_use_and_send_no_one_to_mae():
    random, zeros = np.random.default_rng(0), np.zeros(400)
    assert not of_scores(random.normal(size=400), zeros, "rmse")
    heavy = random.standard_t(3, size=400)
    heavy[0] = 12
    assert "MAE" not in of_scores(heavy, zeros, "rmse")["heavy-tails"]
    assert not of_scores(heavy, zeros, "mae")


def test_autocorrelation_gives_the_effective_rows():
    noise, about = np.random.default_rng(0).normal(size=600), {"times": np.arange(600)}
    assert not of_scores(noise, np.zeros(600), **about)
    # An AR(1) series of 600 rows with a coefficient of 0.9 is worth 600 * 0.1 / 1.9 = 32 independent rows.
    found = of_scores(lfilter([1], [1, -0.9], noise), np.zeros(600), **about)
    assert 15 <= int(re.search(r"about (\d+) independent", found["autocorrelation"])[1]) <= 100


def test_a_subgroup_with_larger_errors_is_named():
    (noise, signal), site = np.random.default_rng(0).normal(size=(2, 600)), np.arange(600) % 3
    by, larger = {"site": (["a", "b", "c"], site)}, 1 + (site == 1)
    assert not of_scores(signal + noise, signal, by=by)
    assert "'site' is 'b'" in of_scores(signal + noise * larger, signal, by=by)["subgroup"]
    # Where all its values are larger, its own constant does worse too.
    assert "subgroup" not in of_scores((signal + noise) * larger, signal * larger, by=by)


@pytest.mark.parametrize(
    ("slope", "shift", "words"), [(2, 0, "too extreme"), (0.5, 0, "too near"), (1, 1, "true total")]
)
def test_miscalibrated_says_which_way(slope, shift, words):
    random = np.random.default_rng(0)
    log_odds = 2 * random.normal(size=2000)
    y = (random.logistic(size=2000) < log_odds).astype(int)
    assert not of_scores(y, log_odds, classes=("no", "yes"))
    assert words in of_scores(y, slope * log_odds + shift, classes=("no", "yes"))["miscalibrated"]


def test_overdispersion_of_counts():
    random, loss = np.random.default_rng(0), loss_named("poisson")
    mean = random.uniform(2, 10, 1000)
    assert not of_scores(random.poisson(mean), mean, "deviance", loss=loss)
    assert "overdispersion" in of_scores(
        random.negative_binomial(mean / 2, 1 / 3), mean, "deviance", loss=loss
    )


def test_no_signal_names_the_columns_set_aside():
    table = linear() | {"y": linear(seed=1)["y"], "order": [f"A{at:05}" for at in range(600)]}
    assert "set aside: 'order'" in findings(table, models="ols")["no-signal"]["message"]


def test_advice_never_names_a_flag_that_is_already_in_force():
    table = linear() | {"day": np.arange(600)}
    table |= {"x2": table["x2"] + table["day"] / 200}
    assert "--refit-all" in findings(table, time="day", models="ols", refit_all=False)["drift"]["message"]
    assert "--refit-all" not in findings(table, time="day", models="ols")["drift"]["message"]
    table = linear(80)
    table["y"][[6, 41]] += [60, -45]
    assert "--metric" not in findings(table, models="ols", metric="mae")["outliers"]["message"]
