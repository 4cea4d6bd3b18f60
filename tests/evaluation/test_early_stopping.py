"""`early_stopping` in a whole search."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from orchestrator import EarlyStopping, SearchCV
from tests.versions import needs_validation_set


@pytest.mark.parametrize(
    ("booster", "rounds"),
    [
        (LGBMClassifier(n_estimators=2000, learning_rate=0.3, verbose=-1), lambda m: m.best_iteration_),
        (XGBClassifier(n_estimators=2000), lambda m: m.best_iteration),
        pytest.param(
            HistGradientBoostingClassifier(max_iter=2000, learning_rate=0.3),
            lambda m: m.n_iter_,
            marks=needs_validation_set,
        ),
    ],
)
def test_early_stopping_stops_each_kind_of_booster(booster, rounds):
    X, y = load_breast_cancer(return_X_y=True)
    model = Pipeline([("scale", StandardScaler()), ("boost", booster)])
    search = SearchCV(model, {"boost__max_depth": [2]}, early_stopping=EarlyStopping(5), cv=2, random_state=0)
    search.fit(X, y, sample_weight=np.ones(len(y)))
    assert 3 < rounds(search.best_estimator_[-1]) < 200
    assert search.best_score_ > 0.92


@needs_validation_set
@pytest.mark.parametrize("cv", [3, GroupKFold(3), TimeSeriesSplit(3)])
def test_the_validation_rows_come_from_the_training_fold_through_the_fitted_prefix(cv):
    class Spy(HistGradientBoostingClassifier):
        def fit(self, X, y, X_val, y_val, sample_weight_val):
            self.rows_ = X[:, 0], X_val[:, 0]
            return super().fit(X, y, X_val=X_val, y_val=y_val)

    def scorer(model, X, y):
        fitted, validation = ((model[0].mean_[0] + rows).round().astype(int) for rows in model[-1].rows_)
        assert fitted.mean() == pytest.approx(model[0].mean_[0])
        assert len({*fitted, *validation, *X[:, 0]}) == len(fitted) + len(validation) + len(X)
        assert not isinstance(cv, GroupKFold) or set(fitted % 12).isdisjoint(validation % 12)
        assert not isinstance(cv, TimeSeriesSplit) or fitted.max() < validation.min()
        return len(validation)

    rows = np.arange(120)
    model = Pipeline([("centre", StandardScaler(with_std=False)), ("boost", Spy(max_iter=2))])
    search = SearchCV(model, {"boost__max_depth": [2]}, cv=cv, scoring=scorer, early_stopping=True)
    groups = rows % 12 if isinstance(cv, GroupKFold) else None
    search.set_params(error_score="raise").fit(rows[:, None].astype(float), rows // 12 % 2, groups=groups)
    assert search.best_score_ >= 5
