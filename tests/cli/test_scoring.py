import json

import polars as pl
import pytest

from foldwise.cli import main


@pytest.fixture
def score(tmp_path, capsys):
    exposure = [1.0, 2, 5, 0.5, 1, 2.5]
    table = {
        "claims": [1, 0, 3, 1, 2, 3],
        "expected": [0.5, 1, 2.5, 0.75, 1.5, 3.75],
        "years": exposure,
        "change": [1, 1, 1, -1, 1, 1],
        "site": list("aaabbb"),
    }
    pl.DataFrame(table).write_csv(tmp_path / "t.csv")

    def run(flags):
        status = main(
            ["score", str(tmp_path / "t.csv"), "--truth", "claims", "--predicted", "expected", *flags.split()]
        )
        return status, capsys.readouterr()

    return run


def test_exposure_and_subgroups(score):
    summary = json.loads(score("--exposure years --by site,change --json")[1].out)
    assert (summary["loss"], summary["metrics"]["d2"]["value"]) == ("poisson", pytest.approx(0.508517))
    assert summary["calibration"]["observed_over_expected"]["value"] == pytest.approx(1)
    assert [summary["by"]["site"]["a"]["rows"], summary["by"]["change"]["-1"]["rows"]] == [3, 1]


def test_a_bad_value_is_named_by_column_and_row(score):
    status, printed = score("--exposure change")
    words = " ".join(printed.err.split())
    assert status == 2 and "exposure = 'change'" in words and "exposure is -1 in row 4" in words


def test_two_groups_give_a_reason(score):
    assert "too few groups" in " ".join(score("--group site")[1].out.split())
