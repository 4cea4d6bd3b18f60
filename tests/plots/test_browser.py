import pytest

from tests.browser import check_report, chromium, visit


def test_a_visit_records_what_went_wrong(tmp_path):
    page = tmp_path / "page.html"
    page.write_text("<body data-ready><img src='missing.png'><script>throw Error('broken')</script>")
    with chromium() as browser, visit(browser, page) as seen:
        assert "broken" in seen.errors
        assert seen.requests == [(tmp_path / "missing.png").as_uri()]


def test_a_blank_figure_fails_the_check(tmp_path):
    page = tmp_path / "page.html"
    page.write_text("<body data-ready><figure><h3>Blank</h3></figure>")
    with pytest.raises(AssertionError, match="Blank"):
        check_report(page)
