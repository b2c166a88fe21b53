"""What the estimators share: fit one strength, or cross-validate a path and choose from it."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from foldwise.core.arrays import Array, Bools, Floats
from foldwise.core.errors import FoldwiseWarning
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.core.vectors import aligned
from foldwise.estimators import parameters
from foldwise.estimators.inputs import (
    begin_fit,
    checked_column,
    checked_matrix,
    checked_weights,
    refuse_non_finite,
    refuse_tiny_columns,
)
from foldwise.estimators.splitting import check_splits, make_splits
from foldwise.learners.cross_validation import cross_validate, mean_losses
from foldwise.learners.linear.path import MatrixPath
from foldwise.learners.linear.problem import Batch, Fits, Path, Problem, RowsInMemory
from foldwise.learners.linear.solve import fit_path
from foldwise.learners.razor import Rule, choose
from foldwise.objectives.losses import ClassLoss
from foldwise.objectives.response import Response

# The solvers notice NaN in the sums that they make anyway, so a larger X is searched only once they have.
MOST_CELLS_CHECKED_FIRST = 100_000

Notice = tuple[Message, type[Warning]]


class PathEstimator(BaseEstimator):  # type: ignore[misc]
    """Subclasses say which path to fit, and how to read y."""

    _default_scoring: ClassVar[str]

    coef_: Floats
    intercept_: Any
    # The default of the estimators that have no such parameter.
    penalty_weights: Any = None

    def _share(
        self,
        cv: Any,
        rule: Rule,
        scoring: str | None,
        standardize: bool,
        fit_intercept: bool,
        random_state: Any,
        n_jobs: int | None,
    ) -> None:
        self.cv = cv
        self.rule = rule
        self.scoring = scoring
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.n_jobs = n_jobs

    def objective(self) -> Path:
        """The loss and the penalty, as far as the parameters alone settle them."""
        raise NotImplementedError

    def _response(self, y: Any, n_rows: int, weight: Floats | None, exposure: Any) -> Response:
        """y as the solvers take it. A classifier sets `classes_` here."""
        raise NotImplementedError

    def _fitted_objective(self) -> Path:
        return self.objective()

    def _describe(self, rows: Batch) -> None:
        """Set whatever else the fitted model shows."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to X (rows, columns) and y (rows,).

        A `sample_weight` of 3 counts as three copies of the row, in fitting, scaling and scoring alike.
        Rows that share a value of `groups` stay in one fold.
        """
        return self._fit(X, y, sample_weight, groups)

    def pose(self, X: Any, y: Any) -> tuple[Batch, Path]:
        """The rows and the path that `fit` would hand to a solver. It forgets any earlier fit."""
        rows, _ = self._read(X, y, None, None, None)
        return rows, self._path(rows)

    def _fit(self, X: Any, y: Any, weight: Any, groups: Any, exposure: Any = None) -> Self:
        rows, groups = self._read(X, y, weight, groups, exposure)
        path = self._path(rows)
        parameters.require(self.rule in get_args(Rule), "rule", self.rule, parameters.one_of(get_args(Rule)))
        splits, given = Splits.none(len(rows.y)), self._given(path)
        problem = Problem(RowsInMemory(rows), splits, path.loss, jobs=parameters.jobs(self.n_jobs))
        try:
            if given is not None and given.ndim == 0:
                fits = fit_path(problem, path)
                notices = self._keep(path, fits, 0, fits.full.converged, rows)
            else:
                notices = self._search(problem, path, given, rows, groups)
        except ValueError:
            self._refuse_non_finite(rows.X)
            raise
        for message, category in notices:
            warnings.warn(message, category, stacklevel=3)
        return self

    def _read(self, X: Any, y: Any, weight: Any, groups: Any, exposure: Any) -> tuple[Batch, Array | None]:
        """The rows as one block, and their groups."""
        begin_fit(self, y)
        X, y, weight, groups, exposure = aligned(
            X=X, y=y, sample_weight=weight, groups=groups, exposure=exposure
        )
        X = checked_matrix(self, X, fitting=True)
        if X.size <= MOST_CELLS_CHECKED_FIRST:
            self._refuse_non_finite(X)
        n_rows = X.shape[0]
        response = self._response(y, n_rows, checked_weights(weight, n_rows), exposure)
        groups = None if groups is None else checked_column("groups", groups, n_rows)
        return Batch(X, response, np.zeros(n_rows, np.int8)), groups

    def _given(self, path: Path) -> Floats | None:
        name = path.strength.name
        # Without a penalty, a loss that is not smooth has no one optimum.
        return parameters.strengths(
            name, getattr(self, name), path.strength.unpenalised if path.loss.is_smooth else None
        )

    def _path(self, rows: Batch) -> Path:
        path, names = self._fitted_objective(), getattr(self, "feature_names_in_", None)
        given = self._given(path)
        path = replace(
            path.weighted(parameters.penalty_weights(self.penalty_weights, rows.X.shape[1], names)),
            strengths=None if given is None else path.strength.strongest_first(given),
            standardize=parameters.flag("standardize", self.standardize),
            fit_intercept=parameters.flag("fit_intercept", self.fit_intercept),
            needs_complexity=False,
        )
        is_unpenalised = given is not None and bool((given == path.strength.unpenalised).any())
        refuse_tiny_columns(rows.X, names, each_counts=path.standardize or is_unpenalised)
        return path

    def _search(
        self, problem: Problem, path: Path, given: Floats | None, rows: Batch, groups: Array | None
    ) -> list[Notice]:
        classes = getattr(self, "classes_", None)
        metric = parameters.metric(self._default_scoring if self.scoring is None else self.scoring, path.loss)
        splits = make_splits(self.cv, rows, classes is not None, groups, parameters.seed(self.random_state))
        problem = replace(
            problem,
            rows=RowsInMemory(replace(rows, block=splits.block)),
            splits=splits,
            approximate=isinstance(self.cv, str) and self.cv == "alo",
        )
        notices: list[Notice] = [
            (remark, FoldwiseWarning) for remark in check_splits(problem, metric, classes)
        ]
        trials = cross_validate([MatrixPath.fit(problem, path)], metric, tuned=False)
        solved, losses = trials[0].path, np.array([trial.losses for trial in trials])
        fits, weights = solved.fits, solved.split_weights
        votes = weights if splits.leave_one_out else (weights > 0).astype(float)
        # The path runs from the strongest penalty to the weakest, so a place on it orders the models.
        places = np.arange(len(fits.strengths))
        chosen = choose(losses, votes, places.astype(float), self.rule, repeats=splits.repeats)
        coef = fits.full.all_coef(rows.X.shape[1])
        if given is not None or solved.wider_grid(mean_losses(trials)) is not None:
            notices += _edge_notices(path, fits.strengths, coef, losses, votes)

        if given is not None:
            rising = np.argsort(fits.strengths)
            places = rising[np.searchsorted(fits.strengths[rising], given)]
        outputs = 0 if classes is None else slice(None)
        setattr(self, f"{path.strength.name}s_", fits.strengths[places])
        self.coef_path_ = coef[places, outputs]
        self.intercept_path_ = fits.full.intercept[places, outputs]
        self.cv_losses_ = losses[places]
        self.cv_approximate_ = problem.approximate
        return notices + self._keep(path, fits, chosen, solved.converged, rows)

    def _keep(self, path: Path, fits: Fits, chosen: int, converged: Bools, rows: Batch) -> list[Notice]:
        one = replace(fits.full, coef=fits.full.coef[chosen : chosen + 1])
        coef, intercept = one.all_coef(rows.X.shape[1])[0].copy(), fits.full.intercept[chosen].copy()
        for_classes = hasattr(self, "classes_")
        self.coef_, self.intercept_ = (coef, intercept) if for_classes else (coef[0], float(intercept[0]))
        setattr(self, f"{path.strength.name}_", float(fits.strengths[chosen]))
        notices = _convergence_notices(type(self).__name__, path, fits, converged)
        self.converged_ = not notices
        self._describe(rows)
        return notices

    def _refuse_non_finite(self, X: Any) -> None:
        refuse_non_finite(X, getattr(self, "feature_names_in_", None))

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self, "coef_")
        X = checked_matrix(self, X, fitting=False)
        self._refuse_non_finite(X)
        return np.asarray(X @ self.coef_.T + self.intercept_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _edge_notices(path: Path, strengths: Floats, coef: Floats, losses: Floats, votes: Floats) -> list[Notice]:
    """One, if an end of the grid beats every other strength and something lies beyond it.

    coef: (strengths, outputs, columns). losses: (strengths, splits). votes: (splits,).
    """
    total = np.nan_to_num(losses[:, votes > 0] @ votes[votes > 0], nan=np.inf)
    best = int(total.argmin())
    if len(total) < 2 or (total <= total[best] * (1 + 1e-12)).sum() > 1:
        return []
    value, name = float(strengths[best]), path.strength.name
    can_shrink = best == 0 and (coef[0] * path.penalty.term_weights(coef.shape[2])).any()
    can_grow = best == len(total) - 1 and value != path.strength.unpenalised
    if not (can_shrink or can_grow):
        return []
    if value == strengths.max():
        message = Message(
            "grid-edge-larger",
            "The best {name}, {value:g}, is on the edge of the grid. "
            "A larger one may do better: extend the grid.",
            name=name,
            value=value,
        )
    else:
        message = Message(
            "grid-edge-smaller",
            "The best {name}, {value:g}, is on the edge of the grid. "
            "A smaller one may do better: extend the grid.",
            name=name,
            value=value,
        )
    return [(message, FoldwiseWarning)]


def _convergence_notices(estimator: str, path: Path, fits: Fits, converged: Bools) -> list[Notice]:
    messages = []
    unpenalised = fits.strengths == path.strength.unpenalised
    endless = fits.separable & (unpenalised | (path.penalty.n_forced > 0) & ~converged)
    if (endless & ~unpenalised).any():
        messages.append(
            Message(
                "forced-columns-diverge",
                "The unpenalised columns fit some rows perfectly, so there is no finite optimum: "
                "their coefficients grow without end. Give them penalty_weights above 0.",
            )
        )
    elif endless.any() and isinstance(path.loss, ClassLoss):
        messages.append(
            Message(
                "estimator-separable-classes",
                "The classes are separable, so with no penalty there is no finite optimum: "
                "the coefficients grow without end. Give a finite C.",
            )
        )
    elif endless.any():
        messages.append(
            Message(
                "estimator-separable-zeros",
                "The columns single out rows where y is always 0, so with no penalty there is no finite "
                "optimum: the coefficients grow without end. Give an alpha above 0.",
            )
        )
    if (missed := fits.strengths[~converged & ~endless]).size:
        messages.append(
            Message(
                "estimator-not-converged",
                "{estimator} did not converge at {name} = {values:list}: the optimality certificate was not "
                "met. Use a stronger penalty, or standardize=True.",
                estimator=estimator,
                name=path.strength.name,
                values=[f"{each:g}" for each in missed],
            )
        )
    return [(message, ConvergenceWarning) for message in messages]
