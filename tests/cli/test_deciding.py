"""`predict --reasons`, `--threshold` and `--top`, and `export`."""

import sys
from pathlib import Path

import polars as pl
import pytest
from databases import on_sqlite
from handmade import INTERVALS, handmade, line, member
from scipy.special import logit
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw
from foldwise.model.members import Feed, Foreign


def table(ending):
    assert ending.status == 0, ending.err
    return pl.read_csv(ending.out.encode())


def flagged(cli, probabilities, flags):
    """What a model whose probabilities are those makes of them."""
    handmade({"x": [-9.0, 9]}, member([line()], [1], 0), classes=(0, 1)).save("odds.json")
    pl.DataFrame({"x": logit(probabilities)}).write_csv("odds.csv")
    ending = cli(f"predict odds.json odds.csv {flags}")
    return table(ending)["prediction"].to_list(), ending.err


def test_reasons_are_the_largest_effects_of_the_explanation(cli):
    found, parts = (
        table(cli("predict closed.json new.csv --reasons 2 --toward any")),
        fw.load("closed.json").explain("new.csv"),
    )
    assert found.columns[3:] == ["reason_1", "effect_1", "reason_2", "effect_2"]
    assert found[:, :3].equals(table(cli("predict closed.json new.csv")))
    for row, effects in zip(found[:, 3:].rows(), parts.drop("baseline").to_dicts(), strict=True):
        first, second, *_ = sorted(effects.items(), key=lambda pair: -abs(pair[1]))
        assert row == (*first, *second)


def given_reasons(cli, model, row, flags=""):
    model.save("hand.json")
    pl.DataFrame(row).write_csv("hand.csv")
    (found,) = cli(f"predict hand.json hand.csv --reasons 3 --json {flags}").json
    return found["prediction"], [found[f"reason_{rank}"] for rank in (1, 2, 3)], found["effect_1"]


THREE = {"a": [0.0, 9], "b": [0.0, 9], "c": [0.0, 9]}
LINES, ONES = [line(0), line(1), line(2)], {"a": [1], "b": [1], "c": [1]}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", ("bad", ["c", "b", None], 2)),
        ("--toward Good", ("bad", ["a", None, None], -2.5)),
        ("--toward low", ("bad", ["a", None, None], -2.5)),
        ("--toward any", ("bad", ["a", "c", "b"], -2.5)),
        ("--threshold 0.9", ("good", ["a", None, None], -2.5)),
        ("--threshold 0.9 --toward bad", ("good", ["c", "b", None], 2)),
    ],
)
def test_a_refusals_reasons_never_favour_the_applicant(cli, flags, expected):
    model = handmade(THREE, member(LINES, [-2.5, 1, 2], 0), classes=("good", "bad"))
    assert given_reasons(cli, model, ONES, flags) == expected


@pytest.mark.parametrize(
    ("flags", "names"),
    [("", ["a", "c", "b"]), ("--toward high", ["c", "b", None]), ("--toward low", ["a", None, None])],
)
def test_a_numbers_reasons_point_either_way_unless_one_is_chosen(cli, flags, names):
    assert given_reasons(cli, handmade(THREE, member(LINES, [-2.5, 1, 2], 0)), ONES, flags)[1] == names


def test_reasons_for_one_of_many_classes_even_if_it_is_called_low(cli):
    coef = [[3, 6, -9], [0, -6, 3], [-3, 0, 6]]
    model = handmade(THREE, member(LINES, coef, [0, 0, 0]), classes=("low", "middle", "top"))
    assert given_reasons(cli, model, ONES) == ("top", ["c", None, None], 6)
    assert given_reasons(cli, model, ONES, "--toward low") == ("top", ["b", "a", None], 6)
    cli("predict hand.json hand.csv --reasons 1 --toward high").refused("'high'", "'middle'", "'any'")


def test_a_column_with_no_effect_is_no_reason(cli):
    handmade({"a": [0.0, 9], "b": [0.0, 9]}, member([line(1)], [-2], 0)).save("one.json")
    Path("one.csv").write_text("a,b\n1,3\n")
    assert cli("predict one.json one.csv --reasons 5 --json").json == [
        {"prediction": -6, "reason_1": "b", "effect_1": -6, "reason_2": None, "effect_2": None}
    ]


@pytest.mark.parametrize(("threshold", "count"), [(0.2, 3), (0.8, 1), (0, 5), (1, 0)])
def test_another_threshold(cli, threshold, count):
    found, _ = flagged(cli, [0.05, 0.15, 0.25, 0.6, 0.9], f"--threshold {threshold}")
    assert found == [0] * (5 - count) + [1] * count


@pytest.mark.parametrize("flags", ["", "--memory-limit 2kB"])
def test_the_top_share_is_of_all_the_rows(cli, flags):
    found, said = flagged(cli, [(row + 0.5) / 100 for row in range(100)], f"--top 0.55 {flags}")
    assert (found, said) == ([0] * 45 + [1] * 55, "")


@pytest.mark.parametrize("order", [1, -1])
def test_rows_that_tie_for_the_top_are_all_flagged_with_a_notice(cli, order):
    found, said = flagged(cli, [0.9, *[0.5] * 5, 0.1][::order], "--top 0.4")
    assert found[::order] == [1] * 6 + [0]
    assert "is 3 rows, but 6 are flagged, because 5 rows tie" in said


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("predict run new.csv --top 0.1", ["--top", "two classes"]),
        ("predict run new.csv --threshold 0.1", ["--threshold", "two classes"]),
        ("predict closed.json new.csv --top 10", ["--top is 10"]),
        ("predict closed.json new.csv --top 0", ["--top is 0"]),
        ("predict closed.json new.csv --threshold nan", ["--threshold is nan"]),
        ("predict closed.json new.csv --top 0.1 --threshold 0.1", ["just one"]),
        ("predict closed.json new.csv --reasons=-1", ["--reasons is -1"]),
        ("predict closed.json new.csv --toward any", ["Add --reasons"]),
        ("predict run new.csv --reasons 1 --toward up", ["'up'", "'high'"]),
        ("predict closed.json new.csv --interval 0.9", ["'closed' holds classes"]),
        ("export run --sql oracle", ["'oracle'", "'postgres'"]),
    ],
)
def test_bad_requests(cli, command, words):
    cli(command).refused(*words)


def test_intervals(cli):
    def save(**extras):
        handmade({"x": [0.0, 20]}, member([line()], [1], 0), extras=extras).save("ranged.json")

    Path("x.csv").write_text("x,low\n0,a\n20,b\n")
    save(intervals=INTERVALS)
    ending = cli("predict ranged.json x.csv --interval 0.9 --keep low")
    assert table(ending).columns == ["low_input", "prediction", "low", "high"] and not ending.err
    assert table(ending).rows() == [("a", 0, 0, 4), ("b", 20, 14, 32)]
    assert fw.load("ranged.json").predict_interval("x.csv", 0.5).tolist() == [[0, 2], [17, 26]]
    cli("predict ranged.json x.csv --interval 90").refused("between 0 and 1")
    cli("predict ranged.json x.csv --interval 0.99").refused("too few", "0.9 or less")
    save(intervals=INTERVALS, forward_in_time=True)
    assert "not promised" in cli("predict ranged.json x.csv --interval 0.9").err
    save()
    cli("predict ranged.json x.csv --interval 0.9").refused("Fit again")


def test_another_librarys_estimator_has_no_reasons_and_no_sql(cli):
    tree = Foreign(Feed(member([line()], [1], 0).recipe, (1.0,)), 0, DecisionTreeRegressor().fit([[0]], [1]))
    handmade({"size": [0.0, 99]}, tree).save("tree.json")
    for command in ("predict tree.json new.csv --reasons 1", "export tree.json --sql sqlite"):
        cli(command).refused("DecisionTreeRegressor", "linear or additive")


def test_export_prints_a_query_that_equals_predict(cli):
    sql = cli("export run --sql sqlite --table shops --keep id,region").out
    found = on_sqlite(sql, pl.read_csv("new.csv", infer_schema=False), "shops")
    expected = table(cli("predict run new.csv --keep id,region"))
    assert found.columns == expected.columns
    assert found["prediction"].to_list() == pytest.approx(expected["prediction"].to_list(), rel=1e-9)


@pytest.mark.parametrize("command", ["predict odd.json new.csv", "export odd.json --sql duckdb"])
def test_escape_codes_are_spelled_out_on_a_terminal_alone(cli, monkeypatch, command):
    handmade({"size": [0.0, 99]}, member([line()], [1], 0), classes=("no", "\x1b[2J")).save("odd.json")
    assert "\x1b[2J" in cli(command).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli(command).out
    assert "\x1b" not in shown and "probability_\\x1b[2J" in shown
