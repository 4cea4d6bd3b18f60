"""Fits the candidates of one task on its fold, doing the work that they share once.

The candidates form a tree. Its root is the fold's rows, and it branches at each pipeline step in whose
parameters they differ. `_TaskRun` walks that tree depth first:

- A transformer's output comes from the cache, or else from a shortcut, or else from a plain fit.
- The last step's predictions come from a shortcut, or else from a plain fit. Then the candidate is scored.

An estimator that is not split into steps has only a last step. The walk is a generator that yields a
`FitStart` before each fit, so that the worker can pause there to report.
"""

import socket
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from orchestrator.evaluation import folds
from orchestrator.evaluation.cache import Cache, safe_copy
from orchestrator.evaluation.folds import FoldFeatures, FoldRows
from orchestrator.evaluation.job import Event, FitStart, Job, StepCached, Task
from orchestrator.evaluation.recorder import FoldRecorder
from orchestrator.evaluation.scoring import Predictor
from orchestrator.evaluation.shortcut_run import TimedOutput, timed_outputs
from orchestrator.evaluation.shortcuts.base import FoldInputs, Predicted, Shortcut, Transformed
from orchestrator.evaluation.steps import (
    WHOLE,
    CandidateStep,
    StepBuilder,
    assemble,
    is_passthrough,
    steps_of,
    usable_shortcut,
)
from orchestrator.evaluation.stopwatch import Stopwatch, Times
from orchestrator.protocols import Estimator
from orchestrator.results.records import FoldPredictions

#: Candidates that agree up to and including a transformer, by the cache key of its output.
_Groups = dict[Hashable, list[CandidateStep]]


class Evaluator:
    """Runs tasks on one worker, and holds what is kept from one task to the next."""

    def __init__(self, cpus: int = 1, cache: Cache | None = None) -> None:
        self.cache = cache or Cache()
        self.builder = StepBuilder(cpus)
        self.node = socket.gethostname()

    def run(self, job: Job, task: Task) -> Iterator[Event]:
        """Yield what happens, which includes one `FoldResult` for each candidate."""
        return _TaskRun(self, job, task).run()


class _TransformError(Exception):
    """A fitted transformer refused the rows that are to be scored."""


class _TaskRun:
    """One walk through the tree of a task's steps."""

    def __init__(self, evaluator: Evaluator, job: Job, task: Task) -> None:
        started = time.time()
        self._job, self._task, self._split = job, task, job.splits[task.fold]
        self._cache, self._builder = evaluator.cache, evaluator.builder
        self._targets = self._cache.memo(
            (job, id(self._split)), lambda: folds.slice_targets(job, self._rows())
        )
        self._recorder = FoldRecorder(job, task.fold, self._targets.scorers, evaluator.node, started)
        self._candidates = [CandidateStep(each, steps_of(job, each.params)) for each in task.candidates]
        self._untransformed = self._slice_features(self._candidates[0])
        #: The longest that a shortcut took to build something for the cache.
        self._slowest_memo = 0.0

    def run(self) -> Iterator[Event]:
        yield from self._run_step(self._candidates, self._untransformed)
        if self._slowest_memo:
            yield StepCached(self._slowest_memo)

    def _rows(self) -> FoldRows:
        return folds.fold_rows(self._job, self._split.train, self._split.test)

    def _slice_features(self, candidate: CandidateStep) -> FoldFeatures:
        """The fold's rows as a candidate's first step receives them."""
        job = self._job
        pairwise = self._builder.is_pairwise(candidate, job.seed)
        # The job is not in the key, so that searches on the same data share folds and fitted steps.
        key = (
            job.data,
            id(self._split),
            pairwise,
            job.train_scores,
            job.early_stopping,
            job.scoring.needs_model,
        )
        features = self._cache.memo(
            key, lambda: folds.slice_features(job.data.X, self._rows(), pairwise, key)
        )
        # A fold too large for the cache is sliced for each task, and a second copy would double the memory.
        shared = len(self._task.candidates) > 1 or job.train_scores or self._cache.get(key) is not None
        return features._replace(shared=shared)

    def _run_step(self, candidates: list[CandidateStep], features: FoldFeatures) -> Iterator[Event]:
        """Run the present step, and all later ones, of candidates that have agreed so far."""
        step = candidates[0].step
        if is_passthrough(step.template):
            fitted_steps = (*features.fitted_steps, (step.name, step.template))
            return self._run_next_step(candidates, features._replace(fitted_steps=fitted_steps))
        if candidates[0].at_last_step:
            return self._run_last_step(candidates, features)
        return self._run_transformer(candidates, features)

    def _run_next_step(self, candidates: list[CandidateStep], features: FoldFeatures) -> Iterator[Event]:
        return self._run_step([candidate.next_step() for candidate in candidates], features)

    # Steps before the last

    def _run_transformer(self, candidates: list[CandidateStep], features: FoldFeatures) -> Iterator[Event]:
        pending: _Groups = {}
        for candidate in candidates:
            pending.setdefault((features.key, candidate.key), []).append(candidate)
        for key in list(pending):
            if (cached := self._cache.get(key)) is not None:
                yield from self._run_next_step(pending.pop(key), cached)
        if pending:
            yield from self._transform_by_shortcut(pending, features)
        for key, group in pending.items():
            yield from self._transform_plainly(key, group, features)

    def _transform_by_shortcut(self, pending: _Groups, features: FoldFeatures) -> Iterator[Event]:
        """Run the groups for which a shortcut has an output, and remove them from `pending`."""
        keys, firsts = list(pending), [group[0] for group in pending.values()]
        shortcut = self._shortcut(firsts[0])
        if shortcut is None or not shortcut.transforms:
            return
        outputs = self._shortcut_outputs(shortcut, firsts, features, methods=frozenset())
        while pending:
            waiting = [candidate for group in pending.values() for candidate in group]
            yield self._fit_start(waiting, features, cached=True)
            start = time.perf_counter()
            found = next(outputs, None)
            if found is None or not isinstance(found.output, Transformed):
                return
            seconds = time.perf_counter() - start
            if len(pending) == len(keys):  # Only the first output took a fit.
                self._recorder.count_fit()
            key, (train, scored) = keys[found.position], found.output
            transformed = FoldFeatures(train, tuple(scored), key=key, times=features.times.plus(found.times))
            self._cache.put(key, transformed)
            yield StepCached(seconds)
            yield from self._run_next_step(pending.pop(key), transformed)

    def _transform_plainly(
        self, key: Hashable, group: list[CandidateStep], features: FoldFeatures
    ) -> Iterator[Event]:
        """Fit the transformer once for the group, or once for each candidate if it may not be reused."""
        while group:
            yield self._fit_start(group, features, cached=True)
            start = time.perf_counter()
            try:
                transformed, reusable = self._fit_transformer(key, group[0], features)
            except _TransformError:
                # The whole pipeline reports this as a scoring failure, as scikit-learn does.
                for candidate in group:
                    whole = candidate.unsplit(self._job.estimator)
                    yield from self._finish_plainly(whole, self._slice_features(candidate.first_step()))
                return
            except Exception as error:
                fit_time = features.times.fit + time.perf_counter() - start
                for candidate in group:
                    yield self._recorder.failed(candidate, error, fit_time)
                return
            count = len(group) if reusable else 1
            yield StepCached(sum(transformed.times) - sum(features.times))
            yield from self._run_next_step(group[:count], transformed)
            group = group[count:]

    def _fit_transformer(
        self, key: Hashable, candidate: CandidateStep, features: FoldFeatures
    ) -> tuple[FoldFeatures, bool]:
        """The transformer's output, and whether other candidates may use it too."""
        job = self._job
        model = self._builder.new_model(candidate, job.seed)
        state = folds.generator_state() if job.sklearn_compatible else None
        transformed = folds.fit_transformer(job, candidate.step.name, model, features, self._targets)
        self._recorder.count_fit()
        # Under scikit-learn's rules, each candidate draws an unseeded step's random numbers anew.
        reusable = not (job.sklearn_compatible and folds.drew_random_numbers(model, state))
        # A scorer that inspects the model is given the untransformed rows.
        to_transform = () if job.scoring.needs_model else features.scored
        scored, times = [], transformed.times
        for X in to_transform:
            start = time.perf_counter()
            try:
                scored.append(model.transform(safe_copy(X)))
            except Exception as error:
                raise _TransformError from error
            if len(scored) == 1:  # The test rows.
                times = times.plus(Times(score=time.perf_counter() - start))
        transformed = transformed._replace(
            scored=tuple(scored), key=key if reusable else object(), times=times
        )
        if reusable:
            self._cache.put(key, transformed)
        return transformed, reusable

    # The last step

    def _run_last_step(self, candidates: list[CandidateStep], features: FoldFeatures) -> Iterator[Event]:
        pending = dict(enumerate(candidates))
        shortcut = self._shortcut(candidates[0])
        if shortcut is not None and not shortcut.transforms:
            yield from self._finish_by_shortcut(shortcut, pending, features)
        for candidate in pending.values():
            yield from self._finish_plainly(candidate, features)

    def _finish_by_shortcut(
        self, shortcut: Shortcut, pending: dict[int, CandidateStep], features: FoldFeatures
    ) -> Iterator[Event]:
        """Score the candidates for which the shortcut has an output, and remove them from `pending`."""
        candidates = list(pending.values())
        model = self._builder.prototype(candidates[0], self._job.seed)
        methods = self._job.scoring.methods_for(model)
        if methods is None:
            return
        outputs = self._shortcut_outputs(shortcut, candidates, features, methods)
        while pending:
            yield self._fit_start(pending.values(), features)
            found = next(outputs, None)
            if found is None or not isinstance(found.output, Predicted):
                return
            if len(pending) == len(candidates) or shortcut.divisible:
                self._recorder.count_fit()
            yield self._recorder.complete(
                pending.pop(found.position),
                _predictors(model, found.output, features),
                features.times.plus(found.times),
                {size: _predictors(model, each, features) for size, each in found.sub_models.items()},
            )

    def _finish_plainly(self, candidate: CandidateStep, features: FoldFeatures) -> Iterator[Event]:
        job, name = self._job, candidate.step.name
        yield self._fit_start([candidate], features)
        start = time.perf_counter()
        try:
            model = self._builder.new_model(candidate, job.seed)
            self._recorder.count_fit()
            rounds = folds.fit_final(job, name, model, features, self._targets)
        except Exception as error:
            yield self._recorder.failed(candidate, error, features.times.fit + time.perf_counter() - start)
            return
        times = features.times.plus(Times(fit=time.perf_counter() - start))
        if job.scoring.needs_model and name != WHOLE:
            model = assemble(job.estimator, [*features.fitted_steps, (name, model)])
            features = self._untransformed
        predictors = [Predictor(model, X) for X in features.scored]
        yield self._recorder.complete(candidate, predictors, times)._replace(rounds=rounds)

    # Used for both kinds of step

    def _shortcut(self, candidate: CandidateStep) -> Shortcut | None:
        """The shortcut for the candidate's present step, if this task can gain from it."""
        shortcut = usable_shortcut(self._job, candidate.step)
        if shortcut is None or self._task.shares is False:
            return None
        varies = self._task.shares and not candidate.step.params.keys().isdisjoint(shortcut.axes)
        has_sub_models = candidate.sub_model_sizes and shortcut.sub_model_parameter
        return shortcut if varies or has_sub_models or shortcut.uses_cache else None

    def _shortcut_outputs(
        self,
        shortcut: Shortcut,
        candidates: Sequence[CandidateStep],
        features: FoldFeatures,
        methods: frozenset[str],
    ) -> Iterator[TimedOutput]:
        """The outputs that the shortcut has for these candidates. An error just ends them."""
        job, stopwatch = self._job, Stopwatch()
        n_test = len(self._split.test)
        test_share = n_test / (n_test + self._split.n_train) if job.train_scores else 1.0
        inputs = FoldInputs(
            X=features.train,
            y=self._targets.y,
            fit_params=self._targets.fit_params[candidates[0].step.name],
            X_scored=features.scored,
            methods=methods,
            memo=lambda key, build: self._timed_memo(
                stopwatch, (features.key, job, type(shortcut), key), build
            ),
            max_bytes=self._cache.max_bytes,
            sklearn_compatible=job.sklearn_compatible,
            stopwatch=stopwatch,
        )
        try:
            model = self._builder.new_model(candidates[0], job.seed)
            folds.reseed(job)
            yield from timed_outputs(shortcut, model, candidates, inputs, test_share)
        except Exception:
            return

    def _timed_memo(self, stopwatch: Stopwatch, key: Hashable, build: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        value = stopwatch.memo(self._cache, key, build)
        self._slowest_memo = max(self._slowest_memo, time.perf_counter() - start)
        return value

    def _fit_start(
        self, candidates: Iterable[CandidateStep], features: FoldFeatures, cached: bool = False
    ) -> FitStart:
        trials = tuple([each.candidate.trial for each in candidates])
        return FitStart(
            self._task.fold, trials, sum(features.times), cached and not self._job.sklearn_compatible
        )


def _predictors(model: Estimator, output: Predicted, features: FoldFeatures) -> list[Predictor]:
    """A shortcut's output, as one predictor for each set of scored rows."""
    predictors = []
    for i in range(len(features.scored)):
        responses = {method: each[i] for method, each in output.responses.items()}
        predictors.append(Predictor(model, given=FoldPredictions(responses, output.classes)))
    return predictors
