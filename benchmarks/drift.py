"""How often `drift` fails on ordinary batches of real rows, and how often it catches a real change.

python -m benchmarks.drift [series | TABLE...]

FOLDWISE_DATA names the folder of real tables. Every batch holds the target, so all three tests are run.
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import polars as pl

import foldwise as fw
from benchmarks.tables import TABLES, RealTable, data_folder

QUICK = {"diagnose": False, "jobs": 1, "refit_all": True}
TRAINING_ROWS, FITS, DRAWS, BATCH_ROWS = 3_000, 3, 30, (100, 1_500)
# Name -> the table, and the label whose rate is raised, which about a quarter of the rows have.
CASES = {
    "telco": (TABLES["telco"], "Yes"),
    "flchain": (TABLES["flchain"], 1),
    "adult": (RealTable("adult.csv", "income"), "high"),
    "default": (TABLES["default"], None),
    "chile": (TABLES["chile"], None),
    "cps1988": (TABLES["cps1988"], None),
    "medexp": (RealTable("medexp.csv", "med"), None),
}
RISE, LEVEL_SHIFT, ORIGINS = 0.05, 1.25, 4


def alarms(model, batch):
    drift = model.drift(batch)
    return drift.drifted, bool(drift.shifted), drift.miscalibrated, drift.score_worsened


def turned(batch, model, target, label, random):
    """Five points more of the label among the same people: those likeliest to have it turn most often."""
    chance = model.predict_proba(batch)[:, model.classes.index(label)] * (batch[target] != label).to_numpy()
    rows = random.choice(len(chance), round(RISE * len(chance)), replace=False, p=chance / chance.sum())
    return batch.with_columns(batch[target].clone().scatter(np.sort(rows), label))


def remixed(pool, target, label, n_rows, random):
    """Five points more of the label through other people, part of which the model rightly predicts."""
    has = (pool[target] == label).to_numpy()
    count = random.binomial(n_rows, has.mean() + RISE)
    sides = ((has, count), (~has, n_rows - count))
    return pool[np.concatenate([random.choice(np.flatnonzero(side), n, replace=False) for side, n in sides])]


def row(*cells):
    texts = (f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def heading(*names):
    row(*names)
    print("|---" * len(names) + "|")


def tables(names):
    """Each fit is to a random part of a table, and its batches are drawn from the rest."""
    heading(
        "Table", "Batches", "False drift", "Columns", "Outcomes", "Score", "Rise caught", "New mix caught"
    )
    everything = []
    for name in names:
        table, label = CASES[name]
        frame, target, ordinary, caught = table.frame(), table.target, [], []
        for seed in range(FITS):
            random, rows = np.random.default_rng(seed), frame.sample(fraction=1, shuffle=True, seed=seed)
            cut = min(TRAINING_ROWS, rows.height // 2)
            model, pool = (
                fw.fit(rows[:cut], target, models="additive", pairs=0, folds=3, **QUICK).model,
                rows[cut:],
            )
            for _ in range(DRAWS):
                for n_rows in BATCH_ROWS:
                    batch = pool[random.choice(pool.height, min(n_rows, pool.height // 2), replace=False)]
                    ordinary.append(alarms(model, batch))
                if label is not None:
                    changed = (
                        turned(batch, model, target, label, random),
                        remixed(pool, target, label, batch.height, random),
                    )
                    caught.append([model.drift(each).drifted for each in changed])
        everything += ordinary
        row(
            name,
            len(ordinary),
            *np.mean(ordinary, axis=0),
            *(np.mean(caught, axis=0) if caught else ("", "")),
        )
    row("all", len(everything), *np.mean(everything, axis=0), "", "")


def real_series() -> Iterator[tuple[str, pl.DataFrame]]:
    """Each has `date` and `value`, and the bike rentals have the weather too."""

    def read(file):
        return pl.read_csv(data_folder() / file, try_parse_dates=True)

    for (name,), rows in read("series.csv").group_by("series", maintain_order=True):
        yield name, rows.drop("series")
    yield "births", read("births.csv").rename({"births": "value"}).tail(6 * 365)
    bikes = read("bike_day.csv")
    yield "bike_day", bikes.select("temp", "hum", "windspeed", "workingday", date="dteday", value="cnt")


def series():
    """Each fit is to the rows before an origin. A batch is the next year, or one of the next three months."""
    heading("Series", "Batches", "False drift", "Columns", "Outcomes", "Score", "A quarter more caught")
    everything = []
    for name, rows in real_series():
        a_year = round(365.25 / rows["date"].diff().median().days)
        length, count = (30, 3) if a_year > 12 else (a_year, 1)
        found = []
        for origin in (
            np.linspace(0.6 * rows.height, rows.height - length * count, ORIGINS).astype(int).tolist()
        ):
            model = fw.fit(
                rows[:origin], "value", time="date", features=rows.drop("value").columns, **QUICK
            ).model
            for at in range(count):
                batch = rows.slice(origin + at * length, length)
                raised = batch.with_columns(pl.col("value") * LEVEL_SHIFT)
                found.append((*alarms(model, batch), model.drift(raised).drifted))
        everything += found
        row(name, len(found), *np.mean(found, axis=0))
    row("all", len(everything), *np.mean(everything, axis=0))


def main(*names):
    warnings.simplefilter("ignore", fw.FoldwiseWarning)
    names = names or (*CASES, "series")
    if "series" in names:
        series()
    if chosen := [name for name in names if name != "series"]:
        tables(chosen)


if __name__ == "__main__":
    main(*sys.argv[1:])
