"""`result.plot`. A new plot is a module with a `draw` function, and a method here."""

from collections.abc import Sequence

import plotly.graph_objects as go

from orchestrator.plots import gp, history, importance, landscape, parallel, race, slices, timeline
from orchestrator.plots.trials import TrialArrays
from orchestrator.results.tables import SearchTables


class SearchPlots:
    """Pictures of one search. Where there is nothing to draw, the figure has no traces and says why."""

    def __init__(self, result: SearchTables) -> None:
        self._folds = result.folds
        self._trials = TrialArrays.of(result)

    def __repr__(self) -> str:
        return "Call one of: " + ", ".join(f"{name}()" for name in vars(SearchPlots) if name[0] != "_")

    def history(self) -> go.Figure:
        """Each candidate's score in the order of proposal, with the best so far."""
        return history.draw(self._trials)

    def landscape(self, params: str | Sequence[str] | None = None) -> go.Figure:
        """The score over the parameters: an annotated heatmap for a grid, otherwise a scatter.

        `params` names up to four: x, y, and those that split the picture into panels. By default these are
        all that vary or, of more than four, the two most important.
        """
        return landscape.draw(self._trials, params)

    def slices(self, params: str | Sequence[str] | None = None) -> go.Figure:
        """The score against each parameter; by default all that vary, or the twelve most important."""
        scales = None if params is None else self._trials.named(params, slices.MAX_PANELS)
        return slices.draw(self._trials, scales)

    def parallel(self) -> go.Figure:
        """A line per complete candidate, across its parameters to its score."""
        return parallel.draw(self._trials)

    def importance(self) -> go.Figure:
        """How much each parameter sets the best candidates apart from the rest (PED-ANOVA)."""
        return importance.draw(self._trials)

    def timeline(self) -> go.Figure:
        """When each worker was busy, and with which fit."""
        return timeline.draw(self._folds)

    def race(self) -> go.Figure:
        """Each candidate's mean score fold by fold, and where it was dropped."""
        return race.draw(self._trials)

    def gp(self, params: str | Sequence[str] | None = None) -> go.Figure:
        """The mean, uncertainty and acquisition of a Gaussian process fitted to the candidates.

        `params` names one or two numeric parameters; the others are held at the best candidate's values.
        """
        return gp.draw(self._trials, params)
