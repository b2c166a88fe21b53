"""A program written against the release keeps working: the surface may grow, and may lose nothing."""

import json
from pathlib import Path

import pytest
from release.surface import measure

import foldwise as fw

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text("utf-8"))
COMMAND_ONLY = {"--out", "--config", "--json", "--no-diagnose"}


@pytest.fixture(scope="module")
def today():
    return measure()


def test_every_released_name_flag_key_and_column_remains(today):
    lost = {
        label: sorted(set(names) - set(today["names"].get(label, ())))
        for label, names in RELEASED["names"].items()
    }
    assert {label: names for label, names in lost.items() if names} == {}


def accepts_old_calls(old, new):
    """Old parameters keep their places and defaults, and each added one is optional."""
    before, after = old["positional"] + old["keyword"], new["positional"] + new["keyword"]
    return (
        new["positional"][: len(old["positional"])] == old["positional"]
        and set(before) <= set(after)
        and all("=" in added or added.startswith("*") for added in set(after) - set(before))
    )


def test_every_released_call_is_still_accepted(today):
    now = today["parameters"]
    broken = {
        name: {"released": old, "today": now.get(name)}
        for name, old in RELEASED["parameters"].items()
        if name not in now or not accepts_old_calls(old, now[name])
    }
    assert broken == {}


@pytest.mark.parametrize(
    ("positional", "keyword", "accepted"),
    [
        (["X", "cv=10"], ["seed=0"], True),
        (["X", "cv=10", "more=None"], ["other=1", "seed=0"], True),
        (["X", "more=None", "cv=10"], ["seed=0"], False),
        (["X", "cv=5"], ["seed=0"], False),
        (["X"], ["cv=10", "seed=0"], False),
        (["X", "cv=10"], [], False),
        (["X", "cv=10"], ["seed=0", "needed"], False),
    ],
)
def test_only_optional_additions_count_as_compatible(positional, keyword, accepted):
    old = {"positional": ["X", "cv=10"], "keyword": ["seed=0"]}
    assert accepts_old_calls(old, {"positional": positional, "keyword": keyword}) is accepted


def test_every_released_option_is_a_keyword_of_fit(tmp_path):
    def is_known(keyword):
        with pytest.raises(fw.FoldwiseError) as refusal:
            fw.fit(tmp_path / "absent.csv", **{"target": "y", keyword: "1"})
        return "no option" not in str(refusal.value)

    options = set(RELEASED["names"]["flags of fit"]) - COMMAND_ONLY
    keywords = [flag.removeprefix("--").replace("-", "_") for flag in options]
    assert not is_known("colour")
    assert [keyword for keyword in keywords if not is_known(keyword)] == []
