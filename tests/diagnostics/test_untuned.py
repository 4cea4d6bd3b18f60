"""With the user's space, the summary says so when the untuned model was better."""

import pickle

import pytest
from sklearn.pipeline import Pipeline

from orchestrator import GridSearchCV, SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl, notes

BETTER = "The untuned model was better"


def searched(model, values, X=X_TINY, **settings):
    return SearchCV(model, {"a": values}, cv=2, backend="inline", **settings).fit(X, Y_TINY)


def test_the_summary_gives_the_better_untuned_score():
    untuned = searched(Bowl(), [0.3]).best_score_
    assert f"{BETTER}, at {untuned:.5g}." in str(searched(Bowl(a=0.3), [2, 3]).result_)


def test_the_summary_is_silent_when_tuning_helped():
    assert "untuned" not in str(searched(Bowl(a=5), [2, 3]).result_)


def test_lower_is_better_for_a_loss():
    search = searched(Bowl(a=1), [2, 3], scoring=lambda model, X, y: model.a, direction="minimize")
    assert f"{BETTER}, at 1." in str(search.result_)


@pytest.mark.parametrize(("own", "more_fits"), [(0.3, 2), (2, 0)])
def test_only_a_summary_fits_it_once_and_only_if_it_was_no_candidate(own, more_fits, tmp_path):
    search = searched(Bowl(a=own, log=tmp_path / "log"), [2, 3])
    assert len(notes(tmp_path / "log")) == 5
    assert str(search.result_) == str(search.result_)
    assert len(notes(tmp_path / "log")) == 5 + more_fits


def test_it_is_not_fitted_beyond_a_time_budget():
    search = searched(Bowl(a=0.3, pause=0.01), [2], time_budget=0.001)
    assert "The untuned model was not scored" in str(search.result_)


def test_it_is_not_scored_on_data_that_has_changed():
    X = X_TINY.copy()
    search = searched(Bowl(a=0.3), [2], X)
    X += 1
    assert "The untuned model was not scored" in str(search.result_)


def test_a_pickle_holds_no_data():
    assert X_TINY.tobytes() not in pickle.dumps(searched(Bowl(a=0.3), [2]))


def test_an_estimator_that_is_only_a_frame_is_passed_over():
    search = SearchCV(Pipeline([("m", Bowl(a=1, fail_above=0))]), {"m": [Bowl()]}, cv=2, error_score="raise")
    assert "untuned" not in str(search.set_params(backend="inline").fit(X_TINY, Y_TINY).result_)


def test_a_drop_in_never_fits_it():
    assert "untuned" not in str(GridSearchCV(Bowl(a=0.3), {"a": [2]}, cv=2).fit(X_TINY, Y_TINY).result_)
