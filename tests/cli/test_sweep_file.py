import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score

from orchestrator.advice.spaces import default_space
from orchestrator.cli.building.sweep import build
from orchestrator.cli.errors import InputError
from orchestrator.cli.sweep_file.loading import load_sweep, table_sweep
from orchestrator.cli.sweep_file.local_files import local_files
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
        (SVC + "searcher: tep", "models.m.searcher: 'tep' is unknown. Did you mean 'tpe'"),
        (SVC + "race: no", "models.m.race: expected true or false"),
        (SVC + "early_stopping: true", "only HistGradientBoosting"),
        (SVC + "params: {gama: 1}", "models.m.params: .*Did you mean 'gamma'"),
        (SVC + "params: {shrinking: no}", "Write true or false"),
        (SVC + "space: {class_weight: [None]}", "Write null"),
        (SVC + "space: {c: [1]}", "models.m.space: .*Did you mean 'C'"),
        (SVC + "space: {C: 1}", "models.m.space.C: .*under `params`"),
        (SVC + "space: {C: {low: 0, high: 1, log: true}}", "models.m.space.C: a `log` range"),
        (SVC + "space: {C: {low: a, high: 1}}", "models.m.space.C.low: 'a' is not a number"),
        (SVC + "space: {kernel: [rbf, poly], degree: {values: [2], when: {kernel: pol}}}", "mean 'poly'"),
    ],
)
def test_a_mistake_is_one_line_with_the_key_and_a_fix(load, text, message):
    with pytest.raises(InputError, match=message) as caught:
        build(load(text))
    assert "\n" not in str(caught.value)


def test_a_space_is_written_for_the_bare_estimator(load):
    space = "{C: {low: 1, high: 1000, log: true}, kernel: [rbf, poly], "
    space += (
        "degree: {low: 2, high: 4, when: {kernel: poly}}, coef0: {values: [0, 1], when: {kernel: [poly]}}}"
    )
    (problem,) = build(load(SVC + f"space: {space}\n    n_trials: 7\n    race: false\nfit_timeout: 9"))
    (model,) = problem.models
    when = {"model__kernel": ["poly"]}
    assert model.space == {
        "model__C": Float(1, 1000, log=True),
        "model__kernel": ["rbf", "poly"],
        "model__degree": Int(2, 4, when=when),
        "model__coef0": Choice([0, 1], when=when),
    }
    assert model.settings == {"n_trials": 7, "race": False, "fit_timeout": 9}
    assert set(model.space) <= set(model.estimator.get_params())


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
    (problem,) = build(load(DATA + text))
    piped, vote, untunable = problem.models
    assert list(piped.estimator.named_steps) == ["prepare", "minmaxscaler", "pick", "svc"]
    assert type(piped.space[1]["pick"][1]).__name__ == "PCA"
    assert vote.estimator.get_params()["model__svc__C"] == 3
    assert untunable.space == {}
    for model in piped, vote:
        assert model.estimator.fit(problem.data.X, problem.data.y).score(problem.data.X, problem.data.y) > 0.8


def test_a_complete_numeric_table_gets_the_bare_estimator(load):
    text = "data: {path: t.csv, target: amount, drop: [x, colour, shop, y]}\nmodels: {m: sklearn.svm.SVR}"
    assert type(build(load(text))[0].models[0].estimator).__name__ == "SVR"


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
    assert [[model.name for model in problem.models] for problem in (a, b)] == [["tree"], ["ridge"]]
    data = a.data
    assert not {"shop", "w"} & set(data.X)
    np.testing.assert_array_equal(data.sample_weight, mixed(120)["w"])
    for train, test in data.cv.split(data.X, data.y, data.groups):
        assert not set(data.groups[train]) & set(data.groups[test])
    fitted, other = a.models[0].estimator.fit(data.X, data.y), data.y.sample(frac=1, random_state=0)
    assert data.scoring["f1"](fitted, data.X, other) == f1_score(
        other, fitted.predict(data.X), pos_label="no"
    )
    np.testing.assert_array_equal(b.data.y, mixed(120).sort_values("day")["amount"])
    days = b.data.X["day (days)"]
    assert [days[train].max() < days[test].min() for train, test in b.data.cv.split(days)] == [True] * 3
    assert (a.data.cv.random_state, c.data.cv.random_state, a.data.metric) == (4, 4, "f1")


@pytest.mark.parametrize("name", ["XGBClassifier", "XGBRFClassifier"])
def test_xgboost_takes_words_as_labels(load, name):
    text = f"models: {{m: {{estimator: xgboost.{name}, params: {{n_estimators: 5}}, early_stopping: 3}}}}"
    (problem,) = build(load(DATA + text))
    data, model = problem.data, problem.models[0]
    assert model.settings == {"early_stopping": EarlyStopping(3)}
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
    (problem,) = build(spec)
    assert type(problem.models[0].estimator[-1]).__module__ == "own_model"
    assert problem.data.scoring(None, None, None) == 0.5


@pytest.mark.parametrize(("target", "other", "metric"), [("y", "amount", "roc_auc"), ("amount", "y", "r2")])
def test_a_table_alone_gives_models_that_learn(load, tmp_path, target, other, metric):
    (problem,) = build(table_sweep(tmp_path / "t.csv", target, drop=[other], cv=2, seed=None))
    data = problem.data
    assert data.metric == {"y": "roc_auc", "amount": "neg_root_mean_squared_error"}[target]
    assert [model.name for model in problem.models] == ["linear", "svm", "neighbours", "forest", "boosting"]
    assert len({repr(model.estimator["prepare"]) for model in problem.models}) == 1
    assert any("target encodes 'shop'" in note for note in data.notes)
    linear = problem.models[0].estimator
    assert cross_val_score(linear, data.X, data.y, cv=data.cv, scoring=metric).mean() > 0.7
    assert len(linear.fit(data.X, data.y).predict(data.X[:2].assign(colour="new", shop="new", w=np.nan))) == 2
    for model in problem.models:
        assert default_space(model.estimator, data.X, data.y)


def test_the_choice_follows_size_weights_and_metric(load, tmp_path):
    mixed(21_000).to_parquet(tmp_path / "big.parquet")
    (big,) = build(table_sweep(tmp_path / "big.parquet", "y"))
    assert [model.name for model in big.models] == ["linear", "tree", "forest", "boosting"]
    (small,) = build(table_sweep(tmp_path / "t.csv", "y", weights="w", scoring="neg_log_loss"))
    assert "neighbours" not in [model.name for model in small.models]
    assert all(hasattr(model.estimator, "predict_proba") for model in small.models)


def test_another_process_builds_the_same_objects(load, tmp_path):
    spec = load(DATA)
    code = "import sys; from orchestrator.cli.sweep_file.loading import load_sweep; spec = load_sweep(sys.argv[1]); "
    code += "assert 'sklearn' not in sys.modules; from orchestrator.cli.building.sweep import build; import joblib; "
    code += "print(joblib.hash([(p.models, p.data.cv, p.data.scoring) for p in build(spec)]))"
    run = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "sweep.yaml"], capture_output=True, text=True
    )
    here = joblib.hash([(p.models, p.data.cv, p.data.scoring) for p in build(spec)])
    assert run.stdout.strip() == here, run.stderr
