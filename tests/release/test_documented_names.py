"""The names that the last release's user docs show are still there. Any other name may change."""

import inspect
import json
import re
from operator import attrgetter

import numpy as np
import polars as pl
import pytest
from release.tables import loans, new_loans
from sklearn.linear_model import LinearRegression

import foldwise as fw
from foldwise.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")

READING = (
    "memory-limit encoding separator decimal date-order header-row sheet missing categories numbers dates"
)
FIT_OPTIONS = f"""{READING} target features drop force exposure weight group time task positive log-target
    loss power models degree pairs q l1-ratio folds test-size test seed metric rule min-precision min-recall
    cost-ratio flag-share require ensemble refit-all by held-out diagnose jobs scheduler"""
FLAGS = {
    "demo": "out json",
    "fit": f"{FIT_OPTIONS} out config json no-diagnose",
    "predict": f"{READING} out keep interval reasons threshold top strict json trust",
    "drift": f"{READING} fail json trust",
    "score": f"""{READING} truth score predicted positive task weight group threshold scale beta loss power
        exposure by cost-ratio out json""",
    "compare": "json",
    "export": "sql table keep",
    "lab": "out json rows noise degree draws seed",
}

SEARCH = "cv rule scoring standardize fit_intercept random_state n_jobs"
# The parameters before the `*` are also given by position.
PARAMETERS = {
    "fit": "data target *",
    "load": "path * trust",
    "score": """truth * score predicted positive beta threshold weight groups classes scale loss power
        exposure by cost_ratio""",
    "bias_variance": "estimator X y *",
    "simulate": "estimator f * n noise draws sampler seed",
    "Candidate": "estimator grid * name complexity raw",
    "Model.predict_interval": "self rows * level",
    "Model.to_sql": "self table * dialect keep",
    "Ridge": f"alpha * penalty_weights {SEARCH}",
    "Lasso": f"alpha * penalty_weights {SEARCH}",
    "ElasticNet": f"alpha l1_ratio * penalty_weights {SEARCH}",
    "Bridge": f"alpha q * {SEARCH}",
    "GLM": f"loss alpha l1_ratio power * penalty_weights {SEARCH}",
    "Logistic": f"C l1_ratio * penalty_weights class_weight {SEARCH}",
    "SVM": f"C * class_weight {SEARCH}",
    "AdditiveRegressor": "* pairs loss power random_state",
    "AdditiveClassifier": "* pairs random_state",
    "Ridge.fit": "self X y sample_weight groups *",
    "GLM.fit": "self X y sample_weight groups * exposure",
    "GLM.predict": "self X * exposure",
    "GLM.score": "self X y * exposure",
    "AdditiveRegressor.fit": "self X y * sample_weight exposure",
    "AdditiveRegressor.predict": "self X * exposure",
}

# Between them, these runs write every key of summary.json.
RUNS = {
    "number": {"target": "spend", "models": "ridge", "force": "debt", "require": 5, "by": "region"},
    "count": {"target": "claims", "models": "ridge", "exposure": "years", "diagnose": False},
    "classes": {"target": "late", "models": "logistic", "cost_ratio": 2, "diagnose": False},
}
SUMMARY = """foldwise target task classes positive rows.read rows.used rows.train rows.test columns
    set_aside metric rule validation seed ensemble refit_all threshold threshold_tuning cv.value cv.low
    cv.high choice.model choice.loss choice.degree choice.params choice.terms choice.complexity best
    candidates.model candidates.loss candidates.degree candidates.params candidates.terms
    candidates.complexity candidates.cv candidates.gain test.rmse.value test.r2.low test.d2.high
    test.deviance deviance.loss deviance.power test_method baseline baseline_reasons per_class confusion
    share_flagged gains.share gains.precision gains.recall gains.lift costs.model costs.flag_all
    costs.flag_none calibration.slope calibration.observed_over_expected dispersion by.region.north.rows
    by.region.north.rmse interval_coverage requirement coefficients intercepts coefficient_unit importance
    importance_loss shared_credit inference.term inference.value inference.low inference.high
    inference.standard_error inference.reference inference.ratio inference.ratio_low inference.ratio_high
    inference_method curves diagnosis findings.code findings.message findings.columns notices"""
TABLES = {
    "candidates": "model cv gain gain_low gain_high",
    "coefficients": "term value per_sd label survival",
    "importance": "column importance low high",
    "effects": "column value effect low high part label",
    "held_out": "row part fold truth prediction",
}


def lost(documented, present):
    return sorted(set(documented.split()) - set(present))


def paths(value, prefix=""):
    """Each key in a JSON value, after the keys that lead to it: `candidates.cv.low`."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield f"{prefix}{key}"
            yield from paths(each, f"{prefix}{key}.")
    elif isinstance(value, list):
        for each in value:
            yield from paths(each, prefix)


@pytest.fixture(scope="module")
def studies():
    table, shared = loans(), {"degree": 1, "folds": 3, "test_size": 0.25, "rule": "min", "held_out": True}
    columns = ["id", "age", "income", "debt", "region"]
    return {
        name: fw.fit(
            table.select(*columns, *{run["target"], run.get("exposure", run["target"])}), **run | shared
        )
        for name, run in RUNS.items()
    }


def test_exports():
    names = """fit Study Candidate load Model compare score bias_variance simulate Ridge Lasso ElasticNet
        Bridge GLM Logistic SVM AdditiveRegressor AdditiveClassifier FoldwiseError FoldwiseWarning"""
    assert lost(names, fw.__all__) == []
    assert issubclass(fw.FoldwiseError, ValueError)


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameters(name):
    signature = inspect.signature(attrgetter(name)(fw))
    in_order, by_name = (part.split() for part in PARAMETERS[name].split("*"))
    assert list(signature.parameters)[: len(in_order)] == in_order
    assert set(by_name) <= set(signature.parameters)
    signature.bind(*in_order, **dict.fromkeys(by_name))


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    assert main([command, "--help"]) == 0
    # A flag counts where it begins a row of the help, and not where a description mentions it.
    starts = re.findall(r"^[│|][ *]{1,5}(--.*?)(?:  |$)", capsys.readouterr().out, re.MULTILINE)
    assert lost(f"{FLAGS[command]} language", re.findall(r"--([\w-]+)", " ".join(starts))) == []


def test_keywords_of_fit(tmp_path):
    def is_known(option):
        with pytest.raises(fw.FoldwiseError) as refusal:
            fw.fit(tmp_path / "absent.csv", **{"target": "y", option.replace("-", "_"): "1"})
        return "no option" not in str(refusal.value)

    assert not is_known("colour")
    assert lost(FIT_OPTIONS, filter(is_known, FIT_OPTIONS.split())) == []


def test_keys_of_the_summary(studies):
    assert lost(SUMMARY, paths([study.summary() for study in studies.values()])) == []


def test_a_study_and_its_model(studies):
    study = studies["number"]
    assert lost("summary figures save model curves", dir(study)) == []
    for name, columns in TABLES.items():
        assert lost(columns, getattr(study, name).columns) == [], name
    assert lost("penalty learning bias-variance-penalty", study.curves) == []
    methods = "predict predict_proba predict_interval explain to_sql drift save classes columns threshold"
    assert lost(methods, dir(study.model)) == []
    assert "baseline" in study.model.explain(new_loans()).columns
    drift = study.model.drift(new_loans())
    assert drift.drifted and drift.columns[0].name in study.model.columns
    difference = fw.compare(study, study)
    assert difference.sentence() and difference["rmse"].low == difference["rmse"].high == 0


def test_what_the_commands_write(studies, tmp_path, monkeypatch, capsys):
    def printed(command):
        assert main([*command.split(), "--json"]) == 0
        return paths(json.loads(capsys.readouterr().out))

    monkeypatch.chdir(tmp_path)
    new_loans().write_csv("new.csv")
    for name in ("number", "classes"):
        studies[name].save(name)
    files = "report.html model.json summary.json held-out.csv"
    assert lost(files, (path.name for path in (tmp_path / "number").iterdir())) == []
    predicted = printed("predict number new.csv --interval 0.9 --reasons 1")
    assert lost("prediction low high reason_1 effect_1", predicted) == []
    assert lost("prediction probability_no probability_yes", printed("predict classes new.csv")) == []
    assert lost("probability_no probability_yes", pl.read_csv("classes/held-out.csv").columns) == []
    keys = "drifted rows metric promised now score_worsened columns"
    assert lost(keys, printed("drift number new.csv")) == []
    assert lost("rows metric sentence differences", printed("compare number number")) == []


def test_attributes_of_results():
    table = loans(60)
    X, y, labels = table.select("income", "debt").to_numpy(), table["spend"], table["late"]
    linear = "coef_ intercept_ converged_ coef_path_ intercept_path_ cv_losses_ cv_approximate_"
    results = [
        (fw.Ridge([0.1, 1], cv=3).fit(X, y), f"{linear} alpha_ alphas_"),
        (
            fw.SVM([0.1, 1], cv=3).fit(X, labels),
            f"{linear} C_ Cs_ classes_ decision_function support_ support_vectors_ margin_",
        ),
        (fw.AdditiveRegressor().fit(X, y), "pairs_ degrees_of_freedom_ converged_"),
        (fw.score(y, predicted=y + 1)["rmse"], "value low high reason"),
        (fw.bias_variance(fw.Ridge(1.0), X, y), "error variance bias_and_noise"),
        (
            fw.simulate(LinearRegression(), np.sin, draws=2),
            "bias_squared variance noise error standard_error X truth mean sd examples",
        ),
    ]
    for result, names in results:
        assert lost(names, dir(result)) == [], type(result)
