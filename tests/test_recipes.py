"""The recipes in the docs run as they are written, on part of each table and with a shorter search."""

import json
import re
import shlex
import sqlite3
from pathlib import Path

import polars as pl
import pytest
from by_hand import added_up

from foldwise.cli import main

PAGE = (Path(__file__).parent.parent / "docs" / "recipes.md").read_text("utf-8")
RECIPES = re.findall(r"^```sh\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
SHORTER = ["--no-diagnose", "--folds", "3", "--test-size", "0.25", "--jobs", "1"]


@pytest.fixture
def follow(data, tmp_path, monkeypatch, capsys):
    """Runs the recipe for a table on every `step`-th row, and gives the last command's output."""

    def run(table, step):
        monkeypatch.chdir(tmp_path)
        header, *rows = (data / table).read_bytes().splitlines(keepends=True)
        Path(table).write_bytes(b"".join([header, *rows[::step]]))
        (recipe,) = (each for each in RECIPES if table in each)
        for _, *words in map(shlex.split, recipe.splitlines()):
            capsys.readouterr()
            shorter = SHORTER if "--bands" in words else [*SHORTER, "--pairs", "2"]
            assert main(words + shorter * (words[0] == "fit")) == 0
        return capsys.readouterr().out

    return run


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_bytes())


def test_churn(follow):
    query = follow("Telco-Customer-Churn.csv", 7)
    costs, calls = summary("churn")["costs"], pl.read_csv("calls.csv")
    assert costs["model"]["high"] < costs["flag_all"]["value"] < costs["flag_none"]["value"]
    assert (calls["prediction"] == "Yes").mean() == pytest.approx(0.1, abs=0.002)
    assert calls.filter(prediction="Yes")["reason_3"].null_count() == 0
    assert ((calls["effect_1"] > 0) == (calls["prediction"] == "Yes")).all()
    assert sqlite3.complete_statement(query + ";") and '"customers"' in query


def test_scorecard(follow):
    follow("heloc.csv", 5)
    card, decisions = pl.read_csv("points.csv"), pl.read_csv("decisions.csv")
    points = added_up(card, pl.read_csv("heloc.csv").head(200), "points").sum(axis=1)
    assert 1 / (1 + 50 * 2 ** ((points - 600) / 20)) == pytest.approx(decisions["probability_Bad"][:200])
    bands = card.filter(pl.col("band").str.contains(","), column="ExternalRiskEstimate")
    assert 2 < len(bands) <= 6 and bands["points"].is_sorted() and decisions["effect_1"].min() > 0
    assert summary("card")["test"]["auc"]["value"] > 0.75


def test_tariff(follow):
    follow("insurance.csv", 1)
    rates, groups = pl.read_csv("rates.csv"), pl.read_csv("insurance.csv")
    claims = groups["Holders"].to_numpy() * added_up(rates, groups, "factor").prod(axis=1)
    assert claims == pytest.approx(pl.read_csv("expected.csv")["prediction"].to_numpy())
    assert claims.sum() == pytest.approx(groups["Claims"].sum(), rel=0.01)
    ages = dict(rates.filter(column="Age")["band", "factor"].rows())
    assert ages["<25"] > 1.3 * ages[">35"]


def test_houses(follow):
    assert "B minus A" in follow("AmesHousing.txt", 8)
    values, prices = pl.read_csv("values.csv"), pl.read_csv("AmesHousing.txt", separator="\t")["SalePrice"]
    assert prices.is_between(values["low"], values["high"]).mean() > 0.85


def test_risk(follow):
    follow("flchain.csv", 7)
    ratios = {each["term"]: each for each in summary("risk")["inference"]}
    assert list(ratios) == ["age", "sex = M"]
    assert 1 < ratios["age"]["ratio_low"] < ratios["age"]["ratio_high"] < 1.2
    assert list(summary("risk")["by"]["sex"]) == ["F", "M"]


def test_spam(follow):
    follow("sms_spam.csv", 4)
    test, messages = summary("filter")["test"], pl.read_csv("sorted.csv")
    assert test["precision"]["value"] > 0.95 and test["recall"]["value"] > 0.7
    assert messages.filter(prediction="spam")["words_1"].str.contains("00000").mean() > 0.5


def test_retraining(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    header, *days = (data / "bike_day.csv").read_bytes().splitlines(keepends=True)
    parts = {"past": days[:365], "spring": days[365:547], "autumn": days[547:], "so-far": days[:547]}
    for name, rows in parts.items():
        Path(f"{name}.csv").write_bytes(b"".join([header, *rows]))
    (recipe,) = (each for each in RECIPES if "--on autumn.csv" in each)
    commands = [words for _, *words in map(shlex.split, recipe.splitlines())]
    codes = [main(words + ["--no-diagnose", "--jobs", "1"] * (words[0] == "fit")) for words in commands]
    assert codes == [0, 0, 0, 1, 0, 0]
    assert "Run B is better" in capsys.readouterr().out


def test_demand(follow):
    assert "promised" in follow("SeoulBikeData.csv", 11)
    assert summary("bikes")["test"]["d2"]["value"] > 0.5
    assert pl.read_csv("demand.csv")["low"].min() >= 0


def test_next_years_figures(follow):
    follow("births.csv", 3)
    ahead = pl.read_csv("next-year.csv")
    assert ahead.height == 365 and ahead["date"][0].startswith("1989-01")
    assert ((ahead["low"] < ahead["prediction"]) & (ahead["prediction"] < ahead["high"])).all()
    last_year = pl.read_csv("births.csv")["births"][-122:].mean()
    assert ahead["prediction"][:122].mean() == pytest.approx(last_year, rel=0.05)


def test_time_to_an_event(follow):
    scored, found = follow("gbsg.csv", 1), summary("relapse")
    (hormon,) = found["inference"]
    assert hormon["term"] == "hormon" and 0.5 < hormon["ratio_low"] < 0.7 < hormon["ratio_high"] < 0.95
    assert found["test"]["concordance"]["low"] > 0.55 and "Concordance" in scored
    risks = pl.read_csv("risks.csv")
    assert risks["prediction"].mean() == pytest.approx(0.357, abs=0.02) and risks["effect_1"].abs().min() > 0
