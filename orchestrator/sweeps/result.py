"""The result of a sweep."""

import os
import warnings
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from sklearn.exceptions import FitFailedWarning

from orchestrator.diagnostics.leaderboard import SCHEMA, Leaderboard
from orchestrator.reports import sweep_summary as summary
from orchestrator.results.diagnosis import Diagnosis
from orchestrator.results.redaction import redact

if TYPE_CHECKING:
    from orchestrator.reports.sweep import SweepPlots

_MOST_NAMED = 10


class SweepResult:
    """The leaderboard of a sweep, with its searches and their refitted models.

    With several data sets, `result[name]` is the result on one, and iterating gives their names.
    """

    def __init__(self, leaderboards: Sequence[Leaderboard]) -> None:
        self.leaderboards = list(leaderboards)

    @cached_property
    def leaderboard(self) -> pa.Table:
        """A row per data set and model; on each data set, the best first."""
        rows = [row for leaderboard in self.leaderboards for row in leaderboard.rows]
        more = dict.fromkeys(name for row in rows for name in row if name not in SCHEMA.names)
        return pa.Table.from_pylist(rows, pa.schema([*SCHEMA, *((name, pa.float64()) for name in more)]))

    @property
    def searches(self) -> dict[Any, Any]:
        """Each fitted search by its model's name; with several data sets, by (data set, model).

        A loaded sweep has each search's `Result` in its place.
        """
        several = len(self.leaderboards) > 1
        return {
            (leaderboard.name, model) if several else model: leaderboard.models[model].search
            for leaderboard in self.leaderboards
            for model in leaderboard.models
        }

    @property
    def best_model_(self) -> str:
        """The winner's name."""
        leaderboard = self.only()
        if leaderboard.best is None:
            raise ValueError(
                f"No model has been completed on {leaderboard.name!r}. {summary.why_none(leaderboard)}"
            )
        return leaderboard.best

    @property
    def best_score_(self) -> float:
        return self.only().models[self.best_model_].score

    @property
    def best_params_(self) -> dict[str, Any]:
        return self.only().models[self.best_model_].result.best_params

    @property
    def findings(self) -> list[Diagnosis]:
        """What is wrong with the winner or the data, as far as that shows without further fits."""
        return self.only().findings

    @cached_property
    def best_estimator_(self) -> Any:
        """The winner, refitted on all rows but the hold-out."""
        return self.estimator(self.best_model_)

    def estimator(self, model: str) -> Any:
        """A tuned and refitted model. For a loaded sweep it is unpickled, so the folder must be trusted."""
        runs = self.only().models
        if model not in runs:
            raise ValueError(f"There is no model {model!r}. There are {list(self.only().ranked)}.")
        run = runs[model]
        if run.status != "complete" or run.load_estimator is None:
            why = f"failed: {run.error}" if run.error else "is unfinished. Resume, or give more time."
            raise ValueError(f"The model {model!r} {why}")
        return run.load_estimator()

    def only(self) -> Leaderboard:
        """The leaderboard of the one data set."""
        if len(self.leaderboards) > 1:
            raise ValueError(f"Each data set has its own winner. Take one of {list(self)} with result[name].")
        return self.leaderboards[0]

    def __getitem__(self, name: str) -> "SweepResult":
        for leaderboard in self.leaderboards:
            if leaderboard.name == name:
                return SweepResult([leaderboard])
        raise KeyError(f"There is no data set {name!r}, only {list(self)}. Models are in .searches.")

    def __iter__(self) -> Iterator[str]:
        return (leaderboard.name for leaderboard in self.leaderboards)

    @property
    def plot(self) -> "SweepPlots":
        """Pictures that compare the models on one data set."""
        from orchestrator.reports.sweep import SweepPlots

        return SweepPlots(self.only())

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one HTML file that opens offline, and return its path."""
        from orchestrator.reports.sweep import write_sweep_report

        return write_sweep_report(path, self.leaderboards)

    def warn_of_failures(self) -> None:
        """Raise if no model is left at all; otherwise warn of those that failed, and of failed fits."""
        lines = []
        for leaderboard in self.leaderboards:
            place = f" on {leaderboard.name!r}" if len(self.leaderboards) > 1 else ""
            for model in leaderboard.models:
                error, causes = leaderboard.models[model].error, leaderboard.models[model].result.errors
                if error:
                    lines.append(f"{model!r} failed{place}: {error}")
                elif causes:
                    lines.append(f"{model!r} failed in {causes.total():,} folds{place}: {next(iter(causes))}")
        more = [f"The leaderboard has {len(lines) - _MOST_NAMED:,} more."] if lines[_MOST_NAMED:] else []
        text = redact("\n".join(lines[:_MOST_NAMED] + more))
        if all(leaderboard.best is None for leaderboard in self.leaderboards):
            raise ValueError(f"Every model failed.\n{text}")
        if lines:
            warnings.warn(text, FitFailedWarning, stacklevel=3)

    def summary(self, said: Collection[str] = ()) -> str:
        """What `print` shows, but for the notes that are among `said`."""
        several = len(self.leaderboards) > 1
        return "\n\n".join(summary.as_text(each, several, said) for each in self.leaderboards)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return "".join(summary.as_html(each, len(self.leaderboards) > 1) for each in self.leaderboards)
