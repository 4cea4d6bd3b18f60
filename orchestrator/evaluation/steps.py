"""A candidate as a row of steps, each of which can be built on its own."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import copy, deepcopy
from numbers import Integral
from typing import Any, NamedTuple
from zlib import crc32

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from orchestrator.evaluation.job import Job
from orchestrator.evaluation.shortcuts import shortcut_for
from orchestrator.evaluation.shortcuts.base import Shortcut

_ALL_CORES_BY_DEFAULT = ("lightgbm", "xgboost", "catboost")
#: The boosters' own names for `n_jobs` overrule it.
_JOBS = ("n_jobs", "num_threads", "nthread", "thread_count")
#: Their constructors only store the arguments, so a copy of an unfitted estimator is as good as a clone.
_PLAIN_CONSTRUCTORS = ("sklearn.", "lightgbm.", "xgboost.")


class Step(NamedTuple):
    #: The step's name in the pipeline; empty for an estimator that is fitted whole.
    name: str
    template: Any
    params: Mapping[str, Any]


def is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def steps_of(job: Job, params: Mapping[str, Any]) -> list[Step]:
    """The pipeline's steps with their own parameters, or one step where it cannot be taken apart."""
    whole = [Step("", job.estimator, params)]
    if job.step_params is None:
        return whole
    templates = dict(job.estimator.steps)
    own: dict[str, dict[str, Any]] = {name: {} for name in templates}
    for path, value in params.items():
        name, nested, rest = path.partition("__")
        if name not in templates or (job.routed and not nested):
            return whole
        if nested:
            own[name][rest] = value
        else:
            templates[name] = value
    *before, last = steps = [Step(name, each, own[name]) for name, each in templates.items()]
    transformers = (step.template for step in before if not is_passthrough(step.template))
    ordinary = hasattr(last.template, "fit") and all(
        hasattr(each, "fit") and hasattr(each, "transform") for each in transformers
    )
    return steps if ordinary else whole


def usable_shortcut(job: Job, step: Step) -> Shortcut | None:
    """The shortcut for a step's class, unless the job needs real fitted models."""
    if not job.shortcuts or job.scoring.inspects or job.early_stopping:
        return None
    return shortcut_for(step.template)


def last_step(estimator: Any) -> Any:
    return estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator


def build(step: Step, seed: int | None) -> Any:
    """A fresh unfitted estimator for one step."""
    model = fresh(step.template)
    if step.params:
        model = model.set_params(**{name: fresh(value) for name, value in step.params.items()})
    if seed is not None:
        for part, settings, place in _parts(model):
            if settings.get("random_state", seed) is None:
                # Siblings, such as the members of a vote, would be copies of each other with one seed.
                part.set_params(random_state=crc32(place.encode(), seed))
    return model


def fresh(value: Any) -> Any:
    """An unfitted copy. Once unpickled, an estimator whose constructor ignores an argument defies `clone`."""
    try:
        return clone(value, safe=False)
    except RuntimeError:
        return deepcopy(value)


def can_be_copied(model: Any) -> bool:
    """Whether `deepcopy`, which is several times quicker, gives what building the model again would."""
    return all(type(part).__module__.startswith(_PLAIN_CONSTRUCTORS) for part, _, _ in _parts(model))


def is_catboost(model: Any) -> bool:
    return any(base.__module__.startswith("catboost") for base in type(model).__mro__)


def limit_jobs(model: Any, cpus: int) -> list[tuple[Any, dict[str, Any]]]:
    """Keep every `n_jobs` within `cpus`. Returns the parts to set back afterwards, with their settings."""
    changed = []
    for part, settings, _ in _parts(model):
        # CatBoost lists only the parameters that were set, and lets none be set back after a fit.
        given = {"thread_count": None, **settings} if is_catboost(part) else settings
        if former := {n: given[n] for n in _JOBS if n in given and _exceeds(part, given[n], cpus)}:
            part.set_params(**dict.fromkeys(former, cpus))
            changed += [] if is_catboost(part) else [(part, former)]
    return changed


def _exceeds(part: Any, jobs: Any, cpus: int) -> bool:
    if jobs is None:
        return any(base.__module__.startswith(_ALL_CORES_BY_DEFAULT) for base in type(part).__mro__)
    return isinstance(jobs, Integral) and not 0 <= int(jobs) <= cpus


def _parts(model: Any, place: str = "") -> Iterator[tuple[Any, dict[str, Any], str]]:
    """The estimator and those inside it, each with its own settings and its place among them.

    A pipeline's steps all have the pipeline's place, so that a step is the same when it is built alone.
    """
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _parts(step, place)
    elif isinstance(model, (list, tuple)):
        for position, each in enumerate(model):
            yield from _parts(each, f"{place}/{position}")
    elif hasattr(model, "get_params") and not isinstance(model, type):
        settings = {}
        with suppress(AttributeError):
            settings = model.get_params(deep=False)
        if type(model).__name__ != "FrozenEstimator":
            yield model, settings, place
            for name, value in settings.items():
                yield from _parts(value, f"{place}/{name}")


def assemble(pipeline: Any, steps: list[tuple[str, Any]]) -> Any:
    """A pipeline like this one, of steps that are already fitted."""
    assembled = copy(pipeline)
    assembled.steps = steps
    return assembled
