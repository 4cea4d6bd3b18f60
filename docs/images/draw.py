"""Redraw the tutorial's pictures from its own code: `python -m docs.images.draw`. Needs Chromium."""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.plots.report import Section, write_report
from tests.browser import chromium, visit

HERE = Path(__file__).resolve().parent

with TemporaryDirectory() as folder, chdir(folder):
    made: dict = {}
    for block in re.findall(r"```python\n(.*?)```", (HERE.parent / "tutorial.md").read_text(), re.DOTALL):
        exec(block, made)
    figures = {"landscape": made["landscape"]}
    figures |= {name: made[name].plot() for name in ("validation", "learning", "nested")}
    page = write_report("pictures.html", "Pictures", [Section("Tutorial", list(figures.values()))])
    with chromium() as browser, visit(browser, page, width=800) as seen:
        for name, drawn in zip(figures, seen.page.locator("figure").all(), strict=True):
            drawn.screenshot(path=HERE / f"{name}.png")
