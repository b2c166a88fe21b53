"""The problems: seeded synthetic ones, and real tables from the folder that FOLDWISE_DATA names."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import scipy.signal
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union

from benchmarks.speed.case import POWERS, Case
from foldwise.objectives.survival import RiskSets

SEED = 0
SIGNAL_TO_NOISE = 3
LOG_MEAN_SPREAD = 0.7
CENSORED = 0.4


class Absent(Exception):
    """A table or a peer is not on this machine."""


@dataclass(frozen=True)
class Workload:
    """make: from a scale, the share of the full size, to X and y.

    ends: the grid's ends; under an L1 penalty, as shares of the strength that leaves no term. For the SVM, C.
    peers: those that could be the fastest.
    """

    make: Callable
    loss: str
    l1_ratio: float
    ends: tuple[float, float]
    count: int
    peers: tuple[str, ...]
    leave_one_out: bool = False

    def case(self, scale):
        X, y = self.make(scale)
        if self.loss == "squared":
            # glmnet divides its ridge penalty by the spread of y, so all must be given a spread of 1.
            y = y / y.std()
        grid = np.geomspace(*self.ends, self.count)
        if self.loss == "hinge":
            grid = 1 / (len(y) * grid)
        elif self.l1_ratio:
            aims = np.eye(y.max() + 1)[y] if self.loss == "logistic" else y
            aims = (y > 0) - RiskSets(y).exposures(np.zeros(len(y))) if self.loss == "cox" else aims
            grid *= np.abs(X.T @ (aims - aims.mean(axis=0))).max() / len(y) / self.l1_ratio
            grid *= y.mean() ** (1 - POWERS[self.loss]) if self.loss in POWERS else 1
        folds = np.random.default_rng(SEED).permutation(len(y)) % (len(y) if self.leave_one_out else 10)
        return Case(X, y, self.loss, self.l1_ratio, grid, folds)


def gaussian(n_rows, n_columns, scale, correlation=0.5, n_true=None, n_classes=0):
    """Standardised AR(1) columns, of which a tenth matter unless `n_true` says otherwise."""
    rng = np.random.default_rng(SEED)
    n_rows, n_columns = _scaled(n_rows, n_columns, scale)
    shocks = rng.standard_normal((n_rows, n_columns))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    X = _standardised(scipy.signal.lfilter([1.0], [1.0, -correlation], shocks, axis=1))
    return X, _target(X, n_true or max(n_columns // 10, 1), n_classes, rng)


def amounts(loss, scale):
    """The columns of the logistic workloads, and counts, costs or durations drawn as the loss assumes."""
    X, _ = gaussian(20_000, 100, scale)
    rng = np.random.default_rng(SEED + 1)
    mean = np.exp(LOG_MEAN_SPREAD * _signal(X, 10, 1, rng)[:, 0])
    if loss == "poisson":
        return X, rng.poisson(mean).astype(float)
    if loss == "cox":
        ends, leaves = rng.exponential(1 / mean), rng.exponential(size=len(mean))
        leaves *= np.quantile(ends / leaves, 1 - CENSORED)
        return X, np.where(ends <= leaves, ends, -leaves)
    if loss == "gamma":
        return X, rng.gamma(2, mean / 2)
    # A Poisson number of exponential claims is Tweedie, with a power of 1.5 and a dispersion of 2.
    return X, rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))


def sparse(n_rows, n_columns, scale, per_row=50):
    rng = np.random.default_rng(SEED)
    n_rows, n_columns = _scaled(n_rows, n_columns, scale)
    X = scipy.sparse.random_array(
        (n_rows, n_columns),
        density=per_row / n_columns,
        format="csc",
        rng=rng,
        data_sampler=rng.standard_normal,
    )
    X.data /= np.repeat(np.sqrt(X.power(2).mean(axis=0)), np.diff(X.indptr))
    return X, _target(X, n_columns // 100, 0, rng)


def table(name, target, scale, drop=(), transform=np.asarray, is_sparse=False, **reading):
    """A real table at its own size: gaps in numbers take the mean, and text is one-hot encoded."""
    rows = _read(name, **reading)
    columns = rows.drop(target, *drop)
    X = columns.to_dummies(pl.selectors.string()).cast(pl.Float64).fill_null(strategy="mean").to_numpy()
    X = X[:, X.std(axis=0) > 0]
    X = scipy.sparse.csc_array(X / X.std(axis=0)) if is_sparse else _standardised(X)
    return X, transform(rows[target].to_numpy())


def reviews(scale):
    """TF-IDF of the words, and of the runs of one to three characters, that occur in two reviews or more."""
    rows = _read("movie_reviews_ko.csv").drop_nulls()
    terms = make_union(
        TfidfVectorizer(min_df=2), TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3), min_df=2)
    )
    return scipy.sparse.csr_array(terms.fit_transform(rows["리뷰"].to_list())), _codes(
        rows["평가"].to_numpy()
    )


def _read(name, **reading):
    path = Path(os.environ.get("FOLDWISE_DATA", "")) / name
    if "FOLDWISE_DATA" not in os.environ or not path.is_file():
        raise Absent(f"FOLDWISE_DATA names no folder with {name}")
    return pl.read_csv(path, infer_schema_length=None, **reading)


def _codes(labels):
    return np.unique(labels, return_inverse=True)[1]


def _scaled(n_rows, n_columns, scale):
    """Tall problems lose only rows; wide ones keep their proportions."""
    return max(round(n_rows * scale), 50), round(n_columns * scale) if n_columns > n_rows else n_columns


def _standardised(X):
    return np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0))


def _signal(X, n_true, outputs, rng):
    """(rows, outputs) of spread 1."""
    coef = np.zeros((X.shape[1], outputs))
    for of_output in coef.T:
        of_output[rng.choice(len(coef), n_true, replace=False)] = rng.standard_normal(n_true)
    signal = X @ coef
    return signal / signal.std(axis=0)


def _target(X, n_true, n_classes, rng):
    signal = _signal(X, n_true, n_classes if n_classes > 2 else 1, rng)
    noisy = signal + rng.standard_normal(signal.shape) / np.sqrt(SIGNAL_TO_NOISE)
    if n_classes > 2:
        return noisy.argmax(axis=1)
    return (noisy[:, 0] > 0).astype(int) if n_classes else noisy[:, 0]


_tall, _wide = partial(gaussian, 100_000, 200), partial(gaussian, 500, 10_000, n_true=20)
_binary = partial(gaussian, 20_000, 100, n_classes=2)
_ames = partial(
    table,
    "AmesHousing.txt",
    "SalePrice",
    drop=("Order", "PID"),
    transform=np.log,
    separator="\t",
    null_values="",
)

WORKLOADS = {
    "lasso-tall": Workload(_tall, "squared", 1, (1, 1e-3), 100, ("scikit-learn",)),
    "lasso-correlated": Workload(
        partial(_tall, correlation=0.99), "squared", 1, (1, 1e-3), 100, ("scikit-learn",)
    ),
    "ridge-tall": Workload(_tall, "squared", 0, (100, 1e-4), 100, ("scikit-learn",)),
    "lasso-wide": Workload(_wide, "squared", 1, (1, 1e-2), 100, ("adelie", "glmnet")),
    "logistic-l1": Workload(_binary, "logistic", 1, (1, 1e-3), 50, ("glmnet", "adelie")),
    "logistic-l2": Workload(_binary, "logistic", 0, (10, 1e-5), 50, ("scikit-learn",)),
    "poisson-l1": Workload(
        partial(amounts, "poisson"), "poisson", 1, (1, 1e-3), 50, ("glmnet", "adelie", "glum")
    ),
    "cox-l1": Workload(partial(amounts, "cox"), "cox", 1, (1, 1e-3), 50, ("glmnet",)),
    "gamma-l2": Workload(partial(amounts, "gamma"), "gamma", 0, (10, 1e-5), 50, ("glum", "scikit-learn")),
    "tweedie-l1": Workload(partial(amounts, "tweedie"), "tweedie", 1, (1, 1e-3), 50, ("glum",)),
    "svm": Workload(partial(gaussian, 20_000, 50, n_classes=2), "hinge", 0, (1e-4, 10), 15, ("liblinear",)),
    "lasso-loo": Workload(partial(gaussian, 1_000, 50), "squared", 1, (1, 1e-3), 100, ("glmnet",), True),
    "small": Workload(partial(gaussian, 442, 10), "squared", 1, (1, 1e-3), 100, ("glmnet", "scikit-learn")),
    "elasticnet-tall": Workload(_tall, "squared", 0.5, (1, 1e-3), 100, ("scikit-learn",)),
    "elasticnet-wide": Workload(_wide, "squared", 0.5, (1, 1e-2), 100, ("adelie", "glmnet")),
    "multinomial": Workload(
        partial(gaussian, 10_000, 50, n_classes=5), "logistic", 0, (10, 1e-5), 50, ("scikit-learn",)
    ),
    "sparse": Workload(partial(sparse, 20_000, 50_000), "squared", 1, (1, 1e-2), 100, ("glmnet",)),
    "text-l2": Workload(reviews, "logistic", 0, (1e-2, 1e-7), 50, ("scikit-learn", "glmnet")),
    "text-l1": Workload(reviews, "logistic", 1, (1, 1e-2), 50, ("glmnet",)),
    "multinomial-l1": Workload(
        partial(table, "splice.csv", "Class", transform=_codes, is_sparse=True),
        "logistic",
        1,
        (1, 1e-3),
        50,
        ("glmnet",),
    ),
    "spam": Workload(
        partial(table, "spam_esl.csv", "spam", drop=("test",)),
        "logistic",
        1,
        (1, 1e-3),
        50,
        ("glmnet", "adelie"),
    ),
    "ames": Workload(_ames, "squared", 1, (1, 1e-3), 100, ("glmnet", "scikit-learn")),
    "ames-sparse": Workload(
        partial(_ames, is_sparse=True), "squared", 1, (1, 1e-3), 100, ("glmnet", "scikit-learn")
    ),
    "riboflavin": Workload(
        partial(table, "riboflavin.csv", "y"), "squared", 1, (1, 1e-2), 100, ("glmnet", "adelie")
    ),
}
