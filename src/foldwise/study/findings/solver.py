"""not-converged, separable and grid-edge: what the engines reported."""

from foldwise.core.messages import Message
from foldwise.report.results import Finding
from foldwise.study.findings.evidence import Evidence


def not_converged(evidence: Evidence) -> Finding | None:
    if not (models := evidence.flags["not-converged"]):
        return None
    return Finding(
        "not-converged",
        Message(
            "finding-not-converged",
            "The solver of {models:list} stopped before it reached the best fit, "
            "so its numbers may be a little wrong.",
            models=models,
        ),
        Message(
            "step-not-converged",
            "Drop columns that repeat others, use a penalty, or give your own estimator more iterations.",
        ),
    )


def separable(evidence: Evidence) -> Finding | None:
    if not evidence.flags["separable"]:
        return None
    if not evidence.results.classes:
        return Finding(
            "separable",
            Message(
                "finding-all-zero",
                "The target is zero in every training row of some category or range, "
                "so no finite coefficient fits those rows best.",
            ),
            Message("step-all-zero", "Use a penalised model, or merge that category with another."),
        )
    return Finding(
        "separable",
        Message(
            "finding-separable",
            "A straight boundary separates the classes in the training rows without a mistake, "
            "so only a penalty keeps the coefficients finite.",
        ),
        Message(
            "step-separable",
            "Trust the labels more than probabilities near 0 or 1, and check that no column reveals the "
            "answer.",
        ),
    )


def grid_edge(evidence: Evidence) -> Finding | None:
    if not (models := evidence.flags["grid-edge"]) or evidence.results.is_exact:
        return None
    return Finding(
        "grid-edge",
        Message(
            "finding-grid-edge",
            "The best setting of {models:list} is at the end of those tried, and the score is still "
            "improving there.",
            models=models,
        ),
        Message(
            "step-grid-edge",
            "Do not take it for the best setting, since none beyond it was tried.",
        ),
    )
