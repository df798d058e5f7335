"""The pages in real Chromium."""

import json

import numpy as np
import pandas as pd
import pytest
from report.made import clean_table, load, noisy_trials, report_of

from medalist.model.trials.trial import Trial
from medalist.report.exploration import explore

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

# Every text on the page that is cut off, lies outside its card or cell, or is printed over another.
MISPLACED_TEXTS = """() => {
    const faults = [];
    const overlap = (a, b, slack) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > slack[0]
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > slack[1];
    const compare = (boxes, slack) => boxes.forEach((a, i) => boxes.slice(i + 1).forEach(
        (b) => overlap(a, b, slack) && faults.push(`"${a.text}" overlaps "${b.text}"`)));
    if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
    for (const card of document.querySelectorAll("nav, header, .headlines div, aside, article, dialog[open]")) {
        const boxes = [], walker = document.createTreeWalker(card, NodeFilter.SHOW_TEXT);
        while (walker.nextNode()) {
            const node = walker.currentNode, range = document.createRange(), text = node.data.trim();
            if (!text || !node.parentElement.checkVisibility()) continue;
            const limits = [card, node.parentElement.closest("td, th, .matrix > *, .scroll") ?? card]
                .map((box) => box.getBoundingClientRect());
            range.selectNodeContents(node);
            for (const { left, right, top, bottom } of range.getClientRects()) {
                if (right - left < 5) continue;  // a space that hangs at the end of a line
                const isOut = limits.some((box) => left < box.left - 1 || right > box.right + 1);
                if (isOut) faults.push(`"${text}" sticks out`);
                boxes.push({ text, left, right, top, bottom, list: node.parentElement.closest(".scroll") });
            }
        }
        Map.groupBy(boxes, (box) => box.list).forEach((group) => compare(group, [1, 4]));
    }
    for (const list of document.querySelectorAll(".scroll")) {
        if (list.scrollWidth > list.clientWidth + 1) faults.push(`${list.innerText.slice(0, 40)} scrolls sideways`);
    }
    const canvases = (node) => [...(node.shadowRoot ?? node).children].flatMap(
        (child) => child.tagName === "CANVAS" ? [child] : canvases(child));
    for (const canvas of [...document.querySelectorAll(".chart")].flatMap(canvases)) {
        compare(canvas.texts ?? [], [0, 0]);
        for (const { text, left, right, top, bottom } of canvas.texts ?? []) {
            const isCut = left < 0 || top < 0 || right > canvas.width || bottom > canvas.height;
            if (isCut) faults.push(`"${text}" is cut off`);
        }
    }
    return faults;
}"""


def draw_all(page):
    page.set_viewport_size(
        {"width": page.viewport_size["width"], "height": page.evaluate("document.body.scrollHeight")}
    )
    page.wait_for_function("() => !document.querySelector('.chart:not(.drawn)')")
    return page.evaluate(COLOURED_PIXELS)


def tip_at(page, chart, share):
    """The tooltip at some share of a chart's width."""
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    page.mouse.move(box["x"] + box["width"] * share, box["y"] + box["height"] / 3, steps=2)
    tip = page.locator(".tip:visible").first.text_content()
    page.mouse.move(0, 0)
    page.locator(".tip:visible").first.wait_for(state="hidden")
    return tip


def full_report(table, folder, count=6, **settings):
    competition, folds = load(table, folder, **settings)
    trials = noisy_trials(competition, folds, count)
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
    assert len(pixels) >= 7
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
    classes = page.locator("#errors .matrix > span").all_inner_texts()
    assert set(ODD_NAMES) <= {text.rsplit(" ", 1)[0] for text in classes}
    assert (
        page.locator("#errors .matrix div").first.get_attribute("title").startswith("actual: $$x$$\npredicted: $$x$$")
    )
    for name in ODD_NAMES[:3]:
        column = page.locator("#columns article", has=page.locator("h3", has_text=name))
        assert tip_at(page, column.locator(".chart").last, 0.55).startswith(f"{name}: ")
    page.locator("#leaderboard tr", has_text="svm").get_by_role("button").click()
    assert page.locator("dialog h3").inner_text() == "svm-cccccc"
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
    frame.locator("nav a", has_text="Columns").click()
    frame.locator("#columns .chart.drawn").first.wait_for()
    assert frame.locator("h1").inner_text() == "Exploration"
    assert page.evaluate("Bokeh") == "theirs"


def weekly_sales():
    """Far more rows than a run's sample, with one week that stands out."""
    weeks = pd.date_range("2010-02-05", periods=150, freq="7D")
    table = pd.MultiIndex.from_product([weeks, range(120)], names=["Date", "shop"]).to_frame(index=False)
    table["y"] = np.random.default_rng(0).lognormal(9, 1, len(table)) * np.where(table["Date"] == "2010-12-24", 2, 1)
    return table


def test_the_time_chart_shows_the_true_mean_of_every_week(visit, tmp_path):
    table = weekly_sales()
    true = table[:12_000].groupby("Date")["y"].mean()
    page = visit(explore(*load(table, tmp_path), thorough=False).html())
    chart = page.locator("article", has_text="Over Date").locator(".chart")
    chart.scroll_into_view_if_needed()
    page.wait_for_function("chart => chart.matches('.drawn')", arg=chart.element_handle())
    drawn = chart.evaluate("""chart => {
        const { model } = [...Bokeh.index].find((view) => view.el.parentElement === chart);
        const { x, y } = model.renderers.find(({ glyph }) => glyph.type === "Scatter").data_source.data;
        return JSON.stringify([[...x], [...y]]);
    }""")
    x, y = json.loads(drawn)
    assert pd.to_datetime(x, unit="ms").round("D").tolist() == true.index.tolist()
    assert y == pytest.approx(true.tolist(), rel=1e-4)
    date, mean, rows = tip_at(page, chart, 0.5).split("\n")
    assert (mean, rows) == (f"mean y: {true[date.removeprefix('Date: ')]:,.0f}", "rows: 120")


@pytest.fixture(scope="module")
def crowded_page(tmp_path_factory):
    """Long names, large numbers, many classes, dates, texts and a side table."""
    random, table = np.random.default_rng(0), clean_table(900)
    for place in range(7):
        table[f"number_{place}_whose_name_goes_on_and_on_without_a_space"] = table["a"] + random.normal(size=900)
    table = table.assign(
        y=pd.qcut(table["y"], 13, labels=[f"a rather long class name {n}" for n in range(13)]).astype(str),
        revenue=random.lognormal(16, 1, 900) * np.where(np.arange(900) < 600, 1, 9),
        day=random.permutation(pd.date_range("2015-01-01", periods=900)),
        review=["https://example.org/" + "x" * 80 + f" was order {row} and it was good" for row in range(900)],
        shop=random.choice([f"shop_with_a_very_long_name_{n}" for n in range(40)], 900),
    )
    shops = pd.DataFrame({"shop": table["shop"].unique(), "floor_area_in_square_metres": np.arange(40) * 1234.5})
    folder = tmp_path_factory.mktemp("crowded")
    return full_report(table, folder, count=12, metric="mlogloss", tables={"shops": shops}).html()


@pytest.mark.parametrize("width", [390, 768, 1280])
def test_no_text_is_clipped_or_overlaps(visit, crowded_page, width):
    page = visit(crowded_page, width)
    draw_all(page)
    assert page.locator("#doubts, #next, #tuning, #tables").count() == 4
    assert len(page.evaluate("[...painted]")) > 30
    assert page.evaluate(MISPLACED_TEXTS) == []


def test_the_layout_check_notices_clipping_and_overlap(visit):
    cut, over = "<td style='display:block;width:9px'>overlong", "<p>one</p><p style='margin-top:-34px'>two</p>"
    page = visit(f"<!doctype html><link rel=icon href=data:,><article><table><tr>{cut}</table>{over}</article>")
    assert {'"overlong" sticks out', '"one" overlaps "two"'} <= set(page.evaluate(MISPLACED_TEXTS))


def test_tab_goes_on_from_the_section_that_was_jumped_to(visit, crowded_page):
    page = visit(crowded_page)
    page.locator("nav a", has_text="Columns").click()
    top = page.evaluate("scrollY")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('section').id") == "columns"
    assert page.evaluate("scrollY") == top > 1000
