"""Settings under which a verb could answer wrongly without a word."""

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

import orchestrator as tune
from tests.versions import needs_validation_set

X, y = (part[:40] for part in load_diabetes(return_X_y=True))
ALPHAS = {"alpha": [0.01, 1, 100]}
INLINE = {"backend": "inline"}


def ridge(**settings):
    return tune.SearchCV(Ridge(), ALPHAS, **{"cv": 3} | INLINE | settings)


def loss(model, X, y):
    return np.abs(model.predict(X) - y).mean()


def kinds(*args, **settings):
    return [finding.kind for finding in tune.findings(*args, **INLINE, **settings)]


def test_a_number_of_folds_never_trains_a_time_series_on_its_future():
    search = ridge(cv=TimeSeriesSplit(2, gap=1), scoring="neg_mean_absolute_error")
    outer = tune.nested_cv(search, X, y).splits
    assert [split.test.min() - split.train.max() for split in outer] == [2] * 5
    curve = tune.learning_curve(search.fit(X, y), X, y, cv=3, train_sizes=[1.0])
    assert [split.test.min() - split.train.max() for split in curve.splits[0]] == [2] * 3
    with pytest.raises(ValueError, match="Pass a splitter"):
        tune.nested_cv(search, X, y, groups=np.arange(40) % 8)


def test_rmse_under_leave_one_out_is_not_the_mean_absolute_error():
    nested = tune.nested_cv(ridge(scoring="neg_root_mean_squared_error"), X[:10], y[:10], cv=LeaveOneOut())
    errors = nested.predictions["predicted"].to_numpy() - y[:10]
    assert nested.score == pytest.approx(-np.sqrt(np.mean(errors**2)))


def test_one_score_per_size_does_not_claim_a_plateau():
    curve = tune.learning_curve(Ridge(0.01), X, y, cv=LeaveOneOut(), train_sizes=[4, 39], **INLINE)
    assert curve.scores()[1] > curve.scores()[0]
    assert "not clearly" not in curve.verdict


def test_the_metric_that_chose_the_winner_is_the_one_compared():
    simplest = tune.OneStandardError({"alpha": "high"}, metric="mae")
    search = ridge(scoring={"r2": "r2", "mae": "neg_mean_absolute_error"}, refit=simplest).fit(X, y)
    found = tune.before_after(search, X, y, test=(X, y))
    assert (found.tuned_score, found.test_score) == pytest.approx((search.best_score_, search.score(X, y)))


def test_a_loss_stays_a_loss_and_a_gain_is_never_minimised():
    search = ridge(scoring=loss, direction="minimize").fit(X, y)
    assert tune.validation_curves(search, None, X, y, scoring=loss).result.about.direction == "minimize"
    with pytest.raises(ValueError, match="worst model"):
        tune.validation_curves(Ridge(), ALPHAS, X, y, direction="minimize", **INLINE)
    data = load_diabetes(return_X_y=True)
    assert "more_data" in kinds(Ridge(), *data, scoring=loss, direction="minimize")


@pytest.mark.parametrize(("more", "found"), [([], ["edge"]), ([None], [])])
def test_the_largest_number_is_no_edge_where_none_lies_beyond(more, found):
    def depth(model, X, y):
        return model.max_depth or 0

    search = tune.SearchCV(DecisionTreeRegressor(), {"max_depth": [2, 3, 5, *more]}, scoring=depth, cv=2)
    assert kinds(search.fit(X, y)) == found


def test_findings_do_not_depend_on_what_a_metric_is_called():
    name = "neg_mean_squared_error"
    for scoring in (name, {"mse": name}):
        assert kinds(Ridge(0.01), X, y / 1000, scoring=scoring) == ["overfitting"]


def test_text_has_duplicates_and_coefficients_behind_a_step_without_names():
    texts = [f"{'good' if row % 2 else 'bad'} w{row}" for row in [*range(30), *range(10)]]
    labels = [text.split()[0] for text in texts]
    model = make_pipeline(FunctionTransformer(list), TfidfVectorizer(), LogisticRegression())
    assert "duplicates" in kinds(model, texts, labels)
    assert "duplicates" not in kinds(model, labels, labels)
    search = tune.SearchCV(model, {"logisticregression__C": [1]}, cv=2, **INLINE)
    features = tune.nested_cv(search, texts, labels, cv=2).importances["feature"].to_pylist()
    assert set(features[:2]) == {"good", "bad"}


def test_decision_regions_count_each_folds_errors():
    table, codes = load_iris(return_X_y=True, as_frame=True)
    table, labels = table.iloc[::3, :2].set_axis(np.arange(50) % 7), np.array(list("abc"))[codes[::3]]
    nested = tune.nested_cv(
        tune.SearchCV(LogisticRegression(), {"C": [1]}, cv=2, **INLINE), table, labels, cv=2
    )
    ringed = sum(len(trace.x) for trace in nested.plot.regions().data if trace.name == "misclassified")
    assert ringed == round(50 * (1 - nested.metrics["accuracy"])) > 0


class Stopping(Ridge):
    """Does the last of `pending` on each fit."""

    pending = []  # noqa: RUF012

    def fit(self, X, y):
        if self.pending:
            self.pending.pop()()
        return super().fit(X, y)


VERBS = {
    "learning": lambda **more: tune.learning_curve(Stopping(), X, y, **INLINE, **more),
    "validation": lambda **more: tune.validation_curves(Stopping(), ALPHAS, X, y, **INLINE, **more),
    "nested": lambda **more: tune.nested_cv(tune.SearchCV(Stopping(), ALPHAS, cv=2), X, y, **INLINE, **more),
}


@pytest.mark.parametrize("verb", ["learning", "validation"])
def test_a_curve_loads_as_a_kill_would_leave_it(verb, tmp_path):
    Stopping.pending = [lambda: shutil.copytree(tmp_path / "run", tmp_path / "killed")]
    whole = VERBS[verb](storage=tmp_path / "run").table
    partial = tune.load(tmp_path / "killed").table
    assert partial.num_rows == whole.num_rows
    assert np.isnan(partial["mean_test_score"]).all()


@pytest.mark.parametrize("verb", VERBS)
def test_ctrl_c_is_raised_and_the_same_call_resumes(verb, tmp_path):
    Stopping.pending = [lambda: signal.raise_signal(signal.SIGINT), *[lambda: None] * 4]
    with pytest.raises(KeyboardInterrupt):
        VERBS[verb](storage=tmp_path)
    whole = repr(VERBS[verb]())
    assert repr(tune.load(tmp_path)) != whole
    assert repr(VERBS[verb](storage=tmp_path)) == whole


def test_findings_and_the_learning_curve_agree_on_more_data():
    data = load_diabetes(return_X_y=True)
    (finding,) = (each for each in tune.findings(Ridge(), *data, **INLINE) if each.kind == "more_data")
    assert str(finding) in tune.learning_curve(Ridge(), *data, **INLINE).verdict


def test_a_hold_out_score_says_when_it_is_not_weighted_like_the_search(tmp_path):
    weights = np.arange(40.0)
    search = ridge().fit(X, y, sample_weight=weights)
    alike = tune.before_after(search, X, y, sample_weight=weights, test=(X, y, weights[::-1]))
    assert alike.test_score == pytest.approx(search.best_estimator_.score(X, y, sample_weight=weights[::-1]))
    assert "weighted" not in repr(alike)
    bare = tune.before_after(search, X, y, sample_weight=weights, test=(X, y), storage=tmp_path / "run")
    assert bare.test_score == pytest.approx(search.score(X, y))
    assert re.fullmatch("weighted r2: .* tuned; unweighted r2: .*", repr(tune.load(tmp_path / "run")))
    page = search.report(tmp_path / "report.html", test=(X, y)).read_text()
    assert "On held-out rows, unweighted" in page
    assert "so they do not compare" in page
    page = search.report(tmp_path / "report.html", test=(X, y, weights)).read_text()
    assert "so they do not compare" not in page
    assert "count each row once" in page


def test_a_hold_out_has_a_metric_that_needs_the_model():
    def worst(model, X, y):
        return -np.abs(model.predict(X) - y).max()

    search = ridge(scoring=worst).fit(X, y)
    found = tune.before_after(search, X, y, test=(X[:9], y[:9]))
    assert found.test.metrics["worst"] == search.score(X[:9], y[:9])


def test_a_stored_result_says_how_to_get_a_hold_out_score(tmp_path):
    ridge(storage=tmp_path / "run").fit(X, y)
    with pytest.raises(ValueError, match="same storage"):
        tune.report(tune.load(tmp_path / "run"), tmp_path / "report.html", test=(X, y))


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
    search = tune.SearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, cv=2, **INLINE)
    fresh = tune.nested_cv(search, X, labels, cv=2, storage=tmp_path)
    for figure in (fresh.plot.roc(), tune.load(tmp_path).plot.precision_recall()):
        assert figure.data[0].name.startswith(f"{shown} (")


def test_a_nested_result_has_a_report(tmp_path):
    nested = tune.nested_cv(ridge(), X, y, cv=2, storage=tmp_path / "run")
    for source in (nested, tune.load(tmp_path / "run")):
        page = tune.report(source, tmp_path / "report.html").read_text()
        assert f"{nested.score:.5g}" in page
        assert f"{nested.search.best_score_:.5g}" in page


def test_a_share_is_not_shown_as_a_count(tmp_path):
    search = tune.SearchCV(DecisionTreeRegressor(), {"max_features": [1.0]}, cv=2, **INLINE)
    result = tune.sweep({"tree": search}, X, y, **INLINE)
    assert result.leaderboard["best_params"].to_pylist() == ["max_features=1.0"]
    assert ">1.0<" in result.report(tmp_path / "report.html").read_text()


def test_a_sweep_minimizes_a_loss_and_not_another_data_sets_gain():
    def loss(model, X, y):
        return np.abs(model.predict(X) - y).mean()

    models = {f"ridge {alpha}": tune.GridSearchCV(Ridge(alpha), {}) for alpha in (0.1, 100)}
    datasets = {"loss": (X, y), "gain": tune.Data(X, y, scoring="neg_mean_absolute_error")}
    result = tune.sweep(models, datasets, cv=3, scoring=loss, direction="minimize", **INLINE)
    assert result["loss"].best_score_ == pytest.approx(-result["gain"].best_score_)
    with pytest.raises(ValueError, match="direction must be"):
        tune.sweep(models, X, y, scoring=loss, direction="min")


def test_new_folds_for_a_grouped_search_need_its_groups():
    search = ridge().fit(X, y, groups=np.arange(40) // 4)
    for call in (
        lambda: tune.nested_cv(search, X, y),
        lambda: tune.learning_curve(search, X, y, cv=3),
        lambda: tune.sweep({"ridge": search}, X, y, **INLINE),
    ):
        with pytest.raises(ValueError, match="fitted with groups"):
            call()
    assert len(tune.nested_cv(search, X, y, cv=KFold(2)).scores) == 2


@needs_validation_set
def test_early_stopping_is_not_repeated_without_its_groups():
    booster = HistGradientBoostingRegressor(max_iter=2)
    search = tune.SearchCV(booster, {"max_depth": [2]}, early_stopping=True, cv=2, **INLINE)
    with pytest.raises(ValueError, match="other groups"):
        tune.before_after(search.fit(X, y, groups=np.arange(40) // 2), X, y)


def test_one_edited_cell_makes_other_data():
    features, target = load_diabetes(return_X_y=True)
    search = ridge().fit(features, target)
    features[1, 0] = 1000
    with pytest.raises(ValueError, match="other X"):
        tune.before_after(search, features, target)


def test_a_search_does_not_lend_its_folds_to_other_data():
    groups, order = np.arange(40) // 4, np.random.default_rng(0).permutation(40)
    with pytest.raises(ValueError, match="other X and y"):
        tune.before_after(ridge().fit(X, y, groups=groups), X[order], y[order], groups=groups[order])
    weighted = ridge().fit(X, y, sample_weight=order)
    with pytest.raises(ValueError, match="other fit parameters"):
        tune.before_after(weighted, X, y)
    with pytest.raises(ValueError, match="other fit parameters"):
        tune.before_after(weighted, X, y, sample_weight=order[::-1])
    found = tune.before_after(weighted, X.copy(), y, sample_weight=order)
    assert found.tuned_score == pytest.approx(weighted.best_score_)
