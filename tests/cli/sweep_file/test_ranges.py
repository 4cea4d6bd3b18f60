import sys

import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.searches import build_datasets
from tests.cli.sweep_file.mixed import DATA

OWN = """
from sklearn.dummy import DummyClassifier

class Model(DummyClassifier):
    def __init__(self, unset=None, zero=0, count=3, share=0.5):
        self.unset, self.zero, self.count, self.share = unset, zero, count, share
"""
FOREST, XGBOOST = "sklearn.ensemble.RandomForestClassifier", "xgboost.XGBClassifier"
NEIGHBOURS = "sklearn.neighbors.KNeighborsClassifier"


@pytest.fixture
def read(load, tmp_path):
    """Gives the kind of a model's one range, and the notes that name `type`."""
    (tmp_path / "own_ranges.py").write_text(OWN)

    def read(estimator, name, bounds, more=""):
        model = f"{{estimator: {estimator}, preprocess: false, space: {{{name}: {{{bounds}}}{more}}}}}"
        (data,) = build_datasets(load(DATA + f"models: {{m: {model}}}"))
        return type(data.searches["m"].space[0][name]).__name__, [n for n in data.notes if "`type" in n]

    yield read
    sys.modules.pop("own_ranges", None)


@pytest.mark.parametrize(
    ("estimator", "name", "bounds", "kind"),
    [
        (XGBOOST, "gamma", "low: 0, high: 1", "Float"),
        (XGBOOST, "min_child_weight", "low: 1, high: 10", "Float"),
        (XGBOOST, "n_estimators", "low: 10, high: 1e3", "Int"),
        ("sklearn.svm.SVC", "gamma", "low: 0, high: 1", "Float"),
        ("sklearn.svm.SVC, params: {C: 1}", "C", "low: 1, high: 100", "Float"),
        (FOREST, "max_samples", "low: 0, high: 1", "Float"),
        (FOREST, "max_features", "low: 1, high: 4", "Int"),
        (FOREST, "max_depth", "low: 2, high: 1e2", "Int"),
        (NEIGHBOURS, "p", "low: 1.0, high: 2.0", "Float"),
        ("own_ranges.Model", "count", "low: 1, high: 1e2", "Int"),
        ("own_ranges.Model", "share", "low: 0, high: 1", "Float"),
        ("own_ranges.Model", "unset", "low: 0.0, high: 1.0", "Float"),
        ("own_ranges.Model", "unset", "low: 0, high: 1, type: int", "Int"),
        ("own_ranges.Model", "unset", "low: 0, high: 1, type: float", "Float"),
    ],
)
def test_a_range_gives_what_its_parameter_takes(read, estimator, name, bounds, kind):
    assert read(estimator, name, bounds) == (kind, [])


def test_a_range_follows_the_estimator_that_the_space_puts_in(read):
    bagging, inner = "sklearn.ensemble.BaggingClassifier", ", estimator: [{estimator: sklearn.svm.SVC}]"
    assert read(bagging, "estimator__C", "low: 1, high: 9", inner) == ("Float", [])


@pytest.mark.parametrize(("estimator", "name"), [("own_ranges.Model", "unset"), (NEIGHBOURS, "p")])
def test_a_guess_of_integers_is_noted(read, estimator, name):
    kind, (note,) = read(estimator, name, "low: 1, high: 3")
    assert kind == "Int"
    assert f"models.m.space.{name} takes whole numbers only" in note


@pytest.mark.parametrize("name", ["unset", "zero"])
def test_zero_to_one_is_never_guessed(read, name):
    with pytest.raises(InputError, match=f"space.{name}: .*`type: float` or `type: int`"):
        read("own_ranges.Model", name, "low: 0, high: 1")


def test_a_misspelt_name_is_not_called_ambiguous(read):
    with pytest.raises(InputError, match="Did you mean 'gamma'"):
        read("sklearn.svm.SVC", "gama", "low: 0, high: 1")
