"""Forests, bagging and boosting: a smaller ensemble is the first members of a larger one."""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from orchestrator.evaluation.boosters import LIGHTGBM_ROUNDS, PATIENCE
from orchestrator.evaluation.shortcuts import private
from orchestrator.evaluation.shortcuts.base import (
    FoldInputs,
    Outputs,
    Predicted,
    Shortcut,
    Variants,
    fit,
    group_by_size,
    has_methods,
    only_weights,
    predict,
)
from orchestrator.protocols import Params

#: Above this many rows, histogram boosting stops early by default.
_EARLY_STOPPING_ROWS = 10_000
#: Above this many rows, it finds its bins on a random sample.
_BINNING_ROWS = 200_000


class _EnsembleShortcut(Shortcut):
    """Fits the largest ensemble once, and predicts with its first members for each size."""

    axes = ("n_estimators",)
    sub_model_parameter = "n_estimators"

    def share(self, model: Any, variants: Variants, inputs: FoldInputs) -> Outputs:
        (parameter,) = self.axes
        sizes = group_by_size(variants, parameter)
        if sizes and has_methods(model, inputs) and self.applies(model, inputs):
            model.set_params(**{parameter: max(sizes)})
            yield from self.predict_sizes(model, sizes, variants, inputs)

    @abstractmethod
    def applies(self, model: Any, inputs: FoldInputs) -> bool:
        """Whether a larger size only adds members, and changes nothing else."""

    @abstractmethod
    def predict_sizes(
        self, model: Any, sizes: dict[int, list[int]], variants: Variants, inputs: FoldInputs
    ) -> Outputs:
        """Fit `model`, which has the largest size, and yield the outputs of all sizes."""


def _needs_own_draws(model: Any, inputs: FoldInputs) -> bool:
    """Whether each candidate must draw its own random numbers, so that none can use another's fit."""
    return inputs.sklearn_compatible and model.random_state is None


class ForestShortcut(_EnsembleShortcut):
    """Predicts with each tree once, and keeps a running sum."""

    classes = (
        "sklearn.RandomForestClassifier",
        "sklearn.RandomForestRegressor",
        "sklearn.ExtraTreesClassifier",
        "sklearn.ExtraTreesRegressor",
    )

    def applies(self, model: Any, inputs: FoldInputs) -> bool:
        if model.warm_start or model.oob_score or _needs_own_draws(model, inputs):
            return False
        multilabel = hasattr(model, "predict_proba") and np.asarray(inputs.y).ndim != 1
        return not multilabel and inputs.methods <= {"predict", "predict_proba"}

    def predict_sizes(
        self, model: Any, sizes: dict[int, list[int]], variants: Variants, inputs: FoldInputs
    ) -> Outputs:
        fit(model, inputs)
        running = [self._running_sums(model, X) for X in inputs.X_scored]
        for size in range(1, max(sizes) + 1):
            with inputs.stopwatch.charging("shared score"):
                sums = [next(each) for each in running]
            for i in sizes.get(size, ()):
                yield i, self._output(model, [total / size for total in sums], inputs)

    def _running_sums(self, forest: Any, X: Any) -> Iterator[Any]:
        """The sum of the first trees' predictions, added in the forest's own order."""
        X = private.forest_input(forest, X)
        total = 0.0
        for tree in forest.estimators_:
            total = total + getattr(tree, "predict_proba", tree.predict)(X, check_input=False)
            yield total

    def _output(self, forest: Any, means: list[np.ndarray], inputs: FoldInputs) -> Predicted:
        classes = getattr(forest, "classes_", None)
        if classes is None:
            return Predicted({"predict": means})
        labels = [classes.take(mean.argmax(axis=1)) for mean in means]
        return Predicted({name: labels if name == "predict" else means for name in inputs.methods}, classes)


class _TruncatingShortcut(_EnsembleShortcut):
    """Predicts with copies of the fitted ensemble that are cut short."""

    #: The fitted attributes that have an entry per member.
    per_member: ClassVar[tuple[str, ...]]

    def applies(self, model: Any, inputs: FoldInputs) -> bool:
        params = model.get_params()
        if any(params.get(name) for name in ("warm_start", "oob_score", "n_iter_no_change")):
            return False
        # A member from another library could draw random numbers that no seed governs.
        members = [value for value in params.values() if hasattr(value, "fit")]
        if not all(type(member).__module__.startswith("sklearn.") for member in members):
            return False
        return only_weights(inputs) and not _needs_own_draws(model, inputs)

    def predict_sizes(
        self, model: Any, sizes: dict[int, list[int]], variants: Variants, inputs: FoldInputs
    ) -> Outputs:
        fit(model, inputs)
        for size, indices in sizes.items():
            smaller = copy.copy(model)
            for name in self.per_member:
                setattr(smaller, name, getattr(model, name)[:size])
            for i in indices:
                smaller.n_estimators = variants[i]["n_estimators"]  # As given: its type can set the output's.
                yield i, predict(smaller, inputs)


class BaggingShortcut(_TruncatingShortcut):
    """Each member has a seed of its own, drawn in order."""

    classes = ("sklearn.BaggingClassifier", "sklearn.BaggingRegressor")
    per_member = ("estimators_", "estimators_features_")


class AdaBoostShortcut(_TruncatingShortcut):
    """A round depends only on those before it, and so does an early end."""

    classes = ("sklearn.AdaBoostClassifier", "sklearn.AdaBoostRegressor")
    per_member = ("estimators_", "estimator_weights_")


class GradientBoostingShortcut(_TruncatingShortcut):
    """A round depends only on those before it."""

    classes = ("sklearn.GradientBoostingClassifier", "sklearn.GradientBoostingRegressor")
    per_member = ("estimators_",)


class HistogramBoostingShortcut(_EnsembleShortcut):
    """Reads the staged predictions."""

    classes = ("sklearn.HistGradientBoostingClassifier", "sklearn.HistGradientBoostingRegressor")
    axes = ("max_iter",)
    sub_model_parameter = "max_iter"

    def applies(self, model: Any, inputs: FoldInputs) -> bool:
        rows = np.shape(inputs.X)[0]
        stops_early = rows > _EARLY_STOPPING_ROWS if model.early_stopping == "auto" else model.early_stopping
        if stops_early or model.warm_start or not only_weights(inputs):
            return False
        is_random = model.max_features != 1 or rows > _BINNING_ROWS
        return not (is_random and _needs_own_draws(model, inputs))

    def predict_sizes(
        self, model: Any, sizes: dict[int, list[int]], variants: Variants, inputs: FoldInputs
    ) -> Outputs:
        fit(model, inputs)
        stages = {
            name: [getattr(model, f"staged_{name}")(X) for X in inputs.X_scored] for name in inputs.methods
        }
        for size in range(1, max(sizes) + 1):
            with inputs.stopwatch.charging("shared score"):
                responses = {name: [next(stage) for stage in each] for name, each in stages.items()}
            for i in sizes.get(size, ()):
                yield i, Predicted(responses, getattr(model, "classes_", None))


class _BoosterShortcut(_EnsembleShortcut):
    """LightGBM and XGBoost can both predict from their first rounds alone.

    Without a `random_state` both use a fixed seed, so candidates never need draws of their own.
    """

    #: The parameter that picks the kind of booster, and the kinds that never revise a round.
    kind_parameter: ClassVar[str]
    additive_kinds: ClassVar[tuple[str | None, ...]]
    #: Parameters, with their aliases, that set the number of rounds, stop early or revise rounds.
    unsafe_parameters: ClassVar[tuple[str, ...]]

    def applies(self, model: Any, inputs: FoldInputs) -> bool:
        params = copy.deepcopy(model).get_params()  # XGBoost's draws from a generator in `random_state`.
        return (
            params[self.kind_parameter] in self.additive_kinds
            and not callable(params["objective"])
            and all(params.get(name) is None for name in self.unsafe_parameters)
            and inputs.fit_params.keys() <= {"sample_weight", "categorical_feature", "verbose"}
        )

    def predict_sizes(
        self, model: Any, sizes: dict[int, list[int]], variants: Variants, inputs: FoldInputs
    ) -> Outputs:
        limits = self.fit_rounds(model, inputs)
        for size, indices in sizes.items():
            output = predict(model, inputs, **limits[size - 1])
            for i in indices:
                yield i, output

    @abstractmethod
    def fit_rounds(self, model: Any, inputs: FoldInputs) -> list[Params]:
        """Fit. For each round, return the arguments that make `predict` stop after it."""


class LightGBMShortcut(_BoosterShortcut):
    classes = ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor")
    kind_parameter = "boosting_type"
    additive_kinds = ("gbdt", "goss")
    unsafe_parameters = ("boosting", "boost", *LIGHTGBM_ROUNDS, *PATIENCE)

    def fit_rounds(self, model: Any, inputs: FoldInputs) -> list[Params]:
        # A round that finds no split leaves no tree, yet the next may find one on other rows or columns.
        trees: list[int] = []
        fit(model, inputs, callbacks=[lambda state: trees.append(state.model.current_iteration())])
        return [{"num_iteration": count} for count in trees]


class XGBoostShortcut(_BoosterShortcut):
    # The last is the command line's, which only renames the classes.
    classes = ("xgboost.XGBClassifier", "xgboost.XGBRegressor", "orchestrator.XGBClassifier")
    kind_parameter = "booster"
    additive_kinds = (None, "gbtree")
    unsafe_parameters = (
        "early_stopping_rounds",
        "callbacks",
        "process_type",
        "rate_drop",
        "one_drop",
        "skip_drop",
    )

    def fit_rounds(self, model: Any, inputs: FoldInputs) -> list[Params]:
        fit(model, inputs)
        return [{"iteration_range": (0, done + 1)} for done in range(model.n_estimators)]
