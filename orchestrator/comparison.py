"""`before_after`: what tuning gained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from orchestrator.config import ConfiguredSearch
from orchestrator.curves.scores import score_matrix
from orchestrator.diagnostics.assessment import Assessment
from orchestrator.diagnostics.held_out import assess, assess_apart
from orchestrator.inputs.data import dataset
from orchestrator.inputs.plans import listed_identity, listed_plan
from orchestrator.inputs.setup import RUN_SETTINGS, CVSetup, ModelSetup, inherited_config
from orchestrator.protocols import ArrayLike, Estimator
from orchestrator.results.records import Split
from orchestrator.results.result import Result
from orchestrator.results.storage import StoreReader
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan, SearchOutcome

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


@dataclass(frozen=True, repr=False)
class Comparison:
    """An untuned model beside a search's winner."""

    #: Two candidates on the same folds: the untuned one, then the tuned one.
    result: Result
    #: The best candidate on each fold's validation rows. These rows chose it, so they flatter it.
    out_of_fold: Assessment
    #: The final model on rows that the search never saw, if there were any.
    test: Assessment | None = None

    @classmethod
    def read(cls, stored: StoreReader) -> Self:
        test = Assessment.read(stored, "test") if stored.json("has test") else None
        return cls(stored.result("both"), Assessment.read(stored, "out of fold"), test)

    @property
    def table(self) -> pa.Table:
        """A row per fold, with both models' scores."""
        untuned, tuned = score_matrix(self.result, "test", 2)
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

        about, (untuned, tuned) = self.result.about, score_matrix(self.result, "test", 2)
        return draw(untuned, tuned, metric=about.metric_label, direction=about.direction)

    def __repr__(self) -> str:
        label, test = self.result.about.metric_label, self.test
        scores = f"{self.untuned_score:.4g} untuned, {self.tuned_score:.4g} tuned"
        if test is None:
            return f"{label}: {scores}"
        held_out = f"{test.score:.4g} on held-out rows"
        if test.weighted == self.out_of_fold.weighted:
            return f"{label}: {scores}, {held_out}"
        return f"{self.out_of_fold.weighting} {label}: {scores}; {test.weighting} {label}: {held_out}"


def before_after(
    search: Estimator, X: ArrayLike, y: ArrayLike | None = None, *, test: Any = None, **settings: Any
) -> Comparison:
    """A fitted search's winner against its untuned estimator, on the search's own folds.

    `X` and `y` are what the search was fitted on. `test` is `(X_test, y_test)`, which is scored unweighted,
    or `(X_test, y_test, weights)`. `settings` are `backend`, `n_jobs` and `storage`, and the `groups`,
    `sample_weight` and fit parameters that the search was fitted with.
    """
    setup = ModelSetup(search, X, y, settings, RUN_SETTINGS)
    if setup.search is None:
        raise TypeError(f"before_after needs a fitted search; got {type(search).__name__}.")
    held_out = assess_hold_out(setup.search, test)
    with RunContext("comparison", setup.config.options()) as context:
        store = context.store
        splits = setup.folds(store)
        outcomes = context.run(comparison_plans(setup, splits))
        found = replace(comparison_of(setup, splits, outcomes, context), test=held_out)
        if store:
            found.out_of_fold.save(store, "out of fold")
            if held_out:
                held_out.save(store, "test")
            store.save_json("has test", held_out is not None)
    return found


def comparison_plans(setup: ModelSetup, splits: Sequence[Split]) -> list[Plan]:
    """A plan that scores both candidates, and for each fold one that only hands back the tuned model."""
    tuned = listed_plan(setup, "", [setup.best_params], splits, train_scores=False)
    # With no folds there is no score, so the one candidate is chosen from the start.
    about = replace(tuned.about, n_splits=0, metrics=(), pooled=False, chosen=0)
    unscored = replace(tuned.job, splits=[], scoring=replace(tuned.job.scoring, pooled=False))
    plans = [listed_plan(setup, "both", [{}, setup.best_params], splits)]
    for fold, split in enumerate(splits):
        job = replace(unscored, refit_rows=split.train)
        identity = partial(listed_identity, job, [setup.best_params])
        plans.append(replace(tuned, name=f"fold {fold}", job=job, about=about, refit=True, identity=identity))
    return plans


def comparison_of(
    setup: CVSetup, splits: Sequence[Split], outcomes: Sequence[SearchOutcome], context: RunContext
) -> Comparison:
    with context.counting_warnings():
        return Comparison(outcomes[0].result, assess(setup, splits, [each.model for each in outcomes[1:]]))


def assess_hold_out(search: ConfiguredSearch | Result, test: Any) -> Assessment | None:
    """The search's final model on `test`, if that is given."""
    if test is None:
        return None
    if not isinstance(test, (tuple, list)) or len(test) not in (2, 3):
        raise ValueError("test must be (X_test, y_test) or (X_test, y_test, weights).")
    if isinstance(search, Result):
        raise ValueError(
            "A hold-out score needs the final model, which a stored result does not hold. Repeat the "
            "search's fit with the same storage, which fits nothing again, and pass the search."
        )
    if not hasattr(search, "best_estimator_"):
        raise ValueError("A hold-out score needs the final model: pass a search fitted with refit=True.")
    X, y, weights = (*test, None)[:3]
    setup = CVSetup(inherited_config(search, cv=None), dataset(X, y), {"sample_weight": weights})
    return assess_apart(setup, search.best_estimator_)
