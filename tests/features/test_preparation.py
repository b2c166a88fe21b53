import numpy as np
import pytest

from foldwise.core.folds import Layout, k_fold
from foldwise.core.splits import Splits
from foldwise.features.preparation import Design, Preparation
from foldwise.features.profile import Profile
from foldwise.features.variables import Values

LEVEL_COUNTS = np.array([2, 4, 3])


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
    return Preparation(design, profile.over_training(splits), LEVEL_COUNTS)


@pytest.mark.parametrize(
    "design", [Design(1), Design(2), Design(3), Design(1, True), Design(2, True)], ids=str
)
@pytest.mark.parametrize("seed", range(3))
def test_mapped_basis_equals_the_recipe_learned_from_the_training_rows_alone(design, seed):
    rng = np.random.default_rng(seed)
    values, weight = messy_values(rng), rng.integers(1, 4, 60).astype(float)
    splits = k_fold(Layout(60, times=np.arange(60) if seed == 2 else None), 4, seed)
    preparation = prepare(values, splits, design, weight)
    basis = preparation.basis.matrix(values)
    for split in range(len(splits) + 1):
        repeated = np.repeat(splits.train_rows(split), weight[splits.train_rows(split)].astype(int))
        alone, _ = prepare(values.take(repeated), Splits.none(len(repeated)), design).recipe(0)
        recipe, positions = preparation.recipe(split)
        mapped = basis @ preparation.term_map(split) + preparation.offsets(split)
        expected = alone.matrix(values)
        np.testing.assert_allclose(recipe.matrix(values), expected, atol=1e-8)
        np.testing.assert_allclose(mapped[:, positions], expected, atol=1e-8)
        assert not np.delete(mapped, positions, axis=1).any()


def test_rare_levels_are_pooled_by_each_splits_own_counts():
    codes = np.column_stack([np.arange(4000) % 2, np.arange(4000) % 3, np.arange(4000) % 3])
    codes[:10, 1] = 3
    values = Values(np.zeros((4000, 1)), codes)
    preparation = prepare(values, Splits(np.repeat([0, 1], [1, 3999])), Design(pools_rare=True))
    kept = [
        {(term.variable, level) for term in preparation.recipe(split)[0].parts for level in term.levels}
        for split in (0, 2)
    ]
    assert kept[1] - kept[0] == {(1, 3)}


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
