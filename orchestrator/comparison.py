"""`before_after`: what tuning gained."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from orchestrator.curves.scores import matrix
from orchestrator.evaluation.sklearn_private import count_rows
from orchestrator.evaluation.surroundings import Surroundings, Warned
from orchestrator.execution.options import Ray
from orchestrator.held_out import Assessment, assess
from orchestrator.held_out.assessing import assess_apart
from orchestrator.planning.plan import Outcome, Plan
from orchestrator.preparation import intake
from orchestrator.preparation.case import opened
from orchestrator.preparation.telling import repeat_warnings
from orchestrator.results.records import Split
from orchestrator.results.result import Result
from orchestrator.results.storage import Stored
from orchestrator.subject import Subject, run_all

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


@dataclass(frozen=True, repr=False)
class Comparison:
    #: The record of two candidates on the same folds: the untuned one, then the tuned one.
    result: Result
    #: The best candidate on each fold's validation rows. These rows chose it, so they flatter it.
    out_of_fold: Assessment
    #: The final model on rows that the search never saw, if there were any.
    test: Assessment | None = None

    @classmethod
    def read(cls, stored: Stored) -> Self:
        test = Assessment.read(stored, "test") if stored.json("has test") else None
        return cls(stored.result("both"), Assessment.read(stored, "out of fold"), test)

    @property
    def table(self) -> pa.Table:
        untuned, tuned = matrix(self.result, "test", 2)
        return pa.table({"fold": np.arange(len(tuned)), "untuned": untuned, "tuned": tuned})

    @property
    def untuned_score(self) -> float:
        """NaN if the untuned estimator cannot be fitted."""
        return float(self.result.scores[0])

    @property
    def tuned_score(self) -> float:
        return float(self.result.scores[1])

    @property
    def test_score(self) -> float | None:
        return None if self.test is None else self.test.score

    @property
    def predictions(self) -> pa.Table:
        return self.out_of_fold.predictions

    def plot(self) -> "Figure":
        from orchestrator.plots import before_after as draw

        about, (untuned, tuned) = self.result.about, matrix(self.result, "test", 2)
        return draw(untuned, tuned, metric=about.metric_label, direction=about.direction)

    def __repr__(self) -> str:
        held = "" if self.test is None else f", {self.test.score:.4g} on held-out rows"
        scores = f"{self.untuned_score:.4g} untuned, {self.tuned_score:.4g} tuned"
        return f"{self.result.about.metric_label}: {scores}{held}"


def before_after(
    search: Any,
    X: Any,
    y: Any = None,
    *,
    test: Any = None,
    backend: str | Ray | None = None,
    n_jobs: int | None = None,
    storage: str | os.PathLike[str] | None = None,
    **params: Any,
) -> Comparison:
    """A fitted search's winner against its untuned estimator, on the search's own folds.

    `X`, `y` and `params` are what the search was fitted on. `test` is `(X_test, y_test)`.
    """
    case = Subject(search, X, y, params)
    if case.source is None:
        raise TypeError(f"before_after needs a fitted search; got {type(search).__name__}.")
    options, held = case.options(backend, n_jobs, storage), hold_out(search, test)
    with opened(options, "comparison") as store:
        splits = case.folds(store)
        found = replace(compared(case, splits, run_all(comparing(case, splits), options, store)), test=held)
        if store:
            found.out_of_fold.save(store, "out of fold")
            if held:
                held.save(store, "test")
            store.save_json("has test", held is not None)
    return found


def comparing(case: Subject, splits: Sequence[Split]) -> list[Plan]:
    models = [case.fitted(f"fold {fold}", case.best, split.train) for fold, split in enumerate(splits)]
    return [case.listed("both", [{}, case.best], splits), *models]


def compared(case: Subject, splits: Sequence[Split], outcomes: Sequence[Outcome]) -> Comparison:
    with Surroundings.here().applied(None, False, warned := Warned()):
        found = assess(case, splits, [outcome.model for outcome in outcomes[1:]])
    repeat_warnings([warned])
    return Comparison(outcomes[0].result, found)


def hold_out(search: Any, test: Any) -> Assessment | None:
    """The search's final model on `test`, if that is given."""
    if test is None:
        return None
    if not isinstance(test, (tuple, list)) or len(test) != 2:
        raise ValueError("test must be a pair, (X_test, y_test).")
    if not hasattr(search, "best_estimator_"):
        raise ValueError("A hold-out score needs the final model: pass a search fitted with refit=True.")
    data = intake.dataset(*test)
    case = Subject(search, data.X, data.y, {}, cv=[(slice(0), slice(count_rows(data.X)))])
    return assess_apart(case, search.best_estimator_)
