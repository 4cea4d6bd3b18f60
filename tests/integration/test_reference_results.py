"""Published worked examples give their published results, on every backend."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import KFold, ParameterSampler, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from orchestrator import Float, RandomizedSearchCV, SearchCV
from searchers import GP
from tests import reference_data
from tests.backends import BACKENDS

on_every_backend = pytest.mark.parametrize("backend", BACKENDS)
X_IRIS, Y_IRIS = load_iris(return_X_y=True)
PETALS = X_IRIS[:, [3, 2]]
IRIS = {"cv": KFold(3, shuffle=True, random_state=42), "scoring": "f1_micro"}
HALF_DECADES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]


@on_every_backend
def test_a_grid_on_iris_finds_the_published_winner(backend):
    space = [{"gamma": HALF_DECADES[:11], "C": HALF_DECADES[2:11]}, {"gamma": ["scale"]}]
    search = SearchCV(SVC(), space, backend=backend, **IRIS).fit(PETALS, Y_IRIS)
    assert search.best_params_ == {"C": 0.1, "gamma": 0.1}
    assert search.best_score_ == pytest.approx(0.9666666667, abs=1e-9)
    assert search.cv_results_["mean_test_score"][-1] == pytest.approx(0.96)
    assert search.result_.about.backend == backend


@on_every_backend
def test_a_random_search_on_iris_finds_the_published_winner(backend):
    values = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]
    space = {"gamma": values, "C": values[3:]}
    if backend == "inline":
        search = RandomizedSearchCV(SVC(), space, n_iter=50, random_state=42, **IRIS)
    else:
        draws = [{k: [v] for k, v in each.items()} for each in ParameterSampler(space, 50, random_state=42)]
        search = SearchCV(SVC(), draws, backend=backend, **IRIS)
    search.fit(PETALS, Y_IRIS)
    assert search.best_params_ == {"C": 0.2, "gamma": 1}
    assert search.best_score_ == pytest.approx(0.9666666667, abs=1e-9)


MODEL_BASED = {"gp": (GP("ei", n_initial=5), 35), "tpe": ("tpe", 40)}


def model_based_search(name, seed, backend):
    searcher, n_trials = MODEL_BASED[name]
    space = {"gamma": Float(1e-3, 100, log=True), "C": Float(0.01, 100, log=True)}
    settings = {"searcher": searcher, "n_trials": n_trials, "random_state": seed, "backend": backend}
    return SearchCV(SVC(), space, **settings, **IRIS).fit(PETALS, Y_IRIS)


@pytest.mark.parametrize("name", MODEL_BASED)
def test_a_model_based_search_on_iris_reaches_the_published_score(name):
    assert np.median([model_based_search(name, seed, "inline").best_score_ for seed in range(3)]) >= 0.96666


@pytest.mark.ray
@pytest.mark.parametrize("name", MODEL_BASED)
def test_a_model_based_search_on_iris_repeats_on_ray(name):
    columns = ["trial", "status", "param_C", "param_gamma", "rank_test_score"]
    inline, on_ray = (model_based_search(name, 0, backend).result_.trials for backend in ("inline", "ray"))
    assert on_ray.select(columns).equals(inline.select(columns))


@on_every_backend
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_grid_on_athletes_finds_the_published_winner(backend):
    table = reference_data.read("nba_nfl_2.csv")
    model = make_pipeline(StandardScaler(), SVC(probability=True, random_state=42))
    space = [{"svc__gamma": HALF_DECADES[2:11], "svc__C": HALF_DECADES[4:]}, {"svc__gamma": ["scale"]}]
    cv = StratifiedKFold(3, shuffle=True, random_state=42)
    search = SearchCV(model, space, cv=cv, scoring="neg_log_loss", backend=backend)
    search.fit(table[["height", "weight"]], table["league"])
    assert search.best_params_ == {"svc__C": 10, "svc__gamma": 0.3}
    assert search.best_score_ == pytest.approx(-0.1711235862, abs=1e-9)
    assert search.cv_results_["mean_test_score"][-1] == pytest.approx(-0.1947354941, abs=1e-9)


@on_every_backend
def test_the_winner_on_iris_has_the_published_hold_out_score(backend):
    X, X_test, y, y_test = train_test_split(X_IRIS, Y_IRIS, test_size=0.2, random_state=0)
    values = [0.001, 0.01, 0.1, 1, 10, 100]
    search = SearchCV(SVC(), {"C": values, "gamma": values}, cv=5, backend=backend).fit(X, y)
    assert search.best_params_ == {"C": 1, "gamma": 0.1}
    assert search.best_score_ == pytest.approx(0.9583333333, abs=1e-9)
    assert search.score(X_test, y_test) == 1.0


@on_every_backend
def test_scaling_breast_cancer_gives_the_published_scores(backend):
    X, y = load_breast_cancer(return_X_y=True)
    split = tuple(train_test_split(np.arange(len(y)), random_state=0))
    space = [
        {"minmaxscaler": ["passthrough", MinMaxScaler()]},
        {"svc__C": [1000], "svc__gamma": ["auto", 0.01]},
    ]
    model = make_pipeline(MinMaxScaler(), SVC(gamma="auto"))
    results = (
        SearchCV(model, space, cv=[split], return_train_score=True, backend=backend).fit(X, y).cv_results_
    )
    assert results["mean_train_score"].round(3).tolist() == [1.0, 0.948, 0.988, 0.986]
    assert results["mean_test_score"].round(3).tolist() == [0.629, 0.951, 0.972, 0.979]


@on_every_backend
def test_an_unsupervised_model_that_breaks_conventions_is_tuned(backend):
    """Its constructor drops an argument, and its `fit` takes no y and returns nothing."""

    class Map(BaseEstimator):
        def __init__(self, rate=0.1, sigma=1.0):
            self.rate = rate
            self.sigma = 1.0

        def fit(self, X, n_epoch=100):
            self.history = [abs(self.rate * self.sigma - 0.6)] * n_epoch

    def loss(model, X):
        return model.history[499]

    space = {"rate": [0.1, 0.3, 0.5], "sigma": [1.0, 2.0]}
    everything = [(slice(None), slice(None))]
    search = SearchCV(Map(), space, scoring=loss, cv=everything, direction="minimize", backend=backend)
    search.fit(X_IRIS, n_epoch=500)
    assert search.best_params_ == {"rate": 0.3, "sigma": 2.0}
    assert search.best_score_ == search.score(X_IRIS) == 0
    assert type(search.best_estimator_) is Map
