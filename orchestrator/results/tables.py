"""A search as tables: its folds, and the statistics of each candidate that are computed from them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import nan
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from orchestrator.protocols import Params
from orchestrator.results import parameters
from orchestrator.results.records import FoldResult, Rounds, SearchMetadata, TrialOutcome, sign_of

if TYPE_CHECKING:
    import pandas as pd


class SearchTables:
    """Every candidate that ended, and every fold that ran. Summaries and plots are made from this.

    `folds` has a row for each candidate and fold. `trials`, `cv_results` and `params` are derived from it,
    and have a row for each candidate that ended, in the order in which they were proposed.
    """

    #: By trial, one fold's rounds, for the names of their parameters. Results of format 1 have none.
    _rounds: Mapping[int, Rounds] = MappingProxyType({})

    def __init__(
        self,
        about: SearchMetadata,
        proposals: Sequence[Params],
        outcomes: Sequence[TrialOutcome],
        records: Sequence[FoldResult],
    ) -> None:
        self.about = about
        if about.n_kept is not None:
            outcomes = [outcome for outcome in outcomes if outcome.trial < about.n_kept]
            records = [record for record in records if record.trial < about.n_kept]
        # Stored models hold pickled results, so this attribute keeps the name that it has in format 1.
        self._verdicts = sorted(outcomes, key=lambda outcome: outcome.trial)
        self.params = [dict(proposals[outcome.trial]) for outcome in self._verdicts]
        # Folds that ran beyond the point where the race pruned a trial are left out.
        counted = {outcome.trial: outcome.n_folds for outcome in outcomes}
        position = np.argsort(about.race_order).tolist() or range(about.n_splits)
        records = [r for r in records if position[r.fold] < counted.get(r.trial, about.n_splits)]
        self.folds = _folds_table(records, about)
        self._rounds = {record.trial: record.rounds for record in records if record.rounds}

    @cached_property
    def _statistics(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        return _candidate_statistics(self.folds, self._verdicts, self.about)

    @cached_property
    def trials(self) -> pa.Table:
        """A row per candidate: its number, status, parameters, scores and times."""
        times, scores = self._statistics
        columns = {
            "trial": pa.array([outcome.trial for outcome in self._verdicts], pa.int64()),
            "status": pa.array([outcome.status for outcome in self._verdicts], pa.string()),
        }
        for name, cells in parameters.by_name(self.params).items():
            columns[f"param_{name}"] = parameters.arrow_column(cells, len(self.params))
        columns |= {name: values for name, values in scores.items() if not name.startswith("split")}
        trial = self.folds["trial"].to_numpy()
        size = self._verdicts[-1].trial + 1 if self._verdicts else 0
        spent = np.bincount(trial, _spent_time(self.folds), minlength=size).astype(float)
        return pa.table(columns | times | {"spent_time": spent[columns["trial"].to_numpy()]})

    @cached_property
    def cv_results(self) -> dict[str, Any]:
        """scikit-learn's `cv_results_`."""
        times, scores = self._statistics
        columns = {
            f"param_{name}": parameters.masked_column(cells, len(self.params))
            for name, cells in parameters.by_name(self.params).items()
        }
        return {**times, **columns, "params": self.params, **scores}

    def to_pandas(self) -> "pd.DataFrame":
        """`trials`, with a parameter's own values where Arrow holds text, and `pd.NA` where absent."""
        import pandas as pd

        frame = self.trials.to_pandas()
        for name, cells in parameters.by_name(self.params).items():
            if len(cells) < len(frame) or parameters.native_type(list(cells.values())) is None:
                column = parameters.object_column(cells, len(frame), absent=pd.NA)
                frame[f"param_{name}"] = pd.Series(column, dtype=object)
        return frame

    @property
    def scores(self) -> np.ndarray:
        """Each candidate's score on the deciding metric; NaN unless it is complete."""
        return self._statistics[1][f"mean_test_{self.about.metric}"]

    @property
    def fold_scores(self) -> np.ndarray:
        """The deciding metric, by candidate and fold; NaN for a fold that did not run."""
        scores, metric = self._statistics[1], self.about.metric
        return np.column_stack([scores[f"split{fold}_test_{metric}"] for fold in range(self.about.n_splits)])

    @property
    def best_index(self) -> int | None:
        """The row of the chosen candidate, or None when none has a finite score. Ties go to the earliest."""
        if self.about.chosen is not None:
            return [outcome.trial for outcome in self._verdicts].index(self.about.chosen)
        if not self.params or not (np.isfinite(self.scores).any() or self.about.sklearn_compatible):
            return None
        return int(self._statistics[1][f"rank_test_{self.about.metric}"].argmin())

    @property
    def best_trial(self) -> int:
        return self._verdicts[self._best].trial

    @property
    def best_candidate(self) -> dict[str, Any]:
        """The winner as it was proposed. With the search's settings, it gives the search's scores again."""
        return self.params[self._best]

    @property
    def best_params(self) -> dict[str, Any]:
        """What the winner is refitted with: its candidate, and the mean rounds of any early stopping."""
        if (rounds := self._rounds.get(self.best_trial)) is None:
            return self.best_candidate
        number = round(float(self._statistics[0]["mean_rounds"][self._best]))
        return {**self.best_candidate, rounds.parameter: number, **rounds.settings}

    @property
    def best_score(self) -> float:
        return float(self.scores[self._best])

    @property
    def _best(self) -> int:
        if (index := self.best_index) is None:
            raise ValueError("There is no best candidate, because none has been scored on every fold.")
        return index

    def trial_at(self, index: int) -> int:
        """The number of the trial in a row of `trials`."""
        return self._verdicts[index].trial

    @property
    def stop_reason(self) -> str:
        """exhausted, n_trials, time_budget, patience, target_score, interrupted, error, or unfinished."""
        return self.about.stop_reason

    @property
    def counts(self) -> Counter[str]:
        """How many candidates have each status."""
        return Counter(outcome.status for outcome in self._verdicts)

    @property
    def fits_saved(self) -> int:
        """How many fits of an estimator or a pipeline step were replaced by shared work."""
        return int(self.folds["saved"].to_numpy().sum())

    @property
    def errors(self) -> Counter[str]:
        """Each distinct cause of a failed fit or metric, and on how many folds."""
        return Counter(text.partition("\n")[0] for text in self.folds["error"].drop_null().to_pylist())


def _folds_table(records: Sequence[FoldResult], about: SearchMetadata) -> pa.Table:
    """A row per fold result, in the order of trial and fold."""
    records = sorted(records, key=lambda record: (record.trial, record.fold))
    fields = dict(zip(FoldResult._fields, zip(*records, strict=True), strict=False))

    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.array(fields.get(name, ()), kind)

    columns = {
        "trial": column("trial", pa.int64()),
        "fold": column("fold", pa.int64()),
        "status": column("status", pa.string()),
    }
    for part in _parts(about):
        for metric in about.metrics:
            scores = [by_metric.get(metric) for by_metric in fields.get(part, ())]
            columns[f"{part}_{metric}"] = pa.array(
                [about.error_score if score is None else score for score in scores], pa.float64()
            )
    columns |= {name: column(name, pa.float64()) for name in ("fit_time", "score_time")}
    columns |= {name: column(name, pa.string()) for name in ("error", "node")}
    columns |= {name: column(name, pa.int64()) for name in ("pid", "saved")}
    columns |= {name: column(name, pa.float64()) for name in ("started", "finished")}
    if any(rounds := fields.get("rounds", ())):
        columns["rounds"] = pa.array([each and each.number for each in rounds], pa.int64())
    table = pa.table(columns)
    return table.append_column("spent_time", pa.array(_spent_time(table)))


def _spent_time(folds: pa.Table) -> Any:
    """The seconds that workers really spent. Shared work counts once, for the first result that needed it."""
    return folds["finished"].to_numpy() - folds["started"].to_numpy()


def _candidate_statistics(
    folds: pa.Table, outcomes: Sequence[TrialOutcome], about: SearchMetadata
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """scikit-learn's time columns, with any rounds, and its score columns, with a row per outcome."""
    numbers = np.array([outcome.trial for outcome in outcomes], dtype=np.int64)
    trial = folds["trial"].to_numpy()
    known = np.isin(trial, numbers)
    cell = np.searchsorted(numbers, trial[known]), folds["fold"].to_numpy()[known]

    def matrix(name: str) -> np.ndarray:
        values = np.full((len(outcomes), about.n_splits), nan)
        values[cell] = folds[name].to_numpy()[known]
        return values

    times = {}
    for name in ("fit_time", "score_time", "rounds"):
        if name in folds.column_names:
            known_values = np.ma.masked_invalid(matrix(name))
            times[f"mean_{name}"] = known_values.mean(axis=1).filled(nan)
            times[f"std_{name}"] = known_values.std(axis=1).filled(nan)

    has_mean = np.array([about.sklearn_compatible or each.status == "complete" for each in outcomes], bool)
    scores: dict[str, np.ndarray] = {}
    for metric in about.metrics:
        for part in _parts(about):
            name, values = f"{part}_{metric}", matrix(f"{part}_{metric}")
            scores |= {f"split{fold}_{name}": values[:, fold] for fold in range(about.n_splits)}
            with np.errstate(invalid="ignore"):
                mean, std = values.mean(axis=1), values.std(axis=1)
            if about.pooled and part == "test":
                mean = np.array([(outcome.pooled or {}).get(metric, nan) for outcome in outcomes])
            scores[f"mean_{name}"] = np.where(has_mean, mean, nan)
            scores[f"std_{name}"] = np.where(has_mean, std, nan)
            if part == "test":
                sign = sign_of(about.direction) if metric == about.metric else 1
                scores[f"rank_{name}"] = _ranks(sign * scores[f"mean_{name}"])
    return times, scores


def _parts(about: SearchMetadata) -> tuple[str, ...]:
    return ("test", "train") if about.train_scores else ("test",)


def _ranks(gains: np.ndarray) -> np.ndarray:
    """Equal gains share the better rank; those without a score come after all others."""
    return (np.searchsorted(np.sort(-gains), -gains) + 1).astype(np.int32)
