import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, f1_score, make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier, GroupKFold, TimeSeriesSplit
from sklearn.svm import SVC

from orchestrator import SearchCV, nested_cv, sweep
from orchestrator.evaluation.threshold import ThresholdRule

X, RARE = make_classification(300, 5, weights=[0.9], class_sep=0.8, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X)) * (1 + 4 * RARE)


def search(estimator=None, space=None, **settings):
    defaults = {"scoring": "roc_auc", "cv": 3, "tune_threshold": True, "backend": "inline", "random_state": 0}
    return SearchCV(estimator or LogisticRegression(), space or {"C": [0.05]}, **defaults | settings)


def out_of_fold(fitted, weights=None):
    """The tested rows, and the probabilities that plain scikit-learn gives them."""
    rows, scores = [], []
    for train, test in ((split.train, split.test) for split in fitted.splits_):
        own = None if weights is None else weights[train]
        model = LogisticRegression(C=0.05).fit(X[train], RARE[train], sample_weight=own)
        rows.extend(test)
        scores.extend(model.predict_proba(X[test])[:, 1])
    return rows, np.array(scores)


def cost(y, predicted):
    return np.sum(5 * (y > predicted) + (y < predicted))


@pytest.mark.parametrize(
    ("settings", "params", "metric"),
    [
        ({}, {}, f1_score),
        ({}, {"sample_weight": WEIGHTS}, f1_score),
        ({"cv": GroupKFold(3)}, {"groups": np.arange(300) // 7}, f1_score),
        ({"cv": TimeSeriesSplit(3)}, {}, f1_score),
        ({"scoring": "balanced_accuracy"}, {}, balanced_accuracy_score),
        ({"scoring": ["roc_auc", "f1"], "refit": "f1"}, {"sample_weight": WEIGHTS}, f1_score),
        ({"scoring": make_scorer(cost), "direction": "minimize"}, {}, lambda y, p, **_: -cost(y, p)),
    ],
)
def test_no_cut_off_does_better_on_the_out_of_fold_predictions(settings, params, metric):
    fitted, weights = search(**settings).fit(X, RARE, **params), params.get("sample_weight")
    rows, scores = out_of_fold(fitted, weights)

    def value(cut):
        return metric(RARE[rows], scores >= cut, sample_weight=None if weights is None else weights[rows])

    assert value(fitted.best_estimator_.threshold) == pytest.approx(max(map(value, scores[RARE[rows] == 1])))


def test_the_cut_off_lies_halfway_between_two_rows():
    rule = ThresholdRule("a", "score", None, {}, "maximize")
    assert rule.best_cut(np.array(list("bbaa")), np.array([0, 0.125, 0.25, 0.3]), {}, 0.5) == 0.1875


@pytest.mark.parametrize("labels", [("usual", "odd"), ("a", "b"), (True, False), (7, -1)])
@pytest.mark.parametrize(
    "model", [(LogisticRegression(), {"C": [0.05]}), (RidgeClassifier(), {"alpha": [1]})]
)
def test_the_rare_class_is_named_whatever_the_labels(model, labels):
    expected = search(*model).fit(X, RARE).predict(X)
    found = search(*model).fit(X, np.array(labels)[RARE]).predict(X)
    assert expected.sum() > 10
    assert found.tolist() == np.array(labels)[expected].tolist()


def test_the_metric_says_which_class_is_positive():
    fitted = search(scoring=make_scorer(recall_score, pos_label=0)).fit(X, RARE)
    assert fitted.best_estimator_.pos_label == 0


def test_the_model_pickles_and_clones():
    fitted = search().fit(X, RARE)
    model, expected = fitted.best_estimator_, fitted.predict(X).tolist()
    assert type(model) is FixedThresholdClassifier
    assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == expected
    assert clone(model).fit(X, RARE).predict(X).tolist() == expected


def test_the_cross_validated_score_is_at_the_default_cut_off():
    on, off = (search(scoring="f1", tune_threshold=each).fit(X, RARE) for each in (True, False))
    assert on.best_score_ == off.best_score_


def test_folds_that_test_one_class_leave_the_default():
    usual = np.flatnonzero(RARE == 0)[:50]
    folds = [(np.setdiff1d(np.arange(300), usual), usual)]
    with pytest.warns(UserWarning, match="cut-off is not tuned"):
        assert search(scoring="accuracy", cv=folds).fit(X, RARE).best_estimator_.threshold == 0.5


def test_a_fold_that_trains_on_one_class_is_left_out():
    folds = [(np.flatnonzero(RARE == 0)[:50], np.arange(200, 300)), (np.arange(200), np.arange(200, 300))]
    fitted = search(DummyClassifier(), {"strategy": ["prior"]}, scoring="accuracy", cv=folds).fit(X, RARE)
    assert fitted.best_estimator_.threshold == 0.5


def test_a_precomputed_kernel_is_assessed_like_its_features():
    found = [
        nested_cv(search(SVC(kernel=kernel)), data, RARE, cv=2, scoring="f1").metrics["f1"]
        for kernel, data in [("linear", X), ("precomputed", X @ X.T)]
    ]
    assert found[0] == pytest.approx(found[1])


def test_the_hold_out_is_predicted_by_the_delivered_model():
    models = {"linear": search(tune_threshold=False)}
    result = sweep(models, X, RARE, holdout=0.3, tune_threshold=True, random_state=0, backend="inline")
    table = result.only().models["linear"].assessments["holdout"].predictions.to_pydict()
    assert table["predicted"] == result.best_estimator_.predict(X[table["row"]]).tolist()
    assert sum(table["predicted"]) > 3


def test_outer_test_rows_have_no_say_in_the_cut_off():
    outer = [(np.arange(200), np.arange(200, 300))]
    inside = nested_cv(search(), X, RARE, cv=outer).searches[0].best_estimator_
    assert inside.threshold == search().fit(X[:200], RARE[:200]).best_estimator_.threshold


def test_importances_are_those_of_the_model_inside():
    on, off = (nested_cv(search(tune_threshold=each), X, RARE, cv=2) for each in (True, False))
    assert on.importances.equals(off.importances)


@pytest.fixture
def fits(monkeypatch):
    made, fit = [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda *a, **k: made.append(1) or fit(*a, **k))
    return made


def test_switching_refits_only_the_final_model(tmp_path, fits):
    seen = []
    for tuned in (False, True, True, False, False):
        fits.clear()
        model = search(tune_threshold=tuned, storage=tmp_path, shortcuts=False).fit(X, RARE).best_estimator_
        seen.append((hasattr(model, "threshold"), len(fits)))
    assert seen == [(False, 4), (True, 4), (True, 0), (False, 1), (False, 0)]


def test_the_stored_model_outlives_a_switch_that_fails(tmp_path, monkeypatch):
    search(tune_threshold=False, storage=tmp_path).fit(X, RARE)
    stored = (tmp_path / "model.pkl").read_bytes()
    monkeypatch.setattr(LogisticRegression, "fit", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        search(storage=tmp_path).fit(X, RARE)
    assert (tmp_path / "model.pkl").read_bytes() == stored


def test_another_deciding_metric_gets_its_own_cut_off(tmp_path):
    metrics = {"scoring": ["f1", "recall"]}
    search(**metrics, refit="f1", storage=tmp_path).fit(X, RARE)
    resumed, fresh = (search(**metrics, refit="recall", storage=at).fit(X, RARE) for at in (tmp_path, None))
    assert resumed.best_estimator_.threshold == fresh.best_estimator_.threshold


def test_a_report_does_not_judge_predict_by_the_default_cut_off(tmp_path):
    fitted = search(space={"C": [0.001]}).fit(X, RARE)
    page = fitted.report(tmp_path / "report.html", X, RARE, test=(X, RARE)).read_text()
    assert "labels are those at the default cut-off" in page
    assert "A class is never predicted" not in page
