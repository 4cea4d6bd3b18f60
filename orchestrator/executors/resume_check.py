"""Before a resume trusts what the user's code has scored, it has that code score a stored fold again.

A fingerprint cannot see the helpers, settings and files that code reads. If the new score is the stored one,
the code is taken to be the same. If not, the fold is redone again: new scores that disagree mean a random
fit, and new scores that agree mean that the code has changed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator.evaluation.context import WarningCounts
from orchestrator.executors.options import Options, Ray
from orchestrator.executors.route import choose_route
from orchestrator.executors.run import dispatch, with_time_limits
from orchestrator.results.records import FoldResult
from orchestrator.results.storage import StorageError, Store
from orchestrator.scheduling.plan import Plan
from orchestrator.scheduling.redo import Redo, StoredFold, folds_to_redo
from orchestrator.scheduling.scheduler import Scheduler

#: Scores that are this near, relatively, differ by rounding, as on another processor.
_TOLERANCE = 1e-6
#: Two random fits may well have the same accuracy. So before a refusal the fold is redone this many more
#: times, or as often as fits into these seconds.
_MORE_REPEATS, _MORE_SECONDS = 10, 30.0


def check_stored_folds(plans: Sequence[Plan], options: Options, store: Store) -> WarningCounts:
    """Raise `StorageError` if the user's code has changed. Returns a warning if there is no telling."""
    folds = folds_to_redo(with_time_limits(plans, options), store)
    warned = WarningCounts()
    for fold, first in zip(folds, _redo(folds, options), strict=True):
        if not _changed(fold.result, [first]):
            continue
        found = [first]
        for repeats in (1, min(_MORE_REPEATS, int(_MORE_SECONDS / max(fold.seconds, 1e-3)))):
            if first.status != "timeout" and _changed(fold.result, found):
                found += _redo([fold] * repeats, options)
        if first.status != "timeout" and _changed(fold.result, found):
            raise StorageError(_refusal(store, fold, first))
        why = "outlasted fit_timeout" if first.status == "timeout" else "scores differently each time"
        text = (
            f"The results in {store.folder} were resumed without a check that your code is unchanged, "
            f"because a stored fold that was fitted again {why}."
        )
        warned[UserWarning, text] = 1
    return warned


def _redo(folds: Sequence[StoredFold], options: Options) -> list[FoldResult]:
    """Fit the folds wherever the call's own fits would run. Tune's callbacks are not told of them."""
    if not folds:
        return []
    route = choose_route(options, [fold.plan for fold in folds])
    if isinstance(options.backend, Ray):
        options = replace(options, backend=replace(options.backend, callbacks=(), log_dir=None))
    searches = [Redo(fold) for fold in folds]
    for outcome in dispatch(Scheduler(searches), options, route, quiet=True):
        if outcome.error is not None:
            raise outcome.error
    return [search.found for search in searches if search.found]


def _changed(stored: FoldResult, found: Sequence[FoldResult]) -> list[Any]:
    """The figures in which all new results agree with each other, but not with the stored one.

    Each is judged alone, since a scorer may also return one that never repeats, such as a time.
    """
    then, first, *others = map(_figures, (stored, *found))
    return [
        name
        for name in then
        if not _agree(then[name], first.get(name))
        and all(_agree(first.get(name), other.get(name)) for other in others)
    ]


def _figures(result: FoldResult) -> dict[tuple[str, str], Any]:
    predictions = result.predictions.responses if result.predictions else {}
    kinds = {"test": result.test, "train": result.train, "predictions": predictions}
    return {(kind, name): value for kind, values in kinds.items() for name, value in values.items()}


def _agree(one: Any, other: Any) -> bool:
    one, other = np.asarray(one), np.asarray(other)
    if one.shape == other.shape and one.dtype.kind == other.dtype.kind == "f":
        return bool(np.allclose(one, other, rtol=_TOLERANCE, atol=0, equal_nan=True))
    return bool(one.tolist() == other.tolist())


def _refusal(store: Store, fold: StoredFold, new: FoldResult) -> str:
    stored = fold.result
    kind, name = _changed(stored, [new])[0]
    if (kind, name) not in _figures(new):
        cause = (new.error or "no such score").splitlines()[0]
        change = f"now fails each time ({cause})"
    elif kind == "predictions":
        change = "now gives other predictions"
    else:
        then, now = _figures(stored)[kind, name], _figures(new)[kind, name]
        change = f"had a {kind} score of {then:.7g}, and now gets {now:.7g} each time"
    search = f" of {fold.plan.name!r}" if fold.plan.name else ""
    return (
        f"Your code, or something that it reads, has changed since the results in {store.folder} were "
        f"stored: fold {stored.fold} of trial {stored.trial}{search} {change}. Undo the change to resume, "
        "or use another folder."
    )
