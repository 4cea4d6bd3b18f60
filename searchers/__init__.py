"""Search spaces and ask/tell searchers, which know nothing of estimators or data.

To add a searcher, subclass `searchers.base.Searcher` in a new module, and add it to `BY_NAME` below.
"""

from collections.abc import Callable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from searchers.base import Problem, Searcher, Study
from searchers.dimensions import Choice, Dimension, Float, Int
from searchers.gp import GP
from searchers.grid import Grid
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

#: The names that `searcher=` takes. The contract tests run on every entry.
BY_NAME: dict[str, Callable[[], Searcher]] = {"grid": Grid, "random": Random, "gp": GP, "tpe": TPE}


def resolve(searcher: str | Searcher) -> Searcher:
    """Return the searcher of that name with its default settings, or the given instance."""
    if isinstance(searcher, Searcher):
        return searcher
    if not isinstance(searcher, str):
        raise TypeError(
            f"searcher must be one of {list(BY_NAME)} or an instance, such as GP(); got {searcher!r}."
        )
    if searcher not in BY_NAME:
        close = get_close_matches(searcher.lower(), BY_NAME, n=1, cutoff=0.5)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"Unknown searcher {searcher!r}; choose from {list(BY_NAME)}.{guess}")
    return BY_NAME[searcher]()


def __getattr__(name: str) -> Any:
    """Import `TuneSearcher`, and with it Ray, only on first use."""
    if name == "TuneSearcher":
        from searchers.tune import TuneSearcher

        return TuneSearcher
    raise AttributeError(f"module 'searchers' has no attribute {name!r}")
