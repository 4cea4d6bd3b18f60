"""The manual's code and the examples run. `make docs` checks the manual's links.

A block marked `python` is run, after the page's earlier blocks. A block marked `py` needs Ray, a cluster or
the reader's own data, and is only compiled.
"""

import re
import runpy
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.versions import needs_validation_set

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
CHANGELOG = ROOT / "CHANGELOG.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))
# The demo takes a minute, and is a sweep like those that the command line's tests run.
EXAMPLES = [path for path in sorted((ROOT / "examples").glob("*.py")) if path.name != "demo.py"]
PUBLIC_PACKAGES = ["orchestrator", "orchestrator.plots", "orchestrator.plots.report", "searchers"]


def blocks(page, language="python"):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def page_case(page):
    return pytest.param(page, id=page.name, marks=needs_validation_set if page.name == "search.md" else ())


@pytest.mark.parametrize("page", [page_case(page) for page in MANUAL if blocks(page)])
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "page.py").write_text("\n".join(blocks(page)), encoding="utf-8")
    defined = runpy.run_path(str(script), run_name="__main__")
    assert any(not name.startswith("__") for name in defined)


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page, "py")], ids=lambda page: page.name)
def test_the_code_that_is_not_run_compiles(page):
    for block in blocks(page, "py"):
        compile(block, page.name, "exec")


def in_a_notebook(cells, folder):
    """What a real kernel shows for the cells, none of which may print a warning."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook).execute(cwd=str(folder))
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    return outputs


def test_the_readmes_code_runs_in_a_notebook_without_a_warning(tmp_path):
    *_, figure = in_a_notebook([*blocks(README), "search.result_.plot.history()"], tmp_path)
    assert "application/vnd.plotly.v1+json" in figure.data


def test_tpe_loads_optuna_in_a_notebook_without_its_warning_about_widgets(tmp_path):
    cell = """
import sys
from searchers import TPE, Float, Problem, Space

study = TPE(n_initial=3).start(Problem(Space({"x": Float(0, 1)}), seed=0))
for number in range(4):
    study.tell(number, study.ask()["x"])
assert "optuna" in sys.modules
"""
    assert in_a_notebook([cell], tmp_path) == []


def example_case(path):
    return pytest.param(path, id=path.name, marks=pytest.mark.ray if path.stem == "tune_logger" else ())


@pytest.mark.parametrize("example", [example_case(path) for path in EXAMPLES])
def test_an_example_runs_and_says_what_it_found(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out.strip()


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, CHANGELOG], ids=lambda page: page.name)
def test_the_links_of_a_page_outside_the_manual_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def public_names(package):
    """The names that a package exports. `searchers` leaves the one that imports Ray out of `__all__`."""
    names = set(import_module(package).__all__)
    return names | {"TuneSearcher"} if package == "searchers" else names


@pytest.mark.parametrize("package", PUBLIC_PACKAGES)
def test_the_reference_has_every_public_name(package):
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    documented = set(re.findall(rf"^::: {re.escape(package)}\.(\w+)$", reference, re.MULTILINE))
    # The ranges that `orchestrator` exports again are documented once, under `searchers`.
    documented_elsewhere = public_names("searchers") if package == "orchestrator" else set()
    assert documented == public_names(package) - documented_elsewhere
