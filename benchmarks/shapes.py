"""Awkward tables: the time and memory of a whole `foldwise fit` process, against those of a plain table.

python -m benchmarks.shapes            the awkward shapes
python -m benchmarks.shapes --growth   ten times the rows, columns, levels and classes in turn

Nothing else should run meanwhile. Solvers that have not run before are compiled first, on small tables.
"""

import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.processes import Cost, fit
from benchmarks.tables import data_folder

TARGET = "y"
TELLING_COLUMNS = 10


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
REAL = {"leaves.csv (32 classes)": "leaves.csv", "penguins.csv (3 classes, nested CV)": "penguins.csv"}
GROWTH = {
    "rows": PLAIN,
    "numbers": PLAIN,
    "levels": Shape(5_000, 10, 10, 20),
    "classes": Shape(5_000, 20, classes=3),
}
WARM_UP = (Shape(600, 4, 2, 3), Shape(600, 4, classes=3), Shape(600, 1_200), Shape(600, 1, 10, 120))


def cost_of(shape: Shape) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        shape.table().write_csv(path := Path(folder, "table.csv"))
        return fit(path, TARGET)


def awkward() -> None:
    def show(name: str, cost: Cost) -> None:
        ratio = cost.wall / plain.wall
        print(f"| {name} | {cost.wall:.1f} s | {ratio:.1f}x | {cost.megabytes:,.0f} MB |", flush=True)

    print("| Table | Time | Over the plain table | Peak memory |\n|---|---|---|---|")
    show("5,000 × 20, the plain table", plain := cost_of(PLAIN))
    for name, shape in AWKWARD.items():
        show(name, cost_of(shape))
    for name, file in REAL.items():
        show(name, fit(data_folder() / file, "species"))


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
