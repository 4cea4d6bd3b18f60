import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer

from orchestrator import EarlyStopping, SearchCV


@pytest.mark.filterwarnings("error")
def test_lightgbm_stops_at_the_same_round_whatever_the_classes_are_called():
    X, y = load_breast_cancer(return_X_y=True)

    def stop(names):
        booster, settings = LGBMClassifier(verbose=-1), {"cv": 2, "random_state": 0, "backend": "inline"}
        search = SearchCV(booster, {"max_depth": [2]}, early_stopping=EarlyStopping(5), **settings)
        return search.fit(X, np.take(names, y)).best_estimator_.best_iteration_, search.best_score_

    assert stop([0, 1]) == stop([1, 2]) == stop(["bad", "good"])
