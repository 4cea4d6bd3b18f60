"""Settings under which a call could silently give a wrong answer."""

import re
import shutil
import signal

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import orchestrator
from tests.versions import needs_validation_set

X, y = (part[:40] for part in load_diabetes(return_X_y=True))
ALPHAS = {"alpha": [0.01, 1, 100]}
INLINE = {"backend": "inline"}


def ridge(**settings):
    return orchestrator.SearchCV(Ridge(), ALPHAS, **{"cv": 3} | INLINE | settings)


def loss(model, X, y):
    return np.abs(model.predict(X) - y).mean()


def finding_kinds(*args, **settings):
    return [finding.kind for finding in orchestrator.findings(*args, **INLINE, **settings)]


def time_series_search():
    return ridge(cv=TimeSeriesSplit(2, gap=1), scoring="neg_mean_absolute_error")


def gaps(splits):
    return [split.test.min() - split.train.max() for split in splits]


def test_outer_folds_never_train_a_time_series_on_its_future():
    assert gaps(orchestrator.nested_cv(time_series_search(), X, y).splits) == [2] * 5


def test_a_learning_curve_never_trains_a_time_series_on_its_future():
    curve = orchestrator.learning_curve(time_series_search().fit(X, y), X, y, cv=3, train_sizes=[1.0])
    assert gaps(curve.splits[0]) == [2] * 3


def test_a_time_series_with_groups_needs_its_own_outer_splitter():
    with pytest.raises(ValueError, match="Pass a splitter"):
        orchestrator.nested_cv(time_series_search(), X, y, groups=np.arange(40) % 8)


def test_rmse_under_leave_one_out_is_not_the_mean_absolute_error():
    nested = orchestrator.nested_cv(
        ridge(scoring="neg_root_mean_squared_error"), X[:10], y[:10], cv=LeaveOneOut()
    )
    errors = nested.predictions["predicted"].to_numpy() - y[:10]
    assert nested.score == pytest.approx(-np.sqrt(np.mean(errors**2)))


def test_one_score_per_size_does_not_claim_a_plateau():
    curve = orchestrator.learning_curve(Ridge(0.01), X, y, cv=LeaveOneOut(), train_sizes=[4, 39], **INLINE)
    assert curve.scores()[1] > curve.scores()[0]
    assert "not clearly" not in curve.verdict


def test_the_metric_that_chose_the_winner_is_the_one_compared():
    simplest = orchestrator.OneStandardError({"alpha": "high"}, metric="mae")
    search = ridge(scoring={"r2": "r2", "mae": "neg_mean_absolute_error"}, refit=simplest).fit(X, y)
    found = orchestrator.before_after(search, X, y, test=(X, y))
    assert (found.tuned_score, found.test_score) == pytest.approx((search.best_score_, search.score(X, y)))


def test_validation_curves_minimize_the_loss_of_their_search():
    search = ridge(scoring=loss, direction="minimize").fit(X, y)
    curves = orchestrator.validation_curves(search, None, X, y, scoring=loss)
    assert curves.result.about.direction == "minimize"


def test_validation_curves_refuse_to_minimize_a_gain():
    with pytest.raises(ValueError, match="worst model"):
        orchestrator.validation_curves(Ridge(), ALPHAS, X, y, direction="minimize", **INLINE)


def test_a_falling_loss_is_found_to_need_more_data():
    data = load_diabetes(return_X_y=True)
    assert "more_data" in finding_kinds(Ridge(), *data, scoring=loss, direction="minimize")


@pytest.mark.parametrize(("more", "found"), [([], ["edge"]), ([None], [])])
def test_the_largest_number_is_no_edge_where_none_lies_beyond(more, found):
    def depth(model, X, y):
        return model.max_depth or 0

    search = orchestrator.SearchCV(
        DecisionTreeRegressor(), {"max_depth": [2, 3, 5, *more]}, scoring=depth, cv=2
    )
    assert finding_kinds(search.fit(X, y)) == found


def test_findings_do_not_depend_on_what_a_metric_is_called():
    name = "neg_mean_squared_error"
    for scoring in (name, {"mse": name}):
        assert finding_kinds(Ridge(0.01), X, y / 1000, scoring=scoring) == ["no_skill", "overfitting"]


TEXTS = [f"{'good' if row % 2 else 'bad'} w{row}" for row in [*range(30), *range(10)]]
LABELS = [text.split()[0] for text in TEXTS]
#: Its first step gives no feature names.
TEXT_MODEL = make_pipeline(FunctionTransformer(list), TfidfVectorizer(), LogisticRegression())


def test_duplicate_texts_are_found():
    assert "duplicates" in finding_kinds(TEXT_MODEL, TEXTS, LABELS)


def test_texts_with_two_distinct_values_are_not_called_duplicates():
    assert "duplicates" not in finding_kinds(TEXT_MODEL, LABELS, LABELS)


def test_coefficients_have_names_behind_a_step_without_names():
    search = orchestrator.SearchCV(TEXT_MODEL, {"logisticregression__C": [1]}, cv=2, **INLINE)
    features = orchestrator.nested_cv(search, TEXTS, LABELS, cv=2).importances["feature"].to_pylist()
    assert set(features[:2]) == {"good", "bad"}


def test_decision_regions_count_each_folds_errors():
    table, codes = load_iris(return_X_y=True, as_frame=True)
    table, labels = table.iloc[::3, :2].set_axis(np.arange(50) % 7), np.array(list("abc"))[codes[::3]]
    nested = orchestrator.nested_cv(
        orchestrator.SearchCV(LogisticRegression(), {"C": [1]}, cv=2, **INLINE), table, labels, cv=2
    )
    ringed = sum(len(trace.x) for trace in nested.plot.regions().data if trace.name == "misclassified")
    assert ringed == round(50 * (1 - nested.metrics["accuracy"])) > 0


class HookedRidge(Ridge):
    """Each fit removes the last of `hooks`, and calls it."""

    hooks = []  # noqa: RUF012

    def fit(self, X, y):
        if self.hooks:
            self.hooks.pop()()
        return super().fit(X, y)


CALLS = {
    "learning": lambda **more: orchestrator.learning_curve(HookedRidge(), X, y, **INLINE, **more),
    "validation": lambda **more: orchestrator.validation_curves(
        HookedRidge(), ALPHAS, X, y, **INLINE, **more
    ),
    "nested": lambda **more: orchestrator.nested_cv(
        orchestrator.SearchCV(HookedRidge(), ALPHAS, cv=2), X, y, **INLINE, **more
    ),
}


@pytest.mark.parametrize("call", ["learning", "validation"])
def test_a_curve_loads_as_a_kill_would_leave_it(call, tmp_path):
    HookedRidge.hooks = [lambda: shutil.copytree(tmp_path / "run", tmp_path / "killed")]
    whole = CALLS[call](storage=tmp_path / "run").table
    partial = orchestrator.load(tmp_path / "killed").table
    assert partial.num_rows == whole.num_rows
    assert np.isnan(partial["mean_test_score"]).all()


@pytest.mark.parametrize("call", CALLS)
def test_the_same_call_resumes_after_ctrl_c(call, tmp_path):
    HookedRidge.hooks = [lambda: signal.raise_signal(signal.SIGINT), *[lambda: None] * 4]
    with pytest.raises(KeyboardInterrupt):
        CALLS[call](storage=tmp_path)
    whole = repr(CALLS[call]())
    assert repr(orchestrator.load(tmp_path)) != whole
    assert repr(CALLS[call](storage=tmp_path)) == whole


def test_the_finding_on_more_data_is_the_learning_curves_verdict():
    data = load_diabetes(return_X_y=True)
    (finding,) = (
        each for each in orchestrator.findings(Ridge(), *data, **INLINE) if each.kind == "more_data"
    )
    assert str(finding) in orchestrator.learning_curve(Ridge(), *data, **INLINE).verdict


WEIGHTS = np.arange(40.0)


@pytest.fixture(scope="module")
def weighted():
    return ridge().fit(X, y, sample_weight=WEIGHTS)


def test_a_hold_out_with_weights_is_scored_with_them(weighted):
    found = orchestrator.before_after(weighted, X, y, sample_weight=WEIGHTS, test=(X, y, WEIGHTS[::-1]))
    assert found.test_score == pytest.approx(
        weighted.best_estimator_.score(X, y, sample_weight=WEIGHTS[::-1])
    )
    assert "weighted" not in repr(found)


def test_a_hold_out_without_weights_is_called_unweighted(weighted, tmp_path):
    found = orchestrator.before_after(
        weighted, X, y, sample_weight=WEIGHTS, test=(X, y), storage=tmp_path / "run"
    )
    assert found.test_score == pytest.approx(weighted.score(X, y))
    assert re.fullmatch("weighted r2: .* tuned; unweighted r2: .*", repr(orchestrator.load(tmp_path / "run")))


def test_the_report_warns_of_a_hold_out_without_weights(weighted, tmp_path):
    page = weighted.report(tmp_path / "report.html", test=(X, y)).read_text()
    assert "On held-out rows, unweighted" in page
    assert "so they do not compare" in page


def test_the_report_accepts_a_hold_out_with_weights(weighted, tmp_path):
    page = weighted.report(tmp_path / "report.html", test=(X, y, WEIGHTS)).read_text()
    assert "so they do not compare" not in page
    assert "count each row once" in page


def test_a_hold_out_has_a_metric_that_needs_the_model():
    def worst(model, X, y):
        return -np.abs(model.predict(X) - y).max()

    search = ridge(scoring=worst).fit(X, y)
    found = orchestrator.before_after(search, X, y, test=(X[:9], y[:9]))
    assert found.test.metrics["worst"] == search.score(X[:9], y[:9])


def test_a_stored_result_says_how_to_get_a_hold_out_score(tmp_path):
    ridge(storage=tmp_path / "run").fit(X, y)
    with pytest.raises(ValueError, match="same storage"):
        orchestrator.report(orchestrator.load(tmp_path / "run"), tmp_path / "report.html", test=(X, y))


@pytest.mark.parametrize(
    ("names", "scoring", "shown"),
    [
        (("rare", "usual"), "accuracy", "rare"),
        (("rare", "usual"), make_scorer(f1_score, pos_label="usual"), "usual"),
        ((0, 1), "average_precision", "1"),
    ],
)
def test_curves_are_of_the_class_that_the_metric_is_about(tmp_path, names, scoring, shown):
    labels = np.where(np.arange(40) % 5 == 0, *names)
    search = orchestrator.SearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, cv=2, **INLINE)
    fresh = orchestrator.nested_cv(search, X, labels, cv=2, storage=tmp_path)
    for figure in (fresh.plot.roc(), orchestrator.load(tmp_path).plot.precision_recall()):
        assert figure.data[0].name.startswith(f"{shown} (")


def test_a_nested_result_has_a_report(tmp_path):
    nested = orchestrator.nested_cv(ridge(), X, y, cv=2, storage=tmp_path / "run")
    for source in (nested, orchestrator.load(tmp_path / "run")):
        page = orchestrator.report(source, tmp_path / "report.html").read_text()
        assert f"{nested.score:.5g}" in page
        assert f"{nested.search.best_score_:.5g}" in page


def test_a_share_is_not_shown_as_a_count(tmp_path):
    search = orchestrator.SearchCV(DecisionTreeRegressor(), {"max_features": [1.0]}, cv=2, **INLINE)
    result = orchestrator.sweep({"tree": search}, X, y, **INLINE)
    assert result.leaderboard["best_params"].to_pylist() == ["max_features=1.0"]
    assert ">1.0<" in result.report(tmp_path / "report.html").read_text()


def two_ridges():
    return {f"ridge {alpha}": orchestrator.GridSearchCV(Ridge(alpha), {}) for alpha in (0.1, 100)}


def test_a_sweeps_direction_does_not_apply_to_a_data_sets_own_metric():
    datasets = {"loss": (X, y), "gain": orchestrator.Data(X, y, scoring="neg_mean_absolute_error")}
    result = orchestrator.sweep(two_ridges(), datasets, cv=3, scoring=loss, direction="minimize", **INLINE)
    assert result["loss"].best_score_ == pytest.approx(-result["gain"].best_score_)


def test_a_sweep_refuses_an_unknown_direction():
    with pytest.raises(ValueError, match="direction must be"):
        orchestrator.sweep(two_ridges(), X, y, scoring=loss, direction="min")


GROUPS = np.arange(40) // 4


@pytest.fixture(scope="module")
def grouped():
    return ridge().fit(X, y, groups=GROUPS)


@pytest.mark.parametrize(
    "call",
    [
        lambda search: orchestrator.nested_cv(search, X, y),
        lambda search: orchestrator.learning_curve(search, X, y, cv=3),
        lambda search: orchestrator.sweep({"ridge": search}, X, y, **INLINE),
    ],
    ids=["nested", "learning", "sweep"],
)
def test_new_folds_for_a_grouped_search_need_its_groups(grouped, call):
    with pytest.raises(ValueError, match="fitted with groups"):
        call(grouped)


def test_an_explicit_splitter_needs_no_groups(grouped):
    assert len(orchestrator.nested_cv(grouped, X, y, cv=KFold(2)).scores) == 2


@needs_validation_set
def test_early_stopping_is_not_repeated_without_its_groups():
    booster = HistGradientBoostingRegressor(max_iter=2)
    search = orchestrator.SearchCV(booster, {"max_depth": [2]}, early_stopping=True, cv=2, **INLINE)
    with pytest.raises(ValueError, match="other groups"):
        orchestrator.before_after(search.fit(X, y, groups=np.arange(40) // 2), X, y)


def test_one_edited_cell_makes_other_data():
    features, target = load_diabetes(return_X_y=True)
    search = ridge().fit(features, target)
    features[1, 0] = 1000
    with pytest.raises(ValueError, match="other X"):
        orchestrator.before_after(search, features, target)


def test_a_searchs_folds_are_not_reused_on_shuffled_rows(grouped):
    order = np.random.default_rng(0).permutation(40)
    with pytest.raises(ValueError, match="other X and y"):
        orchestrator.before_after(grouped, X[order], y[order], groups=GROUPS[order])


@pytest.mark.parametrize("params", [{}, {"sample_weight": WEIGHTS[::-1]}], ids=["none", "reversed"])
def test_a_searchs_folds_are_not_reused_with_other_weights(weighted, params):
    with pytest.raises(ValueError, match="other fit parameters"):
        orchestrator.before_after(weighted, X, y, **params)


def test_a_searchs_folds_are_reused_on_a_copy_of_its_data(weighted):
    found = orchestrator.before_after(weighted, X.copy(), y, sample_weight=WEIGHTS)
    assert found.tuned_score == pytest.approx(weighted.best_score_)
