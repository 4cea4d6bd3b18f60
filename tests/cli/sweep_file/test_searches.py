import subprocess
import sys

import joblib
import pytest
from sklearn.model_selection import cross_val_score

from orchestrator.cli.sweep_file.loading import table_sweep
from orchestrator.cli.sweep_file.searches import build_datasets
from orchestrator.evaluation.early_stopping import EarlyStopping
from searchers import Choice, Float, Int
from tests.cli.sweep_file.mixed import DATA, SVC


def test_a_space_is_written_for_the_bare_estimator(load):
    space = "{C: {low: 1, high: 1000, log: true}, kernel: [rbf, poly], "
    space += (
        "degree: {low: 2, high: 4, when: {kernel: poly}}, coef0: {values: [0, 1], when: {kernel: [poly]}}}"
    )
    (data,) = build_datasets(
        load(SVC + f"space: {space}\n    n_trials: 7\n    race: false\n    fit_timeout: 9")
    )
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


PIPED = """
models:
  m:
    pipeline:
      - auto
      - {estimator: sklearn.preprocessing.MinMaxScaler, params: {feature_range: [-1, 1]}}
      - name: pick
        estimator: sklearn.feature_selection.SelectKBest
        params: {k: 3, score_func: {function: sklearn.feature_selection.f_classif}}
      - sklearn.svm.SVC
    space: [{svc__C: [1, 2]}, {pick: [passthrough, {estimator: sklearn.decomposition.PCA}]}]
"""
VOTING = """
models:
  m:
    estimator: sklearn.ensemble.VotingClassifier
    params: {estimators: [[svc, {estimator: sklearn.svm.SVC, params: {C: 3}}]]}
    space: {svc__gamma: [0.1]}
"""


def only_search(spec):
    (data,) = build_datasets(spec)
    return data.searches["m"]


def test_a_pipelines_steps_get_names(load):
    steps = only_search(load(DATA + PIPED)).estimator.named_steps
    assert list(steps) == ["prepare", "minmaxscaler", "pick", "svc"]


def test_an_alternative_can_replace_a_step(load):
    assert type(only_search(load(DATA + PIPED)).space[1]["pick"][1]).__name__ == "PCA"


def test_a_parameter_can_hold_estimators(load):
    assert only_search(load(DATA + VOTING)).estimator.get_params()["model__svc__C"] == 3


@pytest.mark.parametrize("models", [PIPED, VOTING], ids=["pipeline", "voting"])
def test_a_composite_estimator_learns(load, models):
    (data,) = build_datasets(load(DATA + models))
    assert data.searches["m"].estimator.fit(data.X, data.y).score(data.X, data.y) > 0.8


def test_a_model_without_any_space_is_one_candidate(load):
    assert only_search(load(DATA + "models: {m: sklearn.dummy.DummyClassifier}")).param_grid == {}


def test_a_complete_numeric_table_gets_the_bare_estimator(load):
    text = "data: {path: t.csv, target: amount, drop: [x, colour, shop, y]}\nmodels: {m: sklearn.svm.SVR}"
    assert type(build_datasets(load(text))[0].searches["m"].estimator).__name__ == "SVR"


def test_early_stopping_takes_a_number_of_rounds(load):
    search = only_search(load(DATA + "models: {m: {estimator: xgboost.XGBClassifier, early_stopping: 3}}"))
    assert search.early_stopping == EarlyStopping(3)


@pytest.mark.parametrize("name", ["XGBClassifier", "XGBRFClassifier"])
def test_xgboost_takes_words_as_labels(load, name):
    text = f"models: {{m: {{estimator: xgboost.{name}, params: {{n_estimators: 5, n_jobs: 1}}}}}}"
    (data,) = build_datasets(load(DATA + text))
    assert data.searches["m"].estimator.fit(data.X, data.y).score(data.X, data.y) > 0.9


@pytest.mark.parametrize(
    ("target", "other", "metric"),
    [("y", "amount", "roc_auc"), ("amount", "y", "neg_root_mean_squared_error")],
)
def test_a_table_alone_gives_a_complete_sweep(load, tmp_path, target, other, metric):
    (data,) = build_datasets(table_sweep(tmp_path / "t.csv", target, drop=[other], cv=2, seed=None))
    assert list(data.metrics) == [metric]
    assert list(data.searches) == ["linear", "svm", "neighbours", "forest", "boosting"]
    assert any("target encodes 'shop'" in note for note in data.notes)
    scoring = "roc_auc" if target == "y" else "r2"
    linear = data.searches["linear"].estimator
    assert cross_val_score(linear, data.X, data.y, cv=data.cv, scoring=scoring).mean() > 0.7


def test_the_tables_settings_reach_the_choice_of_models(load, tmp_path):
    (data,) = build_datasets(table_sweep(tmp_path / "t.csv", "y", weights="w", scoring="neg_log_loss"))
    assert "neighbours" not in data.searches
    assert all(hasattr(search.estimator, "predict_proba") for search in data.searches.values())


IN_ANOTHER_PROCESS = """
import sys
from orchestrator.cli.sweep_file.loading import load_sweep

spec = load_sweep(sys.argv[1])
assert "sklearn" not in sys.modules, "Checking a sweep file imported scikit-learn."

import joblib
from orchestrator.cli.sweep_file.searches import build_datasets

print(joblib.hash([(data.searches, data.cv, data.metrics) for data in build_datasets(spec)]))
"""


def test_another_process_builds_the_same_objects(load, tmp_path):
    here = joblib.hash([(data.searches, data.cv, data.metrics) for data in build_datasets(load(DATA))])
    command = [sys.executable, "-c", IN_ANOTHER_PROCESS, tmp_path / "sweep.yaml"]
    there = subprocess.run(command, capture_output=True, text=True)
    assert there.stdout.strip() == here, there.stderr
