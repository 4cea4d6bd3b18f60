"""The result of one search."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.results import summary
from orchestrator.results.diagnosis import Diagnosis
from orchestrator.results.tables import SearchTables
from orchestrator.results.untuned import UntunedScore

if TYPE_CHECKING:
    from orchestrator.plots import SearchPlots


class Result(SearchTables):
    """One search: its tables, its winner, a printed summary and plots."""

    #: What `SearchCV.fit` found to be gravely wrong with the winner or the data.
    findings: Sequence[Diagnosis] = ()
    #: Set by `SearchCV.fit` where the estimator as given was no candidate.
    untuned: UntunedScore | None = None

    @property
    def best_fold_scores(self) -> np.ndarray:
        """The winner's score on each fold, or its one pooled score."""
        return np.array([self.best_score] if self.about.pooled else self.fold_scores[self._best])

    @property
    def plot(self) -> "SearchPlots":
        """Pictures of the search; each method returns a Plotly figure."""
        from orchestrator.plots import SearchPlots

        return SearchPlots(self)

    def _remarks(self) -> list[str]:
        return [*map(str, self.findings), *(self.untuned.sentences(self) if self.untuned else [])]

    def __repr__(self) -> str:
        return summary.as_text(self, self._remarks())

    def _repr_html_(self) -> str:
        return summary.as_html(self, self._remarks())
