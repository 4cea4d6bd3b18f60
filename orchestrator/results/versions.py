"""The versions of the libraries that a result depends on."""

import platform
import sys
from functools import cache
from importlib import import_module, metadata

_ALWAYS = ("tuning-orchestrator", "ray", "optuna", "bayesian-optimization")
#: By import name. These are asked themselves, which is quicker, and only if they are in use.
_IF_IMPORTED = ("sklearn", "numpy", "scipy", "pandas", "polars", "pyarrow", "lightgbm", "xgboost", "catboost")


@cache
def _installed() -> dict[str, str]:
    """Code that was copied to a cluster, or runs from a checkout, has no version of its own."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _ALWAYS}
    return {name: package.version for name, package in found.items() if package}


def libraries() -> dict[str, str]:
    imported = {name: getattr(sys.modules.get(name), "__version__", None) for name in _IF_IMPORTED}
    return {
        "python": platform.python_version(),
        **_installed(),
        **{name.replace("sklearn", "scikit-learn"): found for name, found in imported.items() if found},
    }


def minor_release(module: str) -> tuple[int, int]:
    """The first two numbers of a library's version, by its import name."""
    major, minor = import_module(module).__version__.split(".")[:2]
    return int(major), int(minor)
