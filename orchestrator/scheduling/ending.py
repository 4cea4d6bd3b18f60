"""What follows a search's last candidate: the choice, the final fit, and storing both."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from orchestrator.evaluation.worker import FittedModel
from orchestrator.results import pickles
from orchestrator.results.result import Result
from orchestrator.scheduling.losses import WorkerLostError
from orchestrator.scheduling.plan import SearchOutcome
from orchestrator.scheduling.search import Search

_REFIT_TRIES = 3


class Ending:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._result: Result | None = None
        self._fitted: FittedModel | None = None
        self._error: BaseException | None = None
        self._ended_all = False
        self._tries = 0
        self._caller = threading.current_thread()
        self.awaits_caller = self.wants_refit = self.over = False

    def conclude(self) -> None:
        """Choose the winner, once. That may run the user's function, so it waits for the caller's thread."""
        if self._result is not None:
            return
        search, plan = self._search, self._search.plan
        self.awaits_caller = plan.choose is not None and threading.current_thread() is not self._caller
        if self.awaits_caller:
            return
        search.stop_clock()
        self._result = result = search.result()
        if plan.choose is not None and result.best_index is not None and _some_fit_succeeded(result):
            result.about = replace(result.about, chosen=result.trial_at(plan.choose(result)))
        if search.journal:
            search.journal.describe(result.about)
        if plan.refit and result.best_index is not None and _some_fit_succeeded(result):
            stored = search.journal.model(result.best_trial) if search.journal else None
            self._fitted = FittedModel(pickles.loads(stored[0]), stored[1]) if stored else None
            self.wants_refit = stored is None
        self.over = not self.wants_refit

    def begin_refit(self) -> Mapping[str, Any]:
        assert self._result is not None
        self.wants_refit = False
        self._tries += 1
        return self._result.best_params

    def end_refit(self, fitted: FittedModel | None, error: BaseException | None) -> None:
        """With neither a model nor an error, the fit was handed back and is still to be made."""
        assert self._result is not None
        self.wants_refit = fitted is None and error is None
        self._fitted, self._error, self.over = fitted, error, not self.wants_refit
        if fitted and (journal := self._search.journal):
            try:
                pickled = pickles.dumps(fitted.model)
            except Exception as cause:
                text = f"The refitted model cannot be pickled, so it is not stored with its results: {cause}"
                self._search.warned[UserWarning, text] += 1
            else:
                journal.save_model(self._result.best_trial, pickled, fitted.seconds)

    def lose_refit(self, reason: str) -> None:
        self.wants_refit = self._tries < _REFIT_TRIES
        if not self.wants_refit:
            self.end_refit(None, WorkerLostError(f"The worker died in the final fit, each time: {reason}"))

    def abort(self, reason: str, error: BaseException, ends_all: bool = False) -> None:
        """End now, with whatever has been finished."""
        search, self._ended_all = self._search, ends_all
        self._error, self.wants_refit, self.over = error, False, True
        if self._result is None:
            search.stop_reason = reason
            search.stop_clock()
            self._result = search.result()
            # The error on its way to the caller may well be that the disk is full.
            with suppress(OSError):
                if search.journal:
                    search.journal.describe(self._result.about)

    def outcome(self) -> SearchOutcome:
        assert self._result is not None
        model, seconds = self._fitted or (None, 0.0)
        return SearchOutcome(self._result, self._search.warned, model, seconds, self._error, self._ended_all)


def _some_fit_succeeded(result: Result) -> bool:
    return not result.about.n_splits or "complete" in result.folds["status"].unique().to_pylist()
