"""Searchers by name."""

from collections.abc import Callable
from difflib import get_close_matches

from searchers.base import Searcher
from searchers.gp import GP
from searchers.grid import Grid
from searchers.random import Random
from searchers.tpe import TPE

BY_NAME: dict[str, Callable[[], Searcher]] = {"grid": Grid, "random": Random, "gp": GP, "tpe": TPE}


def resolve(searcher: str | Searcher) -> Searcher:
    """Return the searcher that a name stands for, or the given instance."""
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
