"""Any scikit-learn estimator over a grid of settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.learners.foreign.refits import Refits, cross_validate_estimator
from foldwise.learners.linear.design.preparation import Design
from foldwise.learners.linear.held_out import Scored
from foldwise.learners.scoring import Scoring
from foldwise.model.members import Feed, Foreign, gives_margins
from foldwise.model.target import Label, Target
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import Loss
from foldwise.study.plan import Candidate
from foldwise.study.search.bench import Bench
from foldwise.study.search.families.family import Entry, Family, Setting

# Other estimators need their rows in memory, so on a streamed table they get a sample of this many.
FOREIGN_SAMPLE_ROWS = 100_000
# For the razor, any other estimator is more complex than any model of foldwise's own.
FOREIGN_COMPLEXITY = 1e9


@dataclass(frozen=True)
class ForeignFamily(Family):
    """order: (settings,) larger is more complex; None where no order is known.

    raw: the estimator gets the typed columns, and not the imputed, encoded and scaled matrix.
    keeps: hold on to the fitted estimators, which can be large.
    """

    estimator: Any
    settings: tuple[Mapping[str, Any], ...]
    order: Floats | None
    raw: bool
    classes: tuple[Label, ...]
    keeps: bool = False

    resampling = "bootstrap"

    @classmethod
    def of(cls, candidate: Candidate, name: str, target: Target, loss: Loss, seed: int) -> Self:
        estimator, settings = _checked(candidate, name, target)
        parameters = estimator.get_params()
        unseeded = [key for key in parameters if key.endswith("random_state") and parameters[key] is None]
        estimator.set_params(**dict.fromkeys(unseeded, seed))
        takes_table = isinstance(estimator, Pipeline) and isinstance(estimator[0], ColumnTransformer)
        raw = takes_table if candidate.raw is None else candidate.raw
        order = _order(candidate, settings, name)
        return cls(name, loss, estimator, settings, order, raw, target.classes)

    @property
    def is_penalised(self) -> bool:
        return False

    @property
    def gives_margins(self) -> bool:
        return gives_margins(self.estimator, len(self.classes))

    def bench_for(self, bench: Bench, seed: int) -> Bench:
        if bench.data.whole is not None:
            return bench
        return bench.on_rows(bench.data.sample_mask(FOREIGN_SAMPLE_ROWS, seed))

    def keeping_members(self) -> Family:
        return replace(self, keeps=True)

    def run(self, bench: Bench, scoring: Scoring, *, with_training: bool = False) -> "ForeignEntry":
        scoring = scoring.through(self.loss.link)
        trials = cross_validate_estimator(
            self.refits(bench),
            bench.splits,
            partial(self.feed, bench),
            scoring,
            bench.data.runner.map,
            with_training=with_training,
        )
        return ForeignEntry(bench, self, scoring, trials)

    def refits(self, bench: Bench) -> Refits:
        rows = bench.data.whole
        assert rows is not None
        return Refits(self.estimator, self.settings, rows.values, rows.response, self.classes, self.keeps)

    def feed(self, bench: Bench, split: int) -> Feed:
        if self.raw:
            return Feed(None, inputs=bench.inputs)
        preparation = bench.prepared(Design())[0]
        recipe, positions = preparation.recipe(split)
        return Feed(recipe, tuple(preparation.scales(split)[positions].tolist()))


@dataclass(frozen=True, eq=False)
class ForeignEntry(Entry[ForeignFamily]):
    @property
    def setting(self) -> Setting | None:
        """The one numeric parameter that differs between the settings; or else their stated complexity."""
        settings, order = self.family.settings, self.family.order
        varied = [key for key in settings[0] if len({repr(each.get(key)) for each in settings}) > 1]
        given = [each.get(varied[0]) for each in settings] if len(varied) == 1 else [None]
        if all(isinstance(value, int | float | np.number) for value in given):
            values = np.asarray(given, np.float64)
            return Setting(varied[0], values, np.argsort(values if order is None else order, kind="stable"))
        if order is None:
            return None
        return Setting("complexity rank", _ranks(order) + 1, np.argsort(order, kind="stable"))

    def params(self, candidate: int) -> dict[str, Any]:
        return dict(self.family.settings[candidate])

    def narrowed(self, candidates: Ints) -> Family:
        return replace(self.family, settings=tuple(self.family.settings[at] for at in candidates), order=None)

    def raw_held_out(self, candidates: Ints) -> list[Scored]:
        return [replace(each, scores=each.scores[:, candidates]) for each in self.trials.held]

    def member(self, candidate: int, split: int) -> Foreign:
        family, trials = self.family, self.trials
        assert trials.smearing is not None
        estimator, shift = trials.estimators[split][candidate], (float(trials.smearing[split, candidate]),)
        return Foreign(
            family.feed(self.bench, split),
            len(family.classes),
            estimator,
            shift=shift,
            logs=trials.link == LOG,
        )

    @property
    def has_members(self) -> bool:
        return self.family.keeps

    @property
    def complexity(self) -> Floats:
        order = self.family.order
        return self.trials.complexity if order is None else FOREIGN_COMPLEXITY + _ranks(order)

    def is_on_edge(self, best: int, is_chosen: bool) -> bool:
        order = self.family.order
        return is_chosen and order is not None and bool(order.min() < order[best] == order.max() < np.inf)

    def notices(self, n_rows: int) -> list[str]:
        name, failures, notices = self.family.name, self.trials.failures, list[str]()
        if failures:
            notices.append(
                Message(
                    "candidate-failed-at-some",
                    "{name} failed at {failed} of {tried:setting|settings}: {cause}",
                    name=name,
                    failed=len(failures),
                    tried=len(self.family.settings),
                    cause=next(iter(failures.values())),
                )
            )
        if self.family.order is None:
            notices.append(
                Message(
                    "candidate-without-order",
                    "{name} states no order of complexity, so it wins only where its mean is the best.",
                    name=name,
                )
            )
        if self.bench.data.n_rows < n_rows:
            notices.append(
                Message(
                    "candidate-on-sample",
                    "{name} cannot stream, so it was fitted to a sample of {rows:,} rows.",
                    name=name,
                    rows=self.bench.data.n_rows,
                )
            )
        return notices


def _ranks(order: Floats) -> Floats:
    return np.unique(order, return_inverse=True)[1].astype(float)


def _checked(candidate: Candidate, name: str, target: Target) -> tuple[Any, tuple[Mapping[str, Any], ...]]:
    """A copy of the estimator, and its settings."""
    try:
        estimator = clone(candidate.estimator)
        grids = [candidate.grid] if isinstance(candidate.grid, Mapping) else candidate.grid
        lists = [
            {key: values if isinstance(values, str) else list(values) for key, values in grid.items()}
            for grid in grids
        ]
        settings = tuple(ParameterGrid(lists or [{}]))
        is_wrong_kind = is_regressor(estimator) if target.classes else is_classifier(estimator)
    except (TypeError, ValueError, AttributeError) as error:
        raise FoldwiseError(
            Message(
                "candidate-malformed",
                "A Candidate needs a scikit-learn estimator and a grid of "
                "parameter -> list of values: {error}",
                error=str(error),
            )
        ) from error
    if is_wrong_kind:
        raise FoldwiseError(
            Message(
                "candidate-of-wrong-kind",
                "The candidate {name!r} does not suit a {task} target. Swap it, or set task=.",
                name=name,
                task=target.task,
            )
        )
    return estimator, settings


def _order(candidate: Candidate, settings: Sequence[Mapping[str, Any]], name: str) -> Floats | None:
    stated = candidate.complexity
    if stated is None:
        return None
    if callable(stated):
        return np.array([float(stated(setting)) for setting in settings])
    key = stated.removeprefix("-")
    try:
        # None means "no limit" for parameters such as max_depth.
        values = np.array([np.inf if setting[key] is None else float(setting[key]) for setting in settings])
    except (KeyError, TypeError, ValueError):
        raise FoldwiseError(
            Message(
                "candidate-complexity",
                "The complexity of {name!r} is {stated!r}, which is not a numeric parameter of its grid. "
                "Name one, or give a function of the settings.",
                name=name,
                stated=stated,
            )
        ) from None
    return values if key == stated else -values
