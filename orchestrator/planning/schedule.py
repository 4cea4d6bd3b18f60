"""Turns one search's candidates into units of work, and what comes back into its history."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from math import ceil

from orchestrator.evaluation.job import Unit
from orchestrator.planning.backlog import Backlog, Work
from orchestrator.planning.search import Search
from orchestrator.planning.sharing import Kinship, Sharing
from orchestrator.planning.trial import FATAL, Trial
from orchestrator.results.records import Record

#: How many candidates are proposed at first when a stopping rule may make most of them needless.
_FIRST_BATCH = 256
#: A worker stays with a fitted step for this long, and for this many times what fitting it took.
_LANE_SECONDS = 0.25
_LANE_FACTOR = 10
_UNTIMED_UNITS = 256


class Schedule:
    def __init__(self, search: Search, sharing: Sharing) -> None:
        self.search, self.backlog = search, Backlog()
        #: Fits that are with a worker; and the fits done, with the seconds that they took.
        self.running = self.fits = 0
        self.seconds = 0.0
        self.losses: Counter[tuple[int, int]] = Counter()
        self._sharing = sharing
        self._n_folds = len(search.plan.job.splits)
        self._open: dict[int, Kinship] = {}
        self._dearest_step = 0.0

    def propose(self) -> None:
        """Queue one more candidate if each waits on others, else a whole batch, grouped into families."""
        search = self.search
        batch = max(_FIRST_BATCH, len(search.trials)) if search.plan.budget.may_stop_early else None
        families: dict[Hashable, list[Kinship]] = {}
        count = 0
        while search.can_propose and (search.replaying or count != batch) and (trial := search.propose()):
            if trial.verdict is not None:
                continue
            count = min(count + 1, batch or count + 1)
            ladders = search.plan.problem.space if search.plan.searcher.adaptive else None
            kinship = self._sharing.kinship(search.plan.job, trial.number, trial.params, ladders)
            if search.sequential:
                self._open[trial.number] = kinship
                self._follow(trial)
                if not search.replaying:
                    return
            else:
                families.setdefault(kinship.family, []).append(kinship)
        for family in families.values():
            self._queue(family, range(self._n_folds))

    def _queue(self, family: Sequence[Kinship], folds: Iterable[int]) -> None:
        trials, first = self.search.trials, family[0]
        # Following a lane leaves many candidates half done, which is waste if the search may stop.
        lane = None if self.search.plan.budget.may_stop_early else first.lane
        for fold in folds:
            members = tuple([k.candidate for k in family if fold not in trials[k.candidate.trial].records])
            if members:
                self.backlog.push(Work(Unit(fold, members, len(family) > 1 or None), lane, first.divisible))

    def _follow(self, trial: Trial, ahead: int = 0) -> None:
        """Queue the folds that a verdict is sure to need, and `ahead` more."""
        sure = self._n_folds if trial.rule is None else max(len(trial.gains) + 1, trial.rule.fewest_folds)
        upto = min(max(sure, trial.issued + ahead), self._n_folds)
        self._queue([self._open[trial.number]], trial.order[trial.issued : upto])
        trial.issued = upto

    def run_ahead(self) -> None:
        """Give an idle worker a fold that a race may turn out not to need, of the candidate furthest on."""
        trials = [self.search.trials[n] for n in self._open if self.search.trials[n].issued < self._n_folds]
        if trials:
            self._follow(min(trials, key=lambda trial: trial.issued - 2 * len(trial.gains)), ahead=1)

    def record(self, record: Record) -> None:
        self.fits += 1
        self.seconds += record.finished - record.started
        trial = self.search.record(record)
        if trial.verdict is not None:
            self._open.pop(trial.number, None)
        elif trial.number in self._open:
            self._follow(trial)

    def prepared(self, seconds: Sequence[float]) -> None:
        self._dearest_step = max([self._dearest_step, *seconds])

    def condemn(self, record: Record) -> None:
        self.record(record._replace(extra=FATAL))

    def needed(self, work: Work) -> Work | None:
        """The part of some work that is still to do."""
        unit, trials = work.unit, self.search.trials
        members = tuple(
            [
                m
                for m in unit.members
                if not trials[m.trial].verdict and unit.fold not in trials[m.trial].records
            ]
        )
        if len(members) == len(unit.members):
            return work
        return replace(work, unit=unit._replace(members=members)) if members else None

    @property
    def fit_seconds(self) -> float | None:
        return max(self.seconds / self.fits, 1e-6) if self.fits else None

    @property
    def lane_seconds(self) -> float:
        return max(_LANE_SECONDS, _LANE_FACTOR * self._dearest_step)

    @property
    def fits_left(self) -> float:
        """An estimate, which allows for what racing has saved so far."""
        search = self.search
        unproposed = (search.size or len(search.trials) + _FIRST_BATCH) - len(search.trials)
        each = (
            min(self.fits / search.ended, self._n_folds) if search.raced and search.ended else self._n_folds
        )
        return self.backlog.fits + self.running + unproposed * max(each, 1)

    @property
    def width(self) -> int:
        """How many workers the search could keep busy now."""
        search = self.search
        left = (search.size or search.ended + _FIRST_BATCH) - search.ended
        return (min(left, search.window()) if search.sequential else left) * self._n_folds

    def draw(self, seconds: float, slots: int, idle: int) -> list[Work]:
        """About `seconds` of work, and no more than one worker's share of what is waiting."""
        per_fit = self.fit_seconds
        share = ceil(self.backlog.units / slots)
        most = min(share, _UNTIMED_UNITS, ceil(share / 2)) if per_fit is None else share
        drawn: list[Work] = []
        total = in_lane = 0.0
        while len(drawn) < most:
            work = self.backlog.pop(beside=drawn[-1]) if drawn and in_lane < self.lane_seconds else None
            if work is None:
                if total >= seconds or (work := self.backlog.pop()) is None:
                    break
                in_lane = 0.0
            if (work := self.needed(work)) is not None:
                drawn.append(self._divide(work, idle))
                cost = len(drawn[-1].unit.members) * (per_fit or 0.0)
                total, in_lane = total + cost, in_lane + cost
        return drawn

    def _divide(self, work: Work, idle: int) -> Work:
        """Leave part of a family behind where workers would otherwise stand idle and it costs little."""
        members = work.unit.members
        keep = ceil(len(members) / ceil(idle / (self.backlog.units + 1)))
        if not work.divisible or keep == len(members):
            return work
        self.backlog.push(replace(work, unit=work.unit._replace(members=members[keep:])))
        return replace(work, unit=work.unit._replace(members=members[:keep]))
