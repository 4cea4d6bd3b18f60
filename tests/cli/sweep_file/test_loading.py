import sys

import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.run import plan_sweep
from orchestrator.cli.sweep_file.loading import local_files
from orchestrator.cli.sweep_file.searches import build_datasets
from tests.cli.sweep_file.mixed import DATA, SVC


def test_values_are_read_by_yaml_1_2(load):
    spec = load(SVC + "space: {a: [1e-3, no, on, 2024-01-01, null, true, 010]}")
    assert spec.models["m"].space[0]["a"].values == [0.001, "no", "on", "2024-01-01", None, True, 10]


def test_a_duration_becomes_seconds(load):
    assert load(DATA + "time_budget: 2m").time_budget == 120


def check(spec):
    plan_sweep(spec, build_datasets(spec), backend="inline")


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
def test_a_mistake_is_explained_in_one_line(load, text, message):
    with pytest.raises(InputError, match=message) as caught:
        check(load(text))
    assert "\n" not in str(caught.value)


OWN_MODULES = {
    "own_model.py": "from own_parts import base\nimport numpy\nclass Tree(base.Tree): pass",
    "own_parts/__init__.py": "",
    "own_parts/base.py": "from .deep import Tree",
    "own_parts/deep.py": "from sklearn.tree import DecisionTreeClassifier as Tree",
    "own_metric.py": "def half(estimator, X, y): return 0.5",
}


@pytest.fixture
def with_own_modules(load, tmp_path):
    (tmp_path / "own_parts").mkdir()
    for name, text in {**OWN_MODULES, "private.py": "", "own_parts/unused.py": ""}.items():
        (tmp_path / name).write_text(text)
    yield load(DATA + "scoring: own_metric.half\nmodels: {m: own_model.Tree}")
    for name in ("own_model", "own_metric", "own_parts", "own_parts.base", "own_parts.deep"):
        sys.modules.pop(name, None)


def test_local_files_are_listed_without_importing_them(with_own_modules, tmp_path):
    found = local_files(with_own_modules)
    assert found.modules == sorted(tmp_path / name for name in OWN_MODULES)
    assert (found.data, found.packages) == ({"t.csv": tmp_path / "t.csv"}, ["numpy", "sklearn"])
    assert "own_model" not in sys.modules


def test_modules_beside_the_file_can_be_used(with_own_modules):
    (data,) = build_datasets(with_own_modules)
    assert type(data.searches["m"].estimator[-1]).__module__ == "own_model"
    assert data.metrics["half"](None, None, None) == 0.5
