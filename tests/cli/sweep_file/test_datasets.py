import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import f1_score

from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.loading import load_sweep
from orchestrator.cli.sweep_file.searches import build_datasets
from tests.cli.sweep_file.mixed import mixed

THREE_DATA_SETS = """
data:
  - {name: a, path: t.csv, target: y, groups: shop, weights: w, positive: no, scoring: [f1, accuracy]}
  - {name: b, path: t.csv, target: amount, time: day, keep: day, cv: 3}
  - {name: c, path: t.csv, target: y, cv: {splitter: sklearn.model_selection.ShuffleSplit}}
seed: 4
models: {tree: sklearn.tree.DecisionTreeClassifier, ridge: sklearn.linear_model.Ridge}
"""


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    mixed(120).to_csv(folder / "t.csv", index=False)
    (folder / "sweep.yaml").write_text(THREE_DATA_SETS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        return {data.name: data for data in build_datasets(load_sweep(folder / "sweep.yaml"))}


def test_a_data_set_gets_the_models_for_its_task(datasets):
    assert [list(datasets[name].searches) for name in "ab"] == [["tree"], ["ridge"]]


def test_columns_with_a_role_are_no_features(datasets):
    assert not {"shop", "w"} & set(datasets["a"].X)


def test_the_weights_column_gives_the_sample_weights(datasets):
    np.testing.assert_array_equal(datasets["a"].sample_weight, mixed(120)["w"])


def test_a_group_stays_in_one_fold(datasets):
    data = datasets["a"]
    for train, test in data.cv.split(data.X, data.y, data.groups):
        assert not set(data.groups[train]) & set(data.groups[test])


def test_metrics_keep_their_order(datasets):
    assert list(datasets["a"].metrics) == ["f1", "accuracy"]


def test_a_metric_counts_the_named_class_as_positive(datasets):
    data = datasets["a"]
    fitted = clone(data.searches["tree"].estimator).fit(data.X, data.y)
    shuffled = data.y.sample(frac=1, random_state=0)
    expected = f1_score(shuffled, fitted.predict(data.X), pos_label="no")
    assert data.metrics["f1"](fitted, data.X, shuffled) == expected


def test_time_orders_the_rows(datasets):
    np.testing.assert_array_equal(datasets["b"].y, mixed(120).sort_values("day")["amount"])


def test_folds_in_time_order_train_on_earlier_rows(datasets):
    data = datasets["b"]
    days = data.X["day (days)"]
    assert [days[train].max() < days[test].min() for train, test in data.cv.split(days)] == [True] * 3


def test_the_files_seed_reaches_the_splitters(datasets):
    assert [datasets[name].cv.random_state for name in "ac"] == [4, 4]


def visits(path, name, values, rows, same_target=False):
    draw, ids = np.random.default_rng(0), np.repeat(np.arange(values), rows)
    y = ids % 2 if same_target else draw.integers(2, size=len(ids))
    table = pd.DataFrame({name: ids, "x": draw.random(len(ids)), "y": y})
    table.to_csv(path, index=False)
    return table


@pytest.mark.parametrize(
    ("name", "values", "rows", "same_target"),
    [
        ("customer_id", 40, 3, False),
        ("SubjectID", 8, 50, False),
        ("patient", 20, 20, False),
        ("order_id", 2000, 2, False),
        ("scan_id", 20, 30, True),
    ],
)
def test_an_id_that_repeats_groups_the_folds(load, tmp_path, name, values, rows, same_target):
    ids = visits(tmp_path / "t.csv", name, values, rows, same_target)[name]
    (data,) = build_datasets(load("data: {path: t.csv, target: y}"))
    assert list(data.X) == ["x"]
    for train, test in data.cv.split(data.X, data.y, data.groups):
        assert not set(ids[train]) & set(ids[test])
    (kept,) = build_datasets(load(f"data: {{path: t.csv, target: y, keep: {name}}}"))
    assert (list(kept.X), kept.groups) == ([name, "x"], None)


@pytest.mark.parametrize(
    ("name", "values", "rows"), [("store_id", 45, 20), ("type_id", 8, 5), ("user", 2, 20)]
)
def test_an_id_that_is_a_category_stays_a_feature(load, tmp_path, name, values, rows):
    visits(tmp_path / "t.csv", name, values, rows)
    (data,) = build_datasets(load("data: {path: t.csv, target: y}"))
    assert (list(data.X), data.groups) == ([name, "x"], None)


def test_an_id_that_repeats_needs_a_splitter_that_takes_groups(load, tmp_path):
    visits(tmp_path / "t.csv", "user_id", 40, 3)
    with pytest.raises(InputError, match=r"ignores `groups`.*'user_id'"):
        build_datasets(load("data: {path: t.csv, target: y}\ncv: {splitter: sklearn.model_selection.KFold}"))


def test_of_two_ids_that_repeat_one_must_be_named_as_the_groups(load, tmp_path):
    table = visits(tmp_path / "t.csv", "user_id", 40, 3)
    table.assign(film_id=table.index % 30).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"'user_id', 'film_id'.*`groups`"):
        build_datasets(load("data: {path: t.csv, target: y}"))
    assert "film_id" in build_datasets(load("data: {path: t.csv, target: y, groups: user_id}"))[0].X
