"""Small made-up searches to store."""

from dataclasses import replace

from orchestrator.results.records import FoldResult, SearchMetadata, TrialOutcome
from searchers import Float, Space

ABOUT = SearchMetadata(estimator="SVC()", searcher="grid", cv="KFold(2)", n_splits=2, n_samples=10, axes={})
FINISHED = replace(ABOUT, stop_reason="n_trials")
IDENTITY = {"X": "1", "y": "2", "estimator: parameter C": "3"}
SPACE = Space({"C": Float(0, 1e6)})


def open_journal(store, name="", identity=IDENTITY, space=SPACE, seed=7, about=ABOUT):
    return store.journal(name, identity, about, space, seed)


def add_trial(journal, trial, params=None):
    journal.propose({"C": trial / 3} if params is None else params)
    for fold in range(2):
        journal.record_fold(FoldResult(trial, fold, "complete", {"score": trial / 7 + fold}, {}))
    journal.record_outcome(TrialOutcome(trial, "complete", 2))


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
