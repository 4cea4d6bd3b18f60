import numpy as np
import pytest
from sklearn.svm import SVC

from orchestrator.plots.report import search_sections, write_report
from orchestrator.results.parameters import axes_of
from searchers import Float, Space
from tests.plots.cases import (
    result_of,
)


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


def test_a_report_says_what_was_searched():
    axes = axes_of(Space([{"gamma": Float(0.001, 10, log=True)}, {"gamma": ["scale", "auto"]}]))
    searched = search_sections(result_of([{"gamma": 1 / 3}], [1], axes=axes))[-1].blocks[1]
    assert searched.data["searched"] == ["0.001 to 10, numbers on a log scale; or scale, auto"]


def test_a_report_names_the_libraries_that_the_search_ran_with():
    facts = search_sections(result_of([{}], [1], libraries={"scikit-learn": "0.24"}))[-1].blocks[0]
    assert facts.values["Libraries"] == "scikit-learn 0.24"
