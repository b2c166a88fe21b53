import html
import re
from pathlib import Path

import polars as pl
import pytest
from shops import FEATURES, QUICK, shops

import foldwise as fw
from foldwise.core.language import speaking
from foldwise.core.messages import Message
from foldwise.core.threads import map_threads


def is_korean(text):
    """It holds Hangul, and no three English words in a row."""
    plain = html.unescape(re.sub(r"<(style|script).*?</\1>|<[^>]+>", "|", text, flags=re.DOTALL))
    plain = re.sub(r"foldwise \w+|is missing", "|", plain)  # Commands and the names of terms stay in English.
    assert re.findall(r"\b[A-Za-z]{2,} [a-z]+ [a-z]{2,}\b", plain) == []
    return bool(re.search("니다", plain))


def without_sentences(value):
    if isinstance(value, dict):
        return {
            key: without_sentences(each) for key, each in value.items() if key not in ("message", "notices")
        }
    return [without_sentences(each) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    "options",
    [
        {"target": "sales", "models": "ridge", "by": "size", "diagnose": True},
        # Two test groups leave the test score without an interval, so the model stores a reason.
        {
            "target": "closed",
            "models": "logistic-l2",
            "group": "team",
            "features": ["size", "opened"],
            "test_size": 0.25,
        },
    ],
)
def test_only_the_words_for_people_depend_on_the_language(options):
    rows = shops().with_columns(team=pl.int_range(pl.len()) % 8)
    english, korean = (
        fw.fit(rows, **QUICK | {"features": FEATURES} | options, language=each) for each in ("en", "ko")
    )
    english.save("en")
    korean.save("ko")
    assert Path("en/model.json").read_bytes() == Path("ko/model.json").read_bytes()
    assert without_sentences(english.summary()) == without_sentences(korean.summary())
    assert english.effects.equals(korean.effects)
    page = Path("ko/report.html").read_text("utf-8")
    assert is_korean(str(korean)) and is_korean(page) and '<html lang="ko">' in page
    assert "니다" not in str(english)


@pytest.mark.parametrize(
    "command",
    [
        "predict run far.csv --out p.csv",
        "drift run far.csv",
        "score shops.csv --truth sales --predicted income --by size",
        "lab cv-lambda",
        "fit shops.csv --target sales --rule x",
        "fit shops.csv --targt sales",
        "predict nowhere new.csv",
        "predict",
        "lab --rows x",
        "lab --seed 1 --seed 2",
        "fitt",
    ],
)
def test_every_command_speaks_korean(cli, command):
    shops(40, seed=1).with_columns(size=1e4).write_csv("far.csv")
    ending = cli(f"{command} --language ko")
    assert is_korean(ending.out + ending.err)
    assert all(is_korean(page.read_text("utf-8")) for page in Path().glob("foldwise-lab/*.html"))


def test_the_flag_wins_over_the_file_and_the_file_over_the_environment(cli, monkeypatch):
    def first_word(command):
        return cli(f"fit shops.csv {command}").err.split(":")[0]

    for language in ("en", "ko"):
        Path(f"{language}.toml").write_text(f'language = "{language}"')
    assert first_word("--config ko.toml") == "오류"
    assert first_word("") == first_word("--config ko.toml --language en") == "Error"
    monkeypatch.setenv("FOLDWISE_LANGUAGE", "ko")
    assert (first_word(""), first_word("--config en.toml")) == ("오류", "Error")


def test_an_unknown_language_is_refused(cli, monkeypatch):
    cli("lab --language fr").refused("--language cannot be 'fr'", "'ko'")
    monkeypatch.setenv("FOLDWISE_LANGUAGE", "../fr")
    cli("lab").refused("FOLDWISE_LANGUAGE cannot be")


def test_threads_speak_their_callers_language():
    with speaking("ko"):
        said = map_threads(lambda each: Message("cli-note", "Note: {message}", message=each), "ab", jobs=2)
    assert said == ["참고: a", "참고: b"]
