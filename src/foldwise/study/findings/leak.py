"""leak: one column, or a few together, give the target away."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints, standardise
from foldwise.core.messages import Message
from foldwise.metrics.definitions import auc
from foldwise.objectives.survival import durations, events
from foldwise.report.results import Finding
from foldwise.study.explain.association import midranks
from foldwise.study.findings.evidence import Evidence

# The share of the target that may stay unexplained. Honest columns seldom come near these.
ALONE, TOGETHER = 0.01, 1e-4
MOST_TOGETHER, FEWEST_ROWS, FEWEST_CLASS_ROWS = 4, 30, 10
CELLS_AT_ONCE = 200_000


def leak(evidence: Evidence) -> Finding | None:
    """Of a time to an event, a column may give away the duration or how it ended."""
    results, rows = evidence.results, evidence.train
    if results.event is None:
        return _leak(evidence)
    halves = (
        replace(
            evidence,
            results=replace(results, target=name),
            train=replace(rows, response=replace(rows.response, y=y)),
        )
        for name, y in ((results.target, durations(rows.y)), (results.event[0], 1.0 * events(rows.y)))
    )
    return next(filter(None, map(_leak, halves)), None)


def _leak(evidence: Evidence) -> Finding | None:
    y, inputs, results = evidence.train.y, evidence.inputs, evidence.results
    n_columns = len(inputs.places)
    too_few = len(y) < FEWEST_ROWS or (
        results.classes and np.sort(np.bincount(y))[-2:].min() < FEWEST_CLASS_ROWS
    )
    if too_few or n_columns < 2 or np.ptp(y) == 0:
        return None
    columns = tuple(dict.fromkeys(name for name, left in _each_alone(evidence) if left <= ALONE))
    if len(columns) == 1:
        found = Message(
            "finding-leak-alone",
            "{target!r} follows almost exactly from {column!r} alone.",
            target=results.target,
            column=columns[0],
        )
    elif columns:
        found = Message(
            "finding-leak-each",
            "{target!r} follows almost exactly from any one of {columns:list}.",
            target=results.target,
            columns=columns,
        )
    elif columns := _few_together(evidence):
        found = Message(
            "finding-leak-together",
            "{target!r} follows almost exactly from {columns:list} together.",
            target=results.target,
            columns=columns,
        )
    else:
        return None
    cause = Message("finding-leak-cause", "That happens when a column is recorded after the outcome.")
    next_step = Message(
        "step-leak",
        'If that would not be known when you predict, leave it out: --drop "{columns}".',
        columns=",".join(columns),
    )
    return Finding("leak", f"{found} {cause}", next_step, columns)


def _each_alone(evidence: Evidence) -> Iterator[tuple[str, float]]:
    """Each column, and the share of the target that it leaves unexplained."""
    y, values, for_classes = evidence.train.y, evidence.train.values, bool(evidence.results.classes)
    numbers = evidence.standardised
    if for_classes:
        left = np.array([_overlap(column, y) for column in numbers.T])
    else:
        slabs = np.array_split(numbers, numbers.size // CELLS_AT_ONCE + 1, axis=1)
        ranks_of_y = _ranked(y[:, None])[:, 0]
        monotone = np.concatenate([_ranked(slab).T @ ranks_of_y for slab in slabs])
        linear = numbers.T @ standardise(y[:, None])[:, 0]
        left = 1 - np.maximum(linear**2, monotone**2) / len(y) ** 2
    for variable, share, absent in zip(
        evidence.inputs.numbers, left, np.isnan(values.numbers).T, strict=True
    ):
        yield variable.column, min(share, _left_by_levels(absent, y, for_classes)) if absent.any() else share
    for variable, codes in zip(evidence.inputs.categories, values.codes.T, strict=True):
        yield variable.column, _left_by_levels(codes, y, for_classes)


def _ranked(numbers: Floats) -> Floats:
    return standardise(midranks(numbers.T).T)


def _overlap(score: Floats, y: Ints) -> float:
    """With the classes in order of their mean score, the most that two neighbours overlap, from 0 to 10."""
    order = sorted(np.unique(y), key=lambda label: score[y == label].mean())
    pairs = (np.isin(y, order[at : at + 2]) for at in range(len(order) - 1))
    return max(
        10 * (1 - auc(y[both] == upper, score[both])) for both, upper in zip(pairs, order[1:], strict=True)
    )


def _left_by_levels(codes: Array, y: Array, for_classes: bool) -> float:
    level = np.unique(codes, return_inverse=True)[1]
    counts = np.bincount(level)
    if len(counts) > len(y) / 5:
        return 1.0
    if for_classes:
        table = np.zeros((len(counts), y.max() + 1))
        np.add.at(table, (level, y), 1)
        return float((len(y) - table.max(axis=1).sum()) / (len(y) - table.sum(axis=0).max()))
    return float(np.var(y - (np.bincount(level, y) / counts)[level]) / np.var(y))


def _few_together(evidence: Evidence) -> tuple[str, ...]:
    """Add the most telling number at each step, then drop those that turn out not to be needed."""
    numbers, task = evidence.standardised, evidence.results.task
    if task == "multiclass" or (
        task == "binary" and np.bincount(evidence.train.y).min() < 5 * FEWEST_CLASS_ROWS
    ):
        return ()
    y = standardise(evidence.train.y[:, None].astype(float))[:, 0]
    rest, residual, taken = numbers.copy(), y.copy(), []
    for _ in range(min(2 * MOST_TOGETHER, numbers.shape[1], len(y) // 10)):
        sizes = np.square(rest).sum(axis=0)
        best = int(np.argmax(np.square(residual @ rest) / np.where(sizes > 1e-8 * len(y), sizes, np.inf)))
        if sizes[best] <= 1e-8 * len(y):
            break
        direction = rest[:, best] / np.sqrt(sizes[best])
        residual -= direction * (direction @ residual)
        rest -= np.outer(direction, direction @ rest)
        taken.append(best)

    def gives_away(columns: list[int]) -> bool:
        fitted = numbers[:, columns] @ np.linalg.lstsq(numbers[:, columns], y)[0]
        return bool(
            (1 - auc(y > 0, fitted) if task == "binary" else np.mean(np.square(y - fitted))) <= TOGETHER
        )

    if not taken or not gives_away(taken):
        return ()
    for column in taken[::-1]:
        if len(taken) > 1 and gives_away(fewer := [each for each in taken if each != column]):
            taken = fewer
    return (
        tuple(evidence.inputs.numbers[at].column for at in sorted(taken))
        if len(taken) <= MOST_TOGETHER
        else ()
    )
