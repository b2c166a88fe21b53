"""What the six estimators share: fit one strength, or cross-validate a path and choose from it."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from foldwise.assess.razor import Rule, choose
from foldwise.core.arrays import Array, Bools, Floats
from foldwise.core.errors import FoldwiseError, FoldwiseWarning
from foldwise.core.messages import listing
from foldwise.core.splits import Splits
from foldwise.core.vectors import aligned
from foldwise.engines.cross_validate import cross_validate
from foldwise.engines.fits import Fits
from foldwise.engines.linear import fit_path
from foldwise.engines.problem import Batch, Path, Problem, RowsInMemory
from foldwise.estimators import parameters
from foldwise.estimators.inputs import (
    checked_column,
    checked_matrix,
    checked_weights,
    refuse_non_finite,
)
from foldwise.estimators.splitting import check_splits, make_splits
from foldwise.objectives.losses import default_loss
from foldwise.objectives.response import Response

# The engines notice NaN in the sums that they make anyway, so a larger X is searched only once they have.
MOST_CELLS_CHECKED_FIRST = 100_000

Notice = tuple[str, type[Warning]]


class PathEstimator(BaseEstimator):  # type: ignore[misc]
    """Subclasses say which path to fit, how to read y, and what shape the coefficients take."""

    _strength: ClassVar[str]
    # The strength that means no penalty, where there is one.
    _unpenalised: ClassVar[float | None]
    _default_scoring: ClassVar[str]

    coef_: Floats
    intercept_: Any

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

    def _path(self) -> Path:
        raise NotImplementedError

    def _target(self, y: Any, n_rows: int, weight: Floats | None) -> tuple[Array, Array | None]:
        """y as the engines take it, and the classes if there are any."""
        raise NotImplementedError

    def _describe(self, rows: Batch) -> None:
        """Set whatever else the fitted model shows."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to X (rows, columns) and y (rows,).

        A `sample_weight` of 3 counts as three copies of the row, in fitting, scaling and scoring alike.
        Rows that share a value of `groups` stay in one fold.
        """
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        given = parameters.strengths(self._strength, getattr(self, self._strength), self._unpenalised)
        rows, classes, groups = self._read(X, y, sample_weight, groups)
        path = replace(
            self._path(),
            strengths=None
            if given is None
            else np.unique(given)[:: 1 if self._strength == "C" else -1].copy(),
            standardize=parameters.flag("standardize", self.standardize),
            fit_intercept=parameters.flag("fit_intercept", self.fit_intercept),
            needs_complexity=False,
        )
        parameters.require(self.rule in get_args(Rule), "rule", self.rule, '"min", "1se" or "paired"')
        n_classes = 0 if classes is None else len(classes)
        problem = Problem(
            RowsInMemory(rows),
            Splits.none(len(rows.y)),
            default_loss(n_classes),
            jobs=parameters.jobs(self.n_jobs),
        )
        try:
            if given is not None and given.ndim == 0:
                fits = fit_path(problem, path)
                notices = self._keep(fits, 0, fits.full.converged, rows, n_classes)
            else:
                notices = self._search(problem, path, given, rows, classes, groups)
        except ValueError:
            self._refuse_non_finite(rows.X)
            raise
        for message, category in notices:
            warnings.warn(message, category, stacklevel=2)
        return self

    def _read(self, X: Any, y: Any, weight: Any, groups: Any) -> tuple[Batch, Array | None, Array | None]:
        """The rows as one block, their classes and their groups."""
        if y is None:
            raise FoldwiseError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X, y, weight, groups = aligned(X=X, y=y, sample_weight=weight, groups=groups)
        X = checked_matrix(self, X, fitting=True)
        if X.size <= MOST_CELLS_CHECKED_FIRST:
            self._refuse_non_finite(X)
        n_rows = X.shape[0]
        weight = checked_weights(weight, n_rows)
        y, classes = self._target(y, n_rows, weight)
        groups = None if groups is None else checked_column("groups", groups, n_rows)
        return Batch(X, Response(y, weight), np.zeros(n_rows, np.int8)), classes, groups

    def _search(
        self,
        problem: Problem,
        path: Path,
        given: Floats | None,
        rows: Batch,
        classes: Array | None,
        groups: Array | None,
    ) -> list[Notice]:
        scoring = self._default_scoring if self.scoring is None else self.scoring
        metric = parameters.metric(scoring, problem.n_classes)
        splits = make_splits(self.cv, rows, classes is not None, groups, parameters.seed(self.random_state))
        problem = replace(
            problem,
            rows=RowsInMemory(replace(rows, block=splits.block)),
            splits=splits,
            approximate=isinstance(self.cv, str) and self.cv == "alo",
        )
        remarks = check_splits(problem, metric, classes)
        trials = cross_validate(problem, path, metric)
        fits = trials.fits
        assert fits is not None
        votes = trials.split_weight if splits.leave_one_out else (trials.split_weight > 0).astype(float)
        # The path runs from the strongest penalty to the weakest, so a place on it orders the models.
        places = np.arange(len(fits.strengths))
        chosen = choose(trials.losses, votes, places.astype(float), self.rule)
        if (given is not None or trials.on_edge) and (edge := self._edge(fits, trials.losses, votes)):
            remarks.append(edge)

        if given is not None:
            rising = np.argsort(fits.strengths)
            places = rising[np.searchsorted(fits.strengths[rising], given)]
        outputs = slice(None) if problem.n_classes else 0
        setattr(self, f"{self._strength}s_", fits.strengths[places])
        self.coef_path_ = fits.full.all_coef(rows.X.shape[1])[places, outputs]
        self.intercept_path_ = fits.full.intercept[places, outputs]
        self.cv_losses_ = trials.losses[places]
        self.cv_approximate_ = problem.approximate
        notices: list[Notice] = [(remark, FoldwiseWarning) for remark in remarks]
        return notices + self._keep(fits, chosen, trials.converged, rows, problem.n_classes)

    def _edge(self, fits: Fits, losses: Floats, votes: Floats) -> str | None:
        """A remark, if an end of the grid beats every other strength and something lies beyond it."""
        total = np.nan_to_num(losses[:, votes > 0] @ votes[votes > 0], nan=np.inf)
        best = int(total.argmin())
        if len(total) < 2 or (total <= total[best] * (1 + 1e-12)).sum() > 1:
            return None
        strength = fits.strengths[best]
        open_above = best == 0 and fits.full.coef[0].any()
        if not (open_above or (best == len(total) - 1 and strength != self._unpenalised)):
            return None
        way = "larger" if strength == fits.strengths.max() else "smaller"
        return (
            f"The best {self._strength}, {strength:g}, is on the edge of the grid. "
            f"A {way} one may do better: extend the grid."
        )

    def _keep(self, fits: Fits, chosen: int, converged: Bools, rows: Batch, n_classes: int) -> list[Notice]:
        one = replace(fits.full, coef=fits.full.coef[chosen : chosen + 1])
        coef, intercept = one.all_coef(rows.X.shape[1])[0].copy(), fits.full.intercept[chosen].copy()
        self.coef_, self.intercept_ = (coef, intercept) if n_classes else (coef[0], float(intercept[0]))
        setattr(self, f"{self._strength}_", float(fits.strengths[chosen]))
        self._describe(rows)
        notices: list[Notice] = []
        endless = np.isinf(fits.strengths) & fits.separable
        if endless.any():
            message = (
                "The classes are separable, so with no penalty there is no finite optimum: "
                "the coefficients grow without end. Give a finite C."
            )
            notices.append((message, ConvergenceWarning))
        if (missed := fits.strengths[~converged & ~endless]).size:
            message = (
                f"{type(self).__name__} did not converge at {self._strength} = "
                f"{listing(f'{each:g}' for each in missed)}: the optimality certificate was not met. "
                "Use a stronger penalty, or standardize=True."
            )
            notices.append((message, ConvergenceWarning))
        self.converged_ = not notices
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
