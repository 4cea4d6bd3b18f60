"""The interface between the evaluator and a shortcut, and the helpers that most shortcuts use."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from orchestrator.evaluation.cache import copy_params, safe_copy
from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.stopwatch import Stopwatch
from orchestrator.protocols import Estimator, Params

T = TypeVar("T")


@dataclass(frozen=True)
class FoldInputs:
    """One fold, as it reaches one pipeline step. Other fits see the same objects: never write to them."""

    X: Any
    y: Any
    fit_params: Params
    #: The matrices to predict or transform: the test rows, then the training rows if those are scored too.
    X_scored: Sequence[Any]
    #: The methods whose output the metrics need: predict, predict_proba or decision_function.
    methods: frozenset[str]
    #: `memo(key, build)` keeps `build()` in the worker's cache, for later calls on these same inputs.
    memo: Callable[[Hashable, Callable[[], Any]], Any]
    #: The size of that cache, and the most that a shortcut may allocate for one shared matrix.
    max_bytes: int
    #: Whether candidates without a `random_state` must each draw their own random numbers.
    sklearn_compatible: bool = False
    #: Tells fitting from scoring, and shared work from one output's. `memo`, `fit` and `predict` use it.
    stopwatch: Stopwatch = field(default_factory=Stopwatch)


class Predicted(NamedTuple):
    """What a fitted final step would return."""

    #: For each of `FoldInputs.methods`, one array for each of `FoldInputs.X_scored`.
    responses: dict[str, list[Any]]
    classes: np.ndarray | None = None


class Transformed(NamedTuple):
    """What a transformer would return: `fit_transform` of `X`, and `transform` of each of `X_scored`."""

    train: Any
    scored: Sequence[Any]


#: One for each candidate: its value for each of the shortcut's `axes`.
Variants = Sequence[Params]
#: Pairs of a variant's index and its output.
Outputs = Iterator[tuple[int, Predicted | Transformed]]


class Shortcut(ABC):
    """Evaluates candidates that differ only in a few parameters, for less than the cost of fitting each.

    A subclass sets `classes` and `axes`, and implements `share`. The other attributes are optional.
    """

    #: The exact classes that it applies to, as "top-level package.ClassName". It never applies to a subclass.
    classes: ClassVar[tuple[str, ...]]
    #: The parameters in which the candidates of one call may differ.
    axes: ClassVar[tuple[str, ...]]
    #: Whether it yields `Transformed`, for a step before the last, instead of `Predicted`.
    transforms: ClassVar[bool] = False
    #: The integer parameter whose smaller values come free with a larger one, such as a forest's size.
    sub_model_parameter: ClassVar[str | None] = None
    #: Whether each candidate still costs a fit of its own, so that idle workers gain by dividing them.
    divisible: ClassVar[bool] = False
    #: Whether a single candidate gains too, through what `FoldInputs.memo` keeps between calls.
    uses_cache: ClassVar[bool] = False
    #: Whether the shared work counts as scoring time, as for a lazy learner, whose fit only stores its rows.
    lazy: ClassVar[bool] = False

    @abstractmethod
    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        """Yield `(index, output)`, in any order, for each variant whose output equals a plain fit's exactly.

        `model` is an unfitted copy, free to change, with all other parameters set. The variants' values
        have not been validated. A variant that is not yielded, also because this raises, gets a plain fit,
        and with it the estimator's own errors. An output must not depend on the other variants.
        """


def fit(model: Estimator, inputs: FoldInputs, **options: Any) -> None:
    """Fit on copies, as a plain fit does: a model, or a part of it, may write to what it is given."""
    with inputs.stopwatch.charging("shared fit"):
        model.fit(safe_copy(inputs.X), safe_copy(inputs.y), **copy_params(inputs.fit_params), **options)


def predict(model: Estimator, inputs: FoldInputs, **options: Any) -> Predicted:
    """Call each method that the metrics need on a fitted model."""
    with inputs.stopwatch.charging("own score"):
        responses = {
            method: [getattr(model, method)(safe_copy(X), **options) for X in inputs.X_scored]
            for method in inputs.methods
        }
    return Predicted(responses, getattr(model, "classes_", None))


def transform(model: Any, inputs: FoldInputs, X_scored: Sequence[Any]) -> list[Any]:
    """A fitted transformer's output for each set of scored rows."""
    with inputs.stopwatch.charging("own score"):
        return [model.transform(X) for X in X_scored]


def valid_variants(model: Estimator, variants: Variants) -> dict[int, Params]:
    """By index, the variants whose values `fit` would accept; none if it would refuse another parameter."""
    if not variants:
        return {}
    fixed = {name: value for name, value in model.get_params(deep=False).items() if name not in variants[0]}
    if not private.accepts(model, fixed):
        return {}
    return {i: variant for i, variant in enumerate(variants) if private.accepts(model, variant)}


def group_by_size(variants: Variants, parameter: str, most: float = inf) -> dict[int, list[int]]:
    """The variants' indices by the value of a parameter, smallest first. Only 1 to `most` are included."""
    groups: dict[int, list[int]] = {}
    for i, variant in enumerate(variants):
        size = variant[parameter]
        if is_count(size) and size <= most:
            groups.setdefault(int(size), []).append(i)
    return dict(sorted(groups.items()))


def is_count(value: object) -> bool:
    """Whether this is a whole number from 1 up."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def has_methods(model: Estimator, inputs: FoldInputs) -> bool:
    """Whether the model has every method that the metrics need."""
    return all(hasattr(model, method) for method in inputs.methods)


def only_weights(inputs: FoldInputs) -> bool:
    """Whether there is no fit parameter other than `sample_weight`."""
    return inputs.fit_params.keys() <= {"sample_weight"}


def unless_warned(build: Callable[[], T]) -> T | None:
    """`build()`, or None if it warns. The shortcut should then yield nothing, so that plain fits warn."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        built = build()
    return None if caught else built
