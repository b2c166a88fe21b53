from dataclasses import replace

import numpy as np
import pytest

from foldwise.core.folds import Layout, k_fold
from foldwise.core.splits import Splits
from foldwise.data.variables import Inputs, Values, Variable
from foldwise.learners.linear.design.preparation import Design, Preparation
from foldwise.learners.profile import Profile

INPUTS = Inputs(
    (Variable("day", "year"), *map(Variable, ["skewed", "flag", "spike", "wait"])),
    tuple(
        Variable(name, None, tuple(levels))
        for name, levels in [("two", "ab"), ("four", "abcd"), ("three", "abc")]
    ),
)
LEVEL_COUNTS = INPUTS.level_counts


def messy_values(rng, n=60):
    numbers = np.column_stack(
        [
            rng.normal(1e4, 2, n),
            rng.lognormal(0, 0.6, n),
            rng.integers(0, 2, n),
            np.zeros(n),
            rng.exponential(1, n),
        ]
    )
    numbers[7, 3] = 5.0
    numbers[rng.random(n) < 0.1, 0] = np.nan
    numbers[3, 1] = np.nan
    codes = np.column_stack([rng.integers(0, 2, n), rng.integers(0, 3, n), rng.integers(0, 2, n)])
    codes[5, 1], codes[9, 2] = 3, 2
    return Values(numbers, codes)


def prepare(values, splits, design, weight=None):
    origin = np.nanmedian(values.numbers, axis=0)
    profile = Profile.of(values, weight, splits.block, splits.n_blocks, origin, LEVEL_COUNTS)
    inputs = replace(INPUTS, numbers=INPUTS.numbers[: len(origin)])
    return Preparation(design, profile.over_training(splits), inputs)


@pytest.mark.parametrize(
    "design",
    [
        Design(1),
        Design(2),
        Design(3),
        Design(references=True),
        Design(2, forced=frozenset({"skewed", "four"})),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_mapped_basis_equals_the_recipe_learned_from_the_training_rows_alone(design, seed):
    rng = np.random.default_rng(seed)
    values, weight = messy_values(rng), rng.integers(1, 4, 60).astype(float)
    splits = k_fold(Layout(60, times=np.arange(60) if seed == 2 else None), 4, seed)
    preparation = prepare(values, splits, design, weight)
    basis = preparation.basis.matrix(values)
    np.testing.assert_array_equal(preparation.basis.sparse_matrix(values).toarray(), basis)
    for split in range(len(splits) + 1):
        repeated = np.repeat(splits.train_rows(split), weight[splits.train_rows(split)].astype(int))
        alone, _ = prepare(values.take(repeated), Splits.none(len(repeated)), design).recipe(0)
        recipe, positions = preparation.recipe(split)
        mapped = basis @ preparation.term_map(split) + preparation.offsets(split)
        expected = alone.matrix(values)
        np.testing.assert_allclose(recipe.matrix(values), expected, atol=1e-8)
        np.testing.assert_allclose(mapped[:, positions], expected, atol=1e-8)
        assert not np.delete(mapped, positions, axis=1).any()


@pytest.mark.parametrize(
    "design",
    [Design(degree, holds=True) for degree in (1, 2, 3)],
    ids=str,
)
@pytest.mark.parametrize("in_time", [False, True])
def test_held_rows_of_the_basis_equal_the_recipe_learned_from_the_training_rows_alone(design, in_time):
    values = messy_values(np.random.default_rng(0))
    splits = k_fold(Layout(60, times=np.arange(60) if in_time else None), 4, 0)
    preparation = prepare(values, splits, design)
    new = Values(np.vstack([values.numbers, values.numbers * 3 - 1]), np.tile(values.codes, (2, 1)))
    X = preparation.basis.matrix(new)
    for split in range(len(splits) + 1):
        train = splits.train_rows(split)
        alone, _ = prepare(values.take(train), Splits.none(len(train)), design).recipe(0)
        clipped = replace(new, numbers=new.numbers.clip(*preparation.bounds(split)))
        term_map, held = preparation.term_map(split), preparation.basis.matrix(clipped)
        mapped = np.where(preparation.held, held @ term_map, X @ term_map) + preparation.offsets(split)
        np.testing.assert_allclose(mapped[:, preparation.used[split]], alone.matrix(new), 1e-9, 1e-8)
        np.testing.assert_array_equal(held[train], X[train])


def test_only_a_trend_goes_on_beyond_the_range():
    values = messy_values(np.random.default_rng(0))
    recipe, _ = prepare(values, Splits.none(60), Design(2, holds=True)).recipe(0)
    far, further = recipe.matrix(Values(np.full((2, 5), [[1e6], [2e6]]), np.zeros((2, 3), int)))
    assert set(np.array(recipe.names(INPUTS))[far != further]) == {"day (year)"}


def test_nothing_is_held_unless_asked():
    values = messy_values(np.random.default_rng(0))
    assert not prepare(values, Splits.none(60), Design(2)).held.any()


def test_a_forced_column_has_only_plain_terms_and_a_reference_level():
    values, forced = messy_values(np.random.default_rng(0)), frozenset({"day", "wait", "four"})
    preparation = prepare(values, Splits.none(60), Design(2, forced=forced))
    recipe, positions = preparation.recipe(0)
    own = [bool(forced & set(columns)) for columns in recipe.sources(INPUTS)]
    assert own == preparation.terms_of(forced)[positions].tolist()
    assert np.array(recipe.names(INPUTS))[own].tolist() == [
        "day (year)",
        "wait",
        "day (year) is missing",
        "four = b",
        "four = c",
        "four = d",
    ]


def test_reference_levels_leave_the_span_alone_and_make_it_full_rank():
    values = messy_values(np.random.default_rng(0))
    plain, referenced = (
        prepare(values, Splits.none(60), Design(references=each)).recipe(0)[0].matrix(values)
        for each in (False, True)
    )
    rank = np.linalg.matrix_rank
    assert rank(plain) == rank(referenced) == rank(np.hstack([plain, referenced])) == referenced.shape[1]
    assert plain.shape[1] == referenced.shape[1] + 2


def test_profiles_of_pieces_add_up():
    values, block = messy_values(np.random.default_rng(0)), np.arange(60) // 20
    origin = np.zeros(5)
    whole = Profile.of(values, None, block, 3, origin, LEVEL_COUNTS)
    first, second = (
        Profile.of(values.take(rows), None, block[rows], 3, origin, LEVEL_COUNTS)
        for rows in (slice(25), slice(25, 60))
    )
    for name, expected in vars(whole).items():
        np.testing.assert_allclose(getattr(first + second, name), expected, rtol=1e-12)
