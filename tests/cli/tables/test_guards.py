"""Rows that `orchestrator run` calls unseen are unseen, whatever the table's columns are called."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.run import plan_sweep
from orchestrator.cli.sweep_file.loading import load_sweep, table_sweep
from orchestrator.cli.sweep_file.searches import build_datasets


def copies(draw):
    noise = pd.DataFrame(draw.normal(size=(150, 4)), columns=list("abcd")).assign(
        y=draw.integers(2, size=150)
    )
    return pd.concat([noise, noise], ignore_index=True)


def people(draw):
    person = np.repeat(np.arange(100), 4)
    table = pd.DataFrame({"email": [f"p{i}@example.invalid" for i in person]})
    return table.assign(
        x=draw.normal(size=100)[person] + draw.normal(0, 1e-4, 400), y=draw.integers(2, size=100)[person]
    )


def walk(draw):
    table = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=300), "x": draw.normal(size=300)})
    return table.assign(y=draw.normal(size=300).cumsum()).sample(frac=1, random_state=0, ignore_index=True)


def panel(draw):
    """Each person has a level of their own, on top of a walk that all share. Some rows are there twice."""
    person, day = draw.integers(100, size=900), draw.integers(200, size=900)
    level, trend = draw.normal(size=100), draw.normal(size=200).cumsum()
    table = pd.DataFrame({"email": [f"p{i}@example.invalid" for i in person], "x": draw.normal(size=900)})
    table["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    table["y"] = 1.3 * level[person] + trend[day] / trend.std()
    return pd.concat([table, table[:200]], ignore_index=True)


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))

    def prepare(table, **settings):
        table = table if isinstance(table, pd.DataFrame) else table(np.random.default_rng(0))
        table.to_csv("t.csv", index=False)
        return build_datasets(table_sweep("t.csv", "y", **settings))[0]

    return prepare


NOISE_SWEEP = """
data: {path: t.csv, target: y}
cv: 2
nested: 3
holdout: 0.2
scoring: r2
models: {tree: {estimator: sklearn.tree.DecisionTreeRegressor, space: {}}}
"""


@pytest.mark.usefixtures("prepare")
@pytest.mark.parametrize("make", [copies, people, walk])
def test_noise_is_not_explained_on_rows_that_are_called_unseen(make):
    """Chance is 0 or less. With shuffled folds, the hold-out's score is above 0.4 on average."""
    scores = []
    for seed in range(10):
        make(np.random.default_rng(seed)).to_csv("t.csv", index=False)
        Path("s.yaml").write_text(f"{NOISE_SWEEP}seed: {seed}")
        spec = load_sweep("s.yaml")
        (row,) = plan_sweep(spec, build_datasets(spec), backend="inline").run().leaderboard.to_pylist()
        scores.append([row["holdout_score"], row["nested_score"]])
    assert np.max(scores) < 0.1


def folds(data):
    return list(data.cv.split(data.X, data.y, data.groups))


def test_no_column_of_a_copied_row_is_taken_for_an_id(prepare):
    data = prepare(copies)
    assert data.groups.max() + 1 == 150
    assert not any("same target" in note for note in data.notes)


def test_an_identifier_of_text_is_no_feature(prepare):
    assert list(prepare(people).X) == ["x"]


def test_text_with_many_rows_for_each_value_groups_the_folds_and_stays_a_feature(prepare):
    draw, city = np.random.default_rng(0), np.repeat(np.arange(80), 15)
    table = pd.DataFrame({"city": [f"town {i}" for i in city], "x": draw.normal(size=1200)})
    data = prepare(table.assign(y=draw.normal(size=80)[city] + draw.normal(0, 0.5, 1200)))
    assert (list(data.X), data.groups.max() + 1) == (["city", "x"], 80)


def test_an_identifier_of_numbers_groups_the_folds_and_stays_a_feature(prepare):
    table = people(np.random.default_rng(0))
    data = prepare(table.assign(email=table["email"].factorize()[0] * 7))
    assert all(not set(data.X["email"][train]) & set(data.X["email"][test]) for train, test in folds(data))


def test_a_series_is_folded_in_time_order_and_keeps_its_season(prepare):
    data = prepare(walk)
    days = data.X["date (days)"]
    assert [days[train].max() < days[test].min() for train, test in folds(data)] == [True] * 5
    assert {"date (month)", "date (weekday)"} < set(data.X)


def test_time_folds_with_one_class_on_either_side_are_skipped(prepare):
    day = np.arange(300)
    table = pd.DataFrame({"date": pd.to_datetime(day, unit="D"), "y": (day > 100) & (day // 20 % 2 == 0)})
    data = prepare(table)
    assert [test[0] for _, test in folds(data)] == [150, 200, 250]


def test_classes_that_follow_each_other_in_time_are_refused_with_a_way_out(prepare):
    day = np.arange(300)
    with pytest.raises(InputError, match=r"two classes.*'date'; name it in `keep` or `drop`"):
        prepare(pd.DataFrame({"date": pd.to_datetime(day, unit="D"), "y": day > 170}))


def test_rows_without_a_date_are_only_trained_on(prepare):
    table = walk(np.random.default_rng(0))
    data = prepare(table.assign(date=table["date"].mask(table.index < 10)))
    assert not any(data.X["date (days)"][test].hasnans for _, test in folds(data))


@pytest.mark.parametrize("make", [copies, people])
def test_a_date_that_only_related_rows_share_is_no_series(prepare, make):
    table = make(np.random.default_rng(0))
    owner = table.iloc[:, 0].factorize()[0]
    data = prepare(table.assign(date=pd.Timestamp("2020-01-01") + pd.to_timedelta(owner, "D")))
    assert data.cv.shuffle


def test_people_copies_and_time_are_all_kept_apart(prepare):
    table = panel(np.random.default_rng(0))
    data = prepare(table)
    table = table.sort_values("date", kind="stable", ignore_index=True)
    sweep = plan_sweep(table_sweep("t.csv", "y", holdout=0.2, nested=3), [data])
    drawn = sweep.datasets[0].folds
    splits = [*drawn.holdout, *drawn.splits, *drawn.outer]
    assert len(splits) == 9
    for train, test in ((table.iloc[split.train], table.iloc[split.test]) for split in splits):
        assert train["date"].max() < test["date"].min()
        assert not set(train["email"]) & set(test["email"])


def test_copies_stay_together_across_the_users_groups(prepare):
    data = prepare(copies(np.random.default_rng(0)).assign(batch=np.arange(300) // 2), groups="batch")
    assert (data.groups[:150] == data.groups[150:]).all()


def test_copies_that_would_join_all_groups_leave_them_as_they_are(prepare):
    site = np.random.default_rng(1).integers(6, size=300)
    assert (prepare(copies(np.random.default_rng(0)).assign(site=site), groups="site").groups == site).all()


@pytest.mark.parametrize(
    ("make", "words"),
    [(copies, "name a splitter in `cv`"), (people, "'email'.*`keep`"), (walk, "'date'.*`keep`")],
)
def test_a_note_says_how_to_overrule_the_choice(prepare, make, words):
    assert pd.Series(prepare(make).notes).str.contains(words).sum() == 1


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (copies, {"cv": {"splitter": "sklearn.model_selection.KFold", "params": {"shuffle": True}}}),
        (people, {"keep": "email"}),
        (walk, {"keep": "date"}),
    ],
)
def test_an_overruled_choice_gives_plain_shuffled_folds(prepare, make, settings):
    data = prepare(make, **settings)
    assert (data.groups, data.cv.shuffle) == (None, True)


def test_with_the_users_time_an_identifier_stays_a_feature(prepare):
    assert "email" in prepare(panel, time="date").X
