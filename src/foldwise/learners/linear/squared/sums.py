"""Which splits share a pass over the rows, and which of its sums are kept for later paths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeVar, cast

import numpy as np

from foldwise.core.arrays import Floats, Ints, Matrix
from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Problem, Summary, once_per_problem
from foldwise.learners.linear.refusals import no_training_weight, not_summable, refuse_tiny
from foldwise.learners.linear.squared.moments import Moments, block_moments, squared_norms
from foldwise.learners.linear.squared.normal_equations import TermMoments
from foldwise.objectives.response import Response

# A pass may always hold this many blocks' moments, and more while they fit in the given bytes.
FEWEST_BLOCKS = 24
MOST_BLOCKS = 128
PASS_BYTES = 2**25

Sums = TypeVar("Sums", Moments, TermMoments)

# Once this much is kept, further rounds are summed afresh for each path.
KEPT_BYTES = 2**29
# Splits are solved in stacks, to share Python's overhead, of about this many bytes a matrix stack.
STACK_BYTES = 2**19
# A term map this small is quicker dense.
DENSE_MAP_CELLS = 10_000
# Sparse rows are made dense this many cells at a time.
PIECE_CELLS = 2**22


@dataclass(frozen=True)
class SharedPass:
    """Some splits, and the coarsest blocks that serve them: blocks that they all treat alike are joined.

    splits: the splits' numbers.
    joined: (blocks,) each block's coarse block; None where they are the same.
    train, valid: (len(splits), coarse blocks).
    """

    splits: tuple[int, ...]
    joined: Ints | None
    train: Floats
    valid: Floats


def plan_rounds(splits: Splits, wanted: Sequence[int], n_columns: int) -> list[SharedPass]:
    """Cover the wanted splits in order. K-fold and time-ordered splits need just one round."""
    room = min(max(FEWEST_BLOCKS, PASS_BYTES // (8 * (n_columns + 2) ** 2)), MOST_BLOCKS)
    if splits.train is None:
        return [_leaving_out(splits, wanted[i : i + room]) for i in range(0, len(wanted), room)]
    rounds = []
    members: list[int] = []
    joined = np.zeros(splits.n_blocks, np.intp)
    for split in wanted:
        role = (2 * splits.train_blocks(split) + _valid(splits, split)).astype(np.intp)
        finer = np.unique(joined * (role.max() + 1) + role, return_inverse=True)[1]
        if members and finer.max() >= room:
            rounds.append(_general(splits, members, joined))
            members, finer = [], np.unique(role, return_inverse=True)[1]
        members.append(split)
        joined = finer
    return [*rounds, _general(splits, members, joined)]


def _leaving_out(splits: Splits, members: Sequence[int]) -> SharedPass:
    left_out = [split for split in members if split != splits.full]
    joined, blocks = None, np.arange(splits.n_blocks)
    if len(left_out) < splits.n_blocks:
        joined, blocks = np.full(splits.n_blocks, len(left_out)), np.array([*left_out, -1])
        joined[left_out] = np.arange(len(left_out))
    valid = (np.array(members)[:, None] == blocks).astype(float)
    return SharedPass(tuple(members), joined, 1.0 - valid, valid)


def _general(splits: Splits, members: Sequence[int], joined: Ints) -> SharedPass:
    examples = np.unique(joined, return_index=True)[1]
    train = np.array([splits.train_blocks(split)[examples] for split in members], float)
    return SharedPass(
        tuple(members), joined, train, np.array([_valid(splits, split)[examples] for split in members])
    )


def _valid(splits: Splits, split: int) -> Floats:
    return np.zeros(splits.n_blocks) if split == splits.full else splits.valid_blocks(split).astype(float)


@once_per_problem
def _store(problem: Problem) -> dict[tuple[str, tuple[int, ...], bool], Moments | TermMoments]:
    return {}


def _has_room(problem: Problem) -> bool:
    return sum(sums.spread.nbytes for sums in _store(problem).values()) < KEPT_BYTES


def _kept(
    problem: Problem, kind: str, splits: tuple[int, ...], rooted: bool, make: Callable[[], Sums]
) -> Sums:
    store, key = _store(problem), (kind, splits, rooted)
    if key in store:
        return cast(Sums, store[key])
    sums = make()
    if problem.splits.full in splits or (not problem.splits.leave_one_out and _has_room(problem)):
        store[key] = sums
    return sums


def all_kept(problem: Problem) -> bool:
    """Whether the sums made so far are all still at hand."""
    return _has_room(problem) or len(main_rounds(problem)) == 1


@once_per_problem
def main_rounds(problem: Problem) -> list[SharedPass]:
    """The rounds of the full fit, which comes first, and of every split unless each leaves out one row."""
    splits = problem.splits
    wanted = [splits.full, *range(0 if splits.leave_one_out else len(splits))]
    return plan_rounds(splits, wanted, problem.rows.n_columns)


def stacks(count: int, n_columns: int) -> list[slice]:
    size = max(1, STACK_BYTES // (8 * (n_columns + 1) ** 2))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def reduce_dense(
    problem: Problem, summarise: Callable[[Batch], Summary], merge: Callable[[Summary, Summary], Summary]
) -> Summary:
    """A pass in which every batch is dense, and its y is less any offset."""
    return problem.rows.reduce(partial(_in_dense_pieces, summarise, merge), merge)


def _in_dense_pieces(
    summarise: Callable[[Batch], Summary], merge: Callable[[Summary, Summary], Summary], batch: Batch
) -> Summary:
    X, response = batch.X, batch.response
    if response.offset is not None:
        response = Response(response.y - response.offset, response.weight)
    if isinstance(X, np.ndarray):
        return summarise(Batch(X, response, batch.block, batch.start))
    X, size = X.tocsr().astype(float, copy=False), max(PIECE_CELLS // (X.shape[1] + 1), 1)
    cuts = (slice(start, start + size) for start in range(0, len(response), size))
    pieces = (Batch(X[c].toarray(), response.take(c), batch.block[c], batch.start + c.start) for c in cuts)
    return reduce(merge, map(summarise, pieces))


def _summarise(joined: Ints | None, n_blocks: int, rooted: bool, jobs: int, batch: Batch) -> Moments:
    block = batch.block if joined is None else joined[batch.block]
    moments = block_moments(batch.X, batch.y, batch.weight, block, n_blocks, rooted, jobs)
    if not np.isfinite(moments.spread.diagonal(0, 1, 2).sum()):
        raise not_summable(batch)
    return moments


def round_moments(problem: Problem, round_: SharedPass, rooted: bool = False) -> Moments:
    """The moments of the round's coarse blocks."""

    def make() -> Moments:
        summarise = partial(_summarise, round_.joined, round_.train.shape[1], rooted, problem.jobs)
        blocks = reduce_dense(problem, summarise, Moments.merged)
        spread = np.sqrt(np.abs(squared_norms(blocks.spread, rooted)))
        refuse_tiny((np.abs(blocks.mean) + spread).max(axis=0))
        return blocks

    return _kept(problem, "blocks", round_.splits, rooted, make)


def term_maps(term_map: Callable[[int], Matrix] | None, splits: Sequence[int]) -> list[Matrix] | None:
    if term_map is None:
        return None
    maps = [term_map(split) for split in splits]
    return [each.toarray() if each.shape[0] * each.shape[1] <= DENSE_MAP_CELLS else each for each in maps]


def training_terms(problem: Problem, round_: SharedPass, blocks: Moments, stack: slice) -> TermMoments:
    """The moments of the training terms of a stack of the round's splits."""
    splits = round_.splits[stack]

    def make() -> TermMoments:
        pooled = blocks.pooled(round_.train[stack])
        if not pooled.weight.all():
            raise no_training_weight()
        return TermMoments.of(pooled, term_maps(problem.term_map, splits))

    return _kept(problem, "terms", splits, blocks.rooted, make)


def full_terms(problem: Problem, rooted: bool = False) -> TermMoments:
    """The moments of all the rows' terms."""
    round_ = main_rounds(problem)[0]
    stack = slice(0, 1) if rooted else stacks(len(round_.splits), problem.rows.n_columns)[0]
    terms = training_terms(problem, round_, round_moments(problem, round_, rooted), stack)
    return TermMoments(
        terms.weight[:1], terms.mean[:1], terms.spread[:1], terms.reach[:1], terms.offset[:1], rooted
    )
