"""The scikit-learn estimators that can be asked for by name."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.folds import Layout
from foldwise.learners.foreign.refits import Refits
from foldwise.learners.trees.boosting import fit_stopped, inner_split, trees_for
from foldwise.model.target import Target
from foldwise.objectives.losses import Loss
from foldwise.study.plan import Candidate
from foldwise.study.search.bench import Bench
from foldwise.study.search.families.foreign import ForeignFamily


@dataclass(frozen=True)
class Boosting(ForeignFamily):
    """Gradient-boosted trees, stopped early on inner rows that respect groups and time."""

    @classmethod
    def sized_for(cls, target: Target, loss: Loss, n_rows: int, seed: int) -> Self:
        trees = trees_for(loss, n_rows, seed)
        candidate = Candidate(trees, {"max_leaf_nodes": [trees.max_leaf_nodes]}, complexity="max_leaf_nodes")
        return cls.of(candidate, "boosting", target, loss, seed)

    def refits(self, bench: Bench) -> Refits:
        return _StoppedRefits(**vars(super().refits(bench)), layout=bench.data.layout)


@dataclass(frozen=True, kw_only=True)
class _StoppedRefits(Refits):
    layout: Layout

    def fit(self, estimator: Any, X: Any, y: Array, weight: Floats | None, rows: Ints) -> None:
        fit_stopped(estimator, X, y, weight, *inner_split(self.layout, rows, estimator.random_state))


def kernel_svm(target: Target) -> Candidate:
    strengths = [0.1, 1.0, 10.0, 100.0]
    if target.classes:
        return Candidate(SVC(decision_function_shape="ovr"), {"C": strengths}, complexity="C")
    scaled = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    return Candidate(scaled, {"regressor__C": strengths}, complexity="regressor__C")
