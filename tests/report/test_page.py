import io
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from report.made_up import AWKWARD, awkward, card, explained, results

import foldwise as fw
from foldwise.assess.results import Diagnosis
from foldwise.core.columns import ColumnReading
from foldwise.core.messages import Message
from foldwise.report import sections
from foldwise.report.charts import figures, scores
from foldwise.report.page import score_page, study_page
from foldwise.report.slider import threshold_slider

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


def shown_charts(of):
    return {exhibit.name: exhibit for section in sections.of_study(of) for exhibit in section.exhibits}


def test_threads_leave_matplotlibs_settings_alone():
    exhibits, before = list(scores.exhibits(card())) * 3, dict(dict.items(matplotlib.rcParams))
    with ThreadPoolExecutor(3) as pool:
        drawn = list(pool.map(lambda exhibit: exhibit.svg(), exhibits))
    assert dict(dict.items(matplotlib.rcParams)) == before
    assert drawn == drawn[:2] * 3


def test_many_classes_are_named_on_both_sides_of_the_confusion_matrix():
    classes = [f"a long start that is shared, {k}, and a long end that is shared too" for k in "abcdefg"]
    axes = next(scores.exhibits(card(classes))).figure().axes[0]
    for labels in (axes.get_xticklabels(), axes.get_yticklabels()):
        assert all(f"{k}," in label.get_text() for k, label in zip("abcdefg", labels, strict=True))


def test_survival_is_shown_only_for_a_choice_that_drops_terms():
    ridge = results()
    lasso = replace(ridge, coefficients=tuple(replace(each, survival=0.9) for each in ridge.coefficients))
    assert "stability" in shown_charts(lasso) and "stability" not in shown_charts(ridge)


def test_the_complexity_curve_runs_from_the_constant_and_replaces_the_degree_curve():
    of = results()
    curve = replace(of.degree_curve, setting="complexity", values=np.array([0.0, 3, 40]))
    charts = shown_charts(replace(of, complexity_curve=curve))
    axes = charts["complexity-curve"].figure().axes[0]
    assert axes.get_xlim()[0] < 0 < 40 < axes.get_xlim()[1] and "degree-curve" not in charts
    assert not shown_charts(of)["degree-curve"].figure().axes[0].texts


def test_effects_are_drawn_in_order_of_importance_and_in_the_columns_units():
    of = explained(results(("No", "Yes")))
    charts = shown_charts(of)
    assert [charts[name].title for name in ("effect-1", "effect-2")] == [
        "The effect of region",
        "The effect of age",
    ]
    axes, age = charts["effect-2"].figure().axes[0], of.effects[0]
    assert axes.lines[0].get_xydata().T.tolist() == [list(age.values[:-1]), age.effect[:-1].tolist()]
    ratios = [float(label.get_text().removeprefix("×")) for label in axes.get_yticklabels()]
    assert len(ratios) > 2 and np.exp(axes.get_yticks()) == pytest.approx(ratios)
    assert "(2% of the rows), the effect is ×1.22" in charts["effect-2"].reading
    assert [bar.get_width() for bar in charts["importance"].figure().axes[0].patches] == [0.3, 0.2, 0.01]
    assert "up to ×1" in charts["pair-1"].reading and "down to ×0.741" in charts["pair-1"].reading


def test_sections_that_do_not_apply_are_left_out():
    def names(of):
        return [section.name for section in sections.of_study(of)]

    assert names(results()) == ["table", "test", "terms", "choice", "diagnosis"]
    by = card(("No", "Yes"), by={"sex": (["f", "m"], np.arange(400) % 2)})
    assert names(results(("No", "Yes"), test=by))[:4] == ["table", "test", "decisions", "subgroups"]


def test_each_column_says_how_it_was_read():
    guess = Message("made-up-guess", "It may be a code.")
    of = results(readings=(ColumnReading("income", "number", "1,200", 7, guess),))
    rows = {row[0]: row[1:] for row in sections.table.section(of).grids[0].rows}
    assert rows["income"] == ("number", "1,200", guess, "7")
    assert rows["id"] == ("not used", "", "an identifier", "")


def test_every_position_of_the_slider_agrees_with_a_count_of_the_rows():
    random = np.random.default_rng(0)
    chance = random.integers(1, 100, 300) / 100
    truth = random.uniform(size=300) < chance
    slider = threshold_slider(fw.score(truth, score=chance, cost_ratio=4, threshold=0.205).card, 0.205)
    cuts = np.insert(np.unique(chance), slider.start, 0.205)
    assert (np.diff(cuts) > 0).all()
    for cut, frame in zip(cuts, slider.frames, strict=True):
        flagged = chance >= cut
        misses, false_alarms = (truth & ~flagged).sum(), (~truth & flagged).sum()
        assert (int(frame["misses"]), int(frame["false_alarms"])) == (misses, false_alarms)
        assert float(frame["cost"]) == pytest.approx((4 * misses + false_alarms) / 300, rel=0.005)
        assert frame["rule"].values["threshold"] == f"{cut:#.3g}"


def test_a_score_page_claims_nothing_of_unseen_rows_and_leads_with_a_reversed_ranking():
    page = score_page(fw.score([0, 0, 0, 1, 1, 1], score=[0.9, 0.8, 0.4, 0.6, 0.2, 0.1]).card, title="t")
    assert re.search("<h1>[^<]*worse than guessing: AUC is 0.111", page)
    assert not re.search("unseen|never saw", page + score_page(card(), title="t"))


def test_templates_hold_no_words_of_their_own():
    for template in (Path(fw.__file__).parent / "report" / "templates").glob("*.html"):
        left = re.sub(
            r"<[^>]*>", "", re.sub(r"{%-? block kind %}\w+|{{.*?}}|{%.*?%}", "", template.read_text("utf-8"))
        )
        assert not left.strip(), template.name
