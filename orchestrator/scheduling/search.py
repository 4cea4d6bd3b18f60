"""One search's history: proposing candidates, judging them, and knowing when to stop.

Every decision reads the trials in their own order, never in the order in which they finished. That is
what makes a seeded search repeat on any number of workers, and a resumed one end as an unbroken one does.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf, isnan, nan
from types import MappingProxyType
from typing import Any

import numpy as np

from orchestrator.evaluation.context import WarningCounts
from orchestrator.evaluation.pooling import pooled_scores
from orchestrator.results.records import FoldResult, Status, TrialOutcome, sign_of
from orchestrator.results.result import Result
from orchestrator.results.storage import Journal
from orchestrator.scheduling import events
from orchestrator.scheduling.plan import Plan, is_worth_retrying
from orchestrator.scheduling.race import Race, Trial
from orchestrator.scheduling.sharing import sub_model_parameter

#: The default window starts at this many candidates, and grows by one for every so many proposed.
_FIRST_WINDOW = 4
_WINDOW_GROWTH = 16


class Search:
    """The state of one running search. It knows nothing of workers, and tells its `listeners` what happens.

    With a journal it resumes: stored proposals and folds are replayed in place of asking and fitting.
    Folds that failed are fitted again, and their stored results stand until new ones arrive.
    """

    def __init__(self, plan: Plan, journal: Journal | None = None) -> None:
        self.plan = plan
        self.journal = journal
        self.about = plan.about
        self.listeners: list[events.SearchListener] = []
        self.trials: list[Trial] = []
        self.warned = WarningCounts()
        self.n_finished = 0
        self.n_failed = 0
        #: The best complete trial so far.
        self.best: Trial | None = None
        self.stop_reason: str | None = None
        #: What its fits are seeded from; None if that is still to be drawn.
        self.fit_seed = plan.job.seed
        self.raced = bool(plan.about.race_order)
        #: Whether a candidate has to wait for the results of earlier ones.
        self.sequential = self.raced or plan.searcher.adaptive

        self._race = Race(plan.job.splits, plan.searcher.adaptive)
        self._fold_order = plan.about.race_order or range(plan.about.n_splits)
        self._sign = sign_of(plan.about.direction)
        self._exhausted = False
        self._some_cut_short = False
        #: How many trials from the first on have all finished, and of how many the searcher has been told.
        self._n_in_order = 0
        self._n_told = 0
        #: The best of the first `_n_in_order` trials. Unlike `best`, it does not depend on timing.
        self._leader, self._leading_gain = -1, -inf
        self._clock_started: float | None = None
        self._earlier_seconds = 0.0
        self._stored_params: list[dict[str, Any]] = []
        self._stored_folds: dict[int, list[FoldResult]] = {}
        self._stored_failures: dict[int, list[FoldResult]] = {}

        problem = plan.problem
        if journal:
            problem = replace(problem, seed=journal.seed)
            self._attach(journal)
        self._study = plan.searcher.start(problem)
        #: How many candidates there will be at most; None if there is no limit.
        self.size = min((n for n in (self._study.size, plan.budget.n_trials) if n is not None), default=None)

    def _attach(self, journal: Journal) -> None:
        self.about = replace(self.about, backend=journal.backend)
        self._earlier_seconds = journal.elapsed
        self._stored_params = list(journal.proposals)
        if self.fit_seed is None:
            self.fit_seed = journal.fit_seed
        for result in journal.records:
            stored = self._stored_failures if is_worth_retrying(result, self.plan) else self._stored_folds
            stored.setdefault(result.trial, []).append(result)
        journal.clock = lambda: self.elapsed
        self.listeners.append(partial(events.write_to_journal, journal))

    def emit(self, event: events.SearchEvent) -> None:
        for listener in self.listeners:
            listener(event)

    def start_clock(self, since: float | None = None) -> None:
        self._clock_started = self._clock_started or since or time.monotonic()

    def exclude_time(self, seconds: float) -> None:
        if self._clock_started:
            self._clock_started += seconds

    def stop_clock(self) -> None:
        self._earlier_seconds, self._clock_started = self.elapsed, None

    @property
    def elapsed(self) -> float:
        """Seconds spent searching, including those before a resume."""
        started = self._clock_started  # Read once, since the storage thread calls this too.
        return self._earlier_seconds + (time.monotonic() - started if started else 0.0)

    @property
    def seconds_left(self) -> float:
        budget = self.plan.budget.seconds
        if budget is None:
            return inf
        # A search stops early enough for its refit, and repeating the call is not to use up the rest.
        spent = self.journal and self.journal.spent_budget
        return 0.0 if spent and budget <= spent else budget - self.elapsed

    @property
    def replaying(self) -> bool:
        return len(self.trials) < len(self._stored_params) and self.can_propose

    @property
    def can_propose(self) -> bool:
        if self.stop_reason or self._exhausted or len(self.trials) == self.size:
            return False
        return not self.sequential or self._results_needed() <= self._n_in_order

    def window(self) -> int:
        """How many candidates of a sequential search may be under way at once."""
        return self.plan.window or _FIRST_WINDOW + len(self.trials) // _WINDOW_GROWTH

    def _results_needed(self) -> int:
        """The next candidate is proposed knowing the results of exactly this many trials."""
        return len(self.trials) + 1 - self.window()

    def propose(self) -> Trial | None:
        """The next trial, or None if the searcher has no more. A stored one may have finished already."""
        number = len(self.trials)
        while self.sequential and self._n_told < self._results_needed():
            self._tell(self.trials[self._n_told])
            self._n_told += 1
        if number < len(self._stored_params):
            params = self._stored_params[number]
            self._study.replay(params)
        elif (asked := self._study.ask()) is None:
            self._exhausted = True
            self._stop_if_all_finished()
            return None
        else:
            params = dict(asked)
            self.emit(events.CandidateProposed(number, MappingProxyType(params)))
        trial = Trial(number, params, self._fold_order, self._race.rule)
        self.trials.append(trial)
        for result in self._stored_folds.pop(number, ()):
            if trial.outcome is None:
                self._apply(trial, result)
        if not self._fold_order:
            self._finish(trial, TrialOutcome(number, "complete", 0), None)
        self._replay_cuts()
        return trial

    def _replay_cuts(self) -> None:
        """Do not go on with a candidate that ran out of time, if the stored search moved on without it.

        The searcher made its later proposals without that candidate's score, and the replay must match them.
        """
        while self.journal and len(self.trials) < len(self._stored_params) and self.sequential:
            if self.stop_reason or self._results_needed() <= self._n_in_order:
                return
            if not self.journal.was_cut_short(self._n_in_order):
                return
            self.cut_short(self.trials[self._n_in_order])

    def _finish_replay(self) -> None:
        """A search that ends while a retry holds up its replay still has all that was stored."""
        self.stop_reason = None
        failures, self._stored_failures = self._stored_failures, {}
        for number, results in failures.items():
            if number >= len(self.trials):
                self._stored_folds.setdefault(number, []).extend(results)
                continue
            for result in results:
                if self.trials[number].needs(result.fold):
                    self._apply(self.trials[number], result)
        while not self.stop_reason and len(self.trials) < min(len(self._stored_params), self.size or inf):
            if self.can_propose:
                self.propose()
            else:
                self.cut_short(self.trials[self._n_in_order])

    def _tell(self, trial: Trial) -> None:
        if self.raced and trial.complete:
            self._race.add(trial.gains)
        self._study.tell(trial.number, trial.gain)
        if trial.gain is None or self.plan.job.scoring.pooled:
            return
        if name := sub_model_parameter(self.plan.job, trial.params):
            for size, gain in trial.sub_model_gains(self.about.metric, self._sign).items():
                self._study.hint({**trial.params, name: size}, gain)

    def add_result(self, result: FoldResult) -> Trial:
        """Take in a fold's result, unless it is a repeat or its trial has finished. Returns that trial."""
        trial = self.trials[result.trial]
        if trial.needs(result.fold):
            if self.listeners:
                self.emit(events.FoldFinished(MappingProxyType(trial.params), result))
            self._apply(trial, result)
        return trial

    def _apply(self, trial: Trial, result: FoldResult) -> None:
        trial.folds[result.fold] = result
        self.about = self.about.with_metrics(result.test)
        if result.lost_worker:
            self._finish(trial, TrialOutcome(trial.number, result.status, len(self._fold_order)), None)
        elif status := trial.read_folds(self.about.metric, self._sign, self.raced):
            self._score(trial, status)

    def _score(self, trial: Trial, status: Status) -> None:
        pooled, gain = None, trial.mean_gain(trial.gains)
        if self.plan.job.scoring.pooled:
            pooled = self._pool(trial)
            gain = self._sign * pooled.get(self.about.metric, nan)
            status = "failed" if isnan(gain) else "complete"
        outcome = TrialOutcome(trial.number, status, len(trial.gains), pooled)
        self._finish(trial, outcome, None if status == "failed" else gain)

    def _pool(self, trial: Trial) -> dict[str, float]:
        """Score all of a trial's out-of-fold predictions together, and free them."""
        predictions = [trial.folds[fold].predictions for fold in range(len(self._fold_order))]
        trial.folds = {fold: result._replace(predictions=None) for fold, result in trial.folds.items()}
        if any(fold is None for fold in predictions):
            return {}
        scores, errors = pooled_scores(self.plan.job, list(filter(None, predictions)))
        if errors and self.plan.job.raises:
            raise errors[0]
        self.warned.update((UserWarning, f"Pooled scoring failed: {error}") for error in errors)
        return scores

    def _finish(self, trial: Trial, outcome: TrialOutcome, gain: float | None) -> None:
        trial.outcome, trial.gain = outcome, gain
        for result in self._stored_failures.pop(trial.number, ()):
            trial.folds.setdefault(result.fold, result)
        self.n_finished += 1
        if outcome.status in ("failed", "timeout"):
            self.n_failed += 1
        best_gain = self.best.gain if self.best else None
        if trial.complete and gain is not None and (best_gain is None or gain > best_gain):
            self.best = trial
        score = None if gain is None else self._sign * gain
        self.emit(events.TrialFinished(MappingProxyType(trial.params), outcome, score))
        while not self.stop_reason and self._n_in_order < len(self.trials):
            following = self.trials[self._n_in_order]
            if following.outcome is None:
                break
            self._n_in_order += 1
            self._apply_stopping_rules(following)
        self._stop_if_all_finished()

    def _apply_stopping_rules(self, trial: Trial) -> None:
        budget = self.plan.budget
        if trial.complete and trial.gain is not None and trial.gain > self._leading_gain:
            self._leader, self._leading_gain = trial.number, trial.gain
        if budget.target_score is not None and self._leading_gain >= self._sign * budget.target_score:
            self.stop_reason = "target_score"
        elif budget.patience is not None and trial.number - self._leader >= budget.patience:
            self.stop_reason = "patience"

    def _stop_if_all_finished(self) -> None:
        if self.stop_reason or self._n_in_order < len(self.trials):
            return
        if self._exhausted or len(self.trials) == self._study.size:
            self.stop_reason = "exhausted"
        elif len(self.trials) == self.size:
            self.stop_reason = "n_trials"
        if self.stop_reason and self._some_cut_short:
            self.stop_reason = "time_budget"

    def cut_short(self, trial: Trial) -> None:
        """End a trial for lack of time. It counts as pruned, but a resume with more time goes on with it."""
        if trial.outcome is None:
            self._some_cut_short = True
            self._finish(trial, TrialOutcome(trial.number, "pruned", len(self._fold_order)), None)

    def run_out_of_time(self) -> None:
        self._finish_replay()
        self.stop_reason = self.stop_reason or "time_budget"
        for trial in self.trials:
            if trial.folds or (self.journal and self.journal.was_pruned(trial.number)):
                self.cut_short(trial)

    def set_backend(self, backend: str) -> None:
        if self.about.backend != backend:
            self.about = replace(self.about, backend=backend)

    def describe(self, numbers: Sequence[int]) -> dict[str, Any]:
        """The best of some trials, as a row for Tune's loggers."""
        trials = [self.trials[number] for number in numbers]
        complete = [trial for trial in trials if trial.complete]
        best = max(complete, key=lambda trial: trial.gain or 0.0, default=trials[0])
        means = best.mean_scores(self.about.metrics)
        return {
            "search": self.plan.name,
            "candidate": best.number,
            "status": best.outcome.status if best.outcome else "unfinished",
            "n_folds": len(best.folds),
            **{f"mean_test_{metric}": mean for metric, mean in means.items()},
            "mean_test_score": means[self.about.metric],
        }

    def result(self) -> Result:
        if (reason := self.stop_reason) in ("interrupted", "error"):
            with suppress(Exception):  # The error that ended the search, such as a full disk, may come again.
                self._finish_replay()
            self.stop_reason = reason
        warnings = dict(self.journal.warnings) if self.journal else {}
        for (category, text), count in self.warned.items():
            key = f"{category.__name__}: {text}"
            warnings[key] = warnings.get(key, 0) + count
        # Which trials ran ahead of the one that met a stopping rule differs from machine to machine.
        stopped_by_rule = self.stop_reason in ("patience", "target_score")
        about = replace(
            self.about,
            stop_reason=self.stop_reason or "unfinished",
            n_kept=self._n_in_order if stopped_by_rule else len(self.trials),
            elapsed=self.elapsed,
            time_budget=self.plan.budget.seconds if self.stop_reason == "time_budget" else None,
            warnings=warnings,
        )
        return Result(
            about,
            [trial.params for trial in self.trials],
            [trial.outcome for trial in self.trials if trial.outcome],
            [result for trial in self.trials for result in trial.folds.values()],
        )


def fit_seeds(searches: Sequence[Search]) -> list[int]:
    """The seed of each search's fits. Unseeded searches share one draw, which a resume takes up again."""
    unseeded = [search for search in searches if search.plan.job.seed is None]
    drawn = next((search.fit_seed for search in unseeded if search.fit_seed is not None), None)
    if drawn is None:
        drawn = int(np.random.randint(2**31)) if unseeded else 0
    for search in unseeded:
        if search.journal and search.fit_seed is None:
            search.journal.keep_fit_seed(drawn)
    return [drawn if search.fit_seed is None else search.fit_seed for search in searches]
