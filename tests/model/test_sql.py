import re
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from functools import reduce
from pathlib import Path
from zoneinfo import ZoneInfo

import databases
import numpy as np
import polars as pl
import pytest
import sqlglot
from databases import assert_as_predict
from handmade import handmade, line, member
from term_cases import CASES, INPUTS, TRAINING, new_rows

import foldwise as fw
from foldwise.core.columns import Column
from foldwise.data.variables import Inputs, Variable
from foldwise.model.sql.dialects import DIALECTS
from foldwise.model.sql.query import Query
from foldwise.model.terms.indicators import Indicators
from foldwise.model.terms.trees import Tree, Trees
from foldwise.objectives.links import LOG

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1"
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def every_term(rng, outputs=1):
    terms = [term for kind, examples in CASES.items() for term in examples if kind != "words"]
    width = sum(term.width for term in terms)
    return member(terms, rng.normal(0, 0.2, (outputs, width)), rng.normal(size=outputs))


def levels(count, variable=0):
    return Indicators(variable, tuple(range(count)), (0.0,) * count)


@pytest.mark.parametrize(
    "name", ["products", "log-target", "ensemble", "log-target-ensemble", "three-classes", "svm"]
)
def test_released_models(run, name):
    rows = pl.read_csv(RELEASED / "rows.csv", try_parse_dates=True)
    assert_as_predict(run, fw.load(RELEASED / f"{name}.json"), rows)


@pytest.mark.parametrize(
    ("members", "settings"),
    [
        (1, {"floor": True}),
        (2, {"link": LOG, "ceiling": 0.5}),
        (2, {"classes": (True, False), "cut": 0.3}),
        (1, {"classes": (0.5, 2.0)}),
        (2, {"classes": (10, 2, 33)}),
    ],
    ids=["floor", "log link and ceiling", "threshold", "classes that are fractions", "three classes"],
)
def test_every_kind_of_term(run, members, settings):
    rng, outputs = np.random.default_rng(0), 3 if len(settings.get("classes", ())) == 3 else 1
    model = handmade(TRAINING, *(every_term(rng, outputs) for _ in range(members)), inputs=INPUTS, **settings)
    assert_as_predict(run, model, new_rows())


def test_names_and_levels_stay_text(run):
    names = ["O'Neil", "a\\", "x\n--y", "x.y", "x:y", "서울"]
    effects = member([line(), levels(6)], [2, 10, 1, 2, 30, 20, 3], 1)
    model = handmade({"order": [1.0] * 6, 'a"b': names}, effects)
    rows = {"order": [1] * 8, 'a"b': [*names, "new", None], "prediction": list("abcdefgh")}
    found = run(model, rows, 'my "new". rows', keep=["prediction", "order"])
    assert found.columns == ["prediction_input", "order", "prediction"]
    assert found["prediction"].to_list() == [13, 4, 5, 33, 23, 6, 3, 3]
    assert found["prediction_input"].to_list() == rows["prediction"]


def test_an_absent_column_is_an_error(run):
    with pytest.raises(Exception, match="absent"):
        run(handmade({"absent": [1.0, 2.0]}, member([line()], [1], 0)), {"other": [1.0]})


def test_an_integer_column_with_a_gap_that_training_lacked(run):
    model = handmade({"x": [1.0, 2, 3, 6]}, member([line(0, 3.0)], [1.5], 5.5))
    assert run(model, {"x": [7, None]})["prediction"].to_list() == [11.5, 5.5]


def test_nan_and_the_users_codes_are_gaps(run):
    coded = Column("x", "number", missing=("-999", "none"))
    model = handmade({"x": [1.0, 5]}, member([line(0, 3.0)], [1.5], 5.5), columns=[coded])
    assert run(model, {"x": [-999.0, np.nan, 5.0]})["prediction"].to_list() == [5.5, 5.5, 8.5]


def test_sqlite_takes_the_blanks_of_an_imported_csv_file_as_gaps():
    model = handmade({"x": [1.0, 5]}, member([line(0, 3.0)], [1.5], 5.5))
    found = databases.on_sqlite(model.to_sql("data"), pl.DataFrame({"x": ["", "NA", "5"]}))
    assert found["prediction"].to_list() == [5.5, 5.5, 8.5]


def test_no_digits_are_lost(run):
    model = handmade({"t": [1.7e9, 1.8e9]}, member([line(0, 1.7e9)], [1 / 3], 0))
    assert run(model, {"t": [1_700_000_003]})["prediction"][0] == pytest.approx(1, abs=1e-15)


def test_nothing_overflows(run):
    two = handmade({"x": [0.0, 1]}, member([line()], [1], 0), classes=("no", "yes"))
    assert run(two, {"x": [800, -800]}).rows() == [("yes", 0, 1), ("no", 1, 0)]
    three = handmade({"x": [0.0, 1]}, member([line()], [[1], [1], [0]], [0, -1, 0]), classes="abc")
    assert run(three, {"x": [1000]}).row(0)[1:] == pytest.approx((0.731059, 0.268941, 0), abs=1e-6)
    assert_as_predict(run, handmade({"x": [0.0, 1]}, member([line()], [1], 0), link=LOG), {"x": [800, -800]})


def test_exposure(run):
    rates, exposure = member([line()], [np.log(3)], np.log(0.5)), Column("years", "number")
    model = handmade({"x": [0.0, 1]}, rates, link=LOG, extras={"exposure": exposure})
    found = run(model, {"x": [1] * 5, "years": [4.0, 0.25, 0, -1, None]})
    assert found["prediction"].to_list() == pytest.approx([6, 0.375, 0, None, None])


def test_a_constant_model_gives_a_row_for_each_row(run):
    model = handmade({"x": [0.0, 1]}, member([], [], 2.5))
    assert run(model, {"x": [1, 2, 3]})["prediction"].to_list() == [2.5] * 3


def test_categories_are_matched_as_predict_matches_them(run):
    training = {
        "word": ["North", "south", None],
        "code": ["007", "12", "12"],
        "flag": ["True", "False", None],
    }
    flag = Column("flag", "category", ("False", "True"), boolean=True)
    terms = [levels(3, 0), levels(2, 1), levels(3, 2)]
    model = handmade(training, member(terms, 2.0 ** np.arange(8), 0), columns=[flag])
    rows = {
        "word": [" north ", "SOUTH", "N/A", "", None, "west", "north.", "South.", "west."],
        "code": [7.0, 12, 7, 8, None, 12, 7, 7, 7],
        "flag": [True, False, None, True, False, True, True, True, True],
    }
    assert_as_predict(run, model, pl.DataFrame(rows))


def calendar_model(zone):
    hours = [datetime(2021, 1, 1) + timedelta(hours=25 * step) for step in range(400)]
    training = pl.DataFrame({"at": hours})
    parts = [Variable("at", part) for part in ("month", "weekday", "hour")]
    parts = [Variable("at", each.part, (*each.series(training).unique().sort(), None)) for each in parts]
    terms = [line(0, 2021.5), *(levels(len(each.levels), at) for at, each in enumerate(parts))]
    effects = member(terms, np.random.default_rng(0).normal(size=47), 0)
    inputs = Inputs((Variable("at", "year"),), tuple(parts))
    return handmade(training, effects, columns=[Column("at", "date", zone=zone)], inputs=inputs)


MOMENTS = [datetime(1968, 12, 31, 23, 30, 0, 250_000) + timedelta(hours=4001 * step) for step in range(150)]


@pytest.mark.parametrize("zone", [None, "Asia/Seoul"])
def test_dates_and_times_without_a_zone(run, zone):
    model = calendar_model(zone)
    assert_as_predict(run, model, pl.DataFrame({"at": [*MOMENTS, None]}))
    assert_as_predict(run, model, pl.DataFrame({"at": [date(2024, 2, 29), date(1960, 1, 31), None]}))


@pytest.mark.parametrize(
    ("zone", "clock"),
    [
        (None, UTC),
        ("America/New_York", ZoneInfo("America/New_York")),
        ("+05:30", timezone(timedelta(hours=5.5))),
    ],
)
def test_times_with_a_zone_are_read_on_the_columns_own_clock(run, zone, clock):
    around_a_change = [datetime(2024, 3, 10, 6, 59, 59), datetime(2024, 3, 10, 7)]
    moments = [each.replace(tzinfo=UTC) for each in (*MOMENTS[5:], *around_a_change)]
    model, local = calendar_model(zone), [each.astimezone(clock).replace(tzinfo=None) for each in moments]
    np.testing.assert_allclose(run(model, {"at": moments})["prediction"], model.predict({"at": local}), 1e-9)


def test_thousands_of_terms_and_levels(run):
    rng, names = np.random.default_rng(0), [f"level {at:04}" for at in range(1200)]
    terms = [*(line(0, float(centre)) for centre in range(1200)), levels(1200)]
    model = handmade({"x": np.arange(1200.0), "kind": names}, member(terms, rng.normal(size=2400), 0))
    assert_as_predict(run, model, {"x": [3.5, 900.0], "kind": [names[0], names[-1]]})


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_as_one_select_with_its_text_intact(dialect):
    level, name = "O'Neil\\\n\"", 'a"`b'
    odd = handmade({name: [level, "x"]}, member([levels(2)], [1, 2], 0), classes=(level, "y"))
    for model in (fw.load(RELEASED / "ensemble.json"), calendar_model("Asia/Seoul"), odd):
        (tree,) = sqlglot.parse(model.to_sql('"sales"."customers"', dialect), dialect)
        tables = {(table.db, table.name) for table in tree.find_all(sqlglot.exp.Table)}
        assert isinstance(tree, sqlglot.exp.Select) and ("sales", "customers") in tables
    texts = {each.name for each in tree.find_all(sqlglot.exp.Literal, sqlglot.exp.HexString)}
    assert (level.encode().hex() if dialect == "mysql" else level) in texts
    columns = {each.name for each in tree.find_all(sqlglot.exp.Column)}
    assert ("a__b" if dialect == "bigquery" else name) in columns


def test_snowflake_gets_no_fixed_point_constant_in_a_score():
    query = handmade({"x": ["a", "b"]}, member([levels(2)], [3e-21, 12.5], 0.25)).to_sql("data", "snowflake")
    constants = sqlglot.parse_one(query, "snowflake").find_all(sqlglot.exp.Literal)
    floats = [each for each in constants if each.is_number and "e" in each.name]
    assert len(floats) > 3 and all(each.find_ancestor(sqlglot.exp.Cast) for each in floats)


def names_in(model, dialect, table="data"):
    """The table, the table's columns that are read, and the query's own columns."""
    tree = sqlglot.parse_one(model.to_sql(table, dialect), dialect)
    (source,) = (each for each in tree.find_all(sqlglot.exp.Table) if each.alias == "source")
    read = {each.name for each in tree.find_all(sqlglot.exp.Column) if each.table}
    return [part.name for part in source.parts], read, tree.named_selects


def test_names_take_the_form_in_which_snowflake_and_bigquery_store_them():
    training, effects = {"age": [0.0, 1], "size (m.2)": [0.0, 1]}, member([line(0), line(1)], [1, 1], 0)
    model = handmade(training, effects, classes=(0.5, 2.0))
    assert names_in(model, "snowflake", 'sales."my rows"."data"') == (
        ["SALES", "my rows", "data"],
        {"AGE", "size (m.2)"},
        ["PREDICTION", "probability_0.5", "probability_2.0"],
    )
    assert names_in(model, "bigquery") == (
        ["data"],
        {"age", "size _m_2_"},
        ["prediction", "probability_0_5", "probability_2_0"],
    )


def test_classes_whose_names_the_database_would_confuse_keep_their_own_columns(run):
    long = "서울특별시 강남구에 사는 오래된 고객 가운데 "
    for classes in ((f"{long}남은 사람", f"{long}떠난 사람"), ("A", "a")):
        model = handmade({"x": [0.0, 1]}, member([line()], [1], 0), classes=classes)
        found = run(model, {"x": [2.0]})
        assert found.row(0) == (classes[1], *map(pytest.approx, model.predict_proba({"x": [2.0]})[0]))


@pytest.mark.parametrize(
    ("dialect", "names"),
    [
        ("sqlite", ["age", "Age"]),
        ("postgres", ["가" * 21 + "1", "가" * 21 + "2"]),
        ("bigquery", ["a.b", "a/b"]),
    ],
)
def test_columns_that_the_database_would_confuse_are_refused(dialect, names):
    model = handmade({name: [0.0, 1] for name in names}, member([line(0), line(1)], [1, 1], 0))
    with pytest.raises(fw.FoldwiseError, match=f"{names[1]}.* the same name"):
        model.to_sql("data", dialect)


def test_an_ensemble_of_five_classes_is_not_written_out_again_at_each_use(run):
    """MySQL merges layers that have no fence, and would then take hours."""
    rng = np.random.default_rng(0)
    members = [member([line(), levels(2)], rng.normal(size=(5, 3)), rng.normal(size=5)) for _ in range(3)]
    rows = {"x": rng.normal(size=100), "kind": ["a", "b"] * 50}
    assert_as_predict(run, handmade(rows, *members, classes="vwxyz"), rows)


@pytest.mark.parametrize("gap_goes_left", [True, False])
def test_a_tree_that_is_one_long_chain(run, gap_goes_left):
    leaves, turns = tuple(map(float, range(32))), tuple(range(30, -1, -1))
    chain = Trees((Tree(0, leaves, (1,) * 32, turns, (0,) * 31, leaves[1:], (gap_goes_left,) * 31),), 1)
    model = handmade({"x": [0.0, 32]}, member([chain], [1], 0))
    assert_as_predict(run, model, {"x": [*map(float, range(33)), None]})


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_postgres_plans_no_compilation_and_still_expects_every_row(database):
    name, execute = database
    model = handmade({"x": [0.0, 1]}, member([line(0, float(at)) for at in range(400)], np.ones(400), 0))
    rows = pl.DataFrame({"x": np.zeros(50_000)})
    plan = execute(model.to_sql("data", name), rows, run="ANALYZE data; EXPLAIN {}")
    cost, expected_rows = map(float, re.search(r"\.\.([0-9.]+) rows=([0-9]+)", plan).groups())
    assert cost < 100_000 and expected_rows >= len(rows) and "JIT" not in plan


def nested(depth):
    return reduce(lambda inner, at: f"CASE WHEN 1e0 < {at + 2} THEN {inner} ELSE 0 END", range(depth), "7")


def test_the_deepest_query_that_is_allowed_runs_and_a_deeper_one_is_refused(database):
    name, execute = database

    def sql(depth):
        query = Query("data", DIALECTS[name])
        return query.text({}, {"result": query.step("score", nested(depth))})

    assert execute(sql(DIALECTS[name].most_nested), pl.DataFrame({"x": [1]})).item() == 7
    with pytest.raises(fw.FoldwiseError, match=f"too large for {name}.* depth"):
        sql(DIALECTS[name].most_nested + 1)


@pytest.mark.parametrize(
    ("dialect", "width", "formula", "words"),
    [("postgres", 1601, "1", "columns would be 1,601"), ("bigquery", 300, "1 + " * 1000 + "1", "1,024,000")],
    ids=["width", "length"],
)
def test_a_query_past_a_limit_is_refused(dialect, width, formula, words):
    query = Query("data", DIALECTS[dialect])
    with pytest.raises(fw.FoldwiseError, match=f"{words}.* fewer columns"):
        query.text({}, {f"c{at}": query.step("score", formula) for at in range(width)})


def test_bad_requests_are_refused():
    model = fw.load(RELEASED / "products.json")
    with pytest.raises(fw.FoldwiseError, match="Did you mean 'sqlite'"):
        model.to_sql("data", "sqllite")
    for table in ("", "a..b", '"a', "a.b.c.d"):
        with pytest.raises(fw.FoldwiseError, match="no table's name"):
            model.to_sql(table)


def test_predict_and_explain_load_nothing_heavy():
    code = (
        "import sys, foldwise as fw; model = fw.load(sys.argv[1]);"
        "model.predict(sys.argv[2]); model.explain(sys.argv[2]);"
        "assert not {'numba', 'sklearn', 'sqlglot'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", code, RELEASED / "ensemble.json", RELEASED / "rows.csv"], check=True
    )
