"""scikit-learn's bagging and boosting: a smaller ensemble is the first members of a larger one."""

import copy
from typing import Any, ClassVar

import numpy as np

from orchestrator.evaluation.shortcuts.base import Inputs, Predicted, Shortcut
from orchestrator.evaluation.shortcuts.common import (
    Predictions,
    Variants,
    answers,
    ask,
    draws_afresh,
    fit,
    rungs,
    weights_at_most,
)

#: Above this many rows, histogram boosting stops early by default.
EARLY_STOPPING_ROWS = 10_000
#: Above this many rows, it finds its bins on a random sample.
BINNING_ROWS = 200_000


class _FirstMembers(Shortcut):
    """Fits the largest ensemble, and asks copies of it that are cut short."""

    axes = ("n_estimators",)
    sub_model_parameter = "n_estimators"
    #: The fitted attributes that have an entry per member.
    per_member: ClassVar[tuple[str, ...]]

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Predictions:
        sizes = rungs(variants, "n_estimators")
        if not sizes or not _only_adds_members(model) or draws_afresh(model, inputs):
            return
        if not (weights_at_most(inputs) and answers(model, inputs)):
            return
        fit(model.set_params(n_estimators=max(sizes)), inputs)
        for size, members in sizes.items():
            smaller = copy.copy(model)
            for name in self.per_member:
                setattr(smaller, name, getattr(model, name)[:size])
            for i in members:
                smaller.n_estimators = variants[i]["n_estimators"]  # As given: its type can set the output's.
                yield i, ask(smaller, inputs)


def _only_adds_members(model: Any) -> bool:
    """Whether size changes nothing else. A foreign member could draw random numbers that no seed governs."""
    params = model.get_params()
    parts = [value for value in params.values() if hasattr(value, "fit")]
    return not any(params.get(name) for name in ("warm_start", "oob_score", "n_iter_no_change")) and all(
        type(part).__module__.startswith("sklearn.") for part in parts
    )


class Bagging(_FirstMembers):
    """Each member has a seed of its own, drawn in order."""

    classes = ("sklearn.BaggingClassifier", "sklearn.BaggingRegressor")
    per_member = ("estimators_", "estimators_features_")


class AdaBoost(_FirstMembers):
    """A round depends only on those before it, and so does an early end."""

    classes = ("sklearn.AdaBoostClassifier", "sklearn.AdaBoostRegressor")
    per_member = ("estimators_", "estimator_weights_")


class GradientBoosting(_FirstMembers):
    """A round depends only on those before it."""

    classes = ("sklearn.GradientBoostingClassifier", "sklearn.GradientBoostingRegressor")
    per_member = ("estimators_",)


class HistogramBoosting(Shortcut):
    """Fits the most rounds, and reads the staged predictions."""

    classes = ("sklearn.HistGradientBoostingClassifier", "sklearn.HistGradientBoostingRegressor")
    axes = ("max_iter",)
    sub_model_parameter = "max_iter"

    def share(self, model: Any, variants: Variants, inputs: Inputs) -> Predictions:
        sizes = rungs(variants, "max_iter")
        rows = np.shape(inputs.X)[0]
        stops = rows > EARLY_STOPPING_ROWS if model.early_stopping == "auto" else model.early_stopping
        draws = model.max_features != 1 or rows > BINNING_ROWS
        if not sizes or stops or model.warm_start or (draws and draws_afresh(model, inputs)):
            return
        if not (weights_at_most(inputs) and answers(model, inputs)):
            return
        fit(model.set_params(max_iter=max(sizes)), inputs)
        stages = {
            name: [getattr(model, f"staged_{name}")(X) for X in inputs.queries] for name in inputs.methods
        }
        for size in range(1, max(sizes) + 1):
            responses = {name: [next(stage) for stage in each] for name, each in stages.items()}
            for i in sizes.get(size, ()):
                yield i, Predicted(responses, getattr(model, "classes_", None))
