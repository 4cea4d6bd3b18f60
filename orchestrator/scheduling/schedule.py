"""Turns one search's candidates into tasks of work, and what comes back into its history."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from orchestrator.evaluation.job import FitStart, Task
from orchestrator.results.records import FoldResult
from orchestrator.scheduling.backlog import Backlog, Work
from orchestrator.scheduling.search import Search
from orchestrator.scheduling.sharing import Kinship, Sharing
from orchestrator.scheduling.trial import Trial

#: How many candidates are proposed at first when a stopping rule may make most of them needless.
_FIRST_PROPOSALS = 256
#: Under a time budget, a candidate shares no fit with one that is this many times as expensive.
_COST_RATIO = 10


class Schedule:
    def __init__(self, search: Search, sharing: Sharing) -> None:
        self.search, self.backlog = search, Backlog()
        #: Fits that are with a worker; and the fits done, with the seconds that they took.
        self.running = self.fits = 0
        self.seconds = 0.0
        #: The longest that it took to fit a step for the cache.
        self.slowest_step = 0.0
        self.losses: Counter[tuple[int, int]] = Counter()
        #: Candidates that share no fit from now on.
        self.unshared: set[int] = set()
        #: Whether its job cannot be sent to another process.
        self.caller_only = False
        #: Whether the search and its refit have ended.
        self.over = False
        self._sharing = sharing
        self._n_folds = len(search.plan.job.splits)
        self._open: dict[int, Kinship] = {}
        self._begun = False

    def propose(self) -> None:
        """Queue one more candidate if each waits on others, else many at once, grouped into families."""
        search = self.search
        limit = max(_FIRST_PROPOSALS, len(search.trials)) if search.plan.budget.may_stop_early else None
        families: dict[Hashable, list[Kinship]] = {}
        count = 0
        while search.can_propose and (search.replaying or count != limit) and (trial := search.propose()):
            if trial.verdict is not None:
                continue
            count = min(count + 1, limit or count + 1)
            ladders = search.plan.problem.space if search.plan.searcher.adaptive else None
            kinship = self._sharing.kinship(search.plan.job, trial.number, trial.params, ladders)
            if search.sequential:
                self._open[trial.number] = kinship
                self._follow(trial)
                if not search.replaying:
                    return
            else:
                families.setdefault(kinship.family, []).append(kinship)
        self._queue_families(list(families.values()))

    def _queue_families(self, families: Sequence[Sequence[Kinship]]) -> None:
        """Under a time budget the cheapest candidate goes first, alone, so that there is an answer soon."""
        folds, plan = range(self._n_folds), self.search.plan
        first = None
        if plan.budget.seconds is not None and families and not self._begun:
            first = min((kinship for family in families for kinship in family), key=self._cost)
        self._begun = True
        for family in families:
            shares = len(family) > 1 or None
            if first is not None and any(kinship is first for kinship in family):
                self._queue([first], folds, shares, priority=2)
            parts = self._by_cost([kinship for kinship in family if kinship is not first])
            for part in parts:
                self._queue(part, folds, shares, priority=int(part is not parts[-1]))

    def _cost(self, kinship: Kinship) -> float:
        guess = self.search.plan.problem.cost
        return guess(dict(kinship.candidate.params)) if guess else 1.0

    def _by_cost(self, family: list[Kinship]) -> list[list[Kinship]]:
        """A shared fit takes as long as its largest member, for which a budget may have no time."""
        if self.search.plan.budget.seconds is None or len(family) < 2:
            return [family] if family else []
        costs = [self._cost(kinship) for kinship in family]
        limit = max(costs) / _COST_RATIO
        cheap = [kinship for kinship, cost in zip(family, costs, strict=True) if cost <= limit]
        rest = [kinship for kinship, cost in zip(family, costs, strict=True) if cost > limit]
        return [*self._by_cost(cheap), rest]

    def _queue(
        self, family: Sequence[Kinship], folds: Iterable[int], shares: bool | None, priority: int = 0
    ) -> None:
        trials, first = self.search.trials, family[0]
        # Following a lane leaves many candidates half done, which is waste if the search may stop.
        lane = None if self.search.plan.budget.may_stop_early else first.lane
        for fold in folds:
            members = tuple([k.candidate for k in family if fold not in trials[k.candidate.trial].records])
            if members:
                self.backlog.push(Work(Task(fold, members, shares), lane, first.divisible, priority=priority))

    def _follow(self, trial: Trial, ahead: int = 0) -> None:
        """Queue the folds that a verdict is sure to need, and `ahead` more."""
        sure = self._n_folds if trial.rule is None else max(len(trial.gains) + 1, trial.rule.fewest_folds)
        upto = min(max(sure, trial.issued + ahead), self._n_folds)
        self._queue([self._open[trial.number]], trial.order[trial.issued : upto], None)
        trial.issued = upto

    def run_ahead(self) -> None:
        """Give an idle worker a fold that a race may turn out not to need, of the candidate furthest on."""
        trials = [self.search.trials[n] for n in self._open if self.search.trials[n].issued < self._n_folds]
        if trials:
            self._follow(min(trials, key=lambda trial: trial.issued - 2 * len(trial.gains)), ahead=1)

    def record(self, record: FoldResult) -> None:
        self.fits += 1
        self.seconds += record.finished - record.started
        trial = self.search.record(record)
        if trial.verdict is not None:
            self._open.pop(trial.number, None)
        elif trial.number in self._open:
            self._follow(trial)

    def condemn(self, record: FoldResult) -> None:
        self.record(record._replace(lost_worker=True))

    def cut_short(self, trial: int) -> None:
        """Give up a candidate for which the time budget has no room."""
        self._open.pop(trial, None)
        self.search.cut_short(self.search.trials[trial])

    def give_up(self, fit: FitStart) -> None:
        """A fit was too slow for the time budget. Its sharers get another chance, each on its own."""
        self.unshared.update(fit.trials)
        if len(fit.trials) == 1:
            self.cut_short(fit.trials[0])

    def needed(self, work: Work) -> Work | None:
        """The part of some work that is still to do."""
        task, trials = work.task, self.search.trials
        members = tuple(
            [
                m
                for m in task.candidates
                if not trials[m.trial].verdict and task.fold not in trials[m.trial].records
            ]
        )
        if len(members) == len(task.candidates):
            return work
        return replace(work, task=task._replace(candidates=members)) if members else None

    @property
    def fit_seconds(self) -> float | None:
        return max(self.seconds / self.fits, 1e-6) if self.fits else None

    @property
    def fits_left(self) -> float:
        """An estimate, which allows for what racing has saved so far."""
        search = self.search
        unproposed = (search.size or len(search.trials) + _FIRST_PROPOSALS) - len(search.trials)
        each = (
            min(self.fits / search.ended, self._n_folds) if search.raced and search.ended else self._n_folds
        )
        return self.backlog.fits + self.running + unproposed * max(each, 1)

    @property
    def open_candidates(self) -> int:
        """How many candidates could be under way now."""
        search = self.search
        left = (search.size or search.ended + _FIRST_PROPOSALS) - search.ended
        return min(left, search.window()) if search.sequential else left

    @property
    def width(self) -> int:
        """How many workers the search could keep busy now."""
        return self.open_candidates * self._n_folds
