"""Scoring one fitted candidate on one fold."""

import warnings
from collections.abc import Hashable, Mapping
from contextlib import nullcontext
from traceback import format_exception, format_exception_only
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin

from orchestrator.evaluation import scoring
from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.folds import Labels
from orchestrator.evaluation.job import Job
from orchestrator.evaluation.quick_metrics import quick_score
from orchestrator.evaluation.scoring import Metric
from orchestrator.evaluation.shortcuts.base import Predicted
from orchestrator.results.records import FoldPredictions


def explain(error: BaseException) -> str:
    """A record's `error`: the cause on one line, then the traceback."""
    cause = " ".join("".join(format_exception_only(error)).split())
    return f"{cause}\n{''.join(format_exception(error))}".encode(errors="backslashreplace").decode()


class Marks(NamedTuple):
    test: Mapping[str, float]
    train: Mapping[str, float]
    error: str | None
    predictions: FoldPredictions | None = None
    sub_model_scores: Mapping[int, Mapping[str, float]] | None = None


class Examiner:
    """Scores a fitted model on its `queries`, or a shortcut's answers in place of an unfitted one."""

    def __init__(
        self, job: Job, labels: Labels, model: Any, queries: tuple[Any, ...], answers: Predicted | None = None
    ) -> None:
        self._job, self._labels, self._model, self._queries = job, labels, model, queries
        self._answers = answers
        self._responses: list[dict[str, Any]] = [{} for _ in labels.targets]
        self._error: str | None = None

    def marks(self) -> Marks:
        test, *train = (self._scores(query) for query in range(len(self._labels.targets)))
        packed = None
        if self._job.scoring.pooled and self._responses[0]:
            # Through lists, so that the arrays have the types that they will have when read from storage.
            responses = {
                name: np.asarray(np.asarray(each).tolist()) for name, each in self._responses[0].items()
            }
            classes = self._classes()
            packed = FoldPredictions(
                responses, None if classes is None else np.asarray(np.asarray(classes).tolist())
            )
        return Marks(test, train[0] if train else {}, self._error, packed)

    def _scores(self, query: int) -> dict[str, float]:
        # Pooling exists for folds on which a metric is undefined, so its complaints about them are no news.
        lenient = self._job.scoring.pooled and query == 0
        scores: dict[str, float] = {}
        for metric in self._job.scoring.metrics:
            try:
                with warnings.catch_warnings(action="ignore") if lenient else nullcontext():
                    score = self._score(metric, query)
            except Exception as error:
                if lenient and self._responses[query]:
                    continue
                if self._job.raises:
                    raise
                self._error = self._error or explain(error)
            else:
                named = score if isinstance(score, dict) else {metric.name: score}
                scores |= {name: scoring.as_number(value, name) for name, value in named.items()}
        return scores

    def _score(self, metric: Metric, query: int) -> Any:
        y, params = self._labels.targets[query], self._labels.score_params[query][metric.name]
        # A home-made classifier may lack `classes_`, which only its own `score` method can do without.
        classless = self._answers is None and not hasattr(self._model, "classes_")
        scorer = (
            metric.scorer
            if classless and isinstance(self._model, ClassifierMixin)
            else metric.scorer_for(self._model)
        )
        method = scoring.response_method(scorer, self._model)
        if method is None:
            return scoring.call_scorer(
                scorer, self._model, safe_copy(self._queries[query]), safe_copy(y), safe_copy(params)
            )
        response, classes = self._response(method, query), self._classes()
        if not scoring.is_builtin(scorer):
            return scoring.score_response(
                scorer, method, safe_copy(response), classes, safe_copy(y), safe_copy(params)
            )
        return self._stock_score((metric.name, query), scorer, method, response, y, params)

    def _stock_score(
        self, key: Hashable, scorer: Any, method: str, response: Any, y: Any, params: Mapping[str, Any]
    ) -> Any:
        """One of scikit-learn's metrics, by a formula proven on this fold, or from memory, if possible."""
        seen, classes = self._labels.seen, self._classes()
        labels = method == "predict" and classes is not None
        quick = None if params or method != "predict" else quick_score(scorer, y, response, labels)
        if quick is not None and (key, "proven") in seen:
            return quick
        content = scoring.labels_key(response) if labels else None
        if (key, content) in seen:
            return seen[key, content]
        score = scoring.score_response(scorer, method, response, classes, y, params)
        if quick is not None and quick == score:
            seen[key, "proven"] = score
        elif content is not None:
            seen[key, content] = score
        return score

    def _response(self, method: str, query: int) -> Any:
        known = self._responses[query]
        if method not in known:
            if self._answers is not None:
                known[method] = self._answers.responses[method][query]
            else:
                known[method] = getattr(self._model, method)(safe_copy(self._queries[query]))
        return known[method]

    def _classes(self) -> Any:
        return scoring.classes_of(self._model) if self._answers is None else self._answers.classes
