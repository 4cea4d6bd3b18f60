"""Every release must open the runs in `frozen/`. Add an archive for a new format; never remake an old one."""

import shutil
import subprocess
import sys
from importlib import metadata
from math import inf
from pathlib import Path

import pandas as pd
import pytest
import xgboost

from orchestrator import load
from orchestrator.cli import main
from orchestrator.results.storage import StorageError, StoreReader
from tests.results.storage.frozen import calls, users_code


@pytest.fixture(scope="module")
def format_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    shutil.unpack_archive(Path(__file__).parent / "frozen" / "format-1.zip", folder)
    return folder


def test_a_search_of_format_1_keeps_its_metadata(format_1):
    result = load(format_1 / "search")
    assert (result.about.libraries["scikit-learn"], result.stop_reason) == ("1.9.1", "exhausted")


def test_a_search_of_format_1_keeps_its_trials(format_1):
    result = load(format_1 / "search")
    assert result.trials["status"].to_pylist() == ["complete"] * 4 + ["failed", "timeout", "pruned"]
    assert result.best_params == {"a": 0.25, "b": 0.7}
    assert result.scores[:4] == pytest.approx([-0.006233, -0.008794, -0.010264, 0.001501], abs=1e-6)
    assert result.params[-1] == {"a": 5, "fail_above": inf, "log": None}


def test_a_search_of_format_1_keeps_its_folds(format_1):
    result = load(format_1 / "search")
    assert result.errors["The fit was ended after fit_timeout=3 seconds."] == 1
    assert (result.folds.num_rows, set(result.folds["node"].to_pylist())) == (19, {"example"})


def test_a_search_of_format_1_keeps_its_splits(format_1):
    assert StoreReader(format_1 / "search").splits()[1].test.tolist() == [5, 6, 7, 8, 9]


def test_a_search_of_format_1_gives_the_table_that_it_exported(format_1):
    exported = pd.read_parquet(format_1 / "search" / "trials.parquet")
    pd.testing.assert_frame_equal(load(format_1 / "search").trials.to_pandas()[exported.columns], exported)


def test_a_sweep_of_format_1_opens(format_1):
    (row,) = load(format_1 / "sweep").leaderboard.to_pylist()
    assert (row["model"], row["status"], row["best_params"]) == ("svm", "complete", "C=10")
    scores = [row[f"{name}_score"] for name in ("mean_test", "untuned", "baseline", "holdout")]
    assert scores == pytest.approx([7 / 8, 5 / 6, 1 / 3, 2 / 3])


def test_a_nested_cv_of_format_1_opens(format_1):
    nested = load(format_1 / "nested")
    assert (nested.metrics["accuracy"], nested.predictions.num_rows) == (pytest.approx(5 / 6), 30)


def test_a_comparison_of_format_1_opens(format_1):
    comparison = load(format_1 / "comparison")
    assert [comparison.untuned_score, comparison.tuned_score] == pytest.approx([23 / 30, 5 / 6])


def test_a_learning_curve_of_format_1_opens(format_1):
    assert (15 * load(format_1 / "learning").scores()).round().tolist() == [[8, 10], [10, 13]]


def test_a_validation_curve_of_format_1_opens(format_1):
    assert (15 * load(format_1 / "validation").scores("C")).round().tolist() == [[9, 13], [12, 13]]


@pytest.fixture
def models(tmp_path, monkeypatch):
    """A pickle loads, and a search resumes, only under the libraries that stored it."""
    shutil.unpack_archive(Path(__file__).parent / "frozen" / "format-1-models.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    stored = load("command_line").searches["boosted"].about.libraries
    installed = {"scikit-learn": metadata.version("scikit-learn"), "xgboost": xgboost.__version__}
    if other := [name for name, version in installed.items() if stored[name] != version]:
        pytest.skip(f"The runs were stored with another version of {' and '.join(other)}.")
    calls.TABLE.to_csv("table.csv", index=False)
    return tmp_path


def command(line, monkeypatch):
    monkeypatch.setattr("sys.argv", ["orchestrator", *line.split()])
    with pytest.raises(SystemExit) as end:
        main()
    assert not end.value.code


@pytest.mark.parametrize(("model", "mistakes"), [("boosted", 2), ("forest", 4)])
def test_predict_works_on_an_xgboost_model_of_format_1(models, monkeypatch, model, mistakes):
    command(f"predict command_line table.csv --model {model} --out predicted.csv", monkeypatch)
    predicted = pd.read_csv("predicted.csv")
    assert (predicted["prediction"] != calls.TABLE["answer"]).sum() == mistakes


def test_a_sweep_file_of_format_1_resumes_without_a_fit(models, monkeypatch):
    before = load("command_line").searches["boosted"].folds
    Path("sweep.yaml").write_text(calls.SWEEP_FILE)
    command("run sweep.yaml --out command_line --inline", monkeypatch)
    assert load("command_line").searches["boosted"].folds == before


def test_a_search_whose_estimator_holds_searches_of_format_1_resumes_without_a_fit(models):
    before = load("search_in_a_model").folds
    assert calls.search_in_a_model("search_in_a_model").result_.folds == before


@pytest.mark.parametrize("folder", ["search_in_a_model", "command_line"])
def test_a_bare_pickle_load_opens_the_models_of_format_1_in_a_new_process(models, folder):
    script = "import pickle, sys; print([type(pickle.load(open(f, 'rb'))).__name__ for f in sys.argv[1:]])"
    files = sorted(Path(folder).rglob("model.pkl"))
    printed = subprocess.check_output([sys.executable, "-c", script, *files], text=True)
    assert printed.count("'") == 2 * len(files) > 0


def test_a_model_that_holds_searches_of_format_1_predicts(models):
    model = StoreReader("search_in_a_model").load_model()
    assert model.predict(calls.X[:3]) == pytest.approx([0.25465157, -1.23109160, -2.71683477])


def test_searches_inside_a_model_of_format_1_keep_their_results(models):
    searches = StoreReader("search_in_a_model").load_model()["vote"].estimators_
    assert [search.result_.trials.num_rows for search in searches] == [3, 3, 2]
    assert [search.result_.about.sklearn_compatible for search in searches] == [False, False, True]


def test_pooled_predictions_of_format_1_are_read_on_a_resume(models):
    before = load("pooled").folds["started"]
    search = calls.pooled("pooled")
    assert (search.result_.folds["started"], search.best_score_) == (before, pytest.approx(0.98098482))


def test_sub_model_scores_of_format_1_steer_a_resumed_search(models):
    resumed, unbroken = calls.sub_models("sub_models", n_trials=12), calls.sub_models(None, n_trials=12)
    assert resumed.cv_results_["params"] == unbroken.cv_results_["params"]


@pytest.fixture
def with_users_code(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "frozen" / "format-1-users-code.zip", tmp_path)
    stored = load(tmp_path).about.libraries["scikit-learn"]
    if (stored, sys.version_info[:2]) != (metadata.version("scikit-learn"), (3, 11)):
        pytest.skip("The run was stored with another version of scikit-learn or Python.")
    return tmp_path


def test_a_search_of_format_1_with_the_users_code_resumes(with_users_code):
    before = load(with_users_code).folds
    assert users_code.search(with_users_code).result_.folds == before


def test_a_search_of_format_1_is_refused_once_the_users_code_has_changed(with_users_code, monkeypatch):
    monkeypatch.setattr(users_code, "SHIFT", 2)
    with pytest.raises(StorageError, match="Your code, or something that it reads, has changed"):
        users_code.search(with_users_code)
