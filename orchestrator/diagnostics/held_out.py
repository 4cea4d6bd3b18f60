"""Predicts held-out rows with fitted models, and scores those predictions as an `Assessment`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import nan
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_regressor
from sklearn.metrics import get_scorer, log_loss, make_scorer, mean_absolute_error, root_mean_squared_error
from sklearn.utils import get_tags

from orchestrator.diagnostics.assessment import Assessment
from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.folds import FoldRows, slice_features
from orchestrator.evaluation.pooling import pad_probabilities
from orchestrator.evaluation.scoring import FoldScorer, Metric, Predictor
from orchestrator.evaluation.sklearn_private import response_methods, take_rows
from orchestrator.evaluation.steps import last_step
from orchestrator.evaluation.threshold import without_threshold
from orchestrator.inputs.scorers import members, metric_label, positive_class, resolve_scorer, weights_for
from orchestrator.inputs.setup import CVSetup
from orchestrator.protocols import ArrayLike, Estimator, Scorer
from orchestrator.results.parameters import label
from orchestrator.results.records import SINGLE_METRIC, FoldPredictions, Rows, Split


def assess(
    setup: CVSetup, splits: Sequence[Split], models: Sequence[Any], extra: Any = None, train: bool = True
) -> Assessment:
    """Assess one model per split, each fitted on its training rows. With `train`, those are scored too.

    `extra` is a `scoring` of further metrics.
    """
    assessor = _Assessor(setup, models, extra)
    for split, model in zip(splits, models, strict=True):
        train_rows = split.train
        pairwise = (
            hasattr(model, "__sklearn_tags__") and get_tags(without_threshold(model)).input_tags.pairwise
        )
        features = slice_features(setup.data.X, FoldRows(train_rows, (split.test,)), pairwise)
        assessor.add_fold(model, features.scored[0], split.test, n_train=split.n_train)
        if train:
            assessor.add_train_scores(model, features.train, train_rows)
    return assessor.assessment()


def assess_apart(setup: CVSetup, model: Estimator) -> Assessment:
    """Assess a model that was fitted on other data, on all the rows of this setup."""
    assessor = _Assessor(setup, [model], extra=None)
    assessor.add_fold(model, setup.data.X, np.arange(setup.n_rows))
    return assessor.assessment()


class _Assessor:
    """Collects the predictions and the scores of one fold after another."""

    def __init__(self, setup: CVSetup, models: Sequence[Any], extra: Any) -> None:
        self._setup, self._first_model = setup, models[0]
        self._classes = _all_classes(setup, models)
        #: The user hears of a failure or a warning only in these. The other metrics are the usual ones.
        self._requested = _requested_metrics(setup, extra)
        self._metrics = list(self._requested.values())
        weights = {} if setup.weights is None else {"sample_weight": setup.weights}
        for name, scorer in _usual_scorers(setup.estimator, self._classes).items():
            if name not in self._requested and not _is_compound(setup.data.y):
                self._metrics.append(Metric(name, scorer, weights))
        self._methods = _common_methods(models, self._classes, self._requested)
        #: Shared by all the folds' scorers, since each of those is used only once.
        self._proven: set[str] = set()
        #: For each fold: its test rows, their predictions, their scores, and its row of `Assessment.folds`.
        self._rows: list[Rows] = []
        self._predictions: list[FoldPredictions] = []
        self._test_scores: list[dict[str, float]] = []
        self._summaries: list[dict[str, float]] = []

    def add_fold(self, model: Estimator, X: ArrayLike, rows: Rows, **sizes: int) -> None:
        """`X` has the features of the test `rows`."""
        predictions = self._predict(model, X)
        for method, response in predictions.responses.items():
            if response.shape[:1] != (len(rows),):
                self._methods.remove(method)
                warnings.warn(
                    f"{method} is left out of the predictions: it has no value per row.", stacklevel=2
                )
        scores = self._score(Predictor(model, X, predictions), rows)
        summary = {"fold": len(self._rows), **sizes, "n_test": len(rows)}
        self._summaries.append(summary | {f"test_{name}": score for name, score in scores.items()})
        self._rows.append(rows)
        self._predictions.append(predictions)
        self._test_scores.append(scores)

    def add_train_scores(self, model: Estimator, X: ArrayLike, rows: Rows) -> None:
        """Score the training rows of the fold that was added last."""
        scores = self._score(Predictor(model, X, self._predict(model, X)), rows)
        self._summaries[-1] |= {f"train_{name}": score for name, score in scores.items()}

    def assessment(self) -> Assessment:
        setup, rows = self._setup, np.concatenate(self._rows)
        responses = {
            method: _joined([fold.responses[method] for fold in self._predictions])
            for method in self._methods
        }
        pooled = FoldPredictions(responses, self._predictions[0].classes)
        if len(self._rows) == 1:  # One model predicted all, so metrics that need the model have a value too.
            scores = dict(self._test_scores[0])
        else:
            scores = self._score(Predictor(self._first_model, given=pooled), rows)
        if is_regressor(setup.estimator) and "r2" in scores:
            scores["q2"] = scores["r2"] if "r2" in self._requested else scores.pop("r2")

        scored = [name for fold in self._test_scores for name in fold]
        metric = setup.metric_label if setup.metric_label in scored or not scored else scored[0]
        columns = [*(name for summary in self._summaries for name in summary), f"test_{metric}"]
        folds = {
            name: [summary.get(name, nan) for summary in self._summaries] for name in dict.fromkeys(columns)
        }
        fold_numbers = np.repeat(np.arange(len(self._rows)), list(map(len, self._rows)))
        return Assessment(
            predictions=_predictions_table(setup, pooled, rows, fold_numbers),
            metrics=scores,
            folds=pa.table(folds),
            metric=metric,
            classes=[] if self._classes is None else self._classes.tolist(),
            positive=_positive_class(setup, self._classes),
            weighted=setup.weights is not None,
        )

    def _predict(self, model: Any, X: ArrayLike) -> FoldPredictions:
        responses = {method: _dense(getattr(model, method)(safe_copy(X))) for method in self._methods}
        if "predict_proba" in responses:
            probabilities = responses["predict_proba"]
            responses["predict_proba"] = pad_probabilities(probabilities, model.classes_, self._classes)
        several_targets = self._setup.classifier and self._classes is None
        return FoldPredictions(
            responses, getattr(model, "classes_", None) if several_targets else self._classes
        )

    def _score(self, predictor: Predictor, rows: Rows) -> dict[str, float]:
        """The metrics that apply, with NaN for one that fails."""
        final = last_step(predictor.model)
        metrics = [replace(metric, scorer=metric.scorer_for(final)) for metric in self._metrics]
        metrics = [metric for metric in metrics if _applies(metric.scorer, predictor)]
        # Many metrics are undefined on a single row, which is no news.
        quiet = [metric.name for metric in metrics if metric.name not in self._requested or len(rows) == 1]
        scorer = FoldScorer.for_rows(metrics, self._setup.data.X, self._setup.data.y, rows)
        scorer.proven = self._proven
        with config_context(skip_parameter_validation=True):
            scores, errors = scorer.score(metrics, predictor, quiet)
        for name, error in errors.items():
            scores.setdefault(name, nan)
            if name not in quiet:
                warnings.warn(f"{name} could not be computed on held-out rows: {error}", stacklevel=2)
        order = [*(metric.name for metric in self._metrics), *scores]
        return {name: scores[name] for name in order if name in scores}


def _applies(scorer: Scorer, predictor: Predictor) -> bool:
    """Whether the scorer can have what it reads: a kind of prediction, or else one model and its rows."""
    if response_methods(scorer):
        return predictor.method_for(scorer) is not None
    return predictor.X is not None


def _requested_metrics(setup: CVSetup, extra: Any) -> dict[str, Metric]:
    """By name, the search's metrics with the deciding one first, and then those of `extra`."""
    metrics = {}
    for key, scorer in ({setup.metric: setup.deciding_scorer} | members(setup.scorer)).items():
        name = setup.metric_label if key == SINGLE_METRIC else key
        metrics[name] = Metric(name, scorer, setup.metadata.score.get(key, {}))
    if extra is not None:
        extra_scorer = resolve_scorer(setup.estimator, extra)
        params = weights_for(extra_scorer, setup.weights)
        for key, scorer in members(extra_scorer).items():
            name = metric_label(setup.estimator, extra) if key == SINGLE_METRIC else key
            metrics.setdefault(name, Metric(name, scorer, params.get(key, {})))
    return metrics


def _usual_scorers(estimator: Estimator, classes: np.ndarray | None) -> dict[str, Scorer]:
    """What every assessment of a regressor, or of a classifier of one target, reports."""
    if is_regressor(estimator):
        return {
            "r2": get_scorer("r2"),
            "mae": make_scorer(mean_absolute_error),
            "rmse": make_scorer(root_mean_squared_error),
        }
    if classes is None:
        return {}
    return {
        **{name: get_scorer(name) for name in ("accuracy", "balanced_accuracy", "f1_macro")},
        "mcc": get_scorer("matthews_corrcoef"),
        "roc_auc": get_scorer("roc_auc" if len(classes) == 2 else "roc_auc_ovr"),
        "log_loss": make_scorer(partial(log_loss, labels=classes), response_method="predict_proba"),
    }


def _common_methods(models: Sequence[Any], classes: Any, requested: Mapping[str, Metric]) -> list[str]:
    """The prediction methods to call, which every fold's model must have."""
    wanted = ["predict"] if classes is None else ["predict", "predict_proba"]
    methods = [method for method in wanted if all(hasattr(model, method) for model in models)]
    needed = any("decision_function" in response_methods(metric.scorer) for metric in requested.values())
    if classes is None or ("predict_proba" in methods and not needed):
        return methods
    # Decision values have no column for a class that a fold lacked.
    if all(hasattr(model, "decision_function") and len(model.classes_) == len(classes) for model in models):
        methods.append("decision_function")
    return methods


def _all_classes(setup: CVSetup, models: Sequence[Any]) -> Any:
    """Every class of a classifier of one target, whether or not each fold saw it; otherwise None."""
    y = setup.data.y
    if not setup.classifier or sparse.issparse(y) or _flat(y).ndim != 1 or _is_compound(y):
        return None
    return np.unique(np.concatenate([np.unique(_flat(setup.data.y)), *(model.classes_ for model in models)]))


def _positive_class(setup: CVSetup, classes: np.ndarray | None) -> Any:
    if classes is None or len(classes) != 2:
        return None
    return positive_class(setup.deciding_scorer, _flat(setup.data.y), classes.tolist())


def _predictions_table(setup: CVSetup, pooled: Any, rows: Rows, fold_numbers: Rows) -> pa.Table:
    X, y = setup.data.X, setup.data.y
    columns: dict[str, Any] = {"row": rows}
    if indexed := [each for each in (X, y) if hasattr(each, "iloc")]:
        columns["index"] = _column(indexed[0].index[rows])
    columns["fold"] = fold_numbers
    if y is not None:
        columns["observed"] = _column(_flat(take_rows(y, rows)))
    if "predict" in pooled.responses:
        columns["predicted"] = _column(_flat(pooled.responses["predict"]))
    for method, prefix in {"predict_proba": "probability", "decision_function": "decision"}.items():
        if method in pooled.responses:
            matrix = pooled.responses[method].reshape(len(rows), -1)
            # A single column of decision values is for the second of two classes.
            classes = pooled.classes[1:] if matrix.shape[1] == 1 else pooled.classes
            if len(classes) == matrix.shape[1]:
                columns |= {f"{prefix}_{label(name)}": matrix[:, i] for i, name in enumerate(classes)}
            break
    return pa.table(columns).sort_by([("row", "ascending"), ("fold", "ascending")])


def _column(values: Any) -> pa.Array:
    """Several targets make a column of lists, records one of structs, and mixed types one of text."""
    try:
        if names := getattr(values.dtype, "names", None):
            return pa.StructArray.from_arrays([_column(values[name]) for name in names], names)
        return pa.array(values.tolist() if values.ndim > 1 else values)
    except (pa.ArrowException, TypeError, ValueError):
        return pa.array([label(value) for value in values])


def _dense(values: Any) -> np.ndarray:
    """An array with a cell for each row, where the rows are sequences of unequal lengths."""
    try:
        return np.asarray(values.toarray() if sparse.issparse(values) else values)
    except ValueError:
        return np.fromiter(values, object)


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The folds' predictions in one array. The length of a sequence may differ between folds."""
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter((row.tolist() if part.ndim > 1 else row for part in parts for row in part), object)


def _is_compound(y: Any) -> bool:
    """Whether a row's target is a record or a sequence, as in survival analysis or tagging."""
    if y is None or sparse.issparse(y):
        return False
    values = _flat(y)
    return bool(values.dtype.names) or isinstance(values.flat[0], list | tuple | dict | np.ndarray)


def _flat(values: Any) -> np.ndarray:
    """A dense array, with a single column as a vector."""
    array = _dense(values)
    return array[:, 0] if array.shape[1:] == (1,) else array
