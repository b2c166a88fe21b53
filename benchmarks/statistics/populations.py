"""Real tables that stand in for populations. They are read from the folder that FOLDWISE_DATA names."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Population:
    """positive: of two classes. dropped: columns that are no inputs. date: the format of a `time` column."""

    file: str
    target: str
    positive: str | int | None = None
    weight: str | None = None
    dropped: tuple[str, ...] = ()
    time: str | None = None
    date: str = "%Y-%m-%d"
    encoding: str = "utf8"

    @property
    def path(self):
        return Path(os.environ.get("FOLDWISE_DATA", "")) / self.file

    @property
    def table(self):
        return _read(self)

    def draw(self, random, n):
        return self.table[random.integers(len(self.table), size=n)]


@cache
def _read(population):
    table = pl.read_csv(
        population.path, encoding=population.encoding, null_values="NA", infer_schema_length=None
    )
    if population.time:
        table = table.with_columns(pl.col(population.time).str.to_date(population.date))
    return table.drop(population.dropped)


WAGES = Population("cps1988.csv", "wage")
COSTS = Population("medexp.csv", "med")
VISITS = Population("nmes1988.csv", "visits")
CRASHES = Population("nasscds.csv", "dead", "dead", dropped=("weight",))
WEIGHTED_CRASHES = Population("nasscds.csv", "dead", "dead", weight="weight")
DEATHS = Population("flchain.csv", "death", 1)
SPAM = Population("spam_esl.csv", "spam", 1, dropped=("test",))
BIKES = Population("SeoulBikeData.csv", "Rented Bike Count", dropped=("Date",), encoding="cp1252")
BIKES_IN_TIME = Population("SeoulBikeData.csv", BIKES.target, time="Date", date="%d/%m/%Y", encoding="cp1252")
BIRTHS = Population("births.csv", "births", time="date")
