"""One search's history: proposing candidates, judging them, and knowing when to stop.

Every decision reads the trials in their own order, never in the order in which they finished. That is
what makes a seeded search repeat on any number of workers, and a resumed one end as an unbroken one does.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from math import inf, isnan, nan
from statistics import fmean
from typing import Any

from orchestrator.evaluation.context import WarningCounts
from orchestrator.evaluation.pooling import pooled_scores
from orchestrator.results.records import FoldResult, SearchMetadata, Status, TrialOutcome, sign_of
from orchestrator.results.result import Result
from orchestrator.results.storage import Journal
from orchestrator.scheduling.plan import Plan
from orchestrator.scheduling.race import Race
from orchestrator.scheduling.sharing import ladder_of
from orchestrator.scheduling.trial import Trial

_FIRST_WINDOW = 4
_WINDOW_GROWTH = 16
#: A time budget stops waiting for a first complete candidate once this many have failed.
FAILURES_WAITED_FOR = 4


class Search:
    def __init__(self, plan: Plan, journal: Journal | None = None) -> None:
        self.plan, self.journal = plan, journal
        self.about = replace(plan.about, backend=journal.backend) if journal else plan.about
        self.trials: list[Trial] = []
        self.warned = WarningCounts()
        self.ended = self.failures = 0
        #: The best complete candidate so far.
        self.best: Trial | None = None
        self.best_gain = -inf
        self.stop_reason: str | None = None
        self.raced = bool(plan.about.race_order)
        #: Whether a candidate has to wait for the results of earlier ones.
        self.sequential = self.raced or plan.searcher.adaptive
        self._study = plan.searcher.start(
            replace(plan.problem, seed=journal.seed) if journal else plan.problem
        )
        self.size = min((n for n in (self._study.size, plan.budget.n_trials) if n is not None), default=None)
        self._race = Race(plan.job.splits, plan.searcher.adaptive)
        self._order = plan.about.race_order or range(plan.about.n_splits)
        self._sign = sign_of(plan.about.direction)
        self._exhausted = self._some_cut_short = False
        self._settled = self._told = 0
        self._leader, self._leading_gain = -1, -inf
        self._started: float | None = None
        self._earlier = journal.elapsed if journal else 0.0
        self._stored_params = list(journal.proposals) if journal else []
        self._stored: dict[int, list[FoldResult]] = {}
        if journal:
            journal.clock = lambda: self.elapsed
            for record in journal.records:
                self._stored.setdefault(record.trial, []).append(record)

    def start_clock(self, since: float | None = None) -> None:
        self._started = self._started or since or time.monotonic()

    def refund(self, seconds: float) -> None:
        if self._started:
            self._started += seconds

    def stop_clock(self) -> None:
        self._earlier, self._started = self.elapsed, None

    @property
    def elapsed(self) -> float:
        started = self._started
        return self._earlier + (time.monotonic() - started if started else 0.0)

    @property
    def replaying(self) -> bool:
        return len(self.trials) < len(self._stored_params) and self.can_propose

    @property
    def seconds_left(self) -> float:
        budget, spent = self.plan.budget.seconds, self.journal and self.journal.spent_budget
        if budget is None:
            return inf
        # A search stops early enough for its refit, and repeating the call is not to use up the rest.
        return 0.0 if spent and budget <= spent else budget - self.elapsed

    @property
    def can_propose(self) -> bool:
        if self.stop_reason or self._exhausted or len(self.trials) == self.size:
            return False
        return not self.sequential or self._horizon() <= self._settled

    def window(self) -> int:
        return self.plan.window or _FIRST_WINDOW + len(self.trials) // _WINDOW_GROWTH

    def _horizon(self) -> int:
        """How many results the next candidate is to know."""
        return len(self.trials) + 1 - self.window()

    def propose(self) -> Trial | None:
        number = len(self.trials)
        while self.sequential and self._told < self._horizon():
            self._tell(self.trials[self._told])
            self._told += 1
        if number < len(self._stored_params):
            params = self._stored_params[number]
            self._study.replay(params)
        elif (asked := self._study.ask()) is None:
            self._exhausted = True
            self._check_end()
            return None
        else:
            params = dict(asked)
            if self.journal:
                self.journal.propose(params)
        self.trials.append(trial := Trial(number, params, self._order, self._race.rule))
        for record in self._stored.pop(number, ()):
            self._take(trial, record)
        if not self._order:
            self._settle(trial, TrialOutcome(number, "complete", 0), None)
        self._replay_cuts()
        return trial

    def _replay_cuts(self) -> None:
        """A candidate that was cut short stays so if later proposals were made without its score."""
        while self.journal and len(self.trials) < len(self._stored_params) and self.sequential:
            if self.stop_reason or self._horizon() <= self._settled:
                return
            if not self.journal.was_pruned(self._settled):
                return
            self.cut_short(self.trials[self._settled])

    def _tell(self, trial: Trial) -> None:
        if self.raced and trial.verdict and trial.verdict.status == "complete":
            self._race.add(trial.gains)
        self._study.tell(trial.number, trial.gain)
        job = self.plan.job
        if trial.gain is not None and not job.scoring.pooled and (ladder := ladder_of(job, trial.params)):
            for rung, gain in trial.free_gains(self.about.metric, self._sign).items():
                self._study.hint({**trial.params, ladder: rung}, gain)

    def record(self, record: FoldResult) -> Trial:
        trial = self.trials[record.trial]
        if trial.verdict is None and record.fold not in trial.records:
            if self.journal:
                self.journal.record(record)
            self._take(trial, record)
        return trial

    def _take(self, trial: Trial, record: FoldResult) -> None:
        if trial.verdict is not None:
            return
        trial.records[record.fold] = record
        self.about = self.about.with_metrics(record.test)
        if record.lost_worker:
            self._settle(trial, TrialOutcome(trial.number, record.status, len(self._order)), None)
        elif status := trial.read(self.about.metric, self._sign, self.raced):
            self._judge(trial, status)

    def _judge(self, trial: Trial, status: Status) -> None:
        pooled, gain = None, trial.estimate(trial.gains)
        if self.plan.job.scoring.pooled:
            pooled = self._pool(trial)
            gain = self._sign * pooled.get(self.about.metric, nan)
            status = "failed" if isnan(gain) else "complete"
        verdict = TrialOutcome(trial.number, status, len(trial.gains), pooled)
        self._settle(trial, verdict, None if status == "failed" else gain)

    def _pool(self, trial: Trial) -> dict[str, float]:
        packed = [trial.records[fold].predictions for fold in range(len(self._order))]
        trial.records = {fold: record._replace(predictions=None) for fold, record in trial.records.items()}
        if any(fold is None for fold in packed):
            return {}
        scores, errors = pooled_scores(self.plan.job, list(filter(None, packed)))
        if errors and self.plan.job.raises:
            raise errors[0]
        self.warned.update((UserWarning, f"Pooled scoring failed: {error}") for error in errors)
        return scores

    def _settle(self, trial: Trial, verdict: TrialOutcome, gain: float | None) -> None:
        trial.verdict, trial.gain = verdict, gain
        self.ended += 1
        self.failures += verdict.status in ("failed", "timeout")
        if verdict.status == "complete" and gain is not None and (not self.best or gain > self.best_gain):
            self.best, self.best_gain = trial, gain
        if self.journal:
            self.journal.settle(verdict)
        while (
            not self.stop_reason and self._settled < len(self.trials) and self.trials[self._settled].verdict
        ):
            self._settled += 1
            self._check_rules(self.trials[self._settled - 1])
        self._check_end()

    def _check_rules(self, trial: Trial) -> None:
        budget = self.plan.budget
        complete = trial.verdict is not None and trial.verdict.status == "complete"
        if complete and trial.gain is not None and trial.gain > self._leading_gain:
            self._leader, self._leading_gain = trial.number, trial.gain
        if budget.target_score is not None and self._leading_gain >= self._sign * budget.target_score:
            self.stop_reason = "target_score"
        elif budget.patience is not None and trial.number - self._leader >= budget.patience:
            self.stop_reason = "patience"

    def _check_end(self) -> None:
        if self.stop_reason or self._settled < len(self.trials):
            return
        if self._exhausted or len(self.trials) == self._study.size:
            self.stop_reason = "exhausted"
        elif len(self.trials) == self.size:
            self.stop_reason = "n_trials"
        if self.stop_reason and self._some_cut_short:
            self.stop_reason = "time_budget"

    def cut_short(self, trial: Trial) -> None:
        """It counts as pruned. A resume with more time takes it up again."""
        if trial.verdict is None:
            self._some_cut_short = True
            self._settle(trial, TrialOutcome(trial.number, "pruned", len(self._order)), None)

    def run_out_of_time(self) -> None:
        self.stop_reason = "time_budget"
        for trial in self.trials:
            if trial.records or (self.journal and self.journal.was_pruned(trial.number)):
                self.cut_short(trial)

    def ran_on(self, backend: str) -> None:
        if self.about.backend != backend:
            self.about = replace(self.about, backend=backend)

    def describe(self, numbers: Sequence[int]) -> dict[str, Any]:
        """How the best of some candidates stands. As in the tables, only a complete one has mean scores."""
        complete = [n for n in numbers if (end := self.trials[n].verdict) and end.status == "complete"]
        trial = self.trials[max(complete, key=lambda n: self.trials[n].gain or 0.0, default=numbers[0])]
        means = dict.fromkeys(self.about.metrics, nan)
        if complete and trial.verdict:
            folds = [record.test for record in trial.records.values()]
            means |= trial.verdict.pooled or {m: fmean(fold.get(m, nan) for fold in folds) for m in means}
        return {
            "search": self.plan.name,
            "candidate": trial.number,
            "status": trial.verdict.status if trial.verdict else "unfinished",
            "n_folds": len(trial.records),
            **{f"mean_test_{metric}": mean for metric, mean in means.items()},
            "mean_test_score": means[self.about.metric],
        }

    def result(self) -> Result:
        return Result(
            self._summary(),
            [trial.params for trial in self.trials],
            [trial.verdict for trial in self.trials if trial.verdict],
            [record for trial in self.trials for record in trial.records.values()],
        )

    def _summary(self) -> SearchMetadata:
        warnings = dict(self.journal.warnings) if self.journal else {}
        for (category, text), count in self.warned.items():
            key = f"{category.__name__}: {text}"
            warnings[key] = warnings.get(key, 0) + count
        # Which trials ran ahead of the one that met a stopping rule differs from machine to machine.
        kept = self._settled if self.stop_reason in ("patience", "target_score") else len(self.trials)
        reason = self.stop_reason or "unfinished"
        spent = self.plan.budget.seconds if reason == "time_budget" else None
        about = replace(self.about, stop_reason=reason, elapsed=self.elapsed, time_budget=spent)
        return replace(about, warnings=warnings, n_kept=kept)
