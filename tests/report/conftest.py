"""Real Chromium, offline."""

import os
import shutil

import pytest

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]

# Each canvas keeps the boxes of the texts that were last painted on it, which the DOM cannot show.
RECORD_CANVAS_TEXT = """
    window.painted = new Set();
    const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        const size = this.measureText(text), at = this.getTransform().transformPoint({ x, y });
        painted.add(text);
        if (text.trim()) (this.canvas.texts ??= []).push({
            text, left: at.x - size.actualBoundingBoxLeft, right: at.x + size.actualBoundingBoxRight,
            top: at.y - size.actualBoundingBoxAscent, bottom: at.y + size.actualBoundingBoxDescent,
        });
        fillText.call(this, text, x, y);
    };
    CanvasRenderingContext2D.prototype.clearRect = function (...area) {
        this.canvas.texts = [];
        clearRect.call(this, ...area);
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
    page.set_default_timeout(60_000)
    page.add_init_script(RECORD_CANVAS_TEXT)
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    page.on("request", lambda request: request.url != path.as_uri() and complaints.append(request.url))

    def visit(html, width=1280):
        path.write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert [text for text in complaints if "willReadFrequently" not in text] == []
