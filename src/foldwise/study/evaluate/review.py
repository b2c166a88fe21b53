"""Gather what the checks look at, and run them."""

import math
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.data.variables import Values
from foldwise.learners.cross_validation import mean_losses
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.linear.learner import LinearPath
from foldwise.metrics.intervals import paired_interval
from foldwise.model.drift import Drift, compare
from foldwise.model.drift.reference import reference_for
from foldwise.model.members import Linear
from foldwise.model.members.predictor import Member
from foldwise.report.results import Finding, Results
from foldwise.study.findings import findings
from foldwise.study.findings.evidence import CheckedRows, Evidence
from foldwise.study.search.procedure import Search
from foldwise.study.setup import Setup

TEST_SAMPLE_ROWS = 5_000
MOST_COLUMNS_OF_A_TERM = 30


def review(
    setup: Setup,
    found: Search,
    results: Results,
    sample: Dataset,
    in_sample: Bools,
    member: Member,
    training_error: float,
) -> tuple[Finding, ...]:
    rows, test = sample.in_memory, setup.test
    tested = None
    # The copies of a row are seldom both in a sample, so a large test set is not read again to look for them.
    if test is not None and in_sample.all():
        whole = test.take(test.sample_mask(TEST_SAMPLE_ROWS, 0)).loaded().in_memory
        tested = CheckedRows(whole.values, whole.y, np.full(len(whole.y), -1))
    evidence = Evidence(
        results,
        sample.inputs,
        CheckedRows(rows.values, rows.y, found.splits.block[in_sample]),
        tested,
        sample.rows.row_numbers(),
        _class_totals(setup, rows),
        _chosen_terms(member, rows.values) if isinstance(member, Linear) and member.is_readable else None,
        _gain_over_baseline(found),
        training_error,
        setup.screened.repeated_ids,
        setup.screened.identifiers,
        _flags(found),
        _drift_in_time(setup, results, sample),
    )
    return findings(evidence)


def _chosen_terms(member: Linear, values: Values) -> Floats:
    """A wide term, such as a category of many levels, stands as its score alone."""
    values = values.afresh()
    blocks = (
        term.matrix(values) if term.width <= MOST_COLUMNS_OF_A_TERM else term.score(values, coef)
        for term, coef in member.weighted()
    )
    return np.hstack([np.zeros((len(values), 0)), *blocks])


def _class_totals(setup: Setup, sample: Chunk) -> Floats:
    classes = setup.train.layout.classes
    if classes is None:
        return np.zeros(0)
    # Only the sample's weights are at hand.
    counted = classes if sample.weight is None else sample.y
    return np.bincount(counted, sample.weight, len(setup.outcome.classes)).astype(float)


def _gain_over_baseline(found: Search) -> Estimate:
    constant, chosen = found.baseline.losses, found.choice.losses
    gain = constant - chosen
    # As a share of each fold's losses, so that one fold of large errors does not drown the others.
    # A share of a single row's loss would say only who came nearer.
    if not found.splits.leave_one_out:
        size = np.abs(constant) + np.abs(chosen)
        gain = gain / np.where(size > 0, size, 1.0)
    return paired_interval(gain, found.baseline.weights)


def _flags(found: Search) -> dict[str, tuple[str, ...]]:
    choice, best = found.choice, found.best
    unfinished = (trial.path.name for trial in (choice, best) if not trial.path.converged[trial.at])
    separable = (
        path.name for path in found.paths if isinstance(path, LinearPath) and path.has_no_finite_optimum
    )
    # A user's grid is worth widening only if it won.
    matters = best is choice or best.path.is_penalised
    is_on_edge = matters and best.path.is_on_edge(mean_losses(found.along(best.path)))
    return {
        "not-converged": tuple(dict.fromkeys(unfinished)),
        "separable": tuple(separable),
        "grid-edge": (best.path.name,) if is_on_edge else (),
    }


def _drift_in_time(setup: Setup, results: Results, sample: Dataset) -> Drift | None:
    """The target and the inputs of the latest rows against those of the earlier ones, and their scores."""
    if setup.roles.time is None:
        return None
    earlier, later = sample, setup.test
    if later is None:
        times: Ints | None = sample.layout.times
        assert times is not None
        is_late = times > np.quantile(times, 0.8)
        if not is_late.any():
            return None
        earlier, later = sample.take(~is_late), sample.take(is_late)
    inputs, time = setup.screened.columns, setup.roles.time.name
    # A model that is given the time is meant to follow the target's trend and season, so its score judges it.
    watched = inputs if any(each.name == time for each in inputs) else (setup.roles.target, *inputs)
    kinds = {each.name: each.kind for each in watched if each.kind != "date" and each.name != time}
    before = earlier.take(earlier.sample_mask(TEST_SAMPLE_ROWS, 0))
    # Both sides are thinned alike, so that a row is worth as much on one as on the other.
    kept = before.n_rows / (earlier if setup.test is None else setup.train).n_rows
    after = later.take(later.sample_mask(min(math.ceil(kept * later.n_rows), TEST_SAMPLE_ROWS), 0))
    reference = reference_for(before.frame(), kinds, before.layout)
    drift = compare(reference, reference.tally().add(after.frame()), {}, setup.outcome.name)
    if setup.test is None:
        return drift
    name = results.metric.name
    return replace(drift, metric=name, promised=results.choice.cv, now=results.test.metrics[name])
