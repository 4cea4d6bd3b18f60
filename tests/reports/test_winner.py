"""The summaries of searches and sweeps say what is wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from orchestrator import GridSearchCV, SearchCV, findings, load, sweep

RNG = np.random.default_rng(3)
NOISE = pd.DataFrame(RNG.normal(size=(120, 2)), columns=["a", "b"])
LABELS = RNG.permutation(120) % 2
LEAKY = NOISE.assign(refund=LABELS * 10.0)
IRIS = load_iris(return_X_y=True)
GIVEAWAY = "One column gives the target away. 'refund' alone"
NO_SKILL = "no better than a dummy"


def knn(**settings):
    return SearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 9]}, backend="inline", **settings)


def constant(score):
    return lambda model, X, y: score


def test_a_search_names_the_column_that_gives_the_target_away():
    assert GIVEAWAY in repr(knn().fit(LEAKY, LABELS).result_)


def test_a_loaded_search_has_the_same_findings(tmp_path):
    knn(storage=tmp_path).fit(LEAKY, LABELS)
    assert [finding.kind for finding in findings(load(tmp_path))] == ["giveaway"]


def test_a_search_says_that_a_gain_over_the_dummy_is_noise():
    (finding,) = knn().fit(NOISE, LABELS).result_.findings
    assert finding.kind == "no_skill"
    assert "within the noise" in finding.evidence


def test_a_sound_search_has_no_finding():
    assert knn().fit(*IRIS).result_.findings == []


def test_a_model_that_follows_a_trend_is_not_called_a_dummy():
    X = NOISE.assign(day=np.arange(120))
    search = SearchCV(Ridge(), {"alpha": [1]}, cv=TimeSeriesSplit(), scoring="neg_mean_squared_error")
    assert (
        search.set_params(backend="inline")
        .fit(X, X["day"] / 4 + np.random.default_rng(0).normal(size=120))
        .result_.findings
        == []
    )


def test_a_search_says_that_its_rows_are_sorted():
    X = NOISE.sort_values("a")
    search = SearchCV(Ridge(), {"alpha": [1]}, backend="inline").fit(X, np.exp(X["a"]) + X["b"] / 2)
    assert [finding.kind for finding in search.result_.findings] == ["row_order"]


@pytest.mark.parametrize("score", [-np.inf, np.inf])
def test_a_search_with_only_infinite_scores_has_no_winner(score):
    with pytest.raises(ValueError, match="No candidate has a finite"):
        knn(scoring=constant(score)).fit(*IRIS)


@pytest.mark.parametrize("score", [np.nan, -np.inf])
def test_a_drop_in_with_no_finite_score_says_so_in_its_summary(score):
    with pytest.warns(UserWarning, match="non-finite"):
        search = GridSearchCV(GaussianNB(), {}, scoring=constant(score), n_jobs=1).fit(*IRIS)
    assert repr(search.result_).startswith("No candidate has a finite")


def test_a_sweep_with_only_infinite_scores_has_no_winner():
    with pytest.raises(ValueError, match="No candidate has a finite"):
        sweep({"knn": knn()}, *IRIS, scoring=constant(-np.inf), backend="inline")


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaky")
    fresh = sweep({"knn": knn()}, LEAKY, LABELS, backend="inline", random_state=0, storage=folder)
    return {"fresh": fresh, "loaded": load(folder)}


@pytest.mark.parametrize("kind", ["fresh", "loaded"])
def test_a_sweep_names_the_column_that_gives_the_target_away(leaky, kind):
    assert GIVEAWAY in repr(leaky[kind])


def test_a_loaded_sweeps_report_has_the_findings(leaky, tmp_path):
    assert "One column gives the target away" in leaky["loaded"].report(tmp_path / "r.html").read_text()


def test_a_sweep_says_that_a_gain_over_the_dummy_is_noise():
    result = sweep({"knn": knn()}, NOISE, LABELS, backend="inline", random_state=0)
    assert result.best_score_ > result.only().baseline
    assert NO_SKILL in repr(result)


def test_a_sweep_of_a_sound_model_does_not_call_it_a_dummy():
    assert NO_SKILL not in repr(sweep({"knn": knn()}, *IRIS, backend="inline", random_state=0))


def test_a_sweep_names_the_models_that_were_better_untuned():
    worse = SearchCV(KNeighborsClassifier(), {"n_neighbors": [100]})
    result = sweep({"worse": worse, "knn": knn()}, *IRIS, backend="inline", random_state=0)
    assert "better than the tuned one for worse." in repr(result)


def test_a_sweep_says_that_its_winner_never_predicts_the_rare_class():
    search = SearchCV(KNeighborsClassifier(), {"n_neighbors": [40]})
    rare = np.where(np.arange(120) % 6, "common", "rare")
    result = sweep({"knn": search}, NOISE, rare, holdout=0.3, backend="inline", random_state=0)
    assert "predict names 'rare' for none of 36 held-out rows, though 6" in repr(result)


def test_a_sweep_prints_its_choice_of_folds():
    result = sweep({"knn": knn()}, pd.concat([NOISE] * 2), np.tile(LABELS, 2), backend="inline")
    notes = result.only().info.notes
    assert notes[0] in repr(result)
    assert notes[0] not in result.summary(said=notes)
