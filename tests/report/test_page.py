import io
import re
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from report.made_up import AWKWARD, awkward, results

import foldwise as fw
from foldwise.assess.results import Diagnosis
from foldwise.report.charts import figures
from foldwise.report.page import score_page, study_page

pytestmark = pytest.mark.filterwarnings("error")


def test_names_stay_text_and_size_stays_bounded(caplog):
    page = study_page(awkward())
    assert "<script" not in page and "\x1b" not in page and "{{ 7*7 }}" in page
    drawn = {
        text
        for svg in re.findall("<svg.*?</svg>", page, re.S)
        for text in ElementTree.fromstring(svg).itertext()
    }
    assert set(AWKWARD[:3]) <= drawn
    assert len(page.encode()) < 500_000
    assert not caplog.records
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))


def test_a_page_neither_follows_nor_changes_the_users_settings():
    of, had_pyplot = results(), "matplotlib.pyplot" in sys.modules
    page = study_page(of)
    with matplotlib.rc_context({"font.size": 30, "savefig.bbox": "tight", "axes.facecolor": "red"}):
        before = matplotlib.rcParams.copy()
        assert study_page(of) == page
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot


def test_figures_save_by_themselves(caplog):
    drawn = figures(awkward(3, 12))
    assert {"candidates", "cv-curve", "paths", "confusion", "roc", "learning-curve"} <= set(drawn)
    for name, kind in (("coefficients", "png"), ("confusion", "pdf"), ("paths", "svg")):
        drawn[name].savefig(saved := io.BytesIO(), format=kind, bbox_inches="tight")
        assert len(saved.getvalue()) > 5000
    assert "절도" in drawn["coefficients"]._repr_svg_()
    assert not caplog.records


def test_charts_draw_the_numbers_that_they_were_given():
    of = results(("No", "Yes"))
    axes = {name: figure.axes[0] for name, figure in figures(of).items()}
    assert [bar.get_width() for bar in axes["coefficients"].patches] == [c.per_sd for c in of.coefficients]
    assert [float(text.get_text()) for text in axes["confusion"].texts] == np.ravel(
        of.test.confusion
    ).tolist()
    curve, lines = of.penalty_curve, {line.get_label(): line for line in axes["cv-curve"].lines}
    for label, at in (("chosen", curve.chosen), ("best", curve.best)):
        assert lines[label].get_xydata().tolist() == [[curve.values[at], curve.held_out[at]]]
    assert axes["penalty-curve"].xaxis_inverted() and not axes["degree-curve"].xaxis_inverted()


def test_a_bare_result_with_holes_in_its_curve():
    of = results(coefficients=(), paths=None, degree_curve=None, diagnosis=Diagnosis())
    curve = of.penalty_curve
    holes = np.where(np.arange(30) % 5 == 0, np.nan, curve.held_out)
    holes[-2:] = 1e250, np.inf
    page = study_page(
        replace(of, penalty_curve=replace(curve, held_out=holes, values=np.append(curve.values[1:], 0)))
    )
    assert 'id="chart-penalty-curve"' in page and 'id="diagnosis"' not in page
    assert "Failed: ValueError" in page
    assert not re.search(r"\b(nan|None)\b", page)


@pytest.mark.parametrize(
    ("truth", "given", "charts", "words"),
    [
        ([0, 0, 1, 1], {"predicted": [0, 0, 0, 0]}, 1, "no row was predicted"),
        ([0, 0, 1, 1], {"score": [1, 2, 2, 3]}, 3, "the scores are not probabilities"),
        ([0, 1, 0, 1], {"score": [0.5] * 4}, 4, "0.500"),
        ([2.5, 2.5, 2.5], {"predicted": [2.5] * 3, "task": "regression"}, 2, "undefined"),
    ],
)
def test_score_pages_of_degenerate_predictions(truth, given, charts, words):
    page = score_page(fw.score(truth, **given).card, title="<b>mine</b>", notices=["a <i>notice</i>"])
    assert page.count("<svg") == charts and words in page
    assert "&lt;b&gt;mine" in page and "a &lt;i&gt;notice" in page
