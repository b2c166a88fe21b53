"""Every real table that has a target, cut into the parts that the audit needs."""

from dataclasses import dataclass

import polars as pl

import foldwise as fw
from benchmarks.defaults import has_classes, row_losses
from benchmarks.tables import TABLES, RealTable

AUDITED = TABLES | {
    "parkinsons": RealTable("parkinsons_updrs.data", "total_UPDRS", ("motor_UPDRS",)),
    "crime": RealTable("seoul_crime_cp949.csv", "절도 검거", ("관서명",)),
    "buildings": RealTable("Residential-Building-Data-Set.xlsx", "V-9", ("V-10",)),
    "insurance": RealTable("insurance.csv", "Claims"),
    "medexp": RealTable("medexp.csv", "med"),
    "nasscds": RealTable("nasscds.csv", "dead", ("weight",)),
    "birthwt": RealTable("birthwt.csv", "low"),
    "births": RealTable("births.csv", "births"),
    "mcycle": RealTable("mcycle.csv", "accel"),
    "midwest": RealTable("midwest_survey.csv", "Census_Region"),
    "sms": RealTable("sms_spam.csv", "type"),
    "reviews": RealTable("movie_reviews_ko.csv", "평가"),
    "gbsg": RealTable("gbsg.csv", "rfstime"),
    "rotterdam": RealTable("rotterdam.csv", "death"),
    "series": RealTable("series.csv", "value"),
}
# Records were copied in these before they were published.
HOLD_COPIES = ("wine", "spam", "splice", "sms", "reviews")
CENSORED = ("gbsg", "rotterdam")
# Straight lines cannot read these, and the copies of a message are kept together in any case.
TEXT_ALONE = ("sms", "reviews")
TRAINING_ROWS, MOST_REST_ROWS, TEST_ROWS = 1_000, 5_000, 200
# Many classes or many levels make a fit slow.
FEWER_ROWS = {"leaves": 320, "splice": 500, "midwest": 500, "ames": 600, "salaries": 600}
# A table with fewer rows is cut in two. A loss on fewer rows of the rest would say little.
FEWEST_TO_DOUBLE, FEWEST_TO_SCORE = 600, 100


@dataclass(frozen=True)
class Parts:
    """more: as many rows again as `train`, or none. rest: the rows on which the claims are checked."""

    name: str
    target: str
    train: pl.DataFrame
    more: pl.DataFrame
    rest: pl.DataFrame

    @classmethod
    def of(cls, name):
        frame = AUDITED[name].frame().sample(fraction=1.0, shuffle=True, seed=0)
        n = more = min(FEWER_ROWS.get(name, TRAINING_ROWS), frame.height // 3)
        if frame.height < FEWEST_TO_DOUBLE:
            n, more = frame.height * 3 // 5, 0
        rest = frame.slice(n + more, MOST_REST_ROWS)
        return cls(name, AUDITED[name].target, frame[:n], frame.slice(n, more), rest)

    @property
    def has_classes(self):
        return has_classes(self.rest[self.target])

    @property
    def can_score(self):
        return self.rest.height >= FEWEST_TO_SCORE

    @property
    def lines(self):
        """The name of a quick, plain model."""
        return "additive" if self.name in TEXT_ALONE else "logistic-l2" if self.has_classes else "ridge"

    def fit(self, train=None, **options):
        """With test rows from elsewhere, the model learns from exactly the rows that were cross-validated."""
        options = {"test": self.rest[:TEST_ROWS], "jobs": 1} | options
        task = {} if self.has_classes else {"task": "regression"}
        return fw.fit(self.train if train is None else train, self.target, **task, **options)

    def loss(self, model, prepare=lambda X: X):
        return row_losses(model, prepare(self.rest.drop(self.target)), self.rest[self.target]).mean()
