"""What a search tells its listeners."""

from dataclasses import replace

import pytest
from sklearn.dummy import DummyRegressor

from benchmarks.plans import plan_of
from orchestrator import SearchCV
from orchestrator.results.records import FoldResult
from orchestrator.scheduling.events import CandidateProposed, FoldFinished, SearchFinished, TrialFinished
from orchestrator.scheduling.final_stage import FinalStage
from orchestrator.scheduling.search import Search


def search_with_listener(direction="maximize"):
    """A search that has proposed both of its candidates, and the list that its events go to."""
    plan = plan_of(SearchCV(DummyRegressor(), {"constant": [7, 8]}, cv=2, refit=False))
    search, events = Search(replace(plan, about=replace(plan.about, direction=direction))), []
    search.listeners.append(events.append)
    while search.can_propose:
        search.propose()
    return search, events


def add_scores(search, trial, scores):
    for fold, score in enumerate(scores):
        search.add_result(FoldResult(trial, fold, "complete", {"score": score}, {}))


def test_events_come_in_the_order_in_which_things_happen():
    search, events = search_with_listener()
    add_scores(search, 1, [1.0, 2.0])
    add_scores(search, 0, [3.0, 4.0])
    FinalStage(search).choose_winner()
    one_trial = [FoldFinished, FoldFinished, TrialFinished]
    assert list(map(type, events)) == [*[CandidateProposed] * 2, *one_trial, *one_trial, SearchFinished]


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_a_finished_trial_has_its_mean_score(direction):
    search, events = search_with_listener(direction)
    add_scores(search, 1, [1.0, 2.0])
    trial = events[-1]
    assert (trial.number, trial.params, trial.status, trial.score) == (1, {"constant": 8}, "complete", 1.5)


def test_a_failed_trial_has_no_score():
    search, events = search_with_listener()
    add_scores(search, 0, [1.0, float("nan")])
    assert (events[-1].status, events[-1].score) == ("failed", None)


def test_a_fold_that_is_reported_twice_gives_one_event():
    search, events = search_with_listener()
    add_scores(search, 0, [1.0])
    add_scores(search, 0, [1.0])
    assert list(map(type, events)).count(FoldFinished) == 1


def test_a_listener_cannot_change_the_parameters():
    search, events = search_with_listener()
    add_scores(search, 0, [1.0, 2.0])
    for event in events:
        with pytest.raises(TypeError):
            event.params["constant"] = 0


def test_an_aborted_search_still_says_that_it_has_finished():
    search, events = search_with_listener()
    FinalStage(search).abort("interrupted", KeyboardInterrupt())
    assert events[-1].about.stop_reason == "interrupted"
