import json

import numpy as np
import polars as pl
import pytest
from made_tables import QUICK, mixed_table
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import fbeta_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw

SEALED = {"test_size": 0.25, **QUICK}
CHOSEN = ("choice", "cv", "candidates", "threshold", "curves", "coefficients")


@pytest.mark.parametrize(("n_classes", "metric"), [(0, "rmse"), (2, "f2")])
def test_test_rows_change_neither_the_choice_nor_the_cv_scores(n_classes, metric):
    table, test = mixed_table(n_classes=n_classes), mixed_table(80, 1, n_classes)
    wild = test.with_columns(pl.col("a") * 1e3, pl.col("y").reverse(), colour=pl.lit("purple"))
    first, second = (fw.fit(table, "y", test=each, metric=metric, **QUICK).summary() for each in (test, wild))
    assert {key: first[key] for key in CHOSEN} == {key: second[key] for key in CHOSEN}
    assert first["test"][metric] != second["test"][metric]


def test_sealed_rows_change_nothing_either():
    from foldwise.core.folds import Layout, hold_out

    table = mixed_table()
    sealed = pl.Series(hold_out(Layout(table.height), 0.25, 0)[1])
    spoiled = table.with_columns(
        pl.when(sealed).then(pl.col(name) * 1e6).otherwise(name).alias(name) for name in "aby"
    )
    first, second = (fw.fit(each, "y", refit_all=False, **SEALED).summary() for each in (table, spoiled))
    assert {key: first[key] for key in CHOSEN} == {key: second[key] for key in CHOSEN}


def test_columns_and_rows_are_accounted_for():
    table = mixed_table().with_columns(
        customer_id=pl.int_range(240),
        same=pl.lit(1.0),
        remark=pl.format("said {} things", pl.int_range(240)),
        y=pl.when(pl.int_range(240) >= 8).then("y"),
    )
    summary = fw.fit(table, "y", **SEALED).summary()
    assert summary["rows"] == {"read": 240, "used": 232, "train": 174, "test": 58}
    assert summary["set_aside"] == {"customer_id": "an identifier", "same": "constant"}
    assert [summary["columns"][name] for name in ("a", "colour", "remark", "same", "y")] == [
        "number",
        "category",
        "text",
        "ignored",
        "target",
    ]
    assert any("8 rows" in notice for notice in summary["notices"])


@pytest.mark.parametrize(("share", "noticed"), [(0.02, True), (0.25, False)])
def test_a_tiny_test_size_is_obeyed_with_a_notice(share, noticed):
    summary = fw.fit(mixed_table(), "y", test_size=share, **QUICK).summary()
    assert summary["rows"]["test"] == round(240 * share)
    assert any("too few for a firm score" in notice for notice in summary["notices"]) == noticed


def test_rules_trade_score_for_simplicity():
    table = mixed_table()
    found = {
        rule: fw.fit(table, "y", rule=rule, degree=2, **SEALED).summary() for rule in ("min", "paired", "1se")
    }
    assert found["min"]["cv"]["value"] == min(each["cv"]["value"] for each in found["min"]["candidates"])
    assert found["min"]["cv"]["value"] < found["paired"]["cv"]["value"] < found["1se"]["cv"]["value"]
    sizes = [found[rule]["choice"]["complexity"] for rule in ("min", "paired", "1se")]
    assert sizes == sorted(sizes, reverse=True)


def test_the_threshold_is_the_one_that_predict_uses():
    table, test = mixed_table(400, n_classes=2), mixed_table(200, 1, 2)
    study = fw.fit(table, "y", metric="f2", positive="q", test=test, **QUICK)
    summary, predicted = study.summary(), study.model.predict(test)
    assert summary["threshold"] < 0.5
    assert ((study.model.predict_proba(test)[:, 1] > summary["threshold"]) == (predicted == "q")).all()
    assert summary["test"]["f2"]["value"] == pytest.approx(
        fbeta_score(test["y"], predicted, beta=2, pos_label="q")
    )
    assert summary["baseline"]["f2"] == pytest.approx(
        fbeta_score(test["y"], ["q"] * 200, beta=2, pos_label="q")
    )


@pytest.mark.parametrize("demand", ["precision", "recall"])
def test_a_demand_sets_the_threshold(demand):
    summary = fw.fit(mixed_table(600, n_classes=2), "y", **{f"min_{demand}": 0.95}, **SEALED).summary()
    assert summary["threshold_tuning"]["met"]
    assert 0.95 <= summary["threshold_tuning"][demand] < 0.97


def test_an_unreachable_demand_is_said():
    study = fw.fit(mixed_table(n_classes=2), "y", min_precision=0.99, min_recall=0.99, **SEALED)
    assert not study.summary()["threshold_tuning"]["met"]


def test_whole_weights_equal_repeated_rows():
    table = mixed_table(120).with_columns(w=pl.int_range(120) % 3 + 1, g=pl.int_range(120))
    repeated = table[np.repeat(np.arange(120), table["w"])].with_columns(w=pl.lit(1.0))
    test = mixed_table(60, 1).with_columns(w=pl.lit(1.0), g=pl.int_range(60) + 500)
    options = {"weight": "w", "group": "g", "test": test, "degree": 2, **QUICK}
    first, second = (fw.fit(each, "y", **options) for each in (table, repeated))
    assert first.summary()["cv"]["value"] == pytest.approx(second.summary()["cv"]["value"], rel=1e-8)
    np.testing.assert_allclose(first.model.predict(test), second.model.predict(test), rtol=1e-7)


def test_an_unseen_group_gets_the_training_mean():
    table = {"g": list("ABCDABCD"), "copy": list("ABCDABCD"), "y": [1, 5, 2, 8, 1, 5, 2, 8]}
    summary = fw.fit(table, "y", group="g", models="ols", folds="loo", metric="mse", **QUICK).summary()
    assert summary["test_method"] == "nested-cv"
    assert [summary["cv"]["value"], summary["test"]["mse"]["value"]] == pytest.approx([40 / 3] * 2)


def test_r2_under_leave_one_out_is_pooled():
    table = {"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 5, 4]}
    summary = fw.fit(table, "y", models="ols", degree=1, folds="loo", metric="r2", **QUICK).summary()
    assert summary["cv"]["value"] == pytest.approx(0.094260, abs=1e-6)


def test_auc_is_not_pooled_over_left_out_rows():
    table = {"x": [0.0] * 11 + [1e-9], "y": [0, 1] * 6}
    summary = fw.fit(table, "y", folds="loo", metric="auc", **QUICK).summary()
    assert summary["candidates"][-1]["cv"]["value"] == 0.5
    assert any("stratified folds replace loo" in notice for notice in summary["notices"])


def test_a_class_missing_from_a_fold_keeps_its_column():
    table = {"x": list(range(9)), "y": list("aaaabbbbc")}
    study = fw.fit(table, "y", folds=3, **QUICK)
    assert study.model.predict_proba(table).shape == (9, 3)
    assert any("'c'" in notice and "cannot be learned" in notice for notice in study.summary()["notices"])


def test_rare_positives_leave_no_fold_without_an_auc():
    table = {"x": list(range(9)), "y": [0] * 7 + [1] * 2}
    summary = fw.fit(table, "y", folds=3, metric="auc", **QUICK).summary()
    assert summary["validation"].startswith("2 folds")
    assert summary["cv"]["value"] == 1


def test_far_apart_classes_score_one():
    x = np.concatenate([np.arange(10), 100 + np.arange(10), 200 + np.arange(10)])
    test = fw.fit({"x": x, "y": np.repeat(list("abc"), 10)}, "y", folds=3, **QUICK).summary()["test"]
    assert test["accuracy"]["value"] == test["auc"]["value"] == 1


def test_the_latest_rows_are_tested_whatever_the_order():
    rng = np.random.default_rng(0)
    day, x = rng.permutation(200), rng.normal(size=200)
    table = {"day": day, "x": x, "y": x + 10 * (day >= 160)}
    summary = fw.fit(table, "y", time="day", **QUICK).summary()
    assert summary["cv"]["value"] < 0.01
    assert summary["test"]["rmse"]["value"] == pytest.approx(10, abs=0.01)


def test_a_log_target_reports_errors_in_its_own_units():
    table, test = (mixed_table(seed=seed).with_columns(pl.col("y").truediv(4).exp()) for seed in (0, 1))
    study = fw.fit(table, "y", log_target=True, test=test, **QUICK)
    errors = study.model.predict(test) - test["y"].to_numpy()
    assert study.summary()["test"]["rmse"]["value"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert 0.5 < study.summary()["cv"]["value"] / np.sqrt(np.mean(errors**2)) < 2


def test_refit_all_learns_from_the_test_rows_only_after_the_test():
    table, test = mixed_table().drop("a"), mixed_table(60, 1).drop("a").with_columns(colour=pl.lit("pink"))
    options = {"models": "ols", "degree": 1, **QUICK}
    before, after = (fw.fit(table, "y", test=test, refit_all=each, **options) for each in (False, True))
    assert before.summary()["test"] == after.summary()["test"]
    together = fw.fit(pl.concat([table, test]), "y", test=test, **options)
    np.testing.assert_allclose(after.model.predict(test), together.model.predict(test), rtol=1e-9)


def test_the_test_score_of_an_ensemble_is_its_own():
    table, test = mixed_table(), mixed_table(60, 1)
    single, ensemble = (fw.fit(table, "y", test=test, ensemble=each, **QUICK) for each in (False, True))
    predicted = ensemble.model.predict(test)
    assert ensemble.summary()["test"]["mse"]["value"] == pytest.approx(
        np.mean((predicted - test["y"].to_numpy()) ** 2)
    )
    assert 1e-6 < np.abs(predicted - single.model.predict(test)).mean() < 0.1


def test_an_ensemble_with_as_many_folds_as_rows():
    table = {"x": [1, 2, 3, 4, 5], "y": [2, 4, 6, 8, 10]}
    study = fw.fit(table, "y", models="ols", degree=1, folds=5, ensemble=True, **QUICK)
    assert study.model.predict({"x": [6]}) == pytest.approx([12])


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("out of order")


def test_a_failing_candidate_is_reported_and_the_others_go_on():
    summary = fw.fit(mixed_table(), "y", models=["ridge", fw.Candidate(Broken())], **SEALED).summary()
    (broken,) = (each for each in summary["candidates"] if each["model"] == "Broken")
    assert summary["choice"]["model"] == "ridge"
    assert broken["cv"]["value"] is None and "out of order" in broken["cv"]["reason"]
    with pytest.raises(fw.FoldwiseError, match="out of order"):
        fw.fit(mixed_table(), "y", models=[fw.Candidate(Broken())], **SEALED)


def test_a_stated_complexity_feeds_the_razor():
    x = np.random.default_rng(0).uniform(-1, 1, 200)
    tree = fw.Candidate(DecisionTreeRegressor(), {"max_depth": [8, 2, None, 4]}, complexity="max_depth")
    summary = fw.fit({"x": x, "y": np.digitize(x, [-0.3, 0.4])}, "y", models=[tree], **SEALED).summary()
    assert summary["choice"]["params"] == {"max_depth": 2}


def test_without_an_order_the_best_mean_wins():
    neighbours = fw.Candidate(KNeighborsRegressor(), {"n_neighbors": [1, 7, 9, 60]})
    summary = fw.fit(mixed_table(), "y", models=[neighbours], **SEALED).summary()
    assert summary["choice"]["params"] == summary["best"]["params"]
    assert any("no order of complexity" in notice for notice in summary["notices"])


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        ("bridge", 0),
        ("svm", 2),
        ("svm", 3),
        ("svm-rbf", 0),
        ("svm-rbf", 3),
        ("boosting", 2),
        ("logistic-l1", 3),
    ],
)
def test_every_model_is_diagnosed_and_beats_the_constant(model, n_classes):
    study = fw.fit(mixed_table(300, n_classes=n_classes), "y", models=model, folds=3, test_size=0.3)
    summary = json.loads(json.dumps(study.summary(), allow_nan=False))
    assert summary["test"][summary["metric"]]["value"] < summary["baseline"][summary["metric"]]
    parts = summary["diagnosis"]["across_degrees"]
    np.testing.assert_allclose(np.add(parts["variance"], parts["bias_and_noise"]), parts["error"])
    assert summary["diagnosis"]["gap"]["e_in"] < summary["diagnosis"]["gap"]["e_out"]


def test_a_study_gives_tables_figures_and_a_page_and_prints_nothing(capfd):
    table = mixed_table()
    study = fw.fit(table.to_pandas(), "y", test_size=0.25, folds=4, degree=2)
    assert study.summary() == fw.fit(table, "y", test_size=0.25, folds=4, degree=2).summary()
    assert set(study.candidates["model"]) == {"ridge", "lasso", "baseline"}
    assert study.coefficients.filter(term="a")["value"].item() == pytest.approx(0.1, abs=0.04)
    assert {"alpha", "held_out", "training"} <= set(study.curves["penalty"].columns)
    assert {isinstance(each, Figure) for each in study.figures().values()} == {True}
    assert study._repr_html_().startswith("<iframe")
    assert capfd.readouterr() == ("", "")


def test_coefficients_are_in_the_columns_own_units():
    rng = np.random.default_rng(0)
    size, kind = rng.normal(1e4, 50, 60), rng.choice(["flat", "house"], 60)
    table = {"size": size, "kind": kind, "y": 7 + 0.25 * size + 30 * (kind == "house")}
    summary = fw.fit(table, "y", models="ols", degree=1, **SEALED).summary()
    assert {each["term"]: each["value"] for each in summary["coefficients"]} == pytest.approx(
        {"size": 0.25, "kind = house": 30}
    )
    assert summary["intercepts"] == pytest.approx([7])
