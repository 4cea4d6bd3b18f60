"""A hold-out and outer folds keep apart what the search's own folds keep apart."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

from orchestrator import Data, SearchCV, nested_cv, sweep
from orchestrator.executors.options import Options
from orchestrator.sweeps import Sweep

ROWS = np.arange(120)
PERSON = np.random.default_rng(0).permutation(120) % 30
X, y = np.c_[PERSON, ROWS], np.random.default_rng(1).normal(size=120)


class ByPerson:
    def split(self, X, y=None, groups=None):
        return GroupKFold(5).split(X, groups=X[:, 0])


class SomeByPerson:
    def __init__(self, n_splits):
        self.n_splits = n_splits

    def split(self, X, y=None, groups=None):
        return GroupKFold(self.n_splits).split(X, groups=X[:, 0])


class WithGap:
    def split(self, X, y=None, groups=None):
        return TimeSeriesSplit(4, gap=3, max_train_size=20).split(X)


class Purged:
    """Trains on both sides of the test rows, but not near them."""

    def split(self, X, y=None, groups=None):
        for _, test in KFold(5).split(X):
            yield np.flatnonzero(abs(X[:, 1, None] - X[test, 1]).min(axis=1) > 3), test


def unseen_splits(call, cv, **settings):
    """The training and test rows of the hold-out, or of each outer fold."""
    search = SearchCV(Ridge(), {"alpha": [1]}, cv=cv)
    if call == "nested_cv":
        return [(s.train, s.test) for s in nested_cv(search, X, y, cv=3, backend="inline", **settings).splits]
    data = Data(X, y, models={"ridge": search}, **settings)
    asked = {"holdout": 0.2} if call == "holdout" else {"nested": 3}
    folds = Sweep({"data": data}, Options("inline"), random_state=0, **asked).datasets[0].folds
    return [(split.train, split.test) for split in (*folds.holdout, *folds.outer)]


CALLS = pytest.mark.parametrize("call", ["holdout", "nested", "nested_cv"])


@CALLS
@pytest.mark.parametrize(
    "cv", [list(ByPerson().split(X)), PredefinedSplit(PERSON % 5), ByPerson(), SomeByPerson(5)]
)
def test_people_stay_apart(call, cv):
    splits = unseen_splits(call, cv)
    assert sum(len(test) for _, test in splits) == (24 if call == "holdout" else 120)
    for train, test in splits:
        assert len(train) + len(test) == 120
        assert not set(PERSON[train]) & set(PERSON[test])


@CALLS
@pytest.mark.parametrize("cv", [TimeSeriesSplit(3, gap=3), WithGap(), list(WithGap().split(X))])
def test_the_gap_in_time_is_kept(call, cv):
    splits = unseen_splits(call, cv)
    assert {test.min() - train.max() - 1 for train, test in splits} == {3}
    assert splits[-1][1].max() == 119


@CALLS
def test_a_gap_on_both_sides_is_kept(call):
    assert {abs(train[:, None] - test).min() for train, test in unseen_splits(call, Purged())} == {4}


@CALLS
def test_groups_stay_apart_where_the_folds_ignore_them(call):
    groups = ROWS // 2
    for train, test in unseen_splits(call, ByPerson(), groups=groups):
        assert not set(groups[train]) & set(groups[test])
        assert not set(PERSON[train]) & set(PERSON[test])


def test_unshuffled_folds_have_a_block_as_their_hold_out():
    ((_, test),) = unseen_splits("holdout", KFold(3))
    assert test.tolist() == list(range(96, 120))


def test_the_inner_folds_of_given_splits_are_the_other_splits():
    search = SearchCV(Ridge(), {"alpha": [1]}, cv=PredefinedSplit(PERSON % 3))
    first = nested_cv(search, X, y, backend="inline").searches[0]
    folds = [(set(PERSON[split.train] % 3), set(PERSON[split.test] % 3)) for split in first.splits_]
    assert folds == [({2}, {1}), ({1}, {2})]


def test_a_sweep_with_folds_made_of_given_splits_resumes(tmp_path):
    models = {"ridge": SearchCV(Ridge(), {"alpha": [1]}, cv=PredefinedSplit(PERSON % 5))}
    first, again = (
        sweep(models, X, y, holdout=0.2, nested=2, backend="inline", storage=tmp_path) for _ in "ab"
    )
    assert again.searches["ridge"].result_.folds == first.searches["ridge"].result_.folds
