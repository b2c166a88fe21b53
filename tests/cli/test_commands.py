"""Flags, settings, gates and streams."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from shops import FIT, QUICK_FLAGS, shops
from sklearn.metrics import roc_auc_score

from foldwise.core.options import flag
from foldwise.study.plan import Plan

COMMANDS = ["demo", "fit", "predict", "drift", "export", "score", "compare", "lab"]
MANUAL = Path(__file__).parents[2] / "docs/command-line.md"


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example(cli, command):
    ending = cli(f"{command} --help")
    assert ending.status == 0
    assert f"Example: foldwise {command}" in ending.out


def test_the_manual_names_every_option_and_summary_key(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    manual = MANUAL.read_text("utf-8") + MANUAL.with_name("results.md").read_text("utf-8")
    flags = {name for each in COMMANDS for name in re.findall(r"--[a-z][\w-]*", cli(f"{each} --help").out)}
    assert flags >= set(map(flag, Plan.model_fields))
    assert [name for name in flags if f"`{name}" not in manual] == []
    assert [
        key for key in json.loads(Path("run/summary.json").read_bytes()) if f"`{key}`" not in manual
    ] == []


def test_help_and_predict_load_no_heavy_library():
    script = (
        "import sys; from foldwise.cli import main;"
        "runs = ['--help', 'fit --help', 'predict run new.csv', 'predict closed.json new.csv'];"
        "assert not any(main(each.split()) for each in runs);"
        "sys.exit(' '.join({'numba', 'sklearn', 'matplotlib', 'pandas'} & sys.modules.keys()) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr


def test_a_process_of_its_own_loads_no_heavy_library_and_writes_the_same_bytes(cli):
    """There, several threads do the work that one thread does here. Only the diagnosis grows trees."""
    command = f"fit shops.csv --target closed --drop sales --metric f2 --seed 5 {QUICK_FLAGS}"
    command = command.replace("--no-diagnose", "")
    assert cli(f"{command} --jobs 1 --out one").status == 0
    script = (
        "import sys, foldwise.cli, foldwise.learners.dataset as dataset;"
        "dataset.FEWEST_CELLS_FOR_THREADS = 0;"
        "assert foldwise.cli.main([*sys.argv[1:], '--no-diagnose']) == 0;"
        "heavy = {'sklearn', 'matplotlib', 'pandas', 'scipy.stats', 'scipy.optimize'};"
        "sys.exit(' '.join(heavy & sys.modules.keys()) or foldwise.cli.main())"
    )
    arguments = [sys.executable, "-c", script, *command.split(), "--jobs", "2", "--out", "two"]
    done = subprocess.run(arguments, env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    for name in ("summary.json", "model.json", "report.html"):
        assert Path("one", name).read_bytes() == Path("two", name).read_bytes(), name


def test_json_is_alone_on_standard_output_and_require_gates_on_the_worse_end(cli):
    passed = cli(f"{FIT} --json --require 1000")
    assert passed.status == 0
    assert passed.out == Path("foldwise-run/summary.json").read_text("utf-8")
    rmse = passed.json["test"]["rmse"]
    failed = cli(f"{FIT} --out failed --require {(rmse['value'] + rmse['high']) / 2}")
    assert failed.status == 1
    assert Path("failed/model.json").exists()


def test_demo_prints_the_command_that_it_runs(cli):
    ending = cli("demo --json")
    assert ending.status == 0
    assert "$ foldwise fit foldwise-demo/diabetes.csv --target progression" in ending.err
    assert ending.json["rows"]["read"] == 442
    assert 0.4 < ending.json["test"]["r2"]["value"] < 0.55


def test_lab_writes_its_page_and_may_replace_it(cli):
    for _ in range(2):
        ending = cli("lab two-points --draws 200 --json")
        assert (ending.status, ending.out) == (0, Path("foldwise-lab/lab.json").read_text("utf-8"))
    assert "<svg" in Path("foldwise-lab/lab.html").read_text("utf-8")
    cli("lab two-point").refused("Did you mean 'two-points'")


def test_flags_win_over_settings(cli):
    Path("fit.toml").write_text(
        '\ufefftarget = "sales"\nfeatures = ["size", "region"]\nmodels = "ridge"\ntest-size = 0.5\n'
        'degree = 1\ndiagnose = false\nmetric = "mae"\nseed = 3\nout = "set"\n',
        "utf-8",
    )
    summary = cli("fit shops.csv --config fit.toml --metric mse --seed 0 --json").json
    assert (summary["metric"], summary["seed"], summary["rows"]["test"]) == ("mse", 0, 60)
    assert (summary["columns"]["region"], summary["columns"]["income"]) == ("category", "ignored")
    assert Path("set/report.html").exists()


@pytest.mark.parametrize(
    "command",
    [FIT, "predict run shops.csv", "drift run shops.csv", "score shops.csv --truth sales --predicted income"],
)
def test_a_dash_reads_standard_input(cli, monkeypatch, command):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("shops.csv").read_bytes())))
    assert cli(f"{command.replace('shops.csv', '-')} --json").json == cli(f"{command} --json").json


def test_strict_and_fail_gate_on_a_shift(cli):
    shops(40, seed=1).with_columns(pl.col("size") * 1000).write_csv("far.csv")
    for command, gate in (("predict", "--strict"), ("drift", "--fail")):
        assert cli(f"{command} run new.csv {gate}").status == 0
        assert cli(f"{command} run far.csv").status == 0
        ending = cli(f"{command} run far.csv {gate}")
        assert ending.status == 1
        assert "'size'" in ending.out + ending.err


@pytest.mark.parametrize("columns", ["probability_no", "probability_yes", "probability_yes,probability_no"])
def test_score_reads_what_predict_wrote(cli, columns):
    cli("predict closed.json new.csv --keep closed --out p.csv")
    rows = pl.read_csv("p.csv")
    scored = cli(f"score p.csv --truth closed --score {columns} --json --out run")
    auc = roc_auc_score(rows["closed"] == "yes", rows["probability_yes"])
    assert scored.json["metrics"]["auc"]["value"] == pytest.approx(auc) and auc > 0.6
    assert scored.out == Path("run/score.json").read_text("utf-8")
    assert cli(f"score p.csv --truth closed --score {columns} --out run").status == 0


@pytest.mark.parametrize("two", ["2", "2.0", "two"])
@pytest.mark.parametrize("rare", [1, 7, 100])
def test_score_types_its_two_columns_together(cli, two, rare):
    second = "two,two" if two == "two" else f"2,{two}"
    Path("p.csv").write_text("\n".join(["t,p", *["1,1.0", second] * 100, *["3+,3+"] * rare, "NA,1.0"]))
    scored = cli("score p.csv --truth t --predicted p --json")
    found = scored.json
    assert "became missing" not in scored.err
    assert (found["rows"], len(found["classes"]), found["metrics"]["accuracy"]["value"]) == (200 + rare, 3, 1)


def test_names_and_labels_stay_text(cli):
    target, feature, label = "[red]<b>결과\x1b[2J", "[/x]$a$<script>", "=1+1"
    labels = pl.col("closed").replace({"yes": label, "no": ":smile:"})
    shops().select(labels.alias(target), pl.col("sales").alias(feature)).write_csv("odd.csv")
    fitted = cli(f"fit odd.csv --target '{target}' --models logistic-l2 {QUICK_FLAGS}")
    assert "[red]<b>결과\\x1b[2J" in fitted.out and "\x1b" not in fitted.out + fitted.err
    page = Path("foldwise-run/report.html").read_text("utf-8")
    assert "$a$&lt;script&gt;" in page and "<b>결과" not in page
    assert page.count("<script>") == 1  # The slider's own.
    predicted = pl.read_csv(cli("predict foldwise-run odd.csv").out.encode())
    assert set(predicted["prediction"]) == {f"'{label}", ":smile:"}
    cli("predict foldwise-run new.csv").refused(feature)


def test_a_pipe_gets_utf_8_whatever_the_locale(cli, monkeypatch):
    with open("out.json", "w", encoding="ascii") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert cli("predict run new.csv --keep region --json").status == 0
    assert "서울" in {row["region"] for row in json.loads(Path("out.json").read_bytes())}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_text(cli):
    rows = shops()
    Path("caf\udce9.csv").write_text(rows.with_columns(rows["sales"].scatter(0, None)).write_csv(), "utf-8")
    ending = cli(FIT.replace("shops.csv", "caf\udce9.csv"))
    assert ending.status == 0
    assert "Dropped 1 row of caf?.csv" in ending.err
