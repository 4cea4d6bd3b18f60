"""The score of the estimator as given, for a search in which it was no candidate."""

from collections.abc import Callable
from math import nan
from typing import Any

from orchestrator.results.records import sign_of
from orchestrator.results.tables import SearchTables


class UntunedScore:
    """Has the untuned model scored when a summary first needs it. A pickle keeps the score, but no data."""

    def __init__(self, measure: Callable[[], float | None] | None = None) -> None:
        self._measure = measure
        self._score: float | None = None

    def score(self) -> float | None:
        """NaN if the untuned model cannot be fitted, and None if it was not tried."""
        if self._measure is not None:
            self._score, self._measure = self._measure(), None
        return self._score

    def sentences(self, result: SearchTables) -> list[str]:
        """What a summary says of it, which is nothing unless it beat every candidate or is unknown."""
        if (score := self.score()) is None:
            return ["The untuned model was not scored; before_after(search, X, y) compares it with the best."]
        sign = sign_of(result.about.direction)
        best = max((sign * each for each in result.scores if each == each), default=nan)
        if not sign * score - best > 1e-12 * abs(score):
            return []
        return [f"The untuned model was better, at {score:.5g}. Keep its settings, or add them to the space."]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_measure": None}
