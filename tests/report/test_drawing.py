from xml.etree import ElementTree

import numpy as np
import pytest

from foldwise.report.drawing.axes import scene
from foldwise.report.drawing.figure import figure
from foldwise.report.drawing.plot import Axis, Plot, Series, dots
from foldwise.report.drawing.svg import Sheet

pytestmark = pytest.mark.filterwarnings("error")


def elements(plot, tag):
    return ElementTree.fromstring(Sheet(plot).svg("name")).findall(f".//{{*}}{tag}")


@pytest.mark.parametrize(
    ("axis", "values", "ticks"),
    [
        (Axis(), [0, 1], "0 0.2 0.4 0.6 0.8 1"),
        (Axis(), [-21_000, 39_000], "−20k 0 20k 40k"),
        (Axis(least_step=1), [1, 2], "1 2"),
        (Axis(within=(-10, 10)), [0, 1e9], "0 2 4 6 8 10"),
        (Axis(scale="log"), [0.9, 1.25], "0.9 1 1.1 1.2"),
        (Axis(scale="log"), [0.3, 1.5], "0.5 1 1.5"),
        (Axis(), [5.6, 16.9], "6 8 10 12 14 16"),
        (Axis(least_tick=0, margins=(0.5, 0)), [0, 1], "0 0.2 0.4 0.6 0.8 1"),
        (Axis(scale="log"), [0.5, 5], "0.5 1 2 5"),
        (Axis(scale="log"), [1e-3, 10], "0.001 0.01 0.1 1 10"),
        (Axis(scale="log1p"), [0, 100], "0 1 3 10 30 100"),
    ],
)
def test_ticks_are_round_numbers(axis, values, ticks):
    assert " ".join(scene(Plot(axis, Axis(), [dots(values, [0, 1])])).x.ticks.values()) == ticks


@pytest.mark.parametrize("scale", ["linear", "log", "log1p"])
def test_a_point_lies_at_its_ticks_and_where_matplotlib_puts_it(scale):
    x, y = np.array([1.0, 10, 100]), np.array([0.0, 20, 80])
    plot = Plot(Axis(scale=scale, reversed=True), Axis(), [dots(x, y)])
    places = np.array([[float(each.get("cx")), float(each.get("cy"))] for each in elements(plot, "circle")])
    texts = {each.text: each for each in elements(plot, "text")}
    assert float(texts["100"].get("x")) == places[2, 0]
    assert float(texts["80"].get("y")) == pytest.approx(places[2, 1], abs=4)
    sheet, (axes,) = Sheet(plot), figure(plot, "title").axes
    shares = (places - [sheet.left, sheet.bottom]) / [sheet.right - sheet.left, sheet.top - sheet.bottom]
    expected = (axes.transScale + axes.transLimits).transform(axes.lines[0].get_xydata())
    assert shares == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize(
    "values",
    [[], [3.0], [0, 0], [np.nan] * 2, [1, np.inf], [-1e308, 1e308], [1e-170, 2e-170], [1e-300, 1e300]],
)
def test_any_values_can_be_drawn(scale, values):
    svg = Sheet(Plot(Axis(scale=scale), Axis(), [Series(values, values, marker="D")])).svg("name")
    assert "nan" not in svg and "inf" not in svg


def test_a_gap_breaks_a_line():
    plot = Plot(Axis(), Axis(), [Series([0, 1, 2, 3, 4], [0, 1, np.nan, 3, 4])])
    assert [each for each in elements(plot, "path")[-1].get("d") if each.isalpha()] == list("MLML")
