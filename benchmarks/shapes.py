"""Awkward tables: the time and memory of a whole `foldwise fit` process, against those of a plain table.

python -m benchmarks.shapes            the awkward shapes, and every reference table
python -m benchmarks.shapes --growth   ten times the rows, columns, levels and classes in turn

Nothing else should run meanwhile. Solvers that have not run before are compiled first, on small tables.
"""

import shlex
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.processes import Cost, fit, in_turns
from benchmarks.tables import TABLES, data_folder

TARGET = "y"
TELLING_COLUMNS = 10
SLOW, TURNS = 4.0, 3


@dataclass(frozen=True)
class Shape:
    """numbers, categories: how many columns of each kind. classes: 0 for a target that is a number."""

    rows: int
    numbers: int
    categories: int = 0
    levels: int = 0
    classes: int = 0
    missing_share: float = 0.0

    def table(self) -> pl.DataFrame:
        """The first few columns of each kind add to a score, from which the target is drawn with noise."""
        rng, outputs = np.random.default_rng(0), max(self.classes, 1)
        numbers = rng.normal(size=(self.rows, self.numbers)).round(4)
        codes = rng.integers(max(self.levels, 1), size=(self.categories, self.rows))
        telling = numbers[:, :TELLING_COLUMNS]
        scores = telling @ rng.normal(0, 0.5, (telling.shape[1], outputs))
        for column in codes[: TELLING_COLUMNS // 2]:
            scores += rng.normal(0, 0.5, (self.levels, outputs))[column]
        if self.classes:
            y = np.char.add("class ", (scores + rng.gumbel(size=scores.shape)).argmax(axis=1).astype(str))
        else:
            y = (scores[:, 0] + rng.normal(size=self.rows)).round(4)
        numbers[rng.random(numbers.shape) < self.missing_share] = np.nan
        columns = {f"x{at}": column for at, column in enumerate(numbers.T)}
        columns |= {f"c{at}": np.char.add("level ", column.astype(str)) for at, column in enumerate(codes)}
        return pl.DataFrame({**columns, TARGET: y}, nan_to_null=True)


PLAIN = Shape(5_000, 20)
AWKWARD = {
    "6,000 × 20 in 30 classes": Shape(6_000, 20, classes=30),
    "20,000 × 10 columns of 300 levels": Shape(20_000, 0, 10, 300),
    "100 × 20,000": Shape(100, 20_000),
    "2,000 × 2,000": Shape(2_000, 2_000),
    "20,000 × 30 mixed columns": Shape(20_000, 20, 10, 12, missing_share=0.03),
}
# The target and options of each reference table that `TABLES` lacks.
OTHER_TABLES = {
    "Auto.data": "mpg",
    "Residential-Building-Data-Set.xlsx": "V-9",
    "births.csv": "births",
    "birthwt.csv": "low",
    "gbsg.csv": "rfstime --event status",
    "insurance.csv": "Claims --exposure Holders",
    "mcycle.csv": "accel",
    "medexp.csv": "med",
    "midwest_survey.csv": "Census_Region",
    "movie_reviews_ko.csv": "평가",
    "nasscds.csv": "dead --weight weight",
    "parkinsons_updrs.data": "total_UPDRS",
    "rotterdam.csv": "dtime --event death",
    "seoul_crime_cp949.csv": "'절도 검거'",
    "series.csv": "value",
    "sms_spam.csv": "type",
}
GROWTH = {
    "rows": PLAIN,
    "numbers": PLAIN,
    "levels": Shape(5_000, 10, 10, 20),
    "classes": Shape(5_000, 20, classes=3),
}
WARM_UP = (Shape(600, 4, 2, 3), Shape(600, 4, classes=3), Shape(600, 1_200), Shape(600, 1, 10, 120))


def parted_classes() -> pl.DataFrame:
    rng, rows = np.random.default_rng(0), 340
    y = rng.integers(3, size=rows)
    numbers = (rng.normal(0, 3, (3, 8))[y] + rng.normal(size=(rows, 8))).round(2)
    numbers[rng.random(numbers.shape) < 0.03] = np.nan
    columns = {f"x{at}": column for at, column in enumerate(numbers.T)}
    columns |= {f"c{at}": rng.choice(list("abc"), rows) for at in range(3)}
    columns["date"] = np.datetime64("2020-01-01") + rng.integers(1_000, size=rows)
    return pl.DataFrame({**columns, TARGET: np.char.add("class ", y.astype(str))}, nan_to_null=True)


def cost_of(shape: Shape) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        shape.table().write_csv(path := Path(folder, "table.csv"))
        return fit(path, TARGET)


def awkward() -> None:
    def show(name: str, run: Callable[[], Cost]) -> None:
        cost = run()
        wall, ratio = cost.wall, cost.wall / plain.wall
        if ratio > SLOW:
            wall, beside = in_turns(run, partial(cost_of, PLAIN), TURNS)
            ratio = wall / beside
        print(f"| {name} | {wall:.1f} s | {ratio:.1f}x | {cost.megabytes:,.0f} MB |", flush=True)

    print("| Table | Time | Over the plain table | Peak memory |\n|---|---|---|---|")
    plain = sorted((cost_of(PLAIN) for _ in range(TURNS)), key=lambda cost: cost.wall)[TURNS // 2]
    show("5,000 × 20, the plain table", lambda: plain)
    for name, shape in AWKWARD.items():
        show(name, partial(cost_of, shape))
    with tempfile.TemporaryDirectory() as folder:
        parted_classes().write_csv(path := Path(folder, "table.csv"))
        show("340 × 12 with a date and gaps, in three well-parted classes", partial(fit, path, TARGET))
    known = {each.file: shlex.quote(each.target) for each in TABLES.values()} | OTHER_TABLES
    for path in sorted(data_folder().rglob("*.*")):
        if path.suffix not in (".md", ".json") and path.name != "NoInt2.csv":  # Its three rows are too few.
            arguments = TARGET if path.parent.name == "nist" else known[path.name]
            show(path.name, partial(fit, path, *shlex.split(arguments)))


def growth() -> None:
    print("| Ten times the | From | Time | Growth | Peak memory | Growth |\n|---|---|---|---|---|---|")
    costs = {shape: cost_of(shape) for shape in dict.fromkeys(GROWTH.values())}
    for size, shape in GROWTH.items():
        start = getattr(shape, size)
        small, large = costs[shape], cost_of(replace(shape, **{size: 10 * start}))
        print(
            f"| {size} | {start:,} | {small.wall:.1f} to {large.wall:.1f} s | {large.wall / small.wall:.1f}x "
            f"| {small.megabytes:,.0f} to {large.megabytes:,.0f} MB "
            f"| {large.megabytes / small.megabytes:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    for each in WARM_UP:
        cost_of(each)
    growth() if "--growth" in sys.argv else awkward()
