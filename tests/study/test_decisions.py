"""Thresholds, subgroups, the rows behind a score, and comparing two runs."""

import json

import numpy as np
import polars as pl
import pytest
from made_tables import QUICK, claims_table, mixed_table
from sklearn.metrics import log_loss, roc_auc_score

import foldwise as fw
from foldwise.cli import main

LINEAR = {**QUICK, "models": "logistic-l2", "degree": 1}


@pytest.fixture(scope="module")
def churn():
    return mixed_table(1_500, n_classes=2).with_columns(pl.col("y").replace({"p": "=stay", "q": "-leave"}))


def test_a_cost_ratio_sets_the_threshold(churn):
    study = fw.fit(churn, "y", cost_ratio=4, positive="-leave", **LINEAR)
    found, test = study.summary(), study.held_out.filter(part="test")
    assert found["threshold"] == pytest.approx(0.2) == study.model.threshold
    wrong = test.filter(pl.col("truth") != pl.col("prediction"))["truth"]
    cost = (4 * (wrong == "-leave").sum() + (wrong == "=stay").sum()) / test.height
    assert found["costs"]["model"]["value"] == pytest.approx(cost)


def test_a_share_sets_the_threshold(churn):
    study = fw.fit(churn, "y", flag_share=0.1, positive="-leave", **LINEAR)
    assert (study.held_out.filter(part="cv")["prediction"] == "-leave").mean() == pytest.approx(0.1)
    assert study.summary()["share_flagged"]["value"] == pytest.approx(0.1, abs=0.04)
    with pytest.raises(fw.FoldwiseError, match="both set the threshold"):
        fw.fit(churn, "y", flag_share=0.1, cost_ratio=2)


@pytest.mark.parametrize("options", [{}, {"test_size": 0, "folds": 3}])
def test_subgroups_are_scored_on_their_own_test_rows(options):
    table = mixed_table(900).with_columns(site=pl.int_range(900) % 3)
    table = table.with_columns(
        y=pl.col("y") + (pl.col("site") == 2) * np.random.default_rng(1).normal(0, 4, 900)
    )
    study = fw.fit(table, "y", by="site", drop="site", models="ridge", **QUICK, **options)
    found, own = study.summary(), study.held_out.filter(pl.col("row") % 3 == 2, part="test")
    assert found["by"]["site"]["2"]["rows"] == own.height
    assert found["by"]["site"]["2"]["mae"]["value"] == pytest.approx(
        (own["truth"] - own["prediction"]).abs().mean()
    )
    assert "subgroup" in [each["code"] for each in found["findings"]]


def test_the_test_score_follows_from_the_held_out_rows(churn):
    table = churn.with_columns(w=pl.col("c") + 0.1, y=pl.when(pl.int_range(1_500) != 3).then("y"))
    study = fw.fit(table, "y", weight="w", positive="=stay", **LINEAR)
    held, found = study.held_out, study.summary()
    assert held["truth"].equals(table["y"][held["row"]], check_names=False)
    assert held.height == 1_499 and 3 not in held["row"]
    test, cv = held.filter(part="test"), held.filter(part="cv")
    auc = roc_auc_score(test["truth"] == "=stay", test["probability_=stay"], sample_weight=test["weight"])
    assert found["test"]["auc"]["value"] == pytest.approx(auc)
    loss = log_loss(cv["truth"] == "=stay", cv["probability_=stay"], sample_weight=cv["weight"])
    assert found["cv"]["value"] == pytest.approx(loss)


def test_the_file_of_held_out_rows_goes_with_its_run(churn, tmp_path):
    asked, plain = (fw.fit(churn, "y", held_out=held_out, **LINEAR) for held_out in (True, False))
    asked.save(tmp_path)
    assert ",'=stay," in (tmp_path / "held-out.csv").read_text()
    plain.save(tmp_path)
    assert not (tmp_path / "held-out.csv").exists()
    (tmp_path / "held-out.csv").write_text("my,own\n1,2\n")
    plain.save(tmp_path)
    with pytest.raises(fw.FoldwiseError, match="not written by foldwise"):
        asked.save(tmp_path)
    assert (tmp_path / "held-out.csv").read_text() == "my,own\n1,2\n"


@pytest.mark.parametrize(
    ("table", "target", "options", "metric"),
    [
        (mixed_table(600), "y", {"models": "ridge"}, "rmse"),
        (mixed_table(150), "y", {"models": "ridge", "folds": 4}, "r2"),
        (mixed_table(600, n_classes=3), "y", {"models": "logistic-l2"}, "accuracy"),
        (
            mixed_table(600).with_columns(y=pl.col("y") > 6),
            "y",
            {"models": "logistic-l2", "metric": "f2"},
            "f2",
        ),
        (claims_table(), "claims", {"exposure": "years", "models": "ols"}, "d2"),
    ],
)
def test_a_comparison_is_the_difference_of_the_test_scores(table, target, options, metric):
    a, b = (
        fw.fit(table, target, drop=drop, degree=1, **QUICK, **options) for drop in (table.columns[:2], ())
    )
    expected = b.summary()["test"][metric]["value"] - a.summary()["test"][metric]["value"]
    difference = fw.compare(a, b)[metric]
    assert difference.low < difference.value < difference.high
    assert difference.value == pytest.approx(expected)
    assert fw.compare(a, a)[metric].value == 0


def test_the_command_compares_two_folders(churn, tmp_path, capsys):
    a, b = (fw.fit(churn, "y", drop=drop, held_out=True, **LINEAR) for drop in (["a", "b"], ()))
    a.save(tmp_path / "a")
    b.save(tmp_path / "b")
    assert not main(["compare", str(tmp_path / "a"), str(tmp_path / "b"), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["differences"] == fw.compare(a, b).summary()["differences"]
    assert found["sentence"].startswith("Run B is better on log-loss")
    (tmp_path / "b" / "held-out.csv").write_text("row,part\n")
    assert main(["compare", str(tmp_path / "a"), str(tmp_path / "b")]) == 2
    (tmp_path / "b" / "held-out.csv").unlink()
    assert main(["compare", str(tmp_path / "a"), str(tmp_path / "b")]) == 2
    assert "--held-out" in capsys.readouterr().err


def test_held_out_rows_may_be_saved_again_by_a_spreadsheet_but_not_emptied(tmp_path):
    rows = claims_table().with_columns(pl.col("years") / 7)
    study = fw.fit(rows, "claims", weight="years", models="ols", degree=1, held_out=True, **QUICK)
    study.save(tmp_path)
    cells = study.held_out.with_columns(pl.col("truth").cast(int), pl.col("weight").round_sig_figs(15))
    cells.write_csv(tmp_path / "held-out.csv", include_bom=True, line_terminator="\r\n")
    assert fw.compare(study, tmp_path)["rmse"].value == pytest.approx(0, abs=1e-12)
    cells.with_columns(prediction=pl.when(pl.col("truth") > 0).then("prediction")).write_csv(
        tmp_path / "held-out.csv"
    )
    with pytest.raises(fw.FoldwiseError, match="unchanged"):
        fw.compare(study, tmp_path)


def test_runs_on_other_test_rows_are_refused(churn):
    a, b = (fw.fit(churn, "y", seed=seed, **LINEAR) for seed in (0, 1))
    with pytest.raises(fw.FoldwiseError, match="--seed"):
        fw.compare(a, b)
