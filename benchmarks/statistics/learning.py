"""Hide most of a table, project the learning curve, and then fit to the rows that were hidden."""

import os
from pathlib import Path

import numpy as np
import polars as pl

import foldwise as fw
from benchmarks.statistics.cells import holds
from benchmarks.statistics.worlds import NORMAL, World

MULTIPLES = (2, 10)
MOST_TEST_ROWS = 5000
# File -> target, rows shown, columns left out, how to read it.
FILES = {
    "Default.csv": ("default", 500, [], {}),
    "Telco-Customer-Churn.csv": ("Churn", 300, ["customerID"], {"null_values": " "}),
    "bank.csv": ("y", 250, [], {"separator": ";"}),
    "SeoulBikeData.csv": ("Rented Bike Count", 200, ["Date"], {"encoding": "cp1252"}),
}


def tables():
    """Name -> table, target, rows shown. Real tables come from the folder that FOLDWISE_DATA names."""
    random = np.random.default_rng(0)
    found = {
        f"simulated, {world.columns} columns": (pl.DataFrame(world.draw(random, 50_000)), "y", rows)
        for world, rows in ((NORMAL, 500), (World(columns=40), 100))
    }
    if folder := os.environ.get("FOLDWISE_DATA"):
        for name, (target, rows, unused, reading) in FILES.items():
            table = pl.read_csv(Path(folder, name), infer_schema_length=None, **reading)
            found[name] = table.drop(unused), target, rows
    return found


def projected(random, table, target, rows):
    table = table[random.permutation(len(table))]
    test = table.slice(max(MULTIPLES) * rows, MOST_TEST_ROWS)
    now, *later = (
        fw.fit(table[: times * rows], target, test=test, degree=1, diagnose=times == 1, jobs=1).summary()
        for times in (1, *MULTIPLES)
    )
    loss, curve = "mse" if now["task"] == "regression" else "log-loss", now["diagnosis"]["learning"]
    found = {"loss": now["test"][loss]["value"]}
    for times, summary in zip(MULTIPLES, later, strict=True):
        found[f"loss {times}"] = truth = summary["test"][loss]["value"]
        if curve:
            gain = curve["gain"][str(times)]
            found[f"held {times}"] = holds(curve["projected"][str(times)], truth)[0]
            found[f"gain {times}"] = gain["value"], gain["low"], gain["high"]
    return found


def judged(outcomes, times):
    """The true gain is that of the mean loss over the replications."""
    truth = 1 - outcomes[f"loss {times}"].mean() / outcomes["loss"].mean()
    value, low, high = outcomes[f"gain {times}"].T
    return {
        "true gain": truth,
        "projected gain": np.median(value),
        "low": np.median(low),
        "high": np.median(high),
        "gain held": np.mean((low <= truth) & (truth <= high)),
        "loss held": outcomes[f"held {times}"].mean(),
    }
