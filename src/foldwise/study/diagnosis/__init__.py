"""Why the choice errs: refit it on shares and resamples of the training rows. No part alters the choice."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.core.runner import Report
from foldwise.report.results import Diagnosis
from foldwise.study.diagnosis import gap, learning, penalty, yardstick
from foldwise.study.diagnosis.case import Case, NotApplicable
from foldwise.study.diagnosis.decomposition import Decomposer
from foldwise.study.search.procedure import Pick


def diagnose(case: Case, by_degree: list[Pick], report: Report) -> tuple[Diagnosis, float]:
    """Also returns the sampling error of the training loss."""
    boost = case.sample.runner.start(yardstick.boosting_task(case.bench, case.seed))
    decomposer, measure_gap = Decomposer(case, by_degree), cache(partial(gap.gap, case))
    splitting = Message("step-decomposing", "Splitting the error into bias and variance")
    steps: dict[str, tuple[Message, Callable[[], Any]]] = {
        "gap": (Message("step-gap", "Measuring the gap"), measure_gap),
        "along_penalty": (splitting, decomposer.along_penalty),
        "across_degrees": (splitting, decomposer.across_degrees),
        "error_rate": (splitting, decomposer.error_rate),
        "learning": (
            Message("step-learning", "Asking whether more rows would help"),
            partial(learning.learning, case, measure_gap),
        ),
        "survival": (
            Message("step-survival", "Checking how stable the terms are"),
            partial(penalty.survival, case),
        ),
        "prior": (Message("step-prior", "Reading the penalty as a prior"), partial(penalty.prior, case)),
        "yardstick": (
            Message("step-yardstick", "Asking whether a richer model would help"),
            partial(yardstick.against_boosting, case, boost),
        ),
    }
    parts, skipped = {}, {}
    for done, (name, (doing, step)) in enumerate(steps.items()):
        report(doing, done / len(steps))
        try:
            parts[name] = step()
        except (NotApplicable, FoldwiseError) as reason:
            skipped[name] = reason.args[0]
    parts["gap"], training_error = parts.get("gap", (None, np.inf))
    is_sample = case.sample.n_rows < case.found.bench.data.n_rows
    return Diagnosis(
        **parts, sample_rows=case.sample.n_rows if is_sample else None, skipped=skipped
    ), training_error
