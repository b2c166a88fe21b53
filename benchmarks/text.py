"""Text against scikit-learn's TF-IDF, tables with and without their text, and the cost of ten times the text.

python -m benchmarks.text {peers,with-and-without,growth} [--splits N]
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import foldwise as fw
from benchmarks import processes
from benchmarks.defaults import row_losses
from benchmarks.tables import RealTable

MESSAGES = {RealTable("sms_spam.csv", "type"): "text", RealTable("movie_reviews_ko.csv", "평가"): "리뷰"}
MIXED = {
    RealTable("titanic.csv", "Survived"): ["Name", "Ticket", "Cabin"],
    RealTable("employee_salaries.csv", "current_annual_salary"): ["division", "employee_position_title"],
    RealTable("midwest_survey.csv", "Census_Region"): [
        "What_would_you_call_the_part_of_the_country_you_live_in_now"
    ],
}
VECTORISERS = [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 5)}]


def halves(table: RealTable, splits: int) -> Iterator[list[pl.DataFrame]]:
    """70% of the rows to train on, and the rest."""
    frame = table.frame()
    for seed in range(splits):
        yield [
            frame[rows] for rows in train_test_split(np.arange(len(frame)), test_size=0.3, random_state=seed)
        ]


def own_loss(train: pl.DataFrame, test: pl.DataFrame, target: str) -> float:
    model = fw.fit(train, target, test=test, diagnose=False, jobs=1).model
    return float(row_losses(model, test, test[target]).mean())


def peers(splits: int) -> None:
    print("| Table | foldwise | Words | Characters | Ratio to the better |\n|---|--:|--:|--:|--:|")
    for table, column in MESSAGES.items():
        losses = []
        for train, test in halves(table, splits):
            X, new = (each[column].fill_null("").to_list() for each in (train, test))
            losses.append([own_loss(train, test, table.target)])
            for settings in VECTORISERS:
                peer = make_pipeline(
                    TfidfVectorizer(min_df=2, sublinear_tf=True, **settings),
                    LogisticRegressionCV(Cs=np.logspace(0, 3.5, 8), cv=3, scoring="neg_log_loss"),
                ).fit(X, train[table.target].to_numpy())
                losses[-1].append(row_losses(peer, new, test[table.target]).mean())
        own, *others = np.mean(losses, axis=0)
        cells = " | ".join(f"{each:.4f}" for each in (own, *others))
        print(f"| {table.file} | {cells} | {own / min(others):.3f} |", flush=True)


def with_and_without(splits: int) -> None:
    print("| Table | Without | With | Ratio |\n|---|--:|--:|--:|")
    for table, columns in MIXED.items():
        losses = [
            [own_loss(train.drop(dropped), test, table.target) for dropped in (columns, [])]
            for train, test in halves(table, splits)
        ]
        without, whole = np.mean(losses, axis=0)
        print(f"| {table.file} | {without:.4g} | {whole:.4g} | {whole / without:.3f} |", flush=True)


def growth(_: int) -> None:
    """A whole default fit to a tenth of the reviews and to all, and to reviews joined in tens."""
    table, column = list(MESSAGES.items())[1]
    reviews = table.frame()
    tens = reviews.group_by(table.target, pl.int_range(pl.len()).over(table.target).alias("ten") // 10)
    sizes = {
        "a tenth": reviews.gather_every(10),
        "ten times the rows": reviews,
        "ten times the length": tens.agg(pl.col(column).str.join(" ")).sort("ten", table.target).drop("ten"),
    }
    print("| Text | Rows | CPU seconds | Peak MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in sizes.items():
            frame.write_csv(file := Path(folder, "reviews.csv"))
            cost = processes.fit(file, table.target)
            print(f"| {name} | {len(frame):,} | {cost.cpu:.0f} | {cost.megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    parts = {"peers": peers, "with-and-without": with_and_without, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--splits", type=int, default=2)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[asked.part](asked.splits)
