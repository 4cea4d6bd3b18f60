"""The tasks of one search: those that wait for a worker, and the batches that workers hold.

A task is one fold of a group of candidates that share work. Often the group is a single candidate.
"""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from math import inf

from orchestrator.evaluation.job import Batch, Candidate, FitStart, Task
from orchestrator.results.records import FoldResult
from orchestrator.scheduling.race import Trial
from orchestrator.scheduling.search import Search
from orchestrator.scheduling.sharing import Sharing, SharingKeys, sub_model_sizes

#: How many candidates are proposed at first when a stopping rule may make most of them needless.
_FIRST_PROPOSALS = 256
#: Under a time budget, a candidate shares no fit with one that is this many times as expensive.
_COST_RATIO = 10
#: Under a time budget, these go before their turn: the cheapest candidate, then the cheap part of each group.
_CHEAPEST, _CHEAP, _IN_TURN = range(3)


def first_trial(task: Task) -> int:
    """The number of a task's first candidate, which stands for the group."""
    return task.candidates[0].trial


@dataclass(eq=False)
class RunningBatch:
    """The driver's record of a batch that a worker holds."""

    batch: Batch
    #: How many of its fits have not been reported.
    n_fits: int
    #: How many workers shared the work when it was made, and how long its worker would take to replace.
    n_workers: int
    restart_seconds: float
    #: When the worker last reported, by `time.time`, and the fit that it said would come next.
    last_report: float
    next_fit: FitStart | None = None


class TaskQueue:
    """Turns one search's candidates into tasks, and passes the results back to it.

    The earliest candidate's tasks come first, so that candidates finish in order. The tasks of one
    candidate, or those that use one cached step, can be taken out of turn.
    """

    def __init__(self, job: int, search: Search, sharing: Sharing, seed: int) -> None:
        #: The search's position in the run, and the seed of its fits.
        self.job, self.seed = job, seed
        self.search = search
        #: How many fits wait here, are with a worker, and are done; and how long the last took in all.
        self.fits_waiting = self.fits_running = self.fits_done = 0
        self.seconds_spent = 0.0
        #: The longest that it took to fit a step for the cache.
        self.slowest_step = 0.0
        #: Trials that share no fit from now on.
        self.unshared: set[int] = set()
        #: Whether the job cannot be sent to another process.
        self.caller_only = False
        #: By trial and fold: the blame for lost workers, and how many were lost with no fit to blame.
        self.blame = Counter[tuple[int, int]]()
        self.unexplained_failures = Counter[tuple[int, int]]()
        self._suspects: set[tuple[int, int]] = set()

        self._sharing = sharing
        self._n_folds = len(search.plan.job.splits)
        self._keys: dict[int, SharingKeys] = {}
        self._ranks: dict[int, int] = {}
        #: The unfinished candidates of a sequential search, whose folds are queued a few at a time.
        self._open: dict[int, Candidate] = {}
        # Each waiting task has an id. The three indexes hold ids, and skip those that have been taken.
        self._ids = count()
        self._waiting: dict[int, Task] = {}
        self._heap: list[tuple[int, int, int]] = []
        self._by_trial: dict[int, list[int]] = {}
        self._by_cache_key: dict[Hashable, deque[int]] = {}

    @property
    def n_tasks(self) -> int:
        return len(self._waiting)

    def push(self, task: Task) -> None:
        task_id, trial = next(self._ids), first_trial(task)
        self._waiting[task_id] = task
        self.fits_waiting += len(task.candidates)
        heappush(self._heap, (self._ranks.get(trial, _IN_TURN), trial, task_id))
        self._by_trial.setdefault(trial, []).append(task_id)
        cache_key = self._keys[trial].cache_key
        # Following a cached step leaves many candidates half done, which is waste if the search may stop.
        if cache_key is not None and not self.search.plan.budget.may_stop_early:
            self._by_cache_key.setdefault((cache_key, task.fold), deque()).append(task_id)

    def pop(self) -> Task | None:
        """The next task in turn."""
        while self._heap:
            if task := self._take(heappop(self._heap)[-1]):
                return task
        return None

    def pop_with_cache_of(self, other: Task) -> Task | None:
        """The next task that uses the same cached step on the same fold."""
        ids = self._by_cache_key.get((self._keys[first_trial(other)].cache_key, other.fold))
        while ids:
            if task := self._take(ids.popleft()):
                return task
        return None

    def pop_of_trial(self, trial: int) -> Task | None:
        """The next fold of one candidate, with its group."""
        ids = self._by_trial.get(trial)
        while ids:
            if task := self._take(ids.pop(0)):
                return task
        return None

    def _take(self, task_id: int) -> Task | None:
        task = self._waiting.pop(task_id, None)
        if task is not None:
            self.fits_waiting -= len(task.candidates)
        return task

    def propose(self) -> None:
        """Queue one more candidate of a sequential search. Of any other, queue many at once, in groups."""
        search = self.search
        is_first = not self._keys
        wanted = max(_FIRST_PROPOSALS, len(search.trials)) if search.plan.budget.may_stop_early else inf
        groups: dict[Hashable, list[Candidate]] = {}
        while search.can_propose and (wanted > 0 or search.replaying) and (trial := search.propose()):
            if trial.outcome is not None:
                continue
            wanted -= 1
            candidate = self._candidate(trial)
            if search.sequential:
                self._open[trial.number] = candidate
                self._queue_next_folds(trial)
                if not search.replaying:
                    return
            else:
                groups.setdefault(self._keys[trial.number].sharing_key, []).append(candidate)
        self._queue_groups(list(groups.values()), is_first)

    def _candidate(self, trial: Trial) -> Candidate:
        plan = self.search.plan
        keys = self._keys[trial.number] = self._sharing.keys(plan.job, trial.params)
        sizes = sub_model_sizes(plan.job, trial.params, plan.problem.space) if plan.searcher.adaptive else ()
        return Candidate(trial.number, trial.params, keys.prefixes, sizes)

    def _queue_groups(self, groups: Sequence[list[Candidate]], is_first: bool) -> None:
        """Under a time budget the cheapest candidate goes first, alone, so that there is an answer soon."""
        cheapest = None
        if is_first and groups and self.search.plan.budget.seconds is not None:
            cheapest = min((candidate for group in groups for candidate in group), key=self._cost)
        for group in groups:
            shares = True if len(group) > 1 else None
            others = [candidate for candidate in group if candidate is not cheapest]
            if cheapest is not None and len(others) < len(group):
                self._ranks[cheapest.trial] = _CHEAPEST
                self._queue([cheapest], range(self._n_folds), shares)
            parts = self._split_by_cost(others)
            self._ranks.update({candidate.trial: _CHEAP for part in parts[:-1] for candidate in part})
            for part in parts:
                self._queue(part, range(self._n_folds), shares)

    def _cost(self, candidate: Candidate) -> float:
        guess = self.search.plan.problem.cost
        return guess(dict(candidate.params)) if guess else 1.0

    def _split_by_cost(self, group: list[Candidate]) -> list[list[Candidate]]:
        """Cheap parts first. A shared fit takes as long as its largest model, maybe too long."""
        if self.search.plan.budget.seconds is None or len(group) < 2:
            return [group] if group else []
        costs = [self._cost(candidate) for candidate in group]
        limit = max(costs) / _COST_RATIO
        cheap = [candidate for candidate, cost in zip(group, costs, strict=True) if cost <= limit]
        rest = [candidate for candidate, cost in zip(group, costs, strict=True) if cost > limit]
        return [*self._split_by_cost(cheap), rest]

    def _queue(self, group: Sequence[Candidate], folds: Iterable[int], shares: bool | None = None) -> None:
        trials = self.search.trials
        for fold in folds:
            if candidates := tuple([each for each in group if fold not in trials[each.trial].folds]):
                self.push(Task(fold, candidates, shares))

    def _queue_next_folds(self, trial: Trial, extra: int = 0) -> None:
        """Queue the folds that the trial is sure to need, or else `extra` more than it has had."""
        sure = self._n_folds if trial.rule is None else max(len(trial.gains) + 1, trial.rule.min_folds)
        end = min(max(sure, trial.n_queued + extra), self._n_folds)
        self._queue([self._open[trial.number]], trial.order[trial.n_queued : end])
        trial.n_queued = end

    def run_ahead(self) -> None:
        """Give an idle worker a fold that a race may turn out not to need, of the candidate furthest on."""
        trials = [self.search.trials[number] for number in self._open]
        trials = [trial for trial in trials if trial.n_queued < self._n_folds]
        if trials:
            furthest = min(trials, key=lambda trial: trial.n_queued - 2 * len(trial.gains))
            self._queue_next_folds(furthest, extra=1)

    def add_result(self, result: FoldResult) -> None:
        self.fits_done += 1
        self.seconds_spent += result.finished - result.started
        trial = self.search.add_result(result)
        if trial.outcome is not None:
            self._open.pop(trial.number, None)
        elif trial.number in self._open:
            self._queue_next_folds(trial)

    def cut_short(self, trial: int) -> None:
        """Give up a candidate for which the time budget has no room."""
        self._open.pop(trial, None)
        self.search.cut_short(self.search.trials[trial])

    def give_up(self, fit: FitStart) -> None:
        """A fit was too slow for the time budget. If it was shared, each candidate gets a try on its own."""
        self.unshared.update(fit.trials)
        if len(fit.trials) == 1:
            self.cut_short(fit.trials[0])

    def still_needed(self, task: Task) -> Task | None:
        """The part of a task that is still to do."""
        trials = self.search.trials
        candidates = tuple([each for each in task.candidates if trials[each.trial].needs(task.fold)])
        if len(candidates) == len(task.candidates):
            return task
        return task._replace(candidates=candidates) if candidates else None

    def is_divisible(self, task: Task) -> bool:
        return self._keys[first_trial(task)].divisible

    def mark_suspect(self, tasks: Iterable[Task]) -> None:
        """A worker was lost while it held these, so they are to run with a report before each fit."""
        self._suspects.update((each.trial, task.fold) for task in tasks for each in task.candidates)

    def any_suspect(self, tasks: Iterable[Task]) -> bool:
        return bool(self._suspects) and any(
            (first_trial(each), each.fold) in self._suspects for each in tasks
        )

    @property
    def seconds_per_fit(self) -> float | None:
        """None until a fit has been timed."""
        return max(self.seconds_spent / self.fits_done, 1e-6) if self.fits_done else None

    @property
    def fits_left(self) -> float:
        """An estimate, which allows for what racing has saved so far."""
        search = self.search
        unproposed = search.size - len(search.trials) if search.size else _FIRST_PROPOSALS
        folds_each: float = self._n_folds
        if search.raced and search.n_finished:
            folds_each = min(self.fits_done / search.n_finished, self._n_folds)
        return self.fits_waiting + self.fits_running + unproposed * max(folds_each, 1)

    @property
    def parallel_candidates(self) -> int:
        """How many candidates could be under way now."""
        search = self.search
        left = search.size - search.n_finished if search.size else _FIRST_PROPOSALS
        return min(left, search.window()) if search.sequential else left

    @property
    def parallel_fits(self) -> int:
        """How many workers the search could keep busy now."""
        return self.parallel_candidates * self._n_folds
