"""Which stored folds a resume redoes to check the user's code, and the search that redoes one."""

import secrets
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import accumulate
from math import inf, isnan
from typing import NamedTuple

from sklearn.base import clone

from orchestrator.protocols import Params
from orchestrator.results.fingerprint import users_code
from orchestrator.results.records import FoldResult, Split, sign_of
from orchestrator.results.storage import Journal, Store
from orchestrator.scheduling.plan import ListedCandidates, Plan
from orchestrator.scheduling.race import Trial
from orchestrator.scheduling.search import Search
from orchestrator.scheduling.sharing import Sharing

#: Folds that took less than this are equally cheap.
_CHEAP_SECONDS = 1.0
#: Where a scorer holds other values than it did, up to this many more folds are redone, for these seconds.
_MORE_FOLDS, _MORE_SECONDS = 20, 30.0


class StoredFold(NamedTuple):
    """A stored fold result, with all that it takes to fit it again."""

    plan: Plan
    params: Params
    result: FoldResult
    #: The seed with which the fit draws the same numbers from numpy as it did; None if that is not known.
    seed: int | None

    @property
    def seconds(self) -> float:
        return self.result.fit_time + self.result.score_time


def folds_to_redo(plans: Sequence[Plan], store: Store) -> list[StoredFold]:
    """A few cheap stored folds that between them run each of the user's classes and functions."""
    previews, doubted = [], set()
    for plan in plans:
        names = _parameters_with_users_code(plan)
        if names or users_code((plan.job.estimator, _scorers_and_metadata(plan))):
            identity = plan.identity()
            previews.append((plan, store.preview(plan.name, identity, plan.about, plan.problem.space), names))
            if not store.holds_same_scorer(plan.name, identity):
                doubted.add(plan.name)
    # Searches share cached steps, which one of them seeds.
    one_seed = len({journal.fit_seed for _, journal, _ in previews} - {None}) == 1
    groups = [group for preview in previews for group in _fold_groups(*preview, one_seed)]
    folds = [min(group, key=_preference) for group in groups]
    chosen, covered = [], set[object]()
    # A baseline comes last: a change to a scorer may well leave a dummy's score as it was.
    for fold in sorted(folds, key=lambda fold: (fold.plan.accompanies == "", *_preference(fold))):
        model = clone(fold.plan.job.estimator)
        model.set_params(**clone(dict(fold.params), safe=False))
        if not (code := users_code((model, _scorers_and_metadata(fold.plan)))) <= covered:
            chosen.append(fold)
            covered |= code
    others = [fold for group in groups for fold in group if fold.plan.name in doubted]
    return chosen + _affordable([fold for fold in others if not any(fold is each for each in chosen)])


def _affordable(folds: list[StoredFold]) -> list[StoredFold]:
    """A scorer's setting, such as the cost of one kind of error, may show in only some of the folds."""
    cheapest = sorted(folds, key=_preference)[:_MORE_FOLDS]
    spent = accumulate(fold.seconds for fold in cheapest)
    return [fold for fold, seconds in zip(cheapest, spent, strict=True) if seconds <= _MORE_SECONDS]


def _scorers_and_metadata(plan: Plan) -> object:
    return [metric.scorer for metric in plan.job.scoring.metrics], dict(plan.job.fit_params)


def _parameters_with_users_code(plan: Plan) -> list[str]:
    """Those whose values bring the user's code into a fit, or replace it."""
    given = plan.job.estimator.get_params()
    values = {name: {id(given.get(name)): given.get(name)} for name in plan.problem.space.names}
    for branch in plan.problem.space.branches:
        for name, dimension in branch.items():
            if not isinstance(dimension.values, range):
                values[name].update((id(value), value) for value in dimension.values or ())
    return [name for name, found in values.items() if users_code(list(found.values()))]


def _preference(fold: StoredFold) -> tuple[bool, float]:
    return fold.seed is None, max(fold.seconds, _CHEAP_SECONDS)


def _fold_groups(plan: Plan, journal: Journal, names: list[str], one_seed: bool) -> list[list[StoredFold]]:
    """The stored folds, in a group for each combination of values that the named parameters took.

    The best candidate's come first, since a poor one may score the same whatever the code does.
    """
    by_trial = defaultdict[int, list[FoldResult]](list)
    for result in journal.records:
        if result.status == "complete" and (result.test or result.predictions):
            by_trial[result.trial].append(result)
    seeds = _seeds(plan, journal)
    groups = defaultdict[Hashable, list[StoredFold]](list)
    for trial in sorted(by_trial, key=lambda trial: (-_mean_gain(plan, by_trial[trial]), trial)):
        params = journal.proposals[trial]
        group = groups[tuple(id(params[name]) if name in params else None for name in names)]
        for result in by_trial[trial]:
            known = plan.job.seed is not None or one_seed or not result.saved
            group.append(StoredFold(plan, params, result, seeds[trial] if known else None))
    return list(groups.values())


def _mean_gain(plan: Plan, results: list[FoldResult]) -> float:
    metric = plan.about.with_metrics(results[0].test).metric
    gain = sum(sign_of(plan.about.direction) * each.test.get(metric, -inf) for each in results) / len(results)
    return -inf if isnan(gain) or metric not in results[0].test else gain


def _seeds(plan: Plan, journal: Journal) -> list[int | None]:
    """By trial. An unseeded fit that candidates share is seeded from the number of the first of them."""
    if plan.job.seed is not None or journal.fit_seed is None:
        return [plan.job.seed] * len(journal.proposals)
    sharing, first = Sharing(), dict[Hashable, int]()
    keys = [sharing.keys(plan.job, params).sharing_key for params in journal.proposals]
    return [journal.fit_seed if first.setdefault(key, n) == n else None for n, key in enumerate(keys)]


class Redo(Search):
    """Fits one stored fold again, under its own trial and fold numbers, since those seed the fit."""

    def __init__(self, stored: StoredFold) -> None:
        plan = stored.plan
        # With splits of its own, it takes no cached step from another redo.
        job = replace(plan.job, splits=[Split(*split) for split in plan.job.splits], raises=False)
        searcher = ListedCandidates([dict(stored.params)] * (stored.result.trial + 1))
        about = replace(plan.about, race_order=())
        super().__init__(
            Plan(job, plan.problem, searcher, about, fit_timeout=plan.fit_timeout, name=plan.name)
        )
        self.fit_seed = secrets.randbits(31) if stored.seed is None else stored.seed
        self.stored = stored
        #: The new result, once there is one.
        self.found: FoldResult | None = None

    def propose(self) -> Trial | None:
        trial, wanted = super().propose(), self.stored.result
        if trial is not None and trial.number < wanted.trial:
            self.cut_short(trial)
        elif trial is not None:
            others = (fold for fold in range(self.about.n_splits) if fold != wanted.fold)
            trial.folds = {fold: FoldResult(trial.number, fold, "failed", {}, {}) for fold in others}
        return trial

    def add_result(self, result: FoldResult) -> Trial:
        self.found = result
        return super().add_result(result)
