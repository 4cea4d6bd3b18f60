"""Fits a booster until its validation rows stop improving, wherever in the estimator it sits."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from orchestrator.evaluation import sklearn_private
from orchestrator.evaluation.early_stopping import RoundMonitor, Validation, booster_family, has_one_column
from orchestrator.protocols import ArrayLike, Params, Scorer
from orchestrator.results.records import Rounds

#: LightGBM's other names for `n_estimators`, which overrule it.
LIGHTGBM_ROUNDS = (
    *("num_iterations", "num_iteration", "n_iter", "max_iter", "nrounds"),
    *("num_tree", "num_trees", "num_round", "num_rounds", "num_boost_round"),
)
#: The parameters that make LightGBM or XGBoost demand a validation set.
PATIENCE = ("early_stopping", "early_stopping_round", "early_stopping_rounds", "n_iter_no_change")
#: Classifiers' objectives under which a booster hands probabilities to a metric.
_PROBABILITY_OBJECTIVES = (None, "binary", "multiclass", "binary:logistic", "multi:softprob")


def final_model(model: Any) -> tuple[str, Any]:
    """The model inside any pipelines and target transformers, after the prefix of its parameters."""
    if isinstance(model, Pipeline):
        name, inner = model.steps[-1]
    elif _transforms_target(model):
        name, inner = "regressor", model.regressor
    else:
        return "", model
    path, final = final_model(inner)
    return f"{name}__{path}", final


def _transforms_target(model: object) -> bool:
    from sklearn.compose import TransformedTargetRegressor

    return type(model) is TransformedTargetRegressor


def fit_and_stop(model: Any, X: ArrayLike, y: Any, params: Params, validation: Validation) -> Rounds | None:
    """Fit, and return the rounds that the model predicts with. None means that it has none to stop."""
    booster = final_model(model)[1]
    family = booster_family(booster)
    if family is None or not _can_stop(booster):
        model.fit(X, y, **params)
        return None
    if isinstance(model, Pipeline):
        return _fit_pipeline(model, X, y, params, validation)
    if model is not booster:
        return _fit_target_transformer(model, X, y, params, validation)
    weights = validation.fit_params.get("sample_weight") if "sample_weight" in params else None
    return _FITS[family](model, X, y, params, validation, weights)


def _can_stop(booster: Any) -> bool:
    kinds = [getattr(booster, name, None) for name in ("booster", "boosting_type", "boosting", "boost")]
    revising = next((kind for kind in ("dart", "gblinear") if kind in kinds), None)
    if revising:
        warnings.warn(
            f"{revising} revises its earlier rounds, so early_stopping lets it run them all.", stacklevel=1
        )
    return not revising


def _fit_pipeline(
    pipeline: Any, X: ArrayLike, y: Any, params: Params, validation: Validation
) -> Rounds | None:
    """The pipeline fits itself by its own rules. Only its call of the last step's `fit` is taken over."""
    name, last = pipeline.steps[-1]
    found: list[Rounds | None] = []

    def fit_last(X: ArrayLike, y: Any, **params: Any) -> Any:
        del last.fit
        rows = validation.X
        for _, step in pipeline.steps[:-1]:
            if hasattr(step, "transform") and not hasattr(step, "fit_resample"):
                rows = step.transform(rows)
        own = {key.removeprefix(f"{name}__"): value for key, value in validation.fit_params.items()}
        found.append(fit_and_stop(last, X, y, params, validation._replace(X=rows, fit_params=own)))
        return last

    last.fit = fit_last
    pipeline.fit(X, y, **params)
    if not found:
        raise ValueError(f"early_stopping cannot reach the booster: {type(pipeline).__name__} fits a copy.")
    return found[0] and found[0].within(name)


def _fit_target_transformer(
    model: Any, X: ArrayLike, y: Any, params: Params, validation: Validation
) -> Rounds | None:
    """The booster learns the transformed target, and the metric sees its predictions transformed back."""
    regressor, model.regressor = model.regressor, DummyRegressor()
    model.fit(X, y)
    model.regressor, model.regressor_ = regressor, clone(regressor)

    def convert(function: Callable[[Any], Any], values: Any) -> Any:
        converted = np.asarray(function(np.asarray(values).reshape(len(values), -1)))
        return converted.ravel() if converted.shape[1] == 1 else converted

    forward, back = model.transformer_.transform, model.transformer_.inverse_transform
    outer = validation.to_target or np.asarray
    inner = validation._replace(
        y=convert(forward, validation.y), to_target=lambda values: outer(convert(back, values))
    )
    rounds = fit_and_stop(model.regressor_, X, convert(forward, y), params, inner)
    return rounds and rounds.within("regressor")


def _fit_lightgbm(
    model: Any, X: ArrayLike, y: Any, params: Params, validation: Validation, weights: Any
) -> Rounds:
    from lightgbm import early_stopping

    stop = early_stopping(validation.patience, verbose=False)
    params = {**params, "callbacks": [*(params.get("callbacks") or ()), stop]}
    given = model.get_params()
    if monitor := _monitor(model, y, validation):
        model.set_params(metric="None")
        params["eval_metric"] = lambda truth, predicted: ("progress", monitor.observe(truth, predicted), True)
    # Its successor, `eval_y`, skips the encoding that the training labels get.
    warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
    rows = {"eval_set": [(validation.X, validation.y)], "eval_sample_weight": _listed(weights)}
    model.fit(X, y, **params | rows)
    count = model.booster_.best_iteration = monitor.best_round if monitor else model.best_iteration_
    parameter = next((name for name in LIGHTGBM_ROUNDS if given.get(name) is not None), "n_estimators")
    return Rounds(count, parameter, _without_patience(given))


def _fit_xgboost(
    model: Any, X: ArrayLike, y: Any, params: Params, validation: Validation, weights: Any
) -> Rounds:
    settings, own_metric = _without_patience(vars(model)), model.eval_metric
    if monitor := _monitor(model, y, validation):

        def regress(truth: Any, predicted: Any, sample_weight: Any = None) -> float:
            return -monitor.observe(truth, predicted)  # XGBoost minimizes a function.

        model.set_params(eval_metric=regress)
    model.set_params(early_stopping_rounds=validation.patience)
    rows = {"eval_set": [(validation.X, validation.y)], "sample_weight_eval_set": _listed(weights)}
    model.fit(X, y, **{**params, **rows, "verbose": False})
    model.eval_metric = own_metric
    if monitor:
        model.get_booster().best_iteration = monitor.best_round - 1
    return Rounds(model.best_iteration + 1, "n_estimators", settings)


def _fit_histogram(
    model: Any, X: ArrayLike, y: Any, params: Params, validation: Validation, weights: Any
) -> Rounds:
    if not has_fit_parameter(model, "X_val"):
        raise ValueError(
            "early_stopping needs scikit-learn 1.7 or newer for histogram gradient boosting. "
            "Upgrade it, or set early_stopping=True on the model instead of the search."
        )
    model.set_params(early_stopping=True, n_iter_no_change=validation.patience)
    if name := _histogram_scoring(model, y, validation):
        model.set_params(scoring=name)
    model.fit(X, y, **{**params, "X_val": validation.X, "y_val": validation.y, "sample_weight_val": weights})
    return Rounds(model.n_iter_, "max_iter", {"early_stopping": False})


_FITS = {"lightgbm": _fit_lightgbm, "xgboost": _fit_xgboost, "sklearn": _fit_histogram}


def _listed(weights: Any) -> list[Any] | None:
    return None if weights is None else [weights]


def _without_patience(given: Params) -> dict[str, None]:
    return {name: None for name in PATIENCE if given.get(name) is not None}


def _monitor(model: Any, y: Any, validation: Validation) -> RoundMonitor | None:
    """None where the metric cannot be had from what the booster reports, which then watches its own loss."""
    if validation.metric is None or callable(model.objective):
        return None
    methods = set(sklearn_private.response_methods(validation.metric.scorer_for(model)))
    if not is_classifier(model):
        several_quantiles = np.size(model.get_params().get("quantile_alpha")) > 1
        predicts_target = "predict" in methods and not several_quantiles
        return RoundMonitor(model, validation, None) if predicts_target else None
    gives_probabilities = has_one_column(y) and model.objective in _PROBABILITY_OBJECTIVES
    if gives_probabilities and methods & {"predict", "predict_proba"}:
        return RoundMonitor(model, validation, np.unique(np.asarray(y)))
    return None


def _histogram_scoring(model: Any, y: Any, validation: Validation) -> str | None:
    """The metric's name, if histogram boosting can watch it. A function would predict anew in every round."""
    if validation.metric is None or validation.to_target:
        return None
    scorer = validation.metric.scorer_for(model)
    # A metric of labels stays level for many rounds of a low learning rate, which it would take for the end.
    if is_classifier(model) and "predict" in sklearn_private.response_methods(scorer):
        return None
    # Without a class, a metric such as ROC AUC fails, or is the same in every round.
    if is_classifier(model) and len(np.unique(validation.y)) < len(np.unique(y)):
        return None
    name = _scorer_names().get(_describe(scorer))
    is_own_loss = name == "neg_log_loss" and model.class_weight is None
    return None if is_own_loss else name


@cache
def _scorer_names() -> dict[object, str]:
    scorers = {name: get_scorer(name) for name in get_scorer_names()}
    return {_describe(each): name for name, each in scorers.items() if sklearn_private.metric_function(each)}


def _describe(scorer: Scorer) -> object:
    return id(sklearn_private.metric_function(scorer)), repr(sklearn_private.settings(scorer))
