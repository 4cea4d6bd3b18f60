import subprocess
import sys
import warnings

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_breast_cancer, load_diabetes, make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LassoLarsIC, LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators, get_tags
from threadpoolctl import threadpool_limits

from orchestrator import SearchCV
from orchestrator.defaults.spaces import SPACE_BY_CLASS, default_space, own_settings
from searchers import Choice, Float, Int, Space

X, Y = load_breast_cancer(return_X_y=True)
CLASSES = dict(all_estimators()) | vars(lightgbm) | vars(xgboost)
QUIET = {"LGBM": {"verbose": -1, "n_jobs": 1}, "XGB": {"n_jobs": 1}}
DEFAULTS = [
    CLASSES[name](**next((v for k, v in QUIET.items() if name.startswith(k)), {}))
    for name in SPACE_BY_CLASS
    if "Ranker" not in name
]
VARIANTS = [
    *(SVC(kernel=kernel) for kernel in ("linear", "poly", "sigmoid")),
    *(KernelRidge(kernel=kernel) for kernel in ("rbf", "laplacian", "polynomial")),
    *(LogisticRegression(solver=solver) for solver in ("liblinear", "saga", "newton-cholesky")),
    *(MLPRegressor(solver=solver) for solver in ("lbfgs", "sgd")),
    LogisticRegression(solver="liblinear", dual=True),
    lightgbm.LGBMClassifier(boosting_type="goss", verbose=-1, n_jobs=1),
    lightgbm.LGBMClassifier(boost="goss", verbose=-1, n_jobs=1),
    lightgbm.LGBMClassifier(boosting_type="rf", colsample_bytree=0.5, verbose=-1, n_jobs=1),
    lightgbm.LGBMClassifier(boost="random_forest", colsample_bytree=0.5, verbose=-1, n_jobs=1),
    AdaBoostClassifier(DecisionTreeClassifier()),
    BaggingClassifier(KNeighborsClassifier(), max_samples=0.2),
    BaggingClassifier(KNeighborsClassifier(), max_samples=3),
    BaggingRegressor(PLSRegression(), max_samples=0.3, random_state=0),
    BaggingRegressor(PLSRegression(), max_features=0.02, random_state=0),
    BaggingClassifier(KNeighborsClassifier()),
    CalibratedClassifierCV(KNeighborsClassifier(), cv=2),
    OneVsOneClassifier(SGDClassifier()),
    make_pipeline(PCA(1), PLSRegression()),
    VotingClassifier([("a", SVC()), ("b", SGDClassifier()), ("c", "drop")]),
]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On such small data, more threads only wait for each other, and for seconds on a busy machine."""
    with threadpool_limits(1):
        yield


def small_data(estimator, rows, width):
    rng = np.random.default_rng(0)
    y = (np.arange(rows) % 4 == 0).astype(int)
    X = rng.normal(size=(rows, width)) + 2 * y[:, None]
    if get_tags(estimator).input_tags.positive_only:
        X = np.abs(X).round()
    if not is_classifier(estimator):
        y = 5 + y + rng.random(rows)
    return X, (y if get_tags(estimator).target_tags.single_output else np.c_[y, y**2])


def corners_and_samples(space):
    """All low, all high, each parameter at the other end from its neighbours, and a random draw."""
    dimensions = {name: Choice(v) if isinstance(v, list) else v for name, v in space.items()}
    # With one parameter, the mixed corners would repeat the first two.
    mixed = [(0, 1), (1, 0)] if len(dimensions) > 1 else []
    for even, odd in [(0, 0), (1, 1), *mixed]:
        yield {name: d.at(odd if i % 2 else even) for i, (name, d) in enumerate(dimensions.items())}
    yield Space(space).sample(np.random.default_rng(0))


@pytest.mark.parametrize("shape", [(12, 1), (24, 150)], ids=["tiny", "wide"])
@pytest.mark.parametrize("estimator", DEFAULTS + VARIANTS, ids=lambda e: type(e).__name__)
def test_every_space_fits_at_its_corners(estimator, shape):
    X, y = small_data(estimator, *shape)
    for params in corners_and_samples(default_space(estimator, X, y, n_train=len(X))):
        # The number of rounds cannot make a fit fail, only slow.
        short = {k: 3 for k in ("n_estimators", "max_iter") if k in params}
        short |= {"max_iter": 10} if type(estimator).__name__.startswith("MLP") else {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Remarks on convergence and on so few rows.
            warnings.simplefilter("error", FutureWarning)
            warnings.simplefilter("error", DeprecationWarning)
            warnings.filterwarnings("ignore", r"numpy\.isfortran|`XGBRF\w+` is deprecated")  # For any space.
            warnings.filterwarnings("ignore", r".*'(liblinear|dual)'.* deprecated")  # The estimator's own.
            model = clone(estimator).set_params(**clone(params | short, safe=False))
            assert np.isfinite(model.fit(X, y).predict(X)).all(), params


# These defaults cannot be tuned as they stand: nu=0.5 is infeasible here, and the svd solver cannot shrink.
NOT_IN_SPACE = ("NuSVC", "LinearDiscriminantAnalysis")


@pytest.mark.parametrize(
    "estimator", [e for e in DEFAULTS if type(e).__name__ not in NOT_IN_SPACE], ids=lambda e: type(e).__name__
)
def test_the_space_holds_the_default_settings(estimator):
    data = small_data(estimator, 400, 12)
    assert Space(default_space(estimator, *data)).match(own_settings(estimator, *data)) is not None


@pytest.mark.parametrize(
    "estimator",
    [
        SVR(),
        make_pipeline(PCA(3), SVR(gamma="auto")),
        KernelRidge(kernel="rbf"),
        xgboost.XGBRegressor(n_jobs=1),
        xgboost.XGBRFRegressor(n_jobs=1),
    ],
)
def test_own_settings_behave_like_the_untuned_estimator(estimator):
    X, y = load_diabetes(return_X_y=True)
    X, y = X[:60] + np.arange(10) / 20, y[:60]
    settings = own_settings(estimator, X, y, n_train=60)
    assert settings != estimator.get_params()
    spelt_out = clone(estimator).set_params(**clone(settings, safe=False)).fit(X, y)
    assert spelt_out.predict(X) == pytest.approx(clone(estimator).fit(X, y).predict(X), rel=1e-3)


@pytest.mark.parametrize(
    ("estimator", "fixed"),
    [
        (SVC(kernel="linear"), {"gamma", "kernel"}),
        (SVC(kernel="poly", degree=5, class_weight={0: 3}), {"degree", "class_weight"}),
        (LogisticRegression(), {"l1_ratio", "solver", "penalty"}),
        (LogisticRegression(solver="saga", l1_ratio=1), {"l1_ratio"}),
        (RandomForestClassifier(20, criterion="entropy"), {"n_estimators", "criterion"}),
        (KNeighborsClassifier(metric="cosine"), {"p"}),
        (
            lightgbm.LGBMClassifier(min_data_in_leaf=5, is_unbalance=True),
            {"min_child_samples", "class_weight"},
        ),
    ],
)
def test_what_the_user_fixed_is_left_alone(estimator, fixed):
    assert not fixed & set(default_space(estimator, *small_data(estimator, 40, 3)))


@pytest.mark.parametrize("solver", ["saga", "liblinear"])
def test_a_logistic_space_holds_the_default_for_each_solver(solver):
    model = LogisticRegression(solver=solver)
    data = small_data(model, 200, 12)
    assert Space(default_space(model, *data)).match(own_settings(model, *data)) is not None


@pytest.mark.filterwarnings("error", "ignore:The solver .liblinear. was deprecated")
@pytest.mark.parametrize("solver", ["saga", "liblinear"])
def test_a_logistic_space_reaches_a_sparse_model(solver):
    X, y = small_data(model := LogisticRegression(solver=solver, tol=0.01, max_iter=1000), 200, 12)
    X[:, 1:] = np.random.default_rng(1).normal(size=(200, 11))
    space, rng = Space(default_space(model, X, y)), np.random.default_rng(0)
    strong = {"alpha": 20} if "alpha" in model.get_params() else {"C": 0.05}
    fits = [clone(model).set_params(**space.sample(rng) | strong).fit(X, y) for _ in range(20)]
    assert any((each.coef_ == 0).any() for each in fits)


def test_class_weights_are_tuned_only_when_imbalanced():
    rare = np.arange(len(X)) % 10 == 0
    assert "class_weight" not in default_space(SVC(), X, Y)
    assert default_space(SVC(), X, rare)["class_weight"] == [None, "balanced"]
    assert default_space(xgboost.XGBClassifier(), X, rare)["scale_pos_weight"] == [None, 9.0]


def test_gamma_follows_the_data_after_earlier_steps():
    scaled = default_space(make_pipeline(StandardScaler(), SVC()), X, Y)["svc__gamma"]
    assert scaled.low < 0.1 / 30 < 3 / 30 < scaled.high
    assert default_space(SVC(), X, Y)["gamma"].high < 0.01 * scaled.high


def test_neighbours_are_bounded_by_the_rows():
    assert default_space(KNeighborsClassifier(), X, Y, n_train=4)["n_neighbors"].high == 4


def test_components_are_bounded_by_the_rank():
    assert default_space(PLSRegression(), np.c_[X[:, :3], X[:, :3]], Y)["n_components"] == Int(1, 3)
    assert (
        default_space(make_pipeline(PCA(4), PLSRegression()), X, Y)["plsregression__n_components"].high == 4
    )


def test_svr_follows_the_target_that_it_is_fitted_to():
    X, y = load_diabetes(return_X_y=True)
    assert default_space(SVR(), X, y)["epsilon"].high > 30
    scaled = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    assert default_space(scaled, X, y)["regressor__epsilon"].high == 0.5


def test_prefixes_through_nested_wrappers_reach_conditions_too():
    model = Pipeline([("outer", OneVsRestClassifier(make_pipeline(CalibratedClassifierCV(SGDClassifier()))))])
    space = default_space(model, X, Y)
    prefix = "outer__estimator__calibratedclassifiercv__estimator__"
    assert set(space) <= set(model.get_params())
    assert space[prefix + "l1_ratio"].when == {prefix + "penalty": "elasticnet"}
    assert list(default_space(MultiOutputRegressor(Ridge()), X, X[:, :2])) == ["estimator__alpha"]


def test_a_subclass_is_tuned_on_the_parameters_that_it_keeps():
    class Mine(SVC):
        def __init__(self, C=1.0):
            super().__init__(C=C)

    assert list(default_space(Mine(), X, Y)) == ["C"]


@pytest.mark.parametrize(
    "container",
    [
        pd.DataFrame,
        pl.DataFrame,
        sparse.coo_matrix,
        sparse.csr_array,
        np.ndarray.tolist,
        lambda X: pa.table(pd.DataFrame(X)),
    ],
)
def test_containers_give_the_same_space(container):
    assert default_space(SVC(), container(X), pl.Series(Y)) == default_space(SVC(), X, Y)


TOWNS = pd.DataFrame({"town": list("abcd") * 10, "size": np.arange(40.0)})
LABELS = [0, 1] * 20


def test_a_text_column_is_measured_after_encoding():
    encoded = make_pipeline(make_column_transformer((OneHotEncoder(), ["town"])), PLSRegression())
    assert default_space(encoded, TOWNS, LABELS)["plsregression__n_components"] == Int(1, 3)


def test_a_model_that_reads_text_itself_has_a_space():
    assert "num_leaves" in default_space(lightgbm.LGBMClassifier(), TOWNS, LABELS)


def test_documents_are_measured_after_vectorising():
    texts = [f"word{i} word{i + 1}" for i in range(40)]
    assert default_space(make_pipeline(TfidfVectorizer(), SVC()), texts, LABELS)["svc__gamma"].contains(1.0)


def test_a_precomputed_kernel_has_only_its_penalty():
    assert list(default_space(SVC(kernel="precomputed"), X @ X.T, Y)) == ["C"]


def test_an_unseeded_step_gives_a_repeatable_space():
    model = make_pipeline(GaussianRandomProjection(1), SVC())
    assert len({repr(default_space(model, X, Y)) for _ in range(5)}) == 1


def test_earlier_steps_are_left_unfitted():
    model = make_pipeline(GaussianRandomProjection(1), SVC())
    default_space(model, X, Y)
    assert vars(model[0]) == vars(GaussianRandomProjection(1))


def test_a_printed_space_can_be_pasted_back():
    space = default_space(SGDClassifier(), X, Y)
    assert eval(repr(space), {"Float": Float, "Int": Int}) == space


def test_an_unknown_estimator_gets_an_example_with_its_own_names():
    with pytest.raises(
        ValueError, match=r"'gaussianprocessregressor__alpha': Float\(1e-11, 1e-09, log=True\)"
    ):
        default_space(make_pipeline(StandardScaler(), GaussianProcessRegressor()), X, Y)


@pytest.mark.parametrize("estimator", [LassoLarsIC(), GridSearchCV(SVC(), {"C": [1]}), type("SVC", (), {})()])
def test_lookalikes_have_no_space(estimator):
    with pytest.raises(ValueError, match="no built-in space"):
        default_space(estimator, X, Y)


def test_optional_libraries_are_not_imported():
    code = (
        "import sys, orchestrator.defaults.cost; assert not {'lightgbm', 'xgboost', 'ray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_under_a_metric_of_labels_the_winner_names_a_rare_class():
    X, y = make_classification(600, n_features=8, weights=[0.97], class_sep=0.3, random_state=0)
    assert not LogisticRegression().fit(X, y).predict(X).any()
    settings = {"n_trials": 6, "cv": 3, "random_state": 0, "backend": "inline"}
    search = SearchCV(LogisticRegression(), scoring="balanced_accuracy", **settings).fit(X, y)
    assert search.predict(X)[y == 1].mean() > 0.5
