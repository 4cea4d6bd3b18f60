"""Hyperparameter tuning for scikit-learn-style models, on Ray Tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from orchestrator import moved

if TYPE_CHECKING:
    from orchestrator.comparison import before_after as before_after
    from orchestrator.curves.learning import learning_curve as learning_curve
    from orchestrator.curves.validation import find_ranges as find_ranges
    from orchestrator.curves.validation import validation_curves as validation_curves
    from orchestrator.defaults.metrics import recommend_scoring as recommend_scoring
    from orchestrator.defaults.spaces import default_space as default_space
    from orchestrator.drop_in import GridSearchCV as GridSearchCV
    from orchestrator.drop_in import RandomizedSearchCV as RandomizedSearchCV
    from orchestrator.evaluation.early_stopping import EarlyStopping as EarlyStopping
    from orchestrator.executors.options import Ray as Ray
    from orchestrator.loading import load as load
    from orchestrator.nested import nested_cv as nested_cv
    from orchestrator.reports.search import findings as findings
    from orchestrator.reports.search import report as report
    from orchestrator.results.selection import OneStandardError as OneStandardError
    from orchestrator.search import SearchCV as SearchCV
    from orchestrator.sweeps import Data as Data
    from orchestrator.sweeps import sweep as sweep
    from searchers import Choice as Choice
    from searchers import Float as Float
    from searchers import Int as Int

# Each name is imported on first use, so that the command line starts without scikit-learn.
_MODULES = {
    "Choice": "searchers",
    "Data": "orchestrator.sweeps",
    "EarlyStopping": "orchestrator.evaluation.early_stopping",
    "Float": "searchers",
    "GridSearchCV": "orchestrator.drop_in",
    "Int": "searchers",
    "OneStandardError": "orchestrator.results.selection",
    "RandomizedSearchCV": "orchestrator.drop_in",
    "Ray": "orchestrator.executors.options",
    "SearchCV": "orchestrator.search",
    "default_space": "orchestrator.defaults.spaces",
    "load": "orchestrator.loading",
    "nested_cv": "orchestrator.nested",
    "recommend_scoring": "orchestrator.defaults.metrics",
    "sweep": "orchestrator.sweeps",
    "before_after": "orchestrator.comparison",
    "find_ranges": "orchestrator.curves.validation",
    "learning_curve": "orchestrator.curves.learning",
    "validation_curves": "orchestrator.curves.validation",
    "findings": "orchestrator.reports.search",
    "report": "orchestrator.reports.search",
}
__all__ = list(_MODULES)
moved.register_old_modules()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'orchestrator' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
