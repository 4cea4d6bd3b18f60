"""The result of one search."""

from typing import TYPE_CHECKING

from orchestrator.results import summary
from orchestrator.results.tables import SearchTables

if TYPE_CHECKING:
    from orchestrator.plots import SearchPlots


class Result(SearchTables):
    """One search: its tables, its winner, a printed summary and plots."""

    @property
    def plot(self) -> "SearchPlots":
        """Pictures of the search; each method returns a Plotly figure."""
        from orchestrator.plots import SearchPlots

        return SearchPlots(self)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)
