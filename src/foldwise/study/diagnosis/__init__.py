"""Why the choice errs: refit it on shares and resamples of the training rows. No part alters the choice."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from foldwise.core.errors import FoldwiseError, NotApplicable
from foldwise.core.messages import Message
from foldwise.learners.cross_validation import Trial
from foldwise.learners.learner import Learner, ModelPath
from foldwise.learners.scores import Scored
from foldwise.model.members.predictor import Predictor
from foldwise.report.results import Diagnosis
from foldwise.study.diagnosis import gap, learning, penalty
from foldwise.study.diagnosis.decomposition import Decomposer
from foldwise.study.diagnosis.ladder import Ladder
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.evaluate.refits import Refits
from foldwise.study.search.procedure import refitted


def begin_diagnosis(
    refits: Refits, model: Predictor, rungs: Callable[[], list[Learner]], by_degree: list[Trial[ModelPath]]
) -> Callable[[], Diagnosis]:
    """Set its refits going. model: the choice's fit to all its rows."""
    found, held, ladder = refits.found, refits.held, Ladder(refits, rungs)
    if not found.plan.diagnose:
        return partial(Diagnosis, skipped={"diagnosis": Message("skip-turned-off", "It was turned off.")})
    measure_gap = cache(partial(gap.gap, found, held, model))
    held = _unsmeared(held)
    decomposer = Decomposer(found, held.sample, by_degree)
    skipped = _without_meaning_for_events() if found.data.outcome.grid else {}
    # Each of these sets some refits going, or says why it cannot.
    begun = {
        "learning": cache(partial(learning.begin_learning, found, held, measure_gap)),
        "across_degrees": lambda: decomposer.refits,
        "survival": cache(partial(penalty.begin_survival, found, held)),
    }
    for begin in (begun[name] for name in begun if name not in skipped):
        with suppress(NotApplicable, FoldwiseError):
            begin()
    steps: dict[str, Callable[[], Any]] = {
        "gap": measure_gap,
        "along_penalty": decomposer.along_penalty,
        "across_degrees": decomposer.across_degrees,
        "error_rate": decomposer.error_rate,
        "learning": lambda: begun["learning"]()(),
        "survival": lambda: begun["survival"]()(),
        "prior": partial(penalty.prior, found, held),
        "rival": ladder.rival,
        "trees": ladder.against_trees,
        "extra_rungs": ladder.extra_rungs,
    }
    sample_rows = held.sample.n_rows if held.sample.n_rows < found.data.n_rows else None
    return partial(_finished, steps, skipped, sample_rows)


def _finished(
    steps: Mapping[str, Callable[[], Any]], skipped: dict[str, str], sample_rows: int | None
) -> Diagnosis:
    parts = {}
    for name in [name for name in steps if name not in skipped]:
        try:
            parts[name] = steps[name]()
        except (NotApplicable, FoldwiseError) as reason:
            skipped[name] = reason.args[0]
    return Diagnosis(**parts, sample_rows=sample_rows, skipped=skipped)


def _without_meaning_for_events() -> dict[str, str]:
    no_error = Message("skip-censored", "A censored row has no known error to split into bias and variance.")
    not_cox = Message("skip-cox", "It is not worked out for a Cox model.")
    return dict.fromkeys(("along_penalty", "across_degrees", "error_rate"), no_error) | dict.fromkeys(
        ("survival", "prior"), not_cox
    )


def _unsmeared(held: OutOfFold) -> OutOfFold:
    """Errors are measured on the scale of the fit, where a shift towards the mean would count as one."""
    if not held.sample.outcome.smears:
        return held
    sample = held.sample.with_outcome(held.sample.outcome.unsmeared())
    return replace(
        held,
        sample=sample,
        scored=Scored.joined(refitted(held.trial, sample, held.splits.without_full()).held_out()),
    )
