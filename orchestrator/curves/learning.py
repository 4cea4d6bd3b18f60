"""Learning curves: would more data help?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from orchestrator.curves.scores import chance_and_perfect, score_columns, score_matrix
from orchestrator.diagnostics.evidence import Evidence
from orchestrator.diagnostics.failures import warn_of_curve_failures
from orchestrator.diagnostics.findings import find
from orchestrator.diagnostics.target import order_effect
from orchestrator.inputs.plans import listed_plan
from orchestrator.inputs.setup import CVSetup, ModelSetup
from orchestrator.inputs.splits import has_classes
from orchestrator.protocols import ArrayLike, Estimator
from orchestrator.results.records import Rows, Split
from orchestrator.results.result import Result
from orchestrator.results.storage import StoreReader
from orchestrator.run_context import RunContext
from orchestrator.scheduling.plan import Plan
from orchestrator.scheduling.race import in_time_order

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

SHARES = (0.1, 0.325, 0.55, 0.775, 1.0)


@dataclass(frozen=True, repr=False)
class LearningCurve:
    """Training and validation scores at several numbers of training rows."""

    sizes: Sequence[int]
    #: One for each size.
    results: Sequence[Result]
    #: The scores of chance and of perfection, where they are known.
    reference_scores: Sequence[float]
    #: The rows that were used, by size and fold. A stored curve does not hold them.
    splits: Sequence[Sequence[Split]] = ()
    #: See `Evidence.order_effect`.
    order_effect: float = 0.0

    @classmethod
    def read(cls, stored: StoreReader) -> Self:
        layout = stored.json("layout")
        results = [stored.result(f"{size} rows") for size in layout["sizes"]]
        return cls(
            layout["sizes"], results, layout["landmarks"], order_effect=layout.get("order_effect", 0.0)
        )

    def scores(self, part: str = "test") -> np.ndarray:
        """By size and fold. `part` is "test" or "train"."""
        return np.vstack([score_matrix(result, part, 1) for result in self.results])

    @property
    def table(self) -> pa.Table:
        """A row per size, with the mean, the standard deviation and each fold's scores."""
        return pa.table({"train_size": self.sizes, **score_columns(self.scores(), self.scores("train"))})

    @property
    def verdict(self) -> str:
        """What the curve shows, in a few sentences."""
        about, test = self.results[0].about, self.scores()
        if np.isnan(test[-1]).any():
            return "No verdict: the largest size was not scored on every fold."
        evidence = Evidence(
            about.metric_label,
            about.direction,
            train=self.scores("train")[-1],
            test=test[-1],
            curve=(self.sizes, test),
            reference_scores=self.reference_scores,
            order_effect=self.order_effect,
        )
        found = find(evidence)
        final = f"With {self.sizes[-1]:,} rows, {about.metric_label} is {test[-1].mean():.4g}"
        rises = any(finding.kind == "more_data" for finding in found)
        # One size, or one score for each, as under leave-one-out, cannot tell a rise from noise.
        if not rises and not self.order_effect and min(test.shape) > 1:
            final += ", and is not clearly still improving"
        return " ".join([f"{final}.", *map(str, found)])

    def plot(self, target: float | None = None) -> "Figure":
        """`target` draws a line at the score that you need."""
        from orchestrator.plots import learning_curve as draw

        about, scores = self.results[0].about, (self.scores(), self.scores("train"))
        return draw(self.sizes, *scores, metric=about.metric_label, direction=about.direction, target=target)

    def __repr__(self) -> str:
        return self.verdict


def learning_curve(
    estimator: Estimator,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    train_sizes: Any = SHARES,
    **settings: Any,
) -> LearningCurve:
    """Training and validation scores at several numbers of training rows.

    Parameters
    ----------
    estimator
        An estimator, or a fitted search, whose best parameters, folds, metric and backend are then used.
    X, y
        The data. With a fitted search and no `cv`, they must be what it was fitted on.
    train_sizes
        Shares of the smallest training fold, or numbers of rows.
    **settings
        `cv`, `scoring`, `direction`, `random_state`, `backend`, `n_jobs` and `storage`, as for `SearchCV`;
        and `groups`, `sample_weight` and fit parameters, as for its `fit`.
    """
    setup = ModelSetup(estimator, X, y, settings)
    reference_scores = chance_and_perfect(setup)
    with RunContext("learning curve", setup.config.options()) as context:
        splits = setup.folds(context.store)
        sizes, plans = learning_plans(setup, splits, train_sizes)
        effect = order_effect(setup, splits)
        outcomes = context.run(plans, {"sizes": sizes, "landmarks": reference_scores, "order_effect": effect})
    results = [outcome.result for outcome in outcomes]
    warn_of_curve_failures(results)
    return LearningCurve(sizes, results, reference_scores, [plan.job.splits for plan in plans], effect)


def learning_plans(setup: ModelSetup, splits: Sequence[Split], wanted: Any) -> tuple[list[int], list[Plan]]:
    sizes = _train_sizes(wanted, splits)
    pairs = zip(sizes, _subsets(setup, splits, sizes), strict=True)
    return sizes, [listed_plan(setup, f"{size} rows", [setup.best_params], folds) for size, folds in pairs]


def _train_sizes(wanted: Any, splits: Sequence[Split]) -> list[int]:
    """Floats are shares of the smallest training fold, and integers are numbers of rows."""
    most, sizes = min(split.n_train for split in splits), np.asarray(wanted)
    shares = sizes.dtype.kind == "f"
    listed = sizes.ndim == 1 and sizes.size and sizes.dtype.kind in "fiu"
    if not listed or not ((sizes > 0) & (sizes <= (1 if shares else most))).all():
        raise ValueError(
            f"train_sizes must list shares above 0 and up to 1.0, or numbers of rows from 1 to {most:,}, "
            f"the smallest training fold; got {wanted!r}."
        )
    return sorted({max(int(size * most), 1) if shares else int(size) for size in sizes})


def _subsets(setup: CVSetup, splits: Sequence[Split], sizes: Sequence[int]) -> list[list[Split]]:
    """The splits by size and fold. Each training set holds the smaller ones.

    It keeps the classes in proportion or, for folds in time order, takes the latest rows.
    """
    if in_time_order(splits):
        orders = [np.sort(split.train)[::-1] for split in splits]
    else:
        strata, rng = _strata(setup), np.random.default_rng(setup.seed or 0)
        orders = [_interleaved(rng.permutation(split.train), strata) for split in splits]
    pairs = [(split.train, split.test, order) for split, order in zip(splits, orders, strict=True)]
    return [[Split(train[np.isin(train, order[:n])], test) for train, test, order in pairs] for n in sizes]


def _strata(setup: CVSetup) -> Rows:
    if has_classes(setup.data.y, setup.classifier):
        return np.unique(np.ravel(setup.data.y), return_inverse=True)[1]
    return np.zeros(setup.n_rows, np.intp)


def _interleaved(rows: Rows, strata: Rows) -> Rows:
    """Each class spread evenly along the order, beginning with one row of each."""
    place, own = np.empty(len(rows)), strata[rows]
    for stratum in np.unique(own):
        members = own == stratum
        place[members] = np.linspace(0, 1, members.sum(), endpoint=False)
    return rows[np.argsort(place, kind="stable")]
