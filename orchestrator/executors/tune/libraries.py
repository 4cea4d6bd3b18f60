"""Which modules the caller's estimators and scorers need, and whether a worker has the same versions."""

import io
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module, metadata
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

#: These decide results whatever the estimator is.
_ALWAYS = ("orchestrator", "sklearn", "numpy", "scipy", "pandas")
_ADVICE = "Install the same there, or ship your modules with Ray(runtime_env=...) or `orchestrator submit`."

#: By module: its version, "" if it has none, or None if it cannot be imported.
Versions = Mapping[str, str | None]


class _Recorder(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the modules that a pickle refers to. Code that travels inside it needs none."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, type | FunctionType) and reduced is NotImplemented:
            self.modules.add(value.__module__ or "builtins")
        elif isinstance(value, ModuleType) and value.__name__ in sys.modules:
            self.modules.add(value.__name__)
        return reduced


class Needs(NamedTuple):
    """The top-level modules that a worker must be able to import."""

    modules: tuple[str, ...] = ()

    def versions(self) -> Versions:
        return {name: _version(name) for name in self.modules}


def needs_of(values: Iterable[Any]) -> Needs:
    """What it takes to load these values."""
    recorder = _Recorder()
    for value in values:
        with suppress(Exception):  # That is reported when the value is sent.
            recorder.dump(value)
    known = {
        *sys.stdlib_module_names,
        *cloudpickle.list_registry_pickle_by_value(),
        "cloudpickle",
        "__main__",
    }
    return Needs(
        tuple(sorted(({name.partition(".")[0] for name in recorder.modules} - known) | set(_ALWAYS)))
    )


def _version(name: str) -> str | None:
    try:
        module = import_module(name)
        own = name == "orchestrator"
        return metadata.version("tuning-orchestrator") if own else str(getattr(module, "__version__", ""))
    except metadata.PackageNotFoundError:
        return ""
    except Exception:
        return None


def mismatch(here: Versions, there: Versions, node: str) -> Exception | None:
    """What is wrong with the worker on `node`, if anything."""
    if missing := [name for name, version in there.items() if version is None]:
        return ImportError(f"The worker on {node} cannot import {', '.join(missing)}. {_ADVICE}")
    differing = [
        f"{name} {version} (here {here[name]})"
        for name, version in there.items()
        if version and here[name] and version != here[name]
    ]
    if differing:
        return RuntimeError(f"The worker on {node} has {', '.join(differing)}. Install the same.")
    return None


def start_failure(text: str) -> Exception | None:
    """The error to end with, if a worker failed to start for a reason that another try cannot mend."""
    if "Failed to set up runtime environment" in text:
        return RuntimeError(f"Ray cannot set up runtime_env on a worker: {text[-1000:]}")
    if "No module named" in text:
        missing = text.rpartition("No module named ")[2].split()[0]
        return ImportError(f"A worker cannot import {missing}. Install tuning-orchestrator on every node.")
    return None
