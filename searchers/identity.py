"""Whether two values are the same, within one process.

`token` answers that for search spaces and for caches. Stored searches need an answer that holds in another
process, where classes and functions cannot be compared by identity. `orchestrator.results.fingerprint` gives
that one, at the cost of reading the user's code, and shares the rules at the end of this module.
"""

import copyreg
from collections.abc import Hashable, Iterator
from hashlib import blake2b
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_COPIED_BY_REFERENCE = (type, FunctionType, BuiltinFunctionType, ModuleType)


def token(value: Any, *, exact: bool = False, params_only: bool = False) -> Hashable:
    """Return a hashable stand-in that is equal for equal values and for their copies.

    Unlike `==`, it tells 1, 1.0 and True apart, since estimators do, and it takes arrays, dicts and
    estimators. By default it compares points of a search space: a numpy number equals Python's, and an
    estimator counts by its class, its parameters and what else its clones keep, such as its `set_output`
    configuration and metadata requests. `params_only=True` leaves that last part out.

    For a cache key, pass `exact=True`. Tokens are then equal only if the values are interchangeable in a
    fit: numpy's types, the order of a dict and all that an estimator holds count too. The call reads the
    whole value, so make it once for each object. The token is then quick to hash, and holds only a digest of
    each array.
    """
    if type(value) in _PLAIN:
        return _plain_token(value, exact)
    if not exact:
        return _Tokenizer(exact, params_only).visit(value)
    try:
        # A frozenset remembers its hash, whereas nested tuples compute theirs at every look-up.
        return frozenset([_Tokenizer(exact).visit(value)])
    except RecursionError:
        return _ByIdentity(value)


def _plain_token(value: Any, exact: bool) -> Hashable:
    kind: type = type(value)
    if kind is float and (exact or value != value):
        return (float, repr(value))  # As text, NaN equals itself and -0.0 differs from 0.0.
    return (kind, value)


class _Tokenizer:
    """One walk over a value and its contents."""

    def __init__(self, exact: bool, params_only: bool = False, owner: type | None = None) -> None:
        self._exact, self._params_only = exact, params_only
        #: While reading an estimator's hidden state, its class. That state may point back at it.
        self._owner = owner
        #: By id, the number that stands for an object met again, and the object, so that its id stays taken.
        self._met: dict[int, tuple[int, Any]] = {}

    def visit(self, value: Any, fitted: bool = False) -> Hashable:
        """`fitted` says that cloning does not reach here, so what an estimator has learnt counts too."""
        kind: type = type(value)
        if kind in _PLAIN:
            return _plain_token(value, self._exact)
        if isinstance(value, np.number | np.bool_ | np.str_):
            if self._exact:
                return (value.dtype.str, value.tobytes())
            if not isinstance(value.item(), np.generic):  # Python has no long double.
                return self.visit(value.item())
        if isinstance(value, _COPIED_BY_REFERENCE):
            return value
        if kind is self._owner:
            return kind
        if id(value) in self._met:
            return self._met[id(value)][0]
        self._met[id(value)] = len(self._met), value
        if self._exact:
            # The object stays in `_met`: one generator that is used twice differs from two equal ones.
            return (kind, self._exact_contents(value))
        contents = self._contents(value, fitted)
        del self._met[id(value)]
        return (kind, contents)

    def _contents(self, value: Any, fitted: bool) -> Hashable:
        if isinstance(value, list | tuple):
            return tuple(self.visit(item, fitted) for item in value)
        if isinstance(value, dict):
            return frozenset((self.visit(key), self.visit(item, fitted)) for key, item in value.items())
        if isinstance(value, set | frozenset):
            return frozenset(self.visit(item, fitted) for item in value)
        if isinstance(value, np.ndarray):
            return self._array(value, fitted)
        if not is_estimator(value):
            return self._pickled(value, fitted)
        if fitted or survives_cloning(value):
            return self.visit(vars(value), fitted=True)
        params = value.get_params(deep=False)
        return self.visit(params), frozenset(() if self._params_only else _hidden_state(value, params))

    def _exact_contents(self, value: Any) -> Hashable:
        """Subclasses of the containers may hold more than their items, so they count as other objects."""
        if type(value) in (list, tuple):
            return tuple(map(self.visit, value))
        if type(value) is dict:
            return tuple((self.visit(key), self.visit(item)) for key, item in value.items())
        if type(value) in (np.ndarray, np.memmap):
            return (value.flags.f_contiguous, self._array(value))
        if is_estimator(value):
            # `clone` reads the attributes themselves, some of which a pickle may leave out.
            return (self.visit(getattr(value, "__dict__", None)), self._pickled(value))
        return self._pickled(value)

    def _array(self, array: np.ndarray, fitted: bool = False) -> Hashable:
        if array.dtype.names:
            # Field by field, since the padding between fields holds arbitrary bytes.
            return tuple((name, self._array(array[name], fitted)) for name in array.dtype.names)
        if array.dtype.hasobject:
            return (array.dtype.str, array.shape, self.visit(array.tolist(), fitted))
        return (array.dtype.str, array.shape, blake2b(array.tobytes(), digest_size=16).digest())

    def _pickled(self, value: Any, fitted: bool = False) -> Hashable:
        recipe = pickle_recipe(value)
        # A recipe that is only a name does not tell two objects of that name apart.
        if recipe is None or (self._exact and isinstance(recipe, str)):
            return _ByIdentity(value)
        return self.visit(recipe, fitted)


def _hidden_state(estimator: Any, params: dict[str, Any]) -> list[tuple[str, Hashable]]:
    """Tokens of the attributes that a clone takes over from this estimator, beside its parameters."""
    own = getattr(estimator, "__dict__", {})
    if own.keys() <= params.keys() or not hasattr(estimator, "__sklearn_clone__"):
        return []
    try:
        cloned = vars(estimator.__sklearn_clone__())
    except Exception:  # Its fits report that.
        return []
    try:
        constructed = vars(type(estimator)(**params))
    except Exception:  # `get_params` hides even a required argument.
        constructed = {}

    def read(attributes: dict[str, Any], name: str) -> Hashable:
        tokenizer = _Tokenizer(exact=False, owner=type(estimator))
        return tokenizer.visit(attributes[name], fitted=True) if name in attributes else None

    kept = [(name, read(cloned, name)) for name in cloned.keys() - params.keys()]
    return [
        (name, state) for name, state in kept if state != read(constructed, name) and state == read(own, name)
    ]


class _ByIdentity:
    """The token of an object that equals only itself. It keeps the object alive, so no other gets its id."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


def is_estimator(value: Any) -> bool:
    """Tell whether a value is an instance of a class with scikit-learn's `get_params`."""
    return not isinstance(value, type) and hasattr(type(value), "get_params")


def survives_cloning(estimator: Any) -> bool:
    """Tell whether every fit gets this very object, with all it has learnt, as with a `FrozenEstimator`."""
    clone = getattr(type(estimator), "__sklearn_clone__", None)
    # scikit-learn's own method always builds a new estimator. Knowing it by name saves importing it.
    if clone is None or getattr(clone, "__qualname__", "") == "BaseEstimator.__sklearn_clone__":
        return False
    return clone(estimator) is estimator


def pickle_recipe(value: Any) -> list[Any] | str | None:
    """Return what pickling or copying would keep of an object, in the form that `__reduce__` gives.

    That is a function, its arguments, and any state and items; or the name of a global. It is None for what
    cannot be pickled, such as a lock or an open file.
    """
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        return None
    if isinstance(recipe, str):
        return recipe
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
