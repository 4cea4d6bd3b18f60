"""What this package asks of the objects that users pass in."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

#: A candidate's hyperparameters, or the keyword arguments of a `fit` or a scorer, by name.
Params = Mapping[str, Any]


class Estimator(Protocol):
    """A model, a transformer or a pipeline that follows scikit-learn's conventions."""

    def fit(self, *args: Any, **params: Any) -> Any: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def set_params(self, **params: Any) -> Any: ...


class ArrayLike(Protocol):
    """`X`, `y`, weights or groups: an array, a sparse matrix, a data frame or a list of rows."""

    def __getitem__(self, key: Any, /) -> Any: ...


class Scorer(Protocol):
    """Called as `scorer(model, X, y)`. It returns a number, or a dict of them by metric."""

    def __call__(self, *args: Any, **params: Any) -> Any: ...


class Splitter(Protocol):
    """A cross-validator, such as `KFold`."""

    def split(self, *args: Any, **params: Any) -> Iterable[tuple[Any, Any]]: ...


#: The `cv` argument: a number of folds, a splitter, or pairs of training and test rows. None is five folds.
CV = int | Splitter | Iterable[tuple[Any, Any]] | None
