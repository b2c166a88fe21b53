import io
import re

import numpy as np
import polars as pl
import pytest
from browsers import MEASURE
from matplotlib.image import imread
from report.made_up import awkward, card, explained, model, results
from sklearn.datasets import load_breast_cancer, load_diabetes

import foldwise as fw
from foldwise.report.layout import Grid, Section
from foldwise.report.page import render, score_page, study_page


def real_report(folder):
    diabetes = load_diabetes(as_frame=True, scaled=False).frame
    fw.fit(diabetes, target="target", models="lasso", test_size=0.2, jobs=1).save(folder / "run")
    return (folder / "run" / "report.html").read_text(encoding="utf-8")


PAGES = {
    "real": real_report,
    "awkward": lambda _: study_page(of := awkward(), model(of)),
}


@pytest.mark.parametrize("name", PAGES)
def test_charts_are_drawn_nothing_overflows_and_nothing_is_fetched(browser, tmp_path, name):
    file = tmp_path / "page.html"
    file.write_text(PAGES[name](tmp_path), encoding="utf-8")
    page, fetched, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: fetched.append(request.url))
    # A fetch that the page's own policy blocks shows here, as does a malformed chart.
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(file.as_uri())
    for media, width in (("screen", 1280), ("screen", 360), ("print", 690)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        found = page.evaluate(MEASURE)
        assert found["overflow"] == 0
        assert len(found["charts"]) >= 10
        for chart in found["charts"]:
            assert chart["width"] > 300 and chart["height"] > 70 and chart["marks"] > 1, chart
            assert not chart["cut"], chart
    assert fetched == [file.as_uri()] and not complaints


@pytest.fixture(scope="module")
def two_classes(tmp_path_factory):
    scored, file = (
        card(("No", "</script>Yes'"), cost_ratio=4.0),
        tmp_path_factory.mktemp("page") / "page.html",
    )
    file.write_text(score_page(scored, title="t"), encoding="utf-8")
    return scored, file.as_uri()


def slider_shows(page):
    return {
        each.get_attribute("data-shows"): each.inner_text() for each in page.locator("[data-shows]").all()
    }


def test_the_slider_moves_the_counts(browser, two_classes):
    scored, address = two_classes
    page = browser.new_page(offline=True, viewport={"width": 360, "height": 800})
    page.goto(address)
    assert page.evaluate(MEASURE)["overflow"] == 0
    start = slider_shows(page)
    assert [float(start[key]) for key in ("passed", "false_alarms", "misses", "hits")] == [
        *scored.confusion[0],
        *scored.confusion[1],
    ]
    page.get_by_role("slider").press("Home")
    everyone = {"hits": "200", "misses": "0", "false_alarms": "200", "passed": "0"}
    assert (
        slider_shows(page).items()
        >= (everyone | {"precision": "50%", "recall": "100%", "cost": "0.500"}).items()
    )
    page.get_by_role("slider").press("End")
    assert slider_shows(page).items() >= {"hits": "1", "misses": "199", "cost": "1.99"}.items()
    assert "no longer tested" in page.locator(".slider").inner_text()


def test_without_scripts_the_counts_stand_and_folded_tables_print(browser, two_classes):
    scored, address = two_classes
    page = browser.new_page(offline=True, java_script_enabled=False)
    page.goto(address)
    assert float(slider_shows(page)["hits"]) == scored.confusion[1][1]
    assert not page.locator("input").is_visible()
    page.set_content(
        render(
            "lecture.html",
            "t",
            [Section("s", "s", grids=[Grid("g", ["h"], [["cell"]], folded=True)])],
            introduction="",
        )
    )
    folded = page.locator("details").bounding_box()["height"]
    page.emulate_media(media="print")
    assert page.locator("details").bounding_box()["height"] > folded + 30


EVERY_STOP = """() => {
  const input = document.querySelector(".slider input");
  const fields = [...document.querySelectorAll("[data-shows]")];
  return Array.from({ length: +input.max + 1 }, (_, at) => {
    input.value = at;
    input.dispatchEvent(new Event("input"));
    return Object.fromEntries(fields.map(field => [field.dataset.shows, field.textContent]));
  });
}"""


def test_each_stop_of_the_slider_counts_the_rows_of_the_held_out_file(browser, tmp_path):
    cancer = load_breast_cancer(as_frame=True).frame
    options = {"models": "logistic-l2", "degree": 1, "folds": 3, "diagnose": False, "jobs": 1}
    fw.fit(cancer, target="target", test_size=0.5, metric="f2", held_out=True, **options).save(tmp_path)
    rows = pl.read_csv(tmp_path / "held-out.csv").filter(part="test")
    chance, positive = rows["probability_1"].to_numpy(), rows["truth"].to_numpy() == 1
    assert (chance > 0.9995).sum() > 10  # These would all read 1.000 in three digits.
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "report.html").as_uri())
    assert int(slider_shows(page)["hits"]) == len(rows.filter(truth=1, prediction=1))
    stops, thresholds = page.evaluate(EVERY_STOP), []
    for stop in stops:
        printed = re.search(r"above a probability of (\S+)\.", stop["rule"])
        thresholds.append(float(printed[1].replace("−", "-")) if printed else -1.0)
        flagged = chance > thresholds[-1]
        cells = [int(stop[key]) for key in ("passed", "false_alarms", "misses", "hits")]
        assert cells == np.bincount(2 * positive + flagged, minlength=4).tolist(), stop
        assert float(stop["flagged"][:-1]) == pytest.approx(100 * flagged.mean(), abs=0.501)
    assert len(stops) > 150 and (np.diff(thresholds) > 0).all()


@pytest.mark.parametrize("theme", ["automatic", "forced"])
def test_a_chart_looks_the_same_when_the_browser_darkens_the_page(browser, theme):
    def brightness(selector):
        return imread(io.BytesIO(page.locator(selector).screenshot()))[2:-2, 2:-2, :3].mean(axis=2)

    page = browser.new_page(offline=True)
    page.set_content(study_page(of := explained(results()), model(of)))
    light = brightness("#chart-importance svg")
    if theme == "automatic":
        page.context.new_cdp_session(page).send("Emulation.setAutoDarkModeOverride", {"enabled": True})
    else:
        page.emulate_media(forced_colors="active", color_scheme="dark")
    assert np.median(brightness("#chart-importance figcaption")) < 0.2
    dark = brightness("#chart-importance svg")
    assert np.median(light) > 0.9 and (np.abs(dark - light) > 0.3).mean() < 0.001


HIDDEN_CELLS = """() => [...document.querySelectorAll("td")].filter(cell => {
  const frame = (cell.closest(".scroll") ?? document.body).getBoundingClientRect();
  return cell.getBoundingClientRect().right > frame.right + 1 || cell.scrollWidth > cell.clientWidth + 1;
}).map(cell => cell.textContent)"""


@pytest.mark.parametrize("classes", [(), ("No", "Yes"), ("first", "second", "third", "fourth", "fifth")])
def test_a_phone_shows_every_cell_with_its_columns_name(browser, classes):
    scored = card(classes, by={"region": (["the north", "the south"], np.arange(400) % 2)})
    page = browser.new_page(offline=True, viewport={"width": 390, "height": 800})
    page.set_content(study_page(explained(results(classes, test=scored))))
    page.evaluate("document.querySelectorAll('details').forEach(each => (each.open = true))")
    assert page.evaluate(HIDDEN_CELLS) == []
    cells = page.locator("#test table").first.locator("tbody tr").first.locator("td")
    names = cells.evaluate_all("cells => cells.map(cell => getComputedStyle(cell, '::before').content)")
    assert names == ['"Metric"', '"What it is"', '"Score"', '"95% interval"', '"Constant"']
