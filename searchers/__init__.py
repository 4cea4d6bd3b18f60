"""Search spaces and ask/tell searchers, which know nothing of estimators, data or Ray."""

from typing import TYPE_CHECKING, Any

from searchers.base import Problem, Searcher, Study
from searchers.dimensions import Choice, Dimension, Float, Int
from searchers.gp import GP
from searchers.grid import Grid
from searchers.names import resolve
from searchers.random import Random
from searchers.space import Params, Space
from searchers.tpe import TPE

if TYPE_CHECKING:
    from searchers.tune import TuneSearcher as TuneSearcher

__all__ = [
    "GP",
    "TPE",
    "Choice",
    "Dimension",
    "Float",
    "Grid",
    "Int",
    "Params",
    "Problem",
    "Random",
    "Searcher",
    "Space",
    "Study",
    "resolve",
]


def __getattr__(name: str) -> Any:
    """Import Ray only for those who ask for the adapter."""
    if name == "TuneSearcher":
        from searchers.tune import TuneSearcher

        return TuneSearcher
    raise AttributeError(f"module 'searchers' has no attribute {name!r}")
