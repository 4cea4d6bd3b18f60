"""Splits a candidate into pipeline steps, and builds the unfitted estimator of each."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy, deepcopy
from numbers import Integral
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from orchestrator.evaluation.cache import Cache
from orchestrator.evaluation.job import Candidate, Job
from orchestrator.evaluation.shortcuts import shortcut_for
from orchestrator.evaluation.shortcuts.base import Shortcut
from orchestrator.protocols import Estimator, Params

#: The step name of an estimator that is fitted whole.
WHOLE = ""

_PROTOTYPE_CACHE_BYTES = 8 * 2**20
_ALL_CORES_BY_DEFAULT = ("lightgbm", "xgboost", "catboost")
#: The boosters' own names for `n_jobs` overrule it.
_N_JOBS_NAMES = ("n_jobs", "num_threads", "nthread", "thread_count")
#: Their constructors only store the arguments, so a copy of an unfitted estimator is as good as a clone.
_PLAIN_CONSTRUCTORS = ("sklearn.", "lightgbm.", "xgboost.")


class Step(NamedTuple):
    """One step of a candidate's pipeline, or its whole estimator."""

    name: str
    #: The unfitted estimator, or "passthrough" or None.
    template: Any
    #: The candidate's parameters for this step, without the step's prefix.
    params: Params


class CandidateStep(NamedTuple):
    """A candidate, and the step that its evaluation has reached."""

    candidate: Candidate
    steps: list[Step]
    position: int = 0

    @property
    def sub_model_sizes(self) -> tuple[int, ...]:
        return self.candidate.sub_model_sizes

    @property
    def step(self) -> Step:
        return self.steps[self.position]

    @property
    def key(self) -> int:
        """Equal for exactly those candidates that agree up to and including this step."""
        return self.candidate.keys[self.position]

    @property
    def at_last_step(self) -> bool:
        return self.position == len(self.steps) - 1

    def first_step(self) -> "CandidateStep":
        return CandidateStep(self.candidate, self.steps)

    def next_step(self) -> "CandidateStep":
        return CandidateStep(self.candidate, self.steps, self.position + 1)

    def unsplit(self, estimator: Estimator) -> "CandidateStep":
        """The same candidate, with the whole estimator as its only step."""
        candidate = self.candidate._replace(keys=self.candidate.keys[-1:])
        return CandidateStep(candidate, [Step(WHOLE, estimator, candidate.params)])


def is_passthrough(step: object) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def last_step(estimator: Any) -> Any:
    return estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator


def steps_of(job: Job, params: Params) -> list[Step]:
    """The pipeline's steps with their own parameters, or one step where it cannot be taken apart."""
    whole = [Step(WHOLE, job.estimator, params)]
    if job.step_params is None:
        return whole
    templates = dict(job.estimator.steps)
    by_step: dict[str, dict[str, Any]] = {name: {} for name in templates}
    for path, value in params.items():
        name, nested, rest = path.partition("__")
        if name not in templates or (job.routed and not nested):
            return whole
        if nested:
            by_step[name][rest] = value
        else:
            templates[name] = value
    steps = [Step(name, template, by_step[name]) for name, template in templates.items()]
    transformers = [step.template for step in steps[:-1] if not is_passthrough(step.template)]
    can_transform = all(hasattr(each, "fit") and hasattr(each, "transform") for each in transformers)
    return steps if can_transform and hasattr(steps[-1].template, "fit") else whole


def usable_shortcut(job: Job, step: Step) -> Shortcut | None:
    """The shortcut for a step's class, unless the job needs real fitted models."""
    if not job.shortcuts or job.scoring.needs_model or job.early_stopping:
        return None
    return shortcut_for(step.template)


def assemble(pipeline: Any, steps: list[tuple[str, Any]]) -> Any:
    """A pipeline like this one, of steps that are already fitted."""
    assembled = copy(pipeline)
    assembled.steps = steps
    return assembled


class StepBuilder:
    """Makes one worker's unfitted estimators. Each distinct step is built once, and copied for each fit."""

    def __init__(self, cpus: int) -> None:
        self._cpus = cpus
        self._cache = Cache(_PROTOTYPE_CACHE_BYTES)

    def new_model(self, candidate: CandidateStep, seed: int | None) -> Any:
        """An estimator for the candidate's present step, which the caller may fit."""
        prototype, can_copy = self._prototype(candidate, seed)
        return deepcopy(prototype) if can_copy else self._build(candidate.step, seed)

    def prototype(self, candidate: CandidateStep, seed: int | None) -> Any:
        """The same, but shared, and so never to be fitted or changed."""
        return self._prototype(candidate, seed)[0]

    def is_pairwise(self, candidate: CandidateStep, seed: int | None) -> bool:
        """Whether the present step takes a matrix of rows by rows, such as a precomputed kernel."""
        if not hasattr(candidate.step.template, "__sklearn_tags__"):
            return False
        key = ("pairwise", candidate.key, candidate.step.name)
        return bool(
            self._cache.memo(key, lambda: get_tags(self.prototype(candidate, seed)).input_tags.pairwise)
        )

    def _prototype(self, candidate: CandidateStep, seed: int | None) -> tuple[Any, bool]:
        """The prototype, and whether `deepcopy`, which is several times quicker, equals building it again."""

        def make() -> tuple[Any, bool]:
            model = self._build(candidate.step, seed)
            modules = [type(part).__module__ for part, _, _ in _nested_estimators(model)]
            return model, all(module.startswith(_PLAIN_CONSTRUCTORS) for module in modules)

        return self._cache.memo((candidate.key, candidate.step.name), make)

    def _build(self, step: Step, seed: int | None) -> Any:
        model = build(step, seed)
        limit_jobs(model, self._cpus)
        return model


def build(step: Step, seed: int | None) -> Any:
    """A new unfitted estimator for one step. With a seed, every `random_state` that is None is set."""
    model = _unfitted_copy(step.template)
    if step.params:
        model = model.set_params(**{name: _unfitted_copy(value) for name, value in step.params.items()})
    if seed is not None:
        for part, params, path in _nested_estimators(model):
            if params.get("random_state", seed) is None:
                # Siblings, such as the members of a vote, would be copies of each other with one seed.
                part.set_params(random_state=crc32(path.encode(), seed))
    return model


def _unfitted_copy(value: Any) -> Any:
    try:
        return clone(_safe_to_ask(value), safe=False)
    except RuntimeError:  # Once unpickled, an estimator whose constructor ignores an argument defies `clone`.
        return deepcopy(value)


def _safe_to_ask(model: Any) -> Any:
    """The model, or a copy where `get_params` would change it: XGBoost's draws from its `random_state`."""
    has_generator = isinstance(
        getattr(model, "random_state", None), np.random.RandomState | np.random.Generator
    )
    return deepcopy(model) if has_generator and _inherits_from(model, ("xgboost",)) else model


def limit_jobs(model: Estimator, cpus: int) -> list[tuple[Estimator, Params]]:
    """Keep every `n_jobs` within `cpus`. Returns the parts to set back afterwards, with their own values."""
    changed: list[tuple[Estimator, Params]] = []
    for part, params, _ in _nested_estimators(model):
        # CatBoost lists only the parameters that were set, and lets none be set back after a fit.
        is_catboost = _inherits_from(part, ("catboost",))
        if is_catboost:
            params = {"thread_count": None, **params}
        too_high = {
            name: params[name]
            for name in _N_JOBS_NAMES
            if name in params and _exceeds(part, params[name], cpus)
        }
        if too_high:
            part.set_params(**dict.fromkeys(too_high, cpus))
            if not is_catboost:
                changed.append((part, too_high))
    return changed


def _exceeds(model: Estimator, n_jobs: object, cpus: int) -> bool:
    if n_jobs is None:
        return _inherits_from(model, _ALL_CORES_BY_DEFAULT)
    return isinstance(n_jobs, Integral) and not 0 <= int(n_jobs) <= cpus


def _inherits_from(model: Estimator, packages: tuple[str, ...]) -> bool:
    return any(base.__module__.startswith(packages) for base in type(model).__mro__)


def _nested_estimators(model: Any, path: str = "") -> Iterator[tuple[Estimator, dict[str, Any], str]]:
    """The estimator and those inside it, each with its own parameters and its path among them.

    A pipeline's steps all have the pipeline's path, so that a step is the same when it is built alone.
    """
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _nested_estimators(step, path)
    elif isinstance(model, (list, tuple)):
        for position, each in enumerate(model):
            yield from _nested_estimators(each, f"{path}/{position}")
    elif hasattr(model, "get_params") and not isinstance(model, type):
        params = {}
        with suppress(AttributeError):
            params = _safe_to_ask(model).get_params(deep=False)
        if type(model).__name__ != "FrozenEstimator":
            yield model, params, path
            for name, value in params.items():
                yield from _nested_estimators(value, f"{path}/{name}")
