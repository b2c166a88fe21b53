"""not-converged, separable and grid-edge: what the engines reported."""

from foldwise.assess.findings.evidence import Evidence
from foldwise.assess.results import Finding
from foldwise.core.messages import listing


def not_converged(evidence: Evidence) -> Finding | None:
    if not (models := evidence.flags["not-converged"]):
        return None
    return Finding(
        "not-converged",
        f"The solver of {listing(models)} stopped short of its optimality test, so its numbers may be "
        "a little off.",
        "Drop columns that repeat others, lower --degree, or give your own estimator more iterations.",
    )


def separable(evidence: Evidence) -> Finding | None:
    if not evidence.flags["separable"]:
        return None
    return Finding(
        "separable",
        "A straight boundary parts the classes in the training rows without a mistake, so only the "
        "penalty keeps the coefficients finite.",
        "Trust the labels more than probabilities near 0 or 1, and check that no column gives the "
        "answer away.",
    )


def grid_edge(evidence: Evidence) -> Finding | None:
    if not (models := evidence.flags["grid-edge"]) or evidence.results.is_exact:
        return None
    return Finding(
        "grid-edge",
        f"The best setting of {listing(models)} is at the end of those tried, and the score is still "
        "improving there.",
        "Try values beyond it with a wider grid, or --models ols where the data has next to no noise.",
    )
