"""The real tables on which the defaults are measured."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl


def data_folder() -> Path:
    if not (folder := os.environ.get("FOLDWISE_DATA")):
        raise SystemExit("Set FOLDWISE_DATA to the folder of reference tables.")
    return Path(folder)


@dataclass(frozen=True)
class RealTable:
    """drop: ids, leaks, free text and dates, which neither side is given.

    most_splits: is lower where one fit of CatBoost takes minutes.
    """

    file: str
    target: str
    drop: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    most_splits: int = 5

    def frame(self) -> pl.DataFrame:
        """Another version of foldwise, whose insides differ, is handed the frames in FOLDWISE_FRAMES."""
        if folder := os.environ.get("FOLDWISE_FRAMES"):
            return pl.read_parquet(Path(folder, self.file))
        from foldwise.core.columns import Reading
        from foldwise.data import open_table

        table = open_table(data_folder() / self.file, Reading(missing=self.missing))
        return table.frame([name for name in table.columns if name not in self.drop]).drop_nulls(self.target)


TABLES = {
    "telco": RealTable("Telco-Customer-Churn.csv", "Churn", ("customerID",)),
    "ames": RealTable("AmesHousing.txt", "SalePrice", ("Order", "PID")),
    "hitters": RealTable("Hitters.csv", "Salary"),
    "auto": RealTable("Auto.csv", "mpg", ("name",)),
    "default": RealTable("Default.csv", "default"),
    "prostate": RealTable("prostate.csv", "lpsa", ("id", "train")),
    "spam": RealTable("spam_esl.csv", "spam", ("test",)),
    "penguins": RealTable("penguins.csv", "species"),
    "riboflavin": RealTable("riboflavin.csv", "y"),
    "bike": RealTable("bike_day.csv", "cnt", ("instant", "dteday", "casual", "registered")),
    "wine": RealTable("winequality-red.csv", "quality"),
    "bank": RealTable("bank.csv", "y"),
    "air": RealTable("AirQualityUCI.csv", "CO(GT)", ("Date", "Time"), ("-200",)),
    "seoul-bike": RealTable("SeoulBikeData.csv", "Rented Bike Count", ("Date",)),
    "german": RealTable("german.csv", "column_21"),
    "car_prices": RealTable("car_prices.csv", "Price"),
    "saratoga": RealTable("saratoga.csv", "price"),
    "flchain": RealTable("flchain.csv", "death"),
    "nmes1988": RealTable("nmes1988.csv", "visits"),
    "cps1988": RealTable("cps1988.csv", "wage"),
    "chile": RealTable("chile.csv", "vote"),
    "leaves": RealTable("leaves.csv", "species", most_splits=1),
    "airfoil": RealTable("airfoil_self_noise.csv", "sound_pressure"),
    "protein": RealTable("physiochemical_protein.csv", "RMSD"),
    "fish": RealTable("qsar_fish_toxicity.csv", "LC50"),
    "titanic": RealTable("titanic.csv", "Survived", ("Name", "Ticket", "Cabin")),
    "california": RealTable("california_houses.csv", "medianHouseValue"),
    "splice": RealTable("splice.csv", "Class", most_splits=1),
    "adult": RealTable("adult.csv", "income"),
    "amazon": RealTable("amazon_employee_access.csv", "ACTION"),
    "students": RealTable("students_dropout.csv", "Target"),
    "king": RealTable("king_county_house_sales.csv", "price"),
    "heloc": RealTable("heloc.csv", "RiskPerformance"),
    "salaries": RealTable("employee_salaries.csv", "current_annual_salary"),
}
# Every third table had no part in setting the constants of the additive model or of the trees.
UNSEEN = tuple(TABLES)[2::3]
