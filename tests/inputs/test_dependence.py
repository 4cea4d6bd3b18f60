import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, load_digits, load_iris

from orchestrator.inputs.dependence import copied_rows, identifier, time_column

PERSON = np.repeat(np.arange(100), 5)
DAYS = pd.date_range("2020-01-01", periods=500)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def as_texts(X):
    return [" ".join(map(str, row)) for row in X]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix, np.ndarray.tolist, as_texts])
def test_copies_share_a_group(rng, form):
    assert copied_rows(form(rng.normal(size=(100, 6))[PERSON])).tolist() == PERSON.tolist()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, as_texts])
def test_equal_rows_of_few_columns_are_chance(rng, form):
    assert copied_rows(form(rng.integers(0, 5, (500, 3)))) is None


def test_equal_rows_of_correlated_columns_are_chance_unless_their_targets_agree(rng):
    X = np.repeat(rng.integers(0, 30, (1000, 2)), 3, axis=1)
    assert copied_rows(X, rng.normal(size=1000)) is None
    assert copied_rows(X, rng.normal(size=(30, 30))[X[:, 0], X[:, 3]]) is not None


def test_copies_of_a_rare_class_count_however_few(rng):
    rows = np.r_[np.arange(2000), np.arange(10)]
    X = rng.normal(size=(2000, 6))[rows]
    assert copied_rows(X) is None
    assert copied_rows(X, rows < 10).tolist() == rows.tolist()


@pytest.mark.parametrize("ids", [PERSON, PERSON * 0.37, [f"p{i}@example.invalid" for i in PERSON]])
def test_a_person_is_recognised_by_the_values(rng, ids):
    X = pd.DataFrame({"x": rng.normal(size=500), "anything": ids})
    found = identifier(X, rng.integers(0, 2, 100)[PERSON])
    assert found.name == "anything"
    assert found.codes.tolist() == PERSON.tolist()


def test_a_person_may_be_the_index(rng):
    X = pd.DataFrame({"x": rng.normal(size=500)}, pd.Index(PERSON, name="who"))
    assert identifier(X, rng.normal(size=100)[PERSON]).name == "who"


def test_a_person_who_explains_half_of_the_target_is_recognised(rng):
    assert identifier(PERSON[:, None], rng.normal(size=100)[PERSON] + rng.normal(size=500)).name == "x0"


@pytest.mark.parametrize("noise", [0, 10])
def test_a_number_with_a_real_effect_is_no_identifier(rng, noise):
    assert identifier(PERSON[:, None], (PERSON - 50) ** 2 + noise * rng.normal(size=500)) is None


@pytest.mark.parametrize("n_values", [5, 50])
def test_a_category_with_a_strong_effect_is_no_identifier(rng, n_values):
    state = rng.integers(0, n_values, 1000)
    y = 2 * rng.normal(size=n_values)[state] + rng.normal(size=1000)
    assert identifier(pd.DataFrame({"state": state.astype(str)}), y) is None


def test_none_of_many_columns_is_an_identifier_by_chance(rng):
    assert identifier(rng.integers(0, 150, (200, 300)), rng.integers(0, 2, 200)) is None


@pytest.mark.parametrize("dates", [DAYS, DAYS.date, DAYS.astype(str), DAYS.to_period()])
def test_a_shuffled_random_walk_is_put_in_order(rng, dates):
    order = rng.permutation(500)
    found = time_column(pd.DataFrame({"when": dates[order]}), rng.normal(size=500).cumsum()[order])
    assert found.name == "when"
    assert found.codes.tolist() == order.tolist()


def test_dates_may_be_the_index(rng):
    assert time_column(pd.DataFrame({"x": 0}, DAYS), rng.normal(size=500).cumsum()).name == "index"


def test_a_series_for_each_shop_is_recognised(rng):
    X = pd.DataFrame({"day": np.tile(DAYS[:50], 20), "shop": np.repeat(np.arange(20), 50)})
    y = rng.normal(size=(20, 50)).cumsum(axis=1) + 30 * rng.normal(size=(20, 1))
    assert time_column(X, y.ravel()).name == "day"


def test_dates_that_say_nothing_of_the_target_order_nothing(rng):
    assert time_column(pd.DataFrame({"day": DAYS}), rng.normal(size=500)) is None


@pytest.mark.parametrize("load", [load_iris, load_diabetes, load_digits])
def test_ordinary_tables_show_no_sign(load):
    X, y = load(return_X_y=True)
    assert (copied_rows(X, y), identifier(X, y), time_column(X, y)) == (None, None, None)


@pytest.mark.parametrize("X", [[[1], [1, 2]] * 20, [{"a": 1}] * 40, pd.DataFrame({"a": [[1]] * 40})])
@pytest.mark.parametrize("y", [None, [["a"], ["a", "b"]] * 20, np.zeros(40, "?,f8"), [0, 1] * 20])
def test_data_that_cannot_be_read_shows_no_sign(X, y):
    assert (copied_rows(X, y), identifier(X, y), time_column(X, y)) == (None, None, None)


def test_texts_may_be_bytes(rng):
    texts = [text.encode() for text in as_texts(rng.normal(size=(100, 6))[PERSON])]
    assert copied_rows(texts).tolist() == PERSON.tolist()


def test_sparse_rows_with_missing_values_are_no_copies(rng):
    X = rng.normal(size=(500, 6))
    X[:30, 0] = np.nan
    assert copied_rows(sparse.csr_matrix(X)) is None


def test_the_measurements_of_a_wide_table_are_not_read_one_by_one(rng, monkeypatch):
    read = []
    monkeypatch.setattr("orchestrator.inputs.dependence._times", read.append)
    X = np.c_[rng.normal(size=(500, 200)), rng.integers(0, 3, (500, 200)), PERSON]
    y = rng.normal(size=100)[PERSON]
    assert identifier(X, y).name == "x400"
    assert time_column(X, y) is None
    assert len(read) <= 3
