"""Build one model of a sweep for one data set: its estimator or pipeline, in a search."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from orchestrator.cli.building.datasets import PreparedDataset
from orchestrator.cli.building.objects import instantiate
from orchestrator.cli.building.spaces import build_space
from orchestrator.cli.errors import InputError, as_input_error
from orchestrator.cli.sweep_file.schema import AUTOMATIC_STEP, ModelSpec, StepSpec, SweepSpec
from orchestrator.defaults.metrics import Task
from orchestrator.defaults.preprocessing import needs_preprocessing
from orchestrator.defaults.spaces import has_built_in_space
from orchestrator.drop_in import GridSearchCV
from orchestrator.evaluation.early_stopping import EarlyStopping, booster_family
from orchestrator.inputs.checks import check_names
from orchestrator.search import SearchCV
from orchestrator.wording import quoted

PREPARE, MODEL = "prepare", "model"


def task_of_model(name: str, model: ModelSpec) -> Task | None:
    """What a model's last step is for, if it says."""
    last = _last_step(name, model)
    kind = get_tags(last).estimator_type if hasattr(last, "__sklearn_tags__") else None
    return "classification" if kind == "classifier" else "regression" if kind == "regressor" else None


def build_search(name: str, model: ModelSpec, data: PreparedDataset, spec: SweepSpec) -> Any:
    """The model's search, with the automatic preprocessing in front of its estimator where that is due."""
    key, last = f"models.{name}", _for_labels(_last_step(name, model), data)
    bare = _pipeline(model.pipeline, last, data.prepare, key) if model.pipeline else last
    wrapped = model.preprocess
    if wrapped is None:
        wrapped = not isinstance(bare, Pipeline) and needs_preprocessing(data.X)
    estimator = Pipeline([(PREPARE, clone(data.prepare)), (MODEL, bare)]) if wrapped else bare
    settings, prefix = _settings(model), f"{MODEL}__" if wrapped else ""
    if model.space is None:
        if not spec.models or has_built_in_space(estimator, data.X, data.y):
            return SearchCV(estimator, **settings)
        data.notes.append(f"{quoted(name)} has no built-in space, so it is not tuned. Give it a `space`.")
    elif model.space != [{}]:
        return SearchCV(estimator, build_space(model.space, bare, prefix, f"{key}.space"), **settings)
    # A space needs a parameter, so a model with nothing to tune is a grid of one empty candidate.
    search = GridSearchCV(estimator, {})
    for setting in settings.keys() & {"fit_timeout", "early_stopping"}:
        setattr(search, setting, settings[setting])
    return search


def _settings(model: ModelSpec) -> dict[str, Any]:
    settings = model.model_dump(include={"searcher", "n_trials", "race", "fit_timeout"}, exclude_none=True)
    if rounds := model.early_stopping:
        settings["early_stopping"] = EarlyStopping() if rounds is True else EarlyStopping(rounds)
    return settings


def _last_step(name: str, model: ModelSpec) -> Any:
    if model.pipeline:
        step, key = model.pipeline[-1], f"models.{name}.pipeline[{len(model.pipeline) - 1}]"
        if model.params or "." not in step.estimator:
            raise InputError(
                f"models.{name}: end the `pipeline` with the estimator, and give each step its `params`."
            )
    else:
        step, key = StepSpec(estimator=str(model.estimator), params=model.params), f"models.{name}"
    estimator = _estimator(step, key)
    if not hasattr(estimator, "predict"):
        raise InputError(
            f"{key}: {step.estimator} has no `predict`. A transformer belongs early in a `pipeline`."
        )
    return estimator


def _estimator(step: StepSpec, key: str) -> Any:
    estimator = instantiate(step.estimator, step.params, f"{key}.estimator", f"{key}.params")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise InputError(
            f"{key}: {step.estimator} needs `fit` and `get_params`. Derive it from BaseEstimator."
        )
    if type(estimator).__module__.startswith(("lightgbm.", "xgboost.")):  # They take any keyword.
        with as_input_error(f"{key}.params"):
            check_names(type(estimator)(), step.params)
    return estimator


def _for_labels(estimator: Any, data: PreparedDataset) -> Any:
    if booster_family(estimator) != "xgboost" or set(data.y.unique()) == set(range(data.n_classes or 0)):
        return estimator
    from orchestrator.defaults.xgboost_labels import taking_any_labels

    return taking_any_labels(estimator)


def _pipeline(given: list[StepSpec], last: Any, prepare: Any, key: str) -> Any:
    steps: dict[str, Any] = {}
    for position, step in enumerate(given):
        place = f"{key}.pipeline[{position}]"
        name = step.name or (
            PREPARE if step.estimator == AUTOMATIC_STEP else step.estimator.rpartition(".")[2].lower()
        )
        if name in steps or "__" in name:
            raise InputError(
                f"{place}: the step needs a `name` of its own, without '__'; {quoted(name)} will not do."
            )
        if position == len(given) - 1:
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
