"""Exported SQL reads a cell as `predict` does, or gives NULL or an error, or is refused by name."""

import unicodedata
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache

import databases
import numpy as np
import polars as pl
import pytest
import sqlglot
from databases import assert_as_predict
from handmade import handmade, line, member

import foldwise as fw
from foldwise.core.columns import Column, Reading
from foldwise.data import open_table
from foldwise.data.variables import Inputs, Variable, variables_of
from foldwise.model.sql.dialects import DIALECTS
from foldwise.model.terms.indicators import Indicators

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
ROWS = 60
MOMENTS = [datetime(2019, 1, 2, 3, 4, 5) + timedelta(hours=701 * step, seconds=step) for step in range(ROWS)]
AMOUNTS = [round(1.31**step * (-1) ** (step % 5 == 0) / 100, 2) for step in range(ROWS)]
DURATIONS = [f"{hours}:15" for hours in range(20, 40)]
CLOCK_TIMES = [f"{hour:02}:15" for hour in range(24)]
EPOCH = datetime(1970, 1, 1)


def written(layout):
    return [layout.format(moment) for moment in MOMENTS]


def repeated(*cells):
    return [cells[row % len(cells)] for row in range(ROWS)]


DATES = {
    "day first": written("{0:%d/%m/%Y}"),
    "compact": written("{0:%Y%m%d}"),
    "compact with a time": written("{0:%Y%m%dT%H%M%S}"),
    "months": written("{0:%Y-%m}"),
    "serial date": [str((moment - EPOCH).days + 25569.25) for moment in MOMENTS],
    "unix date": [str(int((moment - EPOCH).total_seconds())) for moment in MOMENTS],
    "offset": written("{0:%Y-%m-%dT%H:%M:%S}.25+09:00"),
    "clock": written("{0.month}/{0.day}/{0:%Y %I:%M %p}"),
    "named": [*written("{0:%b} {0.day}, {0:%Y}")[2:], "n/a", "soon"],
    "korean": written("{0.year}년 {0.month}월 {0.day}일"),
}
NUMBERS = {
    "percent": [f"{row * 1.7:.1f}%" for row in range(ROWS)],
    "money": [f"${amount:,.2f}" if amount > 0 else f"(${-amount:,.2f})" for amount in AMOUNTS],
    "german": [f"{amount:,.2f} €".translate(str.maketrans(",.", ".,")) for amount in AMOUNTS],
    "weight": [f"{row % 17}.5 kg" for row in range(ROWS)],
    "gaps": [*map(str, AMOUNTS[6:]), " ", "NA", "?", "refused", "-999.9", "7\t"],
}
CATEGORIES = {
    "yes or no": repeated("Yes", "No", "No"),
    "truth": repeated("true", "FALSE", "", "True"),
    "merged": repeated("Öl", "ÖL", "Ol", "ＡＢ", "ab", unicodedata.normalize("NFD", "서울"), "서울"),
    "padded": repeated("a", "a\t", "b\xa0", "b", "c d", "c\xa0d", "None", "N/A", "c d\r"),
    "greek": repeated("οδος", "ΟΔΟΣ", "İzmir", "Москва", "МОСКВА"),
    "code": repeated("1.50", "2.25", "3.00", "-999.9", "10"),
}


@pytest.fixture(params=["date", "number", "category"])
def fitted(request, tmp_path_factory):
    return every_format(request.param, tmp_path_factory.getbasetemp())


@cache
def every_format(kind, folder):
    """A model in which every part of every column has an effect, and the CSV file that it was typed from."""
    cells = {"date": DATES, "number": NUMBERS, "category": CATEGORIES}[kind]
    pl.DataFrame(cells).write_csv(path := folder / f"every-{kind}.csv")
    codes = ("code",) if "code" in cells else ()
    table = open_table(path, Reading(missing=("-999.9",), categories=codes))
    training, columns, numbers, categories = table.frame(), [], [], []
    for column in table.columns.values():
        assert column.kind == kind
        if column.kind == "category":
            column = replace(column, levels=tuple(training[column.name].drop_nulls().unique().sort()))
            categories.append(Variable(column.name, None, (*column.levels, None)))
        elif column.kind == "date":
            numbers.append(Variable(column.name, "year"))
            categories.append(Variable(column.name, "hour", (*(f"{hour:02}" for hour in range(24)), None)))
        else:
            numbers.append(Variable(column.name))
        columns.append(column)
    terms = [line(at, each.series(training).mean()) for at, each in enumerate(numbers)]
    terms += [indicators(len(each.levels), at) for at, each in enumerate(categories)]
    effects = member(terms, np.random.default_rng(0).normal(size=sum(term.width for term in terms)), 0)
    return handmade(
        training, effects, columns=columns, inputs=Inputs(tuple(numbers), tuple(categories))
    ), path


def indicators(count, variable=0):
    return Indicators(variable, tuple(range(count)), (0.0,) * count)


@pytest.fixture
def trees(tmp_path_factory):
    return fit_trees(tmp_path_factory.getbasetemp())


@cache
def fit_trees(folder):
    rng = np.random.default_rng(0)
    share, is_member = rng.integers(0, 100, 300), rng.random(300) < 0.5
    leaves = (share > 60) ^ is_member ^ (rng.random(300) < 0.1)
    rows = {"share": [f"{each}%" if each % 9 else "" for each in share]}
    rows |= {"member": np.where(is_member, "Yes", "No"), "y": np.where(leaves, "leaves", "stays")}
    pl.DataFrame(rows).write_csv(path := folder / "for-trees.csv")
    return fw.fit(path, "y", models="boosting", diagnose=False, folds=2).model, path


def test_fitted_trees_equal_predict_on_the_file_that_was_fitted(run, trees):
    assert_as_predict(run, *trees)


def test_trees_that_pass_a_limit_are_sent_to_readable(trees, monkeypatch):
    monkeypatch.setitem(DIALECTS, "bigquery", replace(DIALECTS["bigquery"], longest_query=1000))
    with pytest.raises(fw.FoldwiseError, match=r"too large for bigquery.*--readable"):
        trees[0].to_sql("data", "bigquery")


def test_every_format_is_read_as_predict_reads_the_same_file(run, fitted):
    assert_as_predict(run, *fitted)


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake"])
def test_the_dialects_that_are_not_run_parse(fitted, dialect):
    assert (
        sqlglot.parse_one(fitted[0].to_sql("data", dialect), dialect).named_selects[0].lower() == "prediction"
    )


def model_of(cells, change=lambda column: column, **reading):
    """Of one column with these training cells. It predicts the number, the year, or 1 + the level's code."""
    table = open_table(pl.DataFrame({"x": cells}), Reading(**reading))
    column, training = change(table.columns["x"]), table.frame()
    if column.kind != "category":
        inputs = Inputs((Variable("x", "year" if column.kind == "date" else None),), ())
        return handmade(training, member([line()], [1], 0), columns=[column], inputs=inputs)
    column = replace(column, levels=tuple(training["x"].drop_nulls().unique().sort()))
    effects = member([indicators(len(column.levels))], np.arange(len(column.levels)) + 1, 0)
    return handmade(training, effects, columns=[column])


def predictions(run, model, cells, **options):
    return run(model, {"x": cells}, **options)["prediction"].to_list()


@pytest.mark.parametrize(
    ("training", "unreadable"),
    [
        (["1", "2.5"], ["12 kg", "1,234", "twelve", "1e", "1.2.3", "0x1F", "1_000", "inf", "5%"]),
        (["$1,200", "$3.50"], ["$1,23,4", "€5", "$", "$1,2345,678", "5$5"]),
        (
            ["25/03/2024"],
            ["03/25/2024", "30/02/2024", "2024-13-01", "soon", "25/03/2024 10:61", "17", "2024-03-25x"],
        ),
        (["ab", "서울"], ["ａｂ", unicodedata.normalize("NFD", "서울")]),
    ],
    ids=["number", "money", "date", "category"],
)
def test_a_cell_that_cannot_be_read_gives_null_and_a_gap_does_not(run, training, unreadable):
    model = model_of(training)
    *nulls, value, gap = predictions(run, model, [*unreadable, training[0], "N/A"])
    assert nulls == [None] * len(unreadable)
    assert [value, gap] == pytest.approx(model.predict({"x": [training[0], None]}), rel=1e-12)


def test_a_decimal_comma_applies_to_text_alone(database, run):
    model = model_of(["1.234,5", "2,5"])
    assert predictions(run, model, ["1.234", "1,234", "1.5"]) == [1234, 1.234, 1.5]
    if database[0] != "duckdb":
        assert predictions(run, model, [1.234]) == [1.234]
    assert predictions(run, model_of(["2,5"]), ["1.234", "1,234"]) == [None, 1.234]


def test_single_precision_and_decimals_still_equal_their_codes(database, run):
    single = {"x": "float" if database[0] == "mysql" else "real"}
    stored = [float(np.float32(-999.9)), 2.5]
    assert predictions(run, model_of(["1", "2"], missing=("-999.9",)), stored, types=single) == [0, 2.5]
    for levels in (["0.1", "0.7"], pl.Series([0.1, 0.7], dtype=pl.Float32)):
        stored = [float(np.float32(0.7)), 0.1]
        assert predictions(run, model_of(levels, categories=("x",)), stored, types=single) == [2, 1]
    model = model_of(["1", "2.5"], categories=("x",))
    assert predictions(run, model, [2.5, 1, 9], types={"x": "decimal(5,2)"}) == [2, 1, 0]


@pytest.mark.parametrize("levels", [["No", "Yes"], ["false", "true"], ["F", "T"], ["0", "1"]])
def test_a_stored_truth_finds_its_level(database, run, levels):
    types = {"x": "bit(1)"} if database[0] == "mysql" else None
    assert predictions(run, model_of(levels, categories=("x",)), [True, False], types=types) == [2, 1]


def test_a_stored_value_that_may_be_either_of_two_levels_or_none_gives_null(run):
    model = model_of(["1.1", "1.10", "2"], categories=("x",))
    assert predictions(run, model, ["1.1", "1.10"]) == [1, 2]
    assert predictions(run, model, [1.1, 2.0]) == [None, 3]
    assert predictions(run, model_of(["north", "south"]), [True]) == [None]


@pytest.mark.parametrize(
    ("cells", "reading"),
    [
        (["25/03/24", "01/02/24"], {"date_order": "dmy"}),
        (["03/01/2024", "04/01/2024"], {"date_order": "mdy"}),
        (["1.234", "2.500"], {"decimal": ","}),
    ],
)
def test_what_duckdb_guesses_wrongly_is_an_error_there_and_right_as_text(tmp_path, cells, reading):
    model, rows = model_of(cells, **reading), pl.DataFrame({"x": cells})
    rows.write_csv(path := tmp_path / "rows.csv")
    with pytest.raises(Exception, match=r"misread column 'x'.*VARCHAR"):
        databases.on_duckdb(model.to_sql("data", "duckdb"), path)
    found = databases.on_duckdb(model.to_sql("data", "duckdb"), rows)["prediction"]
    np.testing.assert_allclose(found, model.predict(rows, **reading), 1e-12)


@pytest.mark.parametrize(
    "cells",
    [["3. Oktober 2024", "4. Mai 2023"], ["1,00,000", "2,50,000"], DURATIONS, ["2h 50m", "5m"], CLOCK_TIMES],
)
def test_a_format_that_sql_cannot_read_is_refused_by_name(cells):
    with pytest.raises(fw.FoldwiseError, match=r"olumn 'x'.*--drop"):
        model_of(cells).to_sql("data")


def test_each_missing_code_has_its_effect(run):
    column, cells = Column("x", "number", codes=(-999.9, -9.0)), [0.0, 3.5, -9.0, -999.9, None]
    numbers, [code] = variables_of(column)
    inputs = Inputs(tuple(numbers), (replace(code, levels=("-9", "-999.9", "none", None)),))
    effects = member([line(), indicators(4)], [1, 100, 200, 0, 300], 0)
    model = handmade(pl.DataFrame({"x": cells}), effects, columns=[column], inputs=inputs)
    assert predictions(run, model, cells) == list(model.predict({"x": cells})) == [0, 3.5, 100, 200, 300]


def test_two_digit_years_are_in_the_century_that_training_gave_them(run):
    model = model_of([f"25/03/{year % 100:02}" for year in range(1935, 2006)])
    assert np.floor(predictions(run, model, ["25/03/35", "25/03/05"])).tolist() == [1935, 2005]


def test_a_way_of_reading_that_sql_was_never_taught_is_refused_by_name():
    @dataclass(frozen=True)
    class Later(Column):
        roman: bool = False

    assert model_of(["1", "2"], lambda column: Later(column.name, column.kind)).to_sql("data")
    with pytest.raises(fw.FoldwiseError, match="cannot read column 'x'"):
        model_of(["1", "2"], lambda column: Later(column.name, column.kind, roman=True)).to_sql("data")


def test_an_older_model_reads_what_it_remembers_and_gives_null_for_the_rest():
    def run(cells, new):
        model = model_of(cells, lambda column: replace(column, examples=None))
        return databases.on_sqlite(model.to_sql("data"), pl.DataFrame({"x": new}))["prediction"].to_list()

    assert run(["99%", "5%"], ["50%", "$5"]) == [0.5, None]
    assert run(["25/03/2024"], ["1/1/1970", "1 Jan 1970"]) == [1970, None]
    with pytest.raises(fw.FoldwiseError, match="cannot read column 'x'"):
        run(DURATIONS, ["1:20"])


def test_a_saved_model_remembers_its_spellings(tmp_path):
    model = model_of(["$1,200", "$3.50"])
    model.save(tmp_path)
    assert fw.load(tmp_path).to_sql("data") == model.to_sql("data")
