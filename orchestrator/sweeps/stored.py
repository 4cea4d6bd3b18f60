"""A sweep's folder: writing what the searches' own journals do not hold, and reading it all back."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from orchestrator.diagnostics.assessment import Assessment
from orchestrator.diagnostics.failures import is_over
from orchestrator.diagnostics.leaderboard import DatasetInfo, Leaderboard, ModelResult, why_no_winner
from orchestrator.results.diagnosis import Diagnosis
from orchestrator.results.redaction import redact
from orchestrator.results.storage import Journal, StorageError, Store, StoreReader, layout
from orchestrator.scheduling.plan import Plan
from orchestrator.sweeps.result import SweepResult

KIND = "sweep"
#: The JSON that lists a folder's present data sets and models. Searches that it omits stay on disk.
MANIFEST = "roster"
UNTUNED = "untuned"


def key(*parts: str) -> str:
    """The name under which a search or a split is stored. Its parts may hold slashes themselves."""
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)


def baseline_key(dataset: str) -> str:
    """It cannot be a model's key, since no model has the empty name."""
    return key(dataset, "", "baseline")


def manifest_entry(info: DatasetInfo, models: Mapping[str, Any]) -> dict[str, Any]:
    info = info._replace(metric=redact(info.metric), cv=redact(info.cv), notes=list(map(redact, info.notes)))
    return {**info._asdict(), "models": models}


def model_entry(
    untuned_labels: Mapping[str, str] | None, error: str | None = None, assessed: Iterable[str] = ()
) -> dict[str, Any]:
    """A model in the manifest. `assessed` are the kinds of held-out score that have been stored."""
    return {"own": untuned_labels, "error": error and redact(error), "assessed": list(assessed)}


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
    """Store what is known only at the end. The manifest goes last, since it says what else there is."""
    manifest = {}
    for leaderboard in result.leaderboards:
        entries = {}
        for name, model in leaderboard.models.items():
            for kind, assessment in model.assessments.items():
                assessment.save(store, key(leaderboard.name, name, kind))
            entries[name] = model_entry(model.untuned_labels, model.error, model.assessments)
        findings = [list(map(redact, finding)) for finding in leaderboard.winner_findings]
        manifest[leaderboard.name] = manifest_entry(leaderboard.info, entries) | {"findings": findings}
    store.save_json(MANIFEST, manifest)


def read(stored: StoreReader) -> SweepResult:
    """The sweep as it stands. Nothing is unpickled until a fitted model is asked for."""
    try:
        manifest = stored.json(MANIFEST)
    except StorageError:
        if layout.summary_file(stored.folder, MANIFEST, "json").exists():
            raise
        raise StorageError(f"{stored.folder} holds no results yet: its sweep has not begun.") from None
    begun, leaderboards = set(stored.names), []
    for dataset, entry in manifest.items():
        info = DatasetInfo(*(entry[field] for field in DatasetInfo._fields))
        models = {name: _read_model(stored, dataset, name, each) for name, each in entry["models"].items()}
        baseline = stored.result(baseline_key(dataset)) if baseline_key(dataset) in begun else None
        leaderboards.append(Leaderboard(dataset, info, models, baseline))
        leaderboards[-1].winner_findings = [Diagnosis(*finding) for finding in entry.get("findings", ())]
    return SweepResult(leaderboards)


def _read_model(stored: StoreReader, dataset: str, model: str, entry: Mapping[str, Any]) -> ModelResult:
    name = key(dataset, model)
    result = stored.result(name)
    refitted = (layout.search_folder(stored.folder, name) / layout.MODEL).exists()
    return ModelResult(
        result=result,
        untuned=stored.result(key(dataset, model, UNTUNED)) if entry["own"] is None else None,
        untuned_labels=entry["own"],
        assessments={kind: Assessment.read(stored, key(dataset, model, kind)) for kind in entry["assessed"]},
        error=entry["error"] or (why_no_winner(result) if is_over(result) else None),
        search=result,
        load_estimator=partial(stored.load_model, name) if refitted else None,
    )
