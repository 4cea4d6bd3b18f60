"""From a fitted candidate, or a failed fit, to its `FoldResult`."""

import os
import time
from collections.abc import Mapping, Sequence
from traceback import format_exception, format_exception_only
from typing import Any

from orchestrator.evaluation.job import Job
from orchestrator.evaluation.pooling import predictions_to_pool
from orchestrator.evaluation.scoring import FoldScorer, FoldScores, Predictor
from orchestrator.evaluation.steps import CandidateStep, is_passthrough
from orchestrator.evaluation.stopwatch import Times
from orchestrator.results.records import FoldResult


class FoldRecorder:
    """Scores the candidates of one task, and accounts for the time and the fits that each has used."""

    def __init__(self, job: Job, fold: int, scorers: Sequence[FoldScorer], node: str, started: float) -> None:
        self._job, self._fold, self._scorers, self._node = job, fold, scorers, node
        #: When the work on the next result began, and how many steps have been fitted for it.
        self._started = started
        self._fits = 0

    def count_fit(self) -> None:
        """Note that a step was fitted. The next result counts its other steps as saved."""
        self._fits += 1

    def complete(
        self,
        candidate: CandidateStep,
        predictors: Sequence[Predictor],
        times: Times,
        sub_models: Mapping[int, Sequence[Predictor]] | None = None,
    ) -> FoldResult:
        """Score a fitted candidate. There is a predictor for the test rows, then any for the training rows.

        `times` include transforms and a shortcut's predictions. `sub_models` are by size.
        """
        start = time.perf_counter()
        test = self._score_test(predictors[0])
        score_time = times.score + time.perf_counter() - start
        train = FoldScores({}, {})
        if self._job.train_scores:
            train = self._checked(self._scorers[1].score(self._job.scoring.metrics, predictors[1]))
        errors = [*test.errors.values(), *train.errors.values()]
        sub_model_scores = None
        if sub_models:
            sub_model_scores = {size: self._score_test(each[0]).scores for size, each in sub_models.items()}
        return self._result(
            candidate,
            status="complete",
            test=test.scores,
            train=train.scores,
            error=_describe(errors[0]) if errors else None,
            predictions=predictions_to_pool(predictors[0]) if self._job.scoring.pooled else None,
            sub_model_scores=sub_model_scores,
            fit_time=times.fit,
            score_time=score_time,
        )

    def failed(self, candidate: CandidateStep, error: Exception, fit_time: float) -> FoldResult:
        """The result of a fit that raised. Under `error_score="raise"` the error ends the search instead."""
        if self._job.raises:
            raise error
        result = self._result(candidate, status="failed", test={}, train={}, error=_describe(error))
        return result._replace(fit_time=fit_time, saved=0)

    def _score_test(self, predictor: Predictor) -> FoldScores:
        scoring, scorer = self._job.scoring, self._scorers[0]
        if scoring.pooled:
            return self._checked(self._score_for_pooling(scorer, predictor))
        return self._checked(scorer.score(scoring.metrics, predictor))

    def _score_for_pooling(self, scorer: FoldScorer, predictor: Predictor) -> FoldScores:
        """Pooling is for folds on which a metric is undefined, so only a failure to predict is an error."""
        metrics = self._job.scoring.metrics
        result = scorer.score(metrics, predictor, quiet=[metric.name for metric in metrics])
        for metric in metrics:
            if predictor.method_for(metric.scorer) in predictor.responses:
                result.errors.pop(metric.name, None)
        return result

    def _checked(self, result: FoldScores) -> FoldScores:
        if result.errors and self._job.raises:
            raise next(iter(result.errors.values()))
        return result

    def _result(self, last: CandidateStep, **fields: Any) -> FoldResult:
        n_steps = sum(not is_passthrough(step.template) for step in last.steps)
        result = FoldResult(
            trial=last.candidate.trial,
            fold=self._fold,
            node=self._node,
            pid=os.getpid(),
            started=self._started,
            finished=time.time(),
            saved=max(n_steps - self._fits, 0),
            **fields,
        )
        self._started, self._fits = result.finished, 0
        return result


def _describe(error: BaseException) -> str:
    """`FoldResult.error`: the cause on one line, then the traceback."""
    cause = " ".join("".join(format_exception_only(error)).split())
    return f"{cause}\n{''.join(format_exception(error))}".encode(errors="backslashreplace").decode()
