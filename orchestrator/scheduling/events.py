"""The stream of events through which results leave a search. Storage and progress are its listeners.

Listeners are called in the driver, one at a time, as each thing happens. So trials may finish out of order,
and a listener that needs them in order holds them back by `number`. An error in a listener ends the search.

A resumed search gives `TrialFinished` again for its stored trials, but not their proposals or folds.
"""

from collections.abc import Callable
from typing import NamedTuple

from orchestrator.protocols import Params
from orchestrator.results.records import FoldResult, SearchMetadata, Status, TrialOutcome
from orchestrator.results.storage import Journal


class CandidateProposed(NamedTuple):
    number: int
    params: Params


class FoldFinished(NamedTuple):
    """A fold that arrives after its trial has finished is dropped, and gives no event."""

    params: Params
    result: FoldResult


class TrialFinished(NamedTuple):
    params: Params
    outcome: TrialOutcome
    #: By the deciding metric. An estimate if a race pruned the trial; None if it failed or ran out of time.
    score: float | None

    @property
    def number(self) -> int:
        return self.outcome.trial

    @property
    def status(self) -> Status:
        return self.outcome.status


class SearchFinished(NamedTuple):
    """The last event. It comes before the refit."""

    about: SearchMetadata


SearchEvent = CandidateProposed | FoldFinished | TrialFinished | SearchFinished
SearchListener = Callable[[SearchEvent], None]


def write_to_journal(journal: Journal, event: SearchEvent) -> None:
    """The listener that stores a search."""
    match event:
        case FoldFinished():
            journal.record_fold(event.result)
        case CandidateProposed():
            journal.propose(event.params)
        case TrialFinished():
            journal.record_outcome(event.outcome)
        case SearchFinished():
            journal.set_metadata(event.about)
