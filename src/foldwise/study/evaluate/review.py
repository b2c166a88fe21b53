"""Gather what the checks look at, and run them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.data.selection import joined
from foldwise.data.variables import Values
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.model.drift import Drift, compare
from foldwise.model.drift.reference import reference_for
from foldwise.model.members import Linear
from foldwise.model.members.predictor import Member
from foldwise.report.results import Results, Units, is_worthwhile
from foldwise.study.evaluate.refits import Apart, Refits, by_row
from foldwise.study.findings import findings
from foldwise.study.findings.censored import censored
from foldwise.study.findings.evidence import Cells, Evidence
from foldwise.study.prepare.screening import is_named_as_id
from foldwise.study.search.procedure import Search
from foldwise.study.setup import Setup

TEST_SAMPLE_ROWS = 5_000
MOST_COLUMNS_OF_A_TERM = 30


def review(setup: Setup, refits: Refits, results: Results, in_sample: Bools, member: Member) -> Results:
    """The results with their findings. in_sample: which of the training rows the refits' sample holds."""
    sample = refits.held.sample
    rows = sample.in_memory
    evidence = Evidence(
        results=results,
        inputs=sample.inputs,
        train=rows,
        refits=refits,
        cells=_cells(setup, refits, in_sample),
        class_totals=_class_totals(setup, rows),
        chosen_terms=_chosen_terms(member, rows.values),
        identifiers=setup.screened.identifiers,
        drift=_drift_in_time(setup, results, sample),
    )
    return replace(results, findings=(*filter(None, [censored(setup)]), *findings(evidence)))


def begin_units(
    setup: Setup, found: Search, sample: Dataset, frame: pl.DataFrame, folds: int
) -> Callable[[Refits], Units | None]:
    """The score for known and for new units, where an id repeats and is not the group."""
    if setup.roles.group is not None or not setup.screened.repeated_ids:
        return lambda _: None
    name = max(setup.screened.repeated_ids, key=is_named_as_id)
    ids = (frame if name in frame else sample.rows.frame([name]))[name]
    # A row without an id is a unit of its own.
    units = np.where(ids.is_null(), -1 - np.arange(len(ids)), ids.rank("dense").fill_null(0).cast(pl.Int64))
    threads = 1 if setup.train.whole is None else sample.runner.jobs
    apart = sample.runner.begin(Apart.refitter(found, sample, folds), [units], threads)
    return lambda refits: _units(name, refits, apart()[0])


def _units(name: str, refits: Refits, apart: Apart | None) -> Units | None:
    if apart is None:
        return None
    known, new = refits.score(refits.unchanged), refits.score(apart)
    if new.value is None or known.value is None:
        return None
    differ = is_worthwhile(apart.by_row.gain(by_row(refits.unchanged, refits.found.metric), apart.layout))
    # Any category of many small levels may look like units, so without an id's name it must act like them.
    return Units(name, known, new, differ) if differ or is_named_as_id(name) else None


def _cells(setup: Setup, refits: Refits, in_sample: Bools) -> Cells:
    sample, test, screened = refits.held.sample, setup.test, setup.screened
    used = [*sample.inputs.places, *(column.name for column in sample.outcome.observed_columns)]
    frames, selections, side = [refits.frame], [sample.rows], refits.found.splits.block[in_sample]
    # The copies of a row are seldom both in a sample, so a large test set is not read again to look for them.
    if test is not None and in_sample.all():
        test = test.take(test.sample_mask(TEST_SAMPLE_ROWS, 0))
        frames, selections = [*frames, test.frame()], [*selections, test.rows]
        side = np.concatenate([side, np.full(test.n_rows, -1)])
    ids = {*screened.identifiers, *screened.repeated_ids, setup.roles.group and setup.roles.group.name}
    # A test file need not hold the other columns.
    names = sample.reader.names if setup.test_method == "test-file" else setup.table.columns
    known = ids.union(used)
    others = [name for name in names if name not in known]

    def unused() -> Array:
        frame = joined([rows.frame([*others, used[-1]]) for rows in selections])
        return _hashes(frame, [name for name in others if not _numbers_the_rows(frame[name])])

    return Cells(np.vstack([_hashes(frame, used) for frame in frames]), unused, side)


def _numbers_the_rows(values: pl.Series) -> bool:
    """An id or a time stamp, which a copy may get anew. A person's name has words."""
    has_words = values.dtype == pl.String and values.str.contains(" ").sum() > len(values) / 2
    return values.n_unique() == len(values) and not has_words


def _hashes(frame: pl.DataFrame, names: Sequence[str]) -> Array:
    if not names:
        return np.zeros((frame.height, 0), np.uint64)
    return frame[list(names)].select(pl.all().hash()).to_numpy()


def _chosen_terms(member: Member, values: Values) -> Floats | None:
    """A wide term, such as a category of many levels, stands as its score alone."""
    if not (isinstance(member, Linear) and member.is_readable):
        return None
    values = values.afresh()
    blocks = (
        term.matrix(values) if term.width <= MOST_COLUMNS_OF_A_TERM else term.score(values, coef)
        for term, coef in member.weighted()
    )
    return np.hstack([np.zeros((len(values), 0)), *blocks])


def _class_totals(setup: Setup, sample: Chunk) -> Floats:
    classes = setup.train.layout.classes
    if classes is None or not setup.outcome.classes:
        return np.zeros(0)
    # Only the sample's weights are at hand.
    counted = classes if sample.weight is None else sample.y
    return np.bincount(counted, sample.weight, len(setup.outcome.classes)).astype(float)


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
    reference = reference_for(before.frame(), kinds, before.layout, sample.inputs)
    drift = compare(reference, reference.tally().add(after.frame()), {}, setup.outcome.name)
    if setup.test is None:
        return drift
    name = results.metric.name
    return replace(drift, metric=name, promised=results.choice.cv, now=results.test.metrics[name])
