"""What a fit is given: its fit parameters and its weights."""

import imblearn.pipeline
import numpy as np
import pytest
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from orchestrator import GridSearchCV, SearchCV

X = np.random.default_rng(0).normal(size=(40, 2))
y = (X.sum(axis=1) > 0).astype(int)
WEIGHTS = 1 + 9 * y
INLINE = {"cv": 2, "backend": "inline", "error_score": "raise"}


class Tally:
    count = 0


class Tallying(DummyRegressor):
    """Scores the count that its callback had reached."""

    def fit(self, X, y, callbacks):
        callbacks[0].count += 1
        self.count_ = callbacks[0].count
        return super().fit(X, y)

    def score(self, X, y):
        return self.count_


def test_one_fit_s_change_to_a_fit_parameter_does_not_reach_the_next():
    search = SearchCV(Tallying(), {"constant": [1, 2]}, **INLINE).fit(X, y, callbacks=[Tally()])
    assert [*search.result_.fold_scores.ravel(), search.best_estimator_.count_] == [1] * 5


def test_a_call_with_a_stateful_fit_parameter_resumes(tmp_path):
    search, callbacks = SearchCV(Tallying(), {"constant": [1]}, storage=tmp_path, **INLINE), [Tally()]
    first = search.fit(X, y, callbacks=callbacks).result_.folds
    assert search.fit(X, y, callbacks=callbacks).result_.folds["started"] == first["started"]


def test_a_drop_in_s_refit_is_given_the_user_s_own_fit_parameters():
    tally = Tally()
    GridSearchCV(Tallying(), {"constant": [1, 2]}, cv=2, n_jobs=1).fit(X, y, callbacks=[tally])
    assert tally.count == 1


def scaled(model, kind=Pipeline, **settings):
    return kind([("scale", StandardScaler()), ("model", model)], **settings)


@pytest.mark.filterwarnings("ignore:Since Pipeline does not appear")
@pytest.mark.parametrize(
    ("model", "names"),
    [
        (scaled(Ridge(), imblearn.pipeline.Pipeline), ["model__sample_weight"]),
        (scaled(Ridge(), verbose=True), ["model__sample_weight"]),
        (scaled(scaled(Ridge())), ["model__model__sample_weight"]),
        (TransformedTargetRegressor(scaled(Ridge())), ["model__sample_weight"]),
        (
            CalibratedClassifierCV(scaled(LogisticRegression()), cv=2),
            ["model__sample_weight", "sample_weight"],
        ),
    ],
)
def test_bare_weights_find_the_model(model, names):
    name = next(name for name in model.get_params() if name.endswith("with_std"))
    found = SearchCV(model, {name: [True]}, **INLINE).fit(X, y, sample_weight=WEIGHTS)
    expected = clone(model).fit(X, y, **dict.fromkeys(names, WEIGHTS))
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    assert_allclose(getattr(found, method)(X), getattr(expected, method)(X))


def test_weights_are_refused_behind_a_sampler():
    model = imblearn.pipeline.Pipeline([("sample", RandomUnderSampler()), ("model", LogisticRegression())])
    with pytest.raises(ValueError, match="the sampler 'sample' changes the rows"):
        SearchCV(model, {"model__C": [1]}, **INLINE).fit(X, y, sample_weight=WEIGHTS)
