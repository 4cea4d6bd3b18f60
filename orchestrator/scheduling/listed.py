"""A searcher for candidates that are already known, repeats and all."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from searchers import Choice, Params, Problem, Searcher, Space, Study


class Listed(Searcher):
    """Proposes the given candidates in order."""

    adaptive: ClassVar[bool] = False

    def __init__(self, candidates: Sequence[Params]) -> None:
        self.candidates = candidates

    def problem(self) -> Problem:
        """A space that holds just these candidates, from which a resume takes their values.

        A space needs a parameter and a candidate need not have one, hence the last alternative.
        """
        points = [{name: Choice([value]) for name, value in each.items()} for each in self.candidates]
        return Problem(Space([*points, {"unused": [None]}]), seed=0)

    def start(self, problem: Problem) -> Study:
        return _ListedStudy(self, problem)

    def propose(self, study: Study) -> Params | None:
        return self.candidates[len(study.proposals)] if len(study.proposals) < len(self.candidates) else None

    def __repr__(self) -> str:
        return f"{len(self.candidates)} listed candidates"


class _ListedStudy(Study):
    """Unlike an ordinary study, it lets a candidate be proposed twice."""

    searcher: Listed

    @property
    def size(self) -> int:
        return len(self.searcher.candidates)

    def ask(self) -> Params | None:
        if (params := self.searcher.propose(self)) is not None:
            self.replay(params)
        return params

    def replay(self, params: Mapping[str, Any]) -> None:
        self.proposals.append(dict(params))
