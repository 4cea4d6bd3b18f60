"""Build one model of a sweep for one data set: its estimator, space and search settings."""

import inspect
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from orchestrator.advice.scoring import Task
from orchestrator.cli.building.datasets import Dataset
from orchestrator.cli.building.objects import built_value, instance
from orchestrator.cli.building.preprocessing import needs_preprocessing, preprocessor
from orchestrator.cli.errors import InputError, quoted, suggestion
from orchestrator.cli.sweep_file.schema import AUTOMATIC_STEP, Dimension, ModelSpec, Step, SweepSpec
from orchestrator.evaluation.early_stopping import EarlyStopping, booster_family
from orchestrator.sweeps.searches import has_built_in_space
from searchers import Choice, Float, Int

PREPARE, MODEL = "prepare", "model"

# For these a whole number is a count and a float is a share, whatever the default's type.
_COUNT_OR_SHARE = ("max_features", "max_samples", "max_df")


@dataclass(frozen=True)
class Model:
    """The arguments of one `SearchCV(estimator, space, **settings)`."""

    name: str
    estimator: Any
    space: Any
    """None means the built-in space. `{}` means that there is nothing to tune."""
    settings: dict[str, Any]


def task_of_model(name: str, model: ModelSpec) -> Task | None:
    """What a model's last step is for, if it says."""
    last = _last_step(name, model)
    kind = get_tags(last).estimator_type if hasattr(last, "__sklearn_tags__") else None
    return "classification" if kind == "classifier" else "regression" if kind == "regressor" else None


def build_model(name: str, model: ModelSpec, data: Dataset, spec: SweepSpec) -> Model:
    """Make the estimator, with the automatic preprocessing in front where it is due."""
    key = f"models.{name}"
    last = _for_labels(_last_step(name, model), data)
    prepare = preprocessor(data.X, data.n_classes, spec.seed)
    bare = _pipeline(model, last, prepare, key) if model.pipeline else last
    due = not model.pipeline and not isinstance(bare, Pipeline) and needs_preprocessing(data.X)
    wrapped = due if model.preprocess is None else model.preprocess
    estimator = Pipeline([(PREPARE, prepare), (MODEL, bare)]) if wrapped else bare
    space: Any = None
    if model.space is not None:
        spaces = [_space(part, bare, f"{MODEL}__" if wrapped else "", f"{key}.space") for part in model.space]
        space = spaces if len(spaces) > 1 else spaces[0]
    elif spec.models and not has_built_in_space(estimator, data.X, data.y):
        data.notes.append(
            f"{quoted(name)} has no built-in space, so it is not tuned. Give it a `space` to tune it."
        )
        space = {}
    return Model(name, estimator, space, _settings(model, last, spec, key))


def _settings(model: ModelSpec, last: Any, spec: SweepSpec, key: str) -> dict[str, Any]:
    stopping = model.early_stopping or None
    if stopping and not booster_family(last):
        raise InputError(
            f"{key}.early_stopping: only HistGradientBoosting, LightGBM and XGBoost have it. Remove it."
        )
    settings = {
        "searcher": model.searcher,
        "n_trials": model.n_trials,
        "race": model.race,
        "early_stopping": stopping and (EarlyStopping() if stopping is True else EarlyStopping(stopping)),
        "fit_timeout": model.fit_timeout or spec.fit_timeout,
    }
    return {name: value for name, value in settings.items() if value is not None}


def _last_step(name: str, model: ModelSpec) -> Any:
    if model.pipeline:
        step, key = model.pipeline[-1], f"models.{name}.pipeline[{len(model.pipeline) - 1}]"
        if model.params or "." not in step.estimator:
            raise InputError(
                f"models.{name}: end the `pipeline` with the estimator, and give each step its `params`."
            )
    else:
        step, key = Step(estimator=str(model.estimator), params=model.params), f"models.{name}"
    estimator = _estimator(step, key)
    if not hasattr(estimator, "predict"):
        raise InputError(
            f"{key}: {step.estimator} has no `predict`. A transformer belongs early in a `pipeline`."
        )
    return estimator


def _estimator(step: Step, key: str) -> Any:
    estimator = instance(step.estimator, step.params, f"{key}.estimator", f"{key}.params")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise InputError(
            f"{key}: {step.estimator} needs `fit` and `get_params`. Derive it from BaseEstimator."
        )
    if _takes_any_name(estimator):
        for name in step.params:
            _refuse_near_miss(
                name, set(estimator.get_params()) - set(getattr(estimator, "kwargs", None) or ()), key
            )
    return estimator


def _takes_any_name(estimator: Any) -> bool:
    """LightGBM and XGBoost accept any keyword, and ignore those that they do not know."""
    parameters = inspect.signature(type(estimator)).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _refuse_near_miss(name: str, known: Collection[str], key: str) -> None:
    if close := get_close_matches(name, sorted(set(known) - {name}), n=1, cutoff=0.88):
        raise InputError(f"{key}: there is no parameter {quoted(name)}. Did you mean {quoted(close[0])}?")


def _for_labels(estimator: Any, data: Dataset) -> Any:
    if booster_family(estimator) != "xgboost" or set(data.y.unique()) == set(range(data.n_classes or 0)):
        return estimator
    from orchestrator.cli.building.xgboost_labels import taking_any_labels

    return taking_any_labels(estimator)


def _pipeline(model: ModelSpec, last: Any, prepare: Any, key: str) -> Any:
    steps: dict[str, Any] = {}
    for position, step in enumerate(model.pipeline or []):
        place = f"{key}.pipeline[{position}]"
        name = step.name or (
            PREPARE if step.estimator == AUTOMATIC_STEP else step.estimator.rpartition(".")[2].lower()
        )
        if name in steps or "__" in name:
            raise InputError(
                f"{place}: the step needs a `name` of its own, without '__'; {quoted(name)} will not do."
            )
        if position == len(model.pipeline or []) - 1:
            steps[name] = last
        elif "." not in step.estimator:
            steps[name] = clone(prepare) if step.estimator == AUTOMATIC_STEP else step.estimator
        else:
            steps[name] = _estimator(step, place)
            if not hasattr(steps[name], "transform"):
                raise InputError(
                    f"{place}: {step.estimator} has no `transform`, so it must be the last step."
                )
    return Pipeline(list(steps.items()))


def _space(dimensions: dict[str, Dimension], estimator: Any, prefix: str, key: str) -> dict[str, Any]:
    current = estimator.get_params(deep=True)
    space = {}
    for name, dimension in dimensions.items():
        owner = name.rpartition("__")[0]
        if name not in current and not any(name.startswith(f"{other}__") for other in dimensions):
            if not _takes_any_name(current.get(owner) if owner in current else estimator):
                raise InputError(f"{key}: there is no parameter {quoted(name)}. {suggestion(name, current)}")
            _refuse_near_miss(name, current, key)
        when = _conditions(dimension, dimensions, current, f"{key}.{name}.when")
        when = {prefix + parent: wanted for parent, wanted in when.items()}
        try:
            space[prefix + name] = _dimension(name, dimension, current.get(name), when, f"{key}.{name}")
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(f"{key}.{name}: {error}") from None
    return space


def _conditions(dimension: Dimension, others: dict[str, Dimension], current: Any, key: str) -> dict[str, Any]:
    when = {}
    for parent, wanted in (dimension.when or {}).items():
        if parent not in others:
            raise InputError(f"{key}: {quoted(parent)} is not in this space. {suggestion(parent, others)}")
        options = others[parent].values
        wanted = wanted if isinstance(wanted, list) else [wanted]
        for value in wanted:
            if options is not None and value not in options:
                raise InputError(
                    f"{key}: {parent} is never {quoted(value)}. {suggestion(value, map(str, options))}"
                )
        when[parent] = [built_value(value, current.get(parent), key) for value in wanted]
    return when


def _dimension(name: str, given: Dimension, default: Any, when: dict[str, Any], key: str) -> Any:
    if given.values is not None:
        values = [built_value(value, default, key) for value in given.values]
        return Choice(values, when=when) if when else values
    options = given.model_dump(include={"low", "high", "log", "step"}, exclude_none=True)
    whole = given.type == "int" if given.type else _takes_whole_numbers(name, given, default)
    return (Int if whole else Float)(**options, when=when or None)


def _takes_whole_numbers(name: str, given: Dimension, default: Any) -> bool:
    """Go by the parameter's own value too: `C` from 1 to 100 is continuous, and 1e3 trees are a count."""
    numbers = [number for number in (given.low, given.high, given.step) if number is not None]
    if type(default) is int and numbers[0] >= 1:
        return all(number % 1 == 0 for number in numbers)
    continuous = isinstance(default, float) and name.rpartition("__")[2] not in _COUNT_OR_SHARE
    return not continuous and all(isinstance(number, int) for number in numbers)
