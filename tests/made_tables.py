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


def claims_table(n=600, seed=0):
    """Counts whose rate is exp(-1 + 0.5 x + 0.7 in the city), over uneven years at risk."""
    rng = np.random.default_rng(seed)
    x, area, years = rng.normal(size=n), rng.choice(["city", "town", "village"], n), rng.uniform(0.2, 8, n)
    claims = rng.poisson(years * np.exp(-1 + 0.5 * x + 0.7 * (area == "city")))
    return pl.DataFrame({"x": x, "noise": rng.normal(size=n), "area": area, "years": years, "claims": claims})


def cost_table(n=600, seed=0):
    """Positive amounts with the mean exp(3 + 0.8 x), and a long tail."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return pl.DataFrame({"x": x, "noise": rng.normal(size=n), "cost": rng.gamma(1, np.exp(3 + 0.8 * x))})


def event_table(n=600, seed=0, slope=0.7):
    """Days `y` until a death of hazard exp(slope x + 0.5 in the city) / 100, or until the row is lost."""
    rng = np.random.default_rng(seed)
    x, area = rng.normal(size=n), rng.choice(["city", "town", "village"], n)
    death, lost = rng.exponential(100 / np.exp(slope * x + 0.5 * (area == "city"))), rng.uniform(0, 300, n)
    columns = {"x": x, "noise": rng.normal(size=n), "area": area}
    return pl.DataFrame(
        columns | {"y": np.minimum(death, lost).round(1), "dead": (death <= lost).astype(int)}
    )
