"""The interface between the evaluator and a shortcut."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple


@dataclass(frozen=True)
class Inputs:
    """One fold, as it reaches one pipeline step. Other fits see the same objects: never write to them."""

    X: Any
    y: Any
    fit_params: Mapping[str, Any]
    #: The matrices to predict or transform: the test rows, then the training rows if those are scored too.
    queries: Sequence[Any]
    #: The methods whose output the metrics need: predict, predict_proba or decision_function.
    methods: frozenset[str]
    #: `memo(key, build)` keeps `build()` for later calls on these same inputs, in the worker's bounded cache.
    memo: Callable[[Hashable, Callable[[], Any]], Any]
    #: The size of that cache, and the most that a shortcut may allocate for one shared matrix.
    max_bytes: int
    #: Whether candidates without a `random_state` must each draw their own random numbers.
    sklearn_compatible: bool = False


class Predicted(NamedTuple):
    """What a fitted final step would answer: for each method, one array per query."""

    responses: Mapping[str, Sequence[Any]]
    classes: Any = None


class Transformed(NamedTuple):
    """A fitted transformer's output: `fit_transform` of the training rows, `transform` of each query."""

    train: Any
    queries: Sequence[Any]


class Shortcut(ABC):
    """Serves several candidates, which differ only in `axes`, for less than the price of fitting each."""

    #: The exact classes served, as "top-level package.ClassName". A subclass is never served.
    classes: ClassVar[tuple[str, ...]]
    #: The parameters in which the sharers of one call may differ.
    axes: ClassVar[tuple[str, ...]]
    #: The integer axis whose smaller values come free with a larger one, if any.
    sub_model_parameter: ClassVar[str | None] = None
    #: Whether each sharer still costs a fit of its own, so that idle workers gain by dividing them.
    divisible: ClassVar[bool] = False
    #: Whether a lone candidate gains too, through what `Inputs.memo` keeps between calls.
    alone: ClassVar[bool] = False
    #: Whether the shared work is that of predicting, as it is for a model that only stores its rows.
    lazy: ClassVar[bool] = False
    #: Whether it yields `Transformed`, for a step before the last, instead of `Predicted`.
    transforms: ClassVar[bool] = False

    @abstractmethod
    def share(
        self, model: Any, variants: Sequence[Mapping[str, Any]], inputs: Inputs
    ) -> Iterator[tuple[int, Predicted | Transformed]]:
        """Yield `(i, output)`, in any order, for each variant whose plain fit the output equals.

        `model` is an unfitted copy, free to change, with all other parameters set. A variant gives a value,
        not yet validated, for every axis. A variant that is not yielded, also because this raises, gets
        the plain fit, and with it the plain fit's errors. An output must not depend on the other variants.
        """
