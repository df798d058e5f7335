"""The pages in real Chromium."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from report.made import clean_table, load, noisy_trials, report_of

from medalist.model.trials.trial import Trial
from medalist.report.exploration import explore

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
ODD_NAMES = ["<script>window.ran=1</script>", "</script><b id=made>", "$$x$$", "血糖", "@y {{ 7*7 }} <!--"]

# How many pixels of each chart are coloured rather than grey: axes and grid lines alone give none.
COLOURED_PIXELS = """() => {
    const canvases = (node) => [...(node.shadowRoot ?? node).children].flatMap(
        (child) => child.tagName === "CANVAS" ? [child] : canvases(child));
    return [...document.querySelectorAll(".chart")].map((chart) => {
        const [canvas] = canvases(chart);
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        let count = 0;
        for (let i = 0; i < data.length; i += 4) count += Math.abs(data[i] - data[i + 2]) > 40;
        return count;
    });
}"""
RECORD_CANVAS_TEXT = """
    window.painted = new Set();
    const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
        painted.add(text);
        fillText.call(this, text, ...place);
    };
"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file. Afterwards the page must have logged nothing and asked for nothing else."""
    page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    path, complaints = tmp_path / "page.html", []
    page.set_default_timeout(120_000)
    page.add_init_script(RECORD_CANVAS_TEXT)
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    page.on("request", lambda request: request.url != path.as_uri() and complaints.append(request.url))

    def visit(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert [text for text in complaints if "willReadFrequently" not in text] == []


def draw_all(page):
    page.set_viewport_size({"width": 1280, "height": page.evaluate("document.body.scrollHeight")})
    page.wait_for_function("() => !document.querySelector('.chart:not(.drawn)')")
    return page.evaluate(COLOURED_PIXELS)


def full_report(table, folder, **settings):
    competition, folds = load(table, folder, **settings)
    trials = noisy_trials(competition, folds)
    failed = Trial("cccccc", "svm", status="failed", reason=ODD_NAMES[0])
    submissions = pd.DataFrame(
        {"name": ODD_NAMES[:3], "cv": [1, 2, 3], "cv_error": 0.1, "public": [1.1, 2.2, np.nan], "final": False}
    )
    return report_of(competition, folds, [*trials, failed], trials[-1], submissions)


@pytest.mark.parametrize(
    ("metric", "targets", "expected"),
    [
        ("rmsle", lambda t: {"y": np.exp(t["y"])}, "Residuals"),
        ("rmse", lambda t: {"y": t["y"], "z": t["y"] + t["c"]}, "Actual against predicted"),
        ("f1", lambda t: {"y": t["y"] > 0}, "Calibration"),
        ("auc", lambda t: {"y": (t["y"] > 0) * 1, "z": (t["c"] > 1) * 1}, "Calibration"),
        ("mlogloss", lambda t: {"y": pd.qcut(t["y"], 3, labels=list("xyz")).astype(str)}, "Confusion matrix"),
        ("qwk", lambda t: {"y": pd.qcut(t["y"], 4, labels=False) + 1}, "Confusion matrix"),
    ],
)
def test_every_chart_is_drawn_for_each_kind_of_task(visit, tmp_path, metric, targets, expected):
    table = clean_table(600)
    labels = targets(table)
    table = table[["a", "colour"]].assign(**labels)
    page = visit(full_report(table, tmp_path, metric=metric, target=list(labels)).html())
    pixels = draw_all(page)
    assert len(pixels) >= 10
    assert min(pixels) > 20
    assert {expected, "The worst rows", "Local against public"} <= set(page.locator("h3").all_inner_texts())


def test_dates_and_texts_are_drawn(visit, tmp_path):
    table = clean_table(600)[["a", "y"]].assign(
        day=pd.date_range("2020-01-01", periods=600),
        review=[f"这家店 the food of order {row} was " + "very " * (row % 9) + "good" for row in range(600)],
    )
    page = visit(explore(*load(table, tmp_path)).html())
    assert min(draw_all(page)) > 20
    assert "这家店 the food" in page.locator("blockquote").first.inner_text()
    assert "Over day" in page.locator("h3").all_inner_texts()


def test_odd_names_and_cells_stay_text(visit, tmp_path):
    table = clean_table(600).rename(columns=dict(zip(["a", "b", "c", "colour"], ODD_NAMES, strict=False)))
    table[ODD_NAMES[4]] = ODD_NAMES * 120
    table["y"] = pd.qcut(table["y"], 5, labels=ODD_NAMES).astype(str)
    page = visit(full_report(table, tmp_path, metric="mlogloss").html())
    draw_all(page)
    assert set(ODD_NAMES) <= {text.split("\n")[0].strip() for text in page.locator("#columns td").all_inner_texts()}
    assert {"$$x$$", "血糖", "</script><b id=made>"} <= set(page.evaluate("[...painted]"))

    chart = page.locator("#errors .chart").first
    box = chart.bounding_box()
    tips = set()
    for step in range(1, 14):
        page.mouse.move(box["x"] + box["width"] * 0.65, box["y"] + box["height"] * step / 18)
        page.wait_for_timeout(40)
        tips |= {tip.split("\n")[0] for tip in page.locator(".tip").all_text_contents()}
    assert tips == set(ODD_NAMES)
    assert page.evaluate("window.ran") is None
    assert page.locator("#made").count() == 0


def test_the_leaderboard_sorts_by_number_with_blanks_last(visit, tmp_path):
    table = clean_table(600)
    table["y"] *= 10  # scores on both sides of 10, which sort otherwise as text
    report = full_report(table, tmp_path)
    scores = sorted(trial.score for trial in report.trials[:-1])
    assert scores[0] < 10 < scores[-1]
    page = visit(report.html())
    for expected in (scores, scores[::-1]):
        page.locator("#leaderboard th", has_text="rmse").click()
        *shown, blank = page.locator("#leaderboard td:nth-child(3)").all_inner_texts()
        assert [float(text) for text in shown] == pytest.approx(expected, abs=1e-3)
        assert blank == "–"


def test_a_notebook_shows_the_page_apart_from_its_own_scripts(visit, tmp_path):
    exploration = explore(*load(clean_table(600), tmp_path), thorough=False)
    page = visit(f"<!doctype html><meta charset=utf-8><script>Bokeh = 'theirs'</script>{exploration._repr_html_()}")
    frame = page.frame_locator("iframe")
    frame.locator("nav a", has_text="Relations").click()
    frame.locator("#relations .chart.drawn").wait_for()
    assert frame.locator("h1").inner_text() == "Exploration"
    assert page.evaluate("Bokeh") == "theirs"
