"""One finding, as summaries and reports show it."""

from typing import NamedTuple


class Diagnosis(NamedTuple):
    """A likely fault of a model or its data.

    Attributes
    ----------
    kind : str
        A short name to test for, such as "overfitting".
    title : str
        What is wrong.
    evidence : str
        The figures that show it.
    next_step : str
        What to do about it.
    """

    kind: str
    title: str
    evidence: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.title}. {self.evidence} {self.next_step}"
