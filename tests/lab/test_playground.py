"""Move each slider in a browser, and check what it shows against an independent calculation."""

import io
import re

import numpy as np
import pytest
from browsers import MEASURE
from matplotlib.image import imread
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score
from sklearn.svm import SVC

from foldwise.lab import NAMES, run_lab
from foldwise.lab.experiments import geometry, margin
from foldwise.lab.simulate import GRID

DEGREE, DRAWS = 4, 10
TRUTH = np.sin(2 * np.pi * GRID)


@pytest.fixture(scope="module")
def lab():
    return run_lab(degree=DEGREE, draws=DRAWS)


@pytest.fixture(scope="module")
def address(lab, tmp_path_factory):
    file = tmp_path_factory.mktemp("lab") / "lab.html"
    file.write_text(lab.page(), encoding="utf-8")
    return file.as_uri()


@pytest.fixture(scope="module")
def page(browser, address):
    page, fetched, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.goto(address)
    yield page
    assert fetched == [address] and not complaints


def shown(section):
    pairs = "fields => fields.map(each => [each.dataset.shows, each.textContent])"
    return dict(section.locator("[data-shows]").evaluate_all(pairs))


def read(section, *keys):
    texts = shown(section)
    plain = (texts[key].replace(",", "").replace("−", "-") for key in keys)
    return [float(text[:-1]) / 100 if text.endswith("%") else float(text) for text in plain]


def move(section, name, *keys):
    for key in keys:
        section.locator(f"input[name={name}]").press(key)


def new_data_set(section):
    section.get_by_role("button").press("Enter")


def as_shown(values):
    return pytest.approx(values, rel=0.005)


def wave_sample(rng, rows, noise):
    x = rng.random(rows)
    return x, np.sin(2 * np.pi * x) + rng.normal(0, noise, rows)


def test_degree_rows_and_noise(page):
    section = page.locator("#complexity")
    move(section, "degree", "End", "ArrowLeft", "ArrowLeft")
    move(section, "rows", "ArrowRight")
    move(section, "noise", "End")
    new_data_set(section)
    assert read(section, "degree", "rows", "noise") == [2, 30, 0.6]
    x, y = (each[:30] for each in wave_sample(np.random.default_rng([0, 1]), 100, 0.6))
    fit = np.polynomial.Polynomial.fit(x, y, 2)
    errors = [np.mean((fit(x) - y) ** 2), np.mean((fit(GRID) - TRUTH) ** 2) + 0.36]
    assert read(section, "training", "test") == as_shown(errors)

    # The dots lie where the points are, on axes from 0 to 1 and from -2.5 to 2.5, in tenths of a point.
    window = section.locator("#clip-complexity-wave path").get_attribute("d")
    left, top, right, bottom, _ = map(float, re.findall(r"[\d.]+", window))
    width, height = right - left, bottom - top
    dots = re.findall(r"M(\S+) (\S+?)h", section.locator("[data-draws=points]").get_attribute("d"))
    places = np.column_stack([left + x * width, top + (2.5 - y) / 5 * height])
    assert np.array(dots, float) / 10 == pytest.approx(places, abs=0.2)


def test_lambda(page):
    section, rng = page.locator("#shrinkage"), np.random.default_rng(0)
    move(section, "alpha", "ArrowRight", "ArrowRight")
    assert section.get_by_role("slider").get_attribute("aria-valuetext") == "0.1"
    # A plain simulation, with random noise as well as random x.
    x, y = (each.reshape(-1, 15) for each in wave_sample(rng, 15 * 40_000, 0.3))
    X, penalty = x[..., None] ** np.arange(DEGREE + 1), np.diag([0] + [0.1] * DEGREE)
    coef = np.linalg.solve(X.swapaxes(1, 2) @ X + penalty, X.swapaxes(1, 2) @ y[..., None])[..., 0]
    fits = coef @ np.vander(GRID, DEGREE + 1, increasing=True).T
    bias_squared, variance = np.mean((fits.mean(axis=0) - TRUTH) ** 2), fits.var(axis=0).mean()
    assert read(section, "bias_squared", "variance", "error") == pytest.approx(
        [bias_squared, variance, bias_squared + variance + 0.09], rel=0.03
    )


def test_q(page):
    section = page.locator("#geometry")
    assert (shown(section)["q"], *read(section, "w2")) == ("1 (L1)", 0)
    move(section, "q", *["ArrowRight"] * 5)
    gram = geometry.DESIGN.T @ geometry.DESIGN
    ridge = np.linalg.solve(gram + geometry.LAMBDA * np.eye(2), gram @ geometry.LEAST_SQUARES)
    assert shown(section)["q"] == "2 (L2)" and read(section, "w1", "w2") == as_shown(ridge)


def test_threshold_and_beta(page):
    section, rng = page.locator("#metrics"), np.random.default_rng(0)
    move(section, "threshold", "End")
    assert shown(section).items() >= {"accuracy": "99.0%", "precision": "undefined", "tp": "0"}.items()
    move(section, "threshold", "Home")
    assert read(section, "precision", "recall") == [0.01, 1]
    move(section, "threshold", *["ArrowRight"] * 6)
    move(section, "beta", "ArrowRight")
    y = np.arange(10_000) < 100
    training, test = (rng.normal(size=(10_000, 2)) + 2.0 * y[:, None] for _ in range(2))
    mean, sd = training.mean(axis=0), training.std(axis=0)
    model = LogisticRegression(tol=1e-8).fit((training - mean) / sd, y)
    flagged = model.predict_proba((test - mean) / sd)[:, 1] > 0.2
    counts = [(flagged & y).sum(), (~flagged & y).sum(), (flagged & ~y).sum()]
    assert read(section, "threshold", "beta", "tp", "fn", "fp") == [0.2, 2, *counts]
    assert read(section, "f_beta") == as_shown([fbeta_score(y, flagged, beta=2)])


def test_c(page):
    section = page.locator("#margin")
    move(section, "C", "ArrowRight")
    new_data_set(section)
    rng = np.random.default_rng([0, 1])
    (X, y), test = margin._discs(rng, 20), margin._discs(rng, margin.TEST_ROWS)
    model = SVC(C=3, kernel="linear", tol=1e-8).fit(np.vstack([X, margin._outlier(X, y)]), np.append(y, 1))
    assert read(section, "C", "margin") == as_shown([3, 2 / np.linalg.norm(model.coef_)])
    assert read(section, "test") == pytest.approx([model.score(*test)], abs=0.005)


def test_the_button_goes_through_the_data_sets_and_starts_again(page, lab):
    section = page.locator("#cv-lambda")
    seen = []
    for _ in range(5):
        seen += read(section, "cv")
        new_data_set(section)
    assert seen[0] == seen[4] == as_shown(min(lab.summary()["cv-lambda"]["mean_mse"]))
    assert len(set(seen)) == 4


def test_the_running_mean_of_two_points(page):
    section = page.locator("#two-points")
    move(section, "draws", *["ArrowRight"] * 6)
    errors = np.array(
        [
            [
                np.mean((np.polyval(np.polyfit(x, np.sin(2 * np.pi * x), d), GRID) - TRUTH) ** 2)
                for d in (0, 1)
            ]
            for x in np.random.default_rng(0).random((7, 2))
        ]
    )
    assert read(section, "draws", "constant", "line") == as_shown([7, *errors[-1]])
    assert read(section, "constant_mean", "line_mean") == as_shown(errors.mean(axis=0))
    assert read(section, "wins") == pytest.approx([np.mean(errors[:, 1] < errors[:, 0])], abs=0.005)


@pytest.mark.parametrize(("width", "height"), [(1024, 768), (1280, 720), (1920, 1080)])
def test_on_a_projector_the_moving_charts_are_the_largest(page, width, height):
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": width, "height": height})
    sizes = "all => all.map(each => each.getBoundingClientRect().toJSON())"
    moving, still, whole = (
        page.locator(part).evaluate_all(sizes) for part in (".panels svg", ".exhibits svg", ".playground")
    )
    assert min(each["width"] for each in moving) > 1.3 * max(each["width"] for each in still)
    assert max(each["height"] for each in whole) <= height


@pytest.mark.parametrize("theme", ["automatic", "forced"])
def test_a_chart_keeps_its_colours_when_the_browser_darkens_the_page(browser, theme):
    def brightness(selector):
        return imread(io.BytesIO(page.locator(selector).screenshot()))[2:-2, 2:-2, :3].mean(axis=2)

    # Tall enough that the sliders do not cover the chart.
    page = browser.new_page(offline=True, viewport={"width": 1280, "height": 1400})
    page.set_content(run_lab("cv-lambda").page())
    light = brightness("#chart-cv-lambda-fit svg")
    if theme == "automatic":
        page.context.new_cdp_session(page).send("Emulation.setAutoDarkModeOverride", {"enabled": True})
    else:
        page.emulate_media(forced_colors="active", color_scheme="dark")
    readings = brightness(".console dl")
    assert np.median(readings) < 0.2 and readings.max() > 0.8
    assert np.median(light) > 0.9
    assert (np.abs(brightness("#chart-cv-lambda-fit svg") - light) > 0.3).mean() < 0.001


@pytest.mark.parametrize(
    ("media", "width", "height"), [("screen", 1280, 720), ("screen", 360, 700), ("print", 690, 900)]
)
def test_it_fits_a_projector_a_phone_and_paper(page, media, width, height):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": height})
    found = page.evaluate(MEASURE)
    assert found["overflow"] == 0 and len(found["charts"]) == 41
    for chart in found["charts"]:
        assert chart["width"] > 300 and chart["height"] > 70 and chart["marks"] > 1, chart
        assert not chart["cut"], chart
    for name in NAMES if media == "screen" else ():
        # A chart and its sliders are in sight together.
        page.locator(f"#{name} .playground svg").first.evaluate("chart => chart.scrollIntoView()")
        chart, console = (
            page.locator(f"#{name} {part}").first.bounding_box() for part in ("svg", ".console")
        )
        assert console["y"] + console["height"] <= height + 1
        assert console["y"] >= chart["y"] + chart["height"] - 1


def test_without_scripts_the_first_frame_stands(browser, address, lab):
    page = browser.new_page(offline=True, java_script_enabled=False)
    page.goto(address)
    moderate = lab.summary()["shrinkage"]["lambdas"][1]
    assert read(page.locator("#shrinkage"), "alpha", "variance") == as_shown([0.01, moderate["variance"]])
    assert (
        page.locator("[data-draws]:not(.beyond)").count()
        == page.locator("[data-draws][d^=M]:not(.beyond)").count()
        > 30
    )
    assert page.locator("input:enabled, button:enabled").count() == 0
