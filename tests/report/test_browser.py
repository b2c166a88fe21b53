import pytest
from browsers import MEASURE
from report.made_up import awkward, card
from sklearn.datasets import load_diabetes

import foldwise as fw
from foldwise.report.layout import Grid, Section
from foldwise.report.page import render, score_page, study_page


def real_report(folder):
    diabetes = load_diabetes(as_frame=True, scaled=False).frame
    fw.fit(diabetes, target="target", models="lasso", test_size=0.2, jobs=1).save(folder / "run")
    return (folder / "run" / "report.html").read_text(encoding="utf-8")


PAGES = {
    "real": real_report,
    "awkward": lambda _: study_page(awkward()),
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
