"""Mistakes in a call that would otherwise show only in its fits."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from inspect import Parameter, signature
from itertools import islice, product
from typing import Any

import numpy as np
from sklearn.base import MetaEstimatorMixin, is_classifier, is_regressor

from orchestrator.evaluation.scoring import is_builtin, score_response
from orchestrator.evaluation.sklearn_private import metric_function, response_methods, settings, take_rows
from orchestrator.evaluation.steps import Step, build, last_step
from orchestrator.protocols import ArrayLike, Estimator, Params, Scorer
from orchestrator.results.records import Split
from searchers import Space
from searchers.dimensions import is_number
from searchers.identity import is_estimator

_MOST_COMBINATIONS = 200
_PROBED_ROWS, _PROBED_CLASSES = 2000, 20
_BOOSTER_LIBRARIES = ("lightgbm", "xgboost", "catboost")
#: Those take any name, so only one that is this like a real one is taken for a typo.
_TYPO_SIMILARITY = 0.83


def check_kernel(X: Any) -> None:
    if not hasattr(X, "shape"):
        raise ValueError(
            "Precomputed kernels or affinity matrices have to be passed as arrays or sparse matrices."
        )
    if X.shape[0] != X.shape[1]:
        raise ValueError("X should be a square kernel matrix")


def check_response_method(
    estimator: Estimator, scorer: Scorer, label: str, candidates: Iterable[Params]
) -> None:
    """Refuse a deciding metric that needs a method, such as `predict_proba`, which no candidate has."""
    methods = response_methods(scorer)
    if not methods or _may_have(estimator, methods):
        return
    for tried, params in enumerate(candidates):
        if tried == _MOST_COMBINATIONS or _may_have(build(Step("", estimator, params), None), methods):
            return
    model = last_step(estimator)
    if is_regressor(model):
        fix = "It is a regressor: use a metric such as 'r2', or a classifier."
    elif hasattr(model, "decision_function"):
        fix = "Use another metric, or wrap a classifier in CalibratedClassifierCV for probabilities."
    else:
        fix = "Use another metric."
    raise ValueError(f"{label} needs {' or '.join(methods)}, which {type(model).__name__} lacks. {fix}")


def _may_have(estimator: Estimator, methods: Sequence[str]) -> bool:
    """A wrapper, or a class from elsewhere, may gain a method only when it is fitted."""
    model = last_step(estimator)
    if any(hasattr(model, name) for name in methods) or not hasattr(model, "__sklearn_tags__"):
        return True
    known = type(model).__module__.startswith("sklearn.") and not isinstance(model, MetaEstimatorMixin)
    return not known and ("predict" in methods or not is_regressor(model))


def check_labels(
    estimator: Estimator, scorer: Scorer, label: str, y: ArrayLike | None, splits: Sequence[Split]
) -> None:
    """Refuse one of scikit-learn's metrics of classes if it raises even for the right answers."""
    if y is None or not is_builtin(scorer) or "regression" in metric_function(scorer).__module__:
        return
    by_row = any(np.ndim(value) for value in settings(scorer)[0].values())
    if by_row or not (is_classifier(estimator) or is_regressor(estimator)):
        return
    tested = np.concatenate([split.test for split in splits])
    values = np.asarray(take_rows(y, tested[:: len(tested) // _PROBED_ROWS + 1]))
    if values.ndim != 1 or len(set(map(type, values))) > 1:
        return
    if len(classes := np.unique(values)[:_PROBED_CLASSES]) < 2:
        return
    method, sure = response_methods(scorer)[0], np.eye(len(classes))
    answers = {"predict": classes, "decision_function": sure[1] if len(classes) == 2 else sure}
    try:
        with warnings.catch_warnings(action="ignore"):
            known = classes if is_classifier(estimator) else None
            score_response(scorer, method, answers.get(method, sure), known, classes, {})
    except ValueError as error:
        raise ValueError(
            f"{label} cannot score this y: {str(error).rstrip('.')}. Use scoring=recommend_scoring(y), or "
            "make_scorer(f1_score, pos_label=...) and the like to say which class is positive."
        ) from None


def kinds_of_model(space: Space) -> Iterator[dict[str, Any]]:
    """A point for each combination of the space's choices that are not numbers, such as losses and steps."""
    for branch in space.branches:
        axes = [
            axis.values
            if isinstance(axis.values, tuple) and not all(map(is_number, axis.values))
            else axis.points(1)[:1]
            for axis in branch.values()
        ]
        yield from (dict(zip(branch, values, strict=True)) for values in product(*axes))


def one_per_set_of_names(candidates: Sequence[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    return {tuple(each): each for each in candidates}.values()


def check_space(estimator: Estimator, space: Space) -> None:
    for params in _structures(space):
        check_names(estimator, params)


def _structures(space: Space) -> Iterator[dict[str, Any]]:
    """A point for each way in which the space's choices can change what its other names refer to."""
    for branch in space.branches:
        parents = {
            name
            for name, axis in branch.items()
            if _restructures(name, axis.values if isinstance(axis.values, tuple) else (), branch)
        }
        axes = [
            (axis.values or [None]) if name in parents else axis.points(1)[:1]
            for name, axis in branch.items()
        ]
        for values in islice(product(*axes), _MOST_COMBINATIONS):
            yield dict(zip(branch, values, strict=True))


def _restructures(name: str, values: Iterable[Any], names: Iterable[str]) -> bool:
    """Whether a parameter decides what other names refer to, as a pipeline's step or its `steps` does."""
    return any(other.startswith(f"{name}__") for other in names) or any(
        isinstance(value, list | tuple)
        and any(isinstance(item, list | tuple) and any(map(is_estimator, item)) for item in value)
        for value in values
    )


def check_names(estimator: Estimator, params: Params) -> None:
    """Refuse a name that `set_params` refuses, or a typo that a booster would swallow."""
    parents = {name: value for name, value in params.items() if _restructures(name, [value], params)}
    known = build(Step("", estimator, parents), None).get_params(deep=True)
    unlisted = [name for name in params if name not in known]
    accepted = not unlisted or _accepts(estimator, params)
    for name in unlisted:
        path, _, leaf = name.rpartition("__")
        real = _booster_names(known.get(path) if path else estimator)
        typo = leaf not in real and get_close_matches(leaf, real, cutoff=_TYPO_SIMILARITY)
        if typo or not (accepted or _accepts(estimator, {**parents, name: params[name]})):
            names = {*known, *(name.removesuffix(leaf) + each for each in real)}
            hint = _hint(name, sorted(names), {} if typo else parents)
            raise ValueError(f"Invalid parameter {name!r} for estimator {type(estimator).__name__}.{hint}")


def _accepts(estimator: Estimator, params: Params) -> bool:
    try:
        build(Step("", estimator, params), None)
    except (ValueError, TypeError, AttributeError, KeyError):
        return False
    return True


def _booster_names(model: Any) -> list[str]:
    """The constructor's arguments, if this is a booster whose `set_params` takes any name."""
    classes = type(model).__mro__
    if not any(each.__module__.partition(".")[0] in _BOOSTER_LIBRARIES for each in classes):
        return []
    arguments = (
        argument
        for each in classes
        for argument in signature(vars(each).get("__init__", lambda: None)).parameters.values()
    )
    named = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    return [each.name for each in arguments if each.kind in named and each.name != "self"]


def _hint(name: str, known: list[str], parents: Params) -> str:
    path, _, leaf = name.rpartition("__")
    if path in parents:
        return f" {parents[path]!r} does not have it: make it conditional with when={{{path!r}: ...}}."
    close = [each for each in known if each.rpartition("__")[2].lower() == leaf.lower()]
    close = close or get_close_matches(name, known, n=2)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else f" It has {known}."


def starting_point(estimator: Estimator, space: Space, settings: Params, given: Params) -> dict[str, Any]:
    """One of `start` as a point of the space. The estimator's `settings` fill in what it leaves out."""
    point = space.match({**settings, **given}) or dict(given)
    check_names(estimator, given)
    if outside := set(given) - set(point) | set(given) - set(space.names):
        raise ValueError(f"start names {sorted(outside)}, which the space does not have for that point.")
    if not space.contains(point):
        raise ValueError(
            f"start has {dict(given)}, which is not a point of the space. Give each value, in range."
        )
    return point
