"""Build the searches of a sweep: for each data set and model, an estimator or pipeline and its space."""

from collections.abc import Container
from typing import Any

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from orchestrator.cli.errors import InputError, as_input_error
from orchestrator.cli.sweep_file.datasets import PreparedDataset, build_dataset
from orchestrator.cli.sweep_file.objects import allow_imports_from, build_value, instantiate
from orchestrator.cli.sweep_file.ranges import gives_integers, is_whole
from orchestrator.cli.sweep_file.schema import (
    AUTOMATIC_STEP,
    Alternative,
    DataSpec,
    DimensionSpec,
    ModelSpec,
    StepSpec,
    SweepSpec,
)
from orchestrator.cli.tables.options import as_list
from orchestrator.defaults.metrics import TaskType
from orchestrator.defaults.preprocessing import (
    MODEL_STEP,
    PREPARE_STEP,
    describe_preprocessing,
    needs_preprocessing,
    with_preprocessing,
)
from orchestrator.defaults.spaces import has_built_in_space
from orchestrator.drop_in import GridSearchCV
from orchestrator.evaluation.early_stopping import EarlyStopping, booster_family
from orchestrator.inputs.checks import check_names, check_space, kinds_of_model
from orchestrator.inputs.threshold import without_scores
from orchestrator.protocols import Estimator, Params
from orchestrator.search import SearchCV
from orchestrator.wording import listed, quoted
from searchers import Choice, Float, Int, Space

_TASKS: dict[str | None, TaskType] = {"classifier": "classification", "regressor": "regression"}


def build_datasets(spec: SweepSpec) -> list[PreparedDataset]:
    """Import what the sweep names, read its tables, and make each one's searches. Nothing is tuned yet."""
    allow_imports_from(spec.folder)
    return [_dataset_with_searches(spec, data_spec) for data_spec in spec.data]


def check_estimators(spec: SweepSpec) -> None:
    """Find the mistakes in the models that show without a table."""
    allow_imports_from(spec.folder)
    for name, model in (spec.models or {}).items():
        estimator = _last_step(name, model)
        if not model.pipeline and model.space not in (None, [{}]):
            _build_space(model.space or [], estimator, "", f"models.{name}.space", [])


def _dataset_with_searches(spec: SweepSpec, data_spec: DataSpec) -> PreparedDataset:
    models = spec.models or {}
    if data_spec.models:
        models = {name: model for name, model in models.items() if name in data_spec.models}
    tasks = {name: _task_of_model(name, model) for name, model in models.items()}
    known_tasks = set(tasks.values()) - {None}
    data = build_dataset(spec, data_spec, known_tasks.pop() if len(known_tasks) == 1 else None)
    if models:
        for name in _models_for_task(tasks, data):
            data.searches[name] = _build_search(name, models[name], data)
    else:
        _add_automatic_searches(data, spec.seed)
    _tune_thresholds(data, spec.tune_threshold, chose_metric=not (data_spec.scoring or spec.scoring))
    estimators = [search.estimator for search in data.searches.values()]
    if any(PREPARE_STEP in getattr(estimator, "named_steps", ()) for estimator in estimators):
        data.notes.append(describe_preprocessing(data.preprocessing, data.X))
    return data


def _tune_thresholds(data: PreparedDataset, wanted: bool | None, chose_metric: bool) -> None:
    """Unless the sweep says, cut-offs are tuned where we chose the metric for a rare class."""
    searches = list(data.searches.values())
    if wanted is None and chose_metric and "average_precision" in data.metrics:
        searches = list(filter(_gives_scores, searches))
        data.notes.append(
            "Each model's cut-off is tuned for F1 of that class on out-of-fold predictions, since 0.5 "
            "may never name it. To keep 0.5, give --no-tune-threshold or `tune_threshold: false`."
        )
    elif not wanted:
        return
    for search in searches:
        search.tune_threshold = True


def _gives_scores(search: SearchCV | GridSearchCV) -> bool:
    space = getattr(search, "space", None)
    return not without_scores(search.estimator, kinds_of_model(Space(space)) if space else [{}])


def _add_automatic_searches(data: PreparedDataset, seed: int) -> None:
    # This imports every family of model, which a file that names its own models does not need.
    from orchestrator.defaults.models import choose_models, describe_models

    weighted = data.sample_weight is not None
    chosen = choose_models(data.X, data.y, data.task, weighted=weighted, metrics=data.metrics, seed=seed)
    data.notes.extend(describe_models(chosen))
    for name, model in chosen.items():
        data.searches[name] = SearchCV(model.estimator, n_trials=model.n_trials)


def _task_of_model(name: str, model: ModelSpec) -> TaskType | None:
    """The task that a model's last step declares in its tags, if any."""
    last = _last_step(name, model)
    if not hasattr(last, "__sklearn_tags__"):
        return None
    return _TASKS.get(get_tags(last).estimator_type)


def _models_for_task(tasks: dict[str, TaskType | None], data: PreparedDataset) -> list[str]:
    """The names of the models that suit the data set's task. The others are noted as skipped."""
    skipped = [name for name, task in tasks.items() if task not in (None, data.task)]
    if len(skipped) == len(tasks):
        raise InputError(
            f"data set {quoted(data.name)}: {quoted(data.y.name)} calls for {data.task}, "
            "and no model is for that. Change the estimators, or set `task`."
        )
    if skipped:
        data.notes.append(f"Skipped, as not for {data.task}: {listed(skipped)}.")
    return [name for name in tasks if name not in skipped]


def _build_search(name: str, model: ModelSpec, data: PreparedDataset) -> SearchCV | GridSearchCV:
    """The model's search, with the automatic preprocessing in front of its estimator where that is needed."""
    key = f"models.{name}"
    bare = _accepting_labels(_last_step(name, model), data)
    if model.pipeline:
        bare = _pipeline(model.pipeline, bare, data.preprocessing, key)
    preprocess = model.preprocess
    if preprocess is None:
        preprocess = not isinstance(bare, Pipeline) and needs_preprocessing(data.X)
    estimator = with_preprocessing(data.preprocessing, bare) if preprocess else bare
    settings = _search_settings(model)
    if model.space is None:
        if has_built_in_space(estimator, data.X, data.y):
            return SearchCV(estimator, **settings)
        data.notes.append(f"{quoted(name)} has no built-in space, so it is not tuned. Give it a `space`.")
    elif model.space != [{}]:
        prefix = f"{MODEL_STEP}__" if preprocess else ""
        space = _build_space(model.space, bare, prefix, f"{key}.space", data.notes)
        return SearchCV(estimator, space, **settings)
    # A space needs a parameter, so a model with nothing to tune is a grid of one empty candidate.
    search = GridSearchCV(estimator, {})
    for setting in settings.keys() & {"fit_timeout", "early_stopping"}:
        setattr(search, setting, settings[setting])
    return search


def _search_settings(model: ModelSpec) -> dict[str, Any]:
    settings = model.model_dump(include={"searcher", "n_trials", "race", "fit_timeout"}, exclude_none=True)
    if rounds := model.early_stopping:
        settings["early_stopping"] = EarlyStopping() if rounds is True else EarlyStopping(rounds)
    return settings


def _last_step(name: str, model: ModelSpec) -> Estimator:
    """Build the model's `estimator`, or the last step of its `pipeline`."""
    if model.pipeline:
        step, key = model.pipeline[-1], f"models.{name}.pipeline[{len(model.pipeline) - 1}]"
        if model.params or "." not in step.estimator:
            raise InputError(
                f"models.{name}: end the `pipeline` with the estimator, and give each step its `params`."
            )
    else:
        step, key = StepSpec(estimator=str(model.estimator), params=model.params), f"models.{name}"
    estimator = _build_step(step, key)
    if not hasattr(estimator, "predict"):
        raise InputError(
            f"{key}: {step.estimator} has no `predict`. A transformer belongs early in a `pipeline`."
        )
    return estimator


def _build_step(step: StepSpec, key: str) -> Estimator:
    estimator: Estimator = instantiate(step.estimator, step.params, f"{key}.estimator", f"{key}.params")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise InputError(
            f"{key}: {step.estimator} needs `fit` and `get_params`. Derive it from BaseEstimator."
        )
    if type(estimator).__module__.startswith(("lightgbm.", "xgboost.")):
        # Their constructors take any keyword, so a misspelt one would go unnoticed.
        with as_input_error(f"{key}.params"):
            check_names(type(estimator)(), step.params)
    return estimator


def _accepting_labels(estimator: Estimator, data: PreparedDataset) -> Estimator:
    """XGBoost's classifiers take only the labels 0, 1, 2 and so on. For others, use our subclasses."""
    if booster_family(estimator) != "xgboost":
        return estimator
    if data.task == "classification" and set(data.y.unique()) == set(range(data.y.nunique())):
        return estimator
    from orchestrator.defaults.xgboost_labels import taking_any_labels

    return taking_any_labels(estimator)


def _pipeline(specs: list[StepSpec], last: Estimator, preprocessing: ColumnTransformer, key: str) -> Pipeline:
    """Build a `pipeline`, whose last step is built already."""
    steps: dict[str, Estimator | str] = {}
    for position, step in enumerate(specs):
        step_key = f"{key}.pipeline[{position}]"
        automatic = step.estimator == AUTOMATIC_STEP
        default_name = PREPARE_STEP if automatic else step.estimator.rpartition(".")[2].lower()
        name = step.name or default_name
        if name in steps or "__" in name:
            raise InputError(
                f"{step_key}: the step needs a `name` of its own, without '__'; {quoted(name)} will not do."
            )
        if position == len(specs) - 1:
            steps[name] = last
        elif automatic:
            steps[name] = clone(preprocessing)
        elif step.estimator == "passthrough":
            steps[name] = step.estimator
        else:
            steps[name] = _build_step(step, step_key)
            if not hasattr(steps[name], "transform"):
                raise InputError(
                    f"{step_key}: {step.estimator} has no `transform`, so it must be the last step."
                )
    return Pipeline(list(steps.items()))


def _build_space(
    alternatives: list[Alternative], estimator: Estimator, prefix: str, key: str, notes: list[str]
) -> list[dict[str, Any]]:
    """The space with `prefix` before each name. It is checked without, so that errors quote the file."""
    defaults = estimator.get_params(deep=True)

    def build(alternative: Alternative, prefix: str, integers: Container[str]) -> dict[str, Any]:
        return {
            prefix + name: _dimension(name, spec, defaults, prefix, name in integers, f"{key}.{name}")
            for name, spec in alternative.items()
        }

    # The names are checked first, since a misspelt one would make its range look ambiguous.
    drafts = [build(each, "", [name for name in each if is_whole(each[name])]) for each in alternatives]
    with as_input_error(key):
        check_space(estimator, Space(drafts))
    space = []
    for alternative, draft in zip(alternatives, drafts, strict=True):
        integers = [
            name
            for name, spec in alternative.items()
            if spec.values is None
            and gives_integers(spec, *_owner(name, estimator, draft), f"{key}.{name}", notes)
        ]
        space.append(build(alternative, prefix, integers))
    return space


def _owner(name: str, estimator: Any, choices: dict[str, Any]) -> tuple[Any, str]:
    """The estimator that a nested parameter belongs to, and its name there. A space may replace a step."""
    *steps, leaf = name.split("__")
    for depth, step in enumerate(steps, start=1):
        chosen = choices.get("__".join(steps[:depth]), [])
        options = chosen if isinstance(chosen, list) else chosen.values or ()
        rest = "__".join([*steps[depth:], leaf])
        inner = (each for each in options if hasattr(each, "get_params") and rest in each.get_params())
        estimator = next(
            inner, estimator.get_params().get(step) if hasattr(estimator, "get_params") else None
        )
    return estimator, leaf


def _dimension(name: str, spec: DimensionSpec, defaults: Params, prefix: str, whole: bool, key: str) -> Any:
    when = {
        prefix + parent: [build_value(value, defaults.get(parent), key) for value in as_list(wanted)]
        for parent, wanted in (spec.when or {}).items()
    }
    with as_input_error(key):
        if spec.values is not None:
            values = [build_value(value, defaults.get(name), key) for value in spec.values]
            return Choice(values, when=when) if when else values
        options = spec.model_dump(include={"low", "high", "log", "step"}, exclude_none=True)
        return (Int if whole else Float)(**options, when=when)
