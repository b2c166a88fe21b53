"""Any scikit-learn estimator over a grid of settings: one refit for each setting and split."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.core.threads import recorded_warnings
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.foreign.arguments import fit_weighted, number_class_weights
from foldwise.learners.learner import Learner, ModelPath, Setting
from foldwise.learners.linear.design.preparation import Design, Preparation
from foldwise.learners.scores import Scorer, Selected
from foldwise.model.members import Feed, Foreign, gives_margins
from foldwise.model.outcomes import Outcome
from foldwise.objectives.links import LOG

# Other estimators need their rows in memory, so on a streamed table they get a sample of this many.
SAMPLE_ROWS = 100_000
# For the razor, any other estimator is more complex than any model of foldwise's own.
LEAST_COMPLEXITY = 1e9


@dataclass(frozen=True)
class ForeignLearner(Learner):
    """order: (settings,) larger is more complex; None where no order is known.
    raw: the estimator gets the typed columns, and not the imputed, encoded and scaled matrix.
    """

    name: str
    estimator: Any
    settings: tuple[Mapping[str, Any], ...]
    order: Floats | None
    raw: bool
    seed: int

    resampling = "bootstrap"

    @property
    def names(self) -> Sequence[str]:
        return [self.name]

    def fit(self, data: Dataset, splits: Splits) -> Sequence["ForeignPath"]:
        n_rows = data.n_rows
        if data.whole is None:
            mask = data.sample_mask(SAMPLE_ROWS, self.seed)
            data, splits = data.take(mask).loaded(), splits.restricted(mask)
        # Fitted estimators can be large, so those of a grid are dropped, and the choice is fitted again.
        keeps = len(self.settings) == 1 and not splits.leave_one_out
        refit = Refit(self, data.in_memory, data.outcome, keeps)
        tasks = []
        for split, feed in enumerate(self._feeds(data, splits)):
            scores_all = data.outcome.smears or split == splits.full
            scored = np.arange(data.n_rows) if scores_all else splits.valid_rows(split)
            tasks.append((feed, splits.train_rows(split), scored))
        fits = data.runner.map(refit, tasks)
        path = ForeignPath(
            name=self.name,
            data=data,
            splits=splits,
            outcome=data.outcome.uncapped(),
            freedom=np.full(len(self.settings), np.nan),
            converged=np.all([fit.converged for fit in fits], axis=0),
            setting=self._setting(),
            notices=tuple(self._notices(_failures(fits), data.n_rows if data.n_rows < n_rows else None)),
            source=self,
            fits=fits,
        )
        return [path]

    def _feeds(self, data: Dataset, splits: Splits) -> Iterator[Feed]:
        preparation = Preparation(Design(), data.profile(splits), data.inputs)
        for split in range(len(splits) + 1):
            if self.raw:
                yield Feed(None, inputs=data.inputs)
            else:
                recipe, positions = preparation.recipe(split)
                yield Feed(recipe, tuple(preparation.scales(split)[positions].tolist()))

    def _setting(self) -> Setting | None:
        """The one numeric parameter that differs between the settings; or else their stated complexity."""
        settings, order = self.settings, self.order
        varied = [key for key in settings[0] if len({repr(each.get(key)) for each in settings}) > 1]
        given = [each.get(varied[0]) for each in settings] if len(varied) == 1 else [None]
        if all(isinstance(value, int | float | np.number) for value in given):
            values = np.asarray(given, np.float64)
            return Setting(varied[0], values, np.argsort(values if order is None else order, kind="stable"))
        if order is None:
            return None
        return Setting("complexity rank", _ranks(order) + 1, np.argsort(order, kind="stable"))

    def _notices(self, failures: Mapping[int, str], sampled_rows: int | None) -> Iterator[Message]:
        if failures:
            yield Message(
                "candidate-failed-at-some",
                "{name} failed at {failed} of {tried:setting|settings}: {cause}",
                name=self.name,
                failed=len(failures),
                tried=len(self.settings),
                cause=next(iter(failures.values())),
            )
        if self.order is None:
            yield Message(
                "candidate-without-order",
                "{name} states no order of complexity, so it wins only where its mean is the best.",
                name=self.name,
            )
        if sampled_rows:
            yield Message(
                "candidate-on-sample",
                "{name} cannot stream, so it was fitted to a sample of {rows:,} rows.",
                name=self.name,
                rows=sampled_rows,
            )


@dataclass(frozen=True)
class SplitFit:
    """One split's fits. scores: (rows, settings, outputs) of the rising `rows`, before any offset."""

    rows: Ints
    scores: Floats
    members: dict[int, Foreign]
    failures: dict[int, str]
    converged: Bools

    def scores_of(self, candidates: Selected, chunk: Chunk, rows: Ints) -> Floats:
        """NaN for a row that was not scored."""
        wanted = chunk.start + rows
        at = np.minimum(self.rows.searchsorted(wanted), len(self.rows) - 1)
        return np.where((self.rows[at] == wanted)[:, None, None], self.scores[at][:, candidates], np.nan)


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignPath(ModelPath):
    """fits: one for each split, and a last one for all the rows."""

    source: ForeignLearner
    fits: Sequence[SplitFit]

    def learner(self, candidates: Ints) -> Learner:
        return replace(self.source, settings=tuple(self.source.settings[at] for at in candidates), order=None)

    def fitted_scorer(self, split: int, candidates: Selected) -> Scorer:
        return partial(self.fits[split].scores_of, candidates)

    def fitted_member(self, candidate: int, split: int) -> Foreign:
        return self.fits[split].members[candidate]

    def params(self, candidate: int) -> dict[str, Any]:
        return dict(self.source.settings[candidate])

    def is_on_edge(self, mean_losses: Floats) -> bool:
        order = self.source.order
        return order is not None and bool(
            order.min() < order[np.nanargmin(mean_losses)] == order.max() < np.inf
        )

    @property
    def complexity(self) -> Floats:
        return self.freedom if self.source.order is None else LEAST_COMPLEXITY + _ranks(self.source.order)

    @property
    def keeps_models(self) -> bool:
        return bool(self.fits[-1].members)

    @property
    def gives_margins(self) -> bool:
        return gives_margins(self.source.estimator, len(self.outcome.classes))

    @cached_property
    def failures(self) -> Mapping[int, str]:
        return _failures(self.fits)


@dataclass(frozen=True)
class Refit:
    """Fits one split. It pickles, so that workers can take splits.

    Under an exposure the estimator is fitted to y / exposure, with each weight times the exposure.
    config: scikit-learn's settings, which belong to the thread that set them unless they are carried along.
    """

    learner: ForeignLearner
    rows: Chunk
    outcome: Outcome
    keeps: bool
    config: Mapping[str, Any] = field(default_factory=get_config)

    def __call__(self, task: tuple[Feed, Ints, Ints]) -> SplitFit:
        """The task is a split's feed, its training rows and the rows to score."""
        feed, train, scored = task
        X_train, X_scored = (feed(self.rows.values.take(each)) for each in (train, scored))
        settings, loss, n_classes = self.learner.settings, self.outcome.loss, len(self.outcome.classes)
        shape = len(scored), len(settings), loss.outputs
        fit = SplitFit(scored, np.zeros(shape), {}, {}, np.ones(len(settings), bool))
        for number, setting in enumerate(settings):
            try:
                with config_context(**self.config), _openmp().limit(limits=1), recorded_warnings() as warned:
                    estimator = self._fitted(setting, X_train, train)
                    member = Foreign(feed, n_classes, estimator, logs=loss.link == LOG)
                    scores = member.scores_of(deepcopy(X_scored))
                if not np.isfinite(scores).all():
                    raise ValueError(
                        Message("estimator-not-finite", "it predicted values that are not finite")
                    )
            except Exception as error:  # A user's estimator may raise anything, and the others must go on.
                fit.failures[number] = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
                continue
            fit.scores[:, number] = scores
            # A warning is the only way in which an estimator says that it did not converge.
            fit.converged[number] = "ConvergenceWarning" not in warned
            if self.keeps:
                fit.members[number] = member
        return fit

    def _fitted(self, setting: Mapping[str, Any], X: Any, rows: Ints) -> Any:
        # A setting may itself be an estimator, which the splits must not share.
        estimator = clone(self.learner.estimator).set_params(**clone(dict(setting), safe=False))
        number_class_weights(estimator, self.outcome.classes)
        response = self.rows.response.take(rows)
        y, weight = response.y, response.weight
        if response.offset is not None:
            exposure = np.exp(response.offset)
            y, weight = y / exposure, response.weights * exposure
        # An estimator may write to what it is given.
        fit_weighted(estimator, deepcopy(X), y, weight)
        return estimator


def _failures(fits: Sequence[SplitFit]) -> dict[int, str]:
    """A setting that fails anywhere has no loss, and so never wins."""
    return {number: cause for fit in reversed(fits) for number, cause in fit.failures.items()}


def _ranks(order: Floats) -> Floats:
    return np.unique(order, return_inverse=True)[1].astype(float)


@cache
def _openmp() -> Any:
    """scikit-learn's own threads, which would compete with those that the splits run on."""
    return ThreadpoolController().select(user_api="openmp")
