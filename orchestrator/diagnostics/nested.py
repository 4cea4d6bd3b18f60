"""The result of a nested cross-validation, fresh or stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from orchestrator.config import ConfiguredSearch
from orchestrator.diagnostics.assessment import Assessment, AssessmentPlots
from orchestrator.diagnostics.failures import is_over
from orchestrator.diagnostics.importances import Importances, own_importances, permutation_importances
from orchestrator.inputs.plans import outer_fold_name
from orchestrator.inputs.setup import CVSetup
from orchestrator.protocols import Estimator
from orchestrator.results.records import Split
from orchestrator.results.result import Result
from orchestrator.results.storage import StorageError, Store, StoreReader, layout

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

#: The name under which the search on all rows is stored.
ALL_ROWS = "all rows"
_NOTES = "notes"


class Nested(ABC):
    """The result of a nested cross-validation, whether fresh or loaded from a folder."""

    #: Each outer fold's search as a `Result`, and the outer folds themselves.
    results: list[Result]
    splits: Sequence[Split]
    #: Sentences on why we chose the folds, where the table's rows depend on each other.
    notes: list[str]

    @property
    @abstractmethod
    def assessment(self) -> Assessment:
        """The winners' predictions and scores on the outer test rows."""

    @property
    @abstractmethod
    def search(self) -> Any:
        """The search on all rows."""

    @property
    @abstractmethod
    def _importances(self) -> Importances: ...

    @property
    def predictions(self) -> pa.Table:
        """Out-of-fold predictions, in the order of the input's rows."""
        return self.assessment.predictions

    @property
    def metrics(self) -> dict[str, float]:
        """Pooled over all out-of-fold predictions."""
        return self.assessment.metrics

    @property
    def folds(self) -> pa.Table:
        """A row per outer fold: training and test scores, and the score that its search claimed."""
        return self.assessment.folds.append_column("inner_score", [[r.best_score for r in self.results]])

    @property
    def scores(self) -> np.ndarray:
        """The search's metric on each outer fold."""
        return self.assessment.scores

    @property
    def score(self) -> float:
        """Their mean; or, where a fold has no score or a single row, the pooled one."""
        return self.assessment.score

    @property
    def best_params(self) -> list[dict[str, Any]]:
        """What each outer fold chose. Empty for one that has not got that far."""
        return [{} if result.best_index is None else result.best_params for result in self.results]

    @property
    def importances(self) -> pa.Table:
        """A row per feature: `mean`, `std`, `all_data`, and `fold_0` onwards."""
        return self._importances.table()

    @property
    def agreement(self) -> float:
        """The mean rank correlation of the folds' importances with the all-data model's."""
        return self._importances.agreement

    @property
    def plot(self) -> "NestedPlots":
        return NestedPlots(self)

    def __repr__(self) -> str:
        try:
            assessment = self.assessment
        except StorageError:
            done = sum(map(is_over, self.results))
            return f"Unfinished nested cross-validation: {done} of {len(self.splits)} outer folds searched."
        inner = np.mean([result.best_score for result in self.results])
        return (
            f"Nested {assessment.metric} over {len(self.splits)} outer folds: {self.score:.4g} "
            f"(the inner searches' best: {inner:.4g}).\n{assessment}."
        ) + "".join(f"\n{note}" for note in self.notes)


class NestedResult(Nested):
    """`searches` holds each outer fold's fitted search, and `search` the one on all rows."""

    def __init__(
        self,
        setup: CVSetup,
        splits: Sequence[Split],
        searches: Sequence[ConfiguredSearch],
        assessment: Assessment,
        final: ConfiguredSearch | Callable[[], ConfiguredSearch],
        notes: Sequence[str] = (),
    ) -> None:
        """`final` is the search on all rows, or a callable that runs it."""
        self._setup, self._assessment, self._final = setup, assessment, final
        self.splits, self.searches, self.notes = splits, searches, list(notes)
        self.results = [search.result_ for search in searches]

    @property
    def assessment(self) -> Assessment:
        return self._assessment

    @property
    def search(self) -> Any:
        """The search fitted on all rows, which is the model to use. It may be run on first use."""
        if callable(self._final):
            self._final = self._final()
        return self._final

    @property
    def _models(self) -> list[Estimator]:
        return [search.best_estimator_ for search in (*self.searches, self.search)]

    @cached_property
    def _importances(self) -> Importances:
        tests = [*(split.test for split in self.splits), np.arange(self._setup.n_rows)]
        return own_importances(self._models, self._setup.data.X) or permutation_importances(
            self._setup, self._models, tests
        )

    def save(self, store: Store) -> None:
        """Store what `load` cannot derive from the searches. Nothing is fitted or permuted for it."""
        if not callable(self._final) and (weights := own_importances(self._models, self._setup.data.X)):
            store.save_table("importances", weights.table())
        if self.notes:
            store.save_json(_NOTES, self.notes)
        self.assessment.save(store, "nested")


class StoredNested(Nested):
    """It holds no fitted model: `searches` are `Result`s."""

    def __init__(self, stored: StoreReader) -> None:
        self._stored, self.splits, begun = stored, stored.splits(), set(stored.names)
        names = map(outer_fold_name, range(len(self.splits)))
        self.searches = self.results = [stored.result(each) for each in names if each in begun]
        self.notes = (
            stored.json(_NOTES) if layout.summary_file(stored.folder, _NOTES, "json").exists() else []
        )

    @cached_property
    def assessment(self) -> Assessment:
        return Assessment.read(self._stored, "nested")

    @property
    def search(self) -> Result:
        return self._stored.result(ALL_ROWS)

    @cached_property
    def _importances(self) -> Importances:
        return Importances.from_table(self._stored.table("importances"))


class NestedPlots(AssessmentPlots):
    def __init__(self, nested: Nested) -> None:
        super().__init__(nested.assessment)
        self._nested = nested

    def importances(self) -> "Figure":
        """The twenty largest, with their spread over the folds, beside the all-data model's."""
        from orchestrator.plots import coefficients

        found = self._nested._importances
        return coefficients(found.names, found.values[:-1], found.values[-1], kind=found.kind)

    def regions(self) -> "Figure":
        """For a classifier of two features: each outer fold's decision regions, with its errors marked."""
        from orchestrator.plots import decision_regions

        nested = self._nested
        if not isinstance(nested, NestedResult):
            raise ValueError(
                "Decision regions need the fitted models. Repeat the nested_cv call to get them."
            )
        data, models = nested._setup.data, [search.best_estimator_ for search in nested.searches]
        return decision_regions(models, data.X, data.y, [split.test for split in nested.splits])
