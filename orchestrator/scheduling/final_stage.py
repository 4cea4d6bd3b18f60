"""What follows a search's last candidate: choosing the winner, refitting it, and storing the model."""

from contextlib import suppress
from dataclasses import replace

from orchestrator.evaluation.job import REFIT, Candidate, Task
from orchestrator.evaluation.worker import FittedModel
from orchestrator.results import pickles
from orchestrator.results.result import Result
from orchestrator.scheduling.events import SearchFinished
from orchestrator.scheduling.failures import WorkerLostError
from orchestrator.scheduling.plan import SearchOutcome
from orchestrator.scheduling.search import Search

_REFIT_TRIES = 3


class FinalStage:
    """Takes a search that has stopped to its `SearchOutcome`."""

    def __init__(self, search: Search) -> None:
        #: Whether the refit waits for a worker, and whether there is nothing left to do.
        self.wants_refit = False
        self.done = False
        self._search = search
        self._threshold = str(search.plan.job.threshold or "")
        self._result: Result | None = None
        self._fitted: FittedModel | None = None
        self._error: BaseException | None = None
        self._ended_all = False
        self._tries = 0

    @property
    def begun(self) -> bool:
        return self._result is not None

    def choose_winner(self) -> None:
        """Begin the stage. This may call the user's `refit` function."""
        search, plan = self._search, self._search.plan
        search.stop_clock()
        self._result = result = search.result()
        if plan.choose is not None and _has_winner(result):
            result.about = replace(result.about, chosen=result.trial_at(plan.choose(result)))
        search.emit(SearchFinished(result.about))
        if plan.refit and _has_winner(result):
            if search.journal and (stored := search.journal.model(result.best_trial, self._threshold)):
                pickled, seconds = stored
                self._fitted = FittedModel(pickles.loads(pickled), seconds)
            else:
                self.wants_refit = True
        self.done = not self.wants_refit

    def begin_refit(self) -> Task:
        assert self._result is not None
        self.wants_refit = False
        self._tries += 1
        return Task(REFIT, (Candidate(-1, self._result.best_params, ()),))

    def end_refit(self, fitted: FittedModel | None, error: BaseException | None) -> None:
        """With neither a model nor an error, the fit was handed back and is still to be made."""
        assert self._result is not None
        self._fitted, self._error = fitted, error
        self.wants_refit = fitted is None and error is None
        self.done = not self.wants_refit
        if fitted and (journal := self._search.journal):
            try:
                pickled = pickles.dumps(fitted.model)
            except Exception as cause:
                text = f"The refitted model cannot be pickled, so it is not stored with its results: {cause}"
                self._search.warned[UserWarning, text] += 1
            else:
                journal.save_model(self._result.best_trial, pickled, fitted.seconds, self._threshold)

    def refit_lost(self, reason: str) -> None:
        self.wants_refit = self._tries < _REFIT_TRIES
        if not self.wants_refit:
            self.end_refit(None, WorkerLostError(f"The worker died in the final fit, each time: {reason}"))

    def abort(self, reason: str, error: BaseException, ends_all: bool = False) -> None:
        """End now, with whatever has been finished."""
        self._error, self._ended_all = error, ends_all
        self.wants_refit = False
        self.done = True
        if self._result is None:
            search = self._search
            search.stop_reason = reason
            search.stop_clock()
            self._result = search.result()
            # The error on its way to the caller may well be that the disk is full.
            with suppress(OSError):
                search.emit(SearchFinished(self._result.about))

    def outcome(self) -> SearchOutcome:
        assert self._result is not None
        model, seconds = self._fitted or (None, 0.0)
        return SearchOutcome(self._result, self._search.warned, model, seconds, self._error, self._ended_all)


def _has_winner(result: Result) -> bool:
    """A numeric `error_score` gives a best score even where no fit succeeded."""
    if result.best_index is None:
        return False
    return not result.about.n_splits or "complete" in result.folds["status"].unique().to_pylist()
