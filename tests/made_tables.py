"""Small seeded tables with a known make-up."""

import numpy as np
import polars as pl

QUICK = {"diagnose": False, "jobs": 1}


def mixed_table(n=240, seed=0, n_classes=0):
    """Numbers with gaps, a two-level and a three-level category, and a curved target."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(50, 10, n), rng.normal(0, 1, n), rng.uniform(0, 1, n)
    colour, member = rng.choice(["red", "green", "blue"], n), rng.choice(["yes", "no"], n)
    y = 0.1 * a + b + 0.8 * b**2 + (colour == "red") - 0.7 * (member == "yes") + rng.normal(0, 1, n)
    if n_classes:
        y = np.array(list("pqr"))[np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))]
    a[rng.random(n) < 0.1] = np.nan
    columns = {"a": a, "b": b, "c": c, "colour": colour, "member": member, "y": y}
    return pl.DataFrame(columns, nan_to_null=True)
