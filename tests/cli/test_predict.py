from pathlib import Path

import numpy as np
import polars as pl
import pytest
from shops import FEATURES, shops

import foldwise as fw

NEW = shops(40, seed=1)


def table(ending):
    assert ending.status == 0, ending.err
    return pl.read_csv(ending.out.encode(), infer_schema=False)


def test_every_form_of_output_holds_the_numbers_of_the_model(cli):
    model = fw.load("closed.json")
    cli("predict closed.json new.csv --out p.parquet")
    cli("predict closed.json new.csv --out p.csv")
    for written in (
        pl.read_csv(cli("predict closed.json new.csv").out.encode()),
        pl.DataFrame(cli("predict closed.json new.csv --json").json),
        pl.read_csv("p.csv"),
        pl.read_parquet("p.parquet"),
    ):
        assert written.columns == ["prediction", "probability_no", "probability_yes"]
        assert written["prediction"].to_list() == model.predict(NEW).tolist()
        np.testing.assert_array_equal(written[:, 1:].to_numpy(), model.predict_proba(NEW))


@pytest.mark.parametrize(
    "save",
    [
        lambda path: NEW.select(FEATURES[::-1]).rename(lambda name: f" {name.upper()} ").write_csv(path),
        lambda path: NEW.write_csv(path, separator=";", decimal_comma=True, date_format="%d.%m.%Y"),
        lambda path: path.write_text(NEW.write_csv(separator="\t", null_value="N/A"), "utf-16"),
        lambda path: path.write_text("Shops in March\n\n" + NEW.write_csv(line_terminator="\r\n"), "cp949"),
        lambda path: NEW.with_columns(pl.col("region").str.to_uppercase()).write_csv(path),
        lambda path: NEW.write_parquet(path),
        lambda path: NEW.write_excel(path),
    ],
)
def test_a_file_saved_another_way_predicts_the_same(cli, save):
    save(Path("other.xlsx"))
    assert cli("predict run other.xlsx").out == cli("predict run new.csv").out != ""


def test_a_row_predicts_the_same_alone_and_streamed(cli):
    whole = table(cli("predict run new.csv --keep id"))
    assert table(cli("predict run new.csv --keep id --memory-limit 2kB")).equals(whole)
    for row in (0, NEW["size"].is_null().arg_true()[0]):
        NEW[row].write_csv("one.csv")
        assert table(cli("predict run one.csv --keep id")).equals(whole[row])


@pytest.mark.parametrize("command", ["predict", "drift"])
def test_a_missing_column_is_named(cli, command):
    NEW.rename({"income": "incomes"}).write_csv("new.csv")
    cli(f"{command} run new.csv").refused("new.csv", "'income'", "Did you mean 'incomes'")


def test_an_unseen_category_gets_a_notice(cli):
    NEW.with_columns(pl.col("region").replace("north", "west")).write_csv("new.csv")
    ending = cli("predict run new.csv")
    assert table(ending).height == 40
    assert "'region'" in ending.err and "'west'" in ending.err


def test_keep_copies_text_untouched(cli):
    extra = {"name, first": pl.lit("Ann"), "prediction": pl.lit("old"), "prediction_input": pl.lit("1.50")}
    NEW.with_columns(**extra).write_csv("new.csv")
    kept = table(cli("predict run new.csv --keep 'name, first' --keep ID,prediction,prediction_input"))
    assert kept.columns == ["name, first", "id", "prediction_input", "prediction_input_input", "prediction"]
    assert kept.row(7)[:4] == ("Ann", "00007", "old", "1.50")
    cli("predict run new.csv --keep idd").refused("Did you mean 'id'")


@pytest.mark.parametrize("flags", ["", "--json", "--out p.csv", "--out p.csv --memory-limit 2kB"])
def test_a_prediction_that_overflows_is_refused(cli, flags):
    NEW.with_columns(NEW["size"].clone().scatter(30, 1e200)).write_csv("new.csv")
    cli(f"predict run new.csv {flags}").refused("data row 31 of new.csv", "too large")
    assert not Path("p.csv").exists()


@pytest.mark.parametrize(
    ("name", "header", "lost"),
    [
        ("p.csv", "id,prediction,notes", "'notes'"),
        ("p.csv", "id,prediction,", "''"),
        ("p.csv", "id,prediction,prediction", "'prediction'"),
        ("p.csv", "prediction,low,high", "'low', 'high'"),
        ("p.parquet", "id,prediction,notes", "'notes'"),
    ],
)
def test_a_file_is_not_replaced_if_it_would_lose_a_column(cli, files, name, header, lost):
    Path("p.csv").write_text(f"{header}\n1,2,call back\n")
    pl.DataFrame({"id": [1], "prediction": [2], "notes": ["call back"]}).write_parquet("p.parquet")
    before = files()
    cli(f"predict run new.csv --keep id --out {name}").refused(f"{name} holds {lost}, which")
    assert files() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_earlier_predictions_are_replaced_by_the_same_columns_or_more(cli, encoding):
    NEW.with_columns(pl.lit(1).alias("=sum")).write_csv("new.csv")
    Path("p.csv").write_text(cli("predict run new.csv --keep =sum").out, encoding)
    command = "predict run new.csv --keep id,=sum --interval 0.9 --memory-limit 2kB"
    assert cli(f"{command} --out p.csv").status == 0
    assert Path("p.csv").read_text("utf-8") == cli(command).out


def test_held_out_predictions_are_never_replaced(cli, files):
    Path("run/held-out.csv").write_text("row,part,fold,truth,prediction\n0,test,,1.5,1.4\n")
    NEW.with_columns(row=0, part=0, fold=0, truth=0).write_csv("new.csv")
    before = files()
    for keep in ("id", "row,part,fold,truth"):
        cli(f"predict run new.csv --keep {keep} --out run/held-out.csv").refused("held-out predictions")
    assert files() == before
