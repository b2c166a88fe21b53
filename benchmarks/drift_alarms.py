"""How often drift is reported on clean rows, and how often a shift of half an SD in one column is found.

python -m benchmarks.drift_alarms [REPLICATIONS]
"""

import sys

import numpy as np
import polars as pl

from foldwise.model.drift import compare, gross_shifts
from foldwise.model.drift.reference import Reference

# The first column is the one that is shifted; its SD is 1.
COLUMNS = (
    lambda random, n: random.normal(size=n),
    lambda random, n: random.lognormal(0, 2, n),
    lambda random, n: random.standard_t(2, n),
    lambda random, n: random.binomial(1, 0.03, n).astype(float),
    lambda random, n: np.where(random.random(n) < 0.1, np.nan, random.poisson(2, n)),
    lambda random, n: random.exponential(size=n) * (random.random(n) < 0.1),
    lambda random, n: random.choice(["a", "b", "c"], n, p=[0.7, 0.28, 0.02]),
    lambda random, n: random.zipf(1.5, n).astype(str),
)
# Training rows, new rows, columns.
CASES = (
    (80, 1, 16),
    (80, 500, 16),
    (200, 500, 16),
    (500, 500, 16),
    (5000, 30, 16),
    (5000, 500, 16),
    (500, 500, 4000),
)


def mixed(random, n_rows, n_columns):
    return pl.DataFrame({f"x{j}": COLUMNS[j % len(COLUMNS)](random, n_rows) for j in range(n_columns)})


def kinds_of(frame):
    return {name: "category" if dtype == pl.String else "number" for name, dtype in frame.schema.items()}


def alarm_rates(n_train, n_new, n_columns, replications):
    """The shares of clean tables with drift and with a gross shift, and of shifted ones found."""
    random, outcomes = np.random.default_rng([n_train, n_new, n_columns]), []
    for _ in range(replications):
        train, new = mixed(random, n_train, n_columns), mixed(random, n_new, n_columns)
        reference = Reference.of(train, kinds_of(train))
        clean, moved = (reference.tally().add(rows) for rows in (new, new.with_columns(pl.col("x0") + 0.5)))
        found = any(column.name == "x0" for column in compare(reference, moved, {}).shifted)
        outcomes.append((compare(reference, clean, {}).drifted, bool(gross_shifts(reference, clean)), found))
    return np.mean(outcomes, axis=0)


def main(replications=500):
    print(
        "| Training rows | New rows | Columns | Tables | False drift | False gross shift | Half an SD found |"
    )
    print("|---" * 7 + "|")
    for case in CASES:
        tables = int(replications) // (1 if case[2] < 100 else 25)
        rates = " | ".join(f"{rate:.1%}" for rate in alarm_rates(*case, tables))
        print(f"| {' | '.join(f'{count:,}' for count in (*case, tables))} | {rates} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
