"""Why the choice errs: refit it on shares and resamples of the training rows. No part alters the choice."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from foldwise.assess.results import Diagnosis
from foldwise.core.errors import FoldwiseError
from foldwise.workflow.diagnosis import gap, learning, penalty, yardstick
from foldwise.workflow.diagnosis.case import Case, NotApplicable
from foldwise.workflow.diagnosis.decomposition import Decomposer
from foldwise.workflow.search.predictors import Tuning
from foldwise.workflow.search.procedure import Pick


def diagnose(
    case: Case, by_degree: list[Pick], tuning: Tuning, report: Callable[[str, float], None]
) -> tuple[Diagnosis, float]:
    """Also returns how far the training loss could be off by the luck of the rows."""
    decomposer, splitting = Decomposer(case, by_degree), "Splitting the error into bias and variance"
    steps: dict[str, tuple[str, Callable[[], Any]]] = {
        "gap": ("Measuring the gap", partial(gap.gap, case, tuning)),
        "along_penalty": (splitting, decomposer.along_penalty),
        "across_degrees": (splitting, decomposer.across_degrees),
        "error_rate": (splitting, decomposer.error_rate),
        "learning": ("Asking whether more rows would help", partial(learning.learning, case)),
        "yardstick": ("Asking whether a richer model would help", partial(yardstick.against_boosting, case)),
        "survival": ("Checking how stable the terms are", partial(penalty.survival, case)),
        "prior": ("Reading the penalty as a prior", partial(penalty.prior, case)),
    }
    parts, skipped = {}, {}
    for done, (name, (doing, step)) in enumerate(steps.items()):
        report(doing, done / len(steps))
        try:
            parts[name] = step()
        except (NotApplicable, FoldwiseError) as reason:
            skipped[name] = str(reason)
    parts["gap"], luck = parts.get("gap", (None, np.inf))
    is_sample = case.sample.n_rows < case.found.bench.data.n_rows
    return Diagnosis(**parts, sample_rows=case.sample.n_rows if is_sample else None, skipped=skipped), luck
