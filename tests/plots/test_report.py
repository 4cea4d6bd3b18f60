import numpy as np
import pytest
from sklearn.svm import SVC

from orchestrator.plots.report import Code, Facts, Finding, Section, Table, search_sections, write_report
from orchestrator.results.parameters import axes_of
from searchers import Float, Space
from tests.browser import chromium, visit
from tests.plots.cases import JAPANESE, LONG, bowl, data_figures, grid, result_of

MARKUP = "</script><b>$x$%{y}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def seen(browser, tmp_path_factory):
    """One report with every kind of figure and block, and markup wherever a user's text goes."""
    result = bowl(30, (MARKUP, JAPANESE, LONG), searcher="GP()", metric_label=MARKUP, warnings={MARKUP: 2})
    table = Table({MARKUP: [0.1, None, "auto", 1e-05, -3.0, MARKUP]}, MARKUP)
    blocks = [table, MARKUP, Facts({MARKUP: MARKUP}), Code(MARKUP, MARKUP), *data_figures(MARKUP)]
    sections = search_sections(result, findings=[Finding(*[MARKUP] * 3)], extra=[Section(MARKUP, blocks)])
    path = write_report(tmp_path_factory.mktemp("report") / "report.html", MARKUP, sections, subtitle=MARKUP)
    with visit(browser, path) as seen:
        yield seen


def test_every_figure_draws_with_no_error_and_no_request(seen):
    assert len(seen.figures) == 20
    assert [figure["title"] for figure in seen.figures if not figure["marks"]] == []
    assert (seen.errors, seen.requests) == ([], [])
    buttons = seen.page.eval_on_selector_all(".modebar-btn", "all => all.map(b => b.dataset.title)")
    assert "Zoom" in buttons
    assert [title for title in buttons if "cloud" in title.lower() or "share" in title.lower()] == []


def test_the_winner_and_findings_come_first(seen):
    headings = seen.page.locator("h2").all_text_contents()
    assert headings == [
        "Winner",
        "Findings",
        "The search",
        MARKUP,
        "Trials",
        "Failures",
        "Warnings",
        "Reproduce",
    ]


def test_users_text_stays_text(seen):
    assert seen.page.title() == MARKUP
    assert seen.page.locator("b").count() == 0
    without = [f["title"] for f in seen.figures if MARKUP not in "".join(f["texts"])]
    assert without == ["Workers' timeline"]
    seen.page.evaluate(
        "Plotly.Fx.hover(document.querySelector('div.plot'), [{curveNumber: 2, pointNumber: 0}])"
    )
    assert f"{MARKUP} = " in seen.page.locator(".hovertext").first.text_content()


def test_tables_sort_by_value_and_show_more(seen):
    mixed, trials = (seen.page.locator(".table").nth(i) for i in range(2))
    for numbers in (["-3", "1e-05", "0.1"], ["0.1", "1e-05", "-3"]):
        mixed.locator("th").dispatch_event("click")
        cells = mixed.locator("td").all_text_contents()
        assert (cells[:3], cells[-1]) == (numbers, "")
    assert trials.locator("tbody tr").count() == 20
    trials.locator("th").nth(1).dispatch_event("click")
    trials.locator(".more").dispatch_event("click")
    assert trials.locator("td:nth-child(2)").all_text_contents() == [str(trial) for trial in range(30)]


def test_the_page_fits_a_phone(seen):
    seen.page.set_viewport_size({"width": 375, "height": 700})
    assert seen.page.evaluate("document.documentElement.scrollWidth") == 375


def test_ten_thousand_trials_fit_in_ten_megabytes(tmp_path):
    result = bowl(10_000, [f"{JAPANESE}{i}" for i in range(20)], folds=5)
    path = write_report(tmp_path / "report.html", "Long", search_sections(result))
    page = path.read_text("utf-8")
    assert path.stat().st_size < 10_000_000
    assert page.count("* plotly.js v") == 1
    assert "of 10,000 rows" in page


@pytest.mark.parametrize("status", [[], ["failed"], ["complete"]], ids=str)
def test_a_search_with_little_to_show_still_has_a_report(status, tmp_path):
    result = result_of([{}] * len(status), [1] * len(status), status)
    page = write_report(tmp_path / "new" / "report.html", "Short", search_sections(result)).read_text("utf-8")
    assert ("No candidate has been scored" in page) == (status != ["complete"])
    assert ("ValueError: bad" in page) == (status == ["failed"])


def test_the_code_in_a_report_builds_the_winner():
    params = {"C": np.float64(1 / 3), "gamma": "scale", "class_weight": {0: 2}, "random_state": None}
    code = search_sections(result_of([params], [1]))[-1].blocks[-1].text
    scope = {"estimator": SVC(gamma=9), "X": [[0], [1]], "y": [0, 1]}
    exec(code, scope)
    assert {name: scope["model"].get_params()[name] for name in params} == params


def test_a_report_says_what_was_searched_and_with_which_libraries():
    axes = axes_of(Space([{"gamma": Float(0.001, 10, log=True)}, {"gamma": ["scale", "auto"]}]))
    result = result_of([{"gamma": 1 / 3}], [1], axes=axes, libraries={"scikit-learn": "0.24"})
    facts, searched, *_ = search_sections(result)[-1].blocks
    assert searched.data["searched"] == ["0.001 to 10, numbers on a log scale; or scale, auto"]
    assert facts.values["Libraries"] == "scikit-learn 0.24"


def test_a_report_holds_no_credentials(tmp_path):
    text = "Model(api_key='hunter2')"
    space = {"token": ["hunter2", "hunter22"], "url": ["db://me:hunter2@a", "db://me:hunter2@b"]}
    result = result_of(
        grid(**space), range(4), estimator=text, warnings={text: 1}, axes=axes_of(Space(space))
    )
    sections = search_sections(result, extra=[Section("More", [text, Code(text, text)])])
    assert (
        write_report(tmp_path / "r.html", "", sections, subtitle=text).read_text("utf-8").count("hunter2")
        == 0
    )


def test_a_failed_write_leaves_the_old_report(tmp_path):
    path = write_report(tmp_path / "report.html", "Old", [Section("Only", ["text"])])
    with pytest.raises(TypeError, match="not int"):
        write_report(path, "New", [Section("Only", [1])])
    assert list(tmp_path.iterdir()) == [path]
    assert "<h1>Old</h1>" in path.read_text("utf-8")
    with pytest.raises(IsADirectoryError, match="Name a file"):
        write_report(tmp_path, "New", [])
