"""`fit --bands` and `export --points`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from by_hand import added_up, band_of
from databases import on_sqlite
from scipy.special import expit

import foldwise as fw
from foldwise.learners.additive.bands import roundest

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
QUICK = "--no-diagnose --folds 3 --test-size 0.2 --jobs 1 --rule min --out table"


def borrowers(seed, n=1_200):
    random = np.random.default_rng(seed)
    age, income = random.uniform(18, 80, n).round(1), random.lognormal(10.5, 0.5, n).round()
    months = random.choice([-9, -8, *range(40)], n, p=[0.05, 0.05, *[0.0225] * 40])
    home, years = random.choice(["own", "rent", "=1+1"], n), random.uniform(0.5, 2, n).round(2)
    risk = -1.5 * (age > 50) - np.log(income / 36_000) + (home == "rent") + (months == -9) - months / 40
    columns = {
        "age": np.where(random.random(n) < 0.05, np.nan, age),
        "income": income,
        "months": months,
        "home": home,
        "years": years,
        "bad": np.where(random.random(n) < expit(risk), "yes", "no"),
        "claims": random.poisson(years * np.exp(risk)),
        "loss": np.maximum(3 + 2 * risk + random.normal(0, 0.1, n), 0),
    }
    return pl.DataFrame(columns, nan_to_null=True)


@pytest.fixture
def tabled(cli):
    """The table of points, and new rows that lie on the cuts, beyond the range, in gaps and at new levels."""

    def run(flags):
        borrowers(0).write_csv("loans.csv")
        odd = {"age": [50, 1_000, None], "income": [None, 0, 40_000], "months": [None, -9, 0], "years": 2.0}
        odd = pl.DataFrame(odd | {"home": ["boat", None, "own"]})
        new = pl.concat([borrowers(1, 200), odd], how="diagonal_relaxed")
        new.write_csv("fresh.csv")
        fitted = cli(f"fit loans.csv --features age,income,months,home --bands 5 {QUICK} {flags}")
        assert fitted.status == 0 and cli("export table --points points.csv").status == 0, fitted.err
        return pl.read_csv("points.csv"), new, pl.read_csv(cli("predict table fresh.csv").out.encode())

    return run


def test_a_scorecard(cli, tabled):
    card, new, predicted = tabled("--target bad --decreasing income")
    assert card.columns == ["column", "band", "effect", "points"]
    odds = 50 * 2 ** ((added_up(card, new, "points").sum(axis=1) - 600) / 20)
    np.testing.assert_allclose(1 / (1 + odds), predicted["probability_yes"], rtol=1e-10)
    np.testing.assert_allclose(expit(added_up(card, new, "effect").sum(axis=1)), 1 / (1 + odds), rtol=1e-10)
    assert {"-9", "-8"} < set(card.filter(column="months")["band"]) and "'=1+1" in card["band"]

    for name in ("age", "income", "months"):
        bands = [band for band in card.filter(column=name)["band"] if "," in band]
        own = [band_of(card, name, cell) for cell in borrowers(0)[name]]
        assert 1 < len(bands) <= 5 and min(map(own.count, bands)) >= 0.03 * len(own)
    assert any(band.endswith(", 50]") for band in card.filter(column="age")["band"])
    incomes = card.filter(column="income")[:-1]
    assert all(band.endswith("00]") for band in incomes["band"][:-1]) and incomes["points"].is_sorted()

    found = on_sqlite(cli("export table --sql sqlite").out, pl.read_csv("fresh.csv", infer_schema=False))
    np.testing.assert_allclose(found["probability_yes"], predicted["probability_yes"], rtol=1e-10)
    for row, given in zip(
        new.to_dicts(), cli("predict table fresh.csv --reasons 1 --json").json, strict=True
    ):
        if name := given["reason_1"]:
            line = card.filter(column=name, band=band_of(card, name, row[name]))
            assert given["effect_1"] == pytest.approx(line["effect"].item())
    assert "at most 5 bands" in Path("table/report.html").read_text("utf-8")
    assert json.loads(Path("table/summary.json").read_bytes())["choice"]["params"]["bands"] == 5


def test_a_rate_table(tabled):
    rates, new, predicted = tabled("--target claims --exposure years")
    assert rates.columns == ["column", "band", "effect", "factor"] and "years" in rates["band"][0]
    by_hand = new["years"] * added_up(rates, new, "factor").prod(axis=1)
    np.testing.assert_allclose(by_hand, predicted["prediction"], rtol=1e-10)


def test_the_table_of_a_number_gives_its_limits(tabled):
    table, new, predicted = tabled("--target loss")
    total = added_up(table, new, "effect").sum(axis=1)
    assert table.row(-1) == ("(limit)", "at least", 0) and total.min() < 0
    np.testing.assert_allclose(np.maximum(total, 0), predicted["prediction"], atol=1e-10)


def test_cuts_are_learned_inside_each_fold():
    """Cuts that had seen the held-out rows would make noise look predictable."""
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(150, 21))).rename({"column_0": "y"})
    study = fw.fit(table, "y", bands=8, test_size=0.2, folds=5, diagnose=False, jobs=1)
    scores = {each["model"]: each["cv"]["value"] for each in study.summary()["candidates"]}
    assert scores["additive"] > 0.98 * scores["baseline"]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (43_210, 45_100, 45_000),
        (71, 72, 71),
        (-3, 0.2, 0),
        (-3, 0, -3),
        (0.29, 0.31, 0.3),
        (1e-9, 2e-9, 1e-9),
    ],
)
def test_the_roundest_number(low, high, expected):
    assert roundest(low, high) == expected


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("export run --points points.csv", ["not a table", "--bands"]),
        ("export run", ["--sql", "--points"]),
        ("export run --sql sqlite --points points.csv", ["--sql", "--points"]),
        ("export run --points shops.csv", ["not written by foldwise"]),
        ("fit shops.csv --target sales --bands 1", ["--bands"]),
        ("fit shops.csv --target sales --bands 4 --models boosting", ["'boosting' cannot obey --bands"]),
        ("fit shops.csv --target sales --bands 4 --pairs 2", ["--bands cannot go with --pairs"]),
        ("fit shops.csv --target sales --bands 4 --ensemble", ["--bands cannot go with --ensemble"]),
        ("fit shops.csv --target sales --bands 4 --force size", ["--bands cannot go with --force"]),
    ],
)
def test_refusals_change_no_file(cli, files, command, words):
    before = files()
    cli(command).refused(*words)
    assert files() == before
