"""--event from end to end. The figures of R's survival package are with Breslow's ties."""

import json
import sqlite3

import numpy as np
import polars as pl
import pytest
from by_hand import added_up
from learner_cases import prepared
from made_tables import QUICK, event_table
from sklearn.linear_model import Ridge

import foldwise as fw
from foldwise.cli import main
from foldwise.model.format.files import digest
from foldwise.model.points import points_table
from foldwise.objectives.survival import RiskSets, signed
from foldwise.study.explain.hazards import PartialLikelihood, hazard_inference, proportionality
from foldwise.study.search.procedure import search

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")

PLAIN = {"event": "dead", "models": "ols", "folds": 3, **QUICK}
GBSG = ["age", "size", "grade", "nodes", "hormon"]
TABLE = event_table(800)


def cox(table, target="y", **options):
    return fw.fit(table, target, **PLAIN | options)


def ratios(study):
    return {each["term"]: each for each in study.summary()["inference"]}


def codes(study):
    return [each["code"] for each in study.summary()["findings"]]


@pytest.fixture(scope="module")
def study():
    return cox(TABLE, horizon=90, by="area")


@pytest.fixture
def gbsg(data):
    return pl.read_csv(data / "gbsg.csv").select(*GBSG, y="rfstime", dead="status")


def test_tied_and_censored_times_give_the_coefficient_of_r():
    table = {"y": [2, 3, 3, 5, 7, 8, 9, 9], "dead": [1, 1, 0, 1, 0, 1, 0, 1], "x": [1, 1, 1, 0, 1, 0, 0, 0]}
    found = cox(pl.DataFrame(table), folds=2)
    assert found.summary()["coefficients"][0]["value"] == pytest.approx(1.303673, abs=1e-6)
    assert ratios(found)["x"]["standard_error"] == pytest.approx(1.277572, abs=1e-6)


def test_gbsg_gives_the_values_of_r(gbsg):
    found = cox(gbsg, horizon=1826)
    for term, ends in {
        "hormon": (0.7166172, 0.5570424, 0.9219051),
        "nodes": (1.0531472, 1.0380341, 1.0684804),
    }.items():
        assert [ratios(found)[term][key] for key in ("ratio", "ratio_low", "ratio_high")] == pytest.approx(
            ends
        )
    risk = found.model.predict(gbsg)
    assert risk[:2] == pytest.approx([0.4577802, 0.8500313])
    scores = fw.score(gbsg["y"], score=risk, event=gbsg["dead"], horizon=1826)
    assert scores["concordance"].value == pytest.approx(0.6644674)
    assert (scores["concordance"].high - scores["concordance"].low) / 3.92 == pytest.approx(
        0.015592, rel=0.02
    )
    assert 1 - scores.summary()["risk"]["observed"]["value"] == pytest.approx(0.4916449)


def test_weights_and_groups_give_the_robust_errors_of_r(gbsg):
    table = gbsg.with_columns(w=1 + pl.int_range(pl.len()) % 3, k=pl.int_range(pl.len()) // 4)
    hormon = ratios(cox(table, weight="w", group="k"))["hormon"]
    assert hormon["value"] == pytest.approx(-0.32804092)
    assert hormon["standard_error"] == pytest.approx(0.15850594 * np.sqrt(172 / 171))


def test_a_forced_column_gets_coxs_own_interval_beside_a_penalised_model(gbsg):
    found = ratios(cox(gbsg, models="lasso", force="hormon"))
    assert list(found) == ["hormon"] and found["hormon"]["ratio_low"] == pytest.approx(0.5570424)


def test_the_check_of_proportional_hazards_is_that_of_r(gbsg):
    found = ratios(cox(gbsg))
    effects = gbsg[GBSG].to_numpy() * [found[name]["value"] for name in GBSG]
    sets = RiskSets(signed(gbsg["y"].to_numpy(), gbsg["dead"].to_numpy()))
    p = proportionality(PartialLikelihood(sets, effects, effects.sum(axis=1)), None, False)[:, 2]
    assert p == pytest.approx([0.002041688, 0.659226326, 0.001576841, 0.408833538, 0.675636940], rel=1e-4)


def test_an_effect_that_fades_is_reported():
    early = event_table(800, slope=1.5).with_columns(TABLE["noise"])
    late = event_table(800, seed=1, slope=0.0)
    goes_on = early["y"] > 30
    table = early.with_columns(
        y=pl.when(goes_on).then(30 + late["y"]).otherwise("y"),
        dead=pl.when(goes_on).then(late["dead"]).otherwise("dead"),
    )
    x = cox(table).summary()["proportional_hazards"][0]
    assert x["column"] == "x" and x["p"] < 1e-6 and x["late"] < 0.5 < 1.3 < x["early"]


def test_the_truth_is_recovered(study):
    summary, x = study.summary(), ratios(study)["x"]
    assert (summary["task"], summary["event"]) == ("survival", {"column": "dead", "label": "1"})
    assert x["low"] < 0.7 < x["high"] and summary["findings"] == []
    assert all(
        summary["test"][name]["low"] < summary["test"][name]["high"]
        for name in ("concordance", "brier", "deviance")
    )
    assert min(each["p"] for each in summary["proportional_hazards"]) > 0.01
    model = cox(event_table(4_000), horizon=90).model
    hazard = np.exp(0.7 * TABLE["x"] + 0.5 * (TABLE["area"] == "city")).to_numpy() / 100
    for horizon in (None, 20, 170):
        risk = model.predict(TABLE, horizon=horizon)
        assert np.abs(risk + np.expm1(-hazard * (horizon or 90))).mean() < 0.03


def test_a_strong_effect_is_not_flattened_by_a_shared_baseline():
    data, procedure = prepared(event_table(300, slope=4.0), event="dead", models="ridge,ols", folds=2)
    found = search(procedure, data)
    ridge, ols = (min(found.along(path), key=lambda trial: trial.mean) for path in found.paths[1:])
    newton = next(each.value for each in hazard_inference(ols, frozenset())[0] if each.term == "x")
    assert ols.path.predictor(0, [2]).members[0].coef[0][0] == pytest.approx(newton, rel=1e-5)
    assert ridge.mean < 1.005 * ols.mean


def test_the_razors_shrinkage_is_undone_and_the_risks_stay_right_on_average(study):
    shrunk = cox(TABLE, models="ridge", rule="1se", horizon=90)
    risk, plain = shrunk.model.predict(TABLE), study.model.predict(TABLE)
    assert shrunk.summary()["choice"]["complexity"] < 3
    assert risk.mean() == pytest.approx(plain.mean(), abs=0.01) and risk.std() == pytest.approx(
        plain.std(), rel=0.1
    )


def test_a_folds_times_never_reach_its_baseline():
    data, procedure = prepared(event_table(150), event="dead", models="ridge", folds=3)
    splits = procedure.splits(data)
    (path,) = procedure.learners[0].fit(data, splits)
    data.whole.y[splits.valid_rows(0)] *= -0.5
    (changed,) = path.learner(np.arange(len(path))).fit(data, splits)
    before, after = (
        [each.predictor(20, [at]).outcome.baselines for at in (0, 1)] for each in (path, changed)
    )
    assert before[0] == after[0] and before[1] != after[1]


def test_explanations_add_up_to_the_log_of_the_hazard_ratio(study):
    parts, hazards = study.model.explain(TABLE), -np.log1p(-study.model.predict(TABLE))
    assert parts["baseline"].abs().max() < 1e-9
    assert np.ptp(np.log(hazards) - parts.sum_horizontal().to_numpy()) < 1e-6


@pytest.mark.parametrize("options", [{}, {"models": "boosting", "ensemble": True, "pairs": 0}], ids=str)
def test_the_saved_model_and_its_sql_predict_the_same(study, tmp_path, options):
    model, rows = cox(TABLE, **options).model if options else study.model, TABLE.head(40)
    model.save(tmp_path)
    np.testing.assert_array_equal(
        fw.load(tmp_path).predict(rows, horizon=33), model.predict(rows, horizon=33)
    )
    with sqlite3.connect(":memory:") as database:
        database.execute("create table t (x real, noise real, area text)")
        database.executemany("insert into t values (?, ?, ?)", rows["x", "noise", "area"].rows())
        np.testing.assert_allclose(
            np.ravel(database.execute(model.to_sql("t")).fetchall()), model.predict(rows)
        )


def test_a_baseline_that_falls_is_damage(study, tmp_path):
    study.model.save(tmp_path)
    file = json.loads((tmp_path / "model.json").read_bytes())
    file["model"]["target"]["event"]["hazards"].reverse()
    (tmp_path / "model.json").write_text(json.dumps(file | {"sha256": digest(file["model"])}))
    with pytest.raises(fw.FoldwiseError, match="damaged"):
        fw.load(tmp_path)


def test_drift_sees_more_events_but_not_a_shorter_follow_up(study):
    new = event_table(800, seed=5)
    brief = new.with_columns(y=pl.col("y").clip(0, 25), dead=pl.col("dead") * (pl.col("y") <= 25))
    assert not any(study.model.drift(rows).drifted for rows in (new, brief, new.drop("dead")))
    assert study.model.drift(new.with_columns(pl.col("y") / 2)).drifted
    assert study.model.drift(new.with_columns(pl.col("x").shuffle(0))).score_worsened


def test_a_subgroup_with_more_events_than_expected_is_named():
    table = event_table(3_000).with_columns(y=pl.col("y") / (1 + 2 * (pl.col("area") == "town")))
    assert "subgroup" in codes(cox(table, features="x", by="area"))


def test_models_are_compared_on_new_rows(study):
    blind = cox(TABLE, horizon=90, features="noise")
    assert fw.compare(blind, study, on=event_table(seed=3))["concordance"].low > 0.1
    with pytest.raises(fw.FoldwiseError, match="--on"):
        fw.compare(blind, study)


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.with_columns(pl.col("dead").replace_strict({0: "B", 1: "A"})).write_csv("t.csv")
    fit = "fit t.csv --target y --event dead --positive A --models ridge --folds 3 --pairs 0"
    assert main([*fit.split(), "--held-out", "--jobs", "1", "--out", "run"]) == 0
    assert "Risk of the event by" in capsys.readouterr().out
    summary, page = (
        json.loads((tmp_path / "run/summary.json").read_bytes()),
        (tmp_path / "run/report.html").read_text(),
    )
    assert "Who stays free of the event?" in page and "Are the hazards proportional?" in page
    assert (
        "censored row" in summary["diagnosis"]["skipped"]["along_penalty"]
        and summary["diagnosis"]["learning"]
    )

    pl.read_csv("run/held-out.csv").filter(part="test").write_csv("test.csv")
    score = "score test.csv --truth truth --event event --positive A --score prediction"
    score += f" --horizon {summary['horizon']}"
    assert main([*score.split(), "--json"]) == 0
    again = json.loads(capsys.readouterr().out)["metrics"]
    assert all(again[name] == pytest.approx(summary["test"][name]) for name in ("concordance", "brier"))
    assert main([*score.split(), "--by", "part", "--out", "scored"]) == 0
    assert "clearly better than a constant" in capsys.readouterr().out

    assert main(["predict", "run", "t.csv", "--horizon", "30", "--reasons", "1", "--out", "p.csv"]) == 0
    assert pl.read_csv("p.csv")["prediction"].to_list() == pytest.approx(
        fw.load("run").predict(TABLE, horizon=30)
    )
    assert main(["predict", "run", "t.csv", "--horizon", "400"]) == 2
    assert "follow-up in 'y'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"y": pl.col("y") - 5}, {}, "'y' .* duration cannot be negative"),
        ({"dead": 0}, {}, "'dead' .* no event"),
        ({"dead": pl.col("dead") + 1}, {}, "'dead' .* --positive"),
        ({"dead": pl.int_range(pl.len()) % 3}, {}, "'dead' .* Competing risks"),
        ({"censored": "dead"}, {"event": "censored"}, "'censored' .* --positive"),
        ({"y": "area"}, {}, "'y' .* categories"),
        ({}, {"horizon": 1e4}, "follow-up in 'y'"),
        ({}, {"event": None, "horizon": 9}, "--horizon needs --event"),
        ({}, {"force": "dead"}, "named by --event"),
        ({}, {"loss": "gamma"}, "--loss cannot go"),
        ({}, {"folds": "loo"}, "--folds loo cannot go"),
        ({}, {"metric": "rmse"}, "--metric rmse"),
        ({}, {"models": [fw.Candidate(Ridge())]}, "Candidate cannot go"),
    ],
)
def test_what_cannot_be_right_is_refused(change, options, words):
    with pytest.raises(fw.FoldwiseError, match=words):
        cox(TABLE.with_columns(**change), **options)


@pytest.mark.parametrize("labels", [("No", "Yes"), (False, True), ("alive", "dead"), ("censored", "relapse")])
def test_any_plain_spelling_of_the_event_gives_the_same_model(study, labels):
    table = TABLE.with_columns(pl.col("dead").replace_strict(dict(enumerate(labels))))
    assert ratios(cox(table))["x"] == pytest.approx(ratios(study)["x"])


@pytest.mark.parametrize(("target", "drop"), [("death", ()), ("dtime", "death")])
def test_censored_times_get_no_clean_verdict(data, target, drop):
    options = {"models": "ridge" if drop else "logistic-l2", "drop": drop, "folds": 3, **QUICK}
    found = fw.fit(data / "rotterdam.csv", target, **options)
    verdict = " ".join(str(found).split())
    assert codes(found)[0] == "censored" and "Use it" not in verdict
    assert '--target "dtime" --event "death"' in verdict


@pytest.mark.parametrize(
    ("names", "target", "is_raised"),
    [
        (("time", "status"), "time", True),
        (("OS.time", "OS"), "OS", True),
        (("tenure", "Churn"), "tenure", True),
        (("tenure", "Churn"), "Churn", False),
        (("days_since_visit", "dead"), "dead", False),
        (("price", "dead"), "dead", False),
        (("years_employed", "loan_status"), "loan_status", False),
    ],
)
def test_censored_goes_by_the_names_too(names, target, is_raised):
    table = TABLE.rename(dict(zip(("y", "dead"), names, strict=True)))
    found = fw.fit(table, target, models="ols" if target == names[0] else "logistic", folds=3, **QUICK)
    assert ("censored" in codes(found)) == is_raised


@pytest.mark.parametrize("copy", [pl.col("y") / 365, pl.col("dead").replace_strict({0: "open", 1: "closed"})])
def test_a_copy_of_the_duration_or_of_the_event_is_a_leak(copy):
    assert codes(cox(TABLE.head(520).with_columns(copy=copy), models="lasso", folds=2))[0] == "leak"


def test_directions_and_bands_hold_for_the_risk(tmp_path):
    found = cox(TABLE, models=(), bands=4, decreasing="x,noise", horizon=90)
    assert found.summary()["directions"]["disputed"] == ["x"]
    rising = pl.DataFrame({"x": np.linspace(-4, 4, 50), "noise": 0.0, "area": "city"})
    assert (np.diff(found.model.predict(rising)) <= 1e-12).all()
    card = points_table(found.model.predictor)
    product = added_up(card, TABLE, "factor").prod(axis=1)
    assert -np.expm1(-product) == pytest.approx(found.model.predict(TABLE))


def test_a_table_past_the_memory_limit_is_refused(tmp_path):
    event_table(5_000).write_csv(tmp_path / "t.csv")
    with pytest.raises(fw.FoldwiseError, match="--event needs every row in memory"):
        cox(tmp_path / "t.csv", memory_limit="50KB")
