"""Any of our searchers as the `search_alg` of a plain Ray Tune script."""

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
from ray.tune.search import Searcher as RaySearcher

from searchers import resolve
from searchers.base import Problem, Searcher, Study
from searchers.foreign import is_tune_domain
from searchers.grid import Grid
from searchers.space import Space

_MAX_GRID_SIZE = 1_000_000
_NO_SPACE = "TuneSearcher has no space. Pass one, or put Tune domains in param_space."


class TuneSearcher(RaySearcher):
    """Adapts a searcher to Ray Tune, for use as `search_alg` in your own Tune script.

    The experiment ends at `num_samples`, or when the space is used up.

    Parameters
    ----------
    searcher : str or Searcher
        "grid", "random", "gp", "tpe" or an instance. A grid may have up to 1,000,000 points.
    space : dict, list of dict, or Space, optional
        What to search, where "outer/inner" names a nested entry of the config. The default is the Tune
        domains in `param_space`.
    metric : str, optional
        The reported value to optimise. The default is that of `TuneConfig`.
    mode : {"min", "max"}, optional
        The default is that of `TuneConfig`.
    seed : int, optional
        The default is a random seed.
    first : sequence of dict, default=()
        Points to try before any other.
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
        self._strategy = resolve(searcher)  # Not `searcher`: Tune would take this for a wrapper.
        self._seed = secrets.randbits(32) if seed is None else seed
        self._first = first
        self._numbers: dict[str, int] = {}
        self._has_own_space = space is not None
        self._study = None if space is None else self._start(Space(space))

    def _start(self, space: Space) -> Study:
        study = self._strategy.start(Problem(space, self._seed, self._first))
        if isinstance(self._strategy, Grid) and (study.size or 0) > _MAX_GRID_SIZE:
            raise ValueError(
                f"The grid has {study.size:,} points, over the limit of {_MAX_GRID_SIZE:,}. "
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
        found = {name: value for name, value in _flattened(config or {}).items() if is_tune_domain(value)}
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
        """Return the next configuration, or `FINISHED` when the space is used up."""
        if self._study is None:
            raise ValueError(_NO_SPACE)
        params = self._study.ask()
        if params is None:
            return RaySearcher.FINISHED
        self._numbers[trial_id] = len(self._study.proposals) - 1
        return _unflattened(params)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Tell the study the trial's last score; an error or a missing metric is a failure."""
        if self._study is None or trial_id not in self._numbers:
            return
        score = None if error or not result else _flattened(result).get(self._metric or "")
        sign = -1 if self._mode == "min" else 1
        self._study.tell(self._numbers.pop(trial_id), None if score is None else sign * score)

    def save(self, checkpoint_path: str) -> None:
        """Write the state for `Tuner.restore`."""
        Path(checkpoint_path).write_bytes(cloudpickle.dumps(vars(self)))

    def restore(self, checkpoint_path: str) -> None:
        """Read what `save` wrote."""
        vars(self).update(cloudpickle.loads(Path(checkpoint_path).read_bytes()))


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Name nested values `outer/inner`. Unlike Ray's own flattening, this keeps `grid_search` whole."""
    flat = {}
    for name, value in tree.items():
        if isinstance(value, Mapping) and not is_tune_domain(value):
            flat.update(_flattened(value, f"{prefix}{name}/"))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _unflattened(params: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, value in params.items():
        *parents, last = name.split("/")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[last] = value
    return tree
