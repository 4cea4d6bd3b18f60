"""Any of our searchers as the `search_alg` of a plain Ray Tune script."""

import secrets
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import cloudpickle
from ray.tune.search import Searcher as RaySearcher

from searchers.base import Problem, Searcher, Study
from searchers.foreign import is_tune_domain
from searchers.grid import Grid
from searchers.names import resolve
from searchers.space import Space

_LARGEST_GRID = 1_000_000
_NO_SPACE = "TuneSearcher has no space. Pass one, or put Tune domains in param_space."


class TuneSearcher(RaySearcher):
    """Present a searcher, or its name, to Ray Tune.

    Without `space`, the Tune domains in `param_space` are searched; a nested one is named
    `outer/inner`. `metric` and `mode` may be left to `TuneConfig`. `first` are points to try first.
    """

    def __init__(
        self,
        searcher: str | Searcher,
        space: Space | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        metric: str | None = None,
        mode: str | None = None,
        seed: int | None = None,
        first: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        if mode not in (None, "min", "max"):
            raise ValueError(f"mode must be 'min' or 'max'; got {mode!r}.")
        super().__init__(metric=metric, mode=mode)
        self._strategy = resolve(searcher)  # Tune takes an attribute named `searcher` for a wrapped one.
        self._seed = secrets.randbits(32) if seed is None else seed
        self._first = first
        self._numbers: dict[str, int] = {}
        self._has_own_space = space is not None
        self._study = None if space is None else self._start(Space(space))

    def _start(self, space: Space) -> Study:
        study = self._strategy.start(Problem(space, self._seed, self._first))
        if isinstance(self._strategy, Grid) and (study.size or 0) > _LARGEST_GRID:
            raise ValueError(
                f"The grid has {study.size:,} points, over the limit of {_LARGEST_GRID:,}. "
                "Use fewer values, or the 'random' or 'gp' searcher."
            )
        return study

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        """Take what the constructor was not given from Tune's own settings."""
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if self._strategy.adaptive and not (self._metric and self._mode):
            raise ValueError(f"{self._strategy!r} needs metric= and mode=, here or in TuneConfig.")
        found = {name: value for name, value in _leaves(config or {}).items() if is_tune_domain(value)}
        if self._study is None and not found:
            raise ValueError(_NO_SPACE)
        if self._study is None:
            self._study = self._start(Space(found))
        elif found and self._has_own_space:
            raise ValueError(
                f"param_space has ranges for {list(found)}, but TuneSearcher has a space. Give one."
            )
        return True

    def suggest(self, trial_id: str) -> Any:
        """Return the next configuration, or Tune's word for the end of the space."""
        if self._study is None:
            raise ValueError(_NO_SPACE)
        params = self._study.ask()
        if params is None:
            return RaySearcher.FINISHED
        self._numbers[trial_id] = len(self._study.proposals) - 1
        return _nested(params)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Tell the study the trial's last score; an error or a missing metric is a failure."""
        if self._study is None or trial_id not in self._numbers:
            return
        score = None if error or not result else _leaves(result).get(self._metric or "")
        sign = -1 if self._mode == "min" else 1
        self._study.tell(self._numbers.pop(trial_id), None if score is None else sign * score)

    def save(self, checkpoint_path: str) -> None:
        """Write the state for `Tuner.restore`."""
        Path(checkpoint_path).write_bytes(cloudpickle.dumps(vars(self)))

    def restore(self, checkpoint_path: str) -> None:
        """Read what `save` wrote."""
        vars(self).update(cloudpickle.loads(Path(checkpoint_path).read_bytes()))


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Name nested values `outer/inner`. Unlike Ray's own flattening, this keeps `grid_search` whole."""
    leaves = {}
    for name, value in tree.items():
        if isinstance(value, Mapping) and not is_tune_domain(value):
            leaves.update(_leaves(value, f"{prefix}{name}/"))
        else:
            leaves[f"{prefix}{name}"] = value
    return leaves


def _nested(params: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, value in params.items():
        *parents, last = name.split("/")
        reduce(lambda node, parent: node.setdefault(parent, {}), parents, tree)[last] = value
    return tree
