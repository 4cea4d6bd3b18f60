"""Fits a task's candidates on its fold, step by step, doing what they share once."""

import os
import socket
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import deepcopy
from numbers import Real
from typing import Any, NamedTuple

from sklearn.utils import get_tags

from orchestrator.evaluation import folds
from orchestrator.evaluation.cache import Cache, safe_copy
from orchestrator.evaluation.examiner import Examiner, Marks, explain
from orchestrator.evaluation.fitting import (
    fit_final,
    fit_transformer,
    generator_state,
    has_own_randomness,
    reseed,
)
from orchestrator.evaluation.folds import View
from orchestrator.evaluation.job import Candidate, Event, FitStart, Job, StepCached, Task
from orchestrator.evaluation.shortcuts.base import FoldInputs, Predicted, Shortcut, Transformed
from orchestrator.evaluation.steps import (
    Step,
    assemble,
    build,
    can_be_copied,
    is_passthrough,
    limit_jobs,
    steps_of,
    usable_shortcut,
)
from orchestrator.results.records import FoldResult

_PROTOTYPE_BYTES = 8 * 2**20


class _Member(NamedTuple):
    candidate: Candidate
    steps: list[Step]


class _Prototype(NamedTuple):
    """A configured, unfitted step, which is built once for all folds and never fitted itself."""

    model: Any
    can_be_copied: bool


class _TransformError(Exception):
    """A fitted step refuses the scored rows, which the whole pipeline reports as a scoring failure."""


def _shares_of_work(shortcut: Shortcut, members: Sequence[_Member], depth: int) -> list[float]:
    """How much of the shared work each member would have needed on its own."""
    sizes = [member.steps[depth].params.get(shortcut.sub_model_parameter or "") for member in members]
    largest = max((float(size) for size in sizes if isinstance(size, Real)), default=0.0)
    scales = largest > 0 and not shortcut.lazy
    return [float(size) / largest if scales and isinstance(size, Real) else 1.0 for size in sizes]


class Evaluator:
    """One worker's means of running tasks, with its cache."""

    def __init__(self, cpus: int = 1, cache: Cache | None = None) -> None:
        self.cpus = cpus
        self.cache = cache or Cache()
        self.prototypes = Cache(_PROTOTYPE_BYTES)
        self.node, self.pid = socket.gethostname(), os.getpid()

    def run(self, job: Job, task: Task) -> Iterator[Event]:
        """Yields one record for each member."""
        return _Walk(self, job, task).run()


class _Walk:
    """The tree of one task's steps, depth first."""

    def __init__(self, evaluator: Evaluator, job: Job, task: Task) -> None:
        self._evaluator, self._cache, self._job, self._task = evaluator, evaluator.cache, job, task
        self._split = job.splits[task.fold]
        self._since = time.time()
        #: Steps fitted since the last record; a record is credited with the rest of its steps as saved.
        self._fits = 0
        #: The longest that a shortcut took to build something for the cache.
        self._dearest = 0.0

    def run(self) -> Iterator[Event]:
        job, split = self._job, self._split
        self._labels = self._cache.memo((job, id(split)), lambda: folds.slice_labels(job, self._rows()))
        members = [_Member(candidate, steps_of(job, candidate.params)) for candidate in self._task.candidates]
        yield from self._descend(members, self._root(members[0]), 0)
        if self._dearest:
            yield StepCached(self._dearest)

    def _rows(self) -> folds.FoldRows:
        return folds.rows_of(self._job, self._split.train, self._split.test)

    def _root(self, member: _Member) -> View:
        job, first = self._job, member.steps[0]
        pairwise = self._evaluator.prototypes.memo(
            ("pairwise", member.candidate.keys[0], first.name),
            lambda: (
                hasattr(first.template, "__sklearn_tags__")
                and get_tags(self._prototype(member, 0).model).input_tags.pairwise
            ),
        )
        key = (
            job.data,
            id(self._split),
            pairwise,
            job.train_scores,
            job.early_stopping,
            job.scoring.inspects,
        )
        view = self._cache.memo(key, lambda: folds.slice_features(job.data.X, self._rows(), pairwise, key))
        # A fold too large for the cache is sliced for each task, and a second copy would double the memory.
        alone = len(self._task.candidates) == 1 and not job.train_scores and self._cache.get(key) is None
        self._raw: View = view._replace(expendable=alone)
        return self._raw

    def _build(self, member: _Member, depth: int) -> Any:
        model = build(member.steps[depth], self._job.seed)
        limit_jobs(model, self._evaluator.cpus)
        return model

    def _prototype(self, member: _Member, depth: int) -> _Prototype:
        def make() -> _Prototype:
            model = self._build(member, depth)
            return _Prototype(model, can_be_copied(model))

        return self._evaluator.prototypes.memo((member.candidate.keys[depth], member.steps[depth].name), make)

    def _unfitted(self, member: _Member, depth: int) -> Any:
        prototype = self._prototype(member, depth)
        return deepcopy(prototype.model) if prototype.can_be_copied else self._build(member, depth)

    def _descend(self, members: list[_Member], view: View, depth: int) -> Iterator[Event]:
        step = members[0].steps[depth]
        if is_passthrough(step.template):
            onward = view._replace(fitted=(*view.fitted, (step.name, step.template)))
            yield from self._descend(members, onward, depth + 1)
        elif depth < len(members[0].steps) - 1:
            yield from self._transform(members, view, depth)
        else:
            yield from self._finish(members, view, depth)

    def _transform(self, members: list[_Member], view: View, depth: int) -> Iterator[Event]:
        groups: dict[Hashable, list[_Member]] = {}
        for member in members:
            groups.setdefault((view.key, member.candidate.keys[depth]), []).append(member)
        for key in list(groups):
            if (known := self._cache.get(key)) is not None:
                yield from self._descend(groups.pop(key), known, depth + 1)
        yield from self._transform_together(groups, view, depth)
        for key, group in groups.items():
            yield from self._transform_plainly(group, view, depth, key)

    def _transform_together(
        self, groups: dict[Hashable, list[_Member]], view: View, depth: int
    ) -> Iterator[Event]:
        """Serves what it can of `groups` through a shortcut, and removes those."""
        keys, leaders = list(groups), [group[0] for group in groups.values()]
        shortcut = self._shortcut(leaders[0], depth) if groups else None
        if shortcut is None or not shortcut.transforms:
            return
        outputs = self._share(shortcut, leaders, view, depth, frozenset())
        while groups:
            yield self._begin([member for group in groups.values() for member in group], view, cached=True)
            start = time.perf_counter()
            index, output = next(outputs, (0, None))
            if not isinstance(output, Transformed):
                return
            seconds = time.perf_counter() - start
            self._fits += len(groups) == len(keys)
            onward = View(keys[index], output.train, tuple(output.scored), seconds=view.seconds + seconds)
            self._cache.put(onward.key, onward)
            yield StepCached(seconds)
            yield from self._descend(groups.pop(onward.key), onward, depth + 1)

    def _transform_plainly(
        self, group: list[_Member], view: View, depth: int, key: Hashable
    ) -> Iterator[Event]:
        while group:
            yield self._begin(group, view, cached=True)
            try:
                onward, reusable = self._fit_step(group[0], view, depth, key)
            except _TransformError:
                for member in group:
                    candidate = member.candidate._replace(keys=member.candidate.keys[-1:])
                    whole = _Member(candidate, [Step("", self._job.estimator, candidate.params)])
                    yield from self._finish_plainly(whole, self._root(member), 0)
                return
            except Exception as error:
                yield from (self._failure(member, error) for member in group)
                return
            served, group = (group, []) if reusable else (group[:1], group[1:])
            yield StepCached(onward.seconds - view.seconds)
            yield from self._descend(served, onward, depth + 1)

    def _fit_step(self, member: _Member, view: View, depth: int, key: Hashable) -> tuple[View, bool]:
        name, model = member.steps[depth].name, self._unfitted(member, depth)
        before = generator_state() if self._job.sklearn_compatible else None
        onward = fit_transformer(self._job, name, model, view, self._labels)
        self._fits += 1
        reusable = before is None or not (before != generator_state() or has_own_randomness(model))
        try:
            queries = () if self._job.scoring.inspects else view.queries
            onward = onward._replace(
                key=key if reusable else object(),
                queries=tuple(model.transform(safe_copy(query)) for query in queries),
            )
        except Exception as error:
            raise _TransformError from error
        if reusable:
            self._cache.put(key, onward)
        return onward, reusable

    def _finish(self, members: list[_Member], view: View, depth: int) -> Iterator[Event]:
        left = dict(enumerate(members))
        shortcut = self._shortcut(members[0], depth)
        if shortcut is not None and not shortcut.transforms:
            yield from self._finish_together(shortcut, left, view, depth)
        for member in left.values():
            yield from self._finish_plainly(member, view, depth)

    def _finish_together(
        self, shortcut: Shortcut, left: dict[int, _Member], view: View, depth: int
    ) -> Iterator[Event]:
        """Serves what it can of `left` through a shortcut, and removes those."""
        members = list(left.values())
        model = self._prototype(members[0], depth).model
        if (methods := self._job.scoring.methods_for(model)) is None:
            return
        outputs = self._share(shortcut, members, view, depth, methods)
        shares, shared_seconds = _shares_of_work(shortcut, members, depth), None
        while left:
            yield self._begin(list(left.values()), view)
            start, free = time.perf_counter(), {}
            if rungs := members[0].candidate.sub_model_sizes:
                free = dict(outputs)
                outputs = iter([(0, free.pop(0))] if 0 in free else [])
            index, output = next(outputs, (0, None))
            if not isinstance(output, Predicted):
                return
            fitted = time.perf_counter()
            self._fits += shortcut.divisible or len(left) == len(members)
            marks = self._marks(model, view, output)
            if free:
                scores = {rungs[i - 1]: self._marks(model, view, each).test for i, each in free.items()}
                marks = marks._replace(sub_model_scores=scores)
            # The first output pays for the shared work, and each later one only for its own predictions.
            own_seconds = 0.0 if shared_seconds is None or shortcut.divisible else fitted - start
            if shared_seconds is None or shortcut.divisible:
                shared_seconds = fitted - start
            share = shared_seconds * shares[index]
            fit_time, predict_time = (0.0, share) if shortcut.lazy else (share, 0.0)
            scoring_began = fitted - own_seconds - predict_time
            yield self._record(left.pop(index), marks, view.seconds + fit_time, scoring_began)

    def _finish_plainly(self, member: _Member, view: View, depth: int) -> Iterator[Event]:
        yield self._begin([member], view)
        name, start = member.steps[depth].name, time.perf_counter()
        try:
            model = self._unfitted(member, depth)
            self._fits += 1
            fit_final(self._job, name, model, view, self._labels)
        except Exception as error:
            yield self._failure(member, error)
            return
        fitted, seconds = time.perf_counter(), view.seconds
        if name and self._job.scoring.inspects:
            model, view = assemble(self._job.estimator, [*view.fitted, (name, model)]), self._raw
        yield self._record(member, self._marks(model, view), seconds + fitted - start, fitted)

    def _shortcut(self, member: _Member, depth: int) -> Shortcut | None:
        step, shares = member.steps[depth], self._task.shares
        shortcut = usable_shortcut(self._job, step)
        if shortcut is None or shares is False:
            return None
        varies = shares and not step.params.keys().isdisjoint(shortcut.axes)
        return (
            shortcut
            if varies or shortcut.alone or (member.candidate.sub_model_sizes and shortcut.sub_model_parameter)
            else None
        )

    def _share(
        self, shortcut: Shortcut, members: Sequence[_Member], view: View, depth: int, methods: frozenset[str]
    ) -> Iterator[tuple[int, Any]]:
        """A shortcut's outputs, which simply end where it fails."""
        inputs = FoldInputs(
            X=view.X,
            y=self._labels.y,
            fit_params=self._labels.fit_params[members[0].steps[depth].name],
            X_scored=view.queries,
            methods=methods,
            memo=lambda key, make: self._memo((view.key, self._job, type(shortcut), key), make),
            max_bytes=self._cache.max_bytes,
            sklearn_compatible=self._job.sklearn_compatible,
        )
        try:
            model = self._unfitted(members[0], depth)
            settings = members[0].steps[depth].template.get_params(deep=False)
            variants = [
                {axis: member.steps[depth].params.get(axis, settings.get(axis)) for axis in shortcut.axes}
                for member in members
            ]
            if shortcut.sub_model_parameter:
                variants += [
                    variants[0] | {shortcut.sub_model_parameter: rung}
                    for rung in members[0].candidate.sub_model_sizes
                ]
            reseed(self._job)
            yield from shortcut.share(model, variants, inputs)
        except Exception:
            return

    def _memo(self, key: Hashable, make: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        value = self._cache.memo(key, make)
        self._dearest = max(self._dearest, time.perf_counter() - start)
        return value

    def _marks(self, model: Any, view: View, answers: Predicted | None = None) -> Marks:
        return Examiner(self._job, self._labels, model, view.queries, answers).marks()

    def _begin(self, members: Sequence[_Member], view: View, cached: bool = False) -> FitStart:
        trials = tuple([member.candidate.trial for member in members])
        return FitStart(self._task.fold, trials, view.seconds, cached and not self._job.sklearn_compatible)

    def _failure(self, member: _Member, error: Exception) -> FoldResult:
        if self._job.raises:
            raise error
        marks = Marks({}, {}, explain(error), None)
        record = self._record(member, marks, time.time() - self._since, time.perf_counter())
        return record._replace(status="failed", saved=0)

    def _record(self, member: _Member, marks: Marks, fit_time: float, fitted: float) -> FoldResult:
        steps = sum(not is_passthrough(step.template) for step in member.steps)
        started, saved = self._since, max(steps - self._fits, 0)
        self._since, self._fits = time.time(), 0
        return FoldResult(
            trial=member.candidate.trial,
            fold=self._task.fold,
            status="complete",
            test=marks.test,
            train=marks.train,
            fit_time=fit_time,
            score_time=time.perf_counter() - fitted,
            error=marks.error,
            node=self._evaluator.node,
            pid=self._evaluator.pid,
            started=started,
            finished=self._since,
            saved=saved,
            predictions=marks.predictions,
            sub_model_scores=marks.sub_model_scores,
        )
