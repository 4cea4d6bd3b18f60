"""Turn a sweep file's `scoring` and `positive` into scorers that suit the target."""

import warnings
from typing import Any

from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names

from orchestrator.cli.building.objects import import_object
from orchestrator.cli.errors import InputError
from orchestrator.defaults.metrics import Recommendation, recommend_scoring, with_positive
from orchestrator.wording import listed, quoted, suggestion

_SHORT_NAMES = {
    "auc": "roc_auc",
    "rmse": "neg_root_mean_squared_error",
    "mse": "neg_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "mcc": "matthews_corrcoef",
}


def scorers(
    names: list[str] | None, positive: str | None, y: Any, labels: list[Any], notes: list[str]
) -> dict[str, Any]:
    """Each metric's scorer (its name, where scikit-learn's own will do). The first one ranks.

    `labels` are the classes, commonest first; regression has none.
    """
    label = None if positive is None else _label(positive, labels)
    if names is not None:
        return {name.rpartition(".")[2]: _scorer(name, label, y, labels, notes) for name in names}
    best = recommend_scoring(y, positive=label, task="classification" if labels else "regression")
    if best.name == "neg_log_loss":  # a model added later may have no probabilities, and the metric must stay
        best = Recommendation("roc_auc", "roc_auc", "The two classes are fairly balanced.")
    notes.append(f"The metric is {best.name}. {best.reason}")
    return {best.name: best.scoring if isinstance(best.scoring, str) else best}


def _label(positive: str, labels: list[Any]) -> Any:
    if len(labels) != 2:
        raise InputError("`positive` names one of two classes, but the target has more values. Leave it out.")
    exact = [label for label in labels if str(label) == positive]
    matches = exact or [label for label in labels if str(label).casefold() == positive.casefold()]
    if not matches:
        raise InputError(f"`positive`: there is no class {quoted(positive)}. Choose from {listed(labels)}.")
    return matches[0]


def _scorer(name: str, positive: Any, y: Any, labels: list[Any], notes: list[str]) -> Any:
    if "." in name:
        return _own_scorer(name)
    if name not in get_scorer_names():
        hint = suggestion(_SHORT_NAMES.get(name.lower(), name), get_scorer_names())
        raise InputError(f"`scoring`: {quoted(name)} is not a metric. {hint}")
    scorer: Any = name
    if len(labels) == 2:
        label = positive if positive is not None else 1 if set(labels) == {0, 1} else labels[-1]
        one_sided = with_positive(name, label)
        if repr(one_sided) != repr(get_scorer(name)):
            reason = f"{name} counts {quoted(label)} as the positive class; `positive` changes that."
            notes += [reason] if positive is None else []
            scorer = name if label == 1 else Recommendation(name, one_sided, reason)
    _check_fits(name, scorer, y, labels)
    return scorer


def _own_scorer(path: str) -> Any:
    scorer = import_object(path, "`scoring`")
    if not callable(scorer) or path.startswith("sklearn.metrics."):
        raise InputError(
            f"`scoring`: {path} is not a scorer. Give a metric's name, such as f1_macro, "
            "or your own function of (estimator, X, y)."
        )
    return scorer


def _check_fits(name: str, scorer: Any, y: Any, labels: list[Any]) -> None:
    """Score a constant prediction, to learn now whether the metric can judge this target."""
    rows = y.to_frame()
    dummy = DummyClassifier() if labels else DummyRegressor()
    try:
        with warnings.catch_warnings(action="ignore"):
            get_scorer(scorer)(dummy.fit(rows, y), rows, y)
    except (ValueError, TypeError, AttributeError):
        what = f"{len(labels)} classes" if labels else "a quantity"
        better = "f1_macro, accuracy or roc_auc_ovr" if labels else "r2"
        raise InputError(
            f"`scoring`: {name} cannot judge {quoted(y.name)}, read as {what}. Try {better}, or set `task`."
        ) from None
