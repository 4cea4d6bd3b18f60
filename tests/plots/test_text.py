from orchestrator.plots.text import column_format, plain, shorten, width
from tests.plots.cases import JAPANESE, LONG


def test_long_names_keep_both_ends():
    assert shorten(LONG, 31) == "preprocessor…interaction_degree"
    assert 18 <= width(shorten(JAPANESE, 20)) <= 20


def test_plotly_finds_no_markup_in_a_label():
    assert plain("<b>$x$</b>\n%{y} &amp;") == "&lt;b&gt;&#36;x&#36;&lt;/b&gt; %&#123;y} &amp;amp;"


def test_columns_line_up_unless_that_would_hide_a_value():
    assert column_format([0.5, 0.96666666, None], 5) == ".5f"
    assert column_format([0.1, 10.0], 5) == ".1f"
    assert column_format([1e-6, 10.0], 5) == ".5g"
