"""Forecasts of real series at five origins each, beside seasonal naive and R's `forecast` package.

python -m benchmarks.forecasts [fresh | columns | SERIES ...]

`fresh` takes series of R and statsmodels on which nothing was tuned, and `columns` tables with other inputs.
It needs Rscript with `forecast` (Debian's r-cran-forecast). R's answers are kept in .forecasts_cache.
"""

import hashlib
import io
import subprocess
import sys
import warnings
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import gmean

import foldwise as fw
from benchmarks.tables import data_folder

ORIGINS, LEVEL = 5, 0.9
# R's monthly and quarterly series that have no gap, and are no part of another.
R_SERIES = "austres, co2, nottem, sunspot.month, UKDriverDeaths, USAccDeaths, wineind, woolyrnq"
MOST_FRESH_ROWS = 600
CACHE = Path(".forecasts_cache")
R_SCRIPT = """
suppressMessages(library(forecast))
given <- scan("stdin", quiet = TRUE); period <- given[1]; h <- given[2]; y <- given[-(1:2)]
made <- if (period > 12) stlf(msts(y, if (length(y) > 731) c(7, 365.25) else 7), h = h, level = 90) else
    forecast(ets(ts(y, frequency = period)), h = h, level = 90)
write.table(cbind(made$mean, made$lower, made$upper), row.names = FALSE, col.names = FALSE)
"""


def all_series():
    folder = data_folder()
    stacked = pl.read_csv(folder / "series.csv", try_parse_dates=True)
    series = {name: rows.drop("series") for (name,), rows in stacked.group_by("series", maintain_order=True)}
    births = pl.read_csv(folder / "births.csv", try_parse_dates=True)
    return series | {"births": births.select("date", value=pl.col("births").cast(float))}


def fresh_series():
    from statsmodels.datasets import elec_equip, elnino, macrodata

    script = f'suppressMessages(library(forecast)); for (y in list({R_SERIES})) cat(frequency(y), y, "\\n")'
    lines = subprocess.run(["Rscript", "-e", script], text=True, capture_output=True, check=True).stdout
    named = zip(R_SERIES.split(", "), lines.splitlines(), strict=True)
    found = {name: np.array(line.split(), float) for name, line in named}
    economy = macrodata.load_pandas().data
    found |= {name: np.append(4, economy[name]) for name in ("realgdp", "realinv", "cpi", "unemp")}
    found["elec_equip"] = np.append(12, elec_equip.load().data)
    found["elnino"] = np.append(12, elnino.load_pandas().data.drop(columns="YEAR"))
    return {name: dated(values[-MOST_FRESH_ROWS:], period) for name, (period, *values) in found.items()}


def dated(values, period):
    dates = pl.date_range(date(1950, 1, 1), date(2100, 1, 1), f"{12 // int(period)}mo", eager=True)
    return pl.DataFrame({"date": dates[: len(values)], "value": values})


def origins(rows):
    """The past, the future, and the rows in a year. Every past holds at least half of the series."""
    days = rows["date"].diff().dt.total_days().median()
    period, ahead = (364, 90) if days == 1 else (round(365.25 / days),) * 2
    step = min(ahead, (rows.height // 2 - ahead) // (ORIGINS - 1))
    for end in range(rows.height - ahead, 0, -step)[:ORIGINS]:
        yield rows[:end], rows[end : end + ahead], period


def by_r(past, ahead, period):
    """(ahead, 3) the mean and the ends of the range, by `ets`, or for daily rows by `stlf`."""
    given = " ".join(map(str, [period, ahead, *past["value"]]))
    file = CACHE / hashlib.sha256((R_SCRIPT + given).encode()).hexdigest()
    if not file.exists():
        made = subprocess.run(
            ["Rscript", "-e", R_SCRIPT], input=given, text=True, capture_output=True, check=True
        )
        CACHE.mkdir(exist_ok=True)
        file.write_text(made.stdout)
    return np.loadtxt(io.StringIO(file.read_text()))


def by_foldwise(past, future):
    """With the future as the test file, the search sees all of the past, and the model nothing else."""
    model = fw.fit(past, "value", time="date", test=future, diagnose=False).model
    return np.column_stack([model.predict(future), model.predict_interval(future, LEVEL)])


def errors(rows):
    """A row for each origin and step ahead."""
    tables = []
    for past, future, period in origins(rows):
        y, ours = future["value"].to_numpy(), by_foldwise(past, future)
        theirs = by_r(past, len(future), period)
        columns = {
            "foldwise": ours[:, 0] - y,
            "r": theirs[:, 0] - y,
            "naive": past["value"].to_numpy()[-period:][: len(y)] - y,
            "covered": (ours[:, 1] <= y) & (y <= ours[:, 2]),
            "r_covered": (theirs[:, 1] <= y) & (y <= theirs[:, 2]),
            "is_late": np.arange(1, len(y) + 1) > 2 * len(y) / 3,
        }
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables)


def figures(table):
    ours, theirs, naive = (np.sqrt((table[name] ** 2).mean()) for name in ("foldwise", "r", "naive"))
    late = table.filter("is_late")
    covered = table["covered"].mean(), late["covered"].mean(), table["r_covered"].mean()
    return np.array([ours / theirs, naive / theirs, ours / min(theirs, naive), *covered])


def show(name, row):
    cells = [*(f"{ratio:.2f}" for ratio in row[:3]), *(f"{share:.0%}" for share in row[3:])]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def series(chosen):
    print("| Series | RMSE over R's | Naive over R's | Over the better | Covered | Last third | R covered |")
    print("|---" + "|--:" * 6 + "|")
    found = []
    for name, rows in chosen.items():
        found.append(figures(errors(rows)))
        show(name, found[-1])
    found = np.array(found)
    show("All", [*gmean(found[:, :2]), found[:, 2].max(), *found[:, 3:].mean(axis=0)])


def with_columns():
    """Default fits, which test on their latest rows and are then refitted to them all."""
    daily = pl.read_csv(data_folder() / "bike_day.csv").drop("instant", "casual", "registered")
    hourly = pl.read_csv(data_folder() / "SeoulBikeData.csv", encoding="latin1", infer_schema_length=None)
    cases = {
        "bike_day": (daily, "cnt", "dteday", (461, 551, 641), 90),
        "SeoulBikeData": (hourly, "Rented Bike Count", "Date", (5_880, 7_320), 60 * 24),
    }
    print("| Table | Training rows | RMSE | Covered |\n|---" + "|--:" * 3 + "|")
    for name, (rows, target, time, ends, ahead) in cases.items():
        for end in ends:
            future = rows.slice(end, ahead)
            model, y = fw.fit(rows[:end], target, time=time, diagnose=False).model, future[target].to_numpy()
            rmse = np.sqrt(np.mean(np.square(model.predict(future) - y)))
            covered = np.mean(y == y.clip(*model.predict_interval(future, LEVEL).T))
            print(f"| {name} | {end:,} | {rmse:,.0f} | {covered:.0%} |", flush=True)


def main(*names):
    warnings.simplefilter("ignore", fw.FoldwiseWarning)
    if names == ("columns",):
        with_columns()
    elif names == ("fresh",):
        series(fresh_series())
    else:
        series({name: rows for name, rows in all_series().items() if name in names or not names})


if __name__ == "__main__":
    main(*sys.argv[1:])
