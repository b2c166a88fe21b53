"""The checks. Each is a function from the evidence to a finding, or to None where it has nothing to say."""

from foldwise.report import score_findings as scores
from foldwise.report.results import Finding
from foldwise.study.findings import columns, fit, leak, rows, solver
from foldwise.study.findings.evidence import Evidence

# The gravest first. The checks of the test scores come between the two lists.
OF_THE_TEST = (
    leak.leak,
    fit.no_signal,
    fit.drift,
    solver.not_converged,
    rows.duplicates,
    fit.wrong_complexity,
)
OF_THE_MODEL = (
    rows.outliers,
    rows.imbalance,
    fit.more_data,
    fit.unstable,
    solver.separable,
    solver.grid_edge,
    columns.redundant,
)


def findings(evidence: Evidence) -> tuple[Finding, ...]:
    results = evidence.results
    found = [finding for check in OF_THE_TEST if (finding := check(evidence))]
    found += scores.findings(results.test)
    found += [finding for check in OF_THE_MODEL if (finding := check(evidence))]
    if ids := columns.identifier(evidence):
        # An id that should be --group undermines the score; one that was set aside is only worth a mention.
        graver = sum(each.code in ("leak", "no-signal") for each in found)
        found.insert(graver if results.needs_group else len(found), ids)
    return tuple(found)
