import numpy as np
import pytest

from foldwise.data.variables import Values
from foldwise.learners.profile import Profile


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("slab_cells", [1, 130, 10_000])
def test_sums_equal_those_of_each_block_and_column_alone(monkeypatch, slab_cells, weighted):
    monkeypatch.setattr("foldwise.learners.profile.SLAB_CELLS", slab_cells)
    rng = np.random.default_rng(0)
    numbers, origin, block = rng.normal(size=(60, 5)), rng.normal(size=5), rng.choice([0, 1, 3], 60)
    numbers[::7, 2] = numbers[block == 1, 3] = np.nan
    weight, given = rng.random(60) if weighted else np.ones(60), numbers.copy()
    values = Values(given, np.zeros((60, 0), int))
    got = Profile.of(values, weight if weighted else None, block, 5, origin, np.zeros(0, int))
    np.testing.assert_array_equal(given, numbers)
    for at in np.ndindex(5, 5):
        x, w = numbers[block == at[0], at[1]], weight[block == at[0]]
        assert got.missing[at] == pytest.approx(w[np.isnan(x)].sum())
        x, w = x[~np.isnan(x)], w[~np.isnan(x)]
        assert got.powers[at[0], :, at[1]] == pytest.approx([w @ (x - origin[at[1]]) ** k for k in range(3)])
        assert (got.low[at], got.high[at]) == (x.min(initial=np.inf), x.max(initial=-np.inf))
