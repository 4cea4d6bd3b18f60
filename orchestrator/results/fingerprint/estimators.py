"""Which of an estimator's contents can change its results.

This module reads private names of scikit-learn, which `tests/integration/test_private_names.py` checks.
It imports scikit-learn late: reading a folder of results does without it, and starts a second sooner.
"""

from functools import cache
from typing import Any

from searchers.identity import is_estimator

#: Parameters that cannot change a result.
_IGNORED = {"n_jobs", "nthread", "num_threads", "thread_count", "pre_dispatch"}
_IGNORED |= {"verbose", "verbosity", "silent"}
#: More of them, by library. Elsewhere these names might mean anything.
_IGNORED_IN = {"sklearn": {"memory", "cache_size"}, "orchestrator": {"backend", "storage"}}

#: What scikit-learn's `clone` carries over beside the parameters, under its private names.
_CARRIED = {"_sklearn_output_config": "set_output", "_metadata_request": "metadata requests"}


def parameters(estimator: Any) -> dict[str, Any]:
    """The estimator's own parameters that can change a result, sorted by name."""
    library = type(estimator).__module__.partition(".")[0]
    ignored = _IGNORED | _IGNORED_IN.get(library, set())
    params = estimator.get_params(deep=False)
    if library == "orchestrator" and not params.get("tune_threshold"):
        ignored |= {"tune_threshold"}  # Searches that were stored without this parameter had it off.
    return {name: params[name] for name in sorted(params) if name not in ignored}


def named_steps(value: Any) -> list[tuple[Any, ...]] | None:
    """The value, if it is a list of (name, estimator, ...) as pipelines and ensembles take."""
    if not isinstance(value, (list, tuple)) or not all(map(_is_named, value)):
        return None
    distinct = len({step[0] for step in value}) == len(value)
    return list(value) if distinct and any(is_estimator(step[1]) for step in value) else None


def _is_named(step: Any) -> bool:
    return isinstance(step, (list, tuple)) and len(step) > 1 and isinstance(step[0], str)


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
    """The requests by method, without their owner."""
    return request._serialize()


@cache
def global_generator() -> Any:
    """numpy's global generator, which stands for "unseeded" in whatever holds it."""
    from sklearn.utils import check_random_state

    return check_random_state(None)
