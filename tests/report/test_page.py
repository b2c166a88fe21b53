import io
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from report.made_up import AWKWARD, awkward, card, explained, model, results
from scipy.special import expit

import foldwise as fw
from foldwise.cli import main
from foldwise.core.columns import ColumnReading
from foldwise.core.messages import Message
from foldwise.report import score_grids
from foldwise.report.drawing import axes
from foldwise.report.drawing.axes import scene
from foldwise.report.drawing.figure import figure
from foldwise.report.drawing.plot import Boxes, Series, Text
from foldwise.report.page import exhibits, score_page, study_page, study_sections
from foldwise.report.results import Diagnosis
from foldwise.report.score_grids import metric_grid
from foldwise.report.sections import decisions, scores, table

pytestmark = pytest.mark.filterwarnings("error")


def test_names_stay_text_and_size_stays_bounded(caplog):
    page = study_page(of := awkward(), model(of))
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
    of = awkward(3, 12)
    charts = {each.name: each for each in exhibits(of, model(of).predictor)}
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
    return {
        exhibit.name: exhibit
        for section in study_sections(of, model(of).predictor)
        for exhibit in section.exhibits
    }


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
    assert curve.x.tolist() == list(age.values[:-1]) and curve.y == pytest.approx(expit(age.effect[:-1]))
    chances = [float(text.removesuffix("%")) / 100 for text in chart.y.ticks.values()]
    assert len(chances) > 2 and list(chart.y.ticks) == chances
    assert "(2% of the rows), the prediction is 55%" in charts["effect-2"].reading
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


def flagged_by(rule, scores):
    """The rows that a printed rule flags."""
    if rule.startswith("Every row"):
        return np.ones(len(scores), bool)
    threshold = float(re.search(r"of (\S+?)(\.? or more|\. |\.$)", rule)[1].replace("−", "-"))
    return scores >= threshold if "or more" in rule else scores > threshold


@pytest.mark.parametrize(
    ("of_log_odds", "threshold"),
    [
        (lambda z: expit(z).round(2), 0.205),
        (lambda z: expit(z).round(1), 0.5),
        (lambda z: expit(25 * z), 0.123456789),
        (lambda z: expit(z).round(2), 0.0),
        (lambda z: (1e6 + z).round(3), 1e6),
    ],
    ids=["rounded", "tied at the threshold", "confident", "all flagged", "ranks"],
)
def test_every_printed_threshold_gives_the_counts_beside_it(of_log_odds, threshold):
    random = np.random.default_rng(0)
    log_odds = random.normal(0, 2, 500)
    truth, given = random.uniform(size=500) < expit(log_odds), of_log_odds(log_odds)
    scored = fw.score(truth, score=given, cost_ratio=4, threshold=threshold).card
    section, counts = decisions.section(scored, threshold), []
    for frame in section.slider.frames:
        flagged = flagged_by(frame["rule"], given)
        misses, false_alarms = (truth & ~flagged).sum(), (~truth & flagged).sum()
        assert (int(frame["misses"]), int(frame["false_alarms"])) == (misses, false_alarms)
        assert float(frame["cost"]) == pytest.approx((4 * misses + false_alarms) / 500, rel=0.005)
        assert float(frame["flagged"][:-1]) == pytest.approx(100 * flagged.mean(), abs=0.501)
        counts.append(flagged.sum())
    assert len(counts) > 10 and (np.diff(counts) < 0).all()
    assert counts[section.slider.start] == (given >= threshold).sum()
    assert (flagged_by(section.paragraphs[0], given) == (given >= threshold)).all()


def test_the_gains_table_gives_the_threshold_of_each_share():
    random = np.random.default_rng(0)
    chance = random.uniform(size=2000)
    truth = random.uniform(size=2000) < chance
    rows = score_grids.gains_grid(fw.score(truth, score=chance).card).rows
    assert [(chance > float(row[1])).sum() for row in rows] == [20, 100, 200, 400, 600, 1000]
    tied = np.where(chance > 0.7, 0.9, 0.1)
    top = score_grids.gains_grid(fw.score(truth, score=tied).card).rows[0]
    assert top[1] == f"0.5 (flags {(tied > 0.5).mean():.0%})"


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        (["--score", "chance", "--threshold", "0.35"], "above a probability of 0.35."),
        (["--score", "chance", "--cost-ratio", "4"], "at a probability of 0.2 or more."),
        (["--score", "logit", "--scale", "log-odds", "--threshold", "1"], "above a probability of 0.731."),
        (["--score", "logit"], "above a score of 0."),
    ],
)
def test_the_page_of_score_states_its_threshold(tmp_path, options, rule):
    file = tmp_path / "scores.csv"
    file.write_text("y,chance,logit\n0,0.1,-2\n1,0.2,-1\n0,0.6,0.5\n1,0.9,2\n")
    assert main(["score", str(file), "--truth", "y", *options, "--out", str(tmp_path / "out")]) == 0
    assert f"<p>A row is flagged {rule}</p>" in (tmp_path / "out" / "score.html").read_text("utf-8")


def test_a_rare_class_that_is_always_wrong_leads_the_confused_pairs():
    truth = np.repeat([f"c{k:02}" for k in range(32)], [400, *[20] * 30, 6])
    predicted = np.where(truth == "c31", "c30", truth)
    predicted[:10] = "c01"
    scored = fw.score(truth, predicted=predicted).card
    assert scores.confused_grid(scored).rows == [("c31", "c30", "6", "100%"), ("c00", "c01", "10", "2%")]
    assert {"c30", "c31"} <= set(next(scores.exhibits(scored)).plot.y.ticks.values())


@pytest.mark.parametrize(
    "name",
    [
        "지난해서울특별시전체자치구별주민등록{}인구가운데경제활동참가자의연평균비율추정값" * 2,
        "a" * 90 + "{}" + "z" * 90,
    ],
)
def test_names_that_differ_only_in_the_middle_are_told_apart(name):
    first, second = (name.replace("{}", middle, 1) for middle in "남여")
    of = explained(results(), first, second, (first, second, "other"))
    charts = shown_charts(of)
    assert "여" in charts["effect-1"].title and "남" in charts["effect-2"].title
    assert "남" in charts["effect-2"].plot.x.label
    pair = charts["pair-1"].plot
    for texts in (
        *(charts[each].plot.y.ticks.values() for each in ("importance", "effect-1")),
        pair.y.ticks.values(),
        (pair.x.label, pair.y.label),
    ):
        assert [sum(middle in text for text in texts) for middle in "남여"] == [1, 1]


def test_names_stay_apart_where_several_sets_of_them_are_alike():
    names = [start * 30 + middle + "다" * 30 for start in "가나" for middle in "남여"]
    assert len(set(axes.fitted_apart(names, 95))) == 4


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
