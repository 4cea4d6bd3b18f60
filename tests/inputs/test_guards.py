"""Where we draw the folds, noise scores at chance although its rows depend on each other."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from orchestrator import GridSearchCV, load, nested_cv, sweep
from orchestrator.inputs.guards import GuardedFolds, guarded_folds

SHUFFLED = KFold(2, shuffle=True, random_state=0)


def copies(rng):
    rows = rng.permutation(300) % 100
    return rng.normal(size=(100, 6))[rows], rng.normal(size=100)[rows]


def people(rng):
    person = rng.permutation(300) % 60
    return pd.DataFrame({"code": person * 10, "x": rng.normal(size=300)}), rng.normal(size=60)[person]


def walk(rng):
    day = rng.permutation(300)
    return pd.DataFrame({"day": pd.date_range("2020", periods=300)[day]}), rng.normal(size=300).cumsum()[day]


def undated_walk(rng):
    return np.arange(300)[:, None], rng.normal(size=300).cumsum()


def as_numbers(X):
    return np.asarray(X).astype("datetime64[D]").astype(float) if "day" in getattr(X, "columns", ()) else X


def memory(**settings):
    model = make_pipeline(FunctionTransformer(as_numbers), KNeighborsRegressor(1))
    return GridSearchCV(model, {}, **settings)


def run(X, y, **settings):
    return sweep({"memory": memory()}, X, y, backend="inline", random_state=0, **settings)


# Memory scores an R2 near 1 on leaked rows. Chance is 0, and memory on unseen rows is about -1 or less.
@pytest.mark.parametrize("make", [copies, people, walk])
def test_a_sweep_of_noise_stays_at_chance(make):
    results = [run(*make(np.random.default_rng(seed)), cv=2, holdout=0.3, nested=2) for seed in range(10)]
    for column in ("mean_test_score", "holdout_score", "nested_score"):
        assert max(result.leaderboard[column][0].as_py() for result in results) < 0.2


@pytest.mark.parametrize("make", [copies, people, walk])
def test_a_nested_cv_of_noise_stays_at_chance(make):
    for seed in range(10):
        nested = nested_cv(memory(cv=2), *make(np.random.default_rng(seed)), cv=2, backend="inline")
        assert max(nested.score, *nested.folds["inner_score"].to_pylist()) < 0.2


def test_a_series_without_dates_is_held_out_in_one_block():
    assert (
        run(*undated_walk(np.random.default_rng(0)), holdout=0.2).leaderboard["holdout_score"][0].as_py() < 0
    )


def test_our_outer_folds_are_guarded_around_a_shuffled_search():
    assert nested_cv(memory(cv=SHUFFLED), *people(np.random.default_rng(0)), cv=2, backend="inline").score < 0


@pytest.mark.parametrize(
    ("make", "said"), [(copies, "200 rows are copies"), (people, "'code'"), (walk, "'day'")]
)
def test_the_choice_is_printed_also_when_loaded(make, said, tmp_path):
    data = make(np.random.default_rng(0))
    swept = run(*data, cv=2, storage=tmp_path / "sweep")
    nested = nested_cv(memory(cv=2), *data, cv=2, backend="inline", storage=tmp_path / "nested")
    for result in (swept, nested, load(tmp_path / "sweep"), load(tmp_path / "nested")):
        assert said in repr(result)


def test_a_splitter_overrules_the_choice():
    data = people(np.random.default_rng(0))
    assert run(*data, cv=SHUFFLED, holdout=0.2).leaderboard["holdout_score"][0].as_py() > 0.8
    assert nested_cv(memory(cv=2), *data, cv=SHUFFLED, backend="inline").score > 0.5


def test_an_ordinary_table_keeps_scikit_learns_folds():
    X, y = load_wine(return_X_y=True)
    result = sweep({"tree": GridSearchCV(DecisionTreeClassifier(), {})}, X, y, cv=3, backend="inline")
    tests = [split.test.tolist() for split in result.searches["tree"].splits_]
    assert tests == [test.tolist() for _, test in StratifiedKFold(3).split(X, y)]
    assert not result.only().info.notes


def test_copies_stay_together_beside_the_given_groups():
    X, y = copies(np.random.default_rng(0))
    groups = np.r_[np.arange(20) // 2, np.arange(20, 300)]
    folds, _ = guarded_folds(3, X, y, groups, classifier=False)
    for train, test in folds.split(X, y, groups):
        assert not set(groups[train]) & set(groups[test])
        assert not set(y[train]) & set(y[test])


def test_folds_of_whole_groups_keep_the_classes_in_proportion():
    person = np.repeat(np.arange(100), 3)
    y = person < 10
    folds = GuardedFolds(5, identifier="x0", stratified=True)
    assert [(len(test), y[test].sum()) for _, test in folds.split(person[:, None], y)] == [(60, 6)] * 5


def test_people_in_a_series_are_both_later_and_new():
    rng = np.random.default_rng(0)
    day, person = np.divmod(rng.permutation(3000), 100)
    X = pd.DataFrame({"day": pd.date_range("2020", periods=30)[day], "person": person})
    y = 3 * rng.normal(size=100)[person] + day / 5
    splits = list(guarded_folds(4, X, y, None, classifier=False)[0].split(X, y))
    assert len(splits) == 4
    for train, test in splits:
        assert day[train].max() < day[test].min()
        assert not set(person[train]) & set(person[test])


def test_a_column_of_the_classes_themselves_groups_nothing():
    kind = np.repeat(np.arange(30), 10)
    assert guarded_folds(5, pd.DataFrame({"kind": kind.astype(str)}), kind, None, classifier=True) == (
        None,
        [],
    )


@pytest.mark.parametrize("in_index", [False, True])
def test_folds_follow_the_right_one_of_two_columns_with_one_name(in_index):
    X, y = people(np.random.default_rng(0))
    X = X.set_index("code").set_axis(["code"], axis=1) if in_index else X.set_axis(["code", "code"], axis=1)
    for train, test in guarded_folds(3, X, y, None, classifier=False)[0].split(X, y):
        assert not set(y[train]) & set(y[test])


@pytest.mark.parametrize("make", [copies, people])
def test_the_holdout_of_a_table_sorted_by_its_target_is_not_its_top(make):
    X, y = make(np.random.default_rng(0))
    X, y = np.asarray(X)[np.argsort(y)], np.sort(y)
    ((train, test),) = guarded_folds(3, X, y, None, classifier=False)[0].holdout(X, y, None, 0.3, seed=0)
    assert y[test].min() < np.median(y) < y[test].max()
    assert not set(y[train]) & set(y[test])


def test_a_rare_class_among_a_persons_later_rows_reaches_every_fold():
    person, y = np.repeat(np.arange(80), 5), np.zeros(400, int)
    y[[1, 2, 3, 4, 7, 12, 17, 22]] = 1
    folds = GuardedFolds(5, identifier="x0", stratified=True)
    assert [y[test].any() for _, test in folds.split(person[:, None], y)] == [True] * 5


def test_three_people_of_a_class_make_three_folds():
    person = np.repeat(np.arange(80), 5)
    X, y = person[:, None].astype(str), np.isin(person, [3, 20, 50])
    folds, notes = guarded_folds(5, X, y, None, classifier=True)
    assert [y[test].sum() for _, test in folds.split(X, y)] == [5, 5, 5]
    assert "the number is 3" in " ".join(notes)


def dated_classes(*spans):
    y = np.zeros(400, int)
    for start, stop in spans:
        y[start:stop] = 1
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), pd.date_range("2020", periods=400))
    return X, y


def logistic():
    return GridSearchCV(LogisticRegression(), {}, scoring="roc_auc")


def test_time_folds_with_one_class_are_skipped():
    X, y = dated_classes((100, 115), (220, 230), (300, 312))
    result = sweep({"m": logistic()}, X, y, scoring="roc_auc", backend="inline")
    assert [(split.train.max(), split.test.min()) for split in result.searches["m"].splits_] == [
        (199, 200),
        (266, 267),
    ]
    assert np.isfinite([result.best_score_, nested_cv(logistic(), X, y, backend="inline").score]).all()


def test_classes_that_follow_each_other_get_no_time_folds():
    folds, notes = guarded_folds(5, *dated_classes((340, 400)), None, classifier=True)
    assert folds is None
    assert "no folds can keep time order" in notes[0]


def test_a_holdout_of_one_class_is_pointed_out():
    X, y = dated_classes((10, 25), (100, 115), (220, 230))
    search = GridSearchCV(LogisticRegression(), {})
    assert "only one class" in repr(sweep({"m": search}, X, y, holdout=0.2, backend="inline"))
