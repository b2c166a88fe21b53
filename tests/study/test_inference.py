"""Coefficients with intervals, against statsmodels and published values."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from made_tables import QUICK, claims_table, mixed_table
from statsmodels.api import families

import foldwise as fw
from foldwise.learners.linear import wald
from foldwise.objectives.losses import LogLoss
from foldwise.objectives.response import Response

# Every row is fitted, and the search is kept short.
WHOLE = {**QUICK, "refit_all": True, "test_size": 0.3, "folds": 2, "degree": 1}


def inference(table, target, **options):
    rows = fw.fit(table, target, **{**WHOLE, **options}).summary()["inference"]
    return {(each["term"], each["label"]) if each["label"] else each["term"]: each for each in rows}


def test_least_squares_takes_the_larger_of_two_standard_errors():
    table = mixed_table().drop("a")
    found = inference(table, "y", models="ols")
    peer = smf.ols("y ~ b + c + colour + member", table.to_pandas()).fit()
    names = {
        "(intercept)": "Intercept",
        "b": "b",
        "c": "c",
        "colour = red": "colour[T.red]",
        "member = yes": "member[T.yes]",
    }
    for term, name in names.items():
        assert found[term]["value"] == pytest.approx(peer.params[name])
        assert found[term]["standard_error"] == pytest.approx(max(peer.bse[name], peer.HC3_se[name]))
    assert found["colour = red"]["reference"] == "blue"
    assert "colour = blue" not in found and found["b"]["ratio"] is None


def test_errors_are_clustered_by_group():
    table = mixed_table().with_columns(firm=pl.int_range(240) // 8)
    table = table.with_columns(pl.col("b", "y").mean().over("firm") + pl.col("c") / 10)
    found = inference(table, "y", models="ols", group="firm", features="b")["b"]
    peer = smf.ols("y ~ b", table.to_pandas()).fit(
        cov_type="cluster", cov_kwds={"groups": table["firm"].to_numpy()}, use_t=True
    )
    assert [found["low"], found["high"]] == pytest.approx(peer.conf_int().loc["b"].tolist())


def test_many_classes_are_set_against_the_first():
    table = mixed_table(n_classes=3)
    found = inference(table, "y", models="logistic", features=["b", "colour"])
    coded = table.with_columns(pl.col("y").rank("dense") - 1).to_pandas()
    peer = smf.mnlogit("y ~ b + colour", coded).fit(disp=False)
    for term, name in (("b", "b"), ("colour = red", "colour[T.red]")):
        assert found[term, "r"]["value"] == pytest.approx(peer.params.loc[name, 1], rel=1e-5)
        assert found[term, "r"]["standard_error"] == pytest.approx(peer.bse.loc[name, 1], rel=1e-5)
    assert found["b", "r"]["reference_label"] == "p"


def test_a_forced_column_alone_gets_an_interval_beside_a_lasso():
    table = claims_table()
    found = inference(table, "claims", exposure="years", models="lasso", force="area")
    frame = table.to_pandas()
    peer = smf.glm(
        "claims ~ x + noise + area", frame, family=families.Poisson(), exposure=frame["years"]
    ).fit()
    assert list(found) == ["area = town", "area = village"]
    assert found["area = town"]["ratio"] == pytest.approx(np.exp(peer.params["area[T.town]"]))
    assert inference(table, "claims", exposure="years", models="lasso") == {}


def test_a_confounder_that_the_lasso_drops_is_still_controlled_for():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 150))
    dose = 3 * X[:, 0] + rng.normal(size=200) / 3
    table = pl.DataFrame(X).with_columns(dose=dose, y=X[:, 0] + 2 * X[:, 1] + rng.normal(size=200))
    study = fw.fit(table, "y", models="lasso", force="dose", **WHOLE)
    (found,) = study.summary()["inference"]
    assert study.coefficients.filter(term="dose")["value"][0] > 0.25
    assert found["low"] < 0 < found["high"]


def test_what_cannot_be_estimated_is_undefined():
    table = claims_table().with_columns(
        twin=2 * pl.col("x"), claims=pl.col("claims") * (pl.col("area") != "town")
    )
    assert inference(table, "claims", models="ols")["twin"]["value"] is None
    found = inference(table.drop("twin"), "claims", models="ols", exposure="years")
    assert found["area = town"]["ratio"] is None
    assert found["x"]["low"] < 0.5 < found["x"]["high"]


def test_overdispersed_counts_get_a_wide_interval():
    counts = [0, 0, 1, 1, 2, 3, 5, 8, 12, 28]
    table = pl.DataFrame({"y": counts * 2, "half": ["a"] * 10 + ["b"] * 10})
    found = inference(table, "y", models="ols", loss="poisson")
    level = found["(intercept)"]
    # Each row's leverage is 0.1.
    error = np.linalg.norm(np.subtract(counts, 6)) / 60 / 0.9
    assert (level["ratio"], level["standard_error"]) == pytest.approx((6, error), rel=1e-5)
    assert found["half = b"]["ratio"] == pytest.approx(1)


def test_birthwt_gives_the_published_odds_ratios(data):
    features = ["age", "lwt", "race", "smoke", "ht"]
    found = inference(data / "birthwt.csv", "low", models="logistic", features=features, categories="race")
    for term, expected in (
        ("smoke", [2.899866, 1.352455, 6.217745]),
        ("race = 2", [3.451221, 1.230333, 9.681060]),
    ):
        assert [found[term][key] for key in ("ratio", "ratio_low", "ratio_high")] == pytest.approx(
            expected, rel=1e-5
        )


def test_insurance_gives_the_published_rate_ratio(data):
    found = inference(
        data / "insurance.csv", "Claims", models="ols", exposure="Holders", categories="District"
    )
    ratios = [found["District = 4"][key] for key in ("ratio", "ratio_low", "ratio_high")]
    assert ratios == pytest.approx([1.263904, 1.119999, 1.426299], rel=1e-5)


def test_nmes1988_gives_the_sandwich_error_with_leverages(data):
    features = ["hospital", "health", "chronic", "gender", "school", "insurance"]
    found = inference(data / "nmes1988.csv", "visits", models="ols", loss="poisson", features=features)[
        "chronic"
    ]
    table = pl.read_csv(data / "nmes1988.csv").to_pandas()
    peer = smf.glm(f"visits ~ {' + '.join(features)}", table, family=families.Poisson()).fit()
    moves = peer.model.score_obs(peer.params) @ peer.cov_params()["chronic"].to_numpy()
    assert np.linalg.norm(moves) == pytest.approx(0.012908, abs=1e-6)
    error = np.linalg.norm(moves / (1 - peer.get_hat_matrix_diag()))
    assert (found["value"], found["standard_error"]) == pytest.approx((0.146639, error), abs=1e-6)


def test_a_rare_noisy_level_gets_the_error_of_leaving_each_row_out():
    rng = np.random.default_rng(1)
    level = np.repeat(["common", "rare", "single"], [194, 5, 1])
    table = pl.DataFrame({"level": level, "y": rng.normal(size=200) * np.where(level == "rare", 3, 1)})
    found = inference(table, "y", models="ols")
    peer = smf.ols("y ~ level", table[:199].to_pandas()).fit()
    assert found["level = rare"]["standard_error"] == pytest.approx(peer.HC3_se["level[T.rare]"])
    assert found["level = single"]["standard_error"] == pytest.approx(np.sqrt(peer.scale * (1 + 1 / 194)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_leverages_add_up_to_the_number_of_columns(n_classes):
    rng, loss = np.random.default_rng(0), LogLoss(n_classes)
    X, scores = rng.normal(size=(50, 4)), rng.normal(size=(50, loss.outputs))
    response = Response(rng.integers(n_classes, size=50), rng.uniform(1, 3, 50))
    inverted = wald.inverse(wald.information(loss, X, scores, response.weights))
    assert wald.leverage(loss, X, response, scores, inverted).sum() == pytest.approx(4)


def test_a_confounder_that_bends_is_controlled_for_and_listed():
    found = []
    for seed in range(20):
        z, other, first, second = np.random.default_rng(seed).normal(size=(4, 500))
        columns = {"z": z, "other": other, "treated": 1 * (np.abs(z) + 0.3 * first > 0.8)}
        table = pl.DataFrame(columns | {"y": z + 0.6 * np.abs(z) + second})
        summary = fw.fit(table, "y", models="ridge", force="treated", **WHOLE).summary()
        found += summary["inference"]
    # With z as a straight line, the estimate is about 0.5.
    assert np.mean([each["value"] for each in found]) == pytest.approx(0, abs=0.08)
    assert sum(each["low"] < 0 < each["high"] for each in found) >= 18
    assert summary["controls"] == ["z", "other"] and "z and other" in summary["inference_method"]
