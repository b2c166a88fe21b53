"""Text as an input, from the table to the saved model."""

import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import foldwise as fw
from foldwise.cli import main

QUICK = {"folds": 3, "test_size": 0.3, "diagnose": False, "jobs": 1, "pairs": 0}
ADDITIVE = QUICK | {"models": "additive"}
LATIN, HANGUL, HAN = "bcdfghklmnpqrstvwxz", "가나다라마바사아자차카타파하", "山川田木水火土金日月星雨"


def phrases(random, rows, letters=LATIN, length=5):
    words = ["".join(random.choice(list(letters), 4)) for _ in range(150)]
    return [" ".join(random.choice(words, length)) for _ in range(rows)]


def jobs(rows=500, up="senior", down="trainee", letters=LATIN, seed=0):
    """One word adds 2 and another takes 2 away. The noise has an SD of 0.5, and all else an SD of 1."""
    random = np.random.default_rng(seed)
    grade, x = random.integers(-1, 2, rows), random.normal(size=rows)
    titles = zip(np.array([down, "", up])[grade + 1], phrases(random, rows, letters), strict=True)
    y = 2 * grade + x + random.normal(0, 0.5, rows)
    return pl.DataFrame({"x": x, "title": [f"{word} {rest}".strip() for word, rest in titles], "y": y})


def rmse(study):
    return study.summary()["test"]["rmse"]["value"]


@pytest.fixture(scope="module")
def study():
    table = jobs()
    private = pl.format("{} Zebulon Quixote 07700900123", "title")
    return fw.fit(
        table.with_columns(title=pl.when(pl.int_range(500) < 4).then(private).otherwise("title")),
        "y",
        **QUICK,
    )


def test_words_join_the_other_columns(study):
    assert study.summary()["columns"]["title"] == "text"
    assert rmse(study) < 0.65
    words = study.effects.filter(column="title")
    assert words["value"][[0, -1]].to_list() == ["senior", "trainee"]
    assert words["effect"][[0, -1]].to_list() == pytest.approx([2, -2], abs=0.4)
    assert study.importance["column"].to_list() == ["title", "x"]


def test_the_report_and_the_verdict_name_the_words(study, tmp_path):
    study.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Words in title that raise it: &#39;senior&#39;" in page.replace("&#x27;", "&#39;")
    assert re.search(r">trainee \(3\d\.\d%\)<", page)


@pytest.mark.parametrize(
    ("up", "down", "letters", "space"), [("수석연구원", "인턴사원", HANGUL, " "), ("高级", "实习", HAN, "")]
)
def test_other_scripts_need_no_tokeniser(up, down, letters, space):
    table = jobs(up=up, down=down, letters=letters).with_columns(pl.col("title").str.replace_all(" ", space))
    study = fw.fit(table, "y", **ADDITIVE)
    assert rmse(study) < 0.75
    assert study.effects.filter(column="title")["value"][[0, -1]].to_list() == [up, down]


def test_the_saved_model_predicts_alike_and_gives_no_row_away(study, tmp_path):
    study.model.save(tmp_path)
    new = pl.concat([jobs(20, seed=1), pl.DataFrame({"x": 0.0, "title": [None, "", "🙂 ???"], "y": 0.0})])
    with pytest.warns(fw.FoldwiseWarning, match="'title' is missing in 2 rows"):
        np.testing.assert_array_equal(fw.load(tmp_path).predict(new), study.model.predict(new))
    saved = (tmp_path / "model.json").read_text("utf-8").lower()
    assert "senior" in saved
    assert not re.search(r'zeb|bulon|quix|7700900|" ?0770', saved)
    assert not [title for title in jobs()["title"] if title in saved]


def test_reasons_give_the_columns_share_and_its_strongest_words(study, tmp_path):
    study.model.save(tmp_path)
    new = jobs(40, seed=1).with_columns(x=0.0).filter(pl.col("title").str.contains("senior|trainee"))
    new.write_csv(tmp_path / "new.csv")
    command = ["predict", tmp_path, tmp_path / "new.csv", "--reasons", "2", "--out", tmp_path / "out.csv"]
    check = (
        "import sys; from foldwise.cli import main; main(sys.argv[1:]); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", check, *command], check=True)
    out, parts = pl.read_csv(tmp_path / "out.csv"), study.model.explain(new)
    assert set(out["reason_1"]) == {"title"} and out["words_2"].is_null().all()
    np.testing.assert_allclose(out["effect_1"], parts["title"], rtol=1e-5)
    np.testing.assert_allclose(parts.sum_horizontal(), study.model.predict(new))
    assert out["words_1"].str.extract(r"\w+", 0).to_list() == new["title"].str.extract(r"\w+", 0).to_list()


def test_sql_refuses_by_name(study):
    with pytest.raises(fw.FoldwiseError, match="words of column 'title'"):
        study.model.to_sql("data")


def test_drift_follows_the_length_of_a_text(study):
    assert not study.model.drift(jobs(300, seed=1).drop("y")).drifted
    assert study.model.drift(jobs(300, seed=1).drop("y").with_columns(pl.col("title").str.head(8))).drifted


@pytest.mark.parametrize("kind", ["words", "names"])
def test_text_that_holds_nothing_changes_nothing(kind):
    table, random = jobs().drop("title"), np.random.default_rng(1)
    names = [" ".join("".join(random.choice(list("aeimnorst"), 6)).title() for _ in "ab") for _ in range(500)]
    noisy = table.with_columns(note=pl.Series(phrases(random, 500) if kind == "words" else names))
    plain, study = (fw.fit(each, "y", **ADDITIVE) for each in (table, noisy))
    assert study.summary()["columns"]["note"] == "text"
    assert rmse(study) == rmse(plain)
    assert study.importance.filter(column="note")["importance"].item() == 0
    assert study.model.columns == ["x"] and study.model.to_sql("data") == plain.model.to_sql("data")


def test_whether_a_cell_is_filled_counts():
    random = np.random.default_rng(0)
    filled = random.random(500) < 0.4
    notes = [note if has else None for note, has in zip(phrases(random, 500), filled, strict=True)]
    assert rmse(fw.fit({"note": notes, "y": 3 * filled + random.normal(0, 0.5, 500)}, "y", **QUICK)) < 0.6


def test_each_option_of_a_list_has_one_effect():
    random, options = np.random.default_rng(0), np.array(["R", "C#", "Visual Basic", *"abcde"])
    ticks = random.random((400, 8)) < 0.4
    table = {
        "tools": [";".join(options[row]) for row in ticks],
        "y": ticks @ np.arange(8.0) + random.normal(0, 0.1, 400),
    }
    model = fw.fit(table, "y", loss="squared", **QUICK).model
    assert model.predict({"tools": ["e", "Visual Basic; e", "e;C#;new"]}) == pytest.approx([7, 9, 8], abs=0.1)


def test_copies_of_a_message_do_not_flatter_the_score():
    """Each message comes four times, with a label that owes nothing to its words."""
    random = np.random.default_rng(0)
    table = pl.DataFrame({"text": phrases(random, 150, length=8), "y": random.choice(["a", "b"], 150)})
    shouted = table.with_columns(pl.col("text").str.to_uppercase() + "!")
    summary = fw.fit(pl.concat([table, table, table, shouted]), "y", **QUICK).summary()
    assert min(summary["test"]["log-loss"]["value"], summary["best"]["cv"]["value"]) > 0.65
    assert any("450 rows repeat" in notice for notice in summary["notices"])


def test_it_streams(tmp_path):
    jobs(900).write_csv(tmp_path / "jobs.csv")
    whole, streamed = (
        fw.fit(tmp_path / "jobs.csv", "y", memory_limit=limit, **ADDITIVE) for limit in (None, "60KB")
    )
    assert any("streamed" in notice for notice in streamed.summary()["notices"])
    assert rmse(streamed) == pytest.approx(rmse(whole), rel=1e-9)


def test_rows_beyond_the_sample_are_learned_from(monkeypatch):
    monkeypatch.setattr("foldwise.learners.additive.learner.SAMPLE_ROWS", 250)
    assert rmse(fw.fit(jobs(1_500), "y", **ADDITIVE)) < 0.6


def test_trees_keep_the_words():
    table = jobs().with_columns(z=np.random.default_rng(2).normal(size=500))
    table = table.with_columns(pl.col("y") + 3 * (pl.col("x") * pl.col("z") > 0))
    study = fw.fit(table, "y", **QUICK)
    assert study.summary()["choice"]["model"] == "boosting" and rmse(study) < 1.3
    assert study.effects.filter(column="title")["value"][0] == "senior"


def test_a_raw_candidate_is_given_the_text_itself():
    pipeline = make_pipeline(
        ColumnTransformer([("words", TfidfVectorizer(), "title")], remainder="passthrough"), Ridge()
    )
    table = jobs().with_columns(title=pl.when(pl.int_range(500) > 2).then("title"))
    study = fw.fit(table, "y", **QUICK | {"models": [fw.Candidate(pipeline)], "pairs": None})
    assert rmse(study) < 0.9 and study.importance["column"][0] == "title"


def test_a_column_can_be_named_as_text_or_as_none(tmp_path, capsys):
    table = jobs().with_columns(pl.col("title").str.replace_all(" ", "/").str.head(9))
    table.write_csv(tmp_path / "jobs.csv")
    command = ["fit", str(tmp_path / "jobs.csv"), "--target", "y", "--text", "title", "--out", str(tmp_path)]
    assert (
        main([*command, "--models", "additive", "--folds", "2", "--no-diagnose", "--test-size", "0.3"]) == 0
    )
    summary = json.loads((tmp_path / "summary.json").read_bytes())
    assert summary["columns"]["title"] == "text" and summary["test"]["rmse"]["value"] < 0.8
    assert main([*command, "--models", "ridge"]) == 2 and "'title' is text" in capsys.readouterr().err
    assert fw.fit(jobs(100), "y", categories="title", **ADDITIVE).summary()["columns"]["title"] != "text"


def test_a_cell_past_the_limit_is_refused():
    table = jobs(100).with_columns(
        title=pl.when(pl.int_range(100) == 7).then(pl.lit("a b " * 250_001)).otherwise("title")
    )
    with pytest.raises(
        fw.FoldwiseError, match="'title' has a cell of 1,000,003 characters; the limit is 1,000,000"
    ):
        fw.fit(table, "y")
