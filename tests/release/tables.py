"""A made-up table of loans, with gaps, categories, dates, a skewed column and cells as people type them."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

FEATURES = ["age", "income", "debt", "region", "owner", "opened"]
AS_TYPED = ["rate", "load", "called", "insured"]
REGION_EFFECTS = {"north": 0.0, "south": 1.0, "east": -1.0}


def loans(n_rows=300, seed=0):
    """The numeric targets are `spend`, `fee`, `balance` (positive) and `claims` (a count over `years`).

    The others are `late` (two classes), `grade` (three) and `stars` (five, written as whole numbers).
    """
    rng = np.random.default_rng(seed)
    age = rng.normal(45, 10, n_rows).round()
    income = rng.lognormal(3, 0.7, n_rows).round(2)
    debt = rng.normal(0, 1, n_rows).round(3)
    region = rng.choice(list(REGION_EFFECTS), n_rows)
    owner = rng.choice(["yes", "no"], n_rows)
    days = rng.integers(0, 900, n_rows)
    signal = (
        (age - 45) / 10 * (1 + debt)
        + 3 * (np.log(income) - 3)
        + np.array([REGION_EFFECTS[each] for each in region])
        + (0.5 + 1.5 * debt) * (owner == "yes")
        + (days - 450) / 400
    )
    noisy = signal + rng.logistic(0, 0.7, n_rows)
    years = rng.uniform(0.2, 3, n_rows).round(2)
    branch = np.where(rng.random(n_rows) < 0.03, rng.integers(2, 12, n_rows), rng.integers(0, 2, n_rows))
    rate, load = rng.uniform(1, 20, n_rows), rng.uniform(10, 90, n_rows)
    called = [datetime(2024, 1, 1) + timedelta(hours=int(each)) for each in rng.integers(0, 9000, n_rows)]
    insured = rng.random(n_rows) < 0.4
    fee = rate + load / 10 + 4 * insured + np.array([each.hour / 4 + each.month / 3 for each in called])
    table = pl.DataFrame(
        {
            "id": [f"L{row:04}" for row in range(n_rows)],
            "age": age,
            "income": income,
            "debt": debt,
            "region": region,
            "owner": owner,
            "opened": [date(2020, 1, 1) + timedelta(int(each)) for each in days],
            "branch": np.array(list("abcdefghijkl"))[branch],
            "years": years,
            "rate": [f"{each:.1f}%" for each in rate],
            "load": [f"{each:.0f} kg" for each in load],
            "called": [f"{each:%d/%m/%Y %H:%M}" for each in called],
            "insured": insured,
            "fee": (fee + rng.normal(0, 0.3, n_rows)).round(2),
            "claims": rng.poisson(years * np.exp(0.3 * signal)),
            "spend": (20 + signal + rng.normal(0, 0.3, n_rows)).round(3),
            "balance": np.exp(4 + 0.3 * noisy).clip(max=300).round(2),
            "late": np.where(noisy > 1, "yes", "no"),
            "grade": np.array(["low", "middle", "high"])[np.digitize(noisy, [-1, 1])],
            "stars": 1 + np.digitize(noisy, [-2.5, -0.5, 1, 3]),
        }
    )
    return table.with_columns(
        pl.when(pl.Series(rng.random(n_rows) > 0.06)).then(name).alias(name)
        for name in ("age", "region", "opened")
    )


def new_loans():
    """Rows with what training never saw: a level, a gap in `debt`, and values far out of range."""
    table = loans(20, seed=1).with_columns(pl.col("age") + 12)
    table[0, "region"] = "west"
    table[1, "income"] = 600.0
    table[2, "income"] = -4.0
    table[3, "age"] = 140.0
    table[4, "debt"] = -9.0
    table[5, "debt"] = None
    table[6, "owner"] = None
    table[7, "opened"] = date(2031, 7, 4)
    table[8, "opened"] = date(1999, 12, 31)
    for name in FEATURES:
        table[9, name] = None
    table[10, "branch"] = "f"
    table[11, "income"], table[11, "age"], table[11, "region"] = 90_000.0, 140.0, "south"
    return table
