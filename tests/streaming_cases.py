"""A table with every kind of column and role, and the comparison of two studies of it."""

import math

import numpy as np
import polars as pl
from shops import shops

SQUARED = {"target": "sales", "features": "size,income,region", "folds": 3, "test_size": 0.25}
SQUARED |= {"diagnose": False, "jobs": 1}
LOGISTIC = SQUARED | {"target": "closed", "degree": 1, "models": "logistic-l2"}


def table(n=900, seed=0):
    """Some rows lack a target or a weight, and one region appears only in the last rows."""
    rng, row = np.random.default_rng(seed), pl.int_range(pl.len())
    return shops(n, seed).with_columns(
        region=pl.when(row >= n - 6).then(pl.lit("east")).when(row % 31 > 0).then("region"),
        sales=pl.when(row % 97 > 0).then("sales"),
        weight=rng.integers(0, 8, n) / 2,
        owner=pl.Series([f"owner {each}" for each in rng.integers(60, size=n)]),
    )


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, item in items for at, leaf in leaves(item, f"{path}/{key}").items()}


def assert_close(got, wanted, tolerance):
    """Of JSON values: numbers to the tolerance, and all else exactly."""
    got, wanted = leaves(got), leaves(wanted)
    assert got.keys() == wanted.keys()

    def agree(a, b):
        numbers = isinstance(a, float) and isinstance(b, float)
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance) if numbers else a == b

    different = [(at, got[at], leaf) for at, leaf in wanted.items() if not agree(got[at], leaf)]
    assert not different, f"{len(different)} differ, such as {different[:4]}"


def assert_same(study, expected, tolerance):
    """The whole summary, but for the notices: choice, grids, scores, intervals, coefficients and findings."""
    assert_close(*(each.summary() | {"notices": []} for each in (study, expected)), tolerance)


def notices(study):
    return " ".join(study.summary()["notices"])
