import pytest

from orchestrator.plots.report import Code, Facts, Finding, Section, Table, search_sections, write_report
from orchestrator.results.parameters import axes_of
from searchers import Space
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


def test_every_figure_draws(seen):
    assert len(seen.figures) == 20
    assert [figure["title"] for figure in seen.figures if not figure["marks"]] == []


def test_the_page_raises_no_error(seen):
    assert seen.errors == []


def test_the_page_makes_no_request(seen):
    assert seen.requests == []


def test_no_button_shares_a_figure(seen):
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


def test_a_table_sorts_by_value_with_blanks_last(seen):
    mixed = seen.page.locator(".table").nth(0)
    for numbers in (["-3", "1e-05", "0.1"], ["0.1", "1e-05", "-3"]):
        mixed.locator("th").dispatch_event("click")
        cells = mixed.locator("td").all_text_contents()
        assert (cells[:3], cells[-1]) == (numbers, "")


def test_a_long_table_shows_all_its_rows_on_request(seen):
    trials = seen.page.locator(".table").nth(1)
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


def test_a_folder_is_refused_as_the_path(tmp_path):
    with pytest.raises(IsADirectoryError, match="Name a file"):
        write_report(tmp_path, "New", [])
