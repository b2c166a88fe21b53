"""A dataset and its splits, ready for any family to be tried on through the engines' seam."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.splits import Splits
from foldwise.engines.calibration import calibrated
from foldwise.engines.constant import batch_totals, known_totals
from foldwise.engines.cross_validate import cross_validate
from foldwise.engines.held_out import Scored, held_out_scores
from foldwise.engines.problem import Batch, Problem, Rows, RowsInMemory
from foldwise.engines.scoring import Scoring
from foldwise.engines.trials import Trials
from foldwise.features.basis import Basis
from foldwise.features.preparation import Design, Preparation
from foldwise.features.profile import Profile
from foldwise.model.members import Feed, gives_margins
from foldwise.objectives.losses import default_loss
from foldwise.objectives.response import Response
from foldwise.workflow.prepare.dataset import Chunk, Dataset
from foldwise.workflow.prepare.roles import LARGEST_NUMBER
from foldwise.workflow.search.families import Family, ForeignFamily, LinearFamily

Summary = TypeVar("Summary")
# Below this many cells, threads cost more than they save.
FEWEST_CELLS_FOR_THREADS = 200_000


class Bench:
    def __init__(self, data: Dataset, splits: Splits, approximate: bool = False) -> None:
        self.data, self.splits, self.approximate = data, splits, approximate
        self.inputs, self.n_classes = data.reader.inputs, len(data.reader.target.classes)
        self.level_counts = np.array([len(each.levels or ()) for each in self.inputs.categories], int)
        self._prepared: dict[Design, tuple[Preparation, Problem]] = {}

    @cached_property
    def _block_sums(self) -> tuple[Profile, Floats]:
        """Each block's profile and its totals of the target, from one pass."""
        data = self.data
        first = (
            data.whole.values if data.whole else self.inputs.values(data.rows.head(data.reader.names, 1_000))
        )
        origin = _medians(first.numbers[:1_000])
        summarise = partial(_profile, self.splits.n_blocks, self.n_classes, origin, self.level_counts)
        return data.reduce(summarise, _add_pairs, self.splits.block)

    def target_only(self) -> "Bench":
        """The baseline's bench. Streamed rows are not read again for sums that this bench needs anyway."""
        bench = Bench(self.data.target_only(), self.splits)
        if self.data.whole is None:
            profile, totals = self._block_sums
            bench._block_sums = profile.without_columns(), totals
        return bench

    @cached_property
    def learned(self) -> Profile:
        """What each split's training rows say about the columns."""
        learned = self._block_sums[0].over_training(self.splits)
        for at in np.flatnonzero(np.maximum(learned.high[-1], -learned.low[-1]) > LARGEST_NUMBER)[:1]:
            raise FoldwiseError(
                f"Column {self.inputs.numbers[at].name!r} holds numbers beyond {LARGEST_NUMBER:g}, too "
                "large to "
                "square and add up. Rescale it, or name the code with --missing."
            )
        return learned

    @property
    def total_weight(self) -> float:
        learned = self.learned
        if self.inputs.numbers:
            return float(learned.powers[-1, 0, 0] + learned.missing[-1, 0])
        return float(learned.levels[-1, : self.level_counts[0]].sum())

    def prepared(self, design: Design) -> tuple[Preparation, Problem]:
        if design not in self._prepared:
            preparation = Preparation(design, self.learned, self.level_counts)
            self._prepared[design] = preparation, self._problem(preparation)
        return self._prepared[design]

    def _problem(self, preparation: Preparation) -> Problem:
        data, basis = self.data, preparation.basis
        cells = data.n_rows * basis.n_columns
        rows: Rows = _BasisRows(data, basis, self.splits.block)
        if data.whole is not None and (
            8 * cells <= data.runner.memory_bytes or self.needs_whole_rows(basis.n_columns)
        ):
            rows = RowsInMemory(_batch(basis, replace(data.whole, block=self.splits.block)))
        threaded = data.whole is not None and cells >= FEWEST_CELLS_FOR_THREADS
        term_map = None if preparation.is_plain else preparation.term_map
        loss = default_loss(self.n_classes)
        jobs, shared = data.runner.jobs if threaded else 1, known_totals(loss, self._block_sums[1])
        return Problem(rows, self.splits, loss, term_map, self.approximate, jobs, shared)

    def on_rows(self, mask: Bools) -> "Bench":
        """The same splits on some of the rows, held in memory."""
        return Bench(self.data.take(mask).loaded(), self.splits.restricted(mask))

    def needs_whole_rows(self, n_columns: int) -> bool:
        return self.splits.leave_one_out or n_columns > self.data.n_rows

    def run(
        self,
        family: Family,
        design: Design,
        scoring: Scoring,
        *,
        with_training: bool = False,
        keep: bool = False,
    ) -> "Entry":
        """keep: hold on to another estimator's fitted copies; linear fits are always kept."""
        if isinstance(family, ForeignFamily):
            from foldwise.engines.foreign import Refits, cross_validate_estimator

            whole = self.data.whole
            assert whole is not None
            refits = Refits(
                family.estimator,
                family.settings,
                whole.values,
                Response(whole.y, whole.weight),
                self.data.reader.target.classes,
                keep,
            )
            feed = partial(self.feed, family)
            trials = cross_validate_estimator(
                refits, self.splits, feed, scoring, self.data.runner.map, with_training=with_training
            )
        else:
            problem = self.prepared(design)[1]
            if family.name == "svm" and problem.rows.whole is None:
                raise self.data.runner.cannot_stream("The model 'svm'", "use logistic-l1 or logistic-l2")
            path = family.path
            if path is not None and self.n_classes:
                path = replace(path, loss=replace(path.loss, n_classes=self.n_classes))  # type: ignore[call-arg]
            trials = cross_validate(problem, path, scoring, with_training=with_training)
        return Entry(self, family, design, trials)

    def feed(self, family: ForeignFamily, split: int) -> Feed:
        if family.raw:
            return Feed(None, inputs=self.inputs)
        recipe, _ = self.prepared(Design())[0].recipe(split)
        # Indicators stay unscaled, so that a rare level does not swamp distances.
        sd = np.sqrt(np.maximum(self.learned.variance[split], 0.0))
        scale = (float(sd[each.variable]) or 1.0 if each.kind == "value" else 1.0 for each in recipe.factors)
        return Feed(recipe, tuple(scale))


@dataclass(frozen=True, eq=False)
class Entry:
    """One family on one design, scored over a bench's splits. Its candidates are numbered as in `trials`."""

    bench: Bench
    family: Family
    design: Design
    trials: Trials

    @property
    def is_baseline(self) -> bool:
        return isinstance(self.family, LinearFamily) and self.family.path is None

    @property
    def gives_margins(self) -> bool:
        if isinstance(self.family, ForeignFamily):
            return gives_margins(self.family.estimator, self.bench.n_classes)
        return self.family.name == "svm"

    def narrowed(self, candidates: Ints) -> Family:
        """The family with only those candidates."""
        if isinstance(self.family, ForeignFamily):
            return self.family.only(candidates)
        assert self.trials.fits is not None
        return self.family.at(self.trials.fits.strengths[candidates])

    def params(self, candidate: int) -> dict[str, Any]:
        family = self.family
        if isinstance(family, ForeignFamily):
            return dict(family.settings[candidate])
        assert self.trials.fits is not None
        strength = {family.setting: float(self.trials.fits.strengths[candidate])} if family.setting else {}
        taming = {name: True for name in ("roots", "pools_rare") if getattr(self.design, name)}
        return {**strength, **family.params, **taming}

    def raw_held_out(self, candidates: Ints) -> list[Scored]:
        if self.trials.fits is None:
            return [replace(each, scores=each.scores[:, candidates]) for each in self.trials.held]
        return held_out_scores(self.bench.prepared(self.design)[1], self.trials.fits, candidates)

    def held_out(self, candidates: Ints) -> list[Scored]:
        """Each split's held-out scores, with margins turned into log-odds."""
        held = self.raw_held_out(candidates)
        return calibrated(held) if self.gives_margins else held


def _medians(numbers: Floats) -> Floats:
    """Of each column's values that are present, or 0 where none is."""
    return np.asarray(np.nanmedian(np.where(np.isnan(numbers).all(axis=0), 0.0, numbers), axis=0))


def _profile(
    n_blocks: int, n_classes: int, origin: Floats, level_counts: Ints, chunk: Chunk
) -> tuple[Profile, Floats]:
    profile = Profile.of(chunk.values, chunk.weight, chunk.block, n_blocks, origin, level_counts)
    batch = Batch(chunk.values.numbers, Response(chunk.y, chunk.weight), chunk.block)
    return profile, batch_totals(n_blocks, default_loss(n_classes), batch)


def _add_pairs(earlier: tuple[Profile, Floats], later: tuple[Profile, Floats]) -> tuple[Profile, Floats]:
    return earlier[0] + later[0], earlier[1] + later[1]


def _batch(basis: Basis, chunk: Chunk) -> Batch:
    return Batch(basis.matrix(chunk.values), Response(chunk.y, chunk.weight), chunk.block, chunk.start)


@dataclass(frozen=True)
class _BasisRows:
    """The basis, made afresh piece by piece in each pass."""

    data: Dataset
    basis: Basis
    block: Ints
    whole: None = None

    @property
    def n_columns(self) -> int:
        return self.basis.n_columns

    def reduce(
        self, summarise: Callable[[Batch], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        # With fewer than ten rows a column, merging the blocks' moments would cost more than making them.
        width = max(self.n_columns, 1)
        most_rows = max(self.data.runner.memory_bytes // (80 * width), 10 * width, 1_000)
        return self.data.reduce(
            partial(_in_pieces, self.basis, most_rows, summarise, merge), merge, self.block
        )


def _in_pieces(
    basis: Basis,
    most_rows: int,
    summarise: Callable[[Batch], Summary],
    merge: Callable[[Summary, Summary], Summary],
    chunk: Chunk,
) -> Summary:
    starts = range(0, len(chunk.y), most_rows)
    pieces = (chunk.take(slice(start, start + most_rows), chunk.start + start) for start in starts)
    return reduce(merge, (summarise(_batch(basis, piece)) for piece in pieces))
