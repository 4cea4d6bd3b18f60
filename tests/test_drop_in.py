"""Our searches give the results, warnings and errors of scikit-learn's, which are the oracle."""

import math
import warnings
from unittest import SkipTest

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from lightgbm import LGBMClassifier
from scipy import sparse, stats
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer, mean_absolute_error
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator
from xgboost import XGBRegressor

import orchestrator
from orchestrator.results.parameters import label
from orchestrator.results.versions import minor_release
from tests.backends import BACKENDS
from tests.versions import needs

X, Y = make_classification(60, 6, n_informative=4, random_state=0)
TARGET = X @ np.arange(6.0) + np.sin(X[:, 0] * 9)
GROUPS, WEIGHTS = np.arange(60) % 4, np.linspace(0.5, 2, 60)
COLUMNS = list("abcdef")


def assert_same_results(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        got = ours.cv_results_[name]
        if name == "params":
            assert [{k: label(v) for k, v in each.items()} for each in got] == [
                {k: label(v) for k, v in each.items()} for each in expected
            ]
        elif name.startswith("param_"):
            assert (got.dtype, repr(got.tolist())) == (expected.dtype, repr(expected.tolist()))
        elif not name.endswith("_time"):
            np.testing.assert_allclose(got, expected, rtol=0, atol=1e-9, err_msg=name)
    assert getattr(ours, "best_index_", None) == getattr(theirs, "best_index_", None)


def model_scorer(model, X, y):
    """A score that needs the fitted model itself, and not only its predictions."""
    return float(np.mean(np.asarray(model.predict(X)) ** 2) + len(getattr(model, "steps", ())))


def dict_scorer(model, X, y):
    return {"one": model.score(X, y), "two": model_scorer(model, X, y)}


#: A model, its grid, and the prefix of its `sample_weight`, which is None if it takes no weights.
CLASSIFIERS = [
    (SVC(), {"C": [0.1, 1], "gamma": ["scale", 0.1]}, ""),
    (KNeighborsClassifier(), {"n_neighbors": [1, 3, 7], "weights": ["uniform", "distance"]}, None),
    (RandomForestClassifier(random_state=0), {"n_estimators": [2, 5], "max_depth": [2, None]}, ""),
    (LGBMClassifier(verbose=-1, min_child_samples=3, n_jobs=1), {"n_estimators": [2, 6]}, ""),
    (
        Pipeline([("scale", StandardScaler(with_mean=False)), ("pick", SelectKBest()), ("clf", SVC())]),
        [
            {"pick__k": [2, 4], "clf__C": [0.5, 5]},
            {"pick": ["passthrough"], "scale": [None], "clf": [DecisionTreeClassifier(random_state=0)]},
        ],
        "clf__",
    ),
]
REGRESSORS = [
    (Ridge(), [{"alpha": np.logspace(-2, 2, 4)}, {"fit_intercept": [True]}], ""),
    (make_pipeline(PCA(random_state=0), SVR()), {"pca__n_components": [2, 4], "svr__C": [1, 9]}, "svr__"),
    (XGBRegressor(n_jobs=1), {"n_estimators": [2, 5], "max_depth": [1, 2]}, ""),
]
CLASSIFICATION_METRICS = [
    None,
    "f1_macro",
    "roc_auc",
    ["accuracy", "average_precision"],
    model_scorer,
    dict_scorer,
]
CLASSIFICATION_METRICS += [
    {"f2": make_scorer(fbeta_score, beta=2, pos_label=0), "peek": model_scorer, "auc": "roc_auc"}
]
REGRESSION_METRICS = [None, "neg_root_mean_squared_error", ["r2", "neg_mean_absolute_error"], model_scorer]
SPLITTERS = [
    3,
    ms.KFold(3, shuffle=True, random_state=1),
    ms.GroupKFold(2),
    ms.LeaveOneGroupOut(),
    ms.TimeSeriesSplit(2),
    ms.ShuffleSplit(2, test_size=0.4, random_state=0),
    [(np.arange(10, 50), np.arange(20)), (np.arange(60) < 40, np.arange(60) >= 40)],
]
CONTAINERS = [
    lambda X, y: (X, y),
    lambda X, y: (np.asfortranarray(X).astype(np.float32), y.tolist()),
    lambda X, y: (pd.DataFrame(X, index=[7] * 60, columns=COLUMNS), pd.Series(y, index=range(60, 0, -1))),
    lambda X, y: (pl.DataFrame(X, schema=COLUMNS), pl.Series(y)),
    lambda X, y: (pa.table(dict(zip(COLUMNS, X.T, strict=True))), y),
    lambda X, y: (sparse.coo_matrix(X), y),
]


def combinations(task, models, metrics, target, count):
    """Step through all the lists at once, which meets more pairs of options than as many random draws."""
    for i in range(count):
        model, grid, prefix = models[i % len(models)]
        # The offsets keep two lists whose lengths share a factor from always meeting in the same pairs.
        container = CONTAINERS[(i + i // math.lcm(len(models), len(CONTAINERS))) % len(CONTAINERS)]
        cv = SPLITTERS[(i + i // len(SPLITTERS)) % len(SPLITTERS)]
        scoring = metrics[i % len(metrics)]
        settings = {
            "scoring": scoring,
            "refit": refit_for(scoring),
            "cv": cv,
            "return_train_score": i % 4 >= 2,
        }
        params = {} if cv == 3 else {"groups": GROUPS}
        # Given a plain `sample_weight`, scikit-learn's search crashes on a function in a dict of scorers.
        oracle_crashes = prefix == "" and isinstance(scoring, dict)
        if i % 8 < 4 and prefix is not None and not oracle_crashes:
            params[f"{prefix}sample_weight"] = WEIGHTS
        yield pytest.param(model, grid, container(X, target), settings, params, id=f"{task}-{i}")


def refit_for(scoring):
    if scoring is dict_scorer:
        return "two"
    return next(iter(scoring)) if isinstance(scoring, list | dict) else True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "grid", "data", "settings", "params"),
    [
        *combinations("classification", CLASSIFIERS, CLASSIFICATION_METRICS, Y, 28),
        *combinations("regression", REGRESSORS, REGRESSION_METRICS, TARGET, 14),
    ],
)
def test_results_equal_scikit_learns(model, grid, data, settings, params):
    kinds = [orchestrator.GridSearchCV, orchestrator.SearchCV]
    if minor_release("sklearn") < (1, 7):
        if isinstance(data[0], pa.Table):
            pytest.skip("before sklearn 1.7, GridSearchCV cannot split an Arrow table")
        if "sample_weight" in params:
            kinds.remove(orchestrator.SearchCV)  # It weights the scores, which GridSearchCV then did not.
    theirs = ms.GridSearchCV(model, grid, **settings).fit(*data, **params)
    predictions, score = theirs.predict(data[0]), theirs.score(*data)
    for kind in kinds:
        ours = kind(model, grid, **settings).fit(*data, **params)
        assert_same_results(ours, theirs)
        np.testing.assert_allclose(ours.predict(data[0]), predictions)
        assert ours.score(*data) == pytest.approx(score)


@pytest.mark.parametrize("table", [np.asarray, lambda X: pa.table(dict(zip(COLUMNS, X.T, strict=True)))])
def test_scores_are_weighted_on_any_scikit_learn(table):
    """Before 1.7, scikit-learn neither weights scores nor splits Arrow tables, and so is no oracle."""
    search = orchestrator.SearchCV(Ridge(), {"alpha": [3]}, cv=3).fit(table(X), TARGET, sample_weight=WEIGHTS)
    expected = [
        Ridge(3).fit(X[train], TARGET[train], WEIGHTS[train]).score(X[test], TARGET[test], WEIGHTS[test])
        for train, test in ms.KFold(3).split(X)
    ]
    assert search.best_score_ == pytest.approx(np.mean(expected))


class Threshold(ClassifierMixin, BaseEstimator):
    def __init__(self, steps=0):
        self.steps = steps

    def fit(self, X, y):
        return self

    def predict(self, X):
        return (X[:, 0] > self.steps).astype(int)


TEXTS = [f"{'good fine' if kind else 'bad poor'} word{i % 7} other{i % 3}" for i, kind in enumerate(Y)]
SPECIAL_INPUTS = {
    "text": (
        make_pipeline(TfidfVectorizer(), MultinomialNB()),
        {"tfidfvectorizer__min_df": [1, 8], "multinomialnb__alpha": [0.1, 9]},
        (TEXTS, np.where(Y, "yes", "no").astype(object)),
    ),
    "kernel": (SVC(kernel="precomputed"), {"C": [0.01, 1]}, (X @ X.T, Y)),
    "ragged grids": (
        make_pipeline(PCA(), Ridge()),
        [{"pca__n_components": [1, 2]}, {"ridge__alpha": [1000, 2]}, {}],
        (X, TARGET),
    ),
    "home-made classifier": (Threshold(), {"steps": [0, 1]}, (X, Y)),
    "frozen step": (
        make_pipeline(FrozenEstimator(PCA(2).fit(X)), Ridge()),
        {"ridge__alpha": [1, 9]},
        (X, TARGET),
    ),
    "no target": (KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]}, (X,)),
    "two targets": (Ridge(), {"alpha": [1, 10]}, (X, np.c_[TARGET, Y])),
    "nothing to search": (Ridge(), [{}, {"alpha": [3]}], (X, TARGET)),
}


@pytest.mark.parametrize(
    ("case", "backend"), [*((c, "inline") for c in SPECIAL_INPUTS), ("text", "ray"), ("kernel", "ray")]
)
def test_results_on_special_inputs_equal_scikit_learns(case, backend):
    model, grid, data = SPECIAL_INPUTS[case]
    ours = orchestrator.SearchCV(model, grid, cv=3, backend=backend).fit(*data)
    assert_same_results(ours, ms.GridSearchCV(model, grid, cv=3).fit(*data))


@needs("sklearn", (1, 10), "a pipeline leaves X_val as it is")
def test_a_validation_set_passes_through_the_earlier_steps():
    class UsesValidationSet(Ridge):
        def fit(self, X, y, X_val):
            return super().fit(X - X_val.mean(), y)

    model, grid = (
        make_pipeline(StandardScaler(), UsesValidationSet()),
        {"usesvalidationset__alpha": [0.1, 30]},
    )
    params = {"usesvalidationset__X_val": X[:7] + 5}
    ours = orchestrator.SearchCV(model, grid, cv=3).fit(X, TARGET, **params)
    assert_same_results(ours, ms.GridSearchCV(model, grid, cv=3).fit(X, TARGET, **params))


@pytest.mark.parametrize("backend", BACKENDS)
def test_metadata_is_routed_as_scikit_learn_routes_it(backend):
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight="scale_weight"),
            Ridge().set_fit_request(sample_weight=True),
        )
        scorer = make_scorer(mean_absolute_error, greater_is_better=False)
        scoring = {"a": scorer.set_score_request(sample_weight="score_weight"), "b": model_scorer}
        params = {"scale_weight": WEIGHTS**2, "sample_weight": WEIGHTS, "score_weight": 1 / WEIGHTS}
        settings = {"scoring": scoring, "refit": "a", "cv": ms.GroupKFold(2)}
        grid = {"ridge__alpha": [0.1, 30]}
        theirs = ms.GridSearchCV(model, grid, **settings).fit(X, TARGET, groups=GROUPS, **params)
        ours = orchestrator.SearchCV(model, grid, backend=backend, **settings)
        assert_same_results(ours.fit(X, TARGET, groups=GROUPS, **params), theirs)
        assert backend != "inline" or ours.result_.fits_saved == 2
        error = mean_absolute_error(TARGET, theirs.predict(X), sample_weight=WEIGHTS)
        assert ours.score(X, TARGET, score_weight=WEIGHTS) == pytest.approx(-error)


def test_random_candidates_are_scikit_learns_for_a_seed():
    space = [{"C": stats.loguniform(0.1, 10), "kernel": ["rbf", "linear"]}, {"C": [1], "gamma": (0.1, 1)}]
    ours = orchestrator.RandomizedSearchCV(SVC(), space, n_iter=12, random_state=3, cv=2).fit(X, Y)
    assert_same_results(ours, ms.RandomizedSearchCV(SVC(), space, n_iter=12, random_state=3, cv=2).fit(X, Y))


def test_unseeded_steps_are_drawn_anew_for_each_candidate_of_a_drop_in():
    model = make_pipeline(GaussianRandomProjection(2), Ridge())
    search = orchestrator.GridSearchCV(model, {"ridge__alpha": [1.0, 1.0, 1.0]}, cv=2).fit(X, TARGET)
    assert len(set(search.cv_results_["mean_test_score"])) == 3


def outcome(module, model, grid, data, settings):
    """The search, with the error that its fit raised or else the set of warnings that it gave."""
    search = module.GridSearchCV(model, grid, **{"cv": 3, **settings})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            search.fit(*data)
        except Exception as error:
            return search, (type(error), str(error).strip()[:25])
    return search, {(each.category, str(each.message).strip()[:25]) for each in caught}


CATEGORIES = pd.DataFrame({"kind": ["a"] * 20 + ["b"] * 39 + ["c"]})
ENCODED = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), LogisticRegression())
EDGE_CASES = {
    "some fits fail": (SVC(), {"C": [-1, 1]}, (X, Y), {}),
    "a failure can win": (SVC(), {"C": [-1, 1]}, (X, Y), {"error_score": 2, "refit": False}),
    "all fits fail": (SVC(), {"C": [-1]}, (X, Y), {}),
    "raise": (SVC(), {"C": [1, -1]}, (X, Y), {"error_score": "raise"}),
    "scoring fails": (SVC(), {"C": [1, 2]}, (X, Y), {"scoring": "neg_log_loss"}),
    "unknown category": (ENCODED, {"logisticregression__C": [1, 2]}, (CATEGORIES, Y), {}),
    "not a number": (SVC(), {"C": [1]}, (X, Y), {"scoring": lambda model, X, y: "high"}),
    "misspelt parameter": (SVC(), {"c": [1]}, (X, Y), {}),
    "misspelt metric": (SVC(), {"C": [1]}, (X, Y), {"scoring": "acuracy"}),
    "bare value": (SVC(), {"C": 1}, (X, Y), {}),
    "empty grid": (SVC(), {}, (X, Y), {}),
    "no grid": (SVC(), [], (X, Y), {}),
    "no splits": (SVC(), {"C": [1]}, (X, Y), {"cv": []}),
    "lengths": (SVC(), {"C": [1]}, (X, Y[1:]), {}),
    "which metric": (SVC(), {"C": [1]}, (X, Y), {"scoring": ["f1", "recall"]}),
    "which of a callable's": (SVC(), {"C": [1]}, (X, Y), {"scoring": dict_scorer}),
    "no winner": (SVC(), {"C": [1]}, (X, Y), {"scoring": ["f1", "recall"], "refit": False}),
    "callable refit": (SVC(), {"C": [1, 2]}, (X, Y), {"refit": lambda results: 1}),
    "refit out of range": (SVC(), {"C": [1]}, (X, Y), {"refit": lambda results: 5}),
    "kernel not square": (SVC(kernel="precomputed"), {"C": [1]}, (X, Y), {}),
    "convergence": (LogisticRegression(max_iter=1), {"C": [1, 2]}, (X, Y), {}),
}


def fitted_attributes(search):
    names = (name for name in dir(search) if name.endswith("_") and not name.startswith("_"))
    return {name for name in names if hasattr(search, name)}


@pytest.mark.parametrize("case", EDGE_CASES)
def test_an_edge_case_ends_as_in_scikit_learn(case):
    ours, got = outcome(orchestrator, *EDGE_CASES[case])
    theirs, expected = outcome(ms, *EDGE_CASES[case])
    assert got == expected
    if isinstance(expected, set):
        assert_same_results(ours, theirs)
        assert fitted_attributes(ours) == {*fitted_attributes(theirs), "result_", "splits_"}


@pytest.fixture(params=["GridSearchCV", "RandomizedSearchCV"])
def drop_in(request):
    """Our class, and scikit-learn's of the same name."""
    return getattr(orchestrator, request.param), getattr(ms, request.param)


@pytest.mark.parametrize("model", [SVC(), PCA(), LogisticRegression()], ids=repr)
def test_a_drop_in_has_the_same_arguments(drop_in, model):
    ours, theirs = (kind(model, {}) for kind in drop_in)
    assert repr(clone(ours).get_params()) == repr(theirs.get_params())


@pytest.mark.parametrize("model", [SVC(), PCA(), LogisticRegression()], ids=repr)
def test_a_drop_in_has_the_same_methods(drop_in, model):
    ours, theirs = (kind(model, {}) for kind in drop_in)
    for method in ("predict", "predict_proba", "decision_function", "transform", "score_samples", "score"):
        assert hasattr(ours, method) == hasattr(theirs, method), method


def fails_check(search, name):
    for estimator, check in estimator_checks_generator(search):
        if check.func.__name__ == name:
            try:
                check(estimator)
            except SkipTest:
                continue
            except Exception:
                return True
    return False


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [orchestrator.GridSearchCV, orchestrator.SearchCV])
@pytest.mark.parametrize(("model", "grid"), [(Ridge(), {"alpha": [0.1, 1.0]}), (SVC(), {"C": [0.1, 1.0]})])
def test_estimator_checks_pass_where_scikit_learns_search_does(kind, model, grid):
    ours, theirs = (each(model, grid, cv=2, error_score="raise") for each in (kind, ms.GridSearchCV))
    checks = check_estimator(ours, on_fail=None)
    failures = {each["check_name"]: each["exception"] for each in checks if each["status"] == "failed"}
    assert {name: error for name, error in failures.items() if not fails_check(theirs, name)} == {}


def test_a_refused_grid_leaves_no_earlier_winner():
    search = orchestrator.GridSearchCV(Ridge(), {"alpha": [1]}, cv=2).fit(np.eye(6), np.arange(6))
    with pytest.raises(TypeError, match="needs to be a list"):
        search.set_params(param_grid={"alpha": 3}).fit(np.eye(6), np.arange(6))
    assert not hasattr(search, "best_estimator_")


def test_a_subclass_may_have_an_attribute_named_like_a_searchers_setting():
    class Windowed(orchestrator.GridSearchCV):
        window = (0, 90)

    assert Windowed(Ridge(), {"alpha": [1]}, cv=2).fit(np.eye(6), np.arange(6)).best_params_ == {"alpha": 1}


def test_fit_follows_a_subclass_that_routes_metadata_itself():
    class Weighted(orchestrator.GridSearchCV):
        def get_metadata_routing(self):
            asking = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
            return orchestrator.GridSearchCV(asking, {}).get_metadata_routing()

    rows, weights = np.arange(20.0), np.arange(1.0, 21.0)
    with sklearn.config_context(enable_metadata_routing=True):
        search = Weighted(Ridge(), {"alpha": [1.0]}, cv=2).fit(rows[:, None], rows**2, sample_weight=weights)
    assert search.best_estimator_.coef_ == pytest.approx(Ridge().fit(rows[:, None], rows**2, weights).coef_)
