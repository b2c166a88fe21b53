"""Quick forms of benchmarks/score_coverage.py. 300 replications tell a coverage to about 2.5 points."""

import pytest

from benchmarks.score_coverage import coverage, true_scores


@pytest.mark.parametrize(
    ("case", "size"),
    [
        ("lognormal noise, sigma 0.5", 100),
        ("groups, normal noise", 16),
        ("5% positives", 100),
        ("groups, balanced classes", 8),
    ],
)
def test_intervals_hold_the_true_score(case, size):
    found = coverage(case, size, true_scores(case, population=200_000), replications=300)
    assert all(0.9 <= share < 0.995 for share, _ in found.values()), found
