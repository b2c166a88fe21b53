import io
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from report.made_up import AWKWARD, awkward, card, explained, results

import foldwise as fw
from foldwise.core.columns import ColumnReading
from foldwise.core.messages import Message
from foldwise.report.drawing.axes import scene
from foldwise.report.drawing.figure import figure
from foldwise.report.drawing.plot import Boxes, Series, Text
from foldwise.report.page import exhibits, score_page, study_page, study_sections
from foldwise.report.results import Diagnosis
from foldwise.report.score_grids import metric_grid
from foldwise.report.sections import scores, table
from foldwise.report.sections.decisions import threshold_slider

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


def drawn(of):
    return {each.name: scene(each.plot) for each in exhibits(of)}


def shapes(of, kind):
    return [each for each in of.shapes if isinstance(each, kind)]


def bar_lengths(of):
    return shapes(of, Boxes)[0].x[1].tolist()


def saved(exhibit, kind="png"):
    figure(exhibit.plot, exhibit.title).savefig(file := io.BytesIO(), format=kind)
    return file.getvalue()


def test_figures_neither_follow_nor_change_the_users_settings_even_in_threads():
    exhibit = next(scores.exhibits(card(rows=20)))
    plain = saved(exhibit)
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "red"}), ThreadPoolExecutor(3) as pool:
        before = dict(dict.items(matplotlib.rcParams))
        assert list(pool.map(saved, [exhibit] * 3)) == [plain] * 3
        assert dict(dict.items(matplotlib.rcParams)) == before


@pytest.mark.skipif(matplotlib.__version_info__ < (3, 11), reason="It has no font with every glyph.")
def test_figures_save_by_themselves(caplog):
    charts = {each.name: each for each in exhibits(awkward(3, 12))}
    assert {"candidates", "cv-curve", "paths", "confusion", "roc", "learning-curve"} <= set(charts)
    for name, kind in (("effect-2", "png"), ("confusion", "pdf"), ("paths", "svg")):
        assert len(saved(charts[name], kind)) > 5000
    assert "절도" in figure(charts["coefficients"].plot, "title")._repr_svg_()
    assert not caplog.records


def test_charts_draw_the_numbers_that_they_were_given():
    of = results(("No", "Yes"))
    charts = drawn(of)
    assert bar_lengths(charts["coefficients"]) == [each.per_sd for each in of.coefficients]
    counts = [float(each.text) for each in shapes(charts["confusion"], Text)]
    assert counts == np.ravel(of.test.confusion).tolist()
    curve = of.penalty_curve
    points = {each.label: (each.x, each.y) for each in shapes(charts["cv-curve"], Series)}
    for label, at in (("chosen", curve.chosen), ("best", curve.best)):
        assert points[label] == (curve.values[at], curve.held_out[at])


@pytest.mark.parametrize(
    ("setting", "simplest_first"),
    [("alpha", [10, 1, 0.01]), ("alpha", [1, 0.5, 0]), ("C", [0.01, 1, 10]), ("complexity", [0, 3, 40])],
)
def test_the_simplest_model_is_at_the_left(setting, simplest_first):
    curve = replace(results().degree_curve, setting=setting, values=np.array(simplest_first, float))
    chart = drawn(results(penalty_curve=curve, paths=None))["penalty-curve"]
    places = chart.x.share(shapes(chart, Series)[0].x)
    assert 0 < places[0] < places[1] < places[2] < 1
    sides = {each.text: chart.x.share(each.x) for each in shapes(chart, Text)}
    assert sides["← underfitting"] < 0.1 and sides["overfitting →"] > 0.9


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
    return {exhibit.name: exhibit for section in study_sections(of) for exhibit in section.exhibits}


@pytest.mark.parametrize(
    "name", ["a long start that is shared, {}, and a long end that is shared too", "{},"]
)
def test_many_classes_are_named_on_both_sides_of_the_confusion_matrix(name):
    plot = next(scores.exhibits(card([name.format(k) for k in "abcdefg"]))).plot
    for axis in (plot.x, plot.y):
        assert all(f"{k}," in text for k, text in zip("abcdefg", axis.ticks.values(), strict=True))


def test_the_baseline_of_macro_precision_is_what_the_commonest_class_scores():
    truth = ["a"] * 5 + ["b"] * 3 + ["c"] * 2
    constant = fw.score(truth, predicted=["a"] * 10).card
    assert constant.metrics["precision"].value == constant.baseline["precision"].value == 0.5
    # That is one class's precision, so it is not set beside a model's mean over several.
    grid = metric_grid(fw.score(truth, predicted=["a"] * 6 + ["b"] * 4).card)
    assert next(row[-1] for row in grid.rows if row[0] == "Precision") == "not comparable"
    assert "2 of 3 classes" in grid.note


def test_survival_is_shown_only_for_a_choice_that_drops_terms():
    ridge = results()
    lasso = replace(ridge, coefficients=tuple(replace(each, survival=0.9) for each in ridge.coefficients))
    assert "stability" in shown_charts(lasso) and "stability" not in shown_charts(ridge)


def test_the_complexity_curve_runs_from_the_constant_and_replaces_the_degree_curve():
    of = results()
    curve = replace(of.degree_curve, setting="complexity", values=np.array([0.0, 3, 40]))
    charts = shown_charts(replace(of, complexity_curve=curve))
    assert "complexity-curve" in charts and "degree-curve" not in charts
    # A higher degree need not be the richer model, so neither side is named.
    assert not any(shown_charts(of)["degree-curve"].plot.corners)


def test_effects_are_drawn_in_order_of_importance_and_in_the_columns_units():
    of = explained(results(("No", "Yes")))
    charts = shown_charts(of)
    assert [charts[name].title for name in ("effect-1", "effect-2")] == [
        "The effect of region",
        "The effect of age",
    ]
    chart, age = scene(charts["effect-2"].plot), of.effects[0]
    curve = shapes(chart, Series)[-1]
    assert curve.x.tolist() == list(age.values[:-1]) and np.log(curve.y) == pytest.approx(age.effect[:-1])
    ratios = [float(text.removeprefix("×")) for text in chart.y.ticks.values()]
    assert len(ratios) > 2 and list(chart.y.ticks) == ratios
    assert "(2% of the rows), the effect is ×1.22" in charts["effect-2"].reading
    assert bar_lengths(scene(charts["importance"].plot)) == [0.3, 0.2, 0.01]
    assert "up to ×1" in charts["pair-1"].reading and "down to ×0.741" in charts["pair-1"].reading
    slight = replace(of.pairs[0], effect=of.pairs[0].effect / 100)
    assert "pair-1" not in shown_charts(replace(of, pairs=(slight,)))


def test_sections_that_do_not_apply_are_left_out():
    def names(of):
        return [section.name for section in study_sections(of)]

    assert names(results()) == ["table", "terms", "test", "choice", "diagnosis"]
    by = card(("No", "Yes"), by={"sex": (["f", "m"], np.arange(400) % 2)})
    assert names(results(("No", "Yes"), test=by))[2:5] == ["test", "decisions", "subgroups"]


def test_each_column_says_how_it_was_read():
    guess = Message("made-up-guess", "It may be a code.")
    of = results(readings=(ColumnReading("income", "number", "1,200", 7, guess),))
    rows = {row[0]: row[1:] for row in table.section(of).grids[0].rows}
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
