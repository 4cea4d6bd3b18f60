import pickle
from functools import partial

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from orchestrator import Float, GridSearchCV, RandomizedSearchCV, SearchCV, load, nested_cv
from orchestrator.results.storage import StorageError
from tests import reference_data
from tests.versions import needs_weighted_oracle

X, y = load_diabetes(return_X_y=True, as_frame=True)
IRIS = load_iris(return_X_y=True)
ALPHAS = {"alpha": [0.001, 0.1, 1]}


def test_the_solubility_case():
    table = reference_data.read("logSdataset1290.csv", index_col=0)
    table = table[~table.iloc[:, 1:].duplicated()].drop(columns="Ipc")
    search = SearchCV(
        make_pipeline(StandardScaler(), VarianceThreshold(), PLSRegression()),
        {"plsregression__n_components": range(1, 20)},
        scoring="neg_mean_absolute_error",
        cv=KFold(5, shuffle=True, random_state=0),
        backend="inline",
    )
    nested = nested_cv(search, table.iloc[:, 1:], table.iloc[:, 0], cv=KFold(5, shuffle=True, random_state=1))
    assert [each["plsregression__n_components"] for each in nested.best_params] == [14, 19, 14, 6, 6]
    expected = {"q2": 0.8764380830, "mae": 0.5299410552, "rmse": 0.7147369296}
    assert {name: nested.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    assert nested.predictions["index"].to_pylist() == table.index.tolist()


@pytest.mark.parametrize(
    ("kind", "backend"),
    [(SearchCV, "inline"), (GridSearchCV, "inline"), (SearchCV, "local"), (SearchCV, "ray")],
)
@needs_weighted_oracle
def test_groups_and_weights_reach_both_levels(kind, backend):
    rng = np.random.default_rng(0)
    groups, weights = rng.integers(12, size=len(y)), rng.random(len(y))
    search = kind(Ridge(), ALPHAS, cv=GroupKFold(3))
    nested = nested_cv(search, X, y, cv=3, groups=groups, sample_weight=weights, backend=backend)
    for fold, (train, test) in enumerate(GroupKFold(3).split(X, y, groups)):
        theirs = model_selection.GridSearchCV(Ridge(), ALPHAS, cv=GroupKFold(3))
        theirs.fit(X.iloc[train], y[train], groups=groups[train], sample_weight=weights[train])
        assert nested.searches[fold].best_score_ == pytest.approx(theirs.best_score_)
        score = theirs.best_estimator_.score(X.iloc[test], y[test], sample_weight=weights[test])
        assert nested.scores[fold] == pytest.approx(score)
        np.testing.assert_allclose(nested.predictions["predicted"].take(test), theirs.predict(X.iloc[test]))
    assert not hasattr(search, "best_params_")


def test_each_outer_fold_is_the_search_fitted_on_its_rows_alone():
    search = SearchCV(SVC(), {"C": Float(0.01, 100, log=True)}, searcher="tpe", n_trials=8, random_state=0)
    nested = nested_cv(search.set_params(backend="inline"), *IRIS, cv=2)
    for split, inner in zip(nested.splits, nested.searches, strict=True):
        assert search.fit(*(part[split.train] for part in IRIS)).result_.params == inner.result_.params
    assert nested.importances["feature"][0].as_py() == "x2"
    assert len(nested.plot.all()) == 3


def test_noise_stays_at_chance():
    rng = np.random.default_rng(0)
    search = SearchCV(make_pipeline(SelectKBest(), SVC()), {"selectkbest__k": [2, 5, 10, 20]}, cv=3)
    nested = nested_cv(search, rng.normal(size=(200, 500)), np.arange(200) % 2, backend="inline")
    assert abs(nested.score - 0.5) < 0.11  # Three standard errors.


@pytest.mark.filterwarnings("error")
def test_leave_one_out_has_a_pooled_score():
    search = SearchCV(Ridge(), {"alpha": [0.1]}, cv=2, backend="inline")
    nested = nested_cv(search, X[:15], y[:15], cv=LeaveOneOut(), scoring=["neg_max_error"])
    errors = y[:15] - model_selection.cross_val_predict(Ridge(0.1), X[:15], y[:15], cv=LeaveOneOut())
    assert nested.score == nested.metrics["q2"] == pytest.approx(1 - (errors**2).mean() / y[:15].var(ddof=0))
    assert nested.metrics["neg_max_error"] == pytest.approx(-errors.abs().max())


def test_coefficients_keep_their_names_when_folds_drop_different_columns():
    search = SearchCV(make_pipeline(SelectKBest(f_regression, k=5), Ridge()), {"ridge__alpha": [0.1]}, cv=2)
    nested = pickle.loads(pickle.dumps(nested_cv(search, X[:60], y[:60], backend="inline")))
    table = nested.importances.to_pandas().set_index("feature")
    assert len(table) > 5
    for fold, inner in enumerate(nested.searches):
        select, ridge = inner.best_estimator_
        expected = dict(zip(X.columns[select.get_support()], ridge.coef_, strict=True))
        assert table[f"fold_{fold}"].dropna().to_dict() == expected
    assert nested.agreement > 0.3
    assert nested.plot.importances().data


def test_a_precomputed_kernel_is_cut_on_both_axes():
    features, labels = IRIS
    given = nested_cv(
        SearchCV(SVC(kernel="precomputed"), {"C": [0.1, 1]}), features @ features.T, labels, n_jobs=1
    )
    plain = nested_cv(SearchCV(SVC(kernel="linear"), {"C": [0.1, 1]}), *IRIS, n_jobs=1)
    assert given.predictions["predicted"] == plain.predictions["predicted"]


@pytest.fixture(scope="module", params=[SearchCV, RandomizedSearchCV])
def stored(request, tmp_path_factory):
    """An unseeded run: its folder, its result, and the call without its data."""
    folder = tmp_path_factory.mktemp("nested")
    search = request.param(Ridge(), {"alpha": list(np.logspace(-3, 1, 12))}, cv=KFold(2, shuffle=True))
    call = partial(nested_cv, search, cv=KFold(2, shuffle=True), backend="inline", storage=folder)
    return folder, call(X, y), call


@pytest.mark.parametrize("how", ["resumed", "loaded"])
def test_an_unseeded_run_comes_back_the_same(stored, how):
    folder, first, call = stored
    other = call(X, y) if how == "resumed" else load(folder)
    assert other.predictions == first.predictions
    assert other.results[0].folds == first.results[0].folds
    assert (other.metrics, other.agreement) == (first.metrics, first.agreement)


def test_a_stored_run_refuses_other_data(stored):
    *_, call = stored
    with pytest.raises(StorageError):
        call(X, y + 1)


def test_a_warning_is_given_once_with_a_count():
    search = SearchCV(LogisticRegression(), {"max_iter": [1]}, cv=2, backend="inline")
    with pytest.warns(ConvergenceWarning, match="6 times") as caught:
        nested = nested_cv(search, *IRIS, cv=2)
    assert len(caught) == 1
    assert "probability_2" in nested.predictions.column_names
