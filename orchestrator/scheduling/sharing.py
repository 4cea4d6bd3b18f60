"""Which candidates can share work, judged from their parameters alone."""

from collections.abc import Hashable
from typing import NamedTuple

from orchestrator.evaluation.job import Job
from orchestrator.evaluation.steps import is_passthrough, steps_of, usable_shortcut
from orchestrator.protocols import Params
from searchers import Space
from searchers.identity import token

_SUB_MODEL_FRACTIONS = (0.25, 0.5, 0.75)


class SharingKeys(NamedTuple):
    """What one candidate has in common with others."""

    #: For each step, a number shared by exactly those candidates that agree up to and including that step.
    prefixes: tuple[int, ...]
    #: Equal for candidates that shortcuts can serve together. They stay in one task.
    sharing_key: Hashable
    #: Equal for candidates that can use the same cached step or kernel on a worker; None if there is none.
    cache_key: Hashable
    #: Whether each candidate of a task costs a fit anyway, so that little is lost by dividing the task.
    divisible: bool


class Sharing:
    """Gives candidates their keys. One serves all the searches of a run, since they share workers' caches."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        #: By `id`, an object's number, and the object itself, so that its id is not used again.
        self._objects: dict[int, tuple[int, object]] = {}

    def keys(self, job: Job, params: Params) -> SharingKeys:
        steps = steps_of(job, params)
        prefix = self._number((job.seed, job.sklearn_compatible))
        prefixes: list[int] = []
        sharing_key: list[Hashable] = []
        cache_key: list[Hashable] = []
        divisible = True
        for step in steps:
            # Fit parameters, such as weights, belong to one job, so a step that has any is that job's alone.
            has_fit_params = job.step_params is not None and job.step_params.get(step.name)
            template = (step.name, self._token(step.template), job if has_fit_params else None)
            values = sorted((name, self._token(value)) for name, value in step.params.items())
            prefix = self._number((prefix, template, *values))
            prefixes.append(prefix)

            shortcut = usable_shortcut(job, step)
            axes = shortcut.axes if shortcut else ()
            off_the_axes = (template, *(pair for pair in values if pair[0] not in axes))
            sharing_key.append(off_the_axes)
            if step is not steps[-1] and not is_passthrough(step.template):
                cache_key.append(off_the_axes)
            elif shortcut and shortcut.uses_cache:
                cache_key.append(template)
            if shortcut and not shortcut.divisible:
                divisible = False
        return SharingKeys(tuple(prefixes), tuple(sharing_key), tuple(cache_key) or None, divisible)

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _token(self, value: object) -> Hashable:
        """Equal only for values that are interchangeable. An object, which may be large, is read once."""
        if value is None or isinstance(value, str | int | float):
            return token(value, exact=True)
        if id(value) not in self._objects:
            self._objects[id(value)] = self._number(token(value, exact=True)), value
        return self._objects[id(value)][0]


def sub_model_parameter(job: Job, params: Params) -> str | None:
    """The full name of the parameter, such as `n_estimators`, whose smaller values need no further fit."""
    step = steps_of(job, params)[-1]
    shortcut = usable_shortcut(job, step)
    if shortcut is None or shortcut.sub_model_parameter not in step.params:
        return None
    return f"{step.name}__{shortcut.sub_model_parameter}" if step.name else shortcut.sub_model_parameter


def sub_model_sizes(job: Job, params: Params, space: Space) -> tuple[int, ...]:
    """A few smaller values of that parameter within the space, whose scores a searcher can learn from."""
    name = sub_model_parameter(job, params)
    if name is None or job.scoring.pooled or not isinstance(params[name], int):
        return ()
    smaller = {round(params[name] * fraction) for fraction in _SUB_MODEL_FRACTIONS} - {params[name]}
    return tuple(size for size in sorted(smaller) if space.contains({**params, name: size}))
