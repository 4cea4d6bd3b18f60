import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer, make_scorer

from orchestrator.evaluation.scoring import FoldScorer, Metric, Predictor, quick_score, score_response
from orchestrator.results.records import FoldPredictions

ERRORS = ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]


@pytest.mark.parametrize("name", ["accuracy", "f1_micro", "r2", *ERRORS])
def test_a_formula_gives_the_very_number_that_scikit_learn_does(name):
    rng, scorer, labels = np.random.default_rng(0), get_scorer(name), name in ("accuracy", "f1_micro")
    for rows in rng.integers(2, 3000, size=20):
        y, predicted = rng.integers(3, size=(2, rows)) if labels else rng.lognormal(size=(2, rows)) * rows
        expected = score_response(scorer, "predict", predicted, np.arange(3) if labels else None, y, {})
        assert quick_score(scorer, y, predicted, labels) == expected


@pytest.mark.parametrize(
    ("y", "predicted"), [([1, 2], [1, np.nan]), ([1, 1], [1.0, 2.0]), ([1], [2.0]), ([1, 2], [[1.0], [2.0]])]
)
def test_odd_cases_are_left_to_scikit_learn(y, predicted):
    assert quick_score(get_scorer("r2"), y, np.array(predicted), labels=False) is None


X, Y = np.arange(4.0).reshape(4, 1), np.arange(4.0)


class Doubler(RegressorMixin, BaseEstimator):
    calls = 0

    def predict(self, X):
        self.calls += 1
        return 2 * X[:, 0]


def score(predictor, quiet=(), **scorers):
    metrics = [Metric(name, scorer) for name, scorer in scorers.items()]
    return FoldScorer.for_rows(metrics, X, Y, np.arange(4)).score(metrics, predictor, quiet)


def test_several_metrics_share_one_prediction():
    model = Doubler()
    result = score(Predictor(model, X), mae=get_scorer(ERRORS[2]), worst=get_scorer("neg_max_error"))
    assert (result.scores, model.calls) == ({"mae": -1.5, "worst": -3}, 1)


def test_given_responses_are_preferred_to_the_models():
    predictor = Predictor(Doubler(), X, FoldPredictions({"predict": Y}, None))
    assert score(predictor, r2=get_scorer("r2")).scores == {"r2": 1}


def test_a_failed_metric_leaves_the_others():
    result = score(Predictor(Doubler(), X), broken=lambda *_: 1 / 0, fine=lambda *_: {"a": 1, "b": 2})
    assert result.scores == {"a": 1, "b": 2}
    assert {name: type(error) for name, error in result.errors.items()} == {"broken": ZeroDivisionError}


def test_a_score_that_is_no_number_is_raised():
    with pytest.raises(ValueError, match="scoring must return a number"):
        score(Predictor(Doubler(), X), text=lambda *_: "good")


def test_only_the_quiet_metrics_lose_their_warnings():
    def warning(text):
        return lambda *_: warnings.warn(text, stacklevel=1) or 0

    with pytest.warns(UserWarning, match="loud") as caught:
        score(Predictor(Doubler(), X), quiet=["a"], a=warning("quiet"), b=warning("loud"))
    assert len(caught) == 1


def test_a_metric_that_writes_to_its_arguments_spoils_no_other():
    def erase(y, predicted):
        y[:], predicted[:] = 0, 0
        return 0

    result = score(Predictor(Doubler(), X), erase=make_scorer(erase), mae=get_scorer(ERRORS[2]))
    assert result.scores["mae"] == -1.5
