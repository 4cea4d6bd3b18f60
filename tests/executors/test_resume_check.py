"""A resume redoes a stored fold of the user's code, and refuses if that code has changed."""

from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from orchestrator import GridSearchCV, SearchCV, learning_curve, nested_cv, sweep
from orchestrator.results.storage import StorageError
from tests.estimators import X_TINY, Y_TINY, Bowl, notes

X, y = X_TINY, Y_TINY
#: What the user's code reads, and no fingerprint sees.
SETTINGS = {}


@pytest.fixture(autouse=True)
def _settings():
    SETTINGS.update(power=1, draws=iter([]))


def bend(X):
    return np.sin(X ** SETTINGS["power"])


def keep(X):
    return X


def scorer(model, X, y):
    return -np.mean(abs(model.predict(X) - y) ** SETTINGS["power"])


class Bent(Ridge):
    def predict(self, X):
        return super().predict(X) + SETTINGS["power"]


def piped(function, model=None):
    return Pipeline([("step", FunctionTransformer(function)), ("model", Ridge() if model is None else model)])


def search(estimator, space=None, *, storage, **settings):
    settings = {"cv": 2, "backend": "inline", "storage": storage} | settings
    return SearchCV(estimator, space or {"alpha": [1, 2]}, **settings).fit(X, y)


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


FOREST = piped(bend, RandomForestRegressor(2))
CALLS = {
    "estimator": partial(search, Bent()),
    "scorer": partial(search, Ridge(), scoring=scorer),
    "step": partial(search, piped(bend), {"model__alpha": [1, 2]}),
    "value": partial(search, piped(None), {"step__func": [None, keep, bend]}),
    "pooled": partial(search, Bent(), {"alpha": [1]}, cv=LeaveOneOut(), scoring="r2"),
    "unseeded": partial(search, FOREST, {"model__max_depth": [1, 2, 3]}),
    "unseeded and shared": partial(search, FOREST, {"model__n_estimators": [2, 4, 3]}),
    "nested": partial(nested_cv, GridSearchCV(Bent(), {"alpha": [1]}, cv=2), X, y, cv=2, backend="inline"),
    "curve": partial(learning_curve, Bent(), X, y, cv=2, scoring="neg_max_error", backend="inline"),
    "sweep": partial(sweep, {"bent": SearchCV(Bent(), {"alpha": [1]})}, X, y, cv=2, backend="inline"),
}


@pytest.mark.parametrize("call", CALLS)
def test_only_a_change_to_what_the_code_reads_is_refused(tmp_path, call):
    CALLS[call](storage=tmp_path)
    CALLS[call](storage=tmp_path)
    SETTINGS["power"], before = 2, content(tmp_path)
    with pytest.raises(StorageError, match="Your code, or something that it reads, has changed"):
        CALLS[call](storage=tmp_path)
    assert content(tmp_path) == before


def test_code_that_now_fails_is_refused_with_its_error(tmp_path):
    search(Bent(), storage=tmp_path)
    del SETTINGS["power"]
    with pytest.raises(StorageError, match=r"now fails each time \(KeyError: 'power'"):
        search(Bent(), storage=tmp_path)


@pytest.mark.parametrize("draws", [[1, 2], [1, 1, *[1, 2] * 5]], ids=["at once", "after a chance agreement"])
def test_a_random_score_is_not_taken_for_a_change(tmp_path, draws):
    call = partial(search, Ridge(), scoring=lambda *_: next(SETTINGS["draws"], 0), storage=tmp_path)
    call()
    SETTINGS["draws"] = iter(draws)
    with pytest.warns(UserWarning, match="without a check .* scores differently each time"):
        assert call().best_score_ == 0


class Counting:
    def __init__(self, factor):
        self.factor, self.calls = factor, 0

    def __call__(self, model, X, y):
        self.calls += 1
        return self.factor * model.alpha


def test_a_scorer_that_counts_its_calls_resumes(tmp_path):
    counting = Counting(1)
    first, again = (search(Ridge(), scoring=counting, storage=tmp_path) for _ in range(2))
    assert again.result_.folds == first.result_.folds


def test_a_scorer_with_another_setting_is_refused(tmp_path):
    search(Ridge(), scoring=Counting(1), storage=tmp_path)
    with pytest.raises(StorageError, match="had a test score of 2, and now gets 6"):
        search(Ridge(), scoring=Counting(3), storage=tmp_path)


def test_a_sweep_checks_the_same_code_once(tmp_path):
    log = tmp_path / "log"
    models = {f"b={b}": SearchCV(Bowl(b=b, log=log), {"a": [0.1, 1]}) for b in (0, 1)}
    call = partial(sweep, models, X, y, cv=2, nested=2, backend="inline", storage=tmp_path / "run")
    call()
    log.unlink()
    call()
    assert len(notes(log)) == 1


def test_values_that_differ_only_in_what_their_code_reads_keep_their_own_scores(tmp_path):
    functions = [eval("lambda X: X ** power", {"__name__": "__main__", "power": power}) for power in (1, 3)]
    first, again = (search(piped(None), {"step__func": functions}, storage=tmp_path) for _ in range(2))
    assert again.cv_results_["params"] == first.cv_results_["params"]


class Shifting(KFold):
    def split(self, X, y=None, groups=None):
        return KFold(2, shuffle=True, random_state=SETTINGS["power"]).split(X)


def test_a_change_to_what_the_users_splitter_reads_is_refused(tmp_path):
    search(Ridge(), cv=Shifting(2), storage=tmp_path)
    SETTINGS["power"] = 2
    with pytest.raises(StorageError, match="folds differ"):
        search(Ridge(), cv=Shifting(2), storage=tmp_path)


def test_a_random_splitter_of_the_users_keeps_its_stored_folds(tmp_path):
    SETTINGS["power"] = None
    first, again = (search(Ridge(), cv=Shifting(2), storage=tmp_path) for _ in range(2))
    assert again.result_.folds == first.result_.folds


def test_a_scorer_with_another_setting_is_refused_though_the_first_fold_hides_it(tmp_path):
    def cost(of_false_alarm):
        return make_scorer(lambda y, said: -np.sum(y > said) - of_false_alarm * np.sum(y < said))

    flowers, species = load_iris(return_X_y=True)
    search = SearchCV(KNeighborsClassifier(), {"n_neighbors": [5, 15]}, backend="inline", storage=tmp_path)
    search.set_params(scoring=cost(1)).fit(flowers[50:], species[50:])
    with pytest.raises(StorageError, match="has changed"):
        search.set_params(scoring=cost(20)).fit(flowers[50:], species[50:])
