"""duplicates, outliers and imbalance: checks on the rows."""

import numpy as np
from scipy.special import ndtri

from foldwise.core.arrays import Array, Ints, standardise
from foldwise.core.messages import Message
from foldwise.objectives.links import IDENTITY
from foldwise.report.results import Finding
from foldwise.report.words import number, sentences
from foldwise.study.findings.evidence import Evidence

FEWEST_DUPLICATES, MOST_BY_CHANCE = 0.02, 0.1
# A class is rare below this part of an even share: under 15% of the rows, where there are two classes.
RARE = 0.3
# Cook's distance at which one row moves the whole fit about as far as chance does.
INFLUENTIAL = 0.5
MOST_ROWS_NAMED = 8


def duplicates(evidence: Evidence) -> Finding | None:
    cells = evidence.cells
    fewest = max(FEWEST_DUPLICATES * len(cells.side), 4)
    if _repeated_across(cells.used, cells.side) < fewest:
        return None
    # A name or a ticket tells apart people who are alike in every input.
    table = np.hstack([cells.unused(), cells.used])
    count = _repeated_across(table, cells.side)
    # Coarse columns repeat by chance, and still do when each is shuffled. Shuffling cannot test a column
    # that tells most rows apart, such as a message, since it keeps that column's own copies.
    is_coarse = _is_coarse(cells.used)
    shuffled = is_coarse and _repeated_across(np.random.default_rng(0).permuted(table, axis=0), cells.side)
    if count < fewest or max(shuffled / count, _share_of_lookalikes(table, is_coarse)) > MOST_BY_CHANCE:
        return None
    found = Message(
        "finding-duplicates",
        "{copies:,} of {rows:,} rows ({share:.0%}) have an exact copy on the other side of a split, "
        "so a model can be scored on rows that it trained on.",
        copies=count,
        rows=len(table),
        share=count / len(table),
    )
    if "group" in evidence.results.columns.values():
        next_step = Message(
            "step-duplicates-grouped", "Remove the copies if they are one record, or put them in one group."
        )
    else:
        next_step = Message(
            "step-duplicates", "Remove the copies if they are one record, or tie them together with --group."
        )
    refits, kind = evidence.refits, _kinds(table[: len(evidence.train.y)])
    if refits.held.sample.layout.groups is not None or (apart := refits.on_new_units(kind)) is None:
        return Finding("duplicates", found, next_step)
    together = Message(
        "finding-duplicates-together",
        "In cross-validation, {metric} is {before}, and {after} with the copies kept in one fold.",
        metric=evidence.results.metric.label,
        before=number(refits.score(refits.unchanged).value),
        after=number(refits.score(apart).value),
    )
    return Finding(
        "duplicates", sentences(found, together), next_step, is_harmless=refits.does_as_well(apart)
    )


def _kinds(table: Array) -> Ints:
    """(rows,) a number that equal rows share."""
    whole_rows = np.ascontiguousarray(table).view(f"V{table.itemsize * table.shape[1]}")
    return np.unique(whole_rows.ravel(), return_inverse=True)[1]


def _distinct(table: Array) -> Ints:
    """The first of each set of equal rows."""
    return np.unique(_kinds(table), return_index=True)[1]


def _is_coarse(table: Array) -> bool:
    """In every input, most of the distinct rows share their value with another. The target is last."""
    inputs = table[_distinct(table), :-1]
    return all((np.unique(each, return_counts=True)[1] == 1).sum() < len(inputs) / 2 for each in inputs.T)


def _share_of_lookalikes(table: Array, is_coarse: bool) -> float:
    """Of the sets of equal rows, the share expected from lookalikes whose targets agree by chance.

    The lookalikes whose targets differ show how many there are. A small, coarse table may lack them by luck,
    so two more are counted there.
    """
    alike = _kinds(table[:, :-1])
    targets = np.bincount(alike[_distinct(table)])[np.bincount(alike) > 1]
    agree = np.square(np.bincount(_kinds(table[:, -1:])) / len(table)).sum()
    return float(((targets > 1).sum() + 2 * is_coarse) * agree / (1 - agree) / max((targets == 1).sum(), 1))


def _repeated_across(table: Array, side: Ints) -> int:
    kind = _kinds(table)
    sides_of_kind = np.bincount(np.unique(np.column_stack([kind, side]), axis=0)[:, 0])
    return int((sides_of_kind[kind] > 1).sum())


def outliers(evidence: Evidence) -> Finding | None:
    # Errors that grow with the mean, as under a log link, would pass for outliers of a straight line.
    if evidence.results.loss.link != IDENTITY:
        return None
    y, terms = evidence.train.y, evidence.chosen_terms
    # The measures below are those of least squares, and say nothing of trees or of another estimator.
    if terms is None:
        return None
    # Outliers can leave the razor nothing but the constant, so then the plain numbers are looked at.
    terms = evidence.standardised if not terms.shape[1] else standardise(terms)
    if terms.shape[1] > len(y) / 3:
        return None
    spread, axes = np.linalg.eigh(terms.T @ terms)
    real = spread > 1e-10 * spread.max(initial=0.0)
    basis = np.column_stack(
        [terms @ (axes[:, real] / np.sqrt(spread[real])), np.full(len(y), len(y) ** -0.5)]
    )
    residual, leverage = y - basis @ (basis.T @ y), np.square(basis).sum(axis=1)
    noise = 1.4826 * np.median(np.abs(residual - np.median(residual)))
    if noise <= 1e-9 * np.std(y):
        return None
    room = np.where(leverage < 1 - 1e-9, 1 - leverage, np.inf)
    studentised = np.abs(residual - np.median(residual)) / noise / np.sqrt(room)
    cooks_distance = studentised**2 * leverage / room / basis.shape[1]
    # Half as far again as normal noise would go once in a hundred tables.
    found = np.flatnonzero((studentised > -1.5 * ndtri(0.005 / len(y))) & (cooks_distance > INFLUENTIAL))
    if not len(found):
        return None
    worst = found[np.argsort(-cooks_distance[found])][:MOST_ROWS_NAMED]
    numbers = ", ".join(str(row) for row in np.sort(evidence.refits.held.sample.rows.row_numbers()[worst]))
    said = Message(
        "finding-outliers",
        "The fit is distorted by {n:row|rows}. The largest error is {times:,.0f} times the usual size.",
        n=len(found),
        times=studentised[found].max(),
    )
    if len(found) == 1:
        which = Message("finding-outlier-row", "See data row {number}.", number=numbers)
    else:
        which = Message("finding-outlier-rows", "The worst are data rows {numbers}.", numbers=numbers)
    return Finding("outliers", f"{said} {which}", Message("step-outliers-check", "Check them for mistakes."))


def imbalance(evidence: Evidence) -> Finding | None:
    results = evidence.results
    if not results.classes:
        return None
    shares = evidence.class_totals / evidence.class_totals.sum()
    rare, common = int(shares.argmin()), int(shares.argmax())
    if shares[rare] >= RARE / len(shares):
        return None
    if results.threshold is not None:
        next_step = Message(
            "step-imbalance-tuned", "Judge the model by its precision and recall, not its accuracy."
        )
    elif results.task == "binary":
        next_step = Message(
            "step-imbalance-threshold",
            "Set the threshold for your purpose with --cost-ratio, --flag-share, "
            "--min-recall or --min-precision.",
        )
    else:
        next_step = Message("step-imbalance-classes", "Read the scores of each class.")
    found: str = Message(
        "finding-imbalance",
        "Only {rare_share:.1%} of the rows are {rare!r}, and always answering {common!r} is already "
        "{common_share:.1%} accurate.",
        rare_share=shares[rare],
        rare=results.classes[rare],
        common=results.classes[common],
        common_share=shares[common],
    )
    if "weight" in results.columns.values():
        weighted = Message("finding-imbalance-weighted", "These shares count each row by its weight.")
        found = f"{found} {weighted}"
    return Finding("imbalance", found, next_step, (results.target,))
