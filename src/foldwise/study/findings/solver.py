"""not-converged, separable and grid-edge: what the solvers reported."""

from foldwise.core.messages import Message
from foldwise.learners.cross_validation import mean_losses
from foldwise.learners.linear.learner import LinearPath
from foldwise.report.results import Finding
from foldwise.study.findings.evidence import Evidence


def not_converged(evidence: Evidence) -> Finding | None:
    found = evidence.refits.found
    unfinished = (each.path.name for each in (found.choice, found.best) if not each.path.converged[each.at])
    if not (models := tuple(dict.fromkeys(unfinished))):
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
    paths = evidence.refits.found.paths
    if not any(isinstance(path, LinearPath) and path.has_no_finite_optimum for path in paths):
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
    found, path = evidence.refits.found, evidence.refits.found.best.path
    # A user's grid is worth widening only if it won.
    matters = (found.best is found.choice or path.is_penalised) and not evidence.results.is_exact
    if not (matters and path.is_on_edge(mean_losses(found.along(path)))):
        return None
    return Finding(
        "grid-edge",
        Message(
            "finding-grid-edge",
            "The best setting of {models:list} is at the end of those tried, and the score is still "
            "improving there.",
            models=[path.name],
        ),
        Message(
            "step-grid-edge",
            "Do not take it for the best setting, since none beyond it was tried.",
        ),
    )
