"""Which of an estimator's contents can change its results.

scikit-learn is imported late: reading a folder of results does without it, and starts a second sooner.
"""

from functools import cache
from typing import Any

_IDLE = {"n_jobs", "nthread", "num_threads", "thread_count", "pre_dispatch", "verbose", "verbosity", "silent"}
#: Names that are idle in these libraries, and might mean anything elsewhere.
_IDLE_IN = {"sklearn": {"memory", "cache_size"}, "orchestrator": {"backend", "storage"}}

#: What scikit-learn's `clone` carries over beside the parameters, under its private names.
_CARRIED = {"_sklearn_output_config": "set_output", "_metadata_request": "metadata requests"}


def is_estimator(obj: Any) -> bool:
    return not isinstance(obj, type) and hasattr(type(obj), "get_params")


def survives_cloning(estimator: Any) -> bool:
    """Whether every fit gets this very object, with all it has learnt, as with a `FrozenEstimator`."""
    from sklearn.base import BaseEstimator

    cloner = getattr(type(estimator), "__sklearn_clone__", BaseEstimator.__sklearn_clone__)
    return cloner is not BaseEstimator.__sklearn_clone__ and cloner(estimator) is estimator


def parameters(estimator: Any) -> dict[str, Any]:
    idle = _IDLE | _IDLE_IN.get(type(estimator).__module__.partition(".")[0], set())
    return {
        name: value for name, value in sorted(estimator.get_params(deep=False).items()) if name not in idle
    }


def named_steps(value: Any) -> list[tuple[Any, ...]] | None:
    """The value, if it is a list of (name, estimator, ...) as pipelines and ensembles take."""
    if not isinstance(value, (list, tuple)) or not all(
        isinstance(step, (list, tuple)) and len(step) > 1 and isinstance(step[0], str) for step in value
    ):
        return None
    distinct = len({step[0] for step in value}) == len(value)
    return list(value) if distinct and any(is_estimator(step[1]) for step in value) else None


def state(estimator: Any, fitted: bool) -> dict[str, Any]:
    """What counts beside the parameters, by readable name."""
    attributes = getattr(estimator, "__dict__", {})
    found = {title: attributes[name] for name, title in _CARRIED.items() if name in attributes}
    if fitted:
        known = {*estimator.get_params(deep=False), *_CARRIED}
        found["fitted state"] = {name: value for name, value in attributes.items() if name not in known}
    return found


def is_request(obj: Any) -> bool:
    """Whether this is a record of metadata requests, which also points at its owner."""
    return type(obj).__name__ == "MetadataRequest" and type(obj).__module__.startswith("sklearn.")


def requests(request: Any) -> Any:
    return request._serialize()


@cache
def global_generator() -> Any:
    """numpy's global generator, which stands for "unseeded" in whatever holds it."""
    from sklearn.utils import check_random_state

    return check_random_state(None)
