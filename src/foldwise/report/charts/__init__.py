"""The charts of a study, by subject."""

from foldwise.report.charts import diagnosis, effects, scores, search, terms
from foldwise.report.layout import Exhibit
from foldwise.report.results import Results


def exhibits(results: Results) -> tuple[Exhibit, ...]:
    """Every chart of the study, with those that its report leaves out."""
    return (
        *scores.exhibits(results.test),
        *scores.decision_exhibits(results.test, scores.threshold_of(results)),
        *effects.exhibits(results),
        *terms.exhibits(results),
        *search.exhibits(results),
        *diagnosis.exhibits(results),
    )
