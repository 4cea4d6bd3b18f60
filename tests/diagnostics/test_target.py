import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from orchestrator.diagnostics.target import giveaway_columns
from orchestrator.results.records import Split

SHUFFLED = KFold(shuffle=True, random_state=0)
NOISE, OTHER = np.random.default_rng(0).normal(size=(2, 600))
LABELS = np.where(NOISE > 0, "yes", "no")


def found(column, y, classes, cv=SHUFFLED, groups=None):
    X = pd.DataFrame({"other": np.random.default_rng(1).random(len(y)), "suspect": column})
    return giveaway_columns(X, y, [Split(*each) for each in cv.split(X, y, groups)], classes)


@pytest.mark.parametrize(
    "column",
    [
        NOISE,
        np.where(NOISE > 0, "paid", "open"),
        np.where(NOISE > 0, OTHER, np.nan),
        pd.Categorical(np.floor(4 * NOISE)),
    ],
    ids=["threshold", "text", "missing", "categories"],
)
def test_a_column_that_gives_the_class_away_is_named(column):
    assert found(column, LABELS, classes=True) == ["suspect"]


@pytest.mark.parametrize("column", [NOISE, np.exp(-NOISE), NOISE + OTHER / 50], ids=["copy", "exp", "noisy"])
def test_a_column_made_from_a_number_is_named(column):
    assert found(column, NOISE, classes=False) == ["suspect"]


def test_a_rare_class_is_in_the_sample_of_a_long_table():
    y = np.arange(50_000) % 1000 == 0
    assert found(y * 2.5, y, classes=True) == ["suspect"]


@pytest.mark.parametrize(
    "X",
    [pa.table({"x0": OTHER, "x1": NOISE}), sparse.csr_array(np.c_[OTHER, NOISE])],
    ids=["arrow", "sparse"],
)
def test_a_column_of_another_kind_of_table_is_named(X):
    splits = [Split(*each) for each in SHUFFLED.split(NOISE)]
    assert giveaway_columns(X, NOISE, splits, classes=False) == ["x1"]


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_honest_strong_features_are_not_named(load):
    X, y = load(return_X_y=True)
    assert giveaway_columns(X, y, [Split(*each) for each in SHUFFLED.split(X)], classes=True) == []


def test_a_feature_that_explains_96_percent_is_not_named():
    assert found(NOISE + OTHER / 5, NOISE, classes=False) == []


def test_a_person_is_not_named_where_the_folds_keep_people_apart():
    people = np.arange(600) // 30
    assert found(people, people % 2, classes=True, cv=GroupKFold(), groups=people) == []


def test_the_last_value_of_a_series_is_not_named():
    series = np.cumsum(NOISE + 1)
    assert found(series[:-1], series[1:], classes=False, cv=TimeSeriesSplit()) == []


def test_a_copy_of_a_long_series_is_named():
    series = np.cumsum(np.random.default_rng(0).normal(size=50_000))
    assert found(2 * series, series, classes=False, cv=TimeSeriesSplit()) == ["suspect"]


def test_cells_that_hold_lists_are_passed_over():
    assert found([[value] for value in NOISE], LABELS, classes=True) == []
