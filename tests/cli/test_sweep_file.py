import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score

from orchestrator.cli import main
from orchestrator.cli.building.sweep import build
from orchestrator.cli.errors import InputError
from orchestrator.cli.runs.sweeping import FileSweep
from orchestrator.cli.sweep_file.loading import load_sweep, table_sweep
from orchestrator.cli.sweep_file.local_files import local_files
from orchestrator.defaults.spaces import default_space
from orchestrator.evaluation.early_stopping import EarlyStopping
from searchers import Choice, Float, Int

DATA = "data: {path: t.csv, target: y, drop: [amount]}\n"
SVC = DATA + "models:\n  m:\n    estimator: sklearn.svm.SVC\n    "


def mixed(rows):
    draw = np.random.default_rng(0)
    x = draw.normal(size=rows)
    return pd.DataFrame(
        {
            "x": np.where(draw.random(rows) < 0.1, np.nan, x),
            "colour": draw.choice(["red", "blue", None], rows),
            "shop": [f"s{i}" for i in draw.integers(40, size=rows)],
            "w": draw.random(rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(draw.permutation(rows), "D"),
            "amount": 100 * x + draw.normal(size=rows),
            "y": np.where(x > 0.2, "yes", "no"),
        }
    )


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    mixed(120).to_csv(tmp_path / "t.csv", index=False)

    def load(text):
        (tmp_path / "sweep.yaml").write_text(text)
        return load_sweep(tmp_path / "sweep.yaml")

    return load


def test_yaml_numbers_and_words(load):
    spec = load(SVC + "space: {a: [1e-3, no, on, 2024-01-01, null, true, 010]}\ntime_budget: 2m")
    assert spec.models["m"].space[0]["a"].values == [0.001, "no", "on", "2024-01-01", None, True, 10]
    assert spec.time_budget == 120


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "scorng: f1", "unknown key 'scorng'. Did you mean 'scoring'"),
        (DATA + "cv: 3\ncv: 4", 'line 3: found duplicate key "cv"'),
        (DATA + "cv: [3", "line 2.*brackets"),
        (DATA + "cv: 1", "cv: expected greater than or equal to 2"),
        (DATA + "cv: 500", "`cv`: .*fewer folds"),
        (DATA + "holdout: 20", "holdout: expected less than 1"),
        (DATA + "resources: {cpus: 2}", "resources: unknown key 'cpus'.*cpus_per_trial"),
        (DATA + "scoring: rocauc", "Did you mean 'roc_auc'"),
        (DATA + "scoring: rmse", "Did you mean 'neg_root_mean_squared_error'"),
        (DATA + "scoring: r2", "r2 cannot judge 'y', read as 2 classes"),
        (DATA + "a: &a [*a]", "aliases"),
        (DATA + "cv: !!python/name:os.getcwd ''", "line 2"),
        (DATA + "models: {m: SVC}", "models.m.estimator: 'SVC' is not an import path"),
        (DATA + "models: {m: sklearn.svm.SVCC}", "Did you mean 'SVC'"),
        (DATA + "models: {m: sklean.svm.SVC}", "Did you mean 'sklearn.svm.SVC'"),
        (DATA + "models: {m: sklearn.svm.Ridge}", "Did you mean 'sklearn.linear_model.Ridge'"),
        (DATA + "models: {m: sklearn.svm.SVR}", "calls for classification"),
        (DATA + "models: {../m: sklearn.svm.SVC}", "cannot be a name"),
        (
            DATA + "models: {m: {estimator: lightgbm.LGBMClassifier, params: {n_estimator: 5}}}",
            "'n_estimators'",
        ),
        ("data: {path: t.csv}", "data.target: this key is required"),
        ("data: [{path: t.csv, target: y}, {path: t.csv, target: x}]", "Give each a `name`"),
        ("data: [{path: t.csv, target: y, task: regresion}]", r"data\[0\].task: .*'regression'"),
        ("data: {path: t.csv, target: y, drop: color}", "`drop`.*Did you mean 'colour'"),
        ("data: {path: t.csv, target: y, positive: 1}", "no class '1'.*'yes'"),
        ("data: {path: t.csv, target: y, weights: amount}", "cannot be used for `weights`"),
        (
            "data: {path: t.csv, target: y, groups: shop}\ncv: {splitter: sklearn.model_selection.KFold}",
            "ignores",
        ),
        (
            "data: {path: t.csv, target: y, time: day}\ncv: {splitter: sklearn.model_selection.KFold}",
            "future",
        ),
        (SVC + "searcher: tep", "models.m.searcher: .*'tep'.* Did you mean 'tpe'"),
        (SVC + "race: no", "models.m.race: expected true or false"),
        (SVC + "early_stopping: true", "Model 'm': early_stopping needs"),
        (SVC + "params: {gama: 1}", "models.m.params: .*Did you mean 'gamma'"),
        (SVC + "params: {shrinking: no}", "Write true or false"),
        (SVC + "space: {class_weight: [None]}", "Write null"),
        (SVC + "space: {c: [1]}", "models.m.space: .*Did you mean 'C'"),
        (SVC + "space: {C: 1}", "models.m.space.C: .*under `params`"),
        (SVC + "space: {C: {low: 0, high: 1, log: true}}", "models.m.space.C: .*needs low > 0"),
        (SVC + "space: {C: {low: a, high: 1}}", "models.m.space.C.low: 'a' is not a number"),
        (
            SVC + "space: {kernel: [rbf, poly], degree: {values: [2], when: {kernel: pol}}}",
            "models.m.space: 'degree' .*'poly'",
        ),
    ],
)
def test_a_mistake_is_one_line_with_the_key_and_a_fix(load, text, message):
    with pytest.raises(InputError, match=message) as caught:
        FileSweep(load(text), None, None, "inline")
    assert "\n" not in str(caught.value)


def test_a_space_is_written_for_the_bare_estimator(load):
    space = "{C: {low: 1, high: 1000, log: true}, kernel: [rbf, poly], "
    space += (
        "degree: {low: 2, high: 4, when: {kernel: poly}}, coef0: {values: [0, 1], when: {kernel: [poly]}}}"
    )
    (data,) = build(load(SVC + f"space: {space}\n    n_trials: 7\n    race: false\n    fit_timeout: 9"))
    model = data.searches["m"]
    when = {"model__kernel": ["poly"]}
    (space,) = model.space
    assert space == {
        "model__C": Float(1, 1000, log=True),
        "model__kernel": ["rbf", "poly"],
        "model__degree": Int(2, 4, when=when),
        "model__coef0": Choice([0, 1], when=when),
    }
    assert (model.n_trials, model.race, model.fit_timeout) == (7, False, 9)
    assert set(space) <= set(model.estimator.get_params())


def test_pipelines_nested_estimators_and_alternatives(load):
    text = """
models:
  piped:
    pipeline:
      - auto
      - {estimator: sklearn.preprocessing.MinMaxScaler, params: {feature_range: [-1, 1]}}
      - name: pick
        estimator: sklearn.feature_selection.SelectKBest
        params: {k: 3, score_func: {function: sklearn.feature_selection.f_classif}}
      - sklearn.svm.SVC
    space: [{svc__C: [1, 2]}, {pick: [passthrough, {estimator: sklearn.decomposition.PCA}]}]
  vote:
    estimator: sklearn.ensemble.VotingClassifier
    params: {estimators: [[svc, {estimator: sklearn.svm.SVC, params: {C: 3}}]]}
    space: {svc__gamma: [0.1]}
  untunable: sklearn.dummy.DummyClassifier
"""
    (data,) = build(load(DATA + text))
    piped, vote, untunable = data.searches.values()
    assert list(piped.estimator.named_steps) == ["prepare", "minmaxscaler", "pick", "svc"]
    assert type(piped.space[1]["pick"][1]).__name__ == "PCA"
    assert vote.estimator.get_params()["model__svc__C"] == 3
    assert untunable.param_grid == {}
    for model in piped, vote:
        assert model.estimator.fit(data.X, data.y).score(data.X, data.y) > 0.8


def test_a_complete_numeric_table_gets_the_bare_estimator(load):
    text = "data: {path: t.csv, target: amount, drop: [x, colour, shop, y]}\nmodels: {m: sklearn.svm.SVR}"
    assert type(build(load(text))[0].searches["m"].estimator).__name__ == "SVR"


def test_data_sets_have_their_own_folds_metrics_and_models(load):
    text = """
data:
  - {name: a, path: t.csv, target: y, groups: shop, weights: w, positive: no, scoring: [f1, accuracy]}
  - {name: b, path: t.csv, target: amount, time: day, keep: day, cv: 3}
  - {name: c, path: t.csv, target: y, cv: {splitter: sklearn.model_selection.ShuffleSplit}}
seed: 4
models: {tree: sklearn.tree.DecisionTreeClassifier, ridge: sklearn.linear_model.Ridge}
"""
    a, b, c = build(load(text))
    assert [list(a.searches), list(b.searches)] == [["tree"], ["ridge"]]
    data = a
    assert not {"shop", "w"} & set(data.X)
    np.testing.assert_array_equal(data.sample_weight, mixed(120)["w"])
    for train, test in data.cv.split(data.X, data.y, data.groups):
        assert not set(data.groups[train]) & set(data.groups[test])
    fitted, other = a.searches["tree"].estimator.fit(data.X, data.y), data.y.sample(frac=1, random_state=0)
    assert data.metrics["f1"](fitted, data.X, other) == f1_score(
        other, fitted.predict(data.X), pos_label="no"
    )
    np.testing.assert_array_equal(b.y, mixed(120).sort_values("day")["amount"])
    days = b.X["day (days)"]
    assert [days[train].max() < days[test].min() for train, test in b.cv.split(days)] == [True] * 3
    assert (a.cv.random_state, c.cv.random_state, next(iter(a.metrics))) == (4, 4, "f1")


@pytest.mark.parametrize("name", ["XGBClassifier", "XGBRFClassifier"])
def test_xgboost_takes_words_as_labels(load, name):
    text = f"models: {{m: {{estimator: xgboost.{name}, params: {{n_estimators: 5}}, early_stopping: 3}}}}"
    (data,) = build(load(DATA + text))
    model = data.searches["m"]
    assert model.early_stopping == EarlyStopping(3)
    assert "model__max_depth" in default_space(model.estimator, data.X, data.y)
    fitted = pickle.loads(pickle.dumps(clone(model.estimator).fit(data.X, data.y).fit(data.X, data.y)))
    assert fitted.score(data.X, data.y) > 0.9
    assert list(fitted.classes_) == ["no", "yes"]
    rows = fitted[:-1].transform(data.X)
    assert fitted[-1].fit(rows, data.y, eval_set=[(rows, data.y)], verbose=False).evals_result()


def test_local_files_are_listed_without_importing_them(load, tmp_path):
    files = {
        "own_model.py": "from own_parts import base\nimport numpy\nclass Tree(base.Tree): pass",
        "own_parts/__init__.py": "",
        "own_parts/base.py": "from .deep import Tree",
        "own_parts/deep.py": "from sklearn.tree import DecisionTreeClassifier as Tree",
        "own_metric.py": "def half(estimator, X, y): return 0.5",
    }
    (tmp_path / "own_parts").mkdir()
    for name, text in {**files, "private.py": "", "own_parts/unused.py": ""}.items():
        (tmp_path / name).write_text(text)
    spec = load(DATA + "scoring: own_metric.half\nmodels: {m: own_model.Tree}")
    found = local_files(spec)
    assert found.modules == sorted(tmp_path / name for name in files)
    assert (found.data, found.packages) == ({"t.csv": tmp_path / "t.csv"}, ["numpy", "sklearn"])
    assert "own_model" not in sys.modules
    (data,) = build(spec)
    assert type(data.searches["m"].estimator[-1]).__module__ == "own_model"
    assert data.metrics["half"](None, None, None) == 0.5


@pytest.mark.parametrize(("target", "other", "metric"), [("y", "amount", "roc_auc"), ("amount", "y", "r2")])
def test_a_table_alone_gives_models_that_learn(load, tmp_path, target, other, metric):
    (data,) = build(table_sweep(tmp_path / "t.csv", target, drop=[other], cv=2, seed=None))
    assert next(iter(data.metrics)) == {"y": "roc_auc", "amount": "neg_root_mean_squared_error"}[target]
    assert list(data.searches) == ["linear", "svm", "neighbours", "forest", "boosting"]
    assert len({repr(model.estimator["prepare"]) for model in data.searches.values()}) == 1
    assert any("target encodes 'shop'" in note for note in data.notes)
    linear = data.searches["linear"].estimator
    assert cross_val_score(linear, data.X, data.y, cv=data.cv, scoring=metric).mean() > 0.7
    assert len(linear.fit(data.X, data.y).predict(data.X[:2].assign(colour="new", shop="new", w=np.nan))) == 2
    for model in data.searches.values():
        assert default_space(model.estimator, data.X, data.y)


def test_the_choice_follows_size_weights_and_metric(load, tmp_path):
    mixed(21_000).to_parquet(tmp_path / "big.parquet")
    (big,) = build(table_sweep(tmp_path / "big.parquet", "y"))
    assert list(big.searches) == ["linear", "tree", "forest", "boosting"]
    (small,) = build(table_sweep(tmp_path / "t.csv", "y", weights="w", scoring="neg_log_loss"))
    assert "neighbours" not in small.searches
    assert all(hasattr(model.estimator, "predict_proba") for model in small.searches.values())


def test_another_process_builds_the_same_objects(load, tmp_path):
    spec = load(DATA)
    code = "import sys; from orchestrator.cli.sweep_file.loading import load_sweep; "
    code += "spec = load_sweep(sys.argv[1]); "
    code += "assert 'sklearn' not in sys.modules; from orchestrator.cli.building.sweep import build; "
    code += "import joblib; "
    code += "print(joblib.hash([(p.searches, p.cv, p.metrics) for p in build(spec)]))"
    run = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "sweep.yaml"], capture_output=True, text=True
    )
    here = joblib.hash([(p.searches, p.cv, p.metrics) for p in build(spec)])
    assert run.stdout.strip() == here, run.stderr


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
    (data,) = build(load("data: {path: t.csv, target: y}"))
    assert list(data.X) == ["x"]
    for train, test in data.cv.split(data.X, data.y, data.groups):
        assert not set(ids[train]) & set(ids[test])
    (kept,) = build(load(f"data: {{path: t.csv, target: y, keep: {name}}}"))
    assert (list(kept.X), kept.groups) == ([name, "x"], None)


@pytest.mark.parametrize(
    ("name", "values", "rows"), [("store_id", 45, 20), ("type_id", 8, 5), ("user", 2, 20)]
)
def test_an_id_that_is_a_category_stays_a_feature(load, tmp_path, name, values, rows):
    visits(tmp_path / "t.csv", name, values, rows)
    (data,) = build(load("data: {path: t.csv, target: y}"))
    assert (list(data.X), data.groups) == ([name, "x"], None)


def test_ids_that_repeat_are_refused_where_they_cannot_simply_group_the_folds(load, tmp_path):
    table = visits(tmp_path / "t.csv", "user_id", 40, 3)
    with pytest.raises(InputError, match=r"ignores `groups`.*'user_id'"):
        build(load("data: {path: t.csv, target: y}\ncv: {splitter: sklearn.model_selection.KFold}"))
    table.assign(film_id=table.index % 30).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"'user_id', 'film_id'.*`groups`"):
        build(load("data: {path: t.csv, target: y}"))
    assert "film_id" in build(load("data: {path: t.csv, target: y, groups: user_id}"))[0].X


def test_an_error_does_not_show_the_password_of_a_uri(load, tmp_path):
    (tmp_path / "sweep.yaml").write_text("data: s3://me:hunter2@bucket/t.csv")
    said = CliRunner().invoke(main, ["run", str(tmp_path / "sweep.yaml"), "--dry-run"]).output
    assert "@bucket/t.csv" in said
    assert "hunter2" not in said
