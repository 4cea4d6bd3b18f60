"""Open an HTML file in headless Chromium, and see what it did."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import sync_playwright

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_FIGURES = """() => [...document.querySelectorAll("figure")].map((figure) => ({
    title: figure.querySelector("h3")?.textContent ?? "",
    marks: [...figure.querySelectorAll(".subplot :is(.plot, .overplot) :is(path, image)")].filter((mark) => {
        const box = mark.getBoundingClientRect();
        return box.width > 0 || box.height > 0;
    }).length,
    texts: [...figure.querySelectorAll("svg text")].map((text) => text.textContent),
}))"""


@dataclass
class Visit:
    #: Playwright's page, for clicks and screenshots.
    page: Any
    #: Console errors, which include what the page's security policy refused, and uncaught exceptions.
    errors: list[str] = field(default_factory=list)
    #: Every address that the page asked for, other than its own. The browser is offline.
    requests: list[str] = field(default_factory=list)

    @property
    def figures(self):
        """For each figure: its `title`, how many `marks` it drew, and its `texts`."""
        return self.page.evaluate(_FIGURES)


@contextmanager
def chromium():
    """A browser, or a skipped test where there is none."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        pytest.skip(f"none of {', '.join(_PROGRAMS)} is on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, path, width=1100):
    """Load a report, and wait until it has drawn its figures."""
    address = Path(path).resolve().as_uri()
    with browser.new_context(viewport={"width": width, "height": 800}, offline=True) as context:
        seen = Visit(context.new_page())
        seen.page.on("console", lambda message: message.type == "error" and seen.errors.append(message.text))
        seen.page.on("pageerror", lambda error: seen.errors.append(str(error)))
        seen.page.on("request", lambda request: request.url != address and seen.requests.append(request.url))
        seen.page.goto(address)
        seen.page.wait_for_selector("body[data-ready]", state="attached", timeout=90_000)
        yield seen


def check_report(path):
    """Assert that every figure draws, with no error and no request; return the figures."""
    with chromium() as browser, visit(browser, path) as seen:
        figures = seen.figures
    blank = [figure["title"] for figure in figures if not figure["marks"]]
    assert not any([seen.errors, seen.requests, blank]), f"{seen.errors=}, {seen.requests=}, {blank=}"
    return figures
