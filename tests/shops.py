"""A small synthetic table with categories, missing values, a date, a skewed number and an interaction."""

from datetime import date, timedelta

import numpy as np
import polars as pl

QUICK = {"diagnose": False, "test_size": 0.25, "degree": 1, "folds": 3, "jobs": 1}
FEATURES = ["size", "income", "region", "opened"]
QUICK_FLAGS = "--no-diagnose --test-size 0.25 --degree 1 --folds 3"
FIT = f"fit shops.csv --target sales --drop closed --models ridge {QUICK_FLAGS}"


def shops(n=120, seed=0):
    """The targets are `sales`, a number, and `closed`, yes or no."""
    rng = np.random.default_rng(seed)
    size, income = rng.normal(50, 10, n).round(1), rng.lognormal(3, 1.3, n).round(2)
    region, day = rng.integers(3, size=n), rng.integers(1500, size=n)
    signal = (size - 50) / 5 + np.sqrt(income) / 2 + 2 * region + day / 500 + ((size - 50) / 8) ** 2
    sales = (signal + rng.normal(0, 0.5, n)).round(3)
    return pl.DataFrame(
        {
            "id": [f"{row:05}" for row in range(n)],
            "size": np.where(rng.random(n) < 0.08, np.nan, size),
            "income": income,
            "region": np.array(["north", "south", "서울"])[region],
            "opened": [date(2020, 1, 1) + timedelta(int(each)) for each in day],
            "sales": sales,
            "closed": np.where(sales + rng.normal(0, 1, n) < 6, "yes", "no"),
        },
        nan_to_null=True,
    )
