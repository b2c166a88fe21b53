"""The charts of a study, by subject."""

from matplotlib.figure import Figure

from foldwise.assess.results import Results
from foldwise.report.charts import diagnosis, effects, scores, search, terms


def figures(results: Results) -> dict[str, Figure]:
    """Every chart of the study, by name. None is registered with pyplot."""
    exhibits = (
        *scores.exhibits(results.test),
        *scores.decision_exhibits(results.test, scores.threshold_of(results)),
        *effects.exhibits(results),
        *terms.exhibits(results),
        *search.exhibits(results),
        *diagnosis.exhibits(results),
    )
    return {exhibit.name: exhibit.figure() for exhibit in exhibits}
