"""The data and metadata of one call, shared out between the estimator, the scorer and the splitter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from orchestrator.evaluation.job import Dataset
from orchestrator.evaluation.sklearn_private import count_rows, take_row_params
from orchestrator.evaluation.steps import is_passthrough
from orchestrator.inputs.scorers import routed_to, routing_enabled, weights_for
from orchestrator.protocols import CV, ArrayLike, Estimator, Params, Scorer
from orchestrator.results.fingerprint import fingerprint

#: A frame of up to this many cells is copied. In a larger one, the cost of each column no longer shows.
_MOST_COPIED = 5_000_000
#: scikit-learn's wrappers that pass fit parameters on without routing, and where each keeps its estimator.
_WRAPPERS = {
    "TransformedTargetRegressor": "regressor",
    **dict.fromkeys(("CalibratedClassifierCV", "MultiOutputClassifier", "MultiOutputRegressor"), "estimator"),
}


@dataclass(frozen=True)
class Metadata:
    """The keywords for the estimator's `fit`, for each scorer, and for the splitter's `split`."""

    fit: Params
    #: By metric.
    score: Mapping[str, Params]
    split: Params


def dataset(X: ArrayLike | None, y: ArrayLike | None) -> Dataset:
    if X is None:
        raise ValueError("X is None: pass the table of features to fit.")
    # A frame read from a file keeps each column apart, and slices several times faster once copied.
    if isinstance(X, pd.DataFrame) and X.size <= _MOST_COPIED:
        X = X.copy()
    return Dataset(*indexable(X, y))


def fingerprint_metadata(fit_params: Params, groups: ArrayLike | None) -> dict[str, Any]:
    """Tells one call's metadata from another's. Of fit parameters other than weights, only names count."""
    marks = {
        name: fingerprint(np.asarray(value)) if _is_weight(name) else None
        for name, value in fit_params.items()
        if value is not None
    }
    return {"fit parameters": marks, "groups": None if groups is None else fingerprint(np.asarray(groups))}


def _is_weight(name: str) -> bool:
    return name.rpartition("__")[2] == "sample_weight"


def check_lengths(X: ArrayLike, params: Params) -> None:
    """Left alone, weights of the wrong length would be passed on unsliced and fail in every fit."""
    for name, value in params.items():
        per_row = name == "groups" or _is_weight(name)
        if per_row and hasattr(value, "__len__") and count_rows(value) != count_rows(X):
            raise ValueError(f"{name} has {count_rows(value)} values, but X has {count_rows(X)} rows.")


def router(owner: Any, estimator: Estimator, scorer: Scorer, cv: CV) -> MetadataRouter:
    def calls(*pairs: tuple[str, str]) -> MethodMapping:
        mapping = MethodMapping()
        for caller, callee in pairs:
            mapping.add(caller=caller, callee=callee)
        return mapping

    return (
        MetadataRouter(owner=owner)
        .add(estimator=estimator, method_mapping=calls(("fit", "fit")))
        .add(scorer=scorer, method_mapping=calls(("score", "score"), ("fit", "score")))
        .add(splitter=cv, method_mapping=calls(("fit", "split")))
    )


def route(
    make_router: Callable[[], MetadataRouter],
    scorer: Scorer,
    X: ArrayLike,
    params: Params,
    weigh_scores: bool = True,
) -> Metadata:
    """Share out the keywords of `fit`. The router is made only with scikit-learn's metadata routing on.

    With routing off, `weigh_scores` says whether `sample_weight` reaches the metrics as well as the fit.
    """
    params = take_row_params(X, params, None)
    if routing_enabled():
        routed = process_routing(make_router(), "fit", **params)
        return Metadata(
            dict(routed.estimator.fit), routed_to(scorer, routed.scorer.score), routed.splitter.split
        )
    groups = params.pop("groups", None)
    weights = params.get("sample_weight") if weigh_scores else None
    return Metadata(params, weights_for(scorer, weights), {"groups": groups})


def weights_to_last_step(estimator: Estimator, params: Params) -> dict[str, Any]:
    """A pipeline refuses a bare `sample_weight`, though it can only be meant for the model at its end."""
    params = dict(params)
    if (weights := params.pop("sample_weight", None)) is not None:
        for name in ["sample_weight"] if routing_enabled() else _weight_names(estimator):
            params.setdefault(name, weights)
    return params


def _weight_names(estimator: Any) -> list[str]:
    """The keywords of `fit` that take weights to the final model, and to any calibration on the way."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return [f"{step}__{name}" for name in _weight_names(last)]
    names = _weight_names(_wrapped(estimator)) if _wrapped(estimator) is not None else ["sample_weight"]
    calibrates = type(estimator).__name__ == "CalibratedClassifierCV"
    return list(dict.fromkeys([*names, "sample_weight"])) if calibrates else names


def _wrapped(estimator: Any) -> Any:
    """The estimator that a wrapper hands its fit parameters to as they are; otherwise None."""
    cls = type(estimator)
    attribute = _WRAPPERS.get(cls.__name__) if cls.__module__.startswith("sklearn.") else None
    return getattr(estimator, attribute) if attribute else None


def _check_weights_meet_no_sampler(estimator: Any, params: Params) -> None:
    """A sampler changes the rows, but not the weights that later steps are given."""
    if not isinstance(estimator, Pipeline):
        if (inner := _wrapped(estimator)) is not None:
            _check_weights_meet_no_sampler(inner, params)
        return
    sampler = None
    for name, step in estimator.steps:
        prefix = f"{name}__"
        own = {key.removeprefix(prefix): value for key, value in params.items() if key.startswith(prefix)}
        if sampler and any(map(_is_weight, own)):
            raise ValueError(
                f"sample_weight cannot reach {name!r}, because the sampler {sampler!r} changes the rows "
                "before it. Use either the weights or the sampler."
            )
        _check_weights_meet_no_sampler(step, own)
        # A function of the user's may well keep the rows as they are.
        if hasattr(step, "fit_resample") and type(step).__name__ != "FunctionSampler":
            sampler = name


def step_params(estimator: Any, params: Params) -> dict[str, dict[str, Any]] | None:
    """Each pipeline step's fit parameters, or None if the estimator has to be fitted whole."""
    _check_weights_meet_no_sampler(estimator, params)
    if type(estimator) is not Pipeline or estimator.verbose:
        return None
    if estimator.transform_input not in (None, ("X_val",)):  # The defaults before and from scikit-learn 1.10.
        return None
    shares = _split_params(estimator, params)
    # A parameter that the pipeline transforms on its way to a step needs the pipeline.
    transformed = set(estimator.transform_input or ())
    return None if shares is None or any(transformed & share.keys() for share in shares.values()) else shares


def _split_params(estimator: Pipeline, params: Params) -> dict[str, dict[str, Any]] | None:
    shares: dict[str, dict[str, Any]] = {name: {} for name, _ in estimator.steps}
    if len(shares) < len(estimator.steps) or any("__" in name for name in shares):
        return None
    if params and routing_enabled():
        return _routed_step_params(estimator, params)
    for path, value in params.items():
        name, nested, rest = path.partition("__")
        if not nested or name not in shares:
            return None
        shares[name][rest] = value
    return shares


def _routed_step_params(pipeline: Pipeline, params: Params) -> dict[str, dict[str, Any]] | None:
    if not all(is_passthrough(step) or hasattr(step, "fit_transform") for _, step in pipeline.steps[:-1]):
        return None
    routed, last = process_routing(pipeline, "fit", **params), pipeline.steps[-1][0]
    return {
        name: {} if is_passthrough(step) else dict(routed[name]["fit" if name == last else "fit_transform"])
        for name, step in pipeline.steps
    }
