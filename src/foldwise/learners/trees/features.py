"""Between foldwise's variables and LightGBM: the matrix that goes in, and the trees that come out."""

import re
import sys
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints, standardise
from foldwise.data.variables import Inputs, Values
from foldwise.learners.directions import Directions
from foldwise.model.terms.trees import Tree
from foldwise.objectives.losses import Loss
from foldwise.objectives.response import Response

MOST_COLUMNS_A_TREE, ROWS_A_COLUMN = 150, 4
# The bit of a split's `decision_type` that sends a gap to the left.
GAP_GOES_LEFT = 2


@dataclass(frozen=True)
class Features:
    """The variables that trees may split on, as the columns of one matrix.

    fill: (numbers,) what stands for a gap. That is the mean where training had none, and else NaN.
    """

    numbers: Ints
    categories: Ints
    fill: Floats

    @classmethod
    def of(cls, inputs: Inputs, without: Container[str], training: Values) -> Self:
        numbers, categories = (
            np.flatnonzero([variable.column not in without for variable in variables])
            for variables in (inputs.numbers, inputs.categories)
        )
        # A split on the time would carry the latest rows' noise into all the future.
        steady = [at for at in numbers if not (inputs.numbers[at].part or inputs.numbers[at].is_time)]
        if steady or len(categories):
            numbers = np.array(steady, int)
        return cls(numbers, categories, training.numbers[:, numbers].mean(axis=0))

    def likeliest(self, training: Values, response: Response, loss: Loss) -> Self:
        """Of more numbers than the rows can support, those whose size or square goes most with the target."""
        most = max(len(training) // ROWS_A_COLUMN, MOST_COLUMNS_A_TREE)
        if len(self.numbers) <= most:
            return self
        constant = loss.constant_for(response)
        scores = response.with_offset(np.tile(constant, (len(training), 1)))
        gradient = response.weights[:, None] * loss.gradient(response.y, scores)
        lines = standardise(training.numbers[:, self.numbers])
        closeness = sum(np.square(each.T @ gradient).sum(axis=1) for each in (lines, standardise(lines**2)))
        kept = np.sort(np.argsort(-closeness, kind="stable")[:most])
        return replace(self, numbers=self.numbers[kept], fill=self.fill[kept])

    def signs(self, inputs: Inputs, directions: Directions) -> list[int]:
        """The direction of each column, or nothing where all are free."""
        signs = [directions.sign(inputs.numbers[at]) for at in self.numbers]
        return signs + [0] * len(self.categories) if any(signs) else []

    def __call__(self, values: Values) -> Floats:
        numbers = values.numbers[:, self.numbers]
        return np.hstack([np.where(np.isnan(numbers), self.fill, numbers), values.codes[:, self.categories]])


def read_trees(text: str, features: Features, outputs: int, scale: float) -> tuple[list[Tree], Floats]:
    """From LightGBM's text format, times `scale`; and (outputs,) what the trees without a split add."""
    blocks, constant = {}, np.zeros(outputs)
    for number, block in enumerate(text.split("\nTree=")[1:]):
        if "\nnum_leaves=1\n" in block:
            constant[number % outputs] += scale * _field(block, "leaf_value", float)[0]
        else:
            blocks[number] = block
    own = [number % outputs for number in blocks]
    return _trees("".join(blocks.values()), features, own, scale) if blocks else [], constant


def _field(text: str, name: str, dtype: type = int) -> Array:
    return np.fromstring(" ".join(re.findall(f"\n{name}=(.+)", text)), dtype, sep=" ")


def _trees(text: str, features: Features, outputs: list[int], scale: float) -> list[Tree]:
    """Each field is read for all the trees at once, since they may have tens of thousands of splits."""
    field = partial(_field, text)
    columns, lefts = field("split_feature"), field("threshold", float).clip(max=sys.float_info.max)
    fill = np.append(features.fill, np.full(len(features.categories), np.inf))[columns]
    gaps_go_left = np.where(np.isnan(fill), field("decision_type") & GAP_GOES_LEFT > 0, fill <= lefts)
    lefts, codes = lefts.astype(object), _left_codes(text)
    lefts[columns >= len(features.numbers)] = np.fromiter(codes, object, len(codes))
    variables = np.append(features.numbers, features.categories)[columns]
    sizes, values, rows = field("num_leaves"), scale * field("leaf_value", float), field("leaf_count")
    leaves, splits, turns = _from_left_to_right(sizes, field("left_child"), field("right_child"))
    by_leaf = [tuple(each[leaves].tolist()) for each in (values, rows.clip(min=1))]
    by_split = [tuple(each[splits].tolist()) for each in (turns, variables, lefts, gaps_go_left)]
    return [
        Tree(
            outputs[number],
            *(each[first:end] for each in by_leaf),
            *(each[first - number : end - number - 1] for each in by_split),
        )
        for number, (first, end) in enumerate(pairwise([0, *sizes.cumsum().tolist()]))
    ]


def _left_codes(text: str) -> list[tuple[int, ...]]:
    """For each split on a category. It has a run of 32-bit words, with a bit for each code that goes left."""
    codes = []
    for edges, words in re.findall("\ncat_boundaries=(.+)\ncat_threshold=(.+)", text):
        bits = np.unpackbits(np.array(words.split(), "<u4").view(np.uint8), bitorder="little").reshape(-1, 32)
        runs = pairwise(map(int, edges.split()))
        codes += [tuple(np.flatnonzero(bits[start:stop]).tolist()) for start, stop in runs]
    return codes


def _from_left_to_right(sizes: Ints, left: Ints, right: Ints) -> tuple[Ints, Ints, Ints]:
    """The order of all the trees' leaves, and of their splits; and each split's turn in its tree.

    sizes: each tree's leaves. left, right: each split's children, which are later splits, or ~i for leaf i.
    """
    tree, first_leaf = np.repeat(np.arange(len(sizes)), sizes - 1), sizes.cumsum() - sizes
    first_split, n_splits = (first_leaf - np.arange(len(sizes)))[tree], len(tree)
    turns = np.arange(n_splits) - first_split
    # The splits and then the leaves are numbered as one list of nodes.
    left, right = (
        np.where(child < 0, n_splits + first_leaf[tree] + ~child, first_split + child)
        for child in (left, right)
    )
    by_turn = [np.flatnonzero(turns == turn) for turn in range(sizes.max() - 1)]
    n_leaves = np.ones(n_splits + sizes.sum(), int)
    for own in reversed(by_turn):
        n_leaves[own] = n_leaves[left[own]] + n_leaves[right[own]]
    start = np.append(first_leaf[tree], np.repeat(first_leaf, sizes))
    for own in by_turn:
        start[left[own]], start[right[own]] = start[own], start[own] + n_leaves[left[own]]
    return start[n_splits:].argsort(), start[right].argsort(), turns
