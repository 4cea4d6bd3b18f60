"""The private names of scikit-learn and cloudpickle that the core reads. A failure here means one changed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import clone, config_context
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.metrics import check_scoring, get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.preprocessing import StandardScaler

from orchestrator import SearchCV
from orchestrator.evaluation import sklearn_private as private
from orchestrator.results import pickles
from orchestrator.results.fingerprint import estimators

FRAME = pd.DataFrame({"a": [1, 2, 3]}, index=[2, 1, 0])


def test_rows_are_taken_by_position():
    assert private.take_rows(FRAME, [0])["a"].tolist() == [1]


def test_rows_are_counted():
    assert private.count_rows(FRAME) == 3


def test_a_list_of_parameters_is_sliced_if_it_is_as_long_as_the_data():
    params = private.take_row_params(FRAME, {"per_row": [4, 5, 6], "other": [7]}, np.array([2]))
    assert params == {"per_row": [6], "other": [7]}


def test_only_parameters_with_a_value_for_each_row_are_sliced():
    whole = {"number": np.float64(2), "none": None, "short": np.ones(2), "pairs": [(1, 2)]}
    by_row = {"matrix": sparse.coo_matrix(np.eye(3)), "arrow": pa.array([4, 5, 6])}
    params = private.take_row_params(sparse.csr_array(np.ones((3, 2))), whole | by_row, np.array([2]))
    assert all(params[name] is value for name, value in whole.items())
    assert (params["matrix"].toarray().tolist(), params["arrow"].to_pylist()) == ([[0, 0, 1]], [6])


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error", ["r2", "explained_variance"]])
def test_scorers_that_cannot_be_read_give_the_same_scores(scoring, monkeypatch):
    X, y = load_diabetes(return_X_y=True)

    def results():
        refit = scoring[0] if isinstance(scoring, list) else True
        search = SearchCV(Ridge(), {"alpha": [0.1, 9]}, scoring=scoring, refit=refit, cv=3, backend="inline")
        return search.fit(X, y, sample_weight=np.linspace(1, 9, len(y))).result_

    known = results()
    monkeypatch.setattr(private, "_is_readable", lambda scorer: False)
    opaque = results()
    assert known.fits_saved > opaque.fits_saved == 0
    assert opaque.scores == pytest.approx(known.scores)


def test_a_scorer_with_a_renamed_attribute_counts_as_a_plain_callable():
    scorer, method, several = get_scorer("r2"), check_scoring(Ridge()), check_scoring(Ridge(), ["r2"])
    del scorer._score_func, method._estimator, several._scorers
    assert private.named_scorers(several) is None
    assert all(map(private.accepts_weights, (scorer, method, several)))
    assert (private.response_methods(scorer), private.metric_function(scorer)) == ((), None)


def test_a_scorer_shows_what_it_was_made_from():
    scorer = get_scorer("roc_auc")
    assert private.response_methods(scorer) == ("decision_function", "predict_proba")
    assert private.metric_function(scorer) is roc_auc_score
    assert private.settings(get_scorer("neg_mean_absolute_error")) == ({}, -1)


def test_a_scorer_shows_whether_it_takes_weights():
    assert private.accepts_weights(get_scorer("roc_auc")) is True
    assert private.accepts_weights(get_scorer("neg_max_error")) is False
    assert private.accepts_weights(check_scoring(Ridge())) is True
    assert private.accepts_weights(check_scoring(KernelDensity())) is False


def test_the_default_scorer_is_recognized():
    assert private.calls_score_method(check_scoring(Ridge()))


def test_a_scorer_of_several_metrics_shows_its_members():
    names = ["r2", "neg_max_error"]
    assert list(private.named_scorers(check_scoring(Ridge(), names))) == names


def test_arguments_are_validated():
    with pytest.raises(ValueError, match="'refit' parameter of GridSearchCV"):
        private.validate_params(GridSearchCV(Ridge(), {}, refit=3.5))


def test_fingerprints_know_all_that_a_clone_carries_beside_its_parameters():
    with config_context(enable_metadata_routing=True):
        scaler = clone(StandardScaler().set_output(transform="pandas").set_fit_request(sample_weight=True))
    carried = estimators.state(scaler, fitted=True)
    assert carried["fitted state"] == {}
    assert carried["set_output"] == {"transform": "pandas"}
    assert estimators.is_request(carried["metadata requests"])
    assert estimators.requests(carried["metadata requests"])["fit"] == {"sample_weight": True}


def test_a_class_that_returns_from_a_worker_keeps_its_own_methods():
    class Local:
        def method(self):
            return 1

    method = Local.method
    assert type(pickles.loads(pickles.dumps(Local()))) is Local
    assert Local.method is method
