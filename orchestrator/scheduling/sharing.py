"""Which candidates can share work, judged from their parameters alone."""

import pickle
from collections.abc import Hashable, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from orchestrator.evaluation.job import Candidate, Job
from orchestrator.evaluation.steps import Step, is_passthrough, steps_of, usable_shortcut
from searchers import Space

_PLAIN = (str, int, float, bool, type(None), np.generic)
_RUNG_FRACTIONS = (0.25, 0.5, 0.75)


class Kinship(NamedTuple):
    candidate: Candidate
    #: Equal for candidates that shortcuts can serve together; they stay in one task.
    family: Hashable
    #: Equal for candidates that gain from meeting on one worker's cache; None where none does.
    lane: Hashable
    divisible: bool


class Sharing:
    """Numbers each distinct pipeline prefix, across all the searches of a run."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._objects: dict[int, tuple[Any, Hashable]] = {}

    def kinship(self, job: Job, trial: int, params: Mapping[str, Any], ladders: Space | None) -> Kinship:
        """With `ladders`, the candidate also asks for the sub-models that come free and lie in that space."""
        steps = steps_of(job, params)
        key = self._number((job.seed, job.sklearn_compatible))
        keys, family, lane, divisible = list[int](), list[Hashable](), list[Hashable](), True
        for step in steps:
            shortcut = usable_shortcut(job, step)
            axes = shortcut.axes if shortcut else ()
            weighted = job.step_params is not None and job.step_params.get(step.name)
            stem = (step.name, self._token(step.template), job if weighted else None)
            values = sorted((name, self._token(value)) for name, value in step.params.items())
            key = self._number((key, stem, *values))
            keys.append(key)
            family.append((stem, *(pair for pair in values if pair[0] not in axes)))
            if step is not steps[-1] and not is_passthrough(step.template):
                lane.append(family[-1])
            elif shortcut and shortcut.alone:
                lane.append(stem)
            if shortcut and not shortcut.divisible:
                divisible = False
        rungs = _rungs(job, steps[-1], params, ladders) if ladders is not None else ()
        return Kinship(
            Candidate(trial, params, tuple(keys), rungs), tuple(family), tuple(lane) or None, divisible
        )

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _token(self, value: Any) -> Any:
        """Equal only for values that are interchangeable."""
        if isinstance(value, _PLAIN):
            return type(value), value
        if id(value) not in self._objects:
            try:
                token: Hashable = blake2b(cloudpickle.dumps(value), digest_size=16).digest()
            except (pickle.PicklingError, TypeError):
                token = id(value)
            self._objects[id(value)] = value, token
        return self._objects[id(value)][1]


def ladder_of(job: Job, params: Mapping[str, Any]) -> str | None:
    """The full name of the parameter whose smaller values come free with this candidate."""
    step = steps_of(job, params)[-1]
    shortcut = usable_shortcut(job, step)
    if shortcut is None or shortcut.sub_model_parameter not in step.params:
        return None
    return f"{step.name}__{shortcut.sub_model_parameter}" if step.name else shortcut.sub_model_parameter


def _rungs(job: Job, step: Step, params: Mapping[str, Any], space: Space) -> tuple[int, ...]:
    name = ladder_of(job, params)
    if name is None or job.scoring.pooled or not isinstance(params[name], int):
        return ()
    smaller = {round(params[name] * fraction) for fraction in _RUNG_FRACTIONS} - {params[name]}
    return tuple(value for value in sorted(smaller) if space.contains({**params, name: value}))
