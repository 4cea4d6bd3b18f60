"""The versions of the libraries that a result depends on."""

import platform
import sys
from functools import cache
from importlib import import_module, metadata

#: By distribution name. These are recorded whenever they are installed.
_ALWAYS = ("tuning-orchestrator", "ray", "optuna", "bayesian-optimization")
#: By import name. These are recorded only if imported, from `__version__`, which is quicker to read.
_IF_IMPORTED = ("sklearn", "numpy", "scipy", "pandas", "polars", "pyarrow", "lightgbm", "xgboost", "catboost")


@cache
def _installed() -> dict[str, str]:
    """Code that was copied to a cluster, or runs from a checkout, has no version of its own."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _ALWAYS}
    return {name: package.version for name, package in found.items() if package}


def libraries() -> dict[str, str]:
    """The versions to record with a result, by distribution name."""
    imported = {name: imported_version(name) for name in _IF_IMPORTED}
    return {
        "python": platform.python_version(),
        **_installed(),
        **{name.replace("sklearn", "scikit-learn"): found for name, found in imported.items() if found},
    }


def imported_version(module: str) -> str | None:
    """A library's `__version__`, or None if it has none or has not been imported."""
    version = getattr(sys.modules.get(module), "__version__", None)
    return None if version is None else str(version)


def minor_release(module: str) -> tuple[int, int]:
    """The first two numbers of a library's version, by its import name."""
    major, minor = import_module(module).__version__.split(".")[:2]
    return int(major), int(minor)
