import pickle

import numpy as np
import pytest
import xgboost
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier

from orchestrator import EarlyStopping, SearchCV, default_space
from orchestrator.defaults.xgboost_labels import taking_any_labels

ROWS = np.random.default_rng(0).normal(size=(120, 2))
WORDS = np.where(ROWS[:, 0] > 0.2, "yes", "no")


@pytest.fixture(params=["XGBClassifier", "XGBRFClassifier"])
def model(request):
    return taking_any_labels(getattr(xgboost, request.param)(n_estimators=5, n_jobs=1))


def test_the_labels_survive_a_clone_a_second_fit_or_a_pickle(model):
    fitted = pickle.loads(pickle.dumps(clone(model).fit(ROWS, WORDS).fit(ROWS, WORDS)))
    assert list(fitted.classes_) == ["no", "yes"]
    assert fitted.score(ROWS, WORDS) > 0.9


def test_a_validation_set_may_have_words_as_labels(model):
    assert model.fit(ROWS, WORDS, eval_set=[(ROWS, WORDS)], verbose=False).evals_result()


def test_the_subclasses_keep_their_built_in_space(model):
    assert "max_depth" in default_space(model, ROWS, WORDS)


# LightGBM 4.6 gives the second warning for any array.
@pytest.mark.filterwarnings("error", "ignore:X does not have valid feature names")
def test_lightgbm_stops_at_the_same_round_whatever_the_classes_are_called():
    X, y = load_breast_cancer(return_X_y=True)

    def stop(names):
        booster, settings = (
            LGBMClassifier(verbose=-1, n_jobs=1),
            {"cv": 2, "random_state": 0, "backend": "inline"},
        )
        search = SearchCV(booster, {"max_depth": [2]}, early_stopping=EarlyStopping(5), **settings)
        return search.fit(X, np.take(names, y)).best_params_, search.best_score_

    assert stop([0, 1]) == stop([1, 2]) == stop(["bad", "good"])


def test_a_histogram_booster_that_takes_no_validation_set_gets_a_clear_error():
    class Old(HistGradientBoostingClassifier):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, y, sample_weight)

    search = SearchCV(Old(), {"max_depth": [2]}, early_stopping=True, backend="inline")
    with pytest.raises(ValueError, match=r"needs scikit-learn 1\.7"):
        search.fit(*load_breast_cancer(return_X_y=True))


@pytest.mark.parametrize(("kind", "saved"), [("XGBClassifier", 2), ("XGBRFClassifier", 0)])
def test_the_booster_shares_its_rounds_exactly(kind, saved):
    model = taking_any_labels(getattr(xgboost, kind)(n_jobs=1))
    settings = {"cv": 2, "scoring": ["accuracy", "neg_log_loss"], "refit": False, "backend": "inline"}
    shared, plain = (
        SearchCV(model, {"n_estimators": [1, 3]}, shortcuts=shortcuts, **settings).fit(ROWS, WORDS).result_
        for shortcuts in (True, False)
    )
    scores = ["test_accuracy", "test_neg_log_loss"]
    assert (shared.fits_saved, shared.folds.select(scores)) == (saved, plain.folds.select(scores))
