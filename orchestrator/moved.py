"""Our classes and functions that stored runs know by another name.

A stored model's pickle names the classes in it, and a stored search's fingerprints hash those names. So
whoever moves or renames a class that a fitted model or a search's settings can hold adds a row here. If
the class stays in its module, the old name also stays there, as an alias.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

#: From the name that format 1 stored to the present one.
_MOVES = {
    "advice.choosing:OneStandardError": "results.selection:OneStandardError",
    "advice.scoring:Recommendation": "defaults.metrics:Recommendation",
    "advice.scoring:_likelihood_ratio": "defaults.metrics:_likelihood_ratio",
    "cli.building.xgboost_labels:XGBClassifier": "defaults.xgboost_labels:XGBClassifier",
    "cli.building.xgboost_labels:XGBRFClassifier": "defaults.xgboost_labels:XGBRFClassifier",
    "execution.options:Ray": "executors.options:Ray",
    "results.records:About": "results.records:SearchMetadata",
    "results.records:Verdict": "results.records:TrialOutcome",
}
#: The modules of those names that no longer exist, and their packages.
_GONE = (
    *("advice", "advice.choosing", "advice.scoring"),
    *("cli.building", "cli.building.xgboost_labels"),
    *("execution", "execution.options"),
)


def _module_and_class(path: str) -> tuple[str, str]:
    module, name = path.split(":")
    return f"orchestrator.{module}", name


_PRESENT_NAMES = {_module_and_class(stored): _module_and_class(present) for stored, present in _MOVES.items()}
STORED_NAMES = {present: stored for stored, present in _PRESENT_NAMES.items()}


def _find(module: str, name: str) -> Any:
    if (module, name) not in _PRESENT_NAMES:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    module, name = _PRESENT_NAMES[module, name]
    return getattr(import_module(module), name)


def register_old_modules() -> None:
    """Let `pickle.load` import the modules that are gone. Nothing is imported until a pickle asks."""
    for name in (f"orchestrator.{path}" for path in _GONE):
        sys.modules[name] = module = ModuleType(name)
        vars(module)["__getattr__"] = partial(_find, name)
