"""Why the choice errs: refit it on shares and resamples of the training rows. No part alters the choice."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from foldwise.core.errors import FoldwiseError, NotApplicable
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.cross_validation import Trial
from foldwise.learners.dataset import Dataset
from foldwise.learners.learner import Learner, ModelPath
from foldwise.learners.scores import Scored
from foldwise.model.members.predictor import Predictor
from foldwise.report.results import Diagnosis
from foldwise.study.diagnosis import gap, learning, penalty
from foldwise.study.diagnosis.decomposition import Decomposer
from foldwise.study.diagnosis.ladder import Ladder
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.evaluate.refits import Refits
from foldwise.study.search.procedure import Search, refitted


class Diagnoser:
    """splits: the search's folds on the sample. by_degree: the chosen model at each degree."""

    def __init__(
        self, found: Search, sample: Dataset, splits: Splits, by_degree: list[Trial[ModelPath]]
    ) -> None:
        self._found, self._sample = found, sample.with_outcome(sample.outcome.unsmeared())
        self._skipped = _without_meaning_for_events() if found.data.outcome.grid else {}
        decomposer = self._decomposer = Decomposer(found, self._sample, by_degree)
        # Each of these sets some refits going the first time that it is called, or says why it cannot.
        self._begun: dict[str, Callable[[], Any]] = {
            "learning": cache(partial(learning.begin_learning, found, self._sample, splits)),
            "across_degrees": lambda: decomposer.refits,
            "survival": cache(partial(penalty.begin_survival, found, self._sample)),
        }

    def begin(self) -> None:
        for name, begin in self._begun.items():
            if self._found.plan.diagnose and name not in self._skipped:
                with suppress(NotApplicable, FoldwiseError):
                    begin()

    def diagnosis(self, refits: Refits, model: Predictor, rungs: Callable[[], list[Learner]]) -> Diagnosis:
        """model: the choice's fit to all its rows."""
        found, decomposer, ladder = self._found, self._decomposer, Ladder(refits, rungs)
        if not found.plan.diagnose:
            return Diagnosis(skipped={"diagnosis": Message("skip-turned-off", "It was turned off.")})
        measure_gap, held = cache(partial(gap.gap, found, refits.held, model)), self._unsmeared(refits.held)
        steps: dict[str, Callable[[], Any]] = {
            "gap": measure_gap,
            # The refits that were begun last are taken back first, so that neither core waits for the other.
            "survival": lambda: self._begun["survival"]()(),
            "along_penalty": decomposer.along_penalty,
            "across_degrees": decomposer.across_degrees,
            "error_rate": decomposer.error_rate,
            "learning": lambda: self._begun["learning"]()(held, measure_gap),
            "prior": partial(penalty.prior, found, held),
            "rival": ladder.rival,
            "trees": ladder.against_trees,
            "extra_rungs": ladder.extra_rungs,
        }
        parts, skipped = {}, dict(self._skipped)
        for name in [name for name in steps if name not in skipped]:
            try:
                parts[name] = steps[name]()
            except (NotApplicable, FoldwiseError) as reason:
                skipped[name] = reason.args[0]
        is_sample = held.sample.n_rows < found.data.n_rows
        return Diagnosis(**parts, sample_rows=held.sample.n_rows if is_sample else None, skipped=skipped)

    def _unsmeared(self, held: OutOfFold) -> OutOfFold:
        """Errors are measured on the scale of the fit, where a shift towards the mean would count as one."""
        if not held.sample.outcome.smears:
            return held
        scored = Scored.joined(refitted(held.trial, self._sample, held.splits.without_full()).held_out())
        return replace(held, sample=self._sample, scored=scored)


def _without_meaning_for_events() -> dict[str, str]:
    no_error = Message("skip-censored", "A censored row has no known error to split into bias and variance.")
    not_cox = Message("skip-cox", "It is not worked out for a Cox model.")
    return dict.fromkeys(("along_penalty", "across_degrees", "error_rate"), no_error) | dict.fromkeys(
        ("survival", "prior"), not_cox
    )
