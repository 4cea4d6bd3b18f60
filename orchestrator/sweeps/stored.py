"""A sweep's folder: writing what the searches' own journals do not hold, and reading it all back."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from orchestrator.diagnostics.assessment import Assessment
from orchestrator.diagnostics.failures import is_over
from orchestrator.results.redaction import redact
from orchestrator.results.storage import Journal, StorageError, Store, StoreReader, layout
from orchestrator.scheduling.plan import Plan
from orchestrator.sweeps.result import SweepResult
from orchestrator.sweeps.roster import ROSTER, UNTUNED, Enrolled, Roll, baseline_key, key
from orchestrator.sweeps.standing import Entrant, Leaderboard, why_no_winner

KIND = "sweep"


class SweepStore(Store):
    """Opens every journal before the run, so that a refused call changes nothing, and follows them."""

    def __init__(self, folder: str | os.PathLike[str], kind: str) -> None:
        super().__init__(folder, kind)
        self._admitted: dict[str, Journal] = {}
        self._searches: list[Journal] = []

    def admit(self, plans: Sequence[Plan]) -> None:
        """The searches that are stored already come first, since only they can be refused."""
        for plan in sorted(plans, key=lambda plan: not layout.search_folder(self.folder, plan.name).exists()):
            problem = plan.problem
            journal = super().journal(plan.name, plan.identity(), plan.about, problem.space, problem.seed)
            self._admitted[plan.name] = journal
            self._searches += [journal] if plan.refit else []

    def journal(self, name: str, *_: Any) -> Journal:
        return self._admitted[name]

    def progress(self) -> str:
        done = sum(journal.finished for journal in self._searches)
        fits = sum(journal.n_records for journal in self._admitted.values())
        return f"{done:,} of {len(self._searches):,} searches finished, {fits:,} fits stored"


def save(store: Store, result: SweepResult) -> None:
    """Store what is known only at the end. The roster goes last, since it says what else there is."""
    rolls = {}
    for standing in result.leaderboards:
        rolls[standing.name] = standing.manifest
        for model, entrant in standing.models.items():
            for kind, assessment in entrant.assessments.items():
                assessment.save(store, key(standing.name, model, kind))
            error = entrant.error and redact(entrant.error)
            standing.manifest["models"][model].update({"error": error, "assessed": list(entrant.assessments)})
    store.save_json(ROSTER, rolls)


def read(stored: StoreReader) -> SweepResult:
    """The sweep as it stands. Nothing is unpickled until a fitted model is asked for."""
    try:
        rolls: Mapping[str, Roll] = stored.json(ROSTER)
    except StorageError:
        if layout.summary_file(stored.folder, ROSTER, "json").exists():
            raise
        raise StorageError(f"{stored.folder} holds no results yet: its sweep has not begun.") from None
    begun, leaderboards = set(stored.names), []
    for name, roll in rolls.items():
        entrants = {model: _entrant(stored, name, model, each) for model, each in roll["models"].items()}
        baseline = stored.result(baseline_key(name)) if baseline_key(name) in begun else None
        leaderboards.append(Leaderboard(name, roll, entrants, baseline))
    return SweepResult(leaderboards)


def _entrant(stored: StoreReader, dataset: str, model: str, enrolled: Enrolled) -> Entrant:
    name = key(dataset, model)
    result = stored.result(name)
    refitted = (layout.search_folder(stored.folder, name) / layout.MODEL).exists()
    return Entrant(
        result=result,
        untuned=stored.result(key(dataset, model, UNTUNED)) if enrolled["own"] is None else None,
        own=enrolled["own"],
        assessments={
            kind: Assessment.read(stored, key(dataset, model, kind)) for kind in enrolled["assessed"]
        },
        error=enrolled["error"] or (why_no_winner(result) if is_over(result) else None),
        search=result,
        model=partial(stored.load_model, name) if refitted else None,
    )
