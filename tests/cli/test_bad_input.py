"""Bad input exits with 2, says why, and changes no file."""

import gzip
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from shops import FIT, QUICK_FLAGS, shops

READERS = [
    "fit {} --target sales --out run",
    "predict run {} --out predictions.csv",
    "drift run {}",
    "score {} --truth sales --predicted income --out run",
]
WHOLE = shops().write_csv().encode()
BAD_FILES = {
    "empty": (b"", "bad.csv"),
    "header alone": (WHOLE.split(b"\n")[0], "bad.csv"),
    "binary": (random.Random(0).randbytes(3000), "binary"),
    "ragged": (WHOLE.replace(b"00050,", b"00050,1,2,"), "52"),
    "cut off": (WHOLE[: WHOLE.index(b"00050,") + 9], "52"),
    "cut-off gzip": (gzip.compress(WHOLE)[:-40], "gzip"),
    "infinite": (shops().with_columns(shops()["income"].scatter(6, np.inf)).write_csv().encode(), "row 7"),
}


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file(cli, files, command, fault):
    content, word = BAD_FILES[fault]
    Path("bad.csv").write_bytes(content)
    before = files()
    cli(command.format("bad.csv")).refused("bad.csv", word)
    assert files() == before


@pytest.mark.parametrize("command", READERS)
def test_a_wrong_path_gets_the_near_name(cli, command):
    cli(command.format("shop.csv")).refused("shop.csv", "Did you mean 'shops.csv'")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", ["--target is needed"]),
        ("--target sale", ["'sale'", "shops.csv", "Did you mean 'sales'"]),
        ("--target sales --drop regoin", ["Did you mean 'region'"]),
        ("--target sales --drop size income", ["'income'", "commas"]),
        ("--targt sales", ["Did you mean '--target'", "foldwise fit --help"]),
        ("--target same", ["'same'", "constant"]),
        ("--target word", ["'word'", "constant", "'yes'"]),
        ("--target lone", ["'lone'", "two classes"]),
        ("--target id --task multiclass", ["100 classes", "limit"]),
        ("--target sales --folds 500", ["fewer rows than folds", "500"]),
        ("--target sales --test-size 0.999", ["--test-size", "1 row"]),
        ("--target sales --weight owed", ["'owed'", "-3", "row 1", "negative"]),
        ("--target owed --log-target", ["'owed'", "above zero"]),
        ("--target sales --metric auc", ["'auc'", "regression", "rmse"]),
        ("--target closed --metric r2", ["'r2'", "binary", "auc"]),
        ("--target sales --metric rsme", ["Did you mean 'rmse'"]),
        ("--target sales --models laso", ["Did you mean 'lasso'"]),
        ("--target closed --positive yess", ["Did you mean 'yes'"]),
        ("--target sales --folds ten", ["--folds cannot be 'ten'. It should be a whole number.", "loo"]),
        ("--target sales --test-size 20%", ["--test-size cannot be '20%'. It should be a finite number."]),
        ("--target sales --seed -1", ["--seed", "'-1'"]),
        ("--target sales --rule best", ["'best'", "'paired'"]),
        ("--target sales --memory-limit lots", ["'lots'", "200MB"]),
        ("--target sales --test absent.csv", ["absent.csv"]),
        ("--config absent.toml", ["absent.toml", "--config"]),
    ],
)
def test_bad_options_of_fit(cli, files, flags, words):
    row = pl.int_range(pl.len())
    shops().with_columns(same=7, word=pl.lit("yes"), lone=row == 0, owed=row - 3).write_csv("shops.csv")
    before = files()
    cli(f"fit shops.csv --out run {flags}").refused(*words)
    assert files() == before


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (b"target = sales", ["fit.toml is not TOML", "line 1"]),
        (b'target = "\xff"', ["fit.toml", "UTF-8"]),
        (b'[fit]\ntarget = "sales"', ["section 'fit'"]),
        (b'target = "sales"\nmetrik = "mae"', ["Did you mean 'metric'"]),
        (b'target = "sales"\nfolds = 2.5', ["--folds", "2.5"]),
        (b'target = "sales"\nout = ["a"]', ["fit.toml", "out"]),
    ],
)
def test_bad_settings(cli, settings, words):
    Path("fit.toml").write_bytes(settings)
    cli("fit shops.csv --config fit.toml").refused(*words)


def test_too_many_terms_are_refused_before_any_is_made(cli):
    pl.DataFrame(np.random.default_rng(0).normal(size=(60, 201))).write_csv("wide.csv")
    cli("fit wide.csv --target column_0 --degree 9").refused("Degree 9", "200", "limit is 5,000", "--degree")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--truth sales", ["--score or --predicted"]),
        ("--truth sale --predicted income", ["Did you mean 'sales'"]),
        ("--truth closed --score size", ["shops.csv", "score = 'size'", "missing in row 18"]),
        ("--truth closed --score region", ["shops.csv", "score = 'region'", "'south'"]),
        ("--truth opened --predicted opened", ["'opened'", "dates"]),
        ("--truth sales --predicted income --weight owed", ["weight = 'owed'", "-3"]),
    ],
)
def test_bad_options_of_score(cli, flags, words):
    shops().with_columns(owed=pl.int_range(pl.len()) - 3).write_csv("shops.csv")
    cli(f"score shops.csv {flags}").refused(*words)


@pytest.mark.parametrize("command", ["predict", "drift"])
def test_bad_models(cli, command):
    model = Path("run/model.json").read_text("utf-8")
    Path("cut.json").write_text(model[:900], "utf-8")
    Path("newer.json").write_text(model.replace('"version":', '"version":9'), "utf-8")
    cli(f"{command} cut.json new.csv").refused("cut.json is damaged")
    cli(f"{command} newer.json new.csv").refused("version 9", "upgrade")
    cli(f"{command} absent.json new.csv").refused("absent.json")
    cli(f"{command} run/summary.json new.csv").refused("not a foldwise model")
    cli(f"{command} new.csv run/model.json").refused("new.csv is not a foldwise model")


def damaged(content, rng):
    at = rng.randrange(len(content))
    insert = rng.choice([b"", b'"', b",", b"\n", b"\0", b"-", b"9" * 200, b"e999", rng.randbytes(3)])
    return content[:at] + insert + content[at + rng.choice([0, 1, 9, len(content)]) :]


@pytest.mark.parametrize("command", ["predict closed.json", "drift run", "score"])
def test_random_damage_to_a_table_gives_a_result_or_an_error(cli, command):
    flags = "--truth closed --score income" if command == "score" else ""
    rng, statuses = random.Random(command), set()
    for _ in range(20):
        Path("bad.csv").write_bytes(damaged(Path("new.csv").read_bytes(), rng))
        ending = cli(f"{command} bad.csv --json {flags}")
        statuses.add(ending.status)
        if ending.status:
            ending.refused()
        else:
            assert ending.json
    assert statuses == {0, 2}


def test_random_damage_to_a_training_table(cli, monkeypatch):
    monkeypatch.setattr("foldwise.report.page.study_page", lambda *_: "")
    rng, statuses = random.Random(0), set()
    for _ in range(15):
        Path("shops.csv").write_bytes(damaged(WHOLE, rng))
        statuses.add(cli(FIT).status)
    assert statuses == {0, 2}


def test_drift_refuses_a_negative_weight_and_survives_no_weight(cli):
    cli(f"fit shops.csv --target sales --features size --weight income --models ridge {QUICK_FLAGS}")
    rows = shops(40, seed=1)
    rows.with_columns(rows["income"].scatter(4, -1.0)).write_csv("new.csv")
    cli("drift foldwise-run new.csv").refused("'income'", "new.csv", "-1", "row 5")
    rows.with_columns(income=0).write_csv("new.csv")
    assert "weight" in cli("drift foldwise-run new.csv --json").json["now"]["reason"]
