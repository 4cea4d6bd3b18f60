"""Checks for common faults of a model or its data, each of which explains itself in plain words.

To add one, write a function from `Evidence` to a `Diagnosis` or None, and list it in `_CHECKS`. An unknown
score is NaN, so a check returns None on `not a > b`, which NaN satisfies, and not on `a <= b`.
"""

import warnings
from collections import Counter

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from orchestrator.defaults.metrics import imbalance, recommend_scoring
from orchestrator.defaults.spaces.data import DataProfile
from orchestrator.diagnostics.evidence import Evidence
from orchestrator.diagnostics.target import giveaway_columns
from orchestrator.evaluation.steps import is_passthrough
from orchestrator.inputs.dependence import copied_rows
from orchestrator.results.diagnosis import Diagnosis
from orchestrator.results.result import Result
from orchestrator.results.summary import has_no_finite_score
from orchestrator.wording import counted
from searchers.dimensions import is_number

#: These three are in units of skill: see `Evidence.skill`.
_OVERFITTING_GAP = 0.25
_UNDERFITTING_SKILL = 0.2
_MORE_DATA_GAIN = 0.02
#: The standard errors by which a model must beat the dummy. It is over two, as a winner is the best of many.
_DUMMY_ERRORS = 2.5
_ROUNDING = 1e-9
_MAX_LEAKED_SHARE = 0.02
_MIN_MISSED_ROWS = 5
#: The share of a continuous range that counts as its end.
_EDGE_SHARE = 0.02
#: The distance from a column's median, in widths of its central 90%.
_OUTLIER_DISTANCE = 20
_MAX_OUTLIERS_NAMED = 3
#: The ratio of the columns' largest standard deviation to the lower quartile of them.
_UNSCALED_RATIO = 20
_DISTANCE_BASED = {
    *("SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM", "KernelRidge", "KMeans", "MiniBatchKMeans"),
    *("KNeighborsClassifier", "KNeighborsRegressor", "RadiusNeighborsClassifier", "RadiusNeighborsRegressor"),
    *("NearestCentroid", "LabelPropagation", "LabelSpreading"),
}


def find(evidence: Evidence, only_grave: bool = False) -> list[Diagnosis]:
    """Run every check that has the evidence it needs. The most serious finding comes first."""
    found = []
    for check in _GRAVE_CHECKS if only_grave else _CHECKS:
        try:
            found.append(check(evidence))
        except Exception as error:  # Data of an unusual kind must not cost the caller its scores.
            warnings.warn(f"The check {check.__name__.lstrip('_')!r} is left out: {error}", stacklevel=2)
    return [finding for finding in found if finding]


def _no_finite_score(evidence: Evidence) -> Diagnosis | None:
    result = evidence.result
    if result is None or not has_no_finite_score(result):
        return None
    return Diagnosis(
        "no_finite_score",
        "No candidate has a finite score",
        f"Each one's {evidence.metric} is infinite or NaN, so none is better than another.",
        "Look for predictions that overflow or are impossible, or choose another metric.",
    )


def _giveaway(evidence: Evidence) -> Diagnosis | None:
    model = evidence.model
    if not evidence.splits or not hasattr(model, "__sklearn_tags__") or get_tags(model).input_tags.pairwise:
        return None
    if not (names := giveaway_columns(evidence.X, evidence.y, evidence.splits, is_classifier(model))):
        return None
    others = f" So can {counted(len(names) - 1, 'other')}, such as {names[1]!r}." if names[1:] else ""
    return Diagnosis(
        "giveaway",
        "One column gives the target away",
        f"{names[0]!r} alone can predict it almost without error.{others}",
        "If it is made from the target, or is not known when you predict, the scores mean nothing: drop it.",
    )


def _row_order(evidence: Evidence) -> Diagnosis | None:
    if not evidence.order_effect:
        return None
    return Diagnosis(
        "row_order",
        "The rows' order distorts the scores",
        f"The folds are not shuffled, and a row's position explains {evidence.order_effect:.0%} of the "
        "target's variance, so each fold is tested on rows unlike those that it was trained on.",
        "If the order means nothing, use a splitter with shuffle=True. If it is time, use TimeSeriesSplit.",
    )


def _no_skill(evidence: Evidence) -> Diagnosis | None:
    """The model does not clearly beat a dummy. The noise has Nadeau and Bengio's correction."""
    test, dummy = evidence.test, evidence.dummy
    if test is None or dummy is None or evidence.order_effect or not np.isfinite([*test, *dummy]).all():
        return None
    gain, error = evidence.gain(dummy, test)
    # A trend or a skewed target makes the dummy's error vary by fold, which is no doubt about the model.
    if gain > 0 and (abs(test) < abs(dummy) / 2).all():
        return None
    noise = _DUMMY_ERRORS * np.nan_to_num(error) * np.sqrt(1 + len(test) * evidence.test_ratio)
    if gain > noise + _ROUNDING * abs(dummy.mean()):
        return None
    return Diagnosis(
        "no_skill",
        "The model is no better than a dummy",
        f"Its {evidence.metric} is {test.mean():.4g}, and ignoring the features gives {dummy.mean():.4g}"
        + (": a gain within the noise of the folds." if gain > 0 else "."),
        "Check the target, the features and the metric before you rely on it.",
    )


def _duplicates(evidence: Evidence) -> Diagnosis | None:
    """Validation rows have exact copies among the training rows."""
    if not evidence.splits or (codes := copied_rows(evidence.X, evidence.y)) is None:
        return None
    splits = [split for split in evidence.splits if not np.isin(split.test, split.train).any()]
    leaked = sum(int(np.isin(codes[split.test], codes[split.train]).sum()) for split in splits)
    tested = sum(len(split.test) for split in splits)
    if leaked <= _MAX_LEAKED_SHARE * tested:
        return None
    return Diagnosis(
        "duplicates",
        "Duplicate rows leak across folds",
        f"{leaked:,} of {tested:,} validation rows have an exact copy among their fold's training rows, "
        "so the score rewards memory.",
        "Drop the copies, or keep them in one fold with groups= and GroupKFold.",
    )


def _unscaled(evidence: Evidence) -> Diagnosis | None:
    """A model that measures distances gets columns of very different scales."""
    if evidence.table is None:
        return None
    before, model = [], evidence.model
    if isinstance(model, Pipeline):
        *before, model = (step for _, step in model.steps)
    if type(model).__name__ == "CalibratedClassifierCV":
        model = model.estimator
    precomputed = "precomputed" in (getattr(model, "kernel", None), getattr(model, "metric", None))
    if precomputed or _DISTANCE_BASED.isdisjoint(base.__name__ for base in type(model).__mro__):
        return None
    steps = tuple(step for step in before if not is_passthrough(step))
    # After a scaler, differences in spread are intended, as between principal components.
    if any(type(step).__name__.endswith("Scaler") for step in steps) or (steps and not evidence.may_fit):
        return None
    spreads = np.sqrt(DataProfile(evidence.X, evidence.y, len(evidence.table), steps).variances)
    if spreads.max() < _UNSCALED_RATIO * np.quantile(spreads, 0.25, method="lower"):
        return None
    return Diagnosis(
        "unscaled",
        "The features are unscaled",
        f"{type(model).__name__} compares rows by distance, and its columns' standard deviations run from "
        f"{spreads.min():.3g} to {spreads.max():.3g}, so the widest decide alone.",
        "Put a scaler first, as in make_pipeline(StandardScaler(), model), and search again.",
    )


def _overfitting(evidence: Evidence) -> Diagnosis | None:
    if evidence.train is None or evidence.test is None or evidence.order_effect:
        return None
    if not evidence.skill(evidence.train) - evidence.skill(evidence.test) > _OVERFITTING_GAP:
        return None
    return Diagnosis(
        "overfitting",
        "The model is overfitting",
        f"Its {evidence.metric} is {evidence.train.mean():.4g} on training rows but "
        f"{evidence.test.mean():.4g} on validation rows; ignoring the features gives {evidence.chance:.4g}.",
        "Search stronger regularisation or a simpler model, use fewer features, or add rows.",
    )


def _underfitting(evidence: Evidence) -> Diagnosis | None:
    if evidence.train is None or not evidence.skill(evidence.train) < _UNDERFITTING_SKILL:
        return None
    return Diagnosis(
        "underfitting",
        "The model is underfitting",
        f"Even on its training rows its {evidence.metric} is only {evidence.train.mean():.4g}; ignoring the "
        f"features gives {evidence.chance:.4g}.",
        "Search weaker regularisation or a more flexible model. If that fails, the features say little.",
    )


def _imbalanced(evidence: Evidence) -> Diagnosis | None:
    if evidence.y is None or evidence.metric not in ("accuracy", "accuracy_score", "f1_micro"):
        return None
    if (found := imbalance(evidence.y)) is None:
        return None
    better = recommend_scoring(evidence.y, task="classification").name
    return Diagnosis(
        "imbalanced",
        "Accuracy misleads on these imbalanced classes",
        f"Always answering {found.common!r} is right on {found.common_share:.0%} of rows, and never finds "
        f"{found.rare!r}, which is {found.rare_share:.1%}.",
        f"Search with scoring=recommend_scoring(y), which is {better} here.",
    )


def _never_predicted(evidence: Evidence) -> Diagnosis | None:
    held_out = evidence.held_out
    if held_out is None or not held_out.classes or "predicted" not in held_out.predictions.column_names:
        return None
    observed, predicted = (
        Counter(held_out.predictions[name].to_pylist()) for name in ("observed", "predicted")
    )
    label, count = next((pair for pair in observed.most_common() if pair[0] not in predicted), (None, 0))
    if count < _MIN_MISSED_ROWS:
        return None
    return Diagnosis(
        "never_predicted",
        "A class is never predicted",
        f"predict names {label!r} for none of {observed.total():,} held-out rows, though {count:,} have it.",
        "For two classes, set tune_threshold. Or tune with scoring='balanced_accuracy' or 'f1_macro'.",
    )


def _edge(evidence: Evidence) -> Diagnosis | None:
    """A parameter's best value is at an end of its range."""
    result = evidence.result
    if result is None or result.best_index is None:
        return None
    ends = [
        f"{name} = {value:.4g} is at the {end} end of its range"
        for name, value in result.best_candidate.items()
        if is_number(value) and (end := _end_of_range(result, name, value))
    ]
    if not ends:
        return None
    return Diagnosis(
        "edge",
        "The best value is on the edge of its range",
        f"{'; '.join(ends)}.",
        "If the parameter can go further, widen the range and search again; find_ranges does the widening.",
    )


def _end_of_range(result: Result, name: str, value: float) -> str | None:
    """Return "low" or "high" if all the best trials are at that end, and the range could go further."""
    axis = result.about.axes.get(name, {})
    tried = np.array([each[name] if is_number(each.get(name)) else np.nan for each in result.params], float)
    if len(np.unique(tried[~np.isnan(tried)])) < 3 or value == 0:
        return None
    low, high = axis.get("low"), axis.get("high")
    if low is not None and high is not None and low <= np.nanmin(tried) and np.nanmax(tried) <= high:
        scale = np.log if axis["log"] else np.asarray
        share = (scale(tried) - scale(low)) / (scale(high) - scale(low))
        ends = {"low": share <= _EDGE_SHARE, "high": share >= 1 - _EDGE_SHARE}
    else:
        ends = {"low": tried == np.nanmin(tried), "high": tried == np.nanmax(tried)}
    if axis.get("integer") and value == 1:
        del ends["low"]
    if "None" in (axis.get("values") or ()):  # None lifts a limit, and so lies beyond every number.
        del ends["high"]
    best = result.scores == result.best_score
    return next((end for end, there in ends.items() if there[best].all()), None)


def _no_gain(evidence: Evidence) -> Diagnosis | None:
    if evidence.untuned is None or evidence.test is None:
        return None
    gain, error = evidence.gain(evidence.untuned, evidence.test)
    if not gain <= 2 * error:
        return None
    return Diagnosis(
        "no_gain",
        "Tuning gained nothing beyond noise",
        f"On the same folds, {evidence.metric} is {evidence.untuned.mean():.4g} untuned and "
        f"{evidence.test.mean():.4g} tuned; the standard error of the difference is {error:.2g}.",
        "Keep the untuned settings, or try another kind of model or better features.",
    )


def _more_data(evidence: Evidence) -> Diagnosis | None:
    """The learning curve is still rising at its end."""
    if evidence.curve is None or len(evidence.curve[0]) < 2 or evidence.order_effect:
        return None
    sizes, scores = evidence.curve
    half = int(np.abs(np.asarray(sizes[:-1]) - sizes[-1] / 2).argmin())
    gain, error = evidence.gain(scores[half], scores[-1])
    if not gain > 2 * error or gain < _MORE_DATA_GAIN * abs(evidence.perfect - evidence.chance):
        return None
    return Diagnosis(
        "more_data",
        "More data would help",
        f"From {sizes[half]:,} to {sizes[-1]:,} training rows, {evidence.metric} went from "
        f"{scores[half].mean():.4g} to {scores[-1].mean():.4g}.",
        "Collect more rows, if you can, before tuning further.",
    )


def _outliers(evidence: Evidence) -> Diagnosis | None:
    if evidence.table is None:
        return None
    found = []
    for name, column in evidence.table.items():
        if column.dtype.kind not in "iuf":
            continue
        values = column.to_numpy(float, na_value=np.nan)
        values = values[np.isfinite(values)]
        if not len(values):
            continue
        low, median, high = np.quantile(values, [0.05, 0.5, 0.95])
        worst = values[np.abs(values - median).argmax()]
        distance = abs(worst - median) / (high - low) if high > low else 0
        if distance > _OUTLIER_DISTANCE:
            found.append(
                (distance, f"{name} reaches {worst:.3g}, with 90% of it from {low:.3g} to {high:.3g}")
            )
    if not found:
        return None
    named = "; ".join(text for _, text in sorted(found, reverse=True)[:_MAX_OUTLIERS_NAMED])
    more = f"; and {len(found) - _MAX_OUTLIERS_NAMED} more" if len(found) > _MAX_OUTLIERS_NAMED else ""
    return Diagnosis(
        "outliers",
        "A column has extreme outliers",
        f"{named}{more}.",
        "Check those values. If they are real, take logarithms, use QuantileTransformer, or drop the column.",
    )


#: The most serious first. The grave ones are quick enough to follow every search.
_GRAVE_CHECKS = (_no_finite_score, _giveaway, _row_order, _no_skill)
_CHECKS = (
    *_GRAVE_CHECKS,
    _duplicates,
    _unscaled,
    _overfitting,
    _underfitting,
    _imbalanced,
    _never_predicted,
    _edge,
    _no_gain,
    _more_data,
    _outliers,
)
