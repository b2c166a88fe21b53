"""The checks. Each is a function from the evidence to a finding, or to None where it has nothing to say."""

from foldwise.assess.findings import columns, fit, leak, rows, solver
from foldwise.assess.findings.evidence import Evidence
from foldwise.assess.results import Finding

# The gravest first.
CHECKS = (
    leak.leak,
    fit.no_signal,
    fit.drift,
    solver.not_converged,
    rows.duplicates,
    rows.outliers,
    fit.underfit,
    fit.overfit,
    rows.imbalance,
    fit.more_data,
    fit.unstable,
    solver.separable,
    solver.grid_edge,
    columns.redundant,
)


def findings(evidence: Evidence) -> tuple[Finding, ...]:
    found = [finding for check in CHECKS if (finding := check(evidence))]
    if ids := columns.identifier(evidence):
        # An id that should be --group undermines the score; one that was set aside is only worth a mention.
        is_grave = ids.columns == evidence.repeated_ids
        found.insert(
            sum(each.code in ("leak", "no-signal") for each in found) if is_grave else len(found), ids
        )
    return tuple(found)
