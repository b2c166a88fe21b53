import numpy as np
import pytest
from report.made_up import AWKWARD
from rich.cells import cell_len

from foldwise.core.estimate import Estimate
from foldwise.report import words


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.74812, "0.748"),
        (-27312.6, "−27,313"),
        (3.033e-6, "3.03e−6"),
        (2e15, "2e15"),
        (-0.0, "0"),
        (np.inf, "∞"),
        (np.nan, "undefined"),
        (None, "undefined"),
    ],
)
def test_numbers(value, shown):
    assert words.number(value) == shown


@pytest.mark.parametrize(
    ("share", "shown"), [(0.5, "50%"), (1.0, "100%"), (0.9996, "99.96%"), (0.0004, "0.04%"), (-0.02, "−2%")]
)
def test_a_share_is_never_rounded_to_all_or_none(share, shown):
    assert words.percent(share) == shown


@pytest.mark.parametrize(
    ("estimate", "shown"),
    [
        (Estimate(0.7481, 0.7179, 0.7762), "0.748 (0.718 to 0.776)"),
        (Estimate(0.84012, 0.83991, 0.84033), "0.8401 (0.8399 to 0.8403)"),
        (Estimate(1.0, 0.9471, 1.0), "1.000 (0.947 to 1.000)"),
        (Estimate(0.5, reason="no interval: one row"), "0.500 (no interval: one row)"),
        (Estimate.undefined("no row was flagged"), "undefined (no row was flagged)"),
    ],
)
def test_estimates(estimate, shown):
    assert words.with_range(estimate) == shown


@pytest.mark.parametrize("cells", [3, 8, 21])
def test_shortened_names_fit_and_keep_both_ends(cells):
    assert all(cell_len(words.shorten(name, cells)) <= cells for name in AWKWARD)
    assert words.shorten("satisfaction_with_service_2024", 16) == "satisfact…_2024"


def test_control_codes_are_spelled_out():
    assert words.printable("a\x1b[2J\x9b\u202e\ud800\nb") == r"a\x1b[2J\x9b\u202e\ud800 b"


def test_names_that_differ_late_in_one_long_word_stay_apart():
    names = [f"{'가' * 20}_만족도조사결과평균{part}{'나' * 20}" for part in "상하"]
    assert len(set(words.shorten_all(names, 20))) == 2


def test_names_that_differ_only_in_the_middle_stay_apart():
    names = [f"satisfaction_with_the_{part}_of_our_service_in_2024" for part in ("price", "speed", "prices")]
    shown = words.shorten_all([*names, "age", names[0]], 20)
    assert len(set(shown)) == 4 and max(map(cell_len, shown)) <= 20
    assert shown[1].startswith("…speed") and shown[3] == "age"
