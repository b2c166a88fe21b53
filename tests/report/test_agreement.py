"""The parts of a verdict must agree with each other, with the table and with the options that were given."""

import re
from dataclasses import replace

import numpy as np
import pytest
from report.made_up import explained, results

import foldwise as fw
from foldwise.core.estimate import Estimate
from foldwise.report import opening
from foldwise.report.results import Finding, Rival
from foldwise.report.verdict import verdict

CODES = ("leak", "no-signal", "drift", "overfit", "heavy-tails", "imbalance", "redundant")


def check(of):
    found = verdict(of)
    text, lines = str(found), dict(found.lines)
    codes, richer = {each.code for each in of.findings}, lines.get("Richer model?", "")
    first_screen = " ".join(each for _, answer in opening.of_study(of).answers for each in answer)
    assert len(text.splitlines()) <= 24 and not re.search(r"\b(nan|None|inf)\b", text + first_screen)
    assert ("Yes, for rows like these" in first_screen) == (found.tone == "good")
    if found.tone == "good":
        assert not codes & {"leak", "no-signal", "drift", "overfit", "underfit"}
    assert ("overfits" in text) == ("overfit" in codes)
    if "no-signal" in codes:
        assert "Drivers" not in lines and "can be predicted" not in text
    if richer:
        assert richer.startswith("Yes") == ("underfit" in codes)
        ratio = 1 - (of.diagnosis.trees.gain.value or 0)
        assert 0.5 < ratio <= 2 or not re.search("Not clearly|ties|Little help", richer)
        assert ratio > 0.95 or "overfit" in codes or not richer.startswith(("No.", "Probably not"))
        assert ratio <= 1 or not richer.startswith(("Yes", "Probably."))
    if "underfit" in codes:
        assert not found.headline.startswith("No model")
    advice = [found.next_step, *(each.next_step for each in of.findings)]
    # Advice may name a flag that was given only to take it away, or to give it another value.
    additions = (each for each in advice if getattr(each, "code", "") != "step-default-search")
    for flag, value in re.findall(r"--([a-z-]+)(?: (\w+))?", " ".join(additions)):
        is_other_value = flag in ("drop", "models") or (flag == "metric" and value != of.metric.name)
        assert is_other_value or flag.replace("-", "_") not in of.given, advice


@pytest.mark.parametrize("classes", [(), ("No", "Yes"), ("a", "b", "c")])
def test_any_mixture_of_findings_and_gains(classes):
    random, plain = np.random.default_rng(0), explained(results(classes))
    for _ in range(40):
        ratio, reach = np.exp(random.normal(0, random.choice([0.03, 0.3, 2]), 2))
        high, low = sorted([ratio * reach, ratio / reach])
        gain = Estimate(1 - ratio, 1 - low, 1 - high)
        codes = [code for code in CODES if random.uniform() < 0.2]
        codes += ["underfit"] * bool(gain.low > 0 and gain.value > 0.05)
        codes = [code for code in codes if code != "overfit" or "underfit" not in codes]
        rival = None
        if "underfit" in codes:
            rival = Rival(plain.best, "MSE", gain, True, ("models",))
        elif "overfit" in codes:
            rival = Rival(plain.best, "MSE", Estimate(0.2, 0.1, 0.3), False, ("models",))
        trees = replace(plain.diagnosis.trees, gain=gain)
        check(
            replace(
                plain,
                findings=tuple(Finding(code, "Some evidence.", "A step.", ("age",)) for code in codes),
                diagnosis=replace(plain.diagnosis, trees=trees, rival=rival),
            )
        )


def table(kind, rows=160):
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, rows))
    targets = {
        "curved": a**2 + noise / 5,
        "costs": np.exp(a + noise + 5 * (np.arange(rows) % 40 == 0)),
        "counts": random.poisson(np.exp(1 + a)),
        "rare": np.where(2 * a + noise > 2.8, "yes", "no"),
        "noise": noise,
    }
    note = [f"some words about row {row}" for row in range(rows)]
    return {"a": a, "b": b, "patient_id": np.arange(rows) // 4, "note": note, "y": targets[kind]}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("curved", {"models": "ols", "diagnose": True}),
        ("costs", {"log_target": True, "metric": "mae"}),
        ("counts", {"loss": "poisson"}),
        ("rare", {"models": "logistic-l2", "cost_ratio": 4}),
        ("noise", {"refit_all": True}),
    ],
)
def test_real_fits(kind, options):
    usual = {"models": "ridge", "degree": 1, "folds": 4, "test_size": 0.25, "diagnose": False, "jobs": 1}
    study = fw.fit(table(kind), "y", group="patient_id", **usual | options)
    check(of := study._results)
    text = " ".join(repr(study).split())
    assert "from 2 columns" in text
    assert "missing" not in " ".join([text, *of.notices])
    if kind == "noise":
        assert "'note'" in dict(verdict(of).findings)["No signal"]
