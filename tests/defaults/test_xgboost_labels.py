import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier

from orchestrator import EarlyStopping, SearchCV


# LightGBM 4.6 gives the second warning for any array.
@pytest.mark.filterwarnings("error", "ignore:X does not have valid feature names")
def test_lightgbm_stops_at_the_same_round_whatever_the_classes_are_called():
    X, y = load_breast_cancer(return_X_y=True)

    def stop(names):
        booster, settings = LGBMClassifier(verbose=-1), {"cv": 2, "random_state": 0, "backend": "inline"}
        search = SearchCV(booster, {"max_depth": [2]}, early_stopping=EarlyStopping(5), **settings)
        return search.fit(X, np.take(names, y)).best_estimator_.best_iteration_, search.best_score_

    assert stop([0, 1]) == stop([1, 2]) == stop(["bad", "good"])


def test_a_histogram_booster_that_takes_no_validation_set_gets_a_clear_error():
    class Old(HistGradientBoostingClassifier):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, y, sample_weight)

    search = SearchCV(Old(), {"max_depth": [2]}, early_stopping=True, backend="inline")
    with pytest.raises(ValueError, match=r"needs scikit-learn 1\.7"):
        search.fit(*load_breast_cancer(return_X_y=True))
