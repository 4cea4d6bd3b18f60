import math

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from orchestrator.defaults.cost import cost_model, fit_cost

CASES = [
    (ensemble.RandomForestClassifier(), "n_estimators", 10, 500),
    (ensemble.RandomForestClassifier(), "max_depth", 3, None),
    (ensemble.RandomForestClassifier(), "max_features", "sqrt", 1.0),
    (ensemble.ExtraTreesRegressor(), "min_samples_leaf", 30, 1),
    (ensemble.GradientBoostingRegressor(), "subsample", 0.5, 1.0),
    (ensemble.HistGradientBoostingClassifier(), "max_leaf_nodes", 4, None),
    (ensemble.AdaBoostClassifier(), "estimator", None, DecisionTreeClassifier(max_depth=5)),
    (ensemble.BaggingClassifier(SVC()), "estimator__C", 1, 1000),
    (LGBMClassifier(), "max_depth", 2, -1),
    (XGBClassifier(), "max_depth", np.int64(2), None),
    (
        make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC())),
        "calibratedclassifiercv__estimator__C",
        1,
        99,
    ),
    (Pipeline([("model", SVC())]), "model", LogisticRegression(), ensemble.RandomForestClassifier()),
    (Lasso(), "alpha", 1, 1e-4),
    (MLPClassifier(), "hidden_layer_sizes", 32, (128, 128)),
    (PLSRegression(), "n_components", 1, 9),
]


@pytest.mark.parametrize(("estimator", "name", "cheap", "expensive"), CASES)
def test_expensive_settings_cost_more(estimator, name, cheap, expensive):
    cost = cost_model(estimator)
    assert 0 < cost({name: cheap}) < cost({name: expensive})


@pytest.mark.parametrize("estimator", [case[0] for case in CASES])
def test_any_value_gives_a_positive_finite_cost(estimator):
    cost = cost_model(estimator)
    odd = [None, "auto", -1, 0, True, math.nan, math.inf, 10**400, 1e-300, (), {}, np.arange(3), len, SVC]
    for name in estimator.get_params():
        assert all(0 < cost({name: value}) < math.inf for value in odd), name


def test_settings_outside_the_candidate_come_from_the_estimator():
    small, large = (cost_model(ensemble.RandomForestClassifier(n)) for n in (10, 100))
    assert large({"max_depth": 3}) == pytest.approx(10 * small({"max_depth": 3}))


@pytest.mark.parametrize("estimator", [GaussianNB(), make_pipeline(StandardScaler(), GaussianNB()), object()])
def test_an_unknown_estimator_has_no_cost_model(estimator):
    assert cost_model(estimator) is None


def test_only_a_kernel_models_relative_cost_grows_with_the_rows():
    kernel, forest = make_pipeline(StandardScaler(), SVC()), ensemble.RandomForestClassifier()
    assert fit_cost(kernel, 100_000) == pytest.approx(10 * fit_cost(kernel, 10_000))
    assert fit_cost(forest, 100_000) == fit_cost(forest, 10_000)
