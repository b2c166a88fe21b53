"""The passes over the rows, and what is kept of them for later paths."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from foldwise.core.arrays import Ints, Matrix
from foldwise.core.errors import FoldwiseError
from foldwise.engines.problem import Batch, Problem
from foldwise.engines.squared.rounds import Round, plan_rounds
from foldwise.solvers.gram.block_moments import block_moments
from foldwise.solvers.gram.moments import Moments
from foldwise.solvers.gram.normal_equations import TermMoments

Sums = TypeVar("Sums", Moments, TermMoments)

# Once this much is kept, further rounds are summed afresh for each path.
KEPT_BYTES = 2**29
# Splits are solved in stacks, to share Python's overhead, of about this many bytes a matrix stack.
STACK_BYTES = 2**19
# A term map this small is quicker dense.
DENSE_MAP_CELLS = 10_000


def _store(problem: Problem) -> dict[Hashable, Any]:
    store: dict[Hashable, Any] = problem.shared.setdefault("squared", {"bytes": 0})
    return store


def _kept(
    problem: Problem, kind: str, splits: tuple[int, ...], rooted: bool, make: Callable[[], Sums]
) -> Sums:
    store, key = _store(problem), (kind, splits, rooted)
    sums: Sums | None = store.get(key)
    if sums is None:
        sums = make()
        if problem.splits.full in splits or (
            store["bytes"] < KEPT_BYTES and not problem.splits.leave_one_out
        ):
            store[key] = sums
            store["bytes"] += sums.spread.nbytes
    return sums


def all_kept(problem: Problem) -> bool:
    """Whether the sums made so far are all still at hand."""
    return bool(_store(problem)["bytes"] < KEPT_BYTES or len(main_rounds(problem)) == 1)


def main_rounds(problem: Problem) -> list[Round]:
    """The rounds of the full fit, which comes first, and of every split unless each leaves out one row."""
    store, splits = _store(problem), problem.splits
    if "rounds" not in store:
        wanted = [splits.full, *range(0 if splits.leave_one_out else len(splits))]
        store["rounds"] = plan_rounds(splits, wanted, problem.rows.n_columns)
    rounds: list[Round] = store["rounds"]
    return rounds


def stacks(count: int, n_columns: int) -> list[slice]:
    size = max(1, STACK_BYTES // (8 * (n_columns + 1) ** 2))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _summarise(joined: Ints | None, n_blocks: int, rooted: bool, jobs: int, batch: Batch) -> Moments:
    block = batch.block if joined is None else joined[batch.block]
    moments = block_moments(batch.X, batch.y, batch.weight, block, n_blocks, rooted, jobs)
    if not np.isfinite(moments.spread.diagonal(0, 1, 2).sum()):
        raise _not_finite(batch)
    return moments


def _not_finite(batch: Batch) -> FoldwiseError:
    sizes = np.maximum(batch.X.max(axis=0), -batch.X.min(axis=0))
    column = int(np.append(sizes, np.abs(batch.y).max()).argmax())
    name, values = ("y", batch.y) if column == len(sizes) else (f"Column {column} of X", batch.X[:, column])
    row = int(np.abs(values).argmax())
    found = f"{name} holds {str(values[row]).replace('nan', 'NaN')} in row {batch.start + row}"
    if np.isfinite(values[row]):
        return FoldwiseError(f"{found}, which is too large to square and add up. Rescale it.")
    return FoldwiseError(f"{found}. Fill in or drop missing and infinite values.")


def round_moments(problem: Problem, round_: Round, rooted: bool = False) -> Moments:
    """The moments of the round's coarse blocks."""
    summarise = partial(_summarise, round_.joined, round_.train.shape[1], rooted, problem.jobs)
    make = partial(problem.rows.reduce, summarise, Moments.merged)
    return _kept(problem, "blocks", round_.splits, rooted, make)


def term_maps(term_map: Callable[[int], Matrix] | None, splits: Sequence[int]) -> list[Matrix] | None:
    if term_map is None:
        return None
    maps = [term_map(split) for split in splits]
    return [each.toarray() if each.shape[0] * each.shape[1] <= DENSE_MAP_CELLS else each for each in maps]


def training_terms(problem: Problem, round_: Round, blocks: Moments, stack: slice) -> TermMoments:
    """The moments of the training terms of a stack of the round's splits."""
    splits = round_.splits[stack]

    def make() -> TermMoments:
        pooled = blocks.pooled(round_.train[stack])
        if not pooled.weight.all():
            raise FoldwiseError(
                "The rows to train on all have a weight of zero, in at least one split. "
                "Give more rows a positive weight, or use other folds."
            )
        return TermMoments.of(pooled, term_maps(problem.term_map, splits))

    return _kept(problem, "terms", splits, blocks.rooted, make)


def split_terms(problem: Problem, split: int, rooted: bool = False) -> TermMoments:
    """The moments of one split's training terms."""
    n_columns = problem.rows.n_columns
    known = (round_ for round_ in main_rounds(problem) if split in round_.splits)
    round_ = next(known, None) or plan_rounds(problem.splits, [split], n_columns)[0]
    place = round_.splits.index(split)
    stack = next(stack for stack in stacks(len(round_.splits), n_columns) if place < stack.stop)
    if rooted:
        stack = slice(place, place + 1)
    terms = training_terms(problem, round_, round_moments(problem, round_, rooted), stack)
    one = slice(place - stack.start, place - stack.start + 1)
    return TermMoments(
        terms.weight[one], terms.mean[one], terms.spread[one], terms.reach[one], terms.offset[one], rooted
    )
