"""identifier and redundant: checks on the columns."""

import numpy as np
from scipy.linalg import qr, solve_triangular

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.report import answers
from foldwise.report.results import Finding
from foldwise.report.words import number, sentences
from foldwise.study.findings.evidence import Evidence

MOST_COLUMNS_COMPARED = 1_000
NEARLY_EQUAL, FEWEST_ROWS_FOR_NEARLY = 0.995, 30


def identifier(evidence: Evidence) -> Finding | None:
    if (units := evidence.results.units) and units.differ:
        found = Message(
            "finding-repeated-id",
            "The same values of {column!r} are on both sides of each split, "
            "so the score holds only for those.",
            column=units.column,
        )
        return Finding(
            "identifier",
            sentences(found, answers.units(evidence.results)),
            Message(
                "step-use-group",
                'If you will predict for new ones, fit again with --group "{column}".',
                column=units.column,
            ),
            (units.column,),
        )
    if not evidence.identifiers:
        return None
    return Finding(
        "identifier",
        Message(
            "finding-identifier",
            "Set aside {columns:list}: a value that names a row says nothing about a new one.",
            columns=evidence.identifiers,
        ),
        Message(
            "step-keep-identifier",
            "Carry it into the predictions with `predict --keep`, or name it in --features to use it anyway.",
        ),
        evidence.identifiers,
    )


def redundant(evidence: Evidence) -> Finding | None:
    if not evidence.refits.found.choice.path.is_readable:  # Trees have no coefficients to misread.
        return None
    numbers = evidence.standardised
    varies = np.flatnonzero(numbers.any(axis=0))
    if not 2 <= len(varies) <= MOST_COLUMNS_COMPARED or len(numbers) < 4:
        return None
    numbers, refits = numbers[:, varies], evidence.refits
    found = _dependent_sets(numbers)
    same = [each for each in found if len(each) == 2 and np.allclose(*np.abs(numbers[:, each].T))]
    # Two dates a few days apart are all but equal, yet the days between them may be what matters. So the
    # drop is tried. If it hurts, a column that is another in other units can still go.
    for tried in filter(None, (found, same)):
        sets = [[evidence.inputs.numbers[varies[at]].column for at in each] for each in tried]
        fewer = refits.without(spare := list(dict.fromkeys(each[-1] for each in sets)))
        if fewer is not None and (tried == same or refits.does_as_well(fewer)):
            break
    else:
        return None
    said = [
        Message("finding-redundant", "{columns:list} repeat one another.", columns=each)
        if len(each) == 2
        else Message("finding-dependent", "Each of {columns:list} follows from the others.", columns=each)
        for each in sets[:2]
    ]
    if len(sets) > 2:
        said.append(
            Message("finding-more-redundant", "The same holds of {n:more set|more sets}.", n=len(sets) - 2)
        )
    said.append(Message("finding-arbitrary-credit", "How they share the credit is arbitrary."))
    return Finding(
        "redundant",
        " ".join(said),
        Message(
            "step-redundant",
            'To read their effects, use --drop "{columns}". In cross-validation, {metric} is then '
            "{after}, against {before}.",
            columns=",".join(spare),
            metric=evidence.results.metric.label,
            after=number(refits.score(fewer).value),
            before=number(refits.score(refits.unchanged).value),
        ),
        tuple(dict.fromkeys(name for each in sets for name in each)),
    )


def _dependent_sets(numbers: Floats) -> list[list[int]]:
    """Pairs that are all but equal and, given ample rows, larger sets in which one is a sum of the rest."""
    n_rows, n_columns = numbers.shape
    level = NEARLY_EQUAL if n_rows >= FEWEST_ROWS_FOR_NEARLY else 1 - 1e-12
    sets = np.argwhere(np.triu(np.abs(numbers.T @ numbers) / n_rows >= level, 1)).tolist()
    if n_rows > 2 * n_columns:
        triangle, order = qr(numbers, mode="r", pivoting=True)
        rank = int((np.abs(triangle.diagonal()) > 1e-7 * np.sqrt(n_rows)).sum())
        parts = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
        found = (
            sorted([last, *order[:rank][np.abs(part) > 1e-5]])
            for last, part in zip(order[rank:], parts.T, strict=True)
        )
        sets += [each for each in found if len(each) > 2]
    return list(sets)
