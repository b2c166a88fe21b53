"""The charts of a study, by subject."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from foldwise.assess.results import Results
from foldwise.report.charts import diagnosis, scores, search, terms
from foldwise.report.layout import Exhibit


def of_test_rows(results: Results) -> Iterator[Exhibit]:
    return scores.exhibits(results.test, None if results.threshold is None else results.threshold.value)


def figures(results: Results) -> dict[str, Figure]:
    """Every chart of the report, by name. None is registered with pyplot."""
    subjects = (of_test_rows, search.exhibits, terms.exhibits, diagnosis.exhibits)
    return {exhibit.name: exhibit.figure() for exhibits in subjects for exhibit in exhibits(results)}
