"""`result.plot`. A new plot is a function that draws `TrialArrays`, and a method here that calls it."""

from collections.abc import Sequence

import plotly.graph_objects as go

from orchestrator.plots import gp, landscape, parameters, progress
from orchestrator.plots.trials import TrialArrays
from orchestrator.results.tables import SearchTables


class SearchPlots:
    """Pictures of one search. Where there is nothing to draw, the figure has no traces and says why."""

    def __init__(self, result: SearchTables) -> None:
        self._trials = TrialArrays(result)

    def __repr__(self) -> str:
        return "Call one of: " + ", ".join(f"{name}()" for name in vars(SearchPlots) if name[0] != "_")

    def history(self) -> go.Figure:
        """Each candidate's score in the order of proposal, with the best so far."""
        return progress.draw_history(self._trials)

    def landscape(self, params: str | Sequence[str] | None = None) -> go.Figure:
        """The score over the parameters: an annotated heatmap for a grid, otherwise a scatter.

        `params` names up to four: x, y, and those that split the picture into panels. By default these are
        all that vary or, of more than four, the two most important.
        """
        return landscape.draw_landscape(self._trials, params)

    def slices(self, params: str | Sequence[str] | None = None) -> go.Figure:
        """The score against each parameter; by default all that vary, or the twelve most important."""
        return parameters.draw_slices(self._trials, params)

    def parallel(self) -> go.Figure:
        """A line per complete candidate, across its parameters to its score."""
        return parameters.draw_parallel(self._trials)

    def importance(self) -> go.Figure:
        """How much each parameter sets the best candidates apart from the rest (PED-ANOVA)."""
        return parameters.draw_importance(self._trials)

    def timeline(self) -> go.Figure:
        """When each worker was busy, and with which fit."""
        return progress.draw_timeline(self._trials)

    def race(self) -> go.Figure:
        """Each candidate's mean score fold by fold, and where it was dropped."""
        return progress.draw_race(self._trials)

    def gp(self, params: str | Sequence[str] | None = None) -> go.Figure:
        """The mean, uncertainty and acquisition of a Gaussian process fitted to the candidates.

        `params` names one or two numeric parameters; the others are held at the best candidate's values.
        """
        return gp.draw_gp(self._trials, params)
