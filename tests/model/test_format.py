"""The format: today's layout is pinned, and parts that do not fit together are damage."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from handmade import INTERVALS, handmade, member
from term_cases import CASES, INPUTS, TRAINING, new_rows

import foldwise as fw
from foldwise.cli import main
from foldwise.core.columns import Column
from foldwise.model.format.files import digest
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import loss_named

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1, VERSION_2 = FIXTURES / "format-1" / "products.json", FIXTURES / "format-2.json"
LAYOUT = FIXTURES / "layout.json"
MEMBER = ("predictor", "members", 0)
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def model_with_every_part(kinds=CASES):
    terms = [term for kind in kinds for term in CASES[kind]]
    coef = (np.arange(sum(term.width for term in terms)) % 7 - 2.5) / 8
    extras = {
        "exposure": Column("years", "number"),
        "loss": loss_named("tweedie", power=1.25),
        "training_ranges": {"x": (0.0, 2.0), "z": (0.0, 4.0)},
        "intervals": INTERVALS,
    }
    settings = {"link": LOG, "ceiling": 3.0, "metric": "deviance", "extras": extras}
    return handmade(
        TRAINING, member(terms, coef, 0.5), columns=[Column("note", "text")], inputs=INPUTS, **settings
    )


def body(path):
    return json.loads(path.read_bytes())["model"]


def test_the_layout_is_that_of_the_fixture(tmp_path):
    model, saved = model_with_every_part(), tmp_path / "model.json"
    model.save(saved)
    remedy = f"While the format is unreleased, copy {saved} to {LAYOUT}. After that, add a format version."
    assert LAYOUT.exists() and body(saved) == body(LAYOUT), remedy
    rows = new_rows().with_columns(years=2.0)
    of_version_2 = model_with_every_part(("product", "indicators", "curve", "pair"))
    for fixture, built in ((VERSION_2, of_version_2), (LAYOUT, model)):
        np.testing.assert_array_equal(fw.load(fixture).predict(rows), built.predict(rows))


def test_a_migrated_model_is_saved_in_the_latest_version_with_nothing_new_switched_on(tmp_path):
    fw.load(FIXTURES / "format-1" / "log-target.json").save(tmp_path)
    file = json.loads((tmp_path / "model.json").read_bytes())
    predictor = file["model"]["predictor"]
    assert (file["version"], predictor["link"], predictor["floor"], predictor["ceiling"]) == (
        3,
        "log",
        False,
        None,
    )
    terms = predictor["members"][0]["terms"]
    assert {factor["hold"] for term in terms for factor in term.get("factors", ())} == {None}


def shortened(values):
    return values[:-1]


@pytest.mark.parametrize(
    ("source", "keys", "change"),
    [
        (VERSION_1, (*MEMBER, "coef", 0), shortened),
        (VERSION_1, (*MEMBER, "recipe", "factors"), shortened),
        (VERSION_1, (*MEMBER, "recipe"), None),
        (VERSION_1, ("predictor",), []),
        (VERSION_2, (*MEMBER, "coef", 0), shortened),
        (VERSION_2, (*MEMBER, "terms"), shortened),
        (VERSION_2, (*MEMBER, "intercept"), [1.0, 2.0]),
        (VERSION_2, (*MEMBER, "terms", 0, "kind"), "spiral"),
        (VERSION_2, (*MEMBER, "terms", 0, "factors", 0, "variable"), 99),
        (VERSION_2, (*MEMBER, "terms", 0, "factors", 0, "hold"), [2.0, 1.0]),
        (VERSION_2, (*MEMBER, "terms", 4, "levels"), [0, 99]),
        (VERSION_2, (*MEMBER, "terms", 4, "centres"), shortened),
        (VERSION_2, ("predictor", "members"), []),
        (VERSION_2, ("predictor", "link"), "logit"),
        (VERSION_2, ("predictor", "ceiling"), "high"),
        (VERSION_2, ("intervals", "levels"), shortened),
        (VERSION_2, ("intervals", "spread", "below"), 0.0),
        (VERSION_2, ("columns",), shortened),
        (VERSION_2, ("target", "task"), "binary"),
        (VERSION_2, ("loss", "name"), "unheard-of"),
        (VERSION_2, ("promise", "metric"), "unheard-of"),
        (VERSION_2, ("reference", "columns", "x", "counts"), shortened),
    ],
    ids=lambda value: "-".join(map(str, value)) if isinstance(value, tuple) else "",
)
def test_parts_that_do_not_fit_are_damage_even_under_a_right_checksum(tmp_path, capsys, source, keys, change):
    file, path = json.loads(source.read_bytes()), tmp_path / "model.json"
    parent = reduce(getitem, keys[:-1], file["model"])
    parent[keys[-1]] = change(parent[keys[-1]]) if callable(change) else change
    path.write_text(json.dumps(file | {"sha256": digest(file["model"])}))
    assert main(["predict", str(path), str(VERSION_1.with_name("rows.csv"))]) == 2
    assert "is damaged: a part of it is missing or wrong" in capsys.readouterr().err
